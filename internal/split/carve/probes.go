package carve

import (
	"errors"
	"fmt"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/tofu"
)

// ProbeCode is what ProbeFiles adds to a root module, for exports that are computed there.
func ProbeCode(exports []*Export) (code string) {
	var probes []Probe
	for _, export := range exports {
		probes = append(probes, Probe{Expr: export.Expr})
	}
	for _, file := range new(Source).ProbeFiles(probes) {
		code += string(file.Content)
	}
	return code
}

// ReadProbes gives the values of a plan's probes, with their sensitive parts marked.
func ReadProbes(plan *tofu.Plan, count int) (values []cty.Value, err error) {
	masks := map[string]any{}
	for _, planned := range plan.Changes {
		if name, ok := strings.CutPrefix(planned.Address, "terraform_data."); ok && strings.HasPrefix(name, ProbePrefix) {
			masks[name] = tofu.Child(tofu.Child(planned.AfterSensitive, "input"), 0)
		}
	}
	for i := range count {
		name := fmt.Sprint(ProbePrefix, i)
		output, hasOutput := plan.After[name]
		mask, hasResource := masks[name]
		if !hasOutput || !hasResource {
			return nil, errors.New("the plan leaves things out. Remove any -target, -exclude or -refresh-only from TF_CLI_ARGS and extra_arguments")
		}
		values = append(values, marked(output.Value.Index(cty.Zero), mask))
	}
	return values, nil
}

// marked marks the parts of value for which mask, a plan's after_sensitive, is true.
func marked(value cty.Value, mask any) cty.Value {
	if mask == true {
		return value.Mark(config.Sensitive)
	}
	t := value.Type()
	if mask == nil || mask == false || !value.IsKnown() || value.IsNull() || !value.CanIterateElements() || value.LengthInt() == 0 {
		return value
	}
	if t.IsObjectType() || t.IsMapType() {
		parts := value.AsValueMap()
		for name, part := range parts {
			parts[name] = marked(part, tofu.Child(mask, name))
		}
		if t.IsMapType() {
			return cty.MapVal(parts)
		}
		return cty.ObjectVal(parts)
	}
	parts := value.AsValueSlice()
	for i, part := range parts {
		parts[i] = marked(part, tofu.Child(mask, i))
	}
	switch {
	case t.IsListType():
		return cty.ListVal(parts)
	case t.IsSetType():
		return cty.SetVal(parts)
	}
	return cty.TupleVal(parts)
}
