package operator

import (
	"context"
	"errors"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
	"github.com/yuba/yuba/internal/runner/gateway"
	"github.com/yuba/yuba/internal/runner/protocol"
)

func (p *stackPass) destroys() bool { return p.stack.Spec.DeletionPolicy == v1alpha1.DeletionDestroy }

// resolveForDestroy takes what no longer exists from memory. If the spec names things that were
// never there, it falls back on the last spec that ran.
func (p *stackPass) resolveForDestroy(ctx context.Context) (*resolved, error) {
	last := p.memory.Kept
	if last == nil {
		return p.resolve(ctx, &p.stack.Spec)
	}
	found, err := p.resolve(ctx, &p.stack.Spec, last.Objects, p.memory.Removed)
	if _, unresolvable := errors.AsType[*standing](err); unresolvable {
		return p.resolve(ctx, &last.Spec, last.Objects, p.memory.Removed)
	}
	return found, err
}

// finalize takes a deleted Stack that has no Run under way a step towards its end.
func (p *stackPass) finalize(ctx context.Context) (*standing, error) {
	switch last := p.status.LastRun; {
	case last != nil && last.Operation == v1alpha1.OperationDestroy && last.Phase == v1alpha1.PhaseSucceeded:
		return nil, p.letGo(ctx, v1alpha1.ReasonDestroyed, last.Message)
	case !p.destroys():
		return nil, p.letGo(ctx, v1alpha1.ReasonOrphaned, "The infrastructure and its state are left as they are")
	}
	if has, err := p.hasResources(ctx); err != nil {
		return nil, err
	} else if !has {
		return nil, p.letGo(ctx, v1alpha1.ReasonOrphaned, "This Stack never applied anything, and no plan found a resource in its state, so nothing was destroyed")
	}
	var namespace corev1.Namespace
	if err := p.api.Get(ctx, client.ObjectKey{Name: p.namespace}, &namespace); err != nil {
		return nil, err
	}
	if namespace.DeletionTimestamp != nil {
		return stalled(v1alpha1.ReasonNotDestroyed, "Nothing can be destroyed: no Job can start in a namespace that is being deleted."), nil
	}
	dependents, err := p.dependents(ctx)
	if err != nil {
		return nil, err
	}
	if len(dependents) > 0 {
		return waiting(v1alpha1.ReasonDependentsRemain, "Waiting for the Stacks that depend on this one to be deleted: %s", decide.Some(dependents, 0)), nil
	}
	return p.settle(ctx, true)
}

// hasResources reports whether there may be anything to destroy. A Stack that has applied nothing may have taken over a state.
func (p *stackPass) hasResources(ctx context.Context) (bool, error) {
	state, contents := p.stateSecret(&p.stack.Spec), p.memory.Contents
	switch {
	case p.status.State != nil || contents != nil && contents.Resources > 0:
		return true, nil
	case contents != nil || state == nil:
		return false, nil
	}
	var secret corev1.Secret
	exists, err := p.get(ctx, state.Name(), &secret)
	return exists && p.owns(&secret) && gateway.HasResources(&secret), err
}

// dependents must go first. Those in a cycle with this Stack cannot, so once deleted they do not count.
func (p *stackPass) dependents(ctx context.Context) ([]string, error) {
	stacks, err := p.stacksBy(ctx, p.namespace, byReference, reference(kindStack, p.name))
	needed := p.dependencyGraph(ctx)
	var names []string
	for i := range stacks {
		if _, cyclic := needed[stacks[i].Name]; !cyclic || stacks[i].DeletionTimestamp == nil && stacks[i].Name != p.name {
			names = append(names, stacks[i].Name)
		}
	}
	slices.Sort(names)
	return names, err
}

func (p *stackPass) letGo(ctx context.Context, reason, message string) error {
	if err := p.dropState(ctx, reason == v1alpha1.ReasonDestroyed); err != nil {
		return err
	}
	if err := p.abandon(ctx); err != nil {
		return err
	}
	// The memory goes after the finalizer, since a destroy that is not over would need it.
	if err := p.dropFinalizer(ctx, p.stack); err != nil {
		return err
	}
	p.released = true
	if p.status.Recovery != nil {
		_, risk := decide.Risk(p.status.Recovery)
		message += ". " + risk
	}
	log.FromContext(ctx).Info("Deleted", "reason", reason, "message", message)
	p.announce(p.stack, reason, message)
	return p.forget(ctx)
}

