package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// KindChange is the kind of a ProjectChange. The Go type Change is what a plan does to one resource instance.
const KindChange = "Change"

// ProjectChange is one commit of a Project, with the plan of all the stacks that it affects.
// The controller makes it; users only approve or reject it.
//
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:resource:path=changes,singular=change,categories=yuba
// +kubebuilder:selectablefield:JSONPath=`.spec.project`
// +kubebuilder:selectablefield:JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Project",type=string,JSONPath=`.spec.project`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Plan",type=string,JSONPath=`.status.summary`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Revision",type=string,JSONPath=`.spec.revision`,priority=1
// +kubebuilder:printcolumn:name="Digest",type=string,JSONPath=`.status.digest`,priority=1
// +kubebuilder:validation:XValidation:rule="(has(self.spec.approvals) ? size(self.spec.approvals) : 0) == (has(oldSelf.spec.approvals) ? size(oldSelf.spec.approvals) : 0) && has(self.spec.rejection) == has(oldSelf.spec.rejection) || has(oldSelf.status) && has(oldSelf.status.phase) && oldSelf.status.phase == 'AwaitingApproval' && !has(oldSelf.spec.rejection)",message="this Change is not awaiting approval"
// +kubebuilder:validation:XValidation:rule="(!has(self.spec.approvals) || self.spec.approvals.all(a, has(oldSelf.status) && has(oldSelf.status.digest) && a.digest == oldSelf.status.digest)) && (!has(self.spec.rejection) || has(oldSelf.status) && has(oldSelf.status.digest) && self.spec.rejection.digest == oldSelf.status.digest)",message="that is not the digest of this Change's plan"
type ProjectChange struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ChangeSpec `json:"spec"`
	// +optional
	Status ChangeStatus `json:"status,omitzero"`
}

// ChangeSpec is fixed, except that decisions can be added.
//
// +kubebuilder:validation:XValidation:rule="self.project == oldSelf.project && self.revision == oldSelf.revision && self.approval == oldSelf.approval && self.requiredApprovals == oldSelf.requiredApprovals && has(self.pullRequest) == has(oldSelf.pullRequest) && (!has(self.pullRequest) || self.pullRequest == oldSelf.pullRequest)",message="only approvals and rejection can be set"
// +kubebuilder:validation:XValidation:rule="!has(self.pullRequest) || !has(self.approvals) && !has(self.rejection)",message="the Change of a pull request is only a plan"
type ChangeSpec struct {
	// Project is the Project's name.
	// +kubebuilder:validation:MaxLength=63
	Project string `json:"project"`
	// Revision is the commit: that of the Project's branch, or the head of a pull request.
	// +kubebuilder:validation:MaxLength=128
	Revision string `json:"revision"`
	// PullRequest makes this a plan of Revision as merged into a base. Such a Change is never applied.
	// +optional
	PullRequest *ChangePullRequest `json:"pullRequest,omitempty"`
	// Approval is the policy that holds for this Change.
	// +optional
	// +kubebuilder:default=Manual
	Approval Approval `json:"approval,omitempty"`
	// RequiredApprovals is how many different people must approve, if the policy asks for approval.
	// +optional
	// +kubebuilder:default=1
	RequiredApprovals int32 `json:"requiredApprovals,omitempty"`

	Decisions `json:",inline"`
}

// ChangePullRequest is the pull request whose head a Change plans.
type ChangePullRequest struct {
	Number int64 `json:"number"`
	// Base is the commit into which the head is merged, and with which the result is compared.
	// +kubebuilder:validation:MaxLength=128
	Base string `json:"base"`
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	URL string `json:"url,omitempty"`
	// +optional
	// +kubebuilder:validation:MaxLength=1024
	Title string `json:"title,omitempty"`
	// +optional
	// +kubebuilder:validation:MaxLength=256
	Author string `json:"author,omitempty"`
}

