// Package graph works out what depends on what, among stacks or resources, and draws it.
package graph

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/plural"
)

// Kind says what a node stands for.
type Kind string

// The kinds of node. A module is a node only when its code is not in the project.
const (
	KindStack     Kind = "stack"
	KindResource  Kind = "resource"
	KindData      Kind = "data"
	KindEphemeral Kind = "ephemeral"
	KindModule    Kind = "module"
	// kindGroup is a closed group, in a page.
	kindGroup Kind = "group"
)

// Node is a stack, a resource or the like.
type Node struct {
	ID   string `json:"id"`
	Kind Kind   `json:"kind"`
	// Label is the text in the box. Empty means the ID.
	Label string `json:"label,omitempty"`
	// Class is added to the CSS classes of the node's SVG element.
	Class string `json:"-"`
	// Group is the ID of the innermost group that holds the node.
	Group   string `json:"group,omitempty"`
	Stack   string `json:"stack,omitempty"`
	Address string `json:"address,omitempty"`
	File    string `json:"file,omitempty"`
	Line    int    `json:"line,omitempty"`
	// External marks what lies outside the project, and so is not looked into.
	External bool `json:"external,omitempty"`
	// In a page, link is where a click leads, and notes are lines under the label.
	link  string
	notes []string
}

func (n Node) text() string { return cmp.Or(n.Label, n.ID) }

func (n Node) classes() string {
	classes := "node " + string(n.Kind) + " " + n.Class
	if n.External {
		classes += " external"
	}
	return strings.Join(strings.Fields(classes), " ")
}

// Edge points at what is depended on.
type Edge struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Label lists what is read, with commas between.
	Label string `json:"label"`
	// Ordering marks an edge that carries no value.
	Ordering bool `json:"ordering,omitempty"`
	// wide marks an edge that is there only because a module waits, or is waited for, as a whole.
	wide bool
}

const (
	labelSeparator = ", "
	maxLabelParts  = 4
)

// lines is the label as drawn. A long list would crowd out the nodes, so it is cut short.
func (e Edge) lines() []string {
	if e.Label == "" {
		return nil
	}
	parts := strings.Split(e.Label, labelSeparator)
	if len(parts) > maxLabelParts {
		parts = append(parts[:maxLabelParts-1], "and "+plural.Count(len(parts)-maxLabelParts+1, "other"))
	}
	return parts
}

// Group is a box around nodes: a folder, a stack, a module or a file.
type Group struct {
	ID     string `json:"id"`
	Label  string `json:"label"`
	Parent string `json:"parent,omitempty"`
}

// Graph is what gets drawn. Its lists are sorted, so that every format is deterministic.
type Graph struct {
	Nodes  []Node  `json:"nodes"`
	Edges  []Edge  `json:"edges"`
	Groups []Group `json:"groups"`
}

// builder collects a graph, joining the edges between any two nodes into one.
type builder struct {
	nodes  map[string]Node
	groups map[string]Group
	edges  map[[2]string]Edge
	labels map[[2]string]map[string]bool
}

func newBuilder() *builder {
	return &builder{map[string]Node{}, map[string]Group{}, map[[2]string]Edge{}, map[[2]string]map[string]bool{}}
}

func (b *builder) connect(edge Edge) {
	if edge.From == edge.To {
		return
	}
	ends := [2]string{edge.From, edge.To}
	if earlier, ok := b.edges[ends]; ok {
		edge.Ordering, edge.wide = edge.Ordering && earlier.Ordering, edge.wide && earlier.wide
	} else {
		b.labels[ends] = map[string]bool{}
	}
	if edge.Label != "" {
		b.labels[ends][edge.Label] = true
	}
	b.edges[ends] = edge
}

func (b *builder) graph() *Graph {
	g := &Graph{Nodes: slices.Collect(maps.Values(b.nodes)), Groups: slices.Collect(maps.Values(b.groups))}
	for ends, edge := range b.edges {
		edge.Label = strings.Join(slices.Sorted(maps.Keys(b.labels[ends])), labelSeparator)
		g.Edges = append(g.Edges, edge)
	}
	return g.keep(func(Node) bool { return true })
}

// keep returns the wanted nodes, with the edges between them and the groups around them.
func (g *Graph) keep(wanted func(Node) bool) *Graph {
	kept := &Graph{Nodes: []Node{}, Edges: []Edge{}, Groups: []Group{}}
	groups, nodes := map[string]Group{}, map[string]bool{}
	for _, group := range g.Groups {
		groups[group.ID] = group
	}
	for _, node := range g.Nodes {
		if !wanted(node) {
			continue
		}
		kept.Nodes, nodes[node.ID] = append(kept.Nodes, node), true
		for group, ok := groups[node.Group]; ok; group, ok = groups[group.Parent] {
			kept.Groups = append(kept.Groups, group)
			delete(groups, group.ID)
		}
	}
	for _, edge := range g.Edges {
		if nodes[edge.From] && nodes[edge.To] {
			kept.Edges = append(kept.Edges, edge)
		}
	}
	slices.SortFunc(kept.Nodes, func(a, b Node) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(kept.Groups, func(a, b Group) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(kept.Edges, func(a, b Edge) int {
		return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To), cmp.Compare(a.Label, b.Label))
	})
	return kept
}

// walk visits the nodes group by group, telling the depth of each.
func (g *Graph) walk(open func(Group, int), node func(Node, int), closeGroup func(int)) {
	nodes, groups := map[string][]Node{}, map[string][]Group{}
	for _, n := range g.Nodes {
		nodes[n.Group] = append(nodes[n.Group], n)
	}
	for _, group := range g.Groups {
		groups[group.Parent] = append(groups[group.Parent], group)
	}
	var visit func(id string, depth int)
	visit = func(id string, depth int) {
		for _, n := range nodes[id] {
			node(n, depth)
		}
		for _, group := range groups[id] {
			open(group, depth)
			visit(group.ID, depth+1)
			closeGroup(depth)
		}
	}
	visit("", 1)
}
