package operator

import (
	"container/list"
	"sync"

	"k8s.io/apimachinery/pkg/types"
)

// slots caps the Jobs that run at once. Stacks get their turn in the order in which they asked.
type slots struct {
	limit int
	wake  func(types.NamespacedName)

	mu     sync.Mutex
	held   map[types.NamespacedName]bool
	queue  list.List
	places map[types.NamespacedName]*list.Element
}

func newSlots(limit int, wake func(types.NamespacedName)) *slots {
	return &slots{limit: limit, wake: wake, held: map[types.NamespacedName]bool{}, places: map[types.NamespacedName]*list.Element{}}
}

// acquire reports whether a Stack may start a Job. If not, it is woken when it may.
func (s *slots) acquire(stack types.NamespacedName) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.held[stack] && s.places[stack] == nil {
		s.places[stack] = s.queue.PushBack(stack)
		s.admit()
	}
	return s.held[stack]
}

// occupy counts a Job that is running already, whatever the limit.
func (s *slots) occupy(stack types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.held[stack] = true
}

// release gives up a Stack's slot, or its place in the queue.
func (s *slots) release(stack types.NamespacedName) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.held, stack)
	s.leave(stack)
	s.admit()
}

func (s *slots) leave(stack types.NamespacedName) {
	if place := s.places[stack]; place != nil {
		s.queue.Remove(place)
		delete(s.places, stack)
	}
}

func (s *slots) admit() {
	for len(s.held) < s.limit && s.queue.Len() > 0 {
		next := s.queue.Front().Value.(types.NamespacedName)
		s.leave(next)
		s.held[next] = true
		s.wake(next)
	}
}

func (s *slots) counts() (held, queued int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.held), s.queue.Len()
}
