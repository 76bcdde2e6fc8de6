package engine

import (
	"context"
	"slices"
	"sync"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/tofu"
)

// isNull tells an output that is null from one that is misspelt, or is in the code but was never applied.
// A state has none of the three, so only a plan of the dependency can.
func (d *dependencies) isNull(ctx context.Context, output config.OutputRef) bool {
	var read bool
	d.locked(func() { read = slices.Contains(d.read, output.Dir) })
	if !read || isAhead(ctx) {
		return false
	}
	var p *plan.Plan
	if d.req.Planned != nil {
		p = d.req.Planned(output.Dir)
	}
	pending := p != nil && !p.Saved
	if !pending || p.OutputChanges == nil {
		p = d.engine.planForOutputs(ctx, Request{Dir: fsutil.Real(output.Dir), Planned: d.req.Planned})
	}
	if p == nil || p.Kind == plan.Mocked {
		return false
	}
	change, declared := p.OutputChanges[output.Output]
	unknown, _ := change.AfterUnknown.(bool)
	return declared && change.After == nil && !unknown && (change.IsNoOp() || pending && change.Action() != "delete")
}

// usesOnlyNulls reports whether a dependency that has no outputs has all the same given what is read of it.
func (d *dependencies) usesOnlyNulls(ctx context.Context, dep *config.Dependency) bool {
	return len(dep.Uses) > 0 && !dep.UsesAll && !slices.ContainsFunc(dep.Uses, func(name string) bool {
		return !d.isNull(ctx, config.OutputRef{Dir: dep.Dir, Output: name})
	})
}

// planForOutputs plans a stack from its state alone, once until the engine changes that state.
// It is nil for a stack that was never applied, or cannot be planned.
func (e *Engine) planForOutputs(ctx context.Context, req Request) *plan.Plan {
	planning, _ := ctx.Value(planningKey{}).([]string)
	if slices.Contains(planning, req.Dir) {
		return nil
	}
	ctx = context.WithValue(ctx, planningKey{}, append(slices.Clone(planning), req.Dir))
	once, _ := e.outputPlans.LoadOrStore(req.Dir, sync.OnceValue(func() *plan.Plan {
		if (req.Planned == nil || req.Planned(req.Dir) == nil) && !e.isNamedByMove(req.Dir) && !e.hasState(ctx, req.Dir) {
			return nil
		}
		req.Command, req.Args, req.KeepJSON, req.NoMocks = "plan", tofu.Args{"-refresh=false", "-lock=false"}, true, true
		p, err := e.Plan(ctx, req)
		if err != nil || p == nil {
			return nil
		}
		return &plan.Plan{Kind: p.Kind, Moves: p.Moves, Plan: tofu.Plan{OutputChanges: p.OutputChanges, Changes: p.Changes, After: p.After}}
	}))
	return once.(func() *plan.Plan)()
}

type planningKey struct{}

func (e *Engine) hasState(ctx context.Context, dir string) bool {
	s, err := e.Open(ctx, Request{Dir: dir, Command: "state", Args: tofu.Args{"pull"}})
	if err != nil {
		return false
	}
	defer s.Close()
	state, err := s.state(ctx)
	return err == nil && state.Lineage != ""
}
