package rollout

import (
	"slices"
	"time"

	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/tofu"
)

// Status is how a stack ended.
type Status string

// The statuses, as reports spell them.
const (
	NoChanges Status = "no-changes"
	Changes   Status = "changes"
	Deferred  Status = "deferred"
	Applied   Status = "applied"
	Failed    Status = "failed"
	Skipped   Status = "skipped"
	// Removed is how reports show a stack that has left the code, and is yet to be destroyed.
	Removed Status = "removed"
)

// Result is what became of one stack.
type Result struct {
	Dir    string
	Status Status
	// Reason is one line, for a stack that failed, was skipped or was deferred.
	Reason string
	// Err is the whole error of a stack that failed.
	Err error
	// Harmless marks a stack that was skipped by the configuration's own wish, and Ignored one whose failure that was.
	Harmless, Ignored bool
	// Withheld marks a plan that was made and then not approved, and Denied one that failed a policy.
	Withheld, Denied bool
	// Plan is the last that was made, or nil, and Saved the one that the run started from.
	Plan, Saved *plan.Plan
	// MayChangeAfter names the stacks whose apply may change what this one reads.
	MayChangeAfter []string
	// Touched says that an apply was started, so that the state may have changed.
	Touched bool
	// Changes and Counts are what the plan would do or, once the stack's turn to be applied has come, what was done.
	Changes []tofu.Change
	Counts  tofu.Counts
	Drift   Drift
	// Removed, Duration and Ended are the driver's to fill in.
	Removed  bool
	Duration time.Duration
	Ended    time.Time

	// notNeeded marks a conditional stack that was left out.
	notNeeded bool
}

// IsFailure reports whether the result must make the run fail.
func (r *Result) IsFailure() bool { return r.Status == Failed || r.Status == Skipped && !r.Harmless }

// IsPending reports whether the stack has changes to apply, or may have.
func (r *Result) IsPending() bool { return r.Status == Changes || r.Status == Deferred }

// HasChanges reports whether applying would change anything, or might.
func HasChanges(results []*Result) bool { return slices.ContainsFunc(results, (*Result).IsPending) }

// Total adds up what was done, and what is planned and may still be applied.
func Total(results []*Result) (total tofu.Counts) {
	for _, result := range results {
		if result.Touched || result.IsPending() || result.Denied {
			total = total.Plus(result.Counts)
		}
	}
	return total
}

func skipped(reason string) *Result { return &Result{Status: Skipped, Reason: reason} }

func planned(p *plan.Plan) *Result {
	result := &Result{Status: NoChanges, Plan: p, Changes: p.WithMoves(p.Changes), Counts: p.Counts}
	if p.Kind == plan.Deferred {
		result.Status, result.Reason = Deferred, p.Note
	} else if p.HasChanges {
		result.Status = Changes
	}
	return result
}
