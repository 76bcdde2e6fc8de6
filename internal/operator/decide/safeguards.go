package decide

import (
	"cmp"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
)

// Suspend sets or lifts a Project's suspension of its Stack. One that the user has set stays.
func Suspend(stack *v1alpha1.Stack, byProject bool) {
	// An older yuba wrote no annotation, and let no suspension of the user's stand.
	byUser := stack.Spec.Suspend && stack.Annotations[v1alpha1.AnnotationSuspendedByProject] == "false"
	stack.Spec.Suspend = byUser || byProject
	metav1.SetMetaDataAnnotation(&stack.ObjectMeta, v1alpha1.AnnotationSuspendedByProject, strconv.FormatBool(byProject && !byUser))
}

// Restrict passes the Project's safeguards on to a Stack that does not get its other settings. It relaxes none.
func Restrict(stack *v1alpha1.Stack, project *v1alpha1.Project) {
	spec, template := &stack.Spec, project.Spec.Template.DeepCopy()
	if approval := cmp.Or(template.Approval, v1alpha1.ApprovalManual); spec.Approval == v1alpha1.ApprovalAuto || approval == v1alpha1.ApprovalManual {
		spec.Approval = approval
	}
	spec.RequiredApprovals, spec.Policy = max(spec.RequiredApprovals, template.RequiredApprovals), cmp.Or(template.Policy, spec.Policy)
	// A user may give a vanished Stack its own deletionPolicy, which then holds until the template's changes.
	isOwn := IsVanished(stack) && stack.Annotations[v1alpha1.AnnotationProjectDeletionPolicy] != string(v1alpha1.DeletionDestroy)
	if template.DeletionPolicy == v1alpha1.DeletionOrphan && !isOwn {
		spec.DeletionPolicy = v1alpha1.DeletionOrphan
	}
}
