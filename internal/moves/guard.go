package moves

import (
	"fmt"
	"slices"

	"github.com/yuba/yuba/internal/addr"
)

// Intent is what a stack's plan would do to whole blocks.
type Intent struct {
	Stack string
	// Creates are the blocks of which the state has nothing yet, and Destroys those that the code does not declare.
	Creates, Destroys []addr.Block
}

// Guard refuses a plan that would create what has moved out of its state, or destroy what has moved in, because
// the code has not made the same move. The other side's code tells that from a reused address or a later removal,
// also once the block is deleted and without any history. Pending is that of Steps, and may be nil.
func (f *File) Guard(plan Intent, r Record, pending map[string]bool, declares func(Endpoint) (bool, error)) error {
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
			there, err := declares(other)
			switch {
			case err != nil:
				return fmt.Errorf("cannot tell whether this code is from before %s moved: %w", block, err)
			case there == (e.role == left):
			case index >= 0:
				return fmt.Errorf("%s:%d moves %s, but the code has not followed, so this plan would %s %s. Move its code too, or delete the block",
					FileName, f.Moves[index].Range.Start.Line, f.Moves[index], verb, block)
			default:
				return e.outdated(plan.Stack, block, other, verb)
			}
		}
	}
	return nil
}

func (e entry) outdated(stack string, block addr.Block, other Endpoint, verb string) error {
	m, direction := Move{From: e.other, To: Endpoint{stack, e.here}}, "here from"
	if e.role == left {
		m.From, m.To, direction = m.To, m.From, "to"
	}
	m.ID = keyPrefix + e.key
	return fmt.Errorf("%s has moved %s %s, and this code is from before that, so its plan would %s it. Check out or merge the newer code. "+
		"To move it back, add a block for that to %s. If the code is newer and means it, keep this block there until it is applied:\n\n%s",
		block, direction, other.Stack, verb, FileName, m.Text())
}
