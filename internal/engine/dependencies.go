package engine

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/tofu"
)

// outputPolicy says how hard an evaluation needs its dependencies' outputs.
type outputPolicy int

const (
	// withoutOutputs reads none, and leaves them unknown.
	withoutOutputs outputPolicy = iota
	// withPlaceholders reads none, and makes them up, for validate.
	withPlaceholders
	// outputsIfThere leaves those of a stack that was never applied unknown.
	outputsIfThere
	outputsRequired
	// mocksForUnknowns also puts mocks where a planned output is unknown.
	mocksForUnknowns
)

// dependencies answers one evaluation's questions about outputs, and remembers what it said.
type dependencies struct {
	engine *Engine
	req    Request
	policy outputPolicy
	// forReview says that the result is only a plan, whatever the command.
	forReview bool

	mu sync.Mutex
	// read are the folders of the stacks whose outputs were read.
	read []string
	// madeUp names the dependencies whose values apply would not accept.
	madeUp []string
	// planned holds the planned outputs that were used, by folder.
	planned map[string]tofu.Outputs
	// deferred holds the outputs that were asked of deferred dependencies, by folder.
	deferred map[string][]string
	// secrets are the sensitive outputs that were used.
	secrets []cty.Value
	// mockable says that mocks could stand in for something unknown.
	mockable bool
}

func hasMocks(dep *config.Dependency) bool { return dep.Mocks != cty.NilVal && !dep.Mocks.IsNull() }

func mocksMayBeApplied(dep *config.Dependency) bool {
	return slices.Contains(dep.MockCommands, "apply") || (dep.SkipOutputs || !dep.Enabled) && len(dep.MockCommands) == 0
}

func (d *dependencies) mocksAllowed(dep *config.Dependency) bool {
	command := d.req.Command
	named := func(command string) bool { return slices.Contains(dep.MockCommands, command) }
	unrestricted := len(dep.MockCommands) == 0
	switch {
	case !hasMocks(dep):
		return false
	case d.req.NoMocks:
		return mocksMayBeApplied(dep)
	case command == "render":
		return true
	case tofu.Destroys(command, d.req.Args):
		return unrestricted || named(command) || named("destroy")
	case d.forReview:
		return unrestricted || named(command) || named("plan")
	case command == "apply" || command == "refresh" || command == "import":
		return named(command) || unrestricted && mocksMayBeApplied(dep)
	}
	return unrestricted || named(command)
}

func (d *dependencies) outputs(ctx context.Context, dep *config.Dependency) (cty.Value, error) {
	switch {
	case !dep.Enabled && hasMocks(dep) && d.policy <= outputsIfThere:
		return dep.Mocks, nil
	case !dep.Enabled && !d.mocksAllowed(dep), dep.SkipOutputs && !hasMocks(dep):
		return cty.EmptyObjectVal, nil
	case !dep.Enabled, dep.SkipOutputs:
		return d.orMocks(ctx, dep, cty.EmptyObjectVal)
	case d.policy == withoutOutputs:
		return cty.DynamicVal, nil
	case d.policy == withPlaceholders:
		d.noteMadeUp(dep)
		return placeholders(dep), nil
	case d.engine.options.NoDependencyOutputs && (d.mocksAllowed(dep) || d.policy <= outputsIfThere):
		return d.orMocks(ctx, dep, cty.EmptyObjectVal)
	case d.engine.options.NoDependencyOutputs:
		return cty.DynamicVal, fmt.Errorf("--no-dependency-outputs is set, and %s has no mock_outputs that %s may use", dep.ConfigPath, d.req.Command)
	}
	read := Request{Dir: d.engine.presentDir(fsutil.Real(dep.Dir)), Stderr: d.req.Stderr}
	if dep.File != "" && dep.File != d.engine.ConfigFile(dep.Dir) {
		read.file = dep.File
	} else {
		d.locked(func() { d.read = append(d.read, dep.Dir) })
	}
	if read.file == "" && d.req.Planned != nil {
		if p := d.req.Planned(dep.Dir); p != nil {
			return d.fromPlan(ctx, dep, p)
		}
	}
	outputs, err := d.engine.outputsOf(ctx, read)
	if err == nil {
		outputs, err = d.engine.withMovedOutputs(ctx, dep, read, outputs)
	}
	if err != nil {
		return cty.DynamicVal, fmt.Errorf("reading the outputs of %s: %w", dep.ConfigPath, err)
	}
	return d.orMocks(ctx, dep, d.object(dep, outputs))
}

func (d *dependencies) fromPlan(ctx context.Context, dep *config.Dependency, p *plan.Plan) (cty.Value, error) {
	useMocks := d.policy == mocksForUnknowns && d.mocksAllowed(dep)
	if p.Saved {
		return d.fromSaved(ctx, dep, p)
	}
	if p.Kind == plan.Deferred {
		if useMocks {
			d.noteMadeUp(dep)
			return dep.Mocks, nil
		}
		d.locked(func() { d.deferred[dep.Dir], d.mockable = dep.Uses, d.mockable || d.mocksAllowed(dep) })
		return cty.DynamicVal, nil
	}
	outputs, err := d.engine.plannedOutputs(ctx, p, d.req)
	if err != nil {
		return cty.DynamicVal, fmt.Errorf("reading the outputs of %s: %w", dep.ConfigPath, err)
	}
	if p.Kind == plan.Mocked {
		d.noteMadeUp(dep)
	}
	d.object(dep, p.Before) // The secret that is being replaced shows in diffs too.
	value := d.object(dep, outputs)
	d.locked(func() {
		if d.planned[dep.Dir] == nil {
			d.planned[dep.Dir] = tofu.Outputs{}
		}
		for name, output := range outputs {
			if uses(dep, name) {
				d.planned[dep.Dir][name] = output
			}
		}
		d.mockable = d.mockable || !value.IsWhollyKnown() && d.mocksAllowed(dep)
	})
	if useMocks && !value.IsWhollyKnown() {
		d.noteMadeUp(dep)
		value = fillUnknowns(value, dep.Mocks)
	}
	return d.orMocks(ctx, dep, value)
}

