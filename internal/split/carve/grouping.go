package carve

import (
	"fmt"
	"maps"
	"slices"

	"github.com/yuba/yuba/internal/dag"
)

// smallGroup is the most resources that are not worth a stack of their own, if they can join another.
const smallGroup = 3

type unitRole int

const (
	// followsValues is the role of what holds no objects: outputs, modules without resources, and data sources that nothing reads.
	followsValues unitRole = iota
	// ordinary is that of a block that may stay or leave, and wanted that of one that is to have a stack.
	ordinary
	wanted
)

// unit is a block that belongs to one stack, as grouping sees it. Units name each other by index.
type unit struct {
	name string
	role unitRole
	// needs must be applied first, and ties must be in the same stack.
	needs, ties []unitLink
	// pinned says why the block cannot leave the source, or is empty.
	pinned string
}

type unitLink struct {
	to  int
	why string
}

// group is the units of one stack, or of what stays.
type group struct {
	members []int
	// notes say why members cannot be parted, or why they cannot stay.
	notes []string
}

// grouping divides units into groups that have no cycle. A group goes by the index of one member.
type grouping struct {
	units  []unit
	groups map[int]*group
	of     []int
	// remarks say why a unit is where it is.
	remarks map[int]string
}

// restGroup is the group that stays in the source.
const restGroup = -1

func newGrouping(units []unit) *grouping {
	g := &grouping{units: units, groups: map[int]*group{restGroup: {}}, remarks: map[int]string{}}
	for i := range units {
		g.of, g.groups[i] = append(g.of, i), &group{members: []int{i}}
	}
	return g
}

// groupUnits gives each wanted unit a stack, as far as the references allow. Ordinary units get stacks
// too if all is set, and otherwise leave only to break a cycle.
func groupUnits(units []unit, all bool) *grouping {
	g := newGrouping(units)
	g.joinTies()
	g.joinCycles()
	for _, id := range g.staying(all) {
		g.join(id, restGroup)
	}
	for g.joinSmall(g.onlyUser) || g.joinSmall(g.used) {
	}
	if all {
		g.keepUnrelated()
	}
	return g
}

// stacks lists the groups that leave, in the order of the code.
func (g *grouping) stacks() []int {
	ids := slices.DeleteFunc(slices.Collect(maps.Keys(g.groups)), func(id int) bool { return id == restGroup })
	slices.Sort(ids)
	return ids
}

func (g *grouping) join(id, into int) {
	if id == into {
		return
	}
	from, to := g.groups[id], g.groups[into]
	for _, member := range from.members {
		g.of[member] = into
	}
	to.members, to.notes = append(to.members, from.members...), append(to.notes, from.notes...)
	delete(g.groups, id)
}

func (g *grouping) note(id int, text string) { g.groups[id].notes = append(g.groups[id].notes, text) }

