// Package timing records where a run's time goes.
package timing

import (
	"context"
	"slices"
	"sync"
	"time"
)

// Span is a stretch of work on the stack in Dir.
type Span struct {
	Dir, Name    string
	Began, Ended time.Time
	// Turn marks all of a stack's work in one phase, which Name names.
	Turn bool
}

// Took is the span's length.
func (s Span) Took() time.Duration { return s.Ended.Sub(s.Began) }

// Log collects spans from any goroutine.
type Log struct {
	Began time.Time
	mu    sync.Mutex
	spans []Span
}

type logKey struct{}

// Record returns a context whose spans go to a new log. Other contexts drop them.
func Record(ctx context.Context) (context.Context, *Log) {
	log := &Log{Began: time.Now()}
	return context.WithValue(ctx, logKey{}, log), log
}

// Add records a span that has ended.
func Add(ctx context.Context, span Span) {
	if log, ok := ctx.Value(logKey{}).(*Log); ok {
		log.mu.Lock()
		defer log.mu.Unlock()
		log.spans = append(log.spans, span)
	}
}

// Start begins a span.
func Start(ctx context.Context, dir, name string) (end func()) {
	began := time.Now()
	return func() { Add(ctx, Span{Dir: dir, Name: name, Began: began, Ended: time.Now()}) }
}

// Spans are in the order in which they began.
func (l *Log) Spans() []Span {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.SortedStableFunc(slices.Values(l.spans), func(a, b Span) int { return a.Began.Compare(b.Began) })
}

// Tracks sorts spans, which are in the order in which they began, by stack. Within a track they nest, as a trace needs.
// A read of a stack's outputs for another stack may overlap its own turn, and then gets a second track.
func Tracks(spans []Span) (tracks [][]Span) {
	ofStack := map[string][]int{}
	for _, span := range spans {
		crosses := func(earlier Span) bool { return span.Began.Before(earlier.Ended) && span.Ended.After(earlier.Ended) }
		at := slices.IndexFunc(ofStack[span.Dir], func(i int) bool { return !slices.ContainsFunc(tracks[i], crosses) })
		if at < 0 {
			at, ofStack[span.Dir], tracks = len(ofStack[span.Dir]), append(ofStack[span.Dir], len(tracks)), append(tracks, nil)
		}
		tracks[ofStack[span.Dir][at]] = append(tracks[ofStack[span.Dir][at]], span)
	}
	return tracks
}

// CriticalPath is the chain of turns that the last one had to wait for, first to last. A turn waits for those of
// linked stacks in its phase, for its own plan ahead, or else for the whole phase before. Linked gives a stack's dependencies and dependents.
func CriticalPath(spans []Span, linked func(dir string) []string) (path []Span) {
	type key struct{ dir, phase string }
	turns, lastOf := map[key]Span{}, map[string]Span{}
	var at Span
	later := func(a, b Span) Span {
		if b.Ended.After(a.Ended) {
			return b
		}
		return a
	}
	for _, span := range spans {
		if span.Turn {
			turns[key{span.Dir, span.Name}], lastOf[span.Name], at = span, later(lastOf[span.Name], span), later(at, span)
		}
	}
	for at.Turn {
		path = append(path, at)
		var before Span
		consider := func(turn Span) {
			if turn.Began.Before(at.Began) && !turn.Ended.After(at.Began) {
				before = later(before, turn)
			}
		}
		for _, dir := range linked(at.Dir) {
			consider(turns[key{dir, at.Name}])
		}
		for phase, last := range lastOf {
			consider(last)
			consider(turns[key{at.Dir, phase}])
		}
		at = before
	}
	slices.Reverse(path)
	return path
}
