package operator

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// This file is a Stack's side of a Change. A Project's Stack checks for drift by itself, and says when its inputs
// are not applied. For all else it waits for an order.

func (p *stackPass) inProject() bool {
	return p.stack.Labels[v1alpha1.LabelProject] != "" && !p.deleting()
}

// runNotes are the annotations that go into a Stack's inputs.
func runNotes(stack *v1alpha1.Stack) []any {
	notes := stack.Annotations
	all := []any{notes[v1alpha1.AnnotationRerun], notes[decide.AnnotationProjectRerun], notes[v1alpha1.AnnotationHolderEnded]}
	// Stored digests were made without it.
	if change := notes[v1alpha1.AnnotationChangedUpstream]; change != "" {
		all = append(all, change)
	}
	return all
}

func inputsStamp(stack *v1alpha1.Stack) string {
	notes := append(runNotes(stack), stack.Annotations[v1alpha1.AnnotationAffectedBy], stack.Annotations[decide.AnnotationProblem])
	return fmt.Sprintf("%d-%.4x", stack.Generation, sha256.Sum256(fmt.Appendf(nil, "%q", notes)))
}

// inputsOf is how a Stack stands with its inputs. That is not known until it has been looked at since it last changed.
func inputsOf(stack *v1alpha1.Stack) (inputs v1alpha1.InputsStatus, known bool) {
	switch {
	case stack == nil:
		return inputs, false
	case stack.DeletionTimestamp != nil:
		return v1alpha1.InputsStatus{Pending: true, Held: "The Stack is being deleted"}, true
	case stack.Status.Inputs == nil:
		return inputs, false
	}
	return *stack.Status.Inputs, stack.Status.Inputs.For == inputsStamp(stack)
}

// hasCurrentOutputs is true of a Stack that is Ready, and of one whose only fault is drift that is not being corrected yet.
func hasCurrentOutputs(stack *v1alpha1.Stack) bool {
	inputs, known := inputsOf(stack)
	drifted := meta.IsStatusConditionTrue(stack.Status.Conditions, v1alpha1.ConditionDrifted)
	return isReady(stack) || known && !inputs.Pending && drifted && readyReason(stack) != v1alpha1.ReasonApplying
}

func readyReason(stack *v1alpha1.Stack) string {
	return cmp.Or(meta.FindStatusCondition(stack.Status.Conditions, v1alpha1.ConditionReady), &metav1.Condition{}).Reason
}

// noteInputs keeps status.inputs up to date. A pass that learnt nothing leaves it as it is.
func (p *stackPass) noteInputs(current *standing) {
	inputs := &v1alpha1.InputsStatus{For: inputsStamp(p.stack), Pending: true}
	switch obstacle := cmp.Or(p.obstacle, current); {
	case p.deleting() || p.goal == nil && (obstacle == nil || obstacle.tentative):
		return
	case p.goal == nil:
		inputs.Held = clip(obstacle.message, 3000)
	default:
		inputs.Digest, inputs.Pending = p.goal.InputsDigest, !decide.IsApplied(p.status, p.goal.InputsDigest)
		if p.stack.Spec.Suspend {
			inputs.Held = "The Stack is suspended"
		} else if p.runsAlone && p.inProject() && p.status.CurrentRun != "" {
			inputs.Held = "Run " + p.status.CurrentRun + " is older than Changes, and is approved by itself"
		}
	}
	p.status.Inputs = inputs
}

// due says whether a Stack that has no Run under way needs one, as decide.Next does. A Project's Stack may await a Change instead.
func (p *stackPass) due() (trigger v1alpha1.Trigger, wait time.Duration, awaitsChange bool) {
	trigger, wait = decide.Next(p.status, p.goal.Wanted, time.Now())
	switch order := p.status.Order; {
	case !p.inProject():
		return trigger, wait, false
	case order != nil && order.Run == "" && p.status.Failures > 0 && p.status.LastRun.InputsDigest == p.goal.InputsDigest:
		return v1alpha1.TriggerRetry, 0, false
	case order != nil && order.Run == "":
		return v1alpha1.TriggerChange, 0, false
	case !decide.IsApplied(p.status, p.goal.InputsDigest):
		return "", 0, true
	case order != nil || trigger == "":
		return "", wait, false
	}
	return v1alpha1.TriggerDrift, 0, false
}