func (s scope) forget(ctx context.Context) error {
	return s.discard(ctx, s.ownName(), &corev1.ServiceAccount{}, &corev1.Secret{})
}

func (p *stackPass) runs(ctx context.Context) ([]v1alpha1.Run, error) {
	var list v1alpha1.RunList
	err := p.cached.List(ctx, &list, client.InNamespace(p.namespace), client.MatchingFields{byOwner: p.name})
	return list.Items, err
}

// abandon deletes the Runs of a Stack that is gone or going.
func (p *stackPass) abandon(ctx context.Context) error {
	runs, err := p.runs(ctx)
	for i := range runs {
		if err == nil && runs[i].DeletionTimestamp == nil {
			err = p.discard(ctx, runs[i].Name, &v1alpha1.Run{})
		}
		if err == nil {
			err = p.releaseRun(ctx, &runs[i])
		}
	}
	if noneStopping := p.next == 0; err == nil && len(runs) > 0 && p.stack.UID == "" && noneStopping {
		// Someone took the Stack's finalizer away, so letGo never ran.
		return p.forget(ctx)
	}
	return err
}

// tidy cleans up after the Runs that the saved status has taken in, and trims the history.
func (p *stackPass) tidy(ctx context.Context, before *v1alpha1.StackStatus) error {
	runs, err := p.runs(ctx)
	for i := range runs {
		run := &runs[i]
		// A Run beyond the count is one that the next pass adopts.
		unseen := run.Labels[v1alpha1.LabelStackUID] == string(p.stack.UID) && decide.RunNumber(run.Name) > p.status.RunCount && run.DeletionTimestamp == nil
		if err == nil && run.Name != p.status.CurrentRun && !unseen {
			err = p.releaseRun(ctx, run)
		}
	}
	for _, run := range decide.Expired(runs, p.stack.Spec.History) {
		if err == nil && run.DeletionTimestamp == nil && run.Name != p.status.CurrentRun {
			err = p.discard(ctx, run.Name, &v1alpha1.Run{})
		}
	}
	if before.Recovery != nil && p.status.Recovery == nil {
		for _, name := range before.Recovery.RescuedSecrets {
			err = errors.Join(err, p.discard(ctx, name, &corev1.Secret{}))
		}
	}
	return err
}

// releaseRun deletes what a Run needed while it was under way, and then drops its finalizer.
func (p *stackPass) releaseRun(ctx context.Context, cached *v1alpha1.Run) error {
	if !slices.Contains(cached.Finalizers, v1alpha1.Finalizer) {
		return nil
	}
	run := &v1alpha1.Run{}
	if exists, err := p.get(ctx, cached.Name, run); !exists || !slices.Contains(run.Finalizers, v1alpha1.Finalizer) {
		return err
	}
	if job := run.Status.Job; job != "" {
		if !run.Status.Phase.Final() {
			// Its Stack is gone. The runner keeps its rights until it has saved its state.
			seen, err := p.look(ctx, job, run.UID)
			if err != nil {
				return err
			}
			if !seen.Over {
				p.next.within(max(seen.Wait, defaultPollInterval))
				return p.interrupt(ctx, seen)
			}
			if err := p.discard(ctx, job, &batchv1.Job{}); err != nil {
				return err
			}
		}
		if err := errors.Join(p.release(ctx, job, run.UID), p.dropParts(ctx, run)); err != nil {
			return err
		}
	}
	return p.dropFinalizer(ctx, run)
}

func (p *stackPass) dropParts(ctx context.Context, run *v1alpha1.Run) error {
	if plan := run.Status.Plan; plan != nil && plan.ConfigMapName != "" {
		if err := p.discard(ctx, plan.ConfigMapName, &corev1.ConfigMap{}); err != nil {
			return err
		}
	}
	if run.Status.Phase == v1alpha1.PhaseSucceeded && run.Status.Job == jobName(run, protocol.StepPlan) {
		return nil // It stored nothing.
	}
	return p.discardParts(ctx, protocol.Parts{Run: run.Name, Kind: protocol.PlanParts}, protocol.Parts{Run: run.Name, Kind: protocol.StateParts})
}

func (s scope) discardParts(ctx context.Context, all ...protocol.Parts) error {
	for _, parts := range all {
		for _, name := range parts.Names() {
			if existed, err := s.remove(ctx, name, &corev1.ConfigMap{}); err != nil {
				return err
			} else if !existed {
				break
			}
		}
	}
	return nil
}
