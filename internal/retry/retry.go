// Package retry matches failures against a stack's errors block and yuba's own rules.
package retry

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/tofu"
)

var (
	heldLock = config.Retry{Name: "a held lock", Patterns: []string{tofu.LockError}, MaxAttempts: 3, Sleep: 2 * time.Second}
	network  = config.Retry{Name: "a network error", MaxAttempts: 3, Sleep: 5 * time.Second, Patterns: []string{
		`TLS handshake timeout`, `connection reset by peer`, `Client\.Timeout exceeded`,
		`(ssh|kex)_exchange_identification`, `The requested URL returned error: (429|50[234])`,
	}}
	throttling = config.Retry{Name: "a rate limit", Patterns: []string{tofu.Throttling}, MaxAttempts: 3, Sleep: 5 * time.Second}
)

// Rules say which failures of one stack may pass. The zero value has only yuba's own.
type Rules struct {
	config.Errors
	// Off turns all retries off, and OwnOnly those that the configuration does not ask for.
	Off, OwnOnly bool
}

// Retry is the rule by which a failure is worth another try, or nil. An ignore block beats every rule.
func (r Rules) Retry(err error, tries int) *config.Retry {
	failure, fromTofu := errors.AsType[*tofu.Failure](err)
	if r.Off || fromTofu && failure.Final() || r.Ignore(err) != nil {
		return nil
	}
	rules, text := slices.Clone(r.Errors.Retry), err.Error()
	if !r.OwnOnly {
		rules = append(rules, heldLock)
		// A request whose answer was lost may have created its object all the same.
		if !fromTofu || !failure.Progress.MayHaveCreated() {
			rules = append(rules, throttling, network)
		}
	}
	if fromTofu {
		text = failure.Log + text
	}
	for _, rule := range rules {
		if slices.ContainsFunc(rule.Patterns, func(pattern string) bool { return tofu.Matches(pattern, text) }) {
			if tries >= rule.MaxAttempts {
				return nil
			}
			return &rule
		}
	}
	return nil
}

// Ignore is the block that covers a failure, or nil. None covers a final one.
func (r Rules) Ignore(err error) *config.Ignore {
	if failure, ok := errors.AsType[*tofu.Failure](err); ok && failure.Final() {
		return nil
	}
	for _, rule := range r.Errors.Ignore {
		covered, excepted := false, false
		for _, pattern := range rule.Patterns {
			if exception, negated := strings.CutPrefix(pattern, "!"); negated {
				excepted = excepted || tofu.Matches(exception, err.Error())
			} else {
				covered = covered || tofu.Matches(pattern, err.Error())
			}
		}
		if covered && !excepted {
			return &rule
		}
	}
	return nil
}

// Summary is an error in one line.
func Summary(err error) string {
	if failure, ok := errors.AsType[*tofu.Failure](err); ok && strings.HasPrefix(err.Error(), failure.Error()) {
		return failure.Summary()
	}
	text := err.Error()
	if diags, ok := errors.AsType[hcl.Diagnostics](err); ok && len(diags) > 0 {
		text = diags[0].Summary + ": " + diags[0].Detail
	}
	line, _, _ := strings.Cut(text, "\n")
	return strings.TrimSuffix(strings.TrimSuffix(line, ":"), ", after saying")
}

// Notice announces the try that follows a failed one.
func Notice(err error, rule *config.Retry, tries int) string {
	return fmt.Sprintf("%s. Trying again in %s (%s, attempt %d of %d).", strings.TrimSuffix(Summary(err), "."), rule.Sleep, rule.Name, tries+1, rule.MaxAttempts)
}

// Sleep waits, unless ctx ends first.
func Sleep(ctx context.Context, pause time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(pause):
	}
}

// Repeat runs something that changes no state until it succeeds or no rule is left. What
// does change state is repeated only by a rollout.
func (r Rules) Repeat(ctx context.Context, notify func(string), attempt func() error) error {
	for tries := 1; ; tries++ {
		err := attempt()
		if err == nil || ctx.Err() != nil {
			return err
		}
		rule := r.Retry(err, tries)
		if rule == nil {
			return err
		}
		notify(Notice(err, rule, tries))
		if Sleep(ctx, rule.Sleep); ctx.Err() != nil {
			return err
		}
	}
}

// withRules is a failure of a stack's command or hooks, to which its rules apply.
type withRules struct {
	error
	rules Rules
}

func (c withRules) Unwrap() error { return c.error }

// Attach adds the rules to a failure, for whoever decides what becomes of it.
func (r Rules) Attach(err error) error {
	if err == nil {
		return nil
	}
	return withRules{err, r}
}

// RulesOf gives the rules that cover a failure. Without any, it is neither retried nor ignored.
func RulesOf(err error) Rules {
	if found, ok := errors.AsType[withRules](err); ok {
		return found.rules
	}
	return Rules{Off: true}
}
