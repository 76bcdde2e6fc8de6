package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Settings say how a stack is run. A Stack has its own, and a Project gives one set to all its Stacks.
type Settings struct {
	// Variables take precedence over variablesFrom, and both over the code's own .tfvars files.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=512
	Variables []Variable `json:"variables,omitempty"`
	// VariablesFrom makes a variable of each key of a Secret or ConfigMap. Later entries win.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	VariablesFrom []VariablesSource `json:"variablesFrom,omitempty"`
	// Downloads are extra files to put beside the code.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Downloads []Download `json:"downloads,omitempty"`
	// Backend replaces the backend in the code. With neither, state is kept in a Secret.
	// +optional
	Backend *Backend `json:"backend,omitempty"`
	// Approval says which plans wait for a person.
	// +optional
	// +kubebuilder:default=Manual
	Approval Approval `json:"approval,omitempty"`
	// RequiredApprovals is how many different people must approve a plan that waits. The default is 1.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=16
	RequiredApprovals int32 `json:"requiredApprovals,omitempty"`
	// Policy is the commands that every plan with changes must pass.
	// +optional
	Policy *Policy `json:"policy,omitempty"`
	// DriftInterval is the time from the end of one Run to the next drift check. Without it there are none.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,3})?(s|m|h)){1,3}$`
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be at least 1s"
	DriftInterval *metav1.Duration `json:"driftInterval,omitempty"`
	// Timeout is how long one Job may take before tofu is interrupted. Without it there is no limit.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,3})?(s|m|h)){1,3}$`
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be at least 1s"
	Timeout *metav1.Duration `json:"timeout,omitempty"`
	// Scripts run before and after tofu's steps, in the order given. One that fails fails the Run.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	Scripts []Script `json:"scripts,omitempty"`
	// PodTemplate shapes the runner's pod.
	// +optional
	PodTemplate *PodTemplate `json:"podTemplate,omitempty"`
	// History says how many finished Runs are kept, with their Jobs and logs.
	// +optional
	History *History `json:"history,omitempty"`
	// DeletionPolicy says what deleting the Stack does to its infrastructure.
	// +optional
	// +kubebuilder:default=Orphan
	DeletionPolicy DeletionPolicy `json:"deletionPolicy,omitempty"`
}

// Approval says which plans wait for a person. A plan without changes does not.
//
// +kubebuilder:validation:Enum=Manual;Auto;NonDestructive
type Approval string

// The approval policies.
const (
	ApprovalManual Approval = "Manual"
	ApprovalAuto   Approval = "Auto"
	// ApprovalNonDestructive waits only for a plan that deletes, replaces or forgets something.
	ApprovalNonDestructive Approval = "NonDestructive"
)

// Policy is what `--policy` is on the command line. No approval overrides it.
type Policy struct {
	// Commands run in a shell, with a plan's JSON on standard input. Any status but 0 denies.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=16
	// +kubebuilder:validation:items:MinLength=1
	Commands []string `json:"commands"`
	// ConfigMapRef has a file for each key. The commands start in a folder with those files, and none of the source's.
	// +optional
	ConfigMapRef *Reference `json:"configMapRef,omitempty"`
}

// DeletionPolicy says what deleting a Stack does.
//
// +kubebuilder:validation:Enum=Orphan;Destroy
type DeletionPolicy string

// The deletion policies.
const (
	// DeletionOrphan leaves the infrastructure and its state.
	DeletionOrphan DeletionPolicy = "Orphan"
	// DeletionDestroy destroys the infrastructure first, under the Stack's approval policy.
	DeletionDestroy DeletionPolicy = "Destroy"
)

// Variable is one input variable.
type Variable struct {
	// Name is the variable's name in the code.
	// +kubebuilder:validation:MaxLength=253
	// +kubebuilder:validation:Pattern=`^[A-Za-z_][A-Za-z0-9_-]*$`
	Name string `json:"name"`
	// Value is a string, number, boolean, list or map.
	// +optional
	Value *apiextensionsv1.JSON `json:"value,omitempty"`
	// ValueFrom takes the value from another object.
	// +optional
	ValueFrom *VariableSource `json:"valueFrom,omitempty"`
}

// VariableSource is where one variable's value is kept.
//
// +kubebuilder:validation:XValidation:rule="[has(self.secretKeyRef), has(self.configMapKeyRef), has(self.stackOutput)].filter(x, x).size() == 1",message="set exactly one of secretKeyRef, configMapKeyRef and stackOutput"
type VariableSource struct {
	// SecretKeyRef is a key of a Secret. Its text is read as tofu reads TF_VAR_ variables.
	// +optional
	SecretKeyRef *KeyReference `json:"secretKeyRef,omitempty"`
	// ConfigMapKeyRef is a key of a ConfigMap. Its text is read as tofu reads TF_VAR_ variables.
	// +optional
	ConfigMapKeyRef *KeyReference `json:"configMapKeyRef,omitempty"`
	// StackOutput is an output of another Stack, on which this one then depends.
	// +optional
	StackOutput *OutputReference `json:"stackOutput,omitempty"`
}

// OutputReference names an output of a Stack in the same namespace.
type OutputReference struct {
	// Name is the Stack's name.
	Name ObjectName `json:"name"`
	// Output is the output's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	Output string `json:"output"`
}

// VariablesSource is an object whose keys are variables.
//
// +kubebuilder:validation:XValidation:rule="has(self.secretRef) != has(self.configMapRef)",message="set exactly one of secretRef and configMapRef"
type VariablesSource struct {
	// SecretRef names a Secret.
	// +optional
	SecretRef *Reference `json:"secretRef,omitempty"`
	// ConfigMapRef names a ConfigMap.
	// +optional
	ConfigMapRef *Reference `json:"configMapRef,omitempty"`
}

