package v1alpha1

// Labels on the objects that the controller makes.
const (
	LabelStack   = "yuba.dev/stack"
	LabelRun     = "yuba.dev/run"
	LabelProject = "yuba.dev/project"
	LabelChange  = "yuba.dev/change"
	// LabelStackUID tells a Stack's Runs from those of an earlier Stack of the same name.
	LabelStackUID = "yuba.dev/stack-uid"
	// LabelVanished is "true" on a Project's Stack whose folder is no longer in git.
	LabelVanished = "yuba.dev/vanished"
	// LabelOutputsOf names the Stack whose outputs may be written to a Secret.
	LabelOutputsOf = "yuba.dev/outputs-of"
)

// Annotations that users set.
const (
	// AnnotationRerun makes a Stack or a Project run again whenever its value changes.
	AnnotationRerun = "yuba.dev/rerun"
	// AnnotationHolderEnded gives the id of a lock, or the name of a runner's pod, whose holder the user knows to have ended.
	AnnotationHolderEnded = "yuba.dev/holder-ended"
)

// AnnotationAffectedBy is set by a Project on its Stacks: the last commit that affected the Stack.
const AnnotationAffectedBy = "yuba.dev/affected-by"

// More annotations of Stacks that yuba itself sets.
const (
	// AnnotationSuspendedByProject is "true" while spec.suspend is the Project's doing, and "false" while it is the user's.
	AnnotationSuspendedByProject = "yuba.dev/suspended-by-project"
	// AnnotationMayReplace names the vanished Stacks that had resources when this one appeared.
	AnnotationMayReplace = "yuba.dev/may-replace"
	// AnnotationChangedUpstream names the last Change that may have altered what the Stack reads outside its inputs, and ended without applying it.
	AnnotationChangedUpstream = "yuba.dev/changed-upstream"
	// AnnotationProjectDeletionPolicy is the template's deletionPolicy as a vanished Stack last saw it.
	AnnotationProjectDeletionPolicy = "yuba.dev/project-deletion-policy"
	// AnnotationState is a digest of where the repository says that the Stack's state is.
	AnnotationState = "yuba.dev/state"
	// AnnotationCommand names the Secret of a command that waits to run on the Stack's state.
	AnnotationCommand = "yuba.dev/command"
)

// PlanTextKey holds the plan's text in a ConfigMap that an older yuba made.
const PlanTextKey = "plan.txt"

// Finalizer holds an object until the controller is done with it.
const Finalizer = "yuba.dev/finalizer"

// Condition types.
const (
	// ConditionReady is true when the present inputs have been applied.
	ConditionReady = "Ready"
	// ConditionReconciling is there, and true, while the controller is working towards Ready.
	ConditionReconciling = "Reconciling"
	// ConditionStalled is there, and true, when nothing will happen until someone acts.
	ConditionStalled = "Stalled"
	// ConditionDrifted is true when the last drift check found changes that are not applied yet.
	ConditionDrifted = "Drifted"
	// ConditionStateAtRisk is there, and true, when the backend's state may lack what an apply did.
	ConditionStateAtRisk = "StateAtRisk"
	// ConditionStacksVanished is there, and true, when a Project has Stacks that are no longer in git.
	ConditionStacksVanished = "StacksVanished"
	// ConditionSucceeded is the outcome of a Run or Change, and unknown until it ends.
	ConditionSucceeded = "Succeeded"
)

// Reasons of conditions and events.
const (
	ReasonApplied            = "Applied"
	ReasonNoChanges          = "NoChanges"
	ReasonErrorIgnored       = "ErrorIgnored"
	ReasonDestroyed          = "Destroyed"
	ReasonOrphaned           = "Orphaned"
	ReasonQueued             = "Queued"
	ReasonPlanning           = "Planning"
	ReasonAwaitingApproval   = "AwaitingApproval"
	ReasonApplying           = "Applying"
	ReasonSuperseded         = "Superseded"
	ReasonRejected           = "Rejected"
	ReasonPlanned            = "Planned"
	ReasonPolicyDenied       = "PolicyDenied"
	ReasonBeyondReview       = "BeyondReview"
	ReasonChangePending      = "ChangePending"
	ReasonSuspended          = "Suspended"
	ReasonRunFailed          = "RunFailed"
	ReasonInterrupted        = "Interrupted"
	ReasonRunnerLost         = "RunnerLost"
	ReasonNotStarted         = "NotStarted"
	ReasonStateLocked        = "StateLocked"
	ReasonStateRescued       = "StateRescued"
	ReasonInputMissing       = "InputMissing"
	ReasonInvalidSpec        = "InvalidSpec"
	ReasonResolvingSource    = "ResolvingSource"
	ReasonSourceUnavailable  = "SourceUnavailable"
	ReasonDependencyNotReady = "DependencyNotReady"
	ReasonDependencyCycle    = "DependencyCycle"
	ReasonDependentsRemain   = "DependentsRemain"
	ReasonOutputsNotWritten  = "OutputsNotWritten"
	ReasonDriftDetected      = "DriftDetected"
	ReasonDriftCorrected     = "DriftCorrected"
	ReasonNoDrift            = "NoDrift"
	ReasonDiscovering        = "Discovering"
	ReasonDiscoveryFailed    = "DiscoveryFailed"
	ReasonStacksNotReady     = "StacksNotReady"
	ReasonStackVanished      = "StackVanished"
	ReasonDeleting           = "Deleting"
	ReasonDestroyBlocked     = "DestroyBlocked"
	ReasonNotDestroyed       = "NotDestroyed"
)
