// Package v1alpha1 holds the Go types of the yuba.dev/v1alpha1 API: Stack, Run, Project, Change and PlanText.
//
// +kubebuilder:object:generate=true
// +groupName=yuba.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "yuba.dev", Version: "v1alpha1"}

// AddToScheme registers this API's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Stack{}, &StackList{}, &Run{}, &RunList{}, &Project{}, &ProjectList{}, &PlanText{}, &PlanTextList{})
	scheme.AddKnownTypeWithName(GroupVersion.WithKind(KindChange), &ProjectChange{})
	scheme.AddKnownTypeWithName(GroupVersion.WithKind(KindChange+"List"), &ProjectChangeList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
