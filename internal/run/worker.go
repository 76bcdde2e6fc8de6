package run

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/retry"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/tofu"
)

// Worker carries out one stack's steps, other than questions, one after another.
type Worker struct {
	Engine  *engine.Engine
	Request engine.Request
	// Name is the stack's path, as Policy is told it.
	Name   string
	Policy Policy
	// Drift makes a plan a drift check. CompareOutputs finds the outputs that an apply left as they were.
	Drift, CompareOutputs bool
	// Session is set while the stack is open.
	Session *engine.Session
}

// Do returns the event that answers a step.
func (w *Worker) Do(ctx context.Context, step rollout.Step) rollout.Event {
	on := rollout.On{Dir: step.Stack()}
	switch step := step.(type) {
	case rollout.PlanAhead:
		event := rollout.PlannedAhead{On: on}
		_ = guarded(func() error {
			w.shareOutputs(ctx, step.ShareOutputs)
			event.Made, event.Changes = w.Engine.PlanAhead(ctx, w.reading(step.Upstream))
			return nil
		})
		return event
	case rollout.Plan:
		event := rollout.Planned{On: on}
		event.Err = guarded(func() (err error) {
			w.shareOutputs(ctx, step.ShareOutputs)
			retry.Sleep(ctx, step.Pause)
			event.Plan, event.Drift, err = w.plan(ctx, step)
			return err
		})
		return w.judged(ctx, event)
	case rollout.Check:
		event := rollout.Planned{On: on}
		event.Err = guarded(func() error {
			checked, err := w.Engine.Check(ctx, w.reading(step.Upstream), step.Saved)
			if err == nil {
				event.Plan = checked
			}
			return err
		})
		return w.judged(ctx, event)
	case rollout.Open:
		req := w.Request
		if step.Plan != nil && step.Plan.Destroy && !tofu.Destroys(req.Command, req.Args) {
			req.Args = append(tofu.Args{"-destroy"}, req.Args...) // So that prevent_destroy and the rules for mocks see it.
		}
		err := guarded(func() (err error) {
			w.shareOutputs(ctx, step.ShareOutputs)
			w.Session, err = w.Engine.Begin(ctx, req)
			return err
		})
		return rollout.Opened{On: on, Err: err, NothingToDo: err == nil && w.Session == nil, UnplannedHooks: w.Session != nil && w.Session.RanUnplannedHooks()}
	case rollout.Apply:
		event := rollout.Ran{On: on}
		event.Err = guarded(func() error {
			retry.Sleep(ctx, step.Pause)
			err := w.Session.Apply(ctx, step.Plan)
			if err == nil && w.CompareOutputs {
				event.Unchanged = w.Session.UnchangedOutputs(ctx, step.Plan)
			}
			return err
		})
		return event
	case rollout.Run:
		retry.Sleep(ctx, step.Pause)
		return rollout.Ran{On: on, Err: guarded(func() error { return w.Session.Run(ctx) })}
	case rollout.Close:
		session := w.Session
		w.Session = nil
		return rollout.Closed{On: on, Err: guarded(func() error { return session.End(ctx, step.Err) })}
	}
	panic(fmt.Sprintf("%T is no step for a worker", step))
}

func (w *Worker) shareOutputs(ctx context.Context, wanted bool) {
	if wanted {
		w.Engine.ShareOutputs(ctx, w.Request)
	}
}

// judged adds the policy's verdict, and lets go of what a large project's plans would not fit in memory with.
func (w *Worker) judged(ctx context.Context, event rollout.Planned) rollout.Planned {
	if event.Plan == nil {
		return event
	}
	if event.Err == nil {
		event.Denial = w.Policy.judge(ctx, w.Name, event.Plan)
	}
	if event.Denial != nil {
		for _, path := range event.Plan.SavedAt {
			_ = os.Remove(path) // A job that applies need not repeat the policy.
		}
	}
	event.Plan = new(*event.Plan)
	if w.Request.Command == "plan" || w.Drift {
		event.Plan.File = nil
	}
	if !event.Plan.Saved {
		event.Plan.JSON = nil
	}
	return event
}

