package moves

import (
	"fmt"
	"slices"

	"github.com/yuba/yuba/internal/addr"
)

// Intent is what a stack's plan would do, by block.
type Intent struct {
	Stack string
	// Changes are all that it touches. Of Creates the state has nothing yet, and Destroys are not in the code.
	Changes, Creates, Destroys []addr.Block
}

// Checkout is the code that is being planned.
type Checkout interface {
	// Declares reports whether a stack's code has a resource.
	Declares(Endpoint) (bool, error)
	// Committed is the time of its commit in seconds, or 0.
	Committed() int64
}

// Followed refuses steps that take an object away from the only code that has it. Any stack's apply carries out
// all the steps, so it cannot be left to the plans of the two sides.
func (s *Steps) Followed(code Checkout) error {
	for _, t := range s.Transfers {
		there, err := code.Declares(Endpoint{t.ToStack, t.ToAddress.Block()})
		stayed := false
		if err == nil && !there {
			stayed, err = code.Declares(Endpoint{t.FromStack, t.FromAddress.Block()})
		}
		if err != nil {
			return fmt.Errorf("cannot tell whether the code of %s has moved: %w", t.FromAddress.Block(), err)
		} else if stayed {
			return fmt.Errorf("%s:%d moves %s, but the code has not followed, so %s would be destroyed and created again. Move its code too, or delete the block",
				FileName, t.Move.Range.Start.Line, t.Move, t.FromAddress.Block())
		}
	}
	return nil
}

// Guard refuses a plan that would create what has moved out of its state, or destroy what has moved in, because
// the code is from before that move.
//
// Code that lacks a move's block is either from before the move, or has deleted the block since. Neither a
// shallow clone nor a branch can tell by ancestry. So it counts as earlier if its commit is older than the one
// that made the move, or if the other side's code still has things as they were.
func (f *File) Guard(plan Intent, r Record, code Checkout) error {
	for _, e := range slices.Backward(r.entries) {
		if slices.ContainsFunc(f.Moves, func(m Move) bool { return m.Key() == e.key }) {
			continue
		}
		blocks, verb := plan.Destroys, "destroy"
		if e.role == left {
			blocks, verb = plan.Creates, "create"
		}
		for _, block := range blocks {
			other, taken := e.counterpart(block)
			if !taken {
				continue
			}
			if there, err := code.Declares(other); err != nil {
				return fmt.Errorf("cannot tell whether this code is from before %s moved: %w", block, err)
			} else if there != (e.role == left) {
				return e.outdated(plan.Stack, block, verb)
			}
		}
		touched := slices.IndexFunc(plan.Changes, func(block addr.Block) bool {
			_, taken := e.counterpart(block)
			return taken || e.role == left && e.other.IsStack() // All that a reused path holds is another stack's.
		})
		if touched >= 0 && code.Committed() != 0 && code.Committed() < e.committed {
			return e.outdated(plan.Stack, plan.Changes[touched], "change")
		}
	}
	return nil
}

func (e entry) outdated(stack string, block addr.Block, verb string) error {
	m, direction := Move{From: e.other, To: Endpoint{stack, e.here}}, "here from"
	if e.role == left {
		m.From, m.To, direction = m.To, m.From, "to"
	}
	m.ID = keyPrefix + e.key
	return fmt.Errorf("%s has moved %s %s, and this code is from before that, so its plan would %s it. Check out or merge the newer code. "+
		"To move it back, add a block for that to %s. If the code is newer and means it, keep this block there until it is applied:\n\n%s",
		block, direction, e.other.Stack, verb, FileName, m.Text())
}
