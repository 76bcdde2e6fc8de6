package rollout

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/retry"
	"github.com/yuba/yuba/internal/tofu"
)

// stack is how far one stack has come.
type stack struct {
	Stack
	needs, dependents []*stack
	rank, waiting     int
	// remaining is how long its chain takes, from it on.
	remaining time.Duration
	ahead     ahead
	// result is that of this phase, and planned that of the phase before the apply.
	result, planned *Result
	// changes says that the stack changes anything, and changing names the outputs that it may change.
	changes  bool
	changing []string
	// unforeseen says that the stack, or one upstream, may have changed what no plan downstream could foresee:
	// it destroyed something, or did other than what was planned.
	unforeseen bool
	// after is changedUpstream, as of the stack's turn.
	after []string

	// agreed is the plan that bounds the apply, or nil, and plan the latest one.
	agreed, plan *plan.Plan
	step         Step
	open         bool
	tries        int
	// done is what its applies have done, and counted its share of the rollout's destroys.
	done    []tofu.Change
	counted int
	// failed is the apply that is being tried again, and declined the answer that ended the stack's turn.
	failed, declined error
	denied           bool
}

func (s *stack) notePlan(p *plan.Plan) { s.changes, s.changing = p.HasChanges, p.Changing }

func (s *stack) on() On { return On{s.Dir} }

// upstream gives the plans of the stack's needs that have not been applied.
func (s *stack) upstream(planOf func(*stack) *plan.Plan) map[string]*plan.Plan {
	plans := map[string]*plan.Plan{}
	for _, need := range s.needs {
		if p := planOf(need); p != nil {
			plans[need.Dir] = p
		}
	}
	return plans
}

// plannedUpstream gives the plans whose outputs the stack is to be planned on.
func (r *Rollout) plannedUpstream(s *stack) map[string]*plan.Plan {
	return s.upstream(func(need *stack) *plan.Plan {
		if r.phase != Planning || r.Destroy || r.unordered || need.result == nil || need.result.Status == Failed && !need.result.Denied {
			return nil
		}
		return need.result.Plan
	})
}

// start takes a stack's first step of the phase.
func (r *Rollout) start(s *stack) {
	s.ahead.taken, s.ahead.state = s.ahead.state == plannedAhead, notAhead
	switch {
	case r.phase == Planning:
		r.take(s, Plan{On: s.on(), After: s.after, Upstream: r.plannedUpstream(s), ShareOutputs: r.sharesOutputs(s)})
	case r.phase == Checking:
		r.take(s, Check{s.on(), s.Saved, s.upstream(func(need *stack) *plan.Plan {
			if r.Destroy || !need.changes {
				return nil
			}
			return need.Saved
		})})
	case s.planned != nil && s.agreed == nil:
		// The review did not need it, so nothing of it was agreed to.
		s.agreed = &plan.Plan{}
		r.take(s, Plan{On: s.on()})
	case s.agreed == nil:
		r.take(s, Open{On: s.on(), ShareOutputs: r.sharesOutputs(s)})
	case r.Saved && s.agreed.Kind == plan.Deferred:
		r.endTurn(s, fmt.Errorf("the saved plan deferred this stack, because %s. Make a new plan now that it is known", s.agreed.Note))
	case r.Saved && len(s.after) > 0:
		r.take(s, Check{On: s.on(), Saved: s.agreed})
	default:
		r.useAgreed(s)
	}
}

// useAgreed applies the reviewed plan as it is, unless it rests on something that may have changed since.
func (r *Rollout) useAgreed(s *stack) {
	p := s.agreed
	if outdated := s.Outdated || s.unforeseen || p.ReadsOutside && len(s.after) > 0; p.Kind != plan.Exact || p.Moved || outdated && canPlanAgain(p) {
		r.take(s, Plan{On: s.on(), Again: p})
	} else {
		s.plan = p
		r.apply(s)
	}
}

func canPlanAgain(p *plan.Plan) bool { return p == nil || !p.Foreign && !p.LacksFiles }

// take hands a step to the driver. After an interrupt, only closing is left.
func (r *Rollout) take(s *stack, step Step) {
	if _, closing := step.(Close); r.interrupted && !closing {
		r.endTurn(s, proc.ErrInterrupted)
		return
	}
	s.step = step
	r.do(step)
}

// advance takes the step that follows an event.
func (r *Rollout) advance(s *stack, event Event) {
	switch event := event.(type) {
	case Planned:
		if r.notePlanned(s, event.Plan); r.phase == Applying {
			r.plannedToApply(s, event)
		} else {
			r.plannedForReview(s, event)
		}
	case Answered:
		switch ask := s.step.(Ask); {
		case event.Err == nil:
			s.agreed = s.plan
			r.apply(s)
		case ask.Beyond == nil:
			s.declined, r.err = event.Err, event.Err
			r.endTurn(s, event.Err)
		default:
			r.endTurn(s, exceeded(ask.Beyond, "Run apply again to review it"))
		}
	case Opened:
		r.opened(s, event)
	case Ran:
		r.ran(s, event)
	case Turn:
		r.tookTurn(s, event)
	case Closed:
		s.open = false
		r.report(s, event.Err)
	}
}