// guarded keeps a fault in one stack's turn from ending the process under the others' applies.
func guarded(work func() error) (err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("internal error in yuba: %v", fault)
		}
	}()
	return work()
}

func (w *Worker) reading(upstream map[string]*plan.Plan) engine.Request {
	req := w.Request
	if len(upstream) > 0 {
		req.Planned = func(dir string) *plan.Plan { return upstream[fsutil.Real(dir)] }
	}
	return req
}

func (w *Worker) plan(ctx context.Context, step rollout.Plan) (made *plan.Plan, drift rollout.Drift, err error) {
	req := w.reading(step.Upstream)
	switch req.After, req.Again = step.After, step.Again; {
	case w.Session != nil:
		made, err = w.Session.Plan(ctx, step.Again, step.Done)
	case w.Drift:
		if made, drift, err = w.checkDrift(ctx); err != nil && retry.RulesOf(err).Ignore(err) != nil {
			err = errors.New("the plan failed, so the stack could not be checked") // Drift must never call it clean.
		}
	default:
		made, err = w.Engine.Plan(ctx, req)
	}
	return made, drift, err
}

// checkDrift plans a stack on the outputs that its dependencies have now, and sorts the changes by their cause.
func (w *Worker) checkDrift(ctx context.Context) (refreshed *plan.Plan, drift rollout.Drift, err error) {
	req := w.Request
	req.Command, req.NoMocks, req.KeepJSON = "plan", true, true
	req.Args = append(req.Args.Without("refresh"), "-refresh=true")
	if refreshed, err = w.Engine.Plan(ctx, req); err != nil {
		return nil, drift, err
	}
	for _, change := range refreshed.Drift {
		if !change.IsNoOp() && !equivalent(change.Before, change.After) {
			drift.Outside = append(drift.Outside, change)
		}
	}
	fromCode := refreshed
	if len(drift.Outside) > 0 && refreshed.HasChanges {
		// Without a refresh, tofu sees only the difference between the code and the last apply.
		req.Args, req.KeepJSON, req.Live = append(req.Args.Without("refresh"), "-refresh=false"), false, false
		if fromCode, err = w.Engine.Plan(ctx, req); err != nil {
			return nil, rollout.Drift{}, err
		}
	}
	changing := map[string]bool{}
	for _, change := range refreshed.Changes {
		changing[change.Address] = true
	}
	for _, change := range fromCode.Changes {
		if change.Action() != "read" && changing[change.Address] {
			drift.Unapplied = append(drift.Unapplied, change.Address)
		}
	}
	return refreshed, drift, nil
}

// equivalent overlooks a provider's habit of reading null back as empty.
func equivalent(before, after any) bool {
	if tofu.IsBlank(before) && tofu.IsBlank(after) {
		return true
	}
	switch before := before.(type) {
	case map[string]any:
		_, isObject := after.(map[string]any)
		return isObject && !slices.ContainsFunc(tofu.Keys(before, after), func(key string) bool { return !equivalent(before[key], tofu.Child(after, key)) })
	case []any:
		list, isList := after.([]any)
		return isList && slices.EqualFunc(before, list, equivalent)
	}
	return before == after
}

// Ignore says in a stack's log that a failure is passed over, and writes the block's signals.
func (w *Worker) Ignore(ignored rollout.Ignore) {
	say := func(text string) { fmt.Fprintln(w.Request.Stderr, w.Engine.Secrets.String(text)) }
	say(fmt.Sprintf("%s\nIgnored by the block %q. %s", ignored.Err, ignored.Block.Name, ignored.Block.Message))
	if err := engine.WriteSignals(ignored.Dir, ignored.Block); err != nil {
		say(err.Error())
	}
}