// Decisions are what people have said of a plan. None can be changed or taken back.
//
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.approvals) || has(self.approvals) && oldSelf.approvals.all(old, self.approvals.exists(a, a.user == old.user && a.digest == old.digest))",message="an approval cannot be changed or taken back; reject the plan to stop it"
// +kubebuilder:validation:XValidation:rule="!has(oldSelf.rejection) || has(self.rejection) && self.rejection == oldSelf.rejection",message="a rejection cannot be changed or taken back"
type Decisions struct {
	// Approvals has one entry for each person who has approved.
	// +optional
	// +listType=map
	// +listMapKey=user
	// +kubebuilder:validation:MaxItems=16
	Approvals []Decision `json:"approvals,omitempty"`
	// Rejection declines the plan.
	// +optional
	Rejection *Decision `json:"rejection,omitempty"`
}

// Decision is one person's word on one plan.
type Decision struct {
	// User is the name that `kubectl auth whoami` gives. An admission policy refuses any other.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	User string `json:"user"`
	// Digest is that of the plan.
	// +kubebuilder:validation:MaxLength=128
	Digest string `json:"digest"`
}

// ChangePhase is how far a Change has come.
//
// +kubebuilder:validation:Enum=Planning;AwaitingApproval;Applying;Succeeded;Planned;Failed;Rejected;Superseded
type ChangePhase string

// The phases. All from ChangeSucceeded on are final.
const (
	ChangePlanning         ChangePhase = "Planning"
	ChangeAwaitingApproval ChangePhase = "AwaitingApproval"
	ChangeApplying         ChangePhase = "Applying"
	ChangeSucceeded        ChangePhase = "Succeeded"
	// ChangePlanned ends the Change of a pull request whose stacks were all planned, and passed the policy.
	ChangePlanned    ChangePhase = "Planned"
	ChangeFailed     ChangePhase = "Failed"
	ChangeRejected   ChangePhase = "Rejected"
	ChangeSuperseded ChangePhase = "Superseded"
)

// Final reports whether a Change in this phase has ended.
func (p ChangePhase) Final() bool {
	return p != "" && p != ChangePlanning && p != ChangeAwaitingApproval && p != ChangeApplying
}

// ChangeStatus is how a Change is going.
type ChangeStatus struct {
	// Phase is how far the Change has come.
	// +optional
	Phase ChangePhase `json:"phase,omitempty"`
	// Conditions holds Succeeded, whose reason and message explain the phase.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Digest covers the commit and every stack's plan. It is there once all are planned, and never changes.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	Digest string `json:"digest,omitempty"`
	// Summary is the counts of all stacks in a few words.
	// +optional
	Summary string `json:"summary,omitempty"`
	// Stacks are those that the Change takes, each after those that it depends on.
	// +optional
	// +listType=atomic
	Stacks []ChangeStack `json:"stacks,omitempty"`
	// Removed are the folders of the Project's stacks that this commit lacks. A Change destroys none of them.
	// +optional
	// +listType=atomic
	Removed []string `json:"removed,omitempty"`
	// ForgeApprovals are reviews of a pull request that count as approvals. They are counted apart from
	// spec.approvals, since one person may be in both under two names.
	// +optional
	// +listType=atomic
	ForgeApprovals []Decision `json:"forgeApprovals,omitempty"`
	// ApprovedAt is when the apply was allowed, by people or by the policy.
	// +optional
	ApprovedAt *metav1.Time `json:"approvedAt,omitempty"`
	// +optional
	FinishedAt *metav1.Time `json:"finishedAt,omitempty"`
}

// StackPhase is how far one stack of a Change has come.
//
// +kubebuilder:validation:Enum=Pending;Planning;Planned;Applying;Applied;NoChanges;Unaffected;Denied;Failed;Skipped
type StackPhase string

// The phases of a stack in a Change.
const (
	StackPending  StackPhase = "Pending"
	StackPlanning StackPhase = "Planning"
	// StackPlanned has a plan that has not been applied.
	StackPlanned   StackPhase = "Planned"
	StackApplying  StackPhase = "Applying"
	StackApplied   StackPhase = "Applied"
	StackNoChanges StackPhase = "NoChanges"
	// StackUnaffected is downstream of a changed stack, and needed no plan: nothing that it reads changes.
	StackUnaffected StackPhase = "Unaffected"
	// StackDenied has a plan that failed a policy command.
	StackDenied StackPhase = "Denied"
	StackFailed StackPhase = "Failed"
	// StackSkipped depends on a stack that failed.
	StackSkipped StackPhase = "Skipped"
)

