package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/go-version"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/hook"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/tofu"
)

// Begin opens a stack for the request's command, and runs its before-hooks. End must follow.
// The session is nil if there is nothing to do.
func (e *Engine) Begin(ctx context.Context, req Request) (*Session, error) {
	if shown, err := e.showSaved(ctx, req); shown {
		return nil, err
	}
	s, err := e.Open(ctx, req)
	if e.hasNothingToDestroy(ctx, req, err) {
		req.notef("The state is empty, so there is nothing to destroy.")
		return nil, nil
	}
	if err != nil || req.Command == "init" { // Init runs its own hooks, whoever asks for it.
		return s, err
	}
	if err := s.runBeforeHooks(ctx, s.hooks(req.Command)); err != nil {
		return nil, s.End(ctx, s.rules().Attach(err))
	}
	return s, nil
}

// RanUnplannedHooks reports whether Begin ran a hook that does not run for a plan.
func (s *Session) RanUnplannedHooks() bool { return hook.For(s.Config, s.req.Command).Unplanned() }

// End runs the after-hooks for the command's outcome, and closes the session. The first failure is the one returned.
func (s *Session) End(ctx context.Context, outcome error) (err error) {
	defer s.closeInto(&err)
	if tofu.WritesState(s.req.Command, s.req.Args) || s.req.Command == "workspace" || s.req.Command == "init" {
		defer s.forgetOutputs()
	}
	if s.req.Command == "init" {
		return outcome
	}
	if err = afterHooks(ctx, s.hooks(s.req.Command), outcome); outcome == nil {
		return s.rules().Attach(err)
	}
	return err
}

// Apply applies an exact plan, once. It also applies an empty plan, if that has refreshed values to save.
func (s *Session) Apply(ctx context.Context, p *plan.Plan) error {
	if err := cmp.Or(s.claimState(), s.completeInputs(ctx, p)); err != nil {
		return err
	}
	p, err := s.followMoves(ctx, p)
	if err != nil {
		return err
	}
	if s.isStillSettled(ctx, p) {
		s.emptyPlan = p
		return nil
	}
	pinned, err := s.pinForApply(ctx, p)
	if err != nil {
		return err
	}
	file, err := s.engine.tempFile("*.tfplan", p.File)
	if err != nil {
		return err
	}
	defer os.Remove(file)
	err = s.withInit(ctx, func() error {
		call := s.prepareCall(s.Command("apply", slices.Concat(s.args.ForSavedPlan(), pinned, tofu.Args{file})...), s.req.Stdout)
		call.FollowsPlan, call.Destroying = !p.Saved, s.req.Command == "destroy"
		return s.withCode(p.Added, func() error { return s.runCall(ctx, call) })
	})
	if err == nil && !p.HasChanges && !p.Destroy && !p.Moved && !s.maySkipOutputs(p) {
		s.emptyPlan = p
	}
	rules := s.rules()
	if failure, ok := errors.AsType[*tofu.Failure](err); ok && s.readsSecrets() && len(failure.UnmarkedOutputs()) > 0 {
		// The mark showed only once the value was known, and the next plan sees it.
		rules.Errors.Retry = append(slices.Clone(rules.Errors.Retry), config.Retry{Name: "an output that became sensitive", Patterns: []string{tofu.UnmarkedOutputError}, MaxAttempts: 2})
	}
	return rules.Attach(err)
}

// pinForApply makes every variable what it was in the plan. Since 1.11, tofu reads the environment
// and var files again when it applies: it fails where a flag had overridden them, and takes a new,
// unreviewed value where the plan had used the default.
func (s *Session) pinForApply(ctx context.Context, p *plan.Plan) (tofu.Args, error) {
	// An empty plan was not read, which matters only if a variable could now resolve differently.
	mayDiffer := p.Variables != nil || p.Saved || len(s.inputs.fileArgs)+len(s.args.Only("var", "var-file")) > 0
	if !mayDiffer || len(s.root().All("variable")) == 0 || s.Executable.IsTerraform() {
		return nil, nil
	}
	found, err := s.engine.version(ctx, s)
	if err != nil || found.Core().LessThan(version.Must(version.NewVersion("1.11"))) {
		return nil, err
	}
	if p.Variables == nil {
		if p, err = s.read(ctx, p); err != nil {
			return nil, err
		}
	}
	return s.pinned(p)
}

// pinned is a var file with a plan's variables.
func (s *Session) pinned(p *plan.Plan) (tofu.Args, error) {
	values, early := map[string]json.RawMessage{}, s.earlyVariables()
	for name, planned := range p.Variables {
		// Those two kinds are given to tofu anew anyway, and may be keys that should not touch the disk.
		if variable := s.root().Find("variable", name); variable != nil && !variable.Flag("ephemeral") && early[name] == "" && planned.Value != nil {
			values[name] = planned.Value
		}
	}
	if len(values) == 0 {
		return nil, nil
	}
	content, _ := json.Marshal(values)
	path, err := s.tempFile("planned-*.tfvars.json", content)
	return tofu.Args{"-var-file=" + path}, err
}

// UnchangedOutputs names the outputs that an applied plan might have changed, and did not.
func (s *Session) UnchangedOutputs(ctx context.Context, applied *plan.Plan) []string {
	if len(applied.Changing) == 0 {
		return nil
	}
	state, err := s.state(ctx)
	if err != nil {
		return nil
	}
	now, err := state.Outputs()
	return slices.DeleteFunc(slices.Clone(applied.Changing), func(name string) bool {
		return err != nil || name == "" || !applied.Before[name].Same(now[name]) || applied.Before[name].Sensitive != now[name].Sensitive
	})
}

// WriteSignals writes what an ignore block has to tell whoever watches the stack's folder.
func WriteSignals(dir string, block *config.Ignore) error {
	if len(block.Signals) == 0 {
		return nil
	}
	content, _ := json.MarshalIndent(module.JSON(cty.ObjectVal(block.Signals)), "", "  ")
	return os.WriteFile(filepath.Join(dir, "error-signals.json"), content, 0o644)
}
