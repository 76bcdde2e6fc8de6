package operator

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
)

// A Change starts no Job for a Stack. It puts an order in the Stack's status, and the Stack makes a Run of it,
// so that one goroutine alone looks after a state's locks, rescues and outputs.

// maxAttempts is how often a Change asks for a plan whose pod keeps being lost.
const maxAttempts = 3

func isOrderFor(order *v1alpha1.Order, change string, attempt int32) bool {
	return order != nil && order.Change == change && order.Attempt == attempt
}

// giveOrders brings the Stacks' orders in line with a Change. Without one it withdraws them all.
func (p *projectPass) giveOrders(ctx context.Context, change *v1alpha1.ProjectChange, steps []decide.Step, seen *roster) error {
	wanted := map[string]*v1alpha1.Order{}
	for _, listed := range cmp.Or(change, &v1alpha1.ProjectChange{}).Status.Stacks {
		atWork := listed.Phase == v1alpha1.StackPlanning || listed.Phase == v1alpha1.StackPlanned || listed.Phase == v1alpha1.StackApplying
		if stack := seen.stacks[listed.Name]; atWork && stack != nil && isOrderFor(stack.Status.Order, change.Name, listed.Attempt) {
			wanted[listed.Name] = stack.Status.Order.DeepCopy()
		}
	}
	for _, step := range steps {
		switch order := wanted[step.Stack.Name]; {
		case order == nil && !step.Apply:
			wanted[step.Stack.Name] = &v1alpha1.Order{Change: change.Name, Attempt: step.Stack.Attempt, Upstream: step.Upstream, After: step.After}
		case order != nil && step.Apply:
			order.ApprovedDigest, order.PlanAgain = step.Stack.Plan.Digest, step.PlanAgain
		}
	}
	var conflict error
	for name, stack := range seen.stacks {
		if equality.Semantic.DeepEqual(stack.Status.Order, wanted[name]) {
			continue
		}
		stack.Status.Order = wanted[name]
		// One Stack that is busy must not hold up the others.
		conflict = cmp.Or(client.IgnoreNotFound(p.api.Status().Update(ctx, stack)), conflict)
	}
	return conflict
}

// observe looks at the Run that carries out a step, and records the result if it has one.
func (p *projectPass) observe(ctx context.Context, change *v1alpha1.ProjectChange, step decide.Step, stack *v1alpha1.Stack) (ended bool, err error) {
	listed := step.Stack
	fail := func(why string) (bool, error) {
		listed.InputsDigest = ""
		endStep(change, step, v1alpha1.StepResult{Reason: v1alpha1.ReasonNotStarted, Error: why}, nil)
		return true, nil
	}
	if stack == nil {
		return fail("The Stack was deleted")
	}
	if order := stack.Status.Order; isOrderFor(order, change.Name, listed.Attempt) && order.Run != "" {
		listed.Run = order.Run
	}
	run := &v1alpha1.Run{}
	reason := cmp.Or(meta.FindStatusCondition(stack.Status.Conditions, v1alpha1.ConditionReady), &metav1.Condition{}).Reason
	underWay := listed.Run == "" || stack.Status.CurrentRun == listed.Run
	if underWay {
		if inputs, known := inputsOf(stack); known && inputs.Held != "" && reason != v1alpha1.ReasonPlanning && reason != v1alpha1.ReasonApplying {
			return fail(inputs.Held)
		}
		// The cache is enough to tell that there is nothing to read yet.
		_ = p.cached.Get(ctx, client.ObjectKey{Namespace: p.namespace, Name: listed.Run}, run, client.UnsafeDisableDeepCopy)
		if listed.Job = cmp.Or(run.Status.Job, listed.Job); step.Apply || reason != v1alpha1.ReasonAwaitingApproval || listed.Run == "" {
			return false, nil
		}
		run = &v1alpha1.Run{}
	}
	if exists, err := p.get(ctx, listed.Run, run); err != nil {
		return false, err
	} else if !exists {
		return fail("Run " + listed.Run + " was deleted")
	}
	if underWay && run.Status.Phase != v1alpha1.PhaseAwaitingApproval {
		return false, nil
	}
	result := resultOf(run)
	lost := result.Reason == v1alpha1.ReasonSuperseded || result.Reason == v1alpha1.ReasonRunnerLost || result.Reason == v1alpha1.ReasonInterrupted
	if lost && !step.Apply && listed.Attempt+1 < maxAttempts {
		listed.Attempt, listed.Run, listed.Job = listed.Attempt+1, "", ""
		return false, nil
	}
	listed.Job, listed.InputsDigest = run.Status.Job, run.Status.InputsDigest
	endStep(change, step, result, run.Status.Plan)
	return true, nil
}

// resultOf is what a Run that waits or has ended means for its Change.
func resultOf(run *v1alpha1.Run) v1alpha1.StepResult {
	result := effectOf(run.Status.Plan, run.Status.Effect)
	result.Applied = run.Status.Phase == v1alpha1.PhaseSucceeded
	outcome := cmp.Or(meta.FindStatusCondition(run.Status.Conditions, v1alpha1.ConditionSucceeded), &metav1.Condition{})
	if run.Status.Phase.Final() && !result.Applied {
		result.Reason, result.Error = outcome.Reason, cmp.Or(outcome.Message, "The Run failed")
	} else if outcome.Reason == v1alpha1.ReasonErrorIgnored {
		result.Reason, result.Changes = outcome.Reason, true
	}
	return result
}

// effectOf takes the most cautious view of a plan whose runner reported no effect.
func effectOf(plan *v1alpha1.Plan, reported *v1alpha1.StepResult) v1alpha1.StepResult {
	switch {
	case reported != nil:
		return v1alpha1.StepResult{Changes: reported.Changes, Outputs: reported.Outputs, ReadsOutside: reported.ReadsOutside, Unforeseen: reported.Unforeseen}
	case plan != nil && plan.HasChanges:
		return v1alpha1.StepResult{Changes: true, Outputs: []string{""}}
	}
	return v1alpha1.StepResult{}
}
