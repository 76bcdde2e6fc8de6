package rollout

import (
	"errors"

	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/tofu"
)

// ErrBeyondReview is in the error of a stack whose real plan was not applied, because it does more than the reviewed one.
var ErrBeyondReview = errors.New("the real plan goes beyond the reviewed one")

// Turn answers a stack's first step of the apply with how its whole turn ended. It is for a driver that
// hands each turn to another process, which runs a rollout of that one stack from its saved plan.
type Turn struct {
	On
	// Changes says that the stack changed anything, and Changing names the outputs that it may have changed.
	Changes  bool
	Changing []string
	// Unforeseen says that it may have changed what no plan downstream could foresee.
	Unforeseen bool
	Err        error
}

// TurnOf tells how a stack's turn ended, once the rollout is done.
func (r *Rollout) TurnOf(dir string) Turn {
	s := r.stacks[dir]
	return Turn{On: s.on(), Changes: s.changes, Changing: s.changing, Unforeseen: s.mayMislead(s.result.Err), Err: s.result.Err}
}

// mayMislead reports whether the stack's own apply may have changed what no plan downstream could foresee.
// An encrypted plan gives no types for a partly unknown output, so even its known parts may have misled.
func (s *stack) mayMislead(failure error) bool {
	return tofu.Count(s.done).Destroy > 0 || s.changes && (failure != nil || s.plan != nil && s.plan.Encrypted())
}

func (r *Rollout) tookTurn(s *stack, turn Turn) {
	s.plan = &plan.Plan{Dir: s.Dir, HasChanges: turn.Changes}
	s.changes, s.changing, s.unforeseen = turn.Changes, turn.Changing, s.unforeseen || turn.Unforeseen
	r.report(s, turn.Err)
}