func (p *stackPass) awaitChange() *standing {
	switch last := p.status.LastRun; {
	case p.stack.Spec.Suspend:
		return waiting(v1alpha1.ReasonSuspended, "A Run is due, and spec.suspend holds it back")
	case last != nil && last.Phase == v1alpha1.PhaseFailed && last.InputsDigest == p.goal.InputsDigest:
		return waiting(last.Reason, "Run %s failed, and the Project's next Change tries again. %s", last.Name, last.Message)
	}
	return waiting(v1alpha1.ReasonChangePending, "Waiting for a Change of Project %s to take this Stack", p.stack.Labels[v1alpha1.LabelProject])
}

// withoutOutputs stands in for the dependencies that were never applied. In a Change, their plans give their outputs.
func withoutOutputs(spec *v1alpha1.StackSpec) map[string]data {
	none := map[string]data{}
	for _, dependency := range spec.DependsOn {
		none[reference(kindStack, dependency.Name)] = data{}
	}
	return none
}

// watchedOutputs narrows the dependencies' outputs to those whose change starts a Run.
func watchedOutputs(from *resolved) map[string]protocol.Outputs {
	watched := maps.Clone(from.inputs.Dependencies)
	for _, dependency := range from.spec.DependsOn {
		if folder := path.Clean(string(dependency.Path)); len(dependency.Outputs) > 0 && watched[folder] != nil {
			watched[folder] = maps.Clone(watched[folder])
			maps.DeleteFunc(watched[folder], func(name string, _ protocol.Output) bool { return !slices.Contains(dependency.Outputs, name) })
		}
	}
	return watched
}

// passOnOrder tells a Job of a Change what the Change knows.
func (p *stackPass) passOnOrder(ctx context.Context, run *v1alpha1.Run, request *protocol.Request) error {
	// Between a drift check and its approval, the drift itself may have changed.
	request.PlanAgain = run.Spec.Trigger == v1alpha1.TriggerDrift
	order := p.status.Order
	if run.Spec.Change == "" || order == nil {
		return nil
	}
	request.InChange, request.PlanAgain = true, order.PlanAgain
	if request.Approval != v1alpha1.ApprovalAuto || request.Inputs.Policy != nil {
		// No pod can tell by itself whether the whole Change is harmless, or passes the policy.
		request.Approval = v1alpha1.ApprovalManual
	}
	if request.Step != protocol.StepPlan {
		return nil
	}
	return p.passOnUpstream(ctx, order.Upstream, order.After, request)
}

func plannedName(plan string) string { return plan + "-planned" }

func (s scope) passOnUpstream(ctx context.Context, upstream []v1alpha1.UpstreamPlan, after []string, request *protocol.Request) error {
	request.After, request.Upstream = after, map[string]*protocol.Planned{}
	for _, earlier := range upstream {
		planned, err := s.readPlanned(ctx, earlier.Name)
		if err != nil {
			return err
		} else if planned == nil {
			return waiting(v1alpha1.ReasonInputMissing, "The plan of %s is gone", earlier.Path)
		}
		planned.Values, request.Upstream[earlier.Path] = nil, planned
	}
	return nil
}

// storePlanned keeps what other plans are made from or compared with. It is in a Secret, since it has values.
func (s scope) storePlanned(ctx context.Context, plan string, owner []metav1.OwnerReference, planned *protocol.Planned) error {
	encoded, err := protocol.Encode(planned)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: s.meta(plannedName(plan)), Immutable: new(true), Data: data{protocol.PlannedKey: encoded}}
	secret.OwnerReferences = owner
	// One of that name can only be left from an earlier attempt or an earlier owner.
	if err := s.discard(ctx, secret.Name, &corev1.Secret{}); err != nil {
		return err
	}
	return s.api.Create(ctx, secret)
}

// readPlanned gives nil if there is nothing to read.
func (s scope) readPlanned(ctx context.Context, plan string) (*protocol.Planned, error) {
	secret, planned := &corev1.Secret{}, &protocol.Planned{}
	if exists, err := s.get(ctx, plannedName(plan), secret); !exists || protocol.Decode(secret.Data[protocol.PlannedKey], planned) != nil {
		return nil, err
	}
	return planned, nil
}