// Backend is where state is kept.
type Backend struct {
	// Type is a backend's name, such as s3, or cloud for a cloud block.
	// +optional
	// +kubebuilder:default=kubernetes
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:Pattern=`^[a-z][a-z0-9_]*$`
	// +kubebuilder:validation:XValidation:rule="!(self in ['local', 'inmem'])",message="state kept in the pod would be lost; choose another backend"
	Type string `json:"type,omitempty"`
	// Config holds the backend's settings. Give credentials in the pod's environment instead.
	// +optional
	// +kubebuilder:validation:MaxProperties=64
	Config map[string]apiextensionsv1.JSON `json:"config,omitempty"`
}

// Hook is a moment in a Run.
//
// +kubebuilder:validation:Enum=BeforeInit;AfterInit;BeforePlan;AfterPlan;BeforeApply;AfterApply;BeforeDestroy;AfterDestroy
type Hook string

// The moments at which scripts run.
const (
	BeforeInit    Hook = "BeforeInit"
	AfterInit     Hook = "AfterInit"
	BeforePlan    Hook = "BeforePlan"
	AfterPlan     Hook = "AfterPlan"
	BeforeApply   Hook = "BeforeApply"
	AfterApply    Hook = "AfterApply"
	BeforeDestroy Hook = "BeforeDestroy"
	AfterDestroy  Hook = "AfterDestroy"
)

// Script is the user's own step in a Run. Without a #! line it is run by `sh -e`.
//
// +kubebuilder:validation:XValidation:rule="has(self.inline) != has(self.configMapKeyRef)",message="set exactly one of inline and configMapKeyRef"
type Script struct {
	// Name appears in logs and errors.
	// +kubebuilder:validation:MaxLength=50
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
	// When is the moment at which the script runs.
	When Hook `json:"when"`
	// Inline is the script's text.
	// +optional
	Inline string `json:"inline,omitempty"`
	// ConfigMapKeyRef is the key of a ConfigMap that holds the script's text.
	// +optional
	ConfigMapKeyRef *KeyReference `json:"configMapKeyRef,omitempty"`
	// Image runs the script in a container of its own, with the runner's files and environment.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Image string `json:"image,omitempty"`
}

// PodTemplate shapes the runner's pod. Its defaults pass the restricted Pod Security level.
//
// +kubebuilder:validation:XValidation:rule="!(has(self.image) && has(self.tofuVersion))",message="set at most one of image and tofuVersion"
// +kubebuilder:validation:XValidation:rule="!(has(self.serviceAccountName) && has(self.serviceAccountAnnotations))",message="serviceAccountAnnotations go on the account that the controller makes; annotate your own account yourself"
type PodTemplate struct {
	// Image has tofu or terraform on its PATH, and git if the code comes from git. Yuba is copied into it.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Image string `json:"image,omitempty"`
	// TofuVersion picks a tag of OpenTofu's own image.
	// +optional
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:Pattern=`^[0-9]+\.[0-9]+(\.[0-9]+)?(-[0-9A-Za-z.]+)?$`
	TofuVersion string `json:"tofuVersion,omitempty"`
	// ImagePullPolicy holds for the runner and the scripts.
	// +optional
	// +kubebuilder:validation:Enum=Always;IfNotPresent;Never
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`
	// ImagePullSecrets are the pod's.
	// +optional
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`
	// ServiceAccountName is an account of your own. By default the controller makes one for each Stack.
	// +optional
	ServiceAccountName ObjectName `json:"serviceAccountName,omitempty"`
	// ServiceAccountAnnotations give the account that the controller makes a cloud identity.
	// +optional
	ServiceAccountAnnotations map[string]string `json:"serviceAccountAnnotations,omitempty"`
	// Labels are added to the pod.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are added to the pod.
	// +optional
	Annotations map[string]string `json:"annotations,omitempty"`
	// Env is set for tofu and the scripts.
	// +optional
	Env []corev1.EnvVar `json:"env,omitempty"`
	// EnvFrom is set for tofu and the scripts.
	// +optional
	EnvFrom []corev1.EnvFromSource `json:"envFrom,omitempty"`
	// Volumes are added to the pod.
	// +optional
	Volumes []corev1.Volume `json:"volumes,omitempty"`
	// VolumeMounts are added to the runner and the scripts.
	// +optional
	VolumeMounts []corev1.VolumeMount `json:"volumeMounts,omitempty"`
	// Resources are those of the runner, and of each container for scripts.
	// +optional
	Resources *corev1.ResourceRequirements `json:"resources,omitempty"`
	// Sidecars start before the runner and are stopped after it.
	// +optional
	Sidecars []corev1.Container `json:"sidecars,omitempty"`
	// SecurityContext replaces the pod's default one.
	// +optional
	SecurityContext *corev1.PodSecurityContext `json:"securityContext,omitempty"`
	// NodeSelector is the pod's.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`
	// Tolerations are the pod's.
	// +optional
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`
	// Affinity is the pod's.
	// +optional
	Affinity *corev1.Affinity `json:"affinity,omitempty"`
	// PriorityClassName is the pod's.
	// +optional
	PriorityClassName string `json:"priorityClassName,omitempty"`
	// TerminationGracePeriodSeconds is the time that an evicted pod has to save state. The default is 900.
	// +optional
	// +kubebuilder:validation:Minimum=1
	TerminationGracePeriodSeconds *int64 `json:"terminationGracePeriodSeconds,omitempty"`
}

// History says how many finished Runs are kept. The latest always is.
type History struct {
	// Succeeded counts the Runs that succeeded. The default is 3.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Succeeded *int32 `json:"succeeded,omitempty"`
	// Failed counts the Runs that failed or were superseded. The default is 3.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Failed *int32 `json:"failed,omitempty"`
}
