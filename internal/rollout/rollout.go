// Package rollout decides one run of a project: order, review, limits, planning again and retries.
//
// It does no I/O. A driver hands it each event, and carries out the actions that it returns.
package rollout

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/tofu"
)

// Goal is what a rollout is for.
type Goal int

// The goals.
const (
	ToPlan Goal = iota
	ToApply
	// ToRun hands any other command to tofu.
	ToRun
)

// Phase is one pass over the stacks.
type Phase string

// The phases, as a progress line names them.
const (
	Checking Phase = "Checking"
	Planning Phase = "Planning"
	Applying Phase = "Applying"
	Running  Phase = "Running"
)

// Options hold for the whole rollout.
type Options struct {
	Goal Goal
	// Saved applies the stacks' saved plans. Otherwise PlanFirst plans every stack before any is applied.
	Saved, PlanFirst bool
	// Ask says that nothing is applied until someone has agreed to it.
	Ask bool
	// Destroy reverses the order of applies.
	Destroy bool
	// MaxDestroy is negative for no limit.
	MaxDestroy int
	// Writes says that ToRun's command changes state, and Once that it cannot start over when it has begun.
	Writes, Once bool

	// Parallelism stacks run at once, and up to WhenIdle while the processors have time to spare.
	Parallelism, WhenIdle               int
	IgnoreErrors, IgnoreOrder, FailFast bool
	// Ahead plans stacks before their turn, where there is room for more than those whose turn it is.
	Ahead bool
	// Timings are how long stacks took before. The longest chain of work starts first.
	Timings map[Phase]map[string]time.Duration
}

// Stack is what a rollout knows of a stack beforehand.
type Stack struct {
	// Name is how messages spell Dir.
	Dir, Name string
	// Needs are the stacks of this rollout that come first. They form no cycle.
	Needs []string
	// Conditional stacks run only if something that they read may change.
	Conditional bool
	// Reads names the outputs that it takes from each dependency. "" stands for all of them.
	Reads map[string][]string
	// ReadsOutside says that it may read what any stack upstream writes, in some other way.
	ReadsOutside bool
	// PlanOnlyReads says that its plan is not known to run a program. HasApplyHooks says that its apply does.
	PlanOnlyReads, HasApplyHooks bool
	// Skip is why the configuration leaves it out, and Problem why it is certain to fail.
	Skip    string
	Problem error
	Saved   *plan.Plan
	// Outdated has the saved plan made again before it is applied, since something that it rests on may have changed.
	Outdated bool
}

// ErrDeclined is the answer of someone who does not agree to a plan.
var ErrDeclined = errors.New("nothing was applied")

const interruptedReason = "the run was interrupted"

// Rollout is a run in progress.
type Rollout struct {
	Options
	schedule
	phase Phase
	// halt is why nothing new may start, or "".
	halt        string
	interrupted bool
	// destroys counts what has been deleted or replaced, or is being so, or was agreed to be.
	destroys int
	actions  []Action

	done    bool
	results []*Result
	err     error
}

// Start returns a rollout and its first actions.
func Start(options Options, stacks []Stack) (*Rollout, []Action) {
	r := &Rollout{Options: options}
	r.link(stacks, options.Destroy && options.Goal == ToApply)
	switch {
	case r.Goal == ToRun:
		r.begin(Running)
	case r.Goal == ToApply && r.Saved:
		r.begin(Checking)
	case r.Goal == ToApply && !r.PlanFirst:
		r.begin(Applying)
	default:
		r.begin(Planning)
	}
	return r, r.flush()
}

// Next takes an event, and returns what to do about it.
func (r *Rollout) Next(event Event) []Action {
	switch event := event.(type) {
	case Interrupted:
		r.halt, r.interrupted = interruptedReason, true
	case Room:
		r.useRoom(event)
	case Throttled:
		r.backOff()
		r.stopAhead()
	case PlannedAhead:
		r.plannedAhead(r.stacks[event.Dir], event)
	case Answered:
		if event.Dir == "" {
			r.reviewed(event.Err)
		} else {
			r.advance(r.stacks[event.Dir], event)
		}
	default:
		r.advance(r.stacks[event.Stack()], event)
	}
	return r.flush()
}

