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

// Guard refuses a plan that would create what has moved out of its state, or destroy what has moved in, because
// the code has not made the same move. Pending is that of Steps, and may be nil.
//
// Code that lacks a move's block is either from before the move, or has deleted the block since. Neither a
// shallow clone nor a branch can tell by ancestry. So it counts as earlier if its commit is older than the one
// that made the move, or if the other side's code still has things as they were.
func (f *File) Guard(plan Intent, r Record, pending map[string]bool, code Checkout) error {
	for _, e := range slices.Backward(r.entries) {
		index := slices.IndexFunc(f.Moves, func(m Move) bool { return m.Key() == e.key })
		if index >= 0 && !pending[e.key] {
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
			if index >= 0 {
				other = f.Follow(other, index+1)
			}
			there, err := code.Declares(other)
			switch {
			case err != nil:
				return fmt.Errorf("cannot tell whether this code is from before %s moved: %w", block, err)
			case there == (e.role == left):
			case index >= 0:
				return fmt.Errorf("%s:%d moves %s, but the code has not followed, so this plan would %s %s. Move its code too, or delete the block",
					FileName, f.Moves[index].Range.Start.Line, f.Moves[index], verb, block)
			default:
				return e.outdated(plan.Stack, block, verb)
			}
		}
		touched := slices.IndexFunc(plan.Changes, func(block addr.Block) bool {
			_, taken := e.counterpart(block)
			return taken || e.role == left && e.other.IsStack() // All that a reused path holds is another stack's.
		})
		if index < 0 && touched >= 0 && code.Committed() != 0 && code.Committed() < e.committed {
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
