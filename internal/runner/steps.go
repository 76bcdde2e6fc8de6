package runner

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/tofu"
)

const (
	maxListedChanges = 100
	maxDestroys      = 4000
	maxPlanText      = 900 << 10
)

// command is the engine's request for a tofu command.
func (r *runner) command(name string, args ...string) engine.Request {
	request := engine.Request{Dir: r.dir, Command: name, Args: args, Stdout: r.Log, Stderr: r.Log}
	if len(r.upstream) > 0 {
		request.Planned = r.plannedUpstream
	}
	if preview := r.request.Preview; preview != nil && (name == "init" || name == "apply") {
		request.Args, request.Withheld = append(request.Args, "-lock=false"), preview.Withheld
		// The state holds what was computed from them, which no list of secrets would find.
		request.SecretVariables = slices.Clone(preview.Withheld)
	}
	return request
}

// change is the request for what this Run is about.
func (r *runner) change() engine.Request {
	request := r.command("apply")
	if r.request.Destroy {
		request.Command = "destroy"
	}
	request.NoMocks, request.PlanFile, request.SecretVariables = !r.request.Destroy, r.planFile(), append(request.SecretVariables, r.secretVariables...)
	return request
}

func (r *runner) planFile() string { return filepath.Join(r.WorkDir, planEntry) }

func inOrder(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *runner) initialise(ctx context.Context) error {
	return inOrder(ctx, r.hook(v1alpha1.BeforeInit), r.configure, r.breakDeadLeases, func(ctx context.Context) error {
		r.say("Initialising")
		return r.engine.Run(ctx, r.command("init"))
	}, r.checkCopied, r.hook(v1alpha1.AfterInit))
}

// mayDefer reports whether an output can be unknown because its stack is yet to be applied.
func (r *runner) mayDefer() bool { return len(r.upstream) > 0 || r.request.Preview != nil }

func (r *runner) planStep(ctx context.Context) error {
	if err := inOrder(ctx, r.checkout, r.readUpstream, r.fetchRest); err != nil {
		return err
	}
	err := r.initialise(ctx)
	deferred := engine.Deferral(r.dir, err)
	if unknown, waits := errors.AsType[unknownFileError](err); waits {
		deferred = plan.Defer(r.dir, unknown.Error(), false)
	}
	if deferred != nil && r.mayDefer() {
		_, err = r.review(ctx, rollout.Planned{Plan: deferred})
		return err
	} else if err != nil {
		return err
	}
	if err := inOrder(ctx, r.stampCopies, r.restoreState, r.hook(v1alpha1.BeforePlan)); err != nil {
		return err
	}
	if r.stateWarning, err = r.checkState(ctx); err != nil {
		return err
	}
	r.say("Planning")
	return r.roll(ctx, nil)
}

// review reports a plan. If that must be approved, it stores it for the Job that will apply it.
func (r *runner) review(ctx context.Context, planned rollout.Planned) (stop bool, err error) {
	p := planned.Plan
	if p.Kind != plan.Exact && len(r.request.After) == 0 && r.request.Preview == nil {
		return false, fmt.Errorf("the plan cannot be applied: %s", p.Note)
	}
	summary := summarise(p, r.secrets.String)
	summary.Warning = r.warningFor(p)
	r.keepPlan(p, summary)
	if planned.Denial != nil {
		summary.Policy, r.report.Denial = v1alpha1.PolicyDenied, r.secrets.String(planned.Denial.Error())
		r.say("A policy denied the plan")
	} else if r.request.Inputs.Policy != nil && p.HasChanges && p.Kind != plan.Deferred {
		summary.Policy = v1alpha1.PolicyPassed
	}
	// Tofu cannot open a plan that is not exact, so the scripts get the one that takes its place. A denied one has no file.
	if p.Kind == plan.Exact && planned.Denial == nil {
		if err := r.hook(v1alpha1.AfterPlan)(ctx); err != nil {
			return false, err
		}
	}
	never := planned.Denial != nil || r.request.Preview != nil || p.Kind == plan.Deferred
	// Only the Job that applies may write the other side of a move.
	waits := !never && (len(r.request.After) > 0 || p.Rehearsed && r.request.Linked != nil || protocol.NeedsApproval(r.request.Approval, summary))
	content := []byte(r.request.Job)
	if p.Kind != plan.Deferred && planned.Denial == nil {
		content, err = r.pack(waits)
	}
	if err == nil && waits {
		err = r.api.store(ctx, protocol.PlanParts, content)
	}
	if err == nil && r.request.InChange && (waits || never) {
		hasResources := r.request.State.Resources > 0 || r.report.Contents != nil && r.report.Contents.Resources > 0
		r.report.Effect = &v1alpha1.StepResult{Changes: p.HasChanges, Outputs: p.Changing, ReadsOutside: p.ReadsOutside, Unforeseen: p.Kind == plan.Deferred && hasResources}
		r.report.Planned, err = r.forDownstream(p)
	}
	if err != nil {
		return false, err
	}
	if summary.Digest, r.report.Plan = digestOf(content), summary; waits {
		r.say("Plan %s awaits approval", summary.Digest)
	}
	return waits || never, nil
}

