package operator

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
	"github.com/yuba/yuba/internal/runner/protocol"
)

func jobName(run *v1alpha1.Run, step protocol.Step) string { return run.Name + "-" + string(step) }

// createRun makes the next Run. Its Job starts only in a later pass, once the status names it.
func (p *stackPass) createRun(ctx context.Context, trigger v1alpha1.Trigger) error {
	for number := p.status.RunCount + 1; ; number++ {
		run := &v1alpha1.Run{
			ObjectMeta: p.meta(decide.RunName(p.name, number), map[string]string{v1alpha1.LabelStackUID: string(p.stack.UID)}),
			Spec: v1alpha1.RunSpec{
				Stack: p.name, Operation: p.goal.Operation, Trigger: trigger, Revision: p.goal.revision,
				InputsDigest: p.goal.InputsDigest, Approval: p.goal.Approval, RequiredApprovals: p.goal.RequiredApprovals,
			},
		}
		order := p.status.Order
		if order != nil && p.inProject() {
			run.Spec.Change, run.Spec.Attempt, run.Spec.InputsDigest, run.Labels[v1alpha1.LabelChange] = order.Change, order.Attempt, p.goal.OwnDigest, order.Change
		}
		run.Finalizers = []string{v1alpha1.Finalizer}
		if !p.deleting() {
			// Foreground deletion would take a Run away from a Stack that is being deleted.
			run.OwnerReferences = ownerReference(kindStack, p.stack)
		}
		err := p.api.Create(ctx, run)
		if apierrors.IsAlreadyExists(err) {
			// Either a pass that could not save the status made it, or it is an earlier Stack's.
			var existing v1alpha1.Run
			if _, err = p.get(ctx, run.Name, &existing); err == nil && (existing.Labels[v1alpha1.LabelStackUID] != string(p.stack.UID) || existing.Status.Phase.Final()) {
				continue
			}
		}
		if err == nil {
			if p.status.RunCount, p.status.CurrentRun = number, run.Name; run.Spec.Change != "" {
				order.Run = run.Name
			}
		}
		return err
	}
}

// advance takes the current Run a step further. When it ends, status.currentRun is cleared.
func (p *stackPass) advance(ctx context.Context) (*standing, error) {
	run := &v1alpha1.Run{}
	exists, err := p.get(ctx, p.status.CurrentRun, run)
	p.runsAlone = exists && run.Spec.Change == "" && run.Spec.Trigger != v1alpha1.TriggerDrift
	switch {
	case err != nil:
		return nil, err
	case !exists:
		// Someone took its finalizer away, so nothing is known of how far it came.
		run.Name, run.Spec.Operation = p.status.CurrentRun, v1alpha1.OperationApply
		setPhase(run, v1alpha1.PhaseFailed, v1alpha1.ReasonRunnerLost, "The Run was removed before it ended")
		decide.Record(p.status, run, nil, nil)
		return nil, nil
	case run.Status.Phase.Final():
		seen := &sighting{name: run.Status.Job}
		if seen.name != "" {
			if err := p.readReport(ctx, seen); err != nil {
				return nil, err
			}
		}
		return nil, p.record(ctx, run, seen.Report)
	case run.Status.Phase == v1alpha1.PhasePlanning || run.Status.Phase == v1alpha1.PhaseApplying:
		return p.follow(ctx, run)
	case p.unwanted(run) != "":
		return nil, p.end(ctx, run, nil, v1alpha1.PhaseSuperseded, v1alpha1.ReasonSuperseded, p.unwanted(run))
	case run.Status.Phase == v1alpha1.PhaseAwaitingApproval:
		return p.await(ctx, run)
	}
	return p.begin(ctx, run, protocol.StepPlan)
}

