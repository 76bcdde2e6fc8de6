package split

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/plural"
	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/state"
	"github.com/yuba/yuba/internal/tofu"
)

// comparison sets one part, as it is after the split, against the source before it.
type comparison struct {
	*prover
	*part
	// code is the part's code as the rehearsal loads it, and seen its plan.
	code *carve.Source
	seen *rehearsedPlan
	// watching holds the indexes in watched of the blocks that this part has.
	watching             []int
	differences, pending []string
}

func (p *prover) compare(ctx context.Context, part *part) Finding {
	finding := Finding{Dir: part.dir, Verdict: Identical, Objects: len(resources(part.state))}
	if part.stack != nil {
		finding.Name = part.stack.Name
	}
	c := &comparison{prover: p, part: part}
	err := c.observe(ctx)
	if err == nil {
		c.compareChanges()
		c.compareOutputs()
		c.compareArguments()
		c.compareProviders()
		c.compareLifecycles()
	}
	switch {
	case len(c.differences) > 0:
		finding.Verdict, finding.Details = Different, c.differences
	case err != nil:
		finding.Verdict, finding.Details = Unproven, []string{err.Error()}
	case len(c.pending) > 0:
		finding.Verdict, finding.Details = SamePending, c.pending
	}
	return finding
}

func (c *comparison) differ(format string, args ...any) {
	c.differences = append(c.differences, fmt.Sprintf(format, args...))
}

// observe plans the part.
func (c *comparison) observe(ctx context.Context) (err error) {
	for _, export := range c.Code.Exports {
		if _, known := c.values[export.ID]; !known && slices.Contains(export.Readers, c.dir) {
			return fmt.Errorf("it needs %s, which is not known until the pending changes are applied. Apply them first", export.Origin)
		}
	}
	// The source still has the rehearsal's own settings, from before the split.
	if err := c.change(c.withoutRedirection(c.dir)); err != nil {
		return err
	}
	if c.code, err = c.rehearsal.code(ctx, c.dir); err != nil {
		return err
	}
	if c.code.Encryption() != c.source.Encryption() {
		c.differ("its encryption settings are not the source's")
		return errors.New("its state is not written")
	}
	stored, err := c.place(ctx, c.dir, c.state)
	if err != nil {
		return err
	}
	if isEncrypted(stored) != isEncrypted(c.backup) {
		c.differ("its state is not encrypted as the source's is")
	}
	var probes []carve.Probe
	for i, block := range c.watched {
		if here, has := c.locate(block); has && c.code.Has(here) {
			c.watching, probes = append(c.watching, i), append(probes, c.code.Arguments(here))
		} else if has && !strings.HasPrefix(block.Name, "provider.") {
			c.differ("%s is missing", block)
		}
	}
	if c.seen, err = c.plan(ctx, c.dir, c.code, probes); err == nil && c.seen.covered < len(resources(c.state)) {
		return fmt.Errorf("its plan covers only %d of its %s", c.seen.covered, plural.Count(len(resources(c.state)), "resource"))
	}
	return err
}

func isEncrypted(stored []byte) bool {
	_, err := state.Parse(stored)
	return errors.Is(err, state.ErrEncrypted)
}

// locate is the address that a block of the source has in this part, if it is there.
func (c *comparison) locate(block addr.Block) (addr.Block, bool) {
	if c.stack == nil {
		return block, takerOf(c.Code, block) == nil
	}
	if slices.ContainsFunc(c.stack.Providers, func(p carve.Provider) bool { return p.Block == block }) {
		return addr.Block{Name: block.Name}, true
	}
	address, err := addr.Parse(block.String())
	if err != nil {
		return block, false
	}
	moved, ok := c.moves.Apply(address)
	return moved.Block(), ok
}

