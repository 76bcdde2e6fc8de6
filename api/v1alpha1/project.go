package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Project is a git repository of Terragrunt files. The controller keeps a Stack for each stack in it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=yuba
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Stacks",type=integer,JSONPath=`.status.stacks`
// +kubebuilder:printcolumn:name="Applied",type=integer,JSONPath=`.status.readyStacks`
// +kubebuilder:printcolumn:name="Change",type=string,JSONPath=`.status.currentChange`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.status.revision`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="the name must have at most 63 characters"
type Project struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ProjectSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status ProjectStatus `json:"status,omitzero"`
}

// ProjectSpec is where the stacks are, and how they are run.
type ProjectSpec struct {
	// Source is the repository. The stacks are those at and below its path.
	Source ProjectSource `json:"source"`
	// GitCredentials open git hosts, for the source and for the modules that it uses.
	// +optional
	// +listType=map
	// +listMapKey=host
	// +kubebuilder:validation:MaxItems=16
	GitCredentials []GitCredential `json:"gitCredentials,omitempty"`
	// Template is given to every Stack. Its podTemplate also shapes the Job that finds the stacks.
	// +optional
	// +kubebuilder:default={}
	// +kubebuilder:validation:XValidation:rule="!has(self.backend) || self.backend.type == 'kubernetes'",message="one backend for all stacks would mix their states; use remote_state in the repository"
	Template Settings `json:"template,omitzero"`
	// PullRequests has each pull request into the source's branch planned, and told the result.
	// +optional
	PullRequests *PullRequests `json:"pullRequests,omitempty"`
	// Suspend takes no new commit, and suspends every Stack.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// ProjectSource is where a Project's files are.
type ProjectSource struct {
	// Git is a folder of a git repository.
	Git GitSource `json:"git"`
}

// ProjectStatus is what the controller knows of a Project.
type ProjectStatus struct {
	// ObservedGeneration is the generation that the conditions speak of.
	// +optional
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are Ready, Reconciling, Stalled and StacksVanished.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Revision is the commit that the Stacks are at.
	// +optional
	Revision string `json:"revision,omitempty"`
	// Stacks counts the stacks at that commit.
	// +optional
	Stacks int32 `json:"stacks"`
	// ReadyStacks counts those that are Ready.
	// +optional
	ReadyStacks int32 `json:"readyStacks"`
	// Vanished names the Stacks whose folders are no longer in git. They are suspended, never deleted.
	// +optional
	// +listType=atomic
	Vanished []string `json:"vanished,omitempty"`
	// CurrentChange is the Change that has not ended yet, and LastChange the one that ended last.
	// +optional
	CurrentChange string `json:"currentChange,omitempty"`
	// +optional
	LastChange string `json:"lastChange,omitempty"`
	// ChangeCount is the number in the newest Change's name.
	// +optional
	ChangeCount int64 `json:"changeCount,omitempty"`
	// Failures counts the Changes that have failed in a row on the same inputs.
	// +optional
	Failures int32 `json:"failures,omitempty"`
	// Discovery is the newest search for stacks.
	// +optional
	Discovery *Discovery `json:"discovery,omitempty"`
}

// Discovery is one search of a commit for stacks.
type Discovery struct {
	// Job does the search.
	Job string `json:"job"`
	// Number counts the searches so far.
	Number int64 `json:"number"`
	// Revision is the commit that is searched.
	Revision string `json:"revision"`
	// InputsDigest identifies the commit and the settings of the search.
	InputsDigest string `json:"inputsDigest"`
	// +optional
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
	// Error is why the search failed.
	// +optional
	Error string `json:"error,omitempty"`
	// Failures counts the searches that have failed in a row on the same inputs.
	// +optional
	Failures int32 `json:"failures,omitempty"`
}

// ProjectList is a list of Projects.
//
// +kubebuilder:object:root=true
type ProjectList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Project `json:"items"`
}
