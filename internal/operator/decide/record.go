package decide

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/protocol"
)

const (
	maxEndedPods  = 10
	maxUnrecorded = 200
	maxNamed      = 20
)

// Record takes a finished Run into its Stack's status. The report is nil if there was no Job or
// if it is lost, and rescued names the Secrets that hold a state which the backend did not take.
func Record(status *v1alpha1.StackStatus, run *v1alpha1.Run, report *protocol.Report, rescued []string) {
	record := &v1alpha1.RunRecord{
		Name: run.Name, Operation: run.Spec.Operation, Phase: run.Status.Phase,
		InputsDigest: cmp.Or(run.Status.InputsDigest, run.Spec.InputsDigest), FinishedAt: *cmp.Or(run.Status.FinishedAt, &run.CreationTimestamp),
	}
	if outcome := meta.FindStatusCondition(run.Status.Conditions, v1alpha1.ConditionSucceeded); outcome != nil {
		record.Reason, record.Message = outcome.Reason, outcome.Message
	}
	if record.Phase != v1alpha1.PhaseFailed || status.LastRun == nil || status.LastRun.InputsDigest != record.InputsDigest {
		status.Failures = 0
	}
	if record.Phase == v1alpha1.PhaseFailed {
		status.Failures++
	}
	status.CurrentRun, status.LastRun = "", record
	if report == nil {
		// Without its report, a lost runner must be taken to have been applying.
		report = &protocol.Report{Applying: record.Reason == v1alpha1.ReasonRunnerLost}
	}
	if run.Spec.Trigger == v1alpha1.TriggerDrift && !report.Applying {
		record.StillApplied = record.InputsDigest
	}
	if report.Restored || run.Status.Plan != nil {
		Restored(status)
	}
	if report.Applying {
		recordApply(status, run, report, rescued)
	}
	if record.Phase == v1alpha1.PhaseSucceeded {
		status.EndedPods = nil
	} else if run.Status.PodEnded && run.Status.Pod != "" && record.Reason != v1alpha1.ReasonStateLocked {
		NoteEnded(status, run.Status.Pod)
	}
}

// NoteEnded lets later Jobs break a lock that a pod has left.
func NoteEnded(status *v1alpha1.StackStatus, pod string) {
	if status.EndedPods = append(status.EndedPods, pod); len(status.EndedPods) > maxEndedPods {
		// The oldest stays: later Runs may have failed before they came to break its lock.
		status.EndedPods = slices.Delete(status.EndedPods, 1, 2)
	}
}

// Restored notes that a rescued state, if there was one, is back in the backend. A runner sees to
// that before it plans.
func Restored(status *v1alpha1.StackStatus) {
	if status.Recovery != nil && len(status.Recovery.RescuedSecrets) > 0 {
		status.Recovery = nil
	}
}

func recordApply(status *v1alpha1.StackStatus, run *v1alpha1.Run, report *protocol.Report, rescued []string) {
	status.AppliedRevision = run.Spec.Revision
	status.State = cmp.Or(report.State, status.State, &v1alpha1.StateRecord{})
	plan := cmp.Or(run.Status.Plan, report.Plan)
	switch {
	case report.StateSaved:
		// With a Recovery in place, this apply was approved by someone who had been warned.
		status.Recovery = nil
	case len(rescued) > 0:
		status.Recovery = &v1alpha1.Recovery{Run: run.Name, Pod: run.Status.Pod, RescuedSecrets: rescued}
	case plan == nil || plan.HasChanges:
		recovery := cmp.Or(status.Recovery, &v1alpha1.Recovery{})
		recovery.Run, recovery.Pod = run.Name, run.Status.Pod
		if plan != nil {
			addUnrecorded(recovery, plan)
		}
		status.Recovery = recovery
	}
}

func addUnrecorded(recovery *v1alpha1.Recovery, plan *v1alpha1.Plan) {
	recovery.UnrecordedOmitted = max(recovery.UnrecordedOmitted, plan.ChangesOmitted)
	for _, change := range plan.Changes {
		switch {
		case slices.ContainsFunc(recovery.Unrecorded, func(known v1alpha1.Change) bool { return known.Address == change.Address }):
		case len(recovery.Unrecorded) < maxUnrecorded:
			recovery.Unrecorded = append(recovery.Unrecorded, change)
		default:
			recovery.UnrecordedOmitted++
		}
	}
}

// Risk is the reason and message of the StateAtRisk condition.
func Risk(recovery *v1alpha1.Recovery) (reason, message string) {
	if len(recovery.RescuedSecrets) > 0 {
		return v1alpha1.ReasonStateRescued, fmt.Sprintf("The backend did not take the state of Run %s. That state is safe in Secret %s, and the next Run writes it to the backend before it plans.",
			recovery.Run, strings.Join(recovery.RescuedSecrets, ", "))
	}
	var changes []string
	for _, change := range recovery.Unrecorded {
		changes = append(changes, fmt.Sprintf("%s (%s)", change.Address, strings.Join(change.Actions, ", ")))
	}
	what := "any change that it planned"
	if len(changes) > 0 {
		what = "these changes: " + Some(changes, int(recovery.UnrecordedOmitted))
	}
	return v1alpha1.ReasonRunnerLost, fmt.Sprintf("Run %s ended in mid-apply, so the state may lack %s. Check the real objects and import any that were created, then approve the next plan.", recovery.Run, what)
}

// Some joins the first few names, and counts the rest along with those omitted already.
func Some(names []string, omitted int) string {
	shown := min(len(names), maxNamed)
	text := strings.Join(names[:shown], ", ")
	if rest := len(names) - shown + omitted; rest > 0 {
		text += fmt.Sprintf(" and %d more", rest)
	}
	return text
}