func (r *Rollout) useRoom(room Room) {
	// While a chain runs in turn, a queue for the processors would slow each of its stacks.
	mayQueue := r.plansAhead && r.held == 0
	switch {
	case !room.Idle && mayQueue:
		r.startOne(r.widest)
	case room.Idle && r.startOne(r.WhenIdle):
		r.widest = max(r.widest, min(r.underWay()+r.underWay()/4, r.WhenIdle))
	}
}

// startOne starts the most urgent work, if less than limit is under way.
func (r *Rollout) startOne(limit int) (started bool) {
	underWay := r.underWay()
	switch {
	case r.phase == "" || r.halt != "" || r.ceiling > 0 && underWay >= r.ceiling:
		return false
	case len(r.confirmable) > 0 && r.running < max(1, r.Parallelism) && underWay < max(limit, r.WhenIdle):
		// Its plan is made, so it costs little and need not wait for the plans ahead.
		r.start(r.takeFrom(&r.confirmable))
	case underWay >= limit:
		return false
	case len(r.confirmable) > 0:
		r.start(r.takeFrom(&r.confirmable))
	case len(r.ready) > 0:
		r.start(r.takeFrom(&r.ready))
	default:
		return r.startAhead()
	}
	return true
}

// Done reports whether the rollout is over. Until then, a step is always under way.
func (r *Rollout) Done() bool { return r.done }

// Outcome gives the results in run order, without the stacks that did not need to run, and why the run as a whole was stopped.
func (r *Rollout) Outcome() ([]*Result, error) { return r.results, r.err }

func (r *Rollout) do(action Action) { r.actions = append(r.actions, action) }

// flush starts what may start, and ends the phase if nothing is left of it.
func (r *Rollout) flush() []Action {
	for r.phase != "" {
		if r.halt != "" {
			r.stopAhead()
		}
		if r.startOne(max(1, r.Parallelism)) {
			continue
		}
		if r.underWay() > 0 {
			break
		}
		r.end()
	}
	actions := r.actions
	r.actions = nil
	return actions
}

func (r *Rollout) begin(phase Phase) {
	r.phase = phase
	r.do(Begin{phase, r.reset(r.IgnoreOrder || phase == Checking, r.Parallelism > 1, r.Timings[phase])})
	r.beginAhead()
	for _, s := range r.order {
		// What could not be planned is settled first, so that nothing downstream of it starts.
		if s.planned != nil && s.planned.IsFailure() {
			s.result = s.planned
		}
	}
	first := slices.DeleteFunc(slices.Clone(r.order), func(s *stack) bool { return s.waiting > 0 && s.result == nil })
	for _, s := range first {
		if s.result != nil && s.result == s.planned {
			r.finish(s, s.planned)
		} else if s.result == nil {
			r.consider(s)
		}
	}
}

// consider takes up a stack whose needs have all finished.
func (r *Rollout) consider(s *stack) {
	s.after = nil
	if !r.Destroy {
		s.after = changedUpstream(s)
		s.unforeseen = slices.ContainsFunc(s.needs, func(need *stack) bool { return need.unforeseen })
	}
	switch {
	case s.Skip != "":
		r.finish(s, &Result{Status: Skipped, Harmless: true, Reason: s.Skip})
	case s.planned != nil && s.planned.Ignored:
		r.finish(s, s.planned)
	case s.Problem != nil:
		r.finish(s, r.failure(s, s.Problem))
	case s.Conditional && s.agreed == nil && s.Saved == nil && (r.Saved || !s.isNeeded()):
		r.finish(s, &Result{Status: NoChanges, notNeeded: true})
	default:
		r.makeReady(s)
	}
}

