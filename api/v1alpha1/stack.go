package v1alpha1

import (
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Stack is one root module that the controller keeps applied.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=yuba
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Approval",type=string,JSONPath=`.spec.approval`
// +kubebuilder:printcolumn:name="Last run",type=string,JSONPath=`.status.lastRun.name`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.appliedRevision`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name must have at most 63 characters"
type Stack struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec StackSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status StackStatus `json:"status,omitzero"`
}

// StackSpec is what should be applied, and how.
type StackSpec struct {
	// Source says where the code comes from.
	Source Source `json:"source"`
	// GitCredentials open git hosts, for the source and for the modules that it uses.
	// +optional
	// +listType=map
	// +listMapKey=host
	// +kubebuilder:validation:MaxItems=16
	GitCredentials []GitCredential `json:"gitCredentials,omitempty"`
	// DependsOn names Stacks that must be Ready before this one runs, and that are destroyed after it.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=512
	DependsOn []Dependency `json:"dependsOn,omitempty"`
	// Outputs says where the outputs are published.
	// +optional
	Outputs *Outputs `json:"outputs,omitempty"`
	// Suspend starts no new Job. One that is running finishes, and deletion goes ahead.
	// +optional
	Suspend bool `json:"suspend,omitempty"`

	Settings `json:",inline"`
}

// Dependency names another Stack in the same namespace.
type Dependency struct {
	// Name is the Stack's name.
	Name ObjectName `json:"name"`
	// Path is that Stack's folder in this one's source. Terragrunt dependency blocks that point
	// there get its outputs.
	// +optional
	Path RelativePath `json:"path,omitempty"`
	// Outputs are the only ones whose change starts a Run. Without any, all are.
	// +optional
	// +listType=set
	Outputs []string `json:"outputs,omitempty"`
}

// Outputs says where outputs are published. Other Stacks can read all of them regardless.
type Outputs struct {
	// SecretName is a Secret to write, with a key for each output: strings as they are, the rest as JSON.
	// +optional
	SecretName ObjectName `json:"secretName,omitempty"`
	// Include publishes only these outputs.
	// +optional
	// +listType=set
	Include []string `json:"include,omitempty"`
	// Omit leaves these outputs out.
	// +optional
	// +listType=set
	Omit []string `json:"omit,omitempty"`
	// ToStatus copies the outputs that are not sensitive to status.outputs.
	// +optional
	ToStatus bool `json:"toStatus,omitempty"`
}

// StackStatus is what the controller knows of a Stack.
type StackStatus struct {
	// ObservedGeneration is the generation that the conditions speak of.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are Ready, Reconciling, Stalled, Drifted and StateAtRisk.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// CurrentRun is the Run that has not ended yet.
	// +optional
	CurrentRun string `json:"currentRun,omitempty"`
	// Inputs is how the Stack stands with its present inputs.
	// +optional
	Inputs *InputsStatus `json:"inputs,omitempty"`
	// Order is what the Project's current Change asks of this Stack.
	// +optional
	Order *Order `json:"order,omitempty"`
	// Command is the Job that is under way for `yuba state --stack` and its like.
	// +optional
	Command *Command `json:"command,omitempty"`
	// LastRun is the Run that ended last.
	// +optional
	LastRun *RunRecord `json:"lastRun,omitempty"`
	// RunCount is the number in the newest Run's name.
	// +optional
	RunCount int64 `json:"runCount,omitempty"`
	// Failures counts the Runs that have failed in a row on the same inputs.
	// +optional
	Failures int32 `json:"failures,omitempty"`
	// AppliedRevision is the commit or module version of the last Run that began to apply.
	// +optional
	AppliedRevision string `json:"appliedRevision,omitempty"`
	// State describes the state as the last apply left it. It is absent until an apply has begun.
	// +optional
	State *StateRecord `json:"state,omitempty"`
	// FoundResources counts the resources that a plan found in the state, until an apply has begun.
	// +optional
	FoundResources int32 `json:"foundResources,omitempty"`
	// Recovery is there from an apply that may have lost state until the next approved one.
	// +optional
	Recovery *Recovery `json:"recovery,omitempty"`
	// EndedPods are runners that failed and are known to have ended. A lock that one holds is broken.
	// +optional
	// +listType=atomic
	EndedPods []string `json:"endedPods,omitempty"`
	// Outputs are those that spec.outputs.toStatus asks for.
	// +optional
	Outputs map[string]apiextensionsv1.JSON `json:"outputs,omitempty"`
	// OutputsSecret is the Secret in which the outputs were last published.
	// +optional
	OutputsSecret string `json:"outputsSecret,omitempty"`
}

// InputsStatus tells a Project whether a Stack needs a Change.
type InputsStatus struct {
	// Digest identifies the inputs, with the outputs that the dependencies have now.
	// +optional
	Digest string `json:"digest,omitempty"`
	// For identifies the spec and the annotations that were looked at.
	For string `json:"for"`
	// Pending says that the inputs are not applied.
	// +optional
	Pending bool `json:"pending,omitempty"`
	// Held says why no Run can start.
	// +optional
	Held string `json:"held,omitempty"`
}

// RunRecord is the outcome of a Run, which outlives the Run itself.
type RunRecord struct {
	Name      string    `json:"name"`
	Operation Operation `json:"operation"`
	Phase     Phase     `json:"phase"`
	// +optional
	Reason string `json:"reason,omitempty"`
	// +optional
	Message string `json:"message,omitempty"`
	// InputsDigest identifies everything that the Run was given.
	InputsDigest string      `json:"inputsDigest"`
	FinishedAt   metav1.Time `json:"finishedAt"`
	// StillApplied identifies the inputs that stay applied, when the Run was a drift check that changed nothing.
	// +optional
	StillApplied string `json:"stillApplied,omitempty"`
}

// Command is one tofu command that a person had run on a Stack's state.
type Command struct {
	// Name is that of its Job, and of the Secret that holds its arguments and its result.
	Name string `json:"name"`
	// +optional
	Finished bool `json:"finished,omitempty"`
}

// StateRecord identifies a state.
type StateRecord struct {
	// +optional
	Lineage string `json:"lineage,omitempty"`
	// +optional
	Serial int64 `json:"serial,omitempty"`
	// Resources counts the managed resource instances.
	// +optional
	Resources int32 `json:"resources,omitempty"`
	// SecretName is the Secret that holds the state, when the controller keeps it in one.
	// +optional
	SecretName string `json:"secretName,omitempty"`
}

// Recovery describes an apply whose work the backend's state may lack.
type Recovery struct {
	// Run is the Run that was applying.
	Run string `json:"run"`
	// Pod was its runner.
	// +optional
	Pod string `json:"pod,omitempty"`
	// Unrecorded are the planned changes that may have been made without reaching the state.
	// +optional
	// +listType=atomic
	Unrecorded []Change `json:"unrecorded,omitempty"`
	// UnrecordedOmitted counts those that are left out of the list for its length.
	// +optional
	UnrecordedOmitted int32 `json:"unrecordedOmitted,omitempty"`
	// RescuedSecrets hold, in order, the parts of a gzipped state that the backend did not take.
	// +optional
	// +listType=atomic
	RescuedSecrets []string `json:"rescuedSecrets,omitempty"`
}

// StackList is a list of Stacks.
//
// +kubebuilder:object:root=true
type StackList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Stack `json:"items"`
}
