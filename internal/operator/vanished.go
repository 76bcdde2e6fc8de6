package operator

import (
	"context"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
)

// unlessVanished keeps a Stack that is no longer in git from showing as Ready, or as about to run.
func (p *stackPass) unlessVanished(current *standing) *standing {
	if current == nil || !decide.IsVanished(p.stack) || p.deleting() || current.reason == v1alpha1.ReasonApplying {
		return current
	}
	return stalled(v1alpha1.ReasonStackVanished, "%s is no longer in git, and nothing keeps its resources applied. If it was moved, record that in moves.hcl. "+
		"If it was removed, or its merge is applied, delete this Stack, which follows its deletionPolicy (%s)", decide.PathOf(p.stack), p.stack.Spec.DeletionPolicy)
}

// survivors are the other Stacks of the namespace whose resources are meant to stay. They are shared, and must not be changed.
func (p *stackPass) survivors(ctx context.Context) ([]*v1alpha1.Stack, error) {
	var list v1alpha1.StackList
	err := p.cached.List(ctx, &list, client.InNamespace(p.namespace), client.UnsafeDisableDeepCopy)
	var others []*v1alpha1.Stack
	for i := range list.Items {
		if other := &list.Items[i]; other.Name != p.name && other.DeletionTimestamp == nil && !decide.IsVanished(other) {
			others = append(others, other)
		}
	}
	return others, err
}

// guardDestroy refuses to destroy what another Stack may have taken over.
func (p *stackPass) guardDestroy(ctx context.Context) error {
	others, err := p.survivors(ctx)
	for _, other := range others {
		takes, _ := decide.TakesFrom(other, p.name)
		switch inputs, known := inputsOf(other); {
		case takes && (!known || inputs.Pending):
			p.next.within(defaultPollInterval)
			return stalled(v1alpha1.ReasonDestroyBlocked, "moves.hcl takes resources from this Stack, so it is destroyed only once Stack %s is applied.", other.Name)
		case decide.SameState(p.stack, other):
			p.next.within(defaultPollInterval)
			return stalled(v1alpha1.ReasonDestroyBlocked, "Stack %s has applied the same state, so a destroy would take its resources.", other.Name)
		case decide.IsVanished(p.stack) && slices.Contains(decide.MayReplace(other), p.name):
			p.next.within(defaultPollInterval)
			return stalled(v1alpha1.ReasonDestroyBlocked, "Stack %s appeared after this one left git, and may be the same stack in another folder, so a destroy may take its resources. "+
				"If it is not, say so with: kubectl annotate --namespace %s stack %[1]s %[3]s-", other.Name, p.namespace, v1alpha1.AnnotationMayReplace)
		}
	}
	return err
}

// moveWarning says why a plan must wait for approval, if it may create or destroy what is another Stack's.
func (p *stackPass) moveWarning(ctx context.Context) (string, error) {
	if names := decide.MayReplace(p.stack); len(names) > 0 && p.status.State == nil && !p.deleting() {
		return fmt.Sprintf("This stack is new, and %s left git with resources. If this is the same stack in another folder, applying may create them a second time: "+
			"add the move to moves.hcl instead.", decide.Some(names, 0)), nil
	}
	if !p.deleting() || !decide.IsVanished(p.stack) {
		return "", nil
	}
	others, err := p.survivors(ctx)
	if err != nil || decide.MergedInto(p.stack, others) != "" {
		return "", err
	}
	own := map[string]bool{}
	if p.memory.Contents != nil {
		for _, object := range p.memory.Contents.Objects {
			own[object] = true
		}
	}
	var sharing []string
	for _, other := range others {
		if other.Labels[v1alpha1.LabelProject] != p.stack.Labels[v1alpha1.LabelProject] {
			continue
		}
		theirs, err := p.stackScope(p.namespace, other.Name).recall(ctx)
		if err != nil {
			return "", err
		}
		// An older yuba kept no note of what a state holds.
		if theirs.Contents == nil && other.Status.State != nil || p.memory.Contents == nil ||
			theirs.Contents != nil && slices.ContainsFunc(theirs.Contents.Objects, func(object string) bool { return own[object] }) {
			sharing = append(sharing, other.Name)
		}
	}
	if len(sharing) == 0 {
		return "", nil
	}
	slices.Sort(sharing)
	return fmt.Sprintf("Some of these objects may be in the state of %s too, and would be destroyed there as well.", decide.Some(sharing, 0)), nil
}
