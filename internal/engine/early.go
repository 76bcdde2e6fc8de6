package engine

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/module"
)

func (s *Session) earlyVariables() map[string]string { return s.Code.EarlyVariables() }

func (s *Session) checkEarlyUnknowns(context.Context) error {
	if len(s.inputs.unknown) == 0 {
		return nil
	}
	early := s.earlyVariables()
	for _, name := range slices.Sorted(maps.Keys(s.inputs.unknown)) {
		if what, decides := early[name]; decides {
			return s.waitFor(what, name)
		}
	}
	return nil
}

// checkProviderUnknowns refuses to plan with a provider that is not fully configured. Some fall
// back on defaults, and would plan against another cluster or account.
func (s *Session) checkProviderUnknowns() error {
	variables := map[string]cty.Value{}
	for name, value := range s.inputs.unknown {
		variables[name] = module.AsReceived(value, s.root().Find("variable", name))
	}
	scope := &hcl.EvalContext{Variables: map[string]cty.Value{"var": cty.ObjectVal(variables)}}
	for _, key := range slices.Sorted(maps.Keys(s.Code.Modules)) {
		for _, provider := range s.Code.Modules[key].All("provider") {
			for _, reference := range s.Code.RootReferences(key, provider.AllAttributes()) {
				name := module.StepName(reference, 1)
				if _, unknown := variables[name]; !unknown {
					continue
				}
				if value, diags := reference.TraverseAbs(scope); diags.HasErrors() || !value.IsWhollyKnown() {
					return s.waitFor("provider "+provider.Name(), name)
				}
			}
		}
	}
	return nil
}

func (s *Session) waitFor(what string, inputs ...string) *waitError {
	var origins []config.OutputRef
	for _, name := range inputs {
		if origins = append(origins, s.Config.InputOrigins[name]...); slices.Contains(s.req.Withheld, name) {
			origins = append(origins, config.OutputRef{Output: name})
		}
	}
	at := s.Config.InputRanges[inputs[0]]
	return &waitError{what: what, origins: origins, at: &at}
}
