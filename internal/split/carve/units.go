package carve

import (
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/addr"
)

// unitGraph reads from the code what each block needs, and what cannot be parted or moved.
type unitGraph struct {
	// builder has the wrappers open, and inner every module whose code is at hand.
	*builder
	inner *builder
	nodes []*node
	index map[*node]int
	units []unit
	// sources holds what each local, variable, provider and data source needs.
	sources map[*node][]*node
	origins map[pathUse]*scope
}

// newUnitGraph takes the blocks that are to have a stack, and more modules to look into.
// Its refusals are of modules that cannot be taken apart.
func newUnitGraph(s *Source, chosen []*node, inside ...*scope) *unitGraph {
	g := &unitGraph{
		builder: newBuilder(s, &Map{}, Options{}), inner: newBuilder(s, &Map{}, Options{}),
		index: map[*node]int{}, sources: map[*node][]*node{}, origins: map[pathUse]*scope{},
	}
	g.evaluator, g.repository = newEvaluator(g.builder), scanRepository(s)
	for _, sc := range s.scopes {
		g.inner.opened[sc] = true
	}
	for _, n := range chosen {
		g.owner[n], inside = g.rest, append(inside, n.scope)
	}
	for _, sc := range inside {
		for ; !sc.isRoot(); sc = sc.call.scope {
			g.opened[sc] = true
		}
	}
	for _, sc := range s.scopes {
		if g.opened[sc] && !sc.isRoot() {
			g.checkWrapper(sc)
		}
	}
	g.listUnits()
	for i, n := range g.nodes {
		g.linkUnit(i, n)
	}
	g.tieInheritors()
	g.pinStoredPaths()
	return g
}

func (g *unitGraph) listUnits() {
	g.markReads()
	awaited := map[*node]bool{}
	for _, n := range g.openNodes() {
		for _, r := range dependsOn(n) {
			awaited[r.target] = true
		}
	}
	for _, n := range sortNodes(g.openNodes()) {
		u := unit{name: n.String()}
		switch {
		case g.owner[n] != nil:
			u.role = wanted
		case !n.isTakeable() || g.isWrapper(n) || g.isHub(n) && len(g.refs(n)) == 0 || n.kind == "data" && (g.read[n] || awaited[n]):
			continue
		case n.mayHoldResources():
			u.role = ordinary
		}
		if why := g.unreadable(n); why != "" {
			u.pinned = why
		} else if g.generated[n.at().Filename] {
			u.pinned = "it is generated"
		}
		// An owner makes it an anchor, and no hub.
		g.index[n], g.nodes, g.units, g.owner[n] = len(g.nodes), append(g.nodes, n), append(g.units, u), g.rest
	}
}

func (g *unitGraph) linkUnit(i int, n *node) {
	seen := map[*node]bool{n: true}
	g.eachNeed(n, func(target *node, at hcl.Range, verb string) {
		for _, source := range g.unitsBehind(target) {
			if !seen[source] {
				seen[source] = true
				g.units[i].needs = append(g.units[i].needs, unitLink{g.index[source], fmt.Sprintf("%s: %s %s %s", g.place(at), n, verb, source)})
			}
		}
	})
	if triggers := n.lifecycle("replace_triggered_by"); triggers != nil {
		for _, r := range g.refsIn(n.scope, triggers.Expr) {
			if to, ok := g.index[r.target]; ok {
				g.units[i].ties = append(g.units[i].ties, unitLink{to, fmt.Sprintf("a change to %s replaces %s (%s)", r.target, n, g.place(r.at()))})
			}
		}
	}
}

// eachNeed calls f for what n reads, waits for and is provided by.
func (c *builder) eachNeed(n *node, f func(target *node, at hcl.Range, verb string)) {
	for _, r := range c.refs(n) {
		f(r.target, r.at(), "reads")
	}
	if n.local == nil && n.kind != "variable" && n.kind != "provider" {
		for _, w := range c.waits(n) {
			f(w.target, w.at, "waits for")
		}
	}
	for _, b := range c.bindings(n) {
		if provider := b.node(); provider != nil && c.opened[b.scope] {
			f(provider, n.header(), "has a provider that needs")
		}
	}
}

