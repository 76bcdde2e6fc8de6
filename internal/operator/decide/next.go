// Package decide holds the operator's decisions as pure functions. The controllers only look and act.
package decide

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// Wanted is what a Stack's spec asks for now.
type Wanted struct {
	Operation     v1alpha1.Operation
	InputsDigest  string
	Approval      v1alpha1.Approval
	DriftInterval time.Duration
	// OwnDigest leaves out the dependencies' outputs, which move on in the course of a Change.
	OwnDigest         string
	RequiredApprovals int32
}

// IsApplied reports whether a Stack's last Run left the inputs with a digest applied.
func IsApplied(status *v1alpha1.StackStatus, digest string) bool {
	last := status.LastRun
	return last != nil && last.InputsDigest == digest && last.Operation == v1alpha1.OperationApply && (last.Phase == v1alpha1.PhaseSucceeded || last.StillApplied == digest)
}

// Next says whether a Stack that has no Run under way needs one. Without a trigger, wait is the
// time until it will, or zero if it never will on these inputs.
func Next(status *v1alpha1.StackStatus, wanted Wanted, now time.Time) (trigger v1alpha1.Trigger, wait time.Duration) {
	last, applied := status.LastRun, IsApplied(status, wanted.InputsDigest)
	givenUp := last != nil && last.Phase == v1alpha1.PhaseSuperseded && last.Reason != v1alpha1.ReasonRejected
	switch {
	case last == nil || last.InputsDigest != wanted.InputsDigest || last.Operation != wanted.Operation || givenUp && !applied:
		if wanted.Operation == v1alpha1.OperationDestroy {
			return v1alpha1.TriggerDeletion, 0
		}
		return v1alpha1.TriggerChange, 0
	case last.Phase == v1alpha1.PhaseFailed:
		trigger, wait = v1alpha1.TriggerRetry, Backoff(status.Failures)
	case wanted.DriftInterval > 0 && givenUp:
		return v1alpha1.TriggerDrift, 0
	case wanted.DriftInterval > 0 && applied:
		trigger, wait = v1alpha1.TriggerDrift, wanted.DriftInterval
	default:
		return "", 0
	}
	if wait = last.FinishedAt.Add(wait).Sub(now); wait > 0 {
		return "", wait
	}
	return trigger, 0
}

// Backoff is the pause after that many failures in a row: 10 s, doubling up to 30 minutes.
func Backoff(failures int32) time.Duration {
	return min(10*time.Second<<min(max(failures-1, 0), 10), 30*time.Minute)
}

// Outdated reports whether a Run is for something other than what is wanted now.
func Outdated(run *v1alpha1.Run, wanted Wanted) bool {
	digest := wanted.InputsDigest
	if run.Spec.Change != "" {
		digest = wanted.OwnDigest
	}
	return run.Spec.InputsDigest != digest || run.Spec.Operation != wanted.Operation ||
		run.Spec.Approval != wanted.Approval || max(1, run.Spec.RequiredApprovals) != max(1, wanted.RequiredApprovals)
}

// Approved reports whether a Run's own plan has been approved: by its Change's order if it has a Change, and
// otherwise by its digest alone, which is enough for one person.
func Approved(run *v1alpha1.Run, order *v1alpha1.Order) bool {
	if plan := run.Status.Plan; run.Spec.Change == "" && plan != nil && plan.FollowsMoves && !protocol.NeedsApproval(run.Spec.Approval, plan) {
		return true // It waited only for a Job that may write the other side.
	}
	digest := run.Spec.ApprovedDigest
	if run.Spec.Change != "" || run.Spec.RequiredApprovals > 1 {
		if digest = ""; order != nil && order.Change == run.Spec.Change {
			digest = order.ApprovedDigest
		}
	}
	return run.Status.Plan != nil && digest != "" && digest == run.Status.Plan.Digest
}

// minDriftWait leaves time to approve a plan, however often drift is checked.
const minDriftWait = time.Minute

// DriftExpiry is when a drift check's plan that is not approved gives way to the next check. It is zero for any other plan.
func DriftExpiry(run *v1alpha1.Run, interval time.Duration) time.Time {
	undecided := run.Status.Phase == v1alpha1.PhaseAwaitingApproval && run.Spec.ApprovedDigest == "" &&
		len(run.Spec.Approvals) < int(max(1, run.Spec.RequiredApprovals)) && run.Spec.Rejection == nil
	if run.Spec.Trigger != v1alpha1.TriggerDrift || !undecided || interval == 0 {
		return time.Time{}
	}
	return cmp.Or(run.Status.PlannedAt, &run.CreationTimestamp).Add(max(interval, minDriftWait))
}

// Expired lists the finished Runs that are beyond the history limits. The newest never is.
func Expired(runs []v1alpha1.Run, history *v1alpha1.History) []v1alpha1.Run {
	room := map[bool]int32{true: 3, false: 3}
	if history != nil && history.Succeeded != nil {
		room[true] = *history.Succeeded
	}
	if history != nil && history.Failed != nil {
		room[false] = *history.Failed
	}
	finished := slices.DeleteFunc(slices.Clone(runs), func(run v1alpha1.Run) bool { return !run.Status.Phase.Final() })
	slices.SortFunc(finished, func(a, b v1alpha1.Run) int { return cmp.Compare(RunNumber(b.Name), RunNumber(a.Name)) })
	var expired []v1alpha1.Run
	for i, run := range finished {
		succeeded := run.Status.Phase == v1alpha1.PhaseSucceeded
		if room[succeeded]--; room[succeeded] < 0 && i > 0 {
			expired = append(expired, run)
		}
	}
	return expired
}

// RunName names a Stack's nth Run. It leaves room for the suffixes of Jobs and pods, because a
// lock records its holder's host name, which is the pod's name only up to 63 characters.
func RunName(stack string, number int64) string {
	return Shorten(stack, 42) + "-" + strconv.FormatInt(number, 10)
}

// RunNumber reverses RunName.
func RunNumber(name string) int64 {
	number, _ := strconv.ParseInt(name[strings.LastIndex(name, "-")+1:], 10, 64)
	return number
}

// Shorten makes a DNS label of at most limit characters. A name that has to change gets a hash,
// so that different names stay different.
func Shorten(name string, limit int) string {
	if label := toLabel(name); label == name && len(name) <= limit {
		return name
	}
	return hashed(name, name, limit)
}

func hashed(readable, identity string, limit int) string {
	sum := sha256.Sum256([]byte(identity))
	label := toLabel(readable)
	return strings.TrimLeft(strings.TrimRight(label[:min(len(label), limit-9)], "-")+"-", "-") + hex.EncodeToString(sum[:4])
}

func toLabel(text string) string {
	return strings.Join(strings.FieldsFunc(strings.ToLower(text), func(c rune) bool { return (c < 'a' || c > 'z') && (c < '0' || c > '9') }), "-")
}
