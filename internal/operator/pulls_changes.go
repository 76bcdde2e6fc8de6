package operator

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/api/v1alpha1"
)

// projectChanges is the pulls.Cluster of one Project.
type projectChanges struct {
	scope
	project *v1alpha1.Project
}

func (p projectChanges) Changes(ctx context.Context) ([]v1alpha1.ProjectChange, error) {
	var list v1alpha1.ProjectChangeList
	err := p.api.List(ctx, &list, client.InNamespace(p.namespace), client.MatchingLabels{v1alpha1.LabelProject: p.name})
	return slices.DeleteFunc(list.Items, func(change v1alpha1.ProjectChange) bool { return !metav1.IsControlledBy(&change, p.project) }), err
}

func (p projectChanges) Create(ctx context.Context, change *v1alpha1.ProjectChange) error {
	change.ObjectMeta = p.meta(change.Name, change.Labels)
	change.OwnerReferences = ownerReference("Project", p.project)
	return p.api.Create(ctx, change)
}

func (p projectChanges) Delete(ctx context.Context, change *v1alpha1.ProjectChange) error {
	return p.discard(ctx, change.Name, &v1alpha1.ProjectChange{})
}

func (p projectChanges) deletePreviews(ctx context.Context) error {
	changes, err := p.Changes(ctx)
	for i := range changes {
		if changes[i].Spec.PullRequest != nil && changes[i].DeletionTimestamp == nil {
			err = errors.Join(err, p.Delete(ctx, &changes[i]))
		}
	}
	return err
}

// Text takes one that is gone for empty. The comment then counts its destroys from the Change.
func (p projectChanges) Text(ctx context.Context, name string) (*v1alpha1.PlanText, error) {
	text := &v1alpha1.PlanText{}
	_, err := p.get(ctx, name, text)
	return text, err
}

// Beyond tells no more than the folder. The differences name instances and map keys, which may be secret.
func (p projectChanges) Beyond(ctx context.Context, later, reviewed *v1alpha1.ProjectChange) (paths []string, _ error) {
	for _, stack := range later.Status.Stacks {
		one := *later
		one.Status.Stacks = []v1alpha1.ChangeStack{stack}
		if differences, err := p.beyondReviewed(ctx, &one, reviewed); err != nil {
			return nil, err
		} else if len(differences) > 0 {
			paths = append(paths, stack.Path)
		}
	}
	return paths, nil
}

func (p projectChanges) Link(ctx context.Context, change *v1alpha1.ProjectChange, address string) error {
	linked := change.DeepCopy()
	metav1.SetMetaDataAnnotation(&linked.ObjectMeta, v1alpha1.AnnotationMergedFrom, address)
	return client.IgnoreNotFound(p.api.Patch(ctx, linked, client.MergeFrom(change)))
}

// Approve names the digest that was judged, so it counts for no other plan.
func (p projectChanges) Approve(ctx context.Context, change *v1alpha1.ProjectChange, users []string) error {
	var approvals []v1alpha1.Decision
	for _, user := range users {
		approvals = append(approvals, v1alpha1.Decision{User: user, Digest: change.Status.Digest})
	}
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		fresh := &v1alpha1.ProjectChange{}
		if exists, err := p.get(ctx, change.Name, fresh); !exists || fresh.Status.Phase != v1alpha1.ChangeAwaitingApproval {
			return err
		}
		fresh.Status.ForgeApprovals, change.Status.ForgeApprovals = approvals, approvals
		return p.api.Status().Update(ctx, fresh)
	})
}