// finish settles a stack, and those that it lets go or holds back.
func (r *Rollout) finish(s *stack, result *Result) {
	if result.IsFailure() || result.Ignored {
		r.disturb(s) // There is no telling what it did.
	}
	result.Dir, s.result, s.ahead.due = s.Dir, result, false
	r.discard(s)
	r.updateHold(s)
	r.ease()
	r.do(Finish{result})
	r.destroys += tofu.Count(s.done).Destroy - s.counted
	reason := result.Reason
	if result.Status == Failed {
		reason = s.Name + " failed"
	}
	if result.IsFailure() && r.FailFast && r.halt == "" {
		r.halt = reason + ", and --fail-fast is set"
	}
	if r.unordered {
		return
	}
	for _, next := range s.dependents {
		switch next.waiting--; {
		case next.result != nil:
		case result.IsFailure() && !r.IgnoreErrors && (!result.Denied || r.phase == Applying): // A denied plan still tells what it would do downstream.
			r.finish(next, skipped(reason))
		case next.waiting == 0:
			r.consider(next)
		}
	}
}

// end closes the phase, and decides what follows it.
func (r *Rollout) end() {
	phase := r.phase
	r.phase, r.results = "", nil
	for _, s := range r.order {
		if s.result == nil {
			s.result = skipped(r.halt)
			s.result.Dir = s.Dir
			r.do(Finish{s.result})
		}
		if !s.result.notNeeded {
			r.results = append(r.results, s.result)
		}
	}
	r.do(End{r.results})
	destroys := Total(r.results).Destroy
	switch {
	case phase == Applying || phase == Running:
		r.done = true
	case r.Goal == ToPlan:
		r.done, r.err = true, r.checkLimit(destroys)
	case slices.ContainsFunc(r.results, func(result *Result) bool { return result.Denied }):
		r.reviewed(errors.New("a policy denied the plan, so nothing was applied"))
	case phase == Checking && slices.ContainsFunc(r.results, (*Result).IsFailure):
		r.reviewed(errors.New("not all of the saved plan can be used, so nothing was applied"))
	case r.halt != "":
		r.reviewed(errors.New(r.halt))
	case r.checkLimit(destroys) != nil || !r.Ask || !HasChanges(r.results):
		r.reviewed(r.checkLimit(destroys))
	default:
		for _, result := range r.results {
			if phase == Checking && result.Plan != nil {
				r.do(Show{Plan: result.Plan})
			}
		}
		r.do(Review{Results: r.results, Question: question(r.results)})
	}
}

func question(results []*Result) string {
	question := "Apply these changes?"
	if !slices.ContainsFunc(results, func(result *Result) bool { return result.IsPending() && !result.Plan.Destroy }) {
		question = fmt.Sprintf("Destroy all %d resources? There is no undo.", Total(results).Destroy)
	}
	if slices.ContainsFunc(results, (*Result).IsFailure) {
		question += " The stacks that could not be planned are left out."
	}
	return question
}

// reviewed goes on to apply the plans or, after a refusal, withholds them.
func (r *Rollout) reviewed(refusal error) {
	if refusal != nil {
		for _, result := range r.results {
			if result.IsPending() {
				withhold(result, refusal)
			}
		}
		r.done, r.err = true, refusal
		return
	}
	for _, s := range r.order {
		if s.planned = s.result; !s.result.IsFailure() {
			s.agreed = s.result.Plan
			s.counted = s.result.Counts.Destroy
			r.destroys += s.counted
		}
	}
	r.begin(Applying)
}

func withhold(result *Result, refusal error) {
	result.Status, result.Withheld = Skipped, true
	if result.Reason, _, _ = strings.Cut(refusal.Error(), ". "); errors.Is(refusal, ErrDeclined) {
		result.Reason = "the plan was not approved"
	}
}

func (r *Rollout) checkLimit(destroys int) error {
	if r.MaxDestroy < 0 || destroys <= r.MaxDestroy {
		return nil
	}
	return fmt.Errorf("%d resources would be deleted or replaced, and --max-destroy allows %d. Check the plan, and raise the limit if it is right", destroys, r.MaxDestroy)
}
