package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Run is one execution of a Stack at one revision. The controller makes it; users only approve or reject it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:categories=yuba
// +kubebuilder:selectablefield:JSONPath=`.spec.stack`
// +kubebuilder:selectablefield:JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Stack",type=string,JSONPath=`.spec.stack`
// +kubebuilder:printcolumn:name="Operation",type=string,JSONPath=`.spec.operation`
// +kubebuilder:printcolumn:name="Trigger",type=string,JSONPath=`.spec.trigger`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Plan",type=string,JSONPath=`.status.plan.summary`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.spec.revision`,priority=1
// +kubebuilder:printcolumn:name="Digest",type=string,JSONPath=`.status.plan.digest`,priority=1
// +kubebuilder:validation:XValidation:rule="!has(self.spec.approvedDigest) || has(oldSelf.spec.approvedDigest) || (has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'AwaitingApproval')",message="this Run is not awaiting approval"
// +kubebuilder:validation:XValidation:rule="!has(self.spec.approvedDigest) || has(oldSelf.spec.approvedDigest) || (has(oldSelf.status) && has(oldSelf.status.plan) && oldSelf.status.plan.digest == self.spec.approvedDigest)",message="approvedDigest is not the digest of this Run's plan"
// +kubebuilder:validation:XValidation:rule="(has(self.spec.approvals) ? size(self.spec.approvals) : 0) == (has(oldSelf.spec.approvals) ? size(oldSelf.spec.approvals) : 0) && has(self.spec.rejection) == has(oldSelf.spec.rejection) || has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'AwaitingApproval' && !has(oldSelf.spec.rejection)",message="this Run is not awaiting a decision"
// +kubebuilder:validation:XValidation:rule="(!has(self.spec.approvals) || self.spec.approvals.all(a, has(oldSelf.status) && has(oldSelf.status.plan) && a.digest == oldSelf.status.plan.digest)) && (!has(self.spec.rejection) || has(oldSelf.status) && has(oldSelf.status.plan) && self.spec.rejection.digest == oldSelf.status.plan.digest)",message="that is not the digest of this Run's plan"
type Run struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec RunSpec `json:"spec"`
	// +optional
	Status RunStatus `json:"status,omitzero"`
}

// RunSpec is fixed, except that decisions can be added.
//
// +kubebuilder:validation:XValidation:rule="self.stack == oldSelf.stack && self.operation == oldSelf.operation && self.trigger == oldSelf.trigger && self.inputsDigest == oldSelf.inputsDigest && self.approval == oldSelf.approval && has(self.revision) == has(oldSelf.revision) && (!has(self.revision) || self.revision == oldSelf.revision)",message="only approvedDigest can be set"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.approvedDigest) || (has(self.approvedDigest) && self.approvedDigest == oldSelf.approvedDigest)",message="an approval cannot be changed; delete the Run to stop it"
// +kubebuilder:validation:XValidation:rule="has(self.change) == has(oldSelf.change) && (!has(self.change) || self.change == oldSelf.change) && (has(self.attempt) ? self.attempt : 0) == (has(oldSelf.attempt) ? oldSelf.attempt : 0) && (has(self.requiredApprovals) ? self.requiredApprovals : 0) == (has(oldSelf.requiredApprovals) ? oldSelf.requiredApprovals : 0)",message="only a decision can be set"
// +kubebuilder:validation:XValidation:rule="!has(self.change) || !has(self.approvedDigest) && !has(self.approvals) && !has(self.rejection)",message="this Run is part of a Change, and is decided with it: run `yuba approve PROJECT`"
// +kubebuilder:validation:XValidation:rule="!has(self.approvedDigest) || !has(self.requiredApprovals) || self.requiredApprovals < 2",message="this Run needs several people, and approvedDigest names nobody: run `yuba approve`"
type RunSpec struct {
	// Stack is the Stack's name.
	// +kubebuilder:validation:MaxLength=63
	Stack string `json:"stack"`
	// Operation is Apply or Destroy.
	Operation Operation `json:"operation"`
	// Trigger is why the Run was made.
	Trigger Trigger `json:"trigger"`
	// Revision is the commit or module version, for a source that has one.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Revision string `json:"revision,omitempty"`
	// InputsDigest identifies everything that the Run is given. It is keyed, so it reveals no secret.
	// +kubebuilder:validation:MaxLength=128
	InputsDigest string `json:"inputsDigest"`
	// Approval is the policy that holds for this Run.
	Approval Approval `json:"approval"`
	// RequiredApprovals is how many different people must approve. The default is 1.
	// +optional
	RequiredApprovals int32 `json:"requiredApprovals,omitempty"`
	// Change is the Change that this Run is part of, and is approved with. Attempt is that of its order.
	// +optional
	// +kubebuilder:validation:MaxLength=63
	Change string `json:"change,omitempty"`
	// +optional
	Attempt int32 `json:"attempt,omitempty"`
	// ApprovedDigest approves the plan that has this digest, without a record of who did. See status.plan.digest.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	ApprovedDigest string `json:"approvedDigest,omitempty"`

	Decisions `json:",inline"`
}

// Operation is what a Run does.
//
// +kubebuilder:validation:Enum=Apply;Destroy
type Operation string

// The operations.
const (
	OperationApply   Operation = "Apply"
	OperationDestroy Operation = "Destroy"
)

// Trigger is why a Run was made.
//
// +kubebuilder:validation:Enum=Change;Drift;Retry;Deletion
type Trigger string

