package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// LabelPullRequest is the number of the pull request whose head a Change plans.
const LabelPullRequest = "yuba.dev/pull-request"

// AnnotationMergedFrom is the address of the pull request whose merge made a Change's commit.
const AnnotationMergedFrom = "yuba.dev/merged-from"

// AnnotationPoll makes a Project ask its forge at once whenever its value changes. A webhook sets it.
const AnnotationPoll = "yuba.dev/poll"

// ConditionPullRequestsReady is true when a Project's pull requests were all seen to at the last poll.
const ConditionPullRequestsReady = "PullRequestsReady"

// Reasons of ConditionPullRequestsReady.
const (
	ReasonPolled      = "Polled"
	ReasonRateLimited = "RateLimited"
	ReasonForgeFailed = "ForgeFailed"
)

// PullRequests has the pull requests into a Project's branch planned. A plan runs their authors' code,
// so it gets none of the Project's Secrets and identities: only those that are named here.
//
// +kubebuilder:validation:XValidation:rule="has(self.tokenSecretRef) != has(self.gitHubApp)",message="set exactly one of tokenSecretRef and gitHubApp"
// +kubebuilder:validation:XValidation:rule="!has(self.gitHubApp) || self.forge == 'GitHub'",message="gitHubApp needs forge: GitHub"
type PullRequests struct {
	// Forge is the product that hosts the repository.
	// +kubebuilder:validation:Enum=GitHub;GitLab;Gitea
	Forge string `json:"forge"`
	// URL is the forge's address in a browser. The default is the host of source.git.url.
	// +optional
	// +kubebuilder:validation:MaxLength=2048
	// +kubebuilder:validation:Pattern=`^https?://[^\s@?#]+$`
	URL string `json:"url,omitempty"`
	// Repository is OWNER/NAME. The default is the path of source.git.url.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Repository string `json:"repository,omitempty"`
	// TokenSecretRef is the key of a Secret that holds an access token. Only the controller gets it.
	// +optional
	TokenSecretRef *KeyReference `json:"tokenSecretRef,omitempty"`
	// GitHubApp takes the token's place.
	// +optional
	GitHubApp *GitHubApp `json:"gitHubApp,omitempty"`
	// WebhookSecretRef is the key of a Secret that holds the webhook's secret. Without it, webhooks are refused.
	// +optional
	WebhookSecretRef *KeyReference `json:"webhookSecretRef,omitempty"`
	// Interval is the time between polls. The default is source.git.interval.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]{1,3})?(s|m|h)){1,3}$`
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be at least 1s"
	Interval *metav1.Duration `json:"interval,omitempty"`
	// Name names the commit status, as yuba/NAME, and tells this Project's comment from those of others.
	// The default is NAMESPACE/PROJECT.
	// +optional
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([A-Za-z0-9_./-]*[A-Za-z0-9])?$`
	Name string `json:"name,omitempty"`
	// ReviewApproves lets an approving review on the forge count as an approval of the merged commit's
	// Change, if that stays within the plan that the reviewer was shown.
	// +optional
	ReviewApproves bool `json:"reviewApproves,omitempty"`
	// PodTemplate shapes the pods of these plans. Of template.podTemplate they inherit only the image, the resources and plain inputs.
	// +optional
	PodTemplate *PodTemplate `json:"podTemplate,omitempty"`
	// Variables take the place of the template's. One that the template takes from a Secret is otherwise unknown to these plans.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=512
	Variables []Variable `json:"variables,omitempty"`
	// GitCredentials open git hosts for the modules that the code uses. The Project's own only fetch the repository.
	// +optional
	// +listType=map
	// +listMapKey=host
	// +kubebuilder:validation:MaxItems=16
	GitCredentials []GitCredential `json:"gitCredentials,omitempty"`
}

// GitHubApp is an App that is installed on the repository.
type GitHubApp struct {
	// ID is the App's id.
	// +kubebuilder:validation:Minimum=1
	ID int64 `json:"id"`
	// PrivateKeySecretRef is the key of a Secret that holds the App's private key. Only the controller gets it.
	PrivateKeySecretRef KeyReference `json:"privateKeySecretRef"`
}