func (c *comparison) compareChanges() {
	expected := map[string]change{}
	for _, before := range c.baseline.changes {
		if takerOf(c.Code, before.address.Block()) == c.stack {
			expected[before.name()] = before
		}
	}
	back := c.moves.Inverse()
	for _, after := range c.seen.changes {
		after.address, _ = back.Apply(after.address)
		before, was := expected[after.name()]
		delete(expected, after.name())
		switch {
		case !was:
			c.differ("%s would be %s%s", after.name(), outcome(after.Values), changedAttributes(after.Before, after.After))
		case !sameValues(before.Values, after.Values) || after.PreviousAddress != "":
			c.differ("%s was to be %s, and would be %s differently%s", after.name(), outcome(before.Values), outcome(after.Values), changedAttributes(before.After, after.After))
		default:
			c.pending = append(c.pending, fmt.Sprintf("%s is to be %s", after.name(), outcome(after.Values)))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(expected)) {
		c.differ("%s would no longer be %s", name, outcome(expected[name].Values))
	}
}

func (c change) name() string { return state.Object{Address: c.address, Deposed: c.Deposed}.String() }

func sameValues(a, b tofu.Values) bool { return reflect.DeepEqual(a, b) }

func outcome(values tofu.Values) string {
	switch action := values.Action(); action {
	case "create", "update":
		return action + "d"
	case "delete":
		return "destroyed"
	case "no-op":
		return "moved"
	case "create,delete":
		return "replaced (new one first)"
	}
	return "replaced"
}

// changedAttributes names what differs between two objects, but gives no values.
func changedAttributes(before, after any) string {
	var names []string
	for _, name := range tofu.Keys(after) {
		if before != nil && !reflect.DeepEqual(tofu.Child(before, name), tofu.Child(after, name)) {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return " (" + strings.Join(names, ", ") + ")"
}

// compareOutputs shows that the old outputs are what they were, and the new ones what was seeded.
func (c *comparison) compareOutputs() {
	for _, name := range slices.Sorted(maps.Keys(c.baseline.outputs)) {
		if takerOf(c.Code, addr.Block{Name: "output." + name}) != c.stack {
			continue
		}
		if before := c.baseline.outputs[name]; !sameValues(before, c.seen.outputs[name]) {
			c.differ("output %q would not be what it was", name)
		} else if !before.IsNoOp() {
			c.pending = append(c.pending, fmt.Sprintf("output %q is to be %s", name, outcome(before)))
		}
	}
	for _, export := range c.Code.Exports {
		if _, seeded := c.values[export.ID]; seeded && export.Dir == c.dir && !c.seen.outputs[export.Name].IsNoOp() {
			c.differ("output %q would not give what %s gives now", export.Name, export.Origin)
		}
	}
}

// compareArguments looks at the values that a plan can hide: ignored ones, and those of what is switched off.
func (c *comparison) compareArguments() {
	for i, watched := range c.watching {
		block, before, after := c.watched[watched], c.baseline.probes[len(c.exports)+watched], c.seen.probes[i]
		instances := member(before, "each")
		plain, _ := instances.Unmark()
		isOff := plain.IsKnown() && !plain.IsNull() && (plain.RawEquals(cty.False) || plain.CanIterateElements() && plain.LengthInt() == 0)
		if !instances.RawEquals(member(after, "each")) {
			c.differ("the instances of %s, or their arguments, would not be what they were", block)
		}
		once := member(before, "once")
		for _, name := range slices.Sorted(maps.Keys(once.Type().AttributeTypes())) {
			was, now := member(once, name), member(member(after, "once"), name)
			if !was.RawEquals(now) && (!isOff || !was.IsNull()) {
				c.differ("argument %s of %s would %s", name, block, howDifferent(was, now))
			}
		}
	}
}

func member(object cty.Value, name string) cty.Value {
	if !object.Type().IsObjectType() || !object.Type().HasAttribute(name) {
		return cty.DynamicVal
	}
	return object.GetAttr(name)
}

func howDifferent(was, now cty.Value) string {
	was, _ = was.UnmarkDeep()
	now, _ = now.UnmarkDeep()
	switch {
	case was.RawEquals(now):
		return "be sensitive in other parts"
	case !was.Type().Equals(now.Type()):
		return fmt.Sprintf("have another type (%s, not %s)", now.Type().FriendlyName(), was.Type().FriendlyName())
	}
	return "have another value"
}

func (c *comparison) compareProviders() {
	var lines []string
	for block, was := range c.baseline.providers {
		here, has := c.locate(block)
		now, found := c.seen.providers[here]
		if has && now != was && (found || !strings.HasPrefix(block.Name, "data.") && !strings.HasPrefix(block.Name, "ephemeral.")) {
			lines = append(lines, fmt.Sprintf("%s would use provider %q, not %q", block, now, was))
		}
	}
	slices.Sort(lines)
	c.differences = append(c.differences, lines...)
}

// compareLifecycles covers every resource, and each block that was taken.
func (c *comparison) compareLifecycles() {
	blocks := slices.Collect(maps.Keys(c.baseline.providers))
	if c.stack != nil {
		blocks = append(blocks, c.stack.Taken...)
	}
	slices.SortFunc(blocks, func(a, b addr.Block) int { return strings.Compare(a.String(), b.String()) })
	for _, block := range slices.Compact(blocks) {
		// What is missing altogether shows in the plan.
		if here, has := c.locate(block); has && c.source.Has(block) && c.code.Has(here) {
			c.compareLifecycle(block, here)
		}
	}
}

func (c *comparison) compareLifecycle(before, after addr.Block) {
	if was, now := c.source.Lifecycle(before), c.code.Lifecycle(after); was != now {
		c.differ("the lifecycle of %s would be {%s}, not {%s}", before, now, was)
	}
	was, _ := c.source.CreatesBeforeDestroy(before)
	if now, _ := c.code.CreatesBeforeDestroy(after); now != (was || slices.Contains(c.Code.Inheritors, before)) {
		c.differ("create_before_destroy would change for %s", before)
	}
}