// unwanted says why a Run should not go on, or "".
func (p *stackPass) unwanted(run *v1alpha1.Run) string {
	switch {
	case run.DeletionTimestamp != nil:
		return "The Run was deleted"
	case p.deleting() && (!p.destroys() || run.Spec.Operation != v1alpha1.OperationDestroy):
		return "The Stack is being deleted"
	case p.goal != nil && decide.Outdated(run, p.goal.Wanted):
		return "The Stack's inputs have changed"
	case run.Spec.Change != "" && !isOrderFor(p.status.Order, run.Spec.Change, run.Spec.Attempt):
		return "Change " + run.Spec.Change + " did not go on with it"
	case run.Spec.Change == "" && p.status.Order != nil && p.inProject():
		return "Change " + p.status.Order.Change + " takes the Stack"
	case run.Status.Phase != v1alpha1.PhaseAwaitingApproval:
	case p.goal != nil:
		if expiry := decide.DriftExpiry(run, p.goal.DriftInterval); !expiry.IsZero() && time.Now().After(expiry) {
			return "The next drift check is due"
		}
	case p.obstacle != nil && !p.obstacle.tentative && p.obstacle.reason != v1alpha1.ReasonSourceUnavailable:
		// Whatever the inputs come to be, nobody should approve a plan that was made from others.
		return "The Stack's inputs are changing: " + p.obstacle.message
	}
	return ""
}

// heldBack says why no Job may start now, or nil.
func (p *stackPass) heldBack(run *v1alpha1.Run) *standing {
	switch {
	case p.goal == nil:
		return p.obstacle
	case p.stack.Spec.Suspend && !p.deleting():
		return waiting(v1alpha1.ReasonSuspended, "spec.suspend holds back Run %s", run.Name)
	}
	return nil
}

// begin starts a step if it may. The Run names the Job before it exists, so none is ever overlooked.
func (p *stackPass) begin(ctx context.Context, run *v1alpha1.Run, step protocol.Step) (*standing, error) {
	before := run.Status.DeepCopy()
	held := p.heldBack(run)
	if p.needsSlot = held == nil; p.needsSlot && !p.controller.slots.acquire(p.key) {
		held = waiting(v1alpha1.ReasonQueued, "Run %s waits for one of the %d that may run at once to end", run.Name, p.MaxConcurrentRuns)
	}
	if held != nil {
		setPhase(run, cmp.Or(run.Status.Phase, v1alpha1.PhasePending), held.reason, held.message)
		if held == p.obstacle {
			return held, p.saveRun(ctx, run, before)
		}
		return p.progress(ctx, run, before)
	}
	run.Status.Job, run.Status.Pod, run.Status.PodEnded = jobName(run, step), "", false
	run.Status.InputsDigest = p.goal.InputsDigest
	run.Status.StartedAt = cmp.Or(run.Status.StartedAt, new(metav1.Now()))
	setWorking(run, step == protocol.StepApply, "")
	current, err := p.progress(ctx, run, before)
	if err != nil {
		return nil, err
	}
	return current, p.launchStep(ctx, run)
}

func (p *stackPass) launchStep(ctx context.Context, run *v1alpha1.Run) error {
	job, err := p.prepareLaunch(ctx, run)
	if err == nil {
		err = p.start(ctx, job)
	}
	if problem, _ := triage(nil, err); problem != nil {
		return p.end(ctx, run, &protocol.Report{}, v1alpha1.PhaseFailed, v1alpha1.ReasonNotStarted, problem.message)
	}
	return err
}

// follow watches the Run's Job.
func (p *stackPass) follow(ctx context.Context, run *v1alpha1.Run) (*standing, error) {
	p.needsSlot = true
	p.controller.slots.occupy(p.key)
	seen, err := p.look(ctx, run.Status.Job, run.UID)
	if err != nil {
		return nil, err
	}
	unwanted, before := p.unwanted(run), run.Status.DeepCopy()
	if seen.unborn() && run.Status.Pod == "" {
		if unwanted != "" {
			return nil, p.end(ctx, run, &protocol.Report{}, v1alpha1.PhaseSuperseded, v1alpha1.ReasonSuperseded, unwanted)
		}
		if held := p.heldBack(run); held != nil {
			p.needsSlot = false
			return held, nil
		}
		return nil, p.launchStep(ctx, run)
	}
	if seen.Pod != nil {
		run.Status.Pod = seen.Pod.Name
	}
	if report := seen.Report; report != nil {
		run.Status.Pod, run.Status.Plan = cmp.Or(run.Status.Pod, report.Pod), cmp.Or(run.Status.Plan, report.Plan)
	}
	if seen.Over {
		return p.conclude(ctx, run, seen, before)
	}
	// New inputs let an apply finish. Only deleting the Run, or orphaning the Stack, interrupts it.
	if unwanted != "" && (!seen.applying() || run.DeletionTimestamp != nil || p.deleting() && !p.destroys()) {
		if err := p.interrupt(ctx, seen); err != nil {
			return nil, err
		}
	}
	p.next.within(seen.Wait)
	setWorking(run, seen.applying() || run.Status.Phase == v1alpha1.PhaseApplying, seen.Message)
	return p.progress(ctx, run, before)
}

