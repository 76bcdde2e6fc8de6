package operator

import (
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// grantLinked lets a Job read the states to which moves.hcl ties its Stack. Only the apply of a plan
// that showed those moves may write them.
func (s scope) grantLinked(ctx context.Context, job *launch, stack *v1alpha1.Stack, write bool) error {
	links := decide.LinksOf(stack)
	if links == nil {
		return nil
	}
	linked := &protocol.LinkedStates{Folders: slices.Sorted(maps.Keys(links.Present)), Writable: write}
	var err error
	if linked.Present, err = s.reachable(ctx, job, stack, links.Present, write); err == nil {
		linked.Former, err = s.reachable(ctx, job, stack, links.Former, write)
	}
	for _, state := range linked.All() {
		job.rules = append(job.rules, stateRules(state, write)...)
		if !write && job.request.Preview == nil {
			job.rules = append(job.rules, leaseRule(state)) // An apply that was killed may have left its lock there.
		}
	}
	job.request.Linked = linked
	return err
}

// reachable leaves out a Secret that is not the Project's, so that no commit can name its way to another's state.
func (s scope) reachable(ctx context.Context, job *launch, stack *v1alpha1.Stack, links map[string]decide.Link, write bool) (map[string]protocol.StateSecret, error) {
	states := map[string]protocol.StateSecret{}
	for key, link := range links {
		if link.Suffix == "" {
			continue
		}
		state, secret, owner := protocol.StateSecret{Workspace: workspaceOf(&stack.Spec), Suffix: link.Suffix}, &corev1.Secret{}, &v1alpha1.Stack{}
		exists, err := s.get(ctx, state.Name(), secret)
		owned := false
		if name := secret.Labels[v1alpha1.LabelStack]; name != "" {
			owned, err = s.get(ctx, name, owner)
		}
		if err != nil {
			return nil, err
		}
		// A Stack may take over a state that nobody has, which a pull request may not.
		if exists && owner.Labels[v1alpha1.LabelProject] != stack.Labels[v1alpha1.LabelProject] && (owned || job.request.Preview != nil) {
			continue
		}
		if states[key] = state; write {
			labels := state.Labels()
			if link.Stack != "" {
				labels[v1alpha1.LabelStack] = link.Stack
			}
			if err := s.create(ctx, s.emptyState(state, labels), s.lease(state, labels)); err != nil {
				return nil, err
			}
		}
	}
	return states, nil
}
