package forgetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/yuba/yuba/internal/forge"
)

// users gives each an id, its place here.
var users = []string{"", Bot, Author, Reviewer, Reader, Stranger, AppLogin}

const standInToken = "token-of-the-bot"

// StandIn is the repository that the stand-ins for GitHub and GitLab each present through their API.
// Its clock moves only when it is told to, and by a second whenever a person acts.
type StandIn struct {
	location forge.Location

	mu       sync.Mutex
	now      time.Time
	serial   int64
	main     string
	pulls    []*pull
	notes    []*note
	commits  map[string]bool
	statuses map[[2]string]forge.State
	// left is how many requests remain until reset, and writes are when content was made.
	left   int
	reset  time.Time
	writes []time.Time
	faults []fault
	counts Counts
}

// Counts are of the requests so far.
type Counts struct{ Requests, Writes, Limited int }

type pull struct {
	number                     int64
	author, head, into, merged string
	fork, closed               bool
	updated                    time.Time
	reviews                    []review
	pushes                     []push
}

type push struct {
	head string
	at   time.Time
}

type review struct {
	user, commit string
	approves     bool
	at           time.Time
}

type note struct {
	id, number   int64
	author, text string
	system       bool
	updated      time.Time
}

type fault struct {
	method string
	code   int
	after  bool
}

// answer is a status code and a body to encode.
type answer struct {
	code int
	body any
}

// call is a request, the user who makes it, and the headers of its answer.
type call struct {
	*http.Request
	user   string
	header http.Header
}

// serve starts the server. Admit authenticates a call and holds it to the limits, and returns nil if it may go on.
func (s *StandIn) serve(t *testing.T, kind forge.Kind, repository string, admit func(*call) *answer, routes map[string]func(*call) answer) {
	s.now, s.commits, s.statuses = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC), map[string]bool{}, map[[2]string]forge.State{}
	s.main = s.commit()
	routes["/"] = func(*call) answer { return refuse(http.StatusNotFound, "Not Found") }
	mux := http.NewServeMux()
	for pattern, route := range routes {
		mux.HandleFunc(pattern, func(response http.ResponseWriter, request *http.Request) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.counts.Requests++
			c := &call{Request: request, header: response.Header()}
			c.header.Set("Date", s.now.Format(http.TimeFormat))
			c.header.Set("Content-Type", "application/json")
			reply := admit(c)
			if reply == nil {
				reply = new(s.despiteFaults(c, route))
			}
			response.WriteHeader(reply.code)
			_ = json.NewEncoder(response).Encode(reply.body)
		})
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	s.location = forge.Location{Kind: kind, URL: server.URL, Repository: repository}
}

func (s *StandIn) despiteFaults(c *call, route func(*call) answer) answer {
	if len(s.faults) == 0 || s.faults[0].method != c.Method {
		return route(c)
	}
	next := s.faults[0]
	if s.faults = s.faults[1:]; next.after {
		route(c)
	}
	c.header.Set("Location", "/elsewhere")
	return refuse(next.code, http.StatusText(next.code))
}

// Fail answers the next request of a method with a status code. With after, the request has its effect first.
func (s *StandIn) Fail(method string, code int, after bool) {
	s.act(func() { s.faults = append(s.faults, fault{method, code, after}) })
}

// Exhaust uses up the account's requests for ten minutes, as another program might.
func (s *StandIn) Exhaust() { s.act(func() { s.left, s.reset = 0, s.now.Add(10*time.Minute) }) }

// Now is the stand-in's clock.
func (s *StandIn) Now() time.Time { return locked(s, func() time.Time { return s.now }) }

// Wait moves the clock.
func (s *StandIn) Wait(span time.Duration) { s.act(func() { s.now = s.now.Add(span - time.Second) }) }

// Counts tells what was asked so far.
func (s *StandIn) Counts() Counts { return locked(s, func() Counts { return s.counts }) }

func locked[T any](s *StandIn, read func() T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return read()
}

func (s *StandIn) act(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.now = s.now.Add(time.Second)
	do()
}

// spend takes one of the period's requests, and reports whether there was one.
func (s *StandIn) spend(c *call, prefix string, limit int, period time.Duration) bool {
	if !s.now.Before(s.reset) {
		s.left, s.reset = limit, s.now.Add(period)
	}
	had := s.left > 0
	s.left = max(s.left-1, 0)
	c.header.Set(prefix+"RateLimit-Limit", strconv.Itoa(limit))
	c.header.Set(prefix+"RateLimit-Remaining", strconv.Itoa(s.left))
	c.header.Set(prefix+"RateLimit-Reset", fmt.Sprint(s.reset.Unix()))
	return had
}

func (s *StandIn) wrote(limit int, period time.Duration) bool {
	return len(s.writes) >= limit && s.now.Sub(s.writes[len(s.writes)-limit]) < period
}

func (s *StandIn) countWrite(c *call) {
	if c.Method != http.MethodGet {
		s.writes = append(s.writes, s.now)
		s.counts.Writes++
	}
}

