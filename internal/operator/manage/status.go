package manage

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
)

// Need is why something waits for a person. It is empty when the controller gets on by itself.
type Need string

// The needs.
const (
	NeedApproval    Need = "Approval"
	NeedFailure     Need = "Failure"
	NeedDrift       Need = "Drift"
	NeedStateAtRisk Need = "StateAtRisk"
	NeedVanished    Need = "Vanished"
)

// Item is where a Stack or Project stands.
type Item struct {
	Target
	Project   string    `json:"project,omitempty"`
	Ready     bool      `json:"ready"`
	Suspended bool      `json:"suspended"`
	Reason    string    `json:"reason"`
	Message   string    `json:"message"`
	Since     time.Time `json:"since,omitzero"`
	Revision  string    `json:"revision,omitempty"`
	Need      Need      `json:"need,omitempty"`
}

func standing(kind string, object metav1.Object, conditions []metav1.Condition) Item {
	item := Item{Target: Target{kind, object.GetNamespace(), object.GetName()}, Reason: v1alpha1.ReasonQueued, Message: "The controller has not seen it yet"}
	ready := meta.FindStatusCondition(conditions, v1alpha1.ConditionReady)
	if ready == nil {
		return item
	}
	item.Reason, item.Message, item.Since = ready.Reason, ready.Message, ready.LastTransitionTime.Time
	item.Ready = ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == object.GetGeneration()
	switch {
	case ready.Reason == v1alpha1.ReasonAwaitingApproval:
		item.Need = NeedApproval
	case ready.Reason == v1alpha1.ReasonStackVanished:
		item.Need = NeedVanished
	case ready.Reason == v1alpha1.ReasonRejected: // A person has had their say.
	case v1alpha1.IsFailure(ready.Reason) || meta.IsStatusConditionTrue(conditions, v1alpha1.ConditionStalled):
		item.Need = NeedFailure
	}
	return item
}

// OfStack says where a Stack stands. Of several needs it names the gravest.
func OfStack(stack *v1alpha1.Stack) Item {
	conditions := stack.Status.Conditions
	item := standing(KindStack, stack, conditions)
	item.Project, item.Suspended, item.Revision = stack.Labels[v1alpha1.LabelProject], stack.Spec.Suspend, stack.Status.AppliedRevision
	risk, drift := meta.FindStatusCondition(conditions, v1alpha1.ConditionStateAtRisk), meta.FindStatusCondition(conditions, v1alpha1.ConditionDrifted)
	if item.Need == NeedApproval && stack.Status.Order != nil {
		item.Need = "" // Its Project asks, once for all its Stacks.
	}
	correcting := item.Reason == v1alpha1.ReasonApplying || item.Reason == v1alpha1.ReasonPlanning
	switch {
	case risk != nil:
		item.Need, item.Message = NeedStateAtRisk, risk.Message+"\n"+item.Message
	case drift != nil && drift.Status == metav1.ConditionTrue && (item.Need == NeedApproval || item.Need == "" && !correcting):
		item.Need, item.Message = NeedDrift, drift.Message+".\n"+item.Message
	}
	return item
}

// OfProject says where a Project stands. What its Stacks need, they say themselves.
func OfProject(project *v1alpha1.Project) Item {
	item := standing(KindProject, project, project.Status.Conditions)
	item.Suspended, item.Revision = project.Spec.Suspend, project.Status.Revision
	return item
}

// Get says where one Stack or Project stands.
func (c *Client) Get(ctx context.Context, t Target) (Item, error) {
	switch t.Kind {
	case KindProject:
		project, err := c.yuba.Projects(t.Namespace).Get(ctx, t.Name, metav1.GetOptions{})
		if err != nil {
			return Item{}, err
		}
		return OfProject(project), nil
	case KindStack:
		stack, err := c.yuba.Stacks(t.Namespace).Get(ctx, t.Name, metav1.GetOptions{})
		if err != nil {
			return Item{}, err
		}
		return OfStack(stack), nil
	}
	return Item{}, fmt.Errorf("%s is neither a Stack nor a Project", t)
}

// Status lists the Projects of a namespace, and then its Stacks. The namespace "" means all.
func (c *Client) Status(ctx context.Context, namespace string) ([]Item, error) {
	projects, err := c.yuba.Projects(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	items := []Item{}
	for i := range projects.Items {
		items = append(items, OfProject(&projects.Items[i]))
	}
	for page := (metav1.ListOptions{Limit: 500}); ; {
		stacks, err := c.yuba.Stacks(namespace).List(ctx, page)
		if err != nil {
			return nil, err
		}
		for i := range stacks.Items {
			items = append(items, OfStack(&stacks.Items[i]))
		}
		if page.Continue = stacks.Continue; page.Continue == "" {
			return items, nil
		}
	}
}
