package engine

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/provisional"
	"github.com/yuba/yuba/internal/review"
	"github.com/yuba/yuba/internal/sensitive"
	"github.com/yuba/yuba/internal/tofu"
)

// Plan plans a stack for the request's command: plan, apply or destroy. Hooks see it as a plan.
// It returns the plan also when an after-hook turns that down.
func (e *Engine) Plan(ctx context.Context, req Request) (*plan.Plan, error) {
	req = req.toRepeat(req.Again)
	made, deps, err := e.planWith(ctx, req, outputsRequired)
	wait, waits := errors.AsType[*waitError](err)
	if !waits {
		wait, waits = e.waitForReads(req, err)
	}
	if !waits || len(deps.planned)+len(deps.deferred)+len(req.Withheld) == 0 && !wait.explained {
		return made, err
	}
	// A made-up backend would be initialised, and then be in the real one's way.
	if deps.mockable && !strings.HasPrefix(wait.what, "remote_state") && wait.what != "the backend" {
		mocked, _, err := e.planWith(ctx, req, mocksForUnknowns)
		if _, stillWaits := errors.AsType[*waitError](err); !stillWaits {
			return mocked, err
		}
	}
	return e.withoutTofu(ctx, req, plan.Defer(req.Dir, deps.explain(wait), tofu.Destroys(req.Command, req.Args)))
}

func (e *Engine) planWith(ctx context.Context, req Request, policy outputPolicy) (made *plan.Plan, deps *dependencies, err error) {
	deps = e.dependencies(req, policy)
	deps.forReview = true
	s, err := e.prepare(ctx, deps)
	if e.hasNothingToDestroy(ctx, req, err) {
		made, err = e.withoutTofu(ctx, req, plan.NothingToDestroy(req.Dir))
		return made, deps, err
	}
	if err != nil {
		return nil, deps, err
	}
	defer s.closeInto(&err)
	if policy == mocksForUnknowns && s.backendChanged() {
		return nil, deps, &waitError{what: "the backend"}
	}
	if err := s.ensureInit(ctx); err != nil {
		return nil, deps, err
	}
	if err := cmp.Or(s.checkProviderUnknowns(), s.checkHookUnknowns(), s.checkRemoteState()); err != nil {
		return nil, deps, err
	}
	hooks := s.hooks("plan")
	files, err := s.planFiles(len(hooks.After) > 0)
	if err != nil {
		return nil, deps, err
	}
	if !req.Keep && len(files) == 0 {
		var dropped []string
		hooks.Set, dropped = hooks.WithoutPlanReaders()
		for _, name := range dropped {
			req.notef("The after_hook %q is left to `yuba plan`, since there is no plan file for it here.", name)
		}
	}
	var stamps map[string]string
	if len(files) > 0 && len(hooks.Before) > 0 {
		stamps = s.stamps()
	}
	err = s.withHooks(ctx, hooks, func() (err error) {
		if made, err = s.plan(ctx, len(files) > 0, stamps); err != nil {
			return cmp.Or(s.asDeferral(err), err)
		}
		return s.save(made, files)
	})
	if err != nil && made != nil && req.Keep {
		for _, path := range append(made.SavedAt, req.JSONFile) {
			_ = os.Remove(path) // An after-hook has turned it down.
		}
	}
	return made, deps, s.rules().Attach(err)
}

// Plan plans in a session that is open for an apply, without hooks. Again is the reviewed plan, or nil, and
// done what earlier tries of the apply did.
func (s *Session) Plan(ctx context.Context, again *plan.Plan, done []tofu.Change) (made *plan.Plan, err error) {
	s.done = done
	planning := s
	if again != nil && again.Saved {
		// Its arguments were those of `plan`.
		planning = new(*s)
		planning.req, planning.inputs, planning.cleanups = s.req.toRepeat(again), inputs{}, nil
		defer planning.closeInto(&err)
		if err := inOrder(ctx, planning.gatherArguments, planning.claimDataDir, planning.assumeRole, planning.findFiles, planning.passInputs); err != nil {
			return nil, err
		}
	}
	made, err = planning.plan(ctx, false, nil)
	return made, s.rules().Attach(err)
}

