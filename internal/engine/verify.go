package engine

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/tofu"
)

// ErrForeignPlan is a plan file that yuba did not save, where that matters.
var ErrForeignPlan = errors.New("yuba did not save this plan, so cannot tell what it was made from. Make a new plan")

// Check compares a saved plan with the stack as it is, and returns a *plan.StaleError if they differ.
// What req.Planned leaves unknown is passed over. The plan that it returns has all that could be read of it.
func (e *Engine) Check(ctx context.Context, req Request, saved *plan.Plan) (checked *plan.Plan, err error) {
	if saved.Foreign {
		return e.checkForeign(ctx, req, saved)
	}
	if saved.IsSealed() {
		whole, err := e.readAlone(ctx, req, saved)
		if err != nil && req.Planned != nil && ctx.Err() == nil {
			return saved, nil // Its keys may come from a stack that is yet to be applied.
		} else if saved = whole; err != nil {
			return nil, err
		}
	}
	if saved.Basis == nil {
		return saved, nil
	}
	// The configuration may depend on the command, so it is asked the same question as then.
	s, err := e.prepare(ctx, e.dependencies(req.toRepeat(saved), outputsRequired))
	if _, waits := errors.AsType[*waitError](err); waits && req.Planned != nil {
		return saved, e.checkCode(ctx, req.toRepeat(saved), saved.Basis)
	} else if err != nil {
		return nil, err
	}
	defer s.closeInto(&err)
	if err := s.refuseIfProtected(); err != nil && saved.Destroy {
		return nil, err
	}
	if req.PlanFile != "" && s.hasHooks("plan") {
		// They expect a new plan to follow, so may remove its file or put a plan of their own there.
		if err := s.restoreOnClose(fsutil.Abs(s.WorkDir, req.PlanFile)); err != nil {
			return nil, err
		}
	}
	if err := s.ensureInit(ctx); err != nil {
		return nil, err
	}
	now, err := s.basisAfterHooks(ctx, saved.Basis)
	if err != nil {
		return nil, err
	}
	if reasons := now.ChangedSince(saved.Basis, saved.Kind != plan.Mocked); len(reasons) > 0 {
		return nil, &plan.StaleError{Reasons: reasons}
	}
	checked = new(*saved)
	checked.Moved, checked.LacksFiles = now.Place != saved.Basis.Place, now.Lacks(saved.Basis)
	if checked.Kind != plan.Exact || checked.Variables != nil || checked.Settled && req.Label != "" {
		return checked, nil
	}
	return s.read(ctx, checked)
}

// checkForeign accepts a plan that another tool made, unless mocks may be in it.
func (e *Engine) checkForeign(ctx context.Context, req Request, saved *plan.Plan) (*plan.Plan, error) {
	stack, diags := e.load(ctx, req, e.Host(req))
	if diags.HasErrors() {
		return nil, diags
	}
	if e.inProject || slices.ContainsFunc(stack.Dependencies, func(dep *config.Dependency) bool { return hasMocks(dep) && !mocksMayBeApplied(dep) }) {
		return nil, ErrForeignPlan
	}
	return e.readAlone(ctx, req, saved)
}

// basisAfterHooks runs the hooks that ran before the plan, since they may select the workspace or write
// files. While they would lack an input, it takes from saved whatever they may yet bring about.
func (s *Session) basisAfterHooks(ctx context.Context, saved *plan.Basis) (*plan.Basis, error) {
	if hooks := s.hooks("plan"); len(s.withheldFromHooks()) == 0 {
		if len(hooks.Before) > 0 {
			s.onClose(func() error {
				hooks.CleanUp(ctx)
				return nil
			})
		}
		if err := s.runBeforeHooks(ctx, hooks); err != nil {
			return nil, err
		}
		return s.basis(ctx, saved.Salt)
	}
	now, stateErr := s.basis(ctx, saved.Salt)
	if stateErr != nil || now.Inputs[workspaceInput] != saved.Inputs[workspaceInput] {
		now.Inputs[workspaceInput], now.State = saved.Inputs[workspaceInput], saved.State
	}
	assume := func(now, saved map[string]string) {
		for name, hash := range saved {
			if _, has := now[name]; !has {
				now[name] = hash
			}
		}
	}
	for _, hashes := range []map[string]string{now.Code, now.Read, now.Inputs, now.Given} {
		maps.DeleteFunc(hashes, func(name, _ string) bool { return slices.Contains(saved.ByHooks, name) })
	}
	assume(now.Code, saved.Code)
	assume(now.Inputs, saved.Inputs)
	return now, nil
}

// checkCode is what can be checked of a stack whose generated files wait for a dependency.
func (e *Engine) checkCode(ctx context.Context, req Request, saved *plan.Basis) (err error) {
	s, err := e.prepare(ctx, e.dependencies(req, outputsIfThere))
	if _, waits := errors.AsType[*waitError](err); waits {
		return nil
	} else if err != nil {
		return err
	}
	defer s.closeInto(&err)
	if s.hasHooks("init") {
		return nil // Init cannot run yet, and what its hooks write is not recorded.
	}
	root := s.checkout()
	now := &plan.Basis{Salt: saved.Salt, Code: map[string]string{}, Read: map[string]string{}}
	s.hashCode(now, root)
	// Init may yet fetch a module or complete the lock file, and a generated file may yet displace another.
	pending := slices.Concat(saved.ByHooks, saved.Generated, []string{s.label(root, filepath.Join(s.WorkDir, tofu.LockFile))})
	changed := slices.DeleteFunc(now.ChangedCode(saved), func(name string) bool { return !now.Has(name) || slices.Contains(pending, name) })
	if len(changed) > 0 {
		return &plan.StaleError{Reasons: []string{"the code changed (" + strings.Join(changed, ", ") + ")"}}
	}
	return nil
}
