package rollout

import (
	"container/heap"
	"slices"

	"github.com/yuba/yuba/internal/plan"
)

// PlanAhead asks for a plan before the stack's turn, on the outputs in its dependencies' states. It shows
// nothing, and is answered by PlannedAhead. The stack's own Plan may use it if its inputs are still the same.
type PlanAhead struct {
	On
	// Upstream holds the plans that its dependencies have by now.
	Upstream     map[string]*plan.Plan
	ShareOutputs bool
}

// PlannedAhead says whether there is a plan, and whether it has changes.
type PlannedAhead struct {
	On
	Made, Changes bool
}

// Discard says that a plan ahead must not be used. One that is under way may stop, and is still answered.
type Discard struct{ Dir string }

func (PlanAhead) action() {}
func (Discard) action()   {}

// maxPlansAhead bounds the waste in a project where everything changes.
const maxPlansAhead = 2

type aheadState int

const (
	notAhead aheadState = iota
	planningAhead
	discarding
	plannedAhead
)

// ahead is a stack's part in planning ahead. A plan that is made early must see what a later one would. So it
// counts only if, since it began, no stack upstream has run a program or applied a change.
type ahead struct {
	state aheadState
	tries int
	// disturbs says that the stack's turn may change what plans downstream see, other than through its outputs.
	disturbs bool
	// holds says that it has yet to finish, and that it disturbs or is held. heldBy counts its needs that hold.
	holds  bool
	heldBy int
	// queued says that it is among the candidates, and due that its turn waits for its plan ahead.
	queued, due bool
	// taken says that its turn began with a plan ahead at hand.
	taken bool
}

func (r *Rollout) beginAhead() {
	r.candidates, r.confirmable, r.held = nil, nil, 0
	r.plansAhead = r.Ahead && !r.unordered && !r.Destroy && (r.phase == Planning || r.phase == Applying && !r.PlanFirst && !r.Saved)
	for _, s := range r.order {
		if s.ahead = (ahead{}); !r.plansAhead {
			continue
		}
		s.ahead.disturbs = s.Skip == "" && (!s.PlanOnlyReads || s.Problem != nil || r.phase == Applying && s.HasApplyHooks)
		for _, need := range s.needs {
			if need.ahead.holds {
				s.ahead.heldBy++
				r.held++
			}
		}
		s.ahead.holds = s.ahead.disturbs || s.ahead.heldBy > 0
		r.offer(s)
	}
}

// mayYetPlanAhead leaves out a conditional stack, which most often does not run.
func (s *stack) mayYetPlanAhead() bool {
	return s.waiting > 0 && s.result == nil && s.Skip == "" && !s.Conditional && !s.ahead.disturbs && s.ahead.tries < maxPlansAhead
}

func (s *stack) mayPlanAhead() bool {
	return s.mayYetPlanAhead() && s.ahead.state == notAhead && s.ahead.heldBy == 0
}

func (r *Rollout) offer(s *stack) {
	if r.plansAhead && !s.ahead.queued && s.mayPlanAhead() {
		s.ahead.queued = true
		heap.Push(&r.candidates, s)
	}
}

// sharesOutputs reports whether a plan ahead may want the stack's outputs while its own step has its folder locked.
func (r *Rollout) sharesOutputs(s *stack) bool {
	return r.plansAhead && !s.ahead.holds && slices.ContainsFunc(s.dependents, func(next *stack) bool {
		return next.mayYetPlanAhead() && next.ahead.state == notAhead && len(next.Reads[s.Dir]) > 0
	})
}

// startAhead reports whether there was a stack to plan ahead.
func (r *Rollout) startAhead() bool {
	for r.plansAhead && len(r.candidates) > 0 {
		s := heap.Pop(&r.candidates).(*stack)
		if s.ahead.queued = false; s.mayPlanAhead() {
			s.ahead.state = planningAhead
			s.ahead.tries++
			r.runningAhead++
			r.do(PlanAhead{s.on(), r.plannedUpstream(s), r.sharesOutputs(s)})
			return true
		}
	}
	return false
}

func (r *Rollout) plannedAhead(s *stack, event PlannedAhead) {
	r.runningAhead--
	discarded := s.ahead.state == discarding
	if s.ahead.state = notAhead; event.Made && !discarded {
		s.ahead.state = plannedAhead
	}
	// A stack that cannot be planned ahead may run programs, or be new. Either way the wait saves plans that would be lost.
	if !discarded && (!event.Made || event.Changes && r.phase == Applying) {
		r.disturb(s)
	}
	if s.ahead.due {
		s.ahead.due = false
		r.makeReady(s)
	} else {
		r.offer(s)
	}
}

func (r *Rollout) discard(s *stack) {
	switch s.ahead.state {
	case planningAhead:
		s.ahead.state = discarding
		r.do(Discard{s.Dir})
	case plannedAhead:
		s.ahead.state = notAhead
		r.do(Discard{s.Dir})
		r.offer(s)
	}
}

// stopAhead discards every plan ahead that is under way, and starts no more.
func (r *Rollout) stopAhead() {
	if r.plansAhead {
		r.plansAhead = false
		for _, s := range r.order {
			if s.ahead.state == planningAhead {
				r.discard(s)
			}
		}
	}
}

// disturb discards all that is planned ahead downstream, and holds it back until the stack has finished.
func (r *Rollout) disturb(s *stack) {
	s.ahead.disturbs = true
	r.updateHold(s)
}

func (r *Rollout) updateHold(s *stack) {
	holds := s.result == nil && (s.ahead.disturbs || s.ahead.heldBy > 0)
	if !r.Ahead || holds == s.ahead.holds {
		return
	}
	s.ahead.holds = holds
	for _, next := range s.dependents {
		if holds {
			next.ahead.heldBy++
			r.held++
			r.discard(next)
		} else {
			next.ahead.heldBy--
			r.held--
			r.offer(next)
		}
		r.updateHold(next)
	}
}

// notePlanned discards what a stack's own plan shows to be of no use downstream.
func (r *Rollout) notePlanned(s *stack, p *plan.Plan) {
	if p == nil || p.RanPrograms || p.Kind == plan.Deferred || p.HasChanges && r.phase == Applying {
		r.disturb(s)
	}
	for _, next := range s.dependents {
		if p == nil || !next.readsAny(s, p.Changing) {
			continue
		}
		if r.discard(next); r.phase == Applying {
			r.disturb(next) // With new inputs it will most likely have changes.
		}
	}
}
