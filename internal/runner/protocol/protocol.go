// Package protocol is what the controller and a runner tell each other.
//
// The controller mounts a Request into the pod. The runner answers with a Report, in a Secret that
// the controller made for it. Plans and rescued states go in parts; see Parts.
package protocol

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/remote"
)

// Places in a runner's pod.
const (
	Container  = "runner"
	WorkDir    = "/yuba"
	RequestDir = "/var/run/yuba"
	// PodVariable is the environment variable that holds the pod's name.
	PodVariable = "YUBA_POD"
)

// Keys of the Secrets.
const (
	RequestKey = "request"
	ReportKey  = "report"
	// CancelKey, in the report's Secret, forbids the runner to begin applying. Both sides write that
	// Secret with its resource version, so either the apply begins or the cancellation holds.
	CancelKey = "cancel"
	// RescuedKey holds one part of a rescued state.
	RescuedKey = "tfstate.gz"
)

// Step is what one Job does.
type Step string

// The steps.
const (
	// StepPlan plans, and goes on to apply unless the plan needs approval.
	StepPlan Step = "plan"
	// StepApply applies the plan that an earlier Job stored.
	StepApply    Step = "apply"
	StepDiscover Step = "discover"
)

// Request is all that a runner is told.
type Request struct {
	Step                     Step
	Namespace, Stack, Run    string
	Job                      string
	Inputs                   Inputs
	Credentials              []remote.Credential
	Destroy, DriftCheck      bool
	Approval                 v1alpha1.Approval
	ApprovedDigest, Revision string
	// Key encrypts this Run's parts.
	Key []byte
	// Token is that of the Job's own account, which has the runner's rights.
	Token string
	// Command is set for StepCommand, whose parts go with PartsOwner.
	Command    *Command
	PartsOwner []metav1.OwnerReference
	// Secrets are the values to hide.
	Secrets []string
	// State is the state as the last apply left it.
	State v1alpha1.StateRecord
	// Warning, when set, makes any plan wait for approval.
	Warning string
	// EndedPods may have their locks broken. The id of a lock that the user has given up is among them.
	EndedPods []string
	// RescuedParts counts the mounted parts of a state that must be restored first.
	RescuedParts int
	// Base is the commit with which a discovery compares Revision.
	Base string
	// InChange marks a Job of a Change. Upstream and After are as in its order, the former by folder.
	InChange bool
	Upstream map[string]*Planned
	After    []string
	// PlanAgain has an apply make a new plan first, and hold it to the stored one.
	PlanAgain bool
	Preview   *Preview
	// Linked is set for a Project's Stack that moves.hcl names.
	Linked *LinkedStates
}

// Inputs is a Stack's spec with its references resolved.
type Inputs struct {
	Git       *Git                   `json:",omitempty"`
	Module    *v1alpha1.ModuleSource `json:",omitempty"`
	Files     map[string][]byte      `json:",omitempty"`
	Downloads []v1alpha1.Download    `json:",omitempty"`
	Variables map[string]Variable    `json:",omitempty"`
	// Dependencies are other stacks' outputs, by their folder in the source.
	Dependencies map[string]Outputs `json:",omitempty"`
	Backend      *v1alpha1.Backend  `json:",omitempty"`
	// StateSecret is absent when Backend keeps the state elsewhere.
	StateSecret *StateSecret `json:",omitempty"`
	Scripts     []Script     `json:",omitempty"`
	Policy      *Policy      `json:",omitempty"`
}

// Git is a folder of a repository. The commit is the request's Revision.
type Git struct{ URL, Path string }

// StateSecret is a kubernetes backend whose Secret and Lease the controller has made.
type StateSecret struct{ Workspace, Suffix string }

// Name is the Secret's name, as the backend works it out.
func (s StateSecret) Name() string { return "tfstate-" + s.Workspace + "-" + s.Suffix }

// Labels are those by which the backend finds its objects.
func (s StateSecret) Labels() map[string]string {
	return map[string]string{"tfstate": "true", "tfstateSecretSuffix": s.Suffix, "tfstateWorkspace": s.Workspace, "app.kubernetes.io/managed-by": "terraform"}
}

// LeaseName is the name of the backend's lock.
func (s StateSecret) LeaseName() string { return "lock-" + s.Name() }

// Variable has a typed value, or else text to read as tofu reads TF_VAR_ variables.
type Variable struct {
	JSON json.RawMessage `json:",omitempty"`
	Text string          `json:",omitempty"`
	// Optional marks one that the code need not declare.
	Optional bool `json:",omitempty"`
}

// Script is a user's script.
type Script struct {
	Name string
	When v1alpha1.Hook
	Text string
	// Container is the one that runs the script, or "" for the runner's own.
	Container string `json:",omitempty"`
}

// Outputs is what `tofu output -json` prints.
type Outputs map[string]Output

// Output is one output.
type Output struct {
	Value     json.RawMessage `json:"value"`
	Type      json.RawMessage `json:"type"`
	Sensitive bool            `json:"sensitive,omitempty"`
}

