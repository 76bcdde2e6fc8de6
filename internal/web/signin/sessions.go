package signin

import (
	"crypto/rand"
	"maps"
	"slices"
	"sync"
	"time"
)

// SessionLifetime is how long the provider's word on someone is trusted.
const SessionLifetime = 8 * time.Hour

const maxSessionsEach = 20

// Sessions holds a value for each browser that has signed in. The zero value is empty.
type Sessions[T any] struct {
	mu   sync.Mutex
	byID map[string]session[T]
}

type session[T any] struct {
	user  string
	value T
	ends  time.Time
}

// Start returns the secret that names a new session. A user with too many loses the oldest.
func (s *Sessions[T]) Start(user string, value T) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byID == nil {
		s.byID = map[string]session[T]{}
	}
	maps.DeleteFunc(s.byID, func(_ string, old session[T]) bool { return time.Now().After(old.ends) })
	own := slices.DeleteFunc(slices.Collect(maps.Keys(s.byID)), func(id string) bool { return s.byID[id].user != user })
	if len(own) >= maxSessionsEach {
		delete(s.byID, slices.MinFunc(own, func(a, b string) int { return s.byID[a].ends.Compare(s.byID[b].ends) }))
	}
	id := rand.Text()
	s.byID[id] = session[T]{user, value, time.Now().Add(SessionLifetime)}
	return id
}

// Find returns the value of a session that has not ended.
func (s *Sessions[T]) Find(id string) (value T, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if session := s.byID[id]; time.Now().Before(session.ends) {
		return session.value, true
	}
	return value, false
}

// End ends a session, if there is one.
func (s *Sessions[T]) End(id string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byID, id)
}
