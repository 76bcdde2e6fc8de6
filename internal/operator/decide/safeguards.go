package decide

import (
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