// unitsBehind is n, or the units that n needs if every user gets a copy of it.
func (g *unitGraph) unitsBehind(n *node) []*node {
	if _, isUnit := g.index[n]; isUnit {
		return []*node{n}
	}
	found, known := g.sources[n]
	if known {
		return found
	}
	g.sources[n] = nil
	if g.isWrapper(n) {
		for _, inner := range g.anchorsIn(n.child) {
			found = append(found, g.unitsBehind(inner)...)
		}
	} else {
		g.eachNeed(n, func(target *node, _ hcl.Range, _ string) { found = append(found, g.unitsBehind(target)...) })
	}
	g.sources[n] = sortNodes(found)
	return g.sources[n]
}

// unitOf is the unit that n is, or is inside of.
func (g *unitGraph) unitOf(n *node) (int, bool) {
	for !g.opened[n.scope] {
		n = n.scope.call
	}
	i, ok := g.index[n]
	return i, ok
}

// isSwitchedOff reports whether the code and the var files show that n has no instance.
func (g *unitGraph) isSwitchedOff(n *node) bool {
	if repetition := n.repetition(); repetition != nil {
		value, _ := g.evaluator.value(n.scope, repetition.Expr).UnmarkDeep()
		if value.RawEquals(cty.Zero) || value.RawEquals(cty.False) || value.IsWhollyKnown() && !value.IsNull() && value.CanIterateElements() && value.LengthInt() == 0 {
			return true
		}
	}
	return !n.scope.isRoot() && g.isSwitchedOff(n.scope.call)
}

// resources lists those of all modules that may have an instance.
func (g *unitGraph) resources() []*node {
	return slices.DeleteFunc(g.inner.openNodes(), func(n *node) bool { return n.kind != "resource" || g.isSwitchedOff(n) })
}

// tieInheritors keeps a resource with the one that it inherits create_before_destroy from, where it cannot be given the setting.
func (g *unitGraph) tieInheritors() {
	resources, kept, parted := g.resources(), map[*node]bool{}, map[*node]*node{}
	for _, n := range resources {
		own, ok := g.unitOf(n)
		if !ok || !n.createsBeforeDestroy() {
			continue
		}
		for inheritor := range g.allNeeds(n) {
			if other, ok := g.unitOf(inheritor); ok && other == own {
				kept[inheritor] = true
			} else if ok {
				parted[inheritor] = n
			}
		}
	}
	for _, n := range resources {
		if from := parted[n]; from != nil && !kept[n] && (g.unreadable(n) != "" || !g.isOnlyUse(n.scope)) {
			own, _ := g.unitOf(n)
			to, _ := g.unitOf(from)
			g.units[own].ties = append(g.units[own].ties, unitLink{to, fmt.Sprintf("%s inherits create_before_destroy from %s, and its code is shared or cannot be changed", n, from)})
		}
	}
}

// allNeeds is n and all that it depends on, through any module, as tofu records it in the state.
func (g *unitGraph) allNeeds(n *node) map[*node]bool {
	found := map[*node]bool{}
	var add func(*node, hcl.Range, string)
	add = func(n *node, at hcl.Range, _ string) {
		if found[n] {
			return
		}
		found[n] = true
		if g.inner.isWrapper(n) {
			for _, inner := range g.inner.anchorsIn(n.child) {
				add(inner, at, "")
			}
		}
		g.inner.eachNeed(n, add)
		for sc := n.scope; !sc.isRoot(); sc = sc.call.scope {
			if repetition := sc.call.repetition(); repetition != nil {
				for _, r := range g.inner.refsIn(sc.call.scope, repetition.Expr) {
					add(r.target, at, "")
				}
			}
		}
	}
	add(n, n.header(), "")
	return found
}

// take is the entry of a take list for a unit.
func (g *unitGraph) take(i int) Take {
	pattern, _ := addr.ParsePattern(g.units[i].name) // An address is a pattern.
	return Take{Pattern: pattern}
}