// fromSaved leaves unknown the outputs that a saved plan is yet to change.
func (d *dependencies) fromSaved(ctx context.Context, dep *config.Dependency, p *plan.Plan) (cty.Value, error) {
	if slices.Contains(p.Changing, "") {
		return cty.DynamicVal, nil
	}
	// A state that is found through outputs which are pending themselves cannot be read yet.
	present, err := d.engine.outputsOf(ctx, Request{Dir: p.Dir, Stderr: d.req.Stderr})
	if err != nil || len(present) == 0 {
		return cty.DynamicVal, nil //nolint:nilerr // The stack is checked again before it is applied.
	}
	outputs := maps.Clone(present)
	for _, name := range p.Changing {
		outputs[name] = tofu.Output{Value: cty.DynamicVal}
	}
	return d.orMocks(ctx, dep, d.object(dep, outputs))
}

func uses(dep *config.Dependency, output string) bool {
	return dep.UsesAll || slices.Contains(dep.Uses, output)
}

// object makes the value of dependency.NAME.outputs, and learns its secrets.
func (d *dependencies) object(dep *config.Dependency, outputs tofu.Outputs) cty.Value {
	attributes := map[string]cty.Value{}
	for name, output := range outputs {
		attributes[name] = output.Value
		if output.Sensitive {
			attributes[name] = output.Value.Mark(config.Sensitive)
			if uses(dep, name) {
				d.engine.Secrets.AddValue(output.Value)
				d.locked(func() { d.secrets = append(d.secrets, output.Value) })
			}
		}
	}
	return cty.ObjectVal(attributes)
}

// orMocks completes real outputs with mocks, where those are allowed.
func (d *dependencies) orMocks(ctx context.Context, dep *config.Dependency, real cty.Value) (cty.Value, error) {
	none := real.LengthInt() == 0
	if !d.mocksAllowed(dep) {
		switch {
		case !none:
			return real, nil
		case d.policy <= outputsIfThere:
			return cty.DynamicVal, nil
		case d.usesOnlyNulls(ctx, dep):
			return real, nil
		}
		return cty.DynamicVal, &NoOutputsError{dep, d.req.Command}
	}
	merged := dep.Mocks
	if !none {
		merged = dep.MergeMocks(real)
	}
	if !mocksMayBeApplied(dep) && (none || usesMockedPart(dep, real, merged)) {
		d.noteMadeUp(dep)
	}
	return merged, nil
}

func usesMockedPart(dep *config.Dependency, real, merged cty.Value) bool {
	merged, _ = merged.UnmarkDeep()
	real, _ = real.UnmarkDeep()
	for name, value := range merged.AsValueMap() {
		if uses(dep, name) && (!real.Type().HasAttribute(name) || countLeaves(value) != countLeaves(real.GetAttr(name))) {
			return true
		}
	}
	return false
}

// countLeaves tells whether merging added anything: it never replaces, though it may change a map's type.
func countLeaves(value cty.Value) (count int) {
	for range cty.DeepValues(value) {
		count++
	}
	return count
}

func (d *dependencies) locked(change func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	change()
}

func (d *dependencies) noteMadeUp(dep *config.Dependency) {
	d.locked(func() {
		if !slices.Contains(d.madeUp, dep.ConfigPath) {
			d.madeUp = append(d.madeUp, dep.ConfigPath)
		}
	})
}

// fillUnknowns replaces each unknown part of value with the same part of mocks, where there is one.
func fillUnknowns(value, mocks cty.Value) cty.Value {
	value, marks := value.Unmark()
	mocks, _ = mocks.Unmark()
	switch {
	case value.IsWhollyKnown():
	case !value.IsKnown():
		value = mocks
	case !mocks.IsKnown() || mocks.IsNull() || !mocks.CanIterateElements():
	case value.Type().IsObjectType() && (mocks.Type().IsObjectType() || mocks.Type().IsMapType()):
		attributes := value.AsValueMap()
		for name, mock := range mocks.AsValueMap() {
			if attribute, ok := attributes[name]; ok {
				attributes[name] = fillUnknowns(attribute, mock)
			}
		}
		value = cty.ObjectVal(attributes)
	default:
		value = mocks
	}
	return value.WithMarks(marks)
}

// placeholders stand for outputs where validate must write them into a generated file.
func placeholders(dep *config.Dependency) cty.Value {
	attributes := map[string]cty.Value{}
	for _, name := range dep.Uses {
		// Long enough for a passphrase, and valid as base64.
		attributes[name] = cty.StringVal("cGxhY2Vob2xkZXItdmFsdWVz")
	}
	if hasMocks(dep) && dep.Mocks.IsKnown() {
		mocks, _ := dep.Mocks.Unmark()
		for name, mock := range mocks.AsValueMap() {
			attributes[name] = mock
		}
	}
	return cty.ObjectVal(attributes)
}