func refuse(code int, message string) answer { return answer{code, object{"message": message}} }

func (c *call) number(name string) int64 {
	number, _ := strconv.ParseInt(c.PathValue(name), 10, 64)
	return number
}

func (c *call) fields() map[string]string {
	var fields map[string]string
	_ = json.NewDecoder(c.Body).Decode(&fields) // Whatever is missing then is refused.
	return fields
}

// page cuts a list as both forges do. It returns the next page's number too, or "".
func (c *call) page(items []object, defaultSize int) (answer, string) {
	query := c.URL.Query()
	size, _ := strconv.Atoi(query.Get("per_page"))
	number, _ := strconv.Atoi(query.Get("page"))
	size, number = min(cmp.Or(size, defaultSize), 100), max(number, 1)
	next := ""
	if number*size < len(items) {
		next = strconv.Itoa(number + 1)
		query.Set("page", next)
		c.header.Set("Link", fmt.Sprintf(`<http://%s%s?%s>; rel="next"`, c.Host, c.URL.EscapedPath(), query.Encode()))
	}
	return answer{http.StatusOK, append([]object{}, items[min((number-1)*size, len(items)):min(number*size, len(items))]...)}, next
}

// onPull answers 404 for a pull request that does not exist.
func (s *StandIn) onPull(route func(*call, *pull) answer) func(*call) answer {
	return func(c *call) answer {
		if number := c.number("number"); number >= 1 && number <= int64(len(s.pulls)) {
			return route(c, s.pulls[number-1])
		}
		return refuse(http.StatusNotFound, "Not Found")
	}
}

func (s *StandIn) commit() string {
	s.serial++
	id := fmt.Sprintf("%07x%033x", s.serial, s.serial)
	s.commits[id] = true
	return id
}

func (s *StandIn) addNote(user string, p *pull, text string) *note {
	s.serial++
	p.updated = s.now
	s.notes = append(s.notes, &note{id: s.serial, number: p.number, author: user, text: text, updated: s.now})
	return s.notes[len(s.notes)-1]
}

func (s *StandIn) note(id int64) *note {
	if i := slices.IndexFunc(s.notes, func(n *note) bool { return n.id == id }); i >= 0 {
		return s.notes[i]
	}
	return nil
}

func with(base, more object) object {
	maps.Copy(base, more)
	return base
}

func (s *StandIn) Access() (forge.Location, string) { return s.location, standInToken }

func (s *StandIn) PageSize() int { return 100 }

func (s *StandIn) Open(user string, fork bool, into string) (number int64, head string) {
	s.act(func() {
		number, head = int64(len(s.pulls)+1), s.commit()
		s.pulls = append(s.pulls, &pull{number: number, author: user, head: head, into: into, fork: fork, updated: s.now, pushes: []push{{head, s.now}}})
	})
	return number, head
}

func (s *StandIn) Push(number int64) string {
	head := locked(s, s.commit)
	s.Reset(number, head)
	return head
}

// Reset pushes a commit that exists.
func (s *StandIn) Reset(number int64, head string) {
	s.act(func() {
		p := s.pulls[number-1]
		p.head, p.pushes = head, append(p.pushes, push{head, s.now})
		s.addNote(p.author, p, "added 1 commit").system = true
	})
}

// Rebase is a force push, after which GitHub has been seen to give earlier reviews the new head as their commit.
func (s *StandIn) Rebase(number int64) {
	head := s.Push(number)
	s.act(func() {
		for i := range s.pulls[number-1].reviews {
			s.pulls[number-1].reviews[i].commit = head
		}
	})
}

func (s *StandIn) Say(user string, number int64, text string) {
	s.act(func() { s.addNote(user, s.pulls[number-1], text) })
}

func (s *StandIn) Review(user string, number int64, approve bool) {
	s.act(func() {
		p := s.pulls[number-1]
		p.reviews = append(p.reviews, review{user, p.head, approve, s.now})
	})
}

func (s *StandIn) Merge(number int64) (commit string) {
	s.act(func() {
		commit = s.commit()
		s.main, s.pulls[number-1].merged, s.pulls[number-1].closed = commit, commit, true
	})
	return commit
}

func (s *StandIn) Close(number int64) { s.act(func() { s.pulls[number-1].closed = true }) }

func (s *StandIn) Notes(user string, number int64) []Note {
	return locked(s, func() (notes []Note) {
		for _, n := range s.notes {
			if n.number == number && n.author == user && !n.system {
				notes = append(notes, Note{n.id, n.text})
			}
		}
		return notes
	})
}

func (s *StandIn) EditNote(id int64, text string) {
	s.act(func() { s.note(id).text, s.note(id).updated = text, s.now })
}

func (s *StandIn) NextSecond() { s.Wait(time.Second) }

func (s *StandIn) DeleteNote(id int64) {
	s.act(func() { s.notes = slices.DeleteFunc(s.notes, func(n *note) bool { return n.id == id }) })
}

func (s *StandIn) Status(commit, name string) forge.State {
	return locked(s, func() forge.State { return s.statuses[[2]string{commit, name}] })
}
