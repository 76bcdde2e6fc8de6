package split

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/tofu"
)

// rehearsedPlan is what one rehearsed plan shows.
type rehearsedPlan struct {
	// changes are the pending changes of resources, and outputs those of all outputs.
	changes []change
	outputs map[string]tofu.Values
	// covered counts the objects of the state that the plan looked at.
	covered int
	// probes are the probes' values, with their sensitive parts marked.
	probes []cty.Value
	// providers describes the provider configuration of each resource and data source.
	providers map[addr.Block]string
}

type change struct {
	tofu.Change
	address addr.Instance
}

// planDocument is what the engine's reading of a plan leaves out.
type planDocument struct {
	Changes []struct {
		Address, Mode string
		Change        struct{ Actions []string }
	} `json:"resource_changes"`
	Drift []struct {
		Address, Mode string
		Change        struct{ Actions []string }
	} `json:"resource_drift"`
	Configuration struct {
		Providers map[string]struct {
			FullName    string `json:"full_name"`
			Alias       string
			Expressions map[string]json.RawMessage
		} `json:"provider_config"`
		Root configuredModule `json:"root_module"`
	}
}

type configuredModule struct {
	Resources []struct {
		Address  string
		Provider string `json:"provider_config_key"`
	}
	Calls map[string]struct{ Module configuredModule } `json:"module_calls"`
}

const probeResource = "terraform_data." + carve.ProbePrefix

func readRehearsedPlan(plan *plan.Plan, probes int) (*rehearsedPlan, error) {
	var document planDocument
	if err := tofu.DecodeJSON(plan.JSON, &document); err != nil {
		return nil, err
	}
	seen := &rehearsedPlan{outputs: maps.Clone(plan.OutputChanges), providers: map[addr.Block]string{}, covered: document.covered()}
	maps.DeleteFunc(seen.outputs, func(name string, _ tofu.Values) bool { return strings.HasPrefix(name, carve.ProbePrefix) })
	seen.addProviders(&document, "", document.Configuration.Root)
	for _, planned := range plan.Changes {
		if planned.Action() == "invoke" {
			continue
		}
		address, err := addr.Parse(planned.Address)
		if err != nil {
			return nil, err
		}
		if !strings.HasPrefix(planned.Address, probeResource) && !address.IsData() {
			seen.changes = append(seen.changes, change{planned, address})
		}
	}
	var err error
	seen.probes, err = carve.ReadProbes(&plan.Plan, probes)
	return seen, err
}

// covered counts the resources that the plan found in the state, also those that have vanished since.
func (d *planDocument) covered() (count int) {
	for _, planned := range d.Changes {
		if planned.Mode == "managed" && !slices.Equal(planned.Change.Actions, []string{"create"}) {
			count++
		}
	}
	for _, drifted := range d.Drift {
		if drifted.Mode == "managed" && slices.Equal(drifted.Change.Actions, []string{"delete"}) {
			count++
		}
	}
	return count
}

func (s *rehearsedPlan) addProviders(document *planDocument, scope addr.Scope, module configuredModule) {
	for _, resource := range module.Resources {
		provider := document.Configuration.Providers[resource.Provider]
		name := strings.TrimSuffix(provider.FullName+"."+provider.Alias, ".")
		if !strings.HasPrefix(resource.Address, probeResource) {
			s.providers[addr.Block{Scope: scope, Name: resource.Address}] = fmt.Sprint(name, " ", slices.Sorted(maps.Keys(provider.Expressions)))
		}
	}
	for name, call := range module.Calls {
		s.addProviders(document, scope.Child(name), call.Module)
	}
}