// The triggers.
const (
	TriggerChange   Trigger = "Change"
	TriggerDrift    Trigger = "Drift"
	TriggerRetry    Trigger = "Retry"
	TriggerDeletion Trigger = "Deletion"
)

// Phase is how far a Run has come.
//
// +kubebuilder:validation:Enum=Pending;Planning;AwaitingApproval;Applying;Succeeded;Failed;Superseded
type Phase string

// The phases. The last three are final.
const (
	PhasePending          Phase = "Pending"
	PhasePlanning         Phase = "Planning"
	PhaseAwaitingApproval Phase = "AwaitingApproval"
	PhaseApplying         Phase = "Applying"
	PhaseSucceeded        Phase = "Succeeded"
	PhaseFailed           Phase = "Failed"
	PhaseSuperseded       Phase = "Superseded"
)

// Final reports whether a Run in this phase has ended.
func (p Phase) Final() bool { return p == PhaseSucceeded || p == PhaseFailed || p == PhaseSuperseded }

// RunStatus is how a Run is going.
type RunStatus struct {
	// Phase is how far the Run has come.
	// +optional
	Phase Phase `json:"phase,omitempty"`
	// Conditions holds Succeeded, whose reason and message explain the phase.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Plan is there once the plan has been made.
	// +optional
	Plan *Plan `json:"plan,omitempty"`
	// InputsDigest identifies what the newest Job was given. In a Change, that moves on as dependencies are applied.
	// +optional
	InputsDigest string `json:"inputsDigest,omitempty"`
	// Effect is what the plan, and then the apply, means for the stacks downstream.
	// +optional
	Effect *StepResult `json:"effect,omitempty"`
	// Job is the Run's newest Job.
	// +optional
	Job string `json:"job,omitempty"`
	// Pod is that Job's pod.
	// +optional
	Pod string `json:"pod,omitempty"`
	// PodEnded is set once the kubelet has reported the end of that pod's runner.
	// +optional
	PodEnded bool `json:"podEnded,omitempty"`
	// +optional
	StartedAt *metav1.Time `json:"startedAt,omitempty"`
	// PlannedAt is when the plan began to await approval.
	// +optional
	PlannedAt *metav1.Time `json:"plannedAt,omitempty"`
	// +optional
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
}

// Plan summarises a saved plan.
type Plan struct {
	// Digest covers the plan file and the files that go with it. An approval names it.
	// +kubebuilder:validation:MaxLength=128
	Digest string `json:"digest"`
	// Summary is the counts in a few words.
	Summary string `json:"summary"`
	// Add, Change and Destroy count resource instances as tofu does: a replacement adds one and destroys one.
	Add     int32 `json:"add"`
	Change  int32 `json:"change"`
	Destroy int32 `json:"destroy"`
	// Forget counts the instances that leave the state without being destroyed.
	// +optional
	Forget int32 `json:"forget,omitempty"`
	// HasChanges is also set by a plan that only imports, moves or changes outputs.
	HasChanges bool `json:"hasChanges"`
	// FollowsMoves says that the state has yet to follow moves.hcl.
	// +optional
	FollowsMoves bool `json:"followsMoves,omitempty"`
	// Changes lists the changes, destructive ones first.
	// +optional
	// +listType=atomic
	Changes []Change `json:"changes,omitempty"`
	// ChangesOmitted counts those that are left out of the list for its length.
	// +optional
	ChangesOmitted int32 `json:"changesOmitted,omitempty"`
	// Warning says why this plan needs approval whatever the policy.
	// +optional
	Warning string `json:"warning,omitempty"`
	// Kind is empty for an exact plan. One of another kind is made again before it is applied, and Cause says why.
	// +optional
	Kind PlanKind `json:"kind,omitempty"`
	// +optional
	Cause string `json:"cause,omitempty"`
	// Policy is the verdict of the policy commands, if any ran. The PlanText has what they printed.
	// +optional
	Policy PolicyVerdict `json:"policy,omitempty"`
	// TextName is the PlanText that holds the plan as tofu shows it.
	// +optional
	TextName string `json:"textName,omitempty"`
	// ConfigMapName is where an older yuba kept the text. The controller moves it to a PlanText.
	// +optional
	ConfigMapName string `json:"configMapName,omitempty"`
}

// PlanKind says why a plan is not exact.
//
// +kubebuilder:validation:Enum=Provisional;Mocked;Deferred
type PlanKind string

// The kinds of plan that are not exact.
const (
	// PlanProvisional was made with inputs that are not known until a dependency is applied.
	PlanProvisional PlanKind = "Provisional"
	// PlanMocked was made with mock_outputs.
	PlanMocked PlanKind = "Mocked"
	// PlanDeferred stands for a plan that cannot be made yet.
	PlanDeferred PlanKind = "Deferred"
)

// PolicyVerdict is what the policy commands made of a plan.
//
// +kubebuilder:validation:Enum=Passed;Denied
type PolicyVerdict string

// The verdicts.
const (
	PolicyPassed PolicyVerdict = "Passed"
	PolicyDenied PolicyVerdict = "Denied"
)

// Change is what a plan does to one resource instance.
type Change struct {
	Address string `json:"address"`
	// Actions are tofu's, such as ["delete", "create"].
	// +listType=atomic
	Actions []string `json:"actions"`
}

// RunList is a list of Runs.
//
// +kubebuilder:object:root=true
type RunList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []Run `json:"items"`
}
