package graph

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/plural"
)

// What one drawing holds and still reads well on a laptop's screen.
const (
	maxBoxes        = 30
	maxOutsideBoxes = 5
	maxLabelled     = 24
	maxArrows       = 90
	maxNoteLines    = 4
)

// outline is a graph's groups as a tree. The top has the empty ID.
type outline struct {
	nodes    map[string]Node
	groups   map[string]Group
	children map[string][]Group
	// own holds the nodes directly in each group, and members those at any depth.
	own, members   map[string][]Node
	needs, needers map[string][]Edge
	noun           string
	urgency        []string
}

func newOutline(g *Graph, urgency []string) *outline {
	o := &outline{
		nodes: map[string]Node{}, groups: map[string]Group{}, children: map[string][]Group{}, own: map[string][]Node{}, members: map[string][]Node{},
		needs: map[string][]Edge{}, needers: map[string][]Edge{}, noun: "stack", urgency: urgency,
	}
	for _, group := range g.Groups {
		o.groups[group.ID], o.children[group.Parent] = group, append(o.children[group.Parent], group)
	}
	for _, node := range g.Nodes {
		node.link = "#focus=" + url.QueryEscape(node.ID)
		if o.notable(node.Class) {
			node.notes = []string{node.Class}
		}
		o.nodes[node.ID], o.own[node.Group] = node, append(o.own[node.Group], node)
		for _, id := range o.around(node.Group) {
			o.members[id] = append(o.members[id], node)
		}
		if node.Kind != KindStack {
			o.noun = "resource"
		}
	}
	for _, edge := range g.Edges {
		o.needs[edge.From], o.needers[edge.To] = append(o.needs[edge.From], edge), append(o.needers[edge.To], edge)
	}
	return o
}

// notable classes are spelt out, since colour alone is easily misread. The least urgent is the usual one.
func (o *outline) notable(class string) bool {
	return class != "" && (len(o.urgency) == 0 || class != o.urgency[len(o.urgency)-1])
}

// around lists a group and those that hold it, from the inside out to the top.
func (o *outline) around(id string) []string {
	if id == "" {
		return []string{""}
	}
	return append([]string{id}, o.around(o.groups[id].Parent)...)
}

func groupLink(id string) string { return "#open=" + url.QueryEscape(id) }

// closed is the one box that stands for a group. No node's ID ends in a slash.
func (o *outline) closed(group Group) Node {
	members, counts := o.members[group.ID], map[string]int{}
	box := Node{ID: group.ID + "/", Kind: kindGroup, Label: group.Label, Group: group.Parent, link: groupLink(group.ID), notes: []string{plural.Count(len(members), o.noun)}}
	for _, member := range members {
		if member.Class != "" {
			counts[member.Class]++
		}
	}
	for _, class := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(slices.Index(o.urgency, a), slices.Index(o.urgency, b)), cmp.Compare(a, b))
	}) {
		box.Class = cmp.Or(box.Class, class)
		if o.notable(class) && len(box.notes) < maxNoteLines {
			box.notes = append(box.notes, fmt.Sprintf("%s in %d", class, counts[class]))
		}
	}
	return box
}

// betweenGroups tells the edges that join two closed groups, or a node and a group outside the drawing.
func betweenGroups(edge Edge) bool {
	closed := func(id string) bool { return strings.HasSuffix(id, "/") }
	outside := func(id string) bool { return closed(id) && strings.HasPrefix(id, outsidePrefix) }
	return closed(edge.From) && closed(edge.To) || outside(edge.From) || outside(edge.To)
}

// outsidePrefix starts the ID of a box for what lies outside a drawing. No path starts like it.
const outsidePrefix = "//"

