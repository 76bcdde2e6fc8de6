package protocol

import (
	"encoding/json"
	"slices"

	"github.com/yuba/yuba/api/v1alpha1"
)

// PlannedKey holds a Planned in its Secret.
const PlannedKey = "planned"

// Planned is what a plan that is not applied yet tells the plans downstream.
type Planned struct {
	Kind v1alpha1.PlanKind
	// Changing names the outputs that may change, and Before and After are all of them. After is nil if the plan does not tell.
	Changing      []string
	Before, After map[string]PlannedOutput
	// Values are the planned changes, as the JSON of a tofu.Plan. They are left out when they are large.
	Values json.RawMessage `json:",omitempty"`
}

// PlannedOutput is an output that may be unknown, in whole or in part, which JSON cannot say.
type PlannedOutput struct {
	// Value is in cty's MessagePack, with its type.
	Value     []byte
	Sensitive bool `json:",omitempty"`
}

// Preview marks the Jobs of a pull request. They plan Revision as merged into Base, take no lock and write no state.
type Preview struct {
	Base string
	// Withheld are the variables whose values the plan does not get.
	Withheld []string `json:",omitempty"`
}

// PrivateDir is where the container that fetches a pull request keeps its credentials.
const PrivateDir = "/var/run/yuba-private"

// Policy is the commands that a plan must pass, and the files among which they start.
type Policy struct {
	Commands []string
	Files    map[string][]byte `json:",omitempty"`
}

// Destroys reports whether tofu's actions for an object delete, replace or forget it.
func Destroys(actions []string) bool {
	return slices.Contains(actions, "delete") || slices.Contains(actions, "forget")
}
