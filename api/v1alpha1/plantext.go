package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// PlanText is one stack's plan as tofu shows it. That may give a secret away in an encoding that yuba does not
// know, so it is a resource of its own, which approvers may read and the built-in view role may not.
//
// +kubebuilder:object:root=true
// +kubebuilder:validation:XValidation:rule="self.text == oldSelf.text",message="a plan's text cannot be changed"
type PlanText struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Text has the secrets that yuba knows of hidden.
	// +kubebuilder:validation:MaxLength=1048576
	Text string `json:"text"`
	// Destroys are the changes that delete, replace or forget something.
	// +optional
	// +listType=atomic
	Destroys []Change `json:"destroys,omitempty"`
	// Denial is what the policy commands that failed have printed.
	// +optional
	Denial string `json:"denial,omitempty"`
}

// PlanTextList is a list of PlanTexts.
//
// +kubebuilder:object:root=true
type PlanTextList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []PlanText `json:"items"`
}
