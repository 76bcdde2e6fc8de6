package client

import (
	"cmp"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/yuba/yuba/internal/forge"
)

// Limits keeps one account within its forge's rate limits.
type Limits struct {
	now    func() time.Time
	quotas []quota

	mu sync.Mutex
	// until is when the forge takes requests again, and strikes counts its refusals in a row.
	until   time.Time
	strikes int
	writes  []time.Time
}

// quota is a limit on writes that the forge documents, and that its answers give no warning of.
type quota struct {
	writes int
	period time.Duration
}

// NewLimits starts with nothing used up.
func NewLimits(kind forge.Kind, now func() time.Time) *Limits {
	// GitHub allows 80 a minute and 500 an hour, and GitLab.com 60 comments a minute. The rest is for the account's other uses.
	quotas := map[forge.Kind][]quota{forge.GitHub: {{60, time.Minute}, {450, time.Hour}}, forge.GitLab: {{50, time.Minute}}}
	return &Limits{now: now, quotas: quotas[kind]}
}

func (l *Limits) admit(write bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, until := l.now(), l.until
	for _, q := range l.quotas {
		if first := len(l.writes) - q.writes; write && first >= 0 && l.writes[first].Add(q.period).After(until) {
			until = l.writes[first].Add(q.period)
		}
	}
	if until.After(now) {
		return &forge.Limited{Until: until}
	}
	if write && l.quotas != nil {
		l.writes = append(slices.DeleteFunc(l.writes, func(at time.Time) bool { return now.Sub(at) > time.Hour }), now)
	}
	return nil
}

// observe learns from an answer, and returns an error if that is a rate limit's refusal.
func (l *Limits) observe(response *http.Response, message string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	header := func(name string) string { return cmp.Or(response.Header.Get("X-"+name), response.Header.Get(name)) }
	var wait time.Duration
	if seconds, err := strconv.ParseInt(header("Retry-After"), 10, 32); err == nil {
		wait = max(time.Duration(seconds), 1) * time.Second
	} else if reset, err := strconv.ParseInt(header("RateLimit-Reset"), 10, 64); err == nil && header("RateLimit-Remaining") == "0" {
		// The reset is by the forge's clock.
		sent, err := http.ParseTime(header("Date"))
		if err != nil {
			sent = l.now()
		}
		wait = max(time.Unix(reset, 0).Sub(sent), time.Second)
	}
	refused := response.StatusCode == http.StatusTooManyRequests ||
		response.StatusCode == http.StatusForbidden && (wait > 0 || strings.Contains(strings.ToLower(message), "rate limit"))
	if refused {
		wait = cmp.Or(wait, time.Minute<<min(l.strikes, 6))
		l.strikes++
	} else if response.Request.Method != http.MethodGet {
		l.strikes = 0
	}
	if until := l.now().Add(min(wait, time.Hour)); wait > 0 && until.After(l.until) {
		l.until = until
	}
	if refused {
		return &forge.Limited{Until: l.until}
	}
	return nil
}