// conclude takes in a Job that is over.
func (p *stackPass) conclude(ctx context.Context, run *v1alpha1.Run, seen *sighting, before *v1alpha1.RunStatus) (*standing, error) {
	cancelled, report := seen.Cancelled, seen.Report
	if report == nil || !report.Finished {
		// A runner that is only out of sight must not begin to apply later.
		stop := p.interrupt
		if seen.Proven {
			stop = p.forbid
		}
		if err := stop(ctx, seen); err != nil {
			return nil, err
		}
	}
	run.Status.PodEnded = seen.Proven
	if err := p.noteContents(ctx, seen); err != nil {
		return nil, err
	}
	if report != nil {
		run.Status.Effect = cmp.Or(report.Effect, run.Status.Effect)
	}
	denied := seen.Reason == "" && run.Status.Plan != nil && run.Status.Plan.Policy == v1alpha1.PolicyDenied
	if denied || seen.applying() && report.PlanText != "" && run.Status.Plan != nil {
		// The text of a plan that awaits no approval is only a record, and not worth holding up the Stack.
		if err := p.keepPlan(ctx, run.Name, ownerReference("Run", run), run.Status.Plan, report); err != nil && !refused(err) {
			return nil, err
		}
	}
	switch {
	case cancelled && report != nil && !report.Applying:
		return nil, p.end(ctx, run, report, v1alpha1.PhaseSuperseded, v1alpha1.ReasonSuperseded, cmp.Or(p.unwanted(run), "The Run was stopped before it changed anything"))
	case seen.Reason == v1alpha1.ReasonStateLocked:
		advice := fmt.Sprintf(" Nothing proves that the holder has ended. If you know that it has, give the lock's id to: kubectl annotate --overwrite --namespace %s stack %s %s=ID",
			p.namespace, p.name, v1alpha1.AnnotationHolderEnded)
		return nil, p.end(ctx, run, report, v1alpha1.PhaseFailed, seen.Reason, seen.Message+advice)
	case seen.Reason != "" && report != nil && report.Reason == v1alpha1.ReasonBeyondReview && !report.Applying:
		return nil, p.end(ctx, run, report, v1alpha1.PhaseSuperseded, report.Reason, seen.Message)
	case denied:
		return nil, p.end(ctx, run, report, v1alpha1.PhaseFailed, v1alpha1.ReasonPolicyDenied, cmp.Or(report.Denial, "A policy denied the plan"))
	case seen.Reason != "":
		return nil, p.end(ctx, run, report, v1alpha1.PhaseFailed, seen.Reason, seen.Message)
	case run.Status.Plan == nil:
		return nil, p.end(ctx, run, report, v1alpha1.PhaseFailed, v1alpha1.ReasonRunFailed, "The runner reported no plan")
	case !report.Applying && p.unwanted(run) != "":
		return nil, p.end(ctx, run, report, v1alpha1.PhaseSuperseded, v1alpha1.ReasonSuperseded, p.unwanted(run))
	case !report.Applying:
		return p.offer(ctx, run, report, before)
	case report.Ignored != "" && run.Spec.Operation == v1alpha1.OperationApply:
		return nil, p.end(ctx, run, report, v1alpha1.PhaseSucceeded, v1alpha1.ReasonErrorIgnored,
			fmt.Sprintf("The apply failed, and the errors block %q ignores that. Some of this may not be applied: %s", report.Ignored, run.Status.Plan.Summary))
	case run.Spec.Operation == v1alpha1.OperationDestroy:
		return nil, p.end(ctx, run, report, v1alpha1.PhaseSucceeded, v1alpha1.ReasonDestroyed, "Destroyed: "+run.Status.Plan.Summary)
	case !run.Status.Plan.HasChanges:
		return nil, p.end(ctx, run, report, v1alpha1.PhaseSucceeded, v1alpha1.ReasonNoChanges, "No changes were needed")
	}
	return nil, p.end(ctx, run, report, v1alpha1.PhaseSucceeded, v1alpha1.ReasonApplied, "Applied: "+run.Status.Plan.Summary)
}