// warningFor says why a plan must wait for approval under any policy. A state that is all on its way here is not lost.
func (r *runner) warningFor(p *plan.Plan) string {
	if expected := int(r.request.State.Resources); expected > 0 && len(p.Moves) >= expected && r.report.Contents.Resources == 0 {
		return r.request.Warning
	}
	return strings.TrimSpace(r.request.Warning + " " + r.stateWarning)
}

// keepPlan reports a plan's text. The log gets no values, since the view role may read it.
func (r *runner) keepPlan(p *plan.Plan, summary *v1alpha1.Plan) {
	if p.HasChanges || summary.Warning != "" {
		r.report.PlanText = r.secrets.Diff(tofu.Diff(tofu.Plain(p.Text)))
	}
	if text := r.report.PlanText; len(text) > maxPlanText {
		r.report.PlanText = strings.ToValidUTF8(text[:maxPlanText], "") + "\n\nThe rest of the plan is too long to keep."
	}
	for _, change := range p.Changes {
		if protocol.Destroys(change.Actions) && len(r.report.Destroys) < maxDestroys {
			r.report.Destroys = append(r.report.Destroys, v1alpha1.Change{Address: r.secrets.String(change.Address), Actions: change.Actions})
		}
	}
	r.say("Plan: %s", summary.Summary)
	if preview := r.request.Preview; preview != nil && len(preview.Withheld) > 0 {
		return // A key in an address may be a secret that only the controller can hide.
	}
	for _, change := range summary.Changes {
		fmt.Fprintf(r.Log, "  %s (%s)\n", change.Address, strings.Join(change.Actions, ", "))
	}
}

func (r *runner) applyStep(ctx context.Context) error {
	bundle, err := r.api.load(ctx, protocol.PlanParts)
	if err != nil {
		return err
	}
	if digest := digestOf(bundle); digest != r.request.ApprovedDigest {
		return fmt.Errorf("the stored plan is %s, but %s was approved. Nothing was applied", digest, r.request.ApprovedDigest)
	}
	// Init needs the plan's lock file, and may replace the copies in which the plan made files.
	unpack := func(context.Context) error { return unpack(bundle, r.WorkDir) }
	if err := inOrder(ctx, r.checkout, unpack, r.initialise, unpack); err != nil {
		return err
	}
	saved, err := plan.Load(r.dir, r.planFile())
	if err != nil {
		return err
	}
	return r.roll(ctx, saved)
}

func summarise(p *plan.Plan, hide func(string) string) *v1alpha1.Plan {
	summary := &v1alpha1.Plan{Add: int32(p.Counts.Add), Change: int32(p.Counts.Change), Destroy: int32(p.Counts.Destroy), Forget: int32(p.Counts.Forget), HasChanges: p.HasChanges}
	var destructive, others []v1alpha1.Change
	for _, change := range p.Changes {
		listed := v1alpha1.Change{Address: hide(change.Address), Actions: change.Verbs()}
		if change.Action() == "read" {
			continue
		} else if protocol.Destroys(change.Actions) {
			destructive = append(destructive, listed)
		} else {
			others = append(others, listed)
		}
	}
	all := append(destructive, others...)
	summary.Changes = all[:min(len(all), maxListedChanges)]
	summary.ChangesOmitted = int32(len(all) - len(summary.Changes))
	summary.Kind, summary.Cause, summary.FollowsMoves = planKinds[p.Kind], hide(p.Note), p.Rehearsed
	switch {
	case p.Kind == plan.Deferred:
		summary.Summary = "deferred"
	case !p.HasChanges:
		summary.Summary = "no changes"
	case len(all) == 0 && p.Rehearsed:
		summary.Summary = "the state follows moves.hcl"
	case len(all) == 0:
		summary.Summary = "only outputs change"
	default:
		summary.Summary = fmt.Sprintf("%d to add, %d to change, %d to destroy", summary.Add, summary.Change, summary.Destroy)
	}
	counts := []int{p.Counts.Import, p.Counts.Move, p.Counts.Forget, p.Counts.Invoke}
	for i, verb := range []string{"import", "move", "forget", "invoke"} {
		if counts[i] > 0 {
			summary.Summary += fmt.Sprintf(", %d to %s", counts[i], verb)
		}
	}
	return summary
}