// Report is how far a runner has come. Its texts have their secrets hidden, and its outputs do not.
type Report struct {
	// Pod has claimed the Job. Any other pod of it does nothing.
	Pod      string
	Plan     *v1alpha1.Plan
	PlanText string
	// Destroys and Denial are as in a PlanText.
	Destroys []v1alpha1.Change
	Denial   string
	// Effect and Planned are what a Change needs to know of the plan. An apply replaces Effect with its own.
	Effect  *v1alpha1.StepResult
	Planned *Planned
	// Restored says that the rescued state is back in the backend.
	Restored bool
	// Applying is written before anything is changed.
	Applying bool
	// Ignored names the errors block that has had a failure ignored.
	Ignored string `json:",omitempty"`
	// StateSaved says that the backend has all that the apply did.
	StateSaved bool
	// Rescued says that the state is in the Run's parts instead.
	Rescued bool
	State   *v1alpha1.StateRecord
	Outputs Outputs
	// Contents is what the state held when the runner read it last.
	Contents *Contents
	// Stacks are what a discovery found in Source. Those that differ from the commit Base are affected.
	Stacks []FoundStack
	Source Git
	Base   string
	// BrokenStackFiles says, by folder, why a stack file could not be generated. Stacks then lacks its units.
	BrokenStackFiles map[string]string `json:",omitempty"`
	// Finished is the runner's last word. With no Error and no Applying, the plan awaits approval.
	Finished      bool
	Reason, Error string
}

// Contents says which objects a state holds, without saying what they are.
type Contents struct {
	Resources int32
	// Objects are digests of the objects' types and ids.
	Objects []string `json:",omitempty"`
}

// FoundStack is a stack in a Project's repository. Paths start from the top of the repository.
type FoundStack struct {
	Path string
	// Reads are the stacks whose outputs it takes, and After those that only go first.
	Reads, After []string
	Affected     bool
	// Outputs names those that it takes from each of Reads. It has no entry for one that it takes whole.
	Outputs map[string][]string `json:",omitempty"`
	// ReadsOutside says that it may read what those upstream write, other than through outputs.
	ReadsOutside bool `json:",omitempty"`
	// Problem is why its files cannot be read, in which case the rest may be incomplete.
	Problem string `json:",omitempty"`
	// SecretSuffix is set when its remote_state is a Secret in the Project's namespace.
	SecretSuffix string
	// State is a digest of where its state is, or empty if that cannot be told.
	State string `json:",omitempty"`
	// MovedFrom is the folder that it had at the base, if moves.hcl says that it was renamed since.
	MovedFrom string `json:",omitempty"`
	// Linked are the other stacks to which moves.hcl ties it, at any remove, and Departures the sources that those moves have lost.
	Linked     []string    `json:",omitempty"`
	Departures []Departure `json:",omitempty"`
	// OwnBackend says that its files name a backend. It is known only for a stack that moves.hcl names.
	OwnBackend bool `json:",omitempty"`
}

// TokenLife is what is asked for a Job's token. An API server may give less, so the runner renews it.
const TokenLife = 24 * time.Hour

// AccountName is the service account that only one Job's runner acts as.
func AccountName(job string) string { return "yuba-job-" + job }

// ReportName is the Secret in which a Job reports.
func ReportName(job string) string { return job + "-report" }

// RescuedFile is the name of a part of a rescued state, within RequestDir.
func RescuedFile(part int) string { return fmt.Sprintf("rescued-%d", part) }

// NeedsApproval reports whether a plan must wait for a person.
func NeedsApproval(policy v1alpha1.Approval, plan *v1alpha1.Plan) bool {
	switch {
	case plan.Warning != "":
		return true
	case policy == v1alpha1.ApprovalAuto:
		return false
	case policy == v1alpha1.ApprovalNonDestructive:
		return plan.Destroy+plan.Forget > 0
	}
	return plan.HasChanges
}

const (
	formatVersion = 1
	// A report is written by a pod that runs users' code, and must not exhaust the controller.
	maxDecoded = 16 << 20
)

type envelope struct {
	FormatVersion int             `json:"format_version"`
	Body          json.RawMessage `json:"body"`
}

// Encode packs a value for a Secret, with the format's version.
func Encode(value any) ([]byte, error) {
	body, err := json.Marshal(value)
	if err != nil {
		return nil, err
	}
	data, err := json.Marshal(envelope{formatVersion, body})
	// Compressing costs a megabyte of working memory, which most messages are not worth.
	if len(data) > 16<<10 {
		data = Gzip(data)
	}
	return data, err
}

// Decode reverses Encode.
func Decode(data []byte, into any) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		reader, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return err
		}
		if data, err = io.ReadAll(io.LimitReader(reader, maxDecoded)); err != nil {
			return err
		}
	}
	var wrapped envelope
	if err := json.Unmarshal(data, &wrapped); err != nil {
		return err
	}
	if wrapped.FormatVersion != formatVersion {
		return fmt.Errorf("it has format %d, and this yuba knows only format %d. Use the yuba that wrote it", wrapped.FormatVersion, formatVersion)
	}
	return json.Unmarshal(wrapped.Body, into)
}

// Gzip compresses data.
func Gzip(data []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(data) // A buffer cannot fail.
	_ = writer.Close()
	return packed.Bytes()
}