// offer puts a plan up for approval.
func (p *stackPass) offer(ctx context.Context, run *v1alpha1.Run, report *protocol.Report, before *v1alpha1.RunStatus) (*standing, error) {
	if err := p.keepPlan(ctx, run.Name, ownerReference("Run", run), run.Status.Plan, report); namespaceIsEnding(err) {
		return nil, p.end(ctx, run, report, v1alpha1.PhaseSuperseded, v1alpha1.ReasonSuperseded, "The namespace is being deleted")
	} else if refused(err) {
		// Waiting for a quota would hold a place under the cap.
		return nil, p.end(ctx, run, report, v1alpha1.PhaseFailed, v1alpha1.ReasonRunFailed, fmt.Sprintf("The API server refused the plan's text: %v", err))
	} else if err != nil {
		return nil, err
	}
	run.Status.PlannedAt, p.needsSlot = new(metav1.Now()), false
	return p.askApproval(ctx, run, before, "")
}

func (p *stackPass) askApproval(ctx context.Context, run *v1alpha1.Run, before *v1alpha1.RunStatus, missing string) (*standing, error) {
	message := fmt.Sprintf("Plan: %s. Review it with: yuba approve --namespace %s %s", run.Status.Plan.Summary, p.namespace, run.Name) + missing
	if run.Spec.Change != "" {
		message = fmt.Sprintf("Plan: %s. It goes ahead with Change %s", run.Status.Plan.Summary, run.Spec.Change)
	}
	if p.goal != nil {
		if expiry := decide.DriftExpiry(run, p.goal.DriftInterval); !expiry.IsZero() {
			p.next.within(time.Until(expiry) + time.Second)
		}
	}
	if warning := run.Status.Plan.Warning; warning != "" {
		message += "\n" + warning
	}
	setPhase(run, v1alpha1.PhaseAwaitingApproval, v1alpha1.ReasonAwaitingApproval, message)
	return p.progress(ctx, run, before)
}

// await holds a planned Run, with no pod, until it is approved.
func (p *stackPass) await(ctx context.Context, run *v1alpha1.Run) (*standing, error) {
	decide.Restored(p.status)
	if err := p.movePlanText(ctx, run); err != nil {
		return nil, err
	}
	if exists, err := p.get(ctx, protocol.ReportName(run.Status.Job), &corev1.Secret{}); err != nil {
		return nil, err
	} else if exists {
		if err := p.release(ctx, run.Status.Job, run.UID); err != nil {
			return nil, err
		}
	}
	if rejection := run.Spec.Rejection; rejection != nil {
		return nil, p.end(ctx, run, nil, v1alpha1.PhaseSuperseded, v1alpha1.ReasonRejected, "Rejected by "+rejection.User)
	}
	approved, missing, err := p.countApprovals(ctx, run, run.Spec.Decisions, run.Status.Plan.Digest, int(run.Spec.RequiredApprovals))
	if err != nil {
		return nil, err
	}
	if approved || decide.Approved(run, p.status.Order) {
		return p.begin(ctx, run, protocol.StepApply)
	}
	return p.askApproval(ctx, run, run.Status.DeepCopy(), missing)
}

// progress saves a Run that is under way, and gives the standing of its Stack.
func (p *stackPass) progress(ctx context.Context, run *v1alpha1.Run, before *v1alpha1.RunStatus) (*standing, error) {
	if err := p.saveRun(ctx, run, before); err != nil {
		return nil, err
	}
	p.noteDrift(run)
	outcome := meta.FindStatusCondition(run.Status.Conditions, v1alpha1.ConditionSucceeded)
	plan := run.Status.Plan
	if run.Spec.Trigger == v1alpha1.TriggerDrift && p.goal != nil && p.unwanted(run) == "" && (plan == nil || !plan.HasChanges && plan.Warning == "") {
		// Looking for drift does not make a Stack unready, which would hold up its dependents.
		return p.applied(ctx)
	}
	return &standing{reason: outcome.Reason, message: outcome.Message}, nil
}