// overview is what is in a group, with the groups inside it opened as many levels deep as fit.
func (o *outline) overview(id string) *Graph {
	boxes := func(levels int) (count int, closed bool) {
		o.visit(id, levels, func(Group) {}, func(box Node, _ []Node) { count, closed = count+1, closed || box.Kind == kindGroup })
		return count, closed
	}
	levels := 0
	for _, closed := boxes(0); closed; levels++ {
		var count int
		if count, closed = boxes(levels + 1); count > maxBoxes {
			break
		}
	}
	b, boxOf := newBuilder(), map[string]string{}
	o.visit(id, levels, func(group Group) {
		if group.Parent == id {
			group.Parent = ""
		}
		b.groups[group.ID] = group
	}, func(box Node, members []Node) {
		if box.Group == id {
			box.Group = ""
		}
		b.nodes[box.ID] = box
		for _, member := range members {
			boxOf[member.ID] = box.ID
		}
	})
	o.connect(b, id, boxOf)
	return b.graph()
}

// visit goes through a group's open groups and its boxes. What is alone in its group is always open.
func (o *outline) visit(id string, levels int, open func(Group), box func(Node, []Node)) {
	for _, node := range o.own[id] {
		box(node, []Node{node})
	}
	for _, group := range o.children[id] {
		switch members := o.members[group.ID]; {
		case len(members) == 1 || len(members) == len(o.members[id]):
			open(group)
			o.visit(group.ID, levels, open, box)
		case levels > 0:
			open(group)
			o.visit(group.ID, levels-1, open, box)
		default:
			box(o.closed(group), members)
		}
	}
}

// connect adds the edges of a group's members, and boxes for their ends that lie outside it.
func (o *outline) connect(b *builder, id string, boxOf map[string]string) {
	var leaving, entering []Edge
	var needed, needing []string
	join := func(edge Edge, from, to string) {
		if from != edge.From || to != edge.To {
			edge.Label = ""
		}
		edge.From, edge.To = from, to
		b.connect(edge)
	}
	for _, member := range o.members[id] {
		for _, edge := range o.needs[member.ID] {
			if to, inside := boxOf[edge.To]; inside {
				join(edge, boxOf[edge.From], to)
			} else {
				leaving, needed = append(leaving, edge), append(needed, edge.To)
			}
		}
		for _, edge := range o.needers[member.ID] {
			if _, inside := boxOf[edge.From]; !inside {
				entering, needing = append(entering, edge), append(needing, edge.From)
			}
		}
	}
	// Each side has its own boxes, or a folder on both would look like a cycle.
	outside := func(box Node, side string) string {
		box.ID, box.Group, box.External = outsidePrefix+side+box.ID, "", true
		b.nodes[box.ID] = box
		return box.ID
	}
	boxes := o.outsideBoxes(id, needed)
	for _, edge := range leaving {
		join(edge, boxOf[edge.From], outside(boxes[edge.To], "needs/"))
	}
	boxes = o.outsideBoxes(id, needing)
	for _, edge := range entering {
		join(edge, outside(boxes[edge.From], "needed-by/"), boxOf[edge.To])
	}
}

// outsideBoxes gives a box to each of some nodes outside a group: its own while they are few,
// then that of its folder, and then one for all.
func (o *outline) outsideBoxes(id string, nodes []string) map[string]Node {
	nodes = slices.Compact(slices.Sorted(slices.Values(nodes)))
	shared, held, boxes := o.around(id), map[string][]string{}, map[string]Node{}
	for _, name := range nodes {
		box := o.nodes[name]
		box.Label = name
		boxes[name] = box
		key := name
		for _, group := range o.around(box.Group) {
			if !slices.Contains(shared, group) {
				key = group + "/"
			}
		}
		held[key] = append(held[key], name)
	}
	if len(nodes) <= maxOutsideBoxes {
		return boxes
	}
	if len(held) > maxOutsideBoxes {
		held = map[string][]string{"/": nodes}
	}
	for key, names := range held {
		if len(names) == 1 {
			continue
		}
		group := o.groups[strings.TrimSuffix(key, "/")]
		box := Node{ID: key, Kind: kindGroup, Label: cmp.Or(group.Label, "elsewhere"), link: groupLink(group.ID), notes: []string{plural.Count(len(names), o.noun)}}
		if strings.HasSuffix(group.ID, "/") {
			box.Label = group.ID
		}
		for _, name := range names {
			boxes[name] = box
		}
	}
	return boxes
}
