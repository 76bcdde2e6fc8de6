package rollout

import (
	"cmp"
	"container/heap"
	"slices"
	"time"

	"github.com/yuba/yuba/internal/dag"
)

// schedule is the order between the stacks, and which of them may start.
type schedule struct {
	stacks map[string]*stack
	order  []*stack
	// unordered says that no stack waits for another in this phase.
	unordered bool
	ready     queue
	// running counts the stacks whose turn it is, and runningAhead the plans ahead.
	running, runningAhead int
	// ceiling bounds both together since an API has throttled, or is 0. eased counts the stacks that have finished since.
	ceiling, eased int
	// widest is how many keep the processors busy: the most that have left them idle, and a quarter more, since stacks bunch up.
	widest int

	plansAhead bool
	// held is the sum of all stacks' heldBy.
	held int
	// candidates may be planned ahead. confirmable are ready, and have been.
	candidates, confirmable queue
}

func (c *schedule) link(stacks []Stack, reverse bool) {
	graph := make(dag.Graph[string], len(stacks))
	c.stacks = make(map[string]*stack, len(stacks))
	for _, given := range stacks {
		s := &stack{Stack: given}
		if s.Saved != nil {
			s.notePlan(s.Saved)
		}
		graph[s.Dir], c.stacks[s.Dir] = s.Needs, s
	}
	if reverse {
		graph = graph.Reverse()
	}
	dirs, _ := graph.Order()
	for rank, dir := range dirs {
		s := c.stacks[dir]
		s.rank, c.order = rank, append(c.order, s)
		for _, need := range graph[dir] {
			if earlier := c.stacks[need]; earlier != nil {
				s.needs, earlier.dependents = append(s.needs, earlier), append(earlier.dependents, s)
			}
		}
	}
}

// reset starts a phase, and lists its stacks. One at a time, urgency saves nothing, so the order
// stays the one that `yuba list` prints. A stack with no timing is taken for an average one.
func (c *schedule) reset(unordered, byUrgency bool, took map[string]time.Duration) (dirs []string) {
	c.unordered, c.ready = unordered, nil
	total, count := time.Nanosecond, 0
	for _, s := range c.order {
		if dirs, s.result, s.waiting = append(dirs, s.Dir), nil, len(s.needs); unordered {
			s.waiting = 0
		}
		if known, ok := took[s.Dir]; ok {
			total, count = total+known, count+1
		}
	}
	for _, s := range slices.Backward(c.order) {
		if s.remaining = 0; !byUrgency {
			continue
		}
		for _, next := range s.dependents {
			if !unordered {
				s.remaining = max(s.remaining, next.remaining)
			}
		}
		s.remaining += cmp.Or(took[s.Dir], total/time.Duration(max(1, count)))
	}
	return dirs
}

func (c *schedule) makeReady(s *stack) {
	switch s.ahead.state {
	case notAhead:
		heap.Push(&c.ready, s)
	case plannedAhead:
		heap.Push(&c.confirmable, s)
	default:
		s.ahead.due = true
	}
}

func (c *schedule) takeFrom(q *queue) *stack {
	c.running++
	return heap.Pop(q).(*stack)
}

func (c *schedule) underWay() int { return c.running + c.runningAhead }

// backOff halves the work under way, as that ends.
func (c *schedule) backOff() {
	half := max(1, c.underWay()/2)
	c.ceiling, c.eased = min(cmp.Or(c.ceiling, half), half), 0
}

// ease allows one more at once, each time that as many stacks as are allowed have finished.
func (c *schedule) ease() {
	if c.eased++; c.ceiling > 0 && c.eased >= c.ceiling {
		c.ceiling, c.eased = c.ceiling+1, 0
	}
}

// queue has the stack with the longest chain of work ahead of it first.
type queue []*stack

func (q queue) Len() int      { return len(q) }
func (q queue) Swap(i, j int) { q[i], q[j] = q[j], q[i] }
func (q *queue) Push(s any)   { *q = append(*q, s.(*stack)) }

func (q queue) Less(i, j int) bool {
	return cmp.Or(cmp.Compare(q[j].remaining, q[i].remaining), cmp.Compare(q[i].rank, q[j].rank)) < 0
}

func (q *queue) Pop() any {
	last := (*q)[len(*q)-1]
	*q = (*q)[:len(*q)-1]
	return last
}

// maxNamed keeps a message short, and a long chain's cost linear.
const maxNamed = 5

// changedUpstream names the nearest stacks upstream that change.
func changedUpstream(s *stack) (names []string) {
	for _, need := range s.needs {
		if need.changes {
			names = append(names, need.Name)
		} else {
			names = append(names, need.after...)
		}
	}
	slices.Sort(names)
	names = slices.Compact(names)
	return names[:min(len(names), maxNamed)]
}

// isNeeded reports whether something that a conditional stack reads may change.
func (s *stack) isNeeded() bool {
	return s.ReadsOutside && len(s.after) > 0 || slices.ContainsFunc(s.needs, func(need *stack) bool { return s.readsAny(need, need.changing) })
}

// readsAny reports whether the stack reads one of a dependency's outputs.
func (s *stack) readsAny(need *stack, outputs []string) bool {
	return ReadsAny(s.Reads[need.Dir], outputs)
}

// ReadsAny reports whether two lists of outputs have one in common. An empty name stands for all.
func ReadsAny(read, outputs []string) bool {
	return len(read) > 0 && slices.ContainsFunc(outputs, func(name string) bool {
		return name == "" || slices.Contains(read, "") || slices.Contains(read, name)
	})
}