func (p *stackPass) saveRun(ctx context.Context, run *v1alpha1.Run, before *v1alpha1.RunStatus) error {
	if equality.Semantic.DeepEqual(before, &run.Status) {
		return nil
	}
	return p.api.Status().Update(ctx, run)
}

func (p *stackPass) end(ctx context.Context, run *v1alpha1.Run, report *protocol.Report, phase v1alpha1.Phase, reason, message string) error {
	setPhase(run, phase, reason, message)
	if err := p.api.Status().Update(ctx, run); err != nil {
		return err
	}
	p.controller.metrics.ended(run, reason)
	return p.record(ctx, run, report)
}

// record takes a finished Run into its Stack. The report stays until that is saved, so this can be repeated.
func (p *stackPass) record(ctx context.Context, run *v1alpha1.Run, report *protocol.Report) error {
	var rescued []string
	var err error
	if report != nil && report.Rescued {
		rescued, err = p.rescue(ctx, run)
	}
	if report != nil && run.Status.Phase == v1alpha1.PhaseSucceeded && !p.deleting() {
		p.memory.Outputs, p.memory.Removed = protocol.Outputs{}, nil
		if report.Outputs != nil {
			p.memory.Outputs = report.Outputs
		}
		// Only if the Run had the present secrets does the state hold no earlier one.
		if p.goal != nil && !decide.Outdated(run, p.goal.Wanted) {
			p.memory.Secrets = p.goal.secretVariables
		}
		if err = p.remember(ctx, p.memory); refused(err) {
			// The outputs alone fit, or the report could not have held them.
			p.memory.Kept, p.memory.Contents = nil, nil
			err = p.remember(ctx, p.memory)
		}
	}
	if err != nil {
		return err
	}
	p.needsSlot = false
	p.noteDrift(run)
	decide.Record(p.status, run, report, rescued)
	return nil
}

func (p *stackPass) noteDrift(run *v1alpha1.Run) {
	conditions, plan := &p.status.Conditions, run.Status.Plan
	drifted := run.Spec.Trigger == v1alpha1.TriggerDrift && plan != nil && plan.HasChanges
	switch succeeded := run.Status.Phase == v1alpha1.PhaseSucceeded && resultOf(run).Reason != v1alpha1.ReasonErrorIgnored; {
	case succeeded && (drifted || meta.IsStatusConditionTrue(*conditions, v1alpha1.ConditionDrifted)):
		setCondition(conditions, p.stack, v1alpha1.ConditionDrifted, false, v1alpha1.ReasonDriftCorrected, "Run "+run.Name+" left no drift")
		p.announce(p.stack, v1alpha1.ReasonDriftCorrected, "Run "+run.Name+" corrected drift: "+plan.Summary)
	case succeeded && run.Spec.Trigger == v1alpha1.TriggerDrift:
		setCondition(conditions, p.stack, v1alpha1.ConditionDrifted, false, v1alpha1.ReasonNoDrift, "The last check found no drift")
	case drifted:
		message := "Run " + run.Name + " found drift: " + plan.Summary
		if setCondition(conditions, p.stack, v1alpha1.ConditionDrifted, true, v1alpha1.ReasonDriftDetected, message) {
			p.announce(p.stack, v1alpha1.ReasonDriftDetected, message)
		}
	}
}

func setWorking(run *v1alpha1.Run, applying bool, detail string) {
	phase, verb := v1alpha1.PhasePlanning, "planning"
	if applying {
		phase, verb = v1alpha1.PhaseApplying, "applying"
	}
	message := fmt.Sprintf("Job %s is %s", run.Status.Job, verb)
	if detail != "" {
		message += ". " + detail
	}
	setPhase(run, phase, string(phase), message)
}

func setPhase(run *v1alpha1.Run, phase v1alpha1.Phase, reason, message string) {
	run.Status.Phase = phase
	status := metav1.ConditionUnknown
	if phase.Final() {
		status = map[bool]metav1.ConditionStatus{true: metav1.ConditionTrue, false: metav1.ConditionFalse}[phase == v1alpha1.PhaseSucceeded]
		run.Status.FinishedAt = new(metav1.NewTime(time.Now().Truncate(time.Second)))
	}
	meta.SetStatusCondition(&run.Status.Conditions, metav1.Condition{Type: v1alpha1.ConditionSucceeded, Status: status, Reason: reason, Message: clip(message, 4000)})
}