// plan runs tofu. For a plan that is to be saved, stamps are those from before the hooks, if there are any.
func (s *Session) plan(ctx context.Context, toSave bool, stamps map[string]string) (*plan.Plan, error) {
	p := &plan.Plan{Dir: s.req.Dir, Destroy: tofu.Destroys(s.req.Command, s.args), DetailedExitCode: s.args.Has("detailed-exitcode"), AutoApproved: s.args.Has("auto-approve")}
	if p.Destroy && !tofu.Destroys(s.req.Command, s.req.Args) && s.engine.inProject {
		return nil, errors.New("-destroy comes from TF_CLI_ARGS or extra_arguments, too late to reverse the order of stacks. Give it on the command line")
	}
	if len(s.operands) > 0 {
		return nil, fmt.Errorf("%s takes no argument %q here. Check the command line and extra_arguments", s.req.Command, s.operands[0])
	}
	if err := s.completeInputs(ctx, s.req.Again); err != nil {
		return nil, err
	}
	p.Kind, p.Note = s.kindOfPlan(p.Destroy)
	p.Downstream, p.RanPrograms = len(s.req.After) > 0, s.mayRunPrograms()
	p.ReadsOutside = (toSave || p.Downstream) && (module.ConfigReadsOutside(s.Config, s.engine.written.has) || s.Code.ReadsOutside())
	args, err := s.planArgs()
	if err = cmp.Or(err, s.checkPlanAhead(p), s.claimState()); err != nil {
		return nil, err
	}
	moved, err := s.movedState(ctx)
	if err != nil {
		return nil, err
	}
	if s.saves = toSave; toSave && !s.ahead {
		// Before planning, so that a change in between makes the plan stale rather than wrong.
		if p.Basis, err = s.basis(ctx, review.NewSalt()); err != nil {
			return nil, err
		}
		if stamps != nil {
			p.Basis.ByHooks = plan.Differing(stamps, s.stamps())
		}
	}
	keyCode := ""
	if toSave && s.encrypts() {
		if p.Key = rand.Text(); s.req.Ahead != nil && !s.req.Ahead.discarded.Load() {
			p.Key = cmp.Or(s.req.Ahead.key, p.Key)
		}
		keyCode = fmt.Sprintf("variable %q {\n  default   = %q\n  sensitive = true\n}\n", plan.KeyVariable, p.Key)
	}
	alwaysShow := s.req.KeepJSON || s.req.JSONFile != "" || toSave && p.Kind != plan.Exact
	var said string
	err = s.repeat(ctx, func() error {
		return s.withMarks(keyCode, func(marks *sensitive.Marks, added plan.Added) (err error) {
			err = s.onMovedState(ctx, moved, func() (err error) {
				said, err = s.runPlan(ctx, p, args, alwaysShow)
				return err
			})
			said, p.Added = marks.InUsersTerms(said), added
			return err
		})
	})
	// Tofu shows what it had planned so far, which may hold a secret that only the plan's JSON would have pointed out.
	if failure, ok := errors.AsType[*tofu.Failure](err); ok && s.req.Live && failure.Command == "plan" && (!s.readsSecrets() || s.args.Has("json")) {
		fmt.Fprint(s.req.Stdout, s.engine.Secrets.Diff(said))
	}
	if err != nil {
		return nil, err
	}
	p.Text = s.engine.Secrets.Diff(p.Text + said)
	p.SecretVariables = slices.Sorted(maps.Keys(s.inputs.secret))
	p.HidesSecrets = !strings.HasSuffix(p.Text, said) || s.args.Has("json") && s.readsSecrets()
	if p.Encrypted() {
		p.Text = tofu.Digests(p.JSON).Diff(p.Text) // Reports are kept beside the plan, in the clear.
	}
	p.Counts, p.Reviewed, p.Changing = tofu.Count(p.Changes), review.Of(&p.Plan), p.ChangedOutputs()
	if err := s.checkAgainstMoves(ctx, moved, p); err != nil {
		return nil, err
	}
	if moved.describe(p); p.Kind == plan.Mocked {
		p.HasChanges, p.Changing = true, append([]string{""}, p.Changing...)
	}
	if p.HasChanges {
		s.engine.written.add(s.Config, s.Code, p.Changes)
	}
	if p.Kind != plan.Exact && !p.Encrypted() {
		p.File = nil
	}
	return p, nil
}

func (s *Session) kindOfPlan(destroy bool) (kind plan.Kind, note string) {
	unknown := slices.AppendSeq(s.withheldFromHooks(), maps.Keys(s.inputs.unknown))
	switch {
	case len(s.deps.madeUp) > 0 && !destroy:
		return plan.Mocked, "made-up outputs stand in for " + strings.Join(s.deps.madeUp, ", ")
	case len(unknown) > 0:
		return plan.Provisional, "not known yet: " + strings.Join(s.deps.unknownOutputs(s.waitFor("", unknown...).origins), ", ")
	}
	return plan.Exact, ""
}

// planArgs gives a saved plan that is made again its own variables, whose sources a job that only applies may lack.
func (s *Session) planArgs() (tofu.Args, error) {
	var args tofu.Args
	for _, arg := range s.args.ForPlan().Parse() {
		replaced := func(change tofu.Change) bool {
			return change.Address == arg.Value && slices.Contains(change.Actions, "create")
		}
		if arg.Name != "replace" || !slices.ContainsFunc(s.done, replaced) {
			args = append(args, arg.Words...)
		}
	}
	if s.req.Command == "destroy" {
		args = append(args, "-destroy")
	}
	if again := s.req.Again; again != nil && again.Saved && again.Kind == plan.Exact && !again.Moved {
		pinned, err := s.pinned(again)
		return append(args, pinned...), err
	}
	return args, nil
}