// ChangeStack is one stack of a Change.
type ChangeStack struct {
	// Name is the Stack's name, and Path its folder from the top of the repository.
	Name string `json:"name"`
	Path string `json:"path"`
	// Needs are the stacks of this Change that come first.
	// +optional
	// +listType=atomic
	Needs []Need `json:"needs,omitempty"`
	// Conditional marks a stack that is planned only if something that it reads may change.
	// +optional
	Conditional bool `json:"conditional,omitempty"`
	// ReadsOutside marks a stack that may read what those upstream write, other than through outputs.
	// +optional
	ReadsOutside bool `json:"readsOutside,omitempty"`
	// Phase is how far the stack has come, and Message why it failed or was skipped.
	Phase StackPhase `json:"phase"`
	// +optional
	Message string `json:"message,omitempty"`
	// Run is the Stack's Run, and Job the newest Job. The Change of a pull request has no Runs.
	// +optional
	Run string `json:"run,omitempty"`
	// +optional
	Job string `json:"job,omitempty"`
	// Attempt counts the plans that were made again because their pod was lost.
	// +optional
	Attempt int32 `json:"attempt,omitempty"`
	// InputsDigest identifies what the stack was planned with.
	// +optional
	InputsDigest string `json:"inputsDigest,omitempty"`
	// Plan is the reviewed plan. It lists only a few destructive changes; the PlanText that it names has all.
	// +optional
	Plan *Plan `json:"plan,omitempty"`
	// Planning and Applying are how the two steps ended. The controller takes the rollout up from them.
	// +optional
	Planning *StepResult `json:"planning,omitempty"`
	// +optional
	Applying *StepResult `json:"applying,omitempty"`
}

// Need is a stack that comes before another.
type Need struct {
	Name string `json:"name"`
	// Outputs are those that the later stack reads. An empty name stands for all.
	// +optional
	// +listType=atomic
	Outputs []string `json:"outputs,omitempty"`
}

// StepResult is how the plan or the apply of one stack ended.
type StepResult struct {
	// Reason and Error say why it failed.
	// +optional
	Reason string `json:"reason,omitempty"`
	// +optional
	Error string `json:"error,omitempty"`
	// Applied says that the stack is applied. A plan is, at once, if it needs no review.
	// +optional
	Applied bool `json:"applied,omitempty"`
	// Changes says that the stack changes anything, and Outputs names those that may change. An empty name stands for all.
	// +optional
	Changes bool `json:"changes,omitempty"`
	// +optional
	// +listType=atomic
	Outputs []string `json:"outputs,omitempty"`
	// ReadsOutside says that the plan read more than its inputs.
	// +optional
	ReadsOutside bool `json:"readsOutside,omitempty"`
	// Unforeseen says that the apply may have changed what no plan downstream could foresee, or that a stack with resources was deferred.
	// +optional
	Unforeseen bool `json:"unforeseen,omitempty"`
}

// Order is what a Change asks of one of its Stacks.
type Order struct {
	// Change is the Change's name.
	Change string `json:"change"`
	// Attempt tells a plan that is asked for again from the one before it.
	// +optional
	Attempt int32 `json:"attempt,omitempty"`
	// Run carries the order out. The Stack names it.
	// +optional
	Run string `json:"run,omitempty"`
	// Upstream are the plans of the dependencies that are yet to be applied.
	// +optional
	// +listType=atomic
	Upstream []UpstreamPlan `json:"upstream,omitempty"`
	// After names the nearest stacks upstream that have changes to apply first.
	// +optional
	// +listType=atomic
	After []string `json:"after,omitempty"`
	// ApprovedDigest lets the Run apply the plan that has this digest.
	// +optional
	ApprovedDigest string `json:"approvedDigest,omitempty"`
	// PlanAgain has the apply make a new plan first, and hold it to the approved one.
	// +optional
	PlanAgain bool `json:"planAgain,omitempty"`
}

// UpstreamPlan is the plan of a dependency.
type UpstreamPlan struct {
	// Path is the dependency's folder, and Name is its plan's textName.
	Path string `json:"path"`
	Name string `json:"name"`
}

// ProjectChangeList is a list of Changes.
//
// +kubebuilder:object:root=true
type ProjectChangeList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ProjectChange `json:"items"`
}