func (r *Rollout) plannedForReview(s *stack, event Planned) {
	if event.Plan != nil && r.phase == Planning {
		r.do(Show{Plan: event.Plan}) // Whoever reads a hook's verdict needs the plan that it is about.
	}
	var result *Result
	if event.Err != nil {
		if result = r.failure(s, event.Err); event.Plan != nil && result.Status == Failed {
			result.Plan, result.Changes = event.Plan, event.Plan.Changes
			if r.Goal == ToPlan {
				result.Counts = event.Plan.Counts
			}
		}
	} else {
		result = planned(event.Plan)
		if s.notePlan(event.Plan); event.Plan.ReadsOutside && event.Plan.Kind != plan.Deferred {
			result.MayChangeAfter = s.after
		}
		if event.Denial != nil {
			if result.Status, result.Denied, result.Err, result.Reason = Failed, true, event.Denial, retry.Summary(event.Denial); r.Goal == ToApply {
				result.Counts = tofu.Counts{}
			}
		}
	}
	result.Drift = event.Drift
	r.running--
	r.finish(s, result)
}

// plannedToApply lets a new plan through only within what was agreed to, or is agreed to now.
func (r *Rollout) plannedToApply(s *stack, event Planned) {
	if event.Err != nil {
		r.endTurn(s, event.Err)
		return
	}
	if event.Denial != nil {
		s.plan, s.denied, r.halt = event.Plan, true, cmp.Or(r.halt, "a policy denied the plan of "+s.Name)
		r.do(Show{Plan: s.plan})
		r.endTurn(s, event.Denial)
		return
	}
	if _, checked := s.step.(Check); checked {
		s.agreed = event.Plan
		r.useAgreed(s)
		return
	}
	s.plan = event.Plan
	var beyond []string
	if s.agreed != nil {
		beyond = append(s.plan.Beyond(s.agreed), createdAgain(s.plan, s.done)...)
		s.unforeseen = s.unforeseen || len(beyond) > 0
	}
	switch overLimit := r.checkLimit(r.destroysWith(s)); {
	case s.agreed != nil && len(beyond) == 0:
		r.apply(s)
	case r.Saved:
		r.do(Show{s.plan, beyond})
		r.endTurn(s, exceeded(beyond, "Make a new plan"))
	case r.Ask && s.plan.HasChanges && overLimit == nil:
		asked := "Apply this plan for " + s.Name + "?"
		if beyond == nil {
			asked = question([]*Result{planned(s.plan)})
		}
		r.take(s, Ask{s.on(), s.plan, asked, beyond})
	default:
		r.do(Show{Plan: s.plan})
		if r.Ask && !s.plan.HasChanges {
			s.agreed = s.plan
		}
		r.apply(s)
	}
}

// createdAgain lists what a plan would create a second time, on the strength of one review.
func createdAgain(p *plan.Plan, done []tofu.Change) (found []string) {
	created := map[string]bool{}
	for _, change := range done {
		created[change.Address] = created[change.Address] || slices.Contains(change.Actions, "create")
	}
	for _, change := range p.Changes {
		if created[change.Address] && slices.Contains(change.Actions, "create") && change.Reason != "replace_because_tainted" {
			found = append(found, change.Address+": this apply has created it already")
		}
	}
	return found
}

func exceeded(beyond []string, remedy string) error {
	return fmt.Errorf("%w, and was not applied:\n  %s\n%s", ErrBeyondReview, strings.Join(beyond, "\n  "), remedy)
}

// destroysWith is what the rollout will have destroyed once the stack's plan is applied.
func (r *Rollout) destroysWith(s *stack) int {
	return r.destroys - s.counted + tofu.Count(s.done).Destroy + s.plan.Counts.Destroy
}

// apply is the only way to an Apply.
func (r *Rollout) apply(s *stack) {
	destroys := r.destroysWith(s)
	switch overLimit := r.checkLimit(destroys); {
	case s.plan.Kind != plan.Exact:
		r.endTurn(s, errors.New("made-up or unknown values would reach the state: "+s.plan.Note))
	case overLimit != nil:
		r.endTurn(s, overLimit)
	case !s.plan.NeedsTofu():
		r.endTurn(s, nil)
	default:
		s.counted, r.destroys = s.counted+destroys-r.destroys, destroys
		if s.open {
			r.take(s, Apply{On: s.on(), Plan: s.plan})
		} else {
			r.take(s, Open{On: s.on(), Plan: s.plan})
		}
	}
}

