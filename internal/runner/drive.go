package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/run"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// roll drives the rollout of the pod's one stack, from a saved plan or from none. A Job whose plan
// must be approved ends at the review, and the next Job takes the rollout up from the saved plan.
func (r *runner) roll(ctx context.Context, saved *plan.Plan) error {
	r.worker = run.Worker{Engine: r.engine, Request: r.change(), Name: fsutil.Rel(r.root, r.dir), Policy: r.policy()}
	// The view role reads logs, and an output may hold a secret in a form that nothing here knows.
	r.applyLog.To = r.Log
	r.worker.Request.Keep, r.worker.Request.Stdout = saved == nil, &r.applyLog
	options := rollout.Options{Goal: rollout.ToApply, Saved: saved != nil, PlanFirst: true, Ask: saved == nil, Destroy: r.request.Destroy, MaxDestroy: -1}
	progress, actions := rollout.Start(options, []rollout.Stack{{Dir: r.dir, Name: r.request.Stack, Saved: saved, Outdated: r.request.PlanAgain}})
	advance := func(event rollout.Event) {
		if ctx.Err() != nil {
			progress.Next(rollout.Interrupted{})
		}
		actions = progress.Next(event)
	}
	outcome := func() error {
		r.carryOut(ctx, actions)
		results, err := progress.Outcome()
		if result := results[0]; result.IsFailure() {
			return cmp.Or(result.Err, err, proc.ErrInterrupted)
		}
		return nil
	}

	// Until the stack is opened for the apply, a failure or a kill has changed nothing.
	var latest *plan.Plan
	for !progress.Done() && !has[rollout.Open](actions) {
		event, err := r.prepare(ctx, actions, saved != nil)
		if event == nil || err != nil {
			return err
		}
		if planned, ok := event.(rollout.Planned); ok {
			latest = planned.Plan
		}
		advance(event)
	}
	if progress.Done() {
		if err := outcome(); err != nil {
			return err
		}
	}
	return r.applying(ctx, latest, func() error {
		for !progress.Done() {
			advance(r.carryOut(ctx, actions))
		}
		turn := progress.TurnOf(r.dir)
		r.report.Effect = &v1alpha1.StepResult{Changes: turn.Changes, Outputs: turn.Changing, Unforeseen: turn.Unforeseen}
		return outcome()
	})
}

func has[A rollout.Action](actions []rollout.Action) bool {
	return slices.ContainsFunc(actions, func(action rollout.Action) bool {
		_, is := action.(A)
		return is
	})
}

// prepare takes a step that comes before the apply, with the scripts that go around a plan. It gives no event if the Job ends here.
func (r *runner) prepare(ctx context.Context, actions []rollout.Action, fromSaved bool) (rollout.Event, error) {
	again := fromSaved && has[rollout.Plan](actions)
	if again {
		if err := r.hook(v1alpha1.BeforePlan)(ctx); err != nil {
			return nil, err
		}
		r.say("Planning again, to hold the real plan to the reviewed one")
		r.worker.Request.Keep = true
	}
	event := r.carryOut(ctx, actions)
	planned, isPlan := event.(rollout.Planned)
	switch {
	case !isPlan || planned.Err != nil:
		return event, planned.Err
	case !fromSaved:
		if stop, err := r.review(ctx, planned); stop || err != nil {
			return nil, err
		}
	case again && planned.Denial == nil:
		return event, r.hook(v1alpha1.AfterPlan)(ctx)
	}
	return event, nil
}

// carryOut returns the event of the one step among the actions, or nil.
func (r *runner) carryOut(ctx context.Context, actions []rollout.Action) (event rollout.Event) {
	for _, action := range actions {
		switch action := action.(type) {
		case rollout.Retry:
			r.say("%s", action.Notice)
		case rollout.Ignore:
			r.worker.Ignore(action)
			r.report.Ignored = r.secrets.String(action.Block.Name)
		case rollout.Review:
			event = rollout.Answered{} // Review has found that it needs no approval.
		case rollout.Ask:
			event = rollout.Answered{On: action.On, Err: r.reviewAgain(action.Plan)}
		case rollout.Step:
			if planning, ok := action.(rollout.Plan); ok {
				planning.After = r.request.After // This rollout has one stack, and knows of none upstream.
				action = planning
			}
			_ = r.despiteDeadLock(ctx, func() error {
				defer r.applyLog.End()
				switch event = r.worker.Do(ctx, action); event := event.(type) {
				case rollout.Planned:
					return event.Err
				case rollout.Ran:
					return event.Err
				}
				return nil
			})
		}
	}
	return event
}

// reviewAgain lets a plan that goes beyond the first one through if it would have needed no approval either.
func (r *runner) reviewAgain(p *plan.Plan) error {
	summary := summarise(p, r.secrets.String)
	if protocol.NeedsApproval(r.request.Approval, summary) {
		return rollout.ErrDeclined
	}
	summary.Digest = r.report.Plan.Digest
	r.report.Plan, r.report.Destroys = summary, nil
	r.keepPlan(p, summary)
	return nil
}

// applying surrounds an apply with the Stack's scripts, and with what keeps its state safe from the pod's end.
func (r *runner) applying(ctx context.Context, p *plan.Plan, apply func() error) error {
	before, after := r.hook(v1alpha1.BeforeApply), r.hook(v1alpha1.AfterApply)
	if r.request.Destroy {
		before, after = r.hook(v1alpha1.BeforeDestroy), r.hook(v1alpha1.AfterDestroy)
	} else if r.request.DriftCheck && !p.HasChanges {
		before = func(context.Context) error { return nil }
		after = before
	}
	if err := before(ctx); err != nil {
		return err
	}
	// The controller must know of the attempt before anything changes, in case this pod dies.
	r.report.Applying = true
	if err := r.api.send(ctx, &r.report, true); err != nil {
		r.report.Applying = false
		return err
	}
	r.say("Applying")
	failure := apply()
	// The state is seen to safety even when the pod has been told to stop.
	uninterrupted := context.WithoutCancel(ctx)
	if err := r.secureState(uninterrupted, failure); err != nil {
		return errors.Join(err, failure)
	}
	if failure != nil || r.hasScripts(v1alpha1.AfterApply) || r.hasScripts(v1alpha1.AfterDestroy) {
		// From here on, a kill loses nothing.
		if err := r.api.send(uninterrupted, &r.report, false); err != nil {
			return errors.Join(failure, err)
		}
	}
	if err := cmp.Or(failure, r.readOutcome(uninterrupted, failure == nil)); err != nil {
		return err
	}
	return after(ctx)
}