// runPlan has tofu make a plan, in a mirror if some inputs are unknown, and fills p in from it.
func (s *Session) runPlan(ctx context.Context, p *plan.Plan, args tofu.Args, alwaysShow bool) (said string, err error) {
	temp, err := s.engine.tempDir()
	if err == nil {
		temp, err = os.MkdirTemp(temp, "plan-")
	}
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(temp)
	file, mirror, dir := filepath.Join(temp, "tfplan"), filepath.Join(temp, "mirror"), s.WorkDir
	args = append(slices.Clone(args), "-out="+file)
	if len(s.inputs.unknown) > 0 {
		var known string
		if dir, known, err = s.mirror(mirror); err != nil {
			return "", err
		}
		args = append(args, "-var-file="+known)
	}
	cmd := s.Command("plan", args...)
	cmd.Dir = dir
	run, err := s.planOnce(ctx, p, cmd, file)
	said = provisional.Unmirror(run.said, mirror)
	if failure, ok := errors.AsType[*tofu.Failure](err); ok {
		failure.Output = provisional.Unmirror(failure.Output, mirror)
	}
	if err != nil {
		return said, err
	}
	p.File, p.Settled = run.file, run.settled && !s.maySkipOutputs(p)
	return said, s.readPlan(ctx, p, dir, !alwaysShow && tofu.SaysNoChanges(said))
}

// mirror makes the code of a provisional plan, and a var file with the known parts of its inputs.
func (s *Session) mirror(root string) (dir, varFile string, err error) {
	unknown := map[string]cty.Value{}
	for _, name := range slices.Sorted(maps.Keys(s.inputs.unknown)) {
		variable := s.root().Find("variable", name)
		if unknown[name], err = module.Convert(module.AsReceived(s.inputs.unknown[name], variable), variable); err != nil {
			return "", "", problem("Invalid input", fmt.Sprintf("The input %q does not fit its variable's type: %v. Change one of the two.", name, err), new(s.Config.InputRanges[name]))
		}
	}
	code, _ := s.codeOnDisk() // With what carries the marks.
	dir, known, err := provisional.Mirror(root, code, unknown)
	if err != nil {
		return "", "", err
	}
	varFile, err = s.tempFile("known-*.tfvars.json", known)
	return dir, varFile, err
}

// readPlan fills a plan in from its file. One that is plainly empty needs no second process.
func (s *Session) readPlan(ctx context.Context, p *plan.Plan, dir string, maySkipShow bool) error {
	if maySkipShow && !s.maySkipOutputs(p) && tofu.PlainlyEmpty(p.File) {
		if state, err := tofu.StateInPlan(p.File); err == nil && !p.Destroy {
			p.After, _ = state.Outputs()
			s.learnPlannedSecrets(&p.Plan)
		}
		return nil
	}
	shown, document, err := s.show(ctx, p.File, dir)
	if err != nil {
		return err
	}
	p.Plan, p.JSON = *shown, document
	if s.maySkipOutputs(p) {
		empty := !p.Plan.HasChanges()
		if skipped := s.makeSkippedOutputsUnknown(ctx, p, document); empty && len(skipped) > 0 && !s.args.Has("json") {
			p.Text = "An apply may update outputs that this targeted plan passes over: " + strings.Join(skipped, ", ") + ".\n"
		}
	}
	p.HasChanges = p.Plan.HasChanges() || s.args.Has("refresh-only") && len(p.Drift) > 0
	return nil
}

// show reads a plan's file through tofu.
func (s *Session) show(ctx context.Context, file []byte, dir string) (shown *tofu.Plan, document []byte, err error) {
	path, err := s.engine.tempFile("*.tfplan", file)
	if err != nil {
		return nil, nil, err
	}
	defer os.Remove(path)
	var printed bytes.Buffer
	cmd := s.Command("show", "-json", path)
	cmd.Dir = dir
	if err := s.call(ctx, cmd, verbatim{&printed}); err != nil {
		return nil, nil, err
	}
	if shown, err = tofu.ParsePlan(printed.Bytes()); err != nil {
		return nil, nil, err
	} else if shown.Errored {
		return nil, nil, errors.New("tofu met an error while it made this plan, so it is incomplete. Make a new plan")
	}
	shown.TakeTypesFrom(file)
	maps.DeleteFunc(shown.OutputChanges, func(name string, _ tofu.Values) bool { return provisional.IsCheck(name) })
	s.learnPlannedSecrets(shown)
	return shown, printed.Bytes(), nil
}

// codeOnDisk reads the root module and those that it calls.
func (s *Session) codeOnDisk() (*module.Tree, hcl.Diagnostics) {
	reader := s.engine.reader(s.Executable)
	root, diags := reader.Read(s.WorkDir)
	tree, more := reader.ReadTree(root, module.ReadInstalled(s.dataDir().Path()))
	return tree, append(diags, more...)
}