func (r *Rollout) opened(s *stack, event Opened) {
	switch s.open = event.Err == nil && !event.NothingToDo; {
	case !s.open:
		if event.NothingToDo && r.Goal == ToApply {
			s.plan = plan.NothingToDestroy(s.Dir)
		}
		r.report(s, event.Err)
	case r.Goal == ToRun:
		r.take(s, Run{On: s.on()})
	case s.plan == nil || event.UnplannedHooks && canPlanAgain(s.agreed):
		r.take(s, Plan{On: s.on(), Again: s.agreed})
	default:
		r.apply(s)
	}
}

// ran notes what an apply did, and tries again where a rule says so. A plan that tofu has begun is used up.
func (r *Rollout) ran(s *stack, event Ran) {
	failure, fromTofu := errors.AsType[*tofu.Failure](event.Err)
	if s.ahead.taken && fromTofu && failure.Stale() {
		// Another run has been here since the plan ahead, which a plan in its turn would have seen.
		s.ahead.taken = false
		r.take(s, Plan{On: s.on(), Again: s.agreed})
		return
	}
	s.tries++
	s.failed = nil
	if r.Goal == ToApply {
		if s.tries == 1 {
			s.changing = nil
		}
		s.changes = s.changes || s.plan.HasChanges
		s.changing = append(s.changing, slices.DeleteFunc(slices.Clone(s.plan.Changing), func(name string) bool { return slices.Contains(event.Unchanged, name) })...)
		if event.Err == nil {
			s.done = append(s.done, s.plan.WithMoves(s.plan.Changes)...)
		} else if fromTofu {
			s.done = append(s.done, failure.Done(s.plan.Changes)...)
		}
	}
	if !fromTofu || r.interrupted || failure.Began && (r.Once || !canPlanAgain(s.agreed)) {
		r.endTurn(s, event.Err)
		return
	}
	rule := retry.RulesOf(event.Err).Retry(event.Err, s.tries)
	if rule == nil {
		r.endTurn(s, event.Err)
		return
	}
	s.failed = event.Err
	r.do(Retry{s.Dir, retry.Notice(event.Err, rule, s.tries)})
	switch {
	case r.Goal == ToRun:
		r.take(s, Run{s.on(), rule.Sleep})
	case failure.Began || !r.Ask && !r.Saved:
		// Whoever held a lock may have changed the state, which a plan that nobody reviews can follow.
		r.take(s, Plan{On: s.on(), Again: s.agreed, Done: s.done, Pause: rule.Sleep})
	default:
		r.take(s, Apply{s.on(), s.plan, rule.Sleep})
	}
}

// endTurn ends a stack's turn, through its after-hooks if it is open.
func (r *Rollout) endTurn(s *stack, err error) {
	if s.failed != nil && err != nil {
		err = fmt.Errorf("%w\n\nThe apply was not tried again: %s", s.failed, err.Error())
	}
	if s.open {
		r.take(s, Close{s.on(), err})
	} else {
		r.report(s, err)
	}
}

// report finishes a stack whose turn has ended.
func (r *Rollout) report(s *stack, err error) {
	result := &Result{Status: NoChanges}
	switch {
	case s.declined != nil:
		result = planned(s.plan)
		withhold(result, s.declined)
	case errors.Is(err, tofu.ErrChanges):
		result.Status = Changes
	case err != nil:
		result = r.failure(s, err)
	case r.Goal == ToRun && r.Writes && s.tries > 0, r.Goal == ToApply && (s.plan.HasChanges || len(s.done) > 0):
		result.Status = Applied
	}
	result.Plan, result.Saved, result.Denied = s.plan, s.agreed, s.denied
	if !r.Saved {
		result.Saved = nil
	}
	if result.Touched = r.Goal == ToApply && s.tries > 0; result.Touched {
		result.Changes, result.Counts = s.done, tofu.Count(s.done)
	}
	s.unforeseen = s.unforeseen || s.mayMislead(err)
	r.running--
	r.finish(s, result)
}

func (r *Rollout) failure(s *stack, err error) *Result {
	if errors.Is(err, proc.ErrInterrupted) && s.tries == 0 {
		return skipped(interruptedReason)
	}
	if r.interrupted {
		return &Result{Status: Failed, Err: err, Reason: "interrupted: " + retry.Summary(err)}
	}
	if block := retry.RulesOf(err).Ignore(err); block != nil && s.failed == nil {
		r.do(Ignore{s.Dir, err, block})
		return &Result{Status: Skipped, Harmless: true, Ignored: true, Reason: "an error was ignored, as the errors block asks"}
	}
	return &Result{Status: Failed, Err: err, Reason: retry.Summary(err)}
}