func (g *grouping) needs(id int) []int {
	var ids []int
	for _, member := range g.groups[id].members {
		for _, need := range g.units[member].needs {
			if g.of[need.to] != id {
				ids = append(ids, g.of[need.to])
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (g *grouping) graph() dag.Graph[int] {
	graph := dag.Graph[int]{}
	for id := range g.groups {
		graph[id] = g.needs(id)
	}
	return graph
}

// link finds a member of one group that needs a member of another.
func (g *grouping) link(from, to int) (member int, link unitLink) {
	for _, member := range g.groups[from].members {
		for _, need := range g.units[member].needs {
			if g.of[need.to] == to {
				return member, need
			}
		}
	}
	return member, link
}

func (g *grouping) count(id int, role unitRole) (n int) {
	for _, member := range g.groups[id].members {
		if g.units[member].role == role {
			n++
		}
	}
	return n
}

func (g *grouping) holdsObjects(id int) bool {
	return slices.ContainsFunc(g.groups[id].members, func(member int) bool { return g.units[member].role != followsValues })
}

// parts counts the states that would hold objects.
func (g *grouping) parts() (n int) {
	for id := range g.groups {
		if g.holdsObjects(id) {
			n++
		}
	}
	return n
}

func (g *grouping) joinTies() {
	for i, u := range g.units {
		for _, tie := range u.ties {
			if g.of[i] != g.of[tie.to] {
				g.join(g.of[i], g.of[tie.to])
				g.note(g.of[i], "Together because "+tie.why+".")
			}
		}
	}
}

func (g *grouping) joinCycles() {
	for {
		cycle := cycleIn(g.graph())
		if cycle == nil {
			return
		}
		g.note(cycle[0], "Together because apart they would depend on each other:")
		for i, id := range cycle[1:] {
			_, link := g.link(cycle[i], id)
			g.note(cycle[0], "  "+link.why)
		}
		for _, id := range cycle[1:] {
			g.join(id, cycle[0])
		}
	}
}

// staying picks the groups that stay. No chain of references may lead out of them and back.
func (g *grouping) staying(all bool) []int {
	needs := g.graph()
	users := needs.Reverse()
	pinned := slices.DeleteFunc(g.stacks(), func(id int) bool {
		return !slices.ContainsFunc(g.groups[id].members, func(member int) bool { return g.units[member].pinned != "" })
	})
	for _, id := range between(needs, users, pinned) {
		g.remarks[id] = fmt.Sprintf("%s needs it, and it needs %s", g.units[nearest(users, id, pinned)].name, g.units[nearest(needs, id, pinned)].name)
	}
	afterPinned, fixed := users.Reachable(pinned...), append(between(needs, users, pinned), pinned...)
	optional := slices.DeleteFunc(g.stacks(), func(id int) bool {
		return slices.Contains(fixed, id) || g.count(id, wanted) > 0 || all && g.holdsObjects(id)
	})
	for {
		staying := slices.Concat(fixed, optional)
		caught := between(needs, users, staying)
		if len(caught) == 0 {
			return staying
		}
		// What such a group needs leaves, so that outputs stay where they are. If some of that is pinned, its users leave.
		id := caught[0]
		toward, away, format := needs, users, "%s needs it, and %s, which stays, needs that"
		if afterPinned[id] {
			toward, away, format = users, needs, "it needs %s, which needs %s, which stays"
		}
		leaving, why := toward.Reachable(id), fmt.Sprintf(format, g.units[id].name, g.units[nearest(away, id, staying)].name)
		for _, other := range optional {
			if leaving[other] {
				g.remarks[other] = "cannot stay: " + why
			}
		}
		optional = slices.DeleteFunc(optional, func(other int) bool { return leaving[other] })
	}
}

// between lists the others that lie on a chain of references from one of ids to another.
func between(needs, users dag.Graph[int], ids []int) []int {
	found, above := needs.Reachable(ids...), users.Reachable(ids...)
	for _, id := range ids {
		delete(found, id)
	}
	maps.DeleteFunc(found, func(id int, _ bool) bool { return !above[id] })
	return slices.Sorted(maps.Keys(found))
}

// nearest is the first of goals that from leads to. It must lead to one.
func nearest(graph dag.Graph[int], from int, goals []int) int {
	seen := map[int]bool{}
	for queue := slices.Clone(graph[from]); ; queue = queue[1:] {
		if id := queue[0]; slices.Contains(goals, id) {
			return id
		} else if !seen[id] {
			seen[id], queue = true, append(queue, graph[id]...)
		}
	}
}

// joinSmall has each small group join the first of its candidates with which it makes no cycle. It
// stops at two parts, since one is no split.
func (g *grouping) joinSmall(candidates func(id int, users [][]int) []int) (joined bool) {
	users := make([][]int, len(g.units))
	for i, u := range g.units {
		for _, need := range u.needs {
			users[need.to] = append(users[need.to], i)
		}
	}
	order, _ := g.graph().Order()
	parts := g.parts()
	for _, id := range order {
		if id == restGroup || g.groups[id] == nil || g.count(id, wanted) > 0 || g.count(id, ordinary) > smallGroup {
			continue
		}
		for _, other := range candidates(id, users) {
			losesPart := g.holdsObjects(id) && g.holdsObjects(other)
			if losesPart && parts <= 2 || g.holdsObjects(id) && !g.holdsObjects(other) || g.leadsAround(id, other) || g.leadsAround(other, id) {
				continue
			}
			g.remarkOnJoin(id, other)
			if g.join(id, other); losesPart {
				parts--
			}
			joined = true
			break
		}
	}
	return joined
}

func (g *grouping) remarkOnJoin(id, other int) {
	member, link := g.link(id, other)
	why := "uses " + g.units[link.to].name
	if link.why == "" {
		member, link = g.link(other, id)
		member, why = link.to, "used by "+g.units[member].name
	}
	if earlier := g.remarks[member]; earlier != "" {
		why = earlier + "; " + why
	}
	g.remarks[member] = why
}

// usersOf lists the other groups whose resources need a group.
func (g *grouping) usersOf(id int, users [][]int) []int {
	var ids []int
	for _, member := range g.groups[id].members {
		for _, user := range users[member] {
			if g.of[user] != id && g.units[user].role != followsValues {
				ids = append(ids, g.of[user])
			}
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

func (g *grouping) onlyUser(id int, users [][]int) []int {
	if ids := g.usersOf(id, users); len(ids) == 1 {
		return ids
	}
	return nil
}

func (g *grouping) used(id int, _ [][]int) []int { return g.needs(id) }

// leadsAround reports whether one group needs another through a third.
func (g *grouping) leadsAround(from, to int) bool {
	seen := map[int]bool{}
	for queue := slices.DeleteFunc(g.needs(from), func(id int) bool { return id == to }); len(queue) > 0; queue = queue[1:] {
		if id := queue[0]; id == to {
			return true
		} else if !seen[id] {
			seen[id], queue = true, append(queue, g.needs(id)...)
		}
	}
	return false
}

// keepUnrelated leaves the single resources that have nothing to do with any other, if there are stacks without them.
func (g *grouping) keepUnrelated() {
	related := map[int]bool{}
	for i, u := range g.units {
		for _, need := range u.needs {
			if u.role != followsValues {
				related[i], related[need.to] = true, true
			}
		}
	}
	single := slices.DeleteFunc(g.stacks(), func(id int) bool {
		return len(g.groups[id].members) > 1 || g.units[id].role != ordinary || related[id]
	})
	if len(single) == len(g.stacks()) {
		return
	}
	for _, id := range single {
		if !g.leadsAround(restGroup, id) {
			g.join(id, restGroup)
			g.remarks[id] = "no other resource has to do with it"
		}
	}
}
