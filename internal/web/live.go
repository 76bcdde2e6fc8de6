package web

import (
	"context"
	"net/http"
	"time"
)

// shownHeader is how a page's script asks for its next version: it names the one that it shows.
const shownHeader = "Yuba-Shown"

const (
	// holdLimit is less than the minute after which proxies tend to give up.
	holdLimit = 25 * time.Second
	// minPause is between two drawings for one request. Without a watch, a page is drawn again after
	// pollPause while work is under way, and otherwise after idlePause.
	minPause  = 250 * time.Millisecond
	pollPause = time.Second
	idlePause = 3 * time.Second
)

// A builder reads what one page shows.
type builder func(context.Context, visit) (page, error)

// show serves a page. A request that names the version which it has is held until this person would see another.
// So an update takes the same path as a first visit, with the same checks, and tells nothing of what others see.
func (s *server) show(build builder, watch watcher) http.Handler {
	return s.admitted(func(w http.ResponseWriter, v visit) error {
		held, release := context.WithTimeout(v.request.Context(), holdLimit)
		defer release()
		for {
			awaitEvent, began := watch(v.namespace, v.name), time.Now()
			ctx, cancel := context.WithTimeout(v.request.Context(), apiLimit)
			shown, err := build(ctx, v)
			cancel()
			if err != nil {
				shown = problemPage(err)
			}
			shown.Person, shown.Live = v.person, true
			drawn, err := shown.draw()
			if err != nil {
				return err
			}
			if drawn.version != v.request.Header.Get(shownHeader) {
				drawn.send(w)
				return nil
			}
			// A page that is slow to make is made less often.
			pause := max(minPause, 3*time.Since(began))
			if shown.poll {
				sleep(held, max(pause, pollPause))
			} else {
				sleep(held, pause)
				awaitEvent(held)
			}
			if held.Err() != nil {
				w.WriteHeader(http.StatusNoContent)
				return nil
			}
			if s.audience.admit(w, v.request) == nil {
				return nil
			}
		}
	})
}

func sleep(ctx context.Context, pause time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
}
