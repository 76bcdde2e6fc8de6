package runner

import (
	"context"
	"encoding/json"
	"fmt"
	"path/filepath"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/tofu"
)

// maxValues is the compressed size up to which a plan's values go into its report.
const maxValues = 300 << 10

var planKinds = map[plan.Kind]v1alpha1.PlanKind{plan.Provisional: v1alpha1.PlanProvisional, plan.Mocked: v1alpha1.PlanMocked, plan.Deferred: v1alpha1.PlanDeferred}

// forDownstream is what the pods of other stacks are told of a plan.
func (r *runner) forDownstream(p *plan.Plan) (planned *protocol.Planned, err error) {
	planned = &protocol.Planned{Kind: planKinds[p.Kind], Changing: p.Changing}
	if planned.Before, err = r.encodeOutputs(p.Before); err == nil {
		planned.After, err = r.encodeOutputs(p.After)
	}
	if values, failure := json.Marshal(tofu.Plan{Changes: p.Changes, OutputChanges: p.OutputChanges}); failure == nil && len(protocol.Gzip(values)) <= maxValues {
		planned.Values = values
	}
	return planned, err
}

func (r *runner) encodeOutputs(outputs tofu.Outputs) (encoded map[string]protocol.PlannedOutput, err error) {
	if outputs != nil {
		encoded = map[string]protocol.PlannedOutput{}
	}
	for name, output := range outputs {
		value, err := msgpack.Marshal(output.Value, cty.DynamicPseudoType)
		if err != nil {
			return nil, fmt.Errorf("output %s: %w", name, err)
		}
		// Tofu does not know that a variable came from a Secret.
		encoded[name] = protocol.PlannedOutput{Value: value, Sensitive: output.Sensitive || r.secrets.Holds(string(value))}
	}
	return encoded, nil
}

func decodeOutputs(encoded map[string]protocol.PlannedOutput) (outputs tofu.Outputs, err error) {
	if encoded != nil {
		outputs = tofu.Outputs{}
	}
	for name, output := range encoded {
		value, err := msgpack.Unmarshal(output.Value, cty.DynamicPseudoType)
		if err != nil {
			return nil, fmt.Errorf("output %s: %w", name, err)
		}
		outputs[name] = tofu.Output{Value: value, Sensitive: output.Sensitive}
	}
	return outputs, nil
}

// readUpstream takes in the plans of the dependencies that are yet to be applied.
func (r *runner) readUpstream(context.Context) (err error) {
	r.upstream = map[string]*plan.Plan{}
	for path, planned := range r.request.Upstream {
		p := &plan.Plan{Dir: fsutil.Real(filepath.Join(r.root, path)), HasChanges: true, Changing: planned.Changing}
		for kind, name := range planKinds {
			if name == planned.Kind {
				p.Kind = kind
			}
		}
		if p.Before, err = decodeOutputs(planned.Before); err == nil {
			p.After, err = decodeOutputs(planned.After)
		}
		if err != nil {
			return fmt.Errorf("the plan of %s: %w", path, err)
		}
		r.upstream[p.Dir] = p
	}
	return nil
}

func (r *runner) plannedUpstream(dir string) *plan.Plan { return r.upstream[fsutil.Real(dir)] }
