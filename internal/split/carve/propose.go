package carve

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/dag"
	"github.com/yuba/yuba/internal/fsutil"
)

// Proposal is a split.hcl that has no cycle, and takes nothing that the code shows cannot move.
type Proposal struct {
	Text   []byte
	Stacks int
	// Warnings say what may still stand in its way. The text has them too.
	Warnings []string
}

// Propose gives a stack to each block that a pattern matches. Without patterns it tries module calls
// and then resources, until there are two stacks or more.
func (s *Source) Propose(patterns []addr.Pattern, options Options) (*Proposal, error) {
	attempts := s.defaultAttempts()
	if len(patterns) > 0 {
		chosen, err := s.matches(patterns)
		if err != nil {
			return nil, err
		}
		attempts = []attempt{{chosen: chosen}}
	}
	// What rules out every split is for the user to settle, and says nothing about any block.
	general := newBuilder(s, &Map{}, options)
	general.prepare()
	var best *proposer
	for _, a := range attempts {
		p := &proposer{unitGraph: newUnitGraph(s, a.chosen, a.inside...), carveOptions: options}
		if p.err() != nil && len(patterns) > 0 {
			return nil, p.err()
		} else if p.err() != nil {
			continue
		}
		for p.regroup(a.all); general.err() == nil && p.pinRefused(); {
			p.regroup(a.all)
		}
		if best == nil || len(p.names) > 0 && (len(p.names) > 1 || len(best.names) == 0 || p.grouping.parts() > best.grouping.parts()) {
			best = p
		}
		if len(best.names) > 1 {
			break
		}
	}
	if len(best.names) == 0 {
		return nil, errors.New(strings.Join(append([]string{"nothing here can be split off as the code stands"}, best.staying()...), "\n"))
	}
	warnings := s.missingModules()
	for _, diag := range general.diags {
		warnings = append(warnings, oneLine(diag.Summary+": "+diag.Detail))
	}
	return &Proposal{Text: best.write(warnings), Stacks: len(best.names), Warnings: warnings}, nil
}

// attempt is one way to look for stacks: around the chosen blocks, and among all the others if all is set.
type attempt struct {
	chosen []*node
	inside []*scope
	all    bool
}

func (s *Source) defaultAttempts() []attempt {
	// A module without resources would be a stack without objects.
	calls := func(sc *scope) []*node {
		return slices.DeleteFunc(slices.Clone(sc.nodes), func(n *node) bool {
			return n.kind != "module" || !n.mayHoldResources() || s.generated[n.at().Filename]
		})
	}
	// A lone call is a wrapper, unless it is of a library that holds this folder.
	wrapped := func(sc *scope) *scope {
		if only := calls(sc); len(only) == 1 && only[0].child != nil && only[0].child.isLocal() && only[0].repetition() == nil &&
			!fsutil.Within(fsutil.Real(only[0].child.module.Dir), s.Dir) {
			return only[0].child
		}
		return nil
	}
	var byCalls, byResources []attempt
	for sc := s.root; sc != nil; sc = wrapped(sc) {
		byCalls = append(byCalls, attempt{chosen: calls(sc)})
		byResources = append(byResources, attempt{chosen: calls(sc), inside: []*scope{sc}, all: true})
	}
	if innermost := byCalls[len(byCalls)-1]; len(innermost.chosen) > 1 {
		byCalls = slices.Insert(byCalls[:len(byCalls)-1], 0, innermost)
	}
	return append(byCalls, byResources...)
}

func (n *node) mayHoldResources() bool {
	return n.kind == "resource" || n.kind == "module" && (n.child == nil || slices.ContainsFunc(n.child.nodes, (*node).mayHoldResources))
}

// matches lists the outermost blocks that the patterns match.
func (s *Source) matches(patterns []addr.Pattern) (chosen []*node, err error) {
	nodes := s.takeable()
	for _, pattern := range patterns {
		if !slices.ContainsFunc(nodes, func(n *node) bool { return pattern.Matches(n.Block) }) {
			return nil, fmt.Errorf("nothing in the code matches %s. Give the addresses to make stacks of with --each", pattern)
		}
	}
	for _, n := range nodes {
		if slices.ContainsFunc(patterns, func(p addr.Pattern) bool { return p.Matches(n.Block) }) &&
			(len(chosen) == 0 || !chosen[len(chosen)-1].Contains(n.Block)) {
			chosen = append(chosen, n)
		}
	}
	return chosen, nil
}

func (s *Source) missingModules() []string {
	for _, n := range s.takeable() {
		if n.kind == "module" && n.child == nil {
			return []string{fmt.Sprintf("The code of %s is not on disk, so what ties it to others may be missed. Run `yuba init`, and propose again.", n)}
		}
	}
	return nil
}

// proposer groups the units, and holds the result against the code that a split would write.
type proposer struct {
	*unitGraph
	carveOptions Options
	grouping     *grouping
	// names are those of the stacks, by group.
	names map[int]string
}

func (p *proposer) regroup(all bool) {
	p.grouping, p.names = groupUnits(p.units, all), map[int]string{}
	uses, taken := make([]int, len(p.units)), map[string]bool{"": true}
	for _, u := range p.units {
		for _, need := range u.needs {
			uses[need.to]++
		}
	}
	dashed := func(words ...string) string {
		return strings.Trim(strings.ReplaceAll(identifier(words...), "_", "-"), "-")
	}
	for _, id := range p.grouping.stacks() {
		members := p.grouping.groups[id].members
		slices.Sort(members)
		// A stack is named for the block that it was made for, or else for the one that is used most.
		n := p.nodes[slices.MaxFunc(members, func(a, b int) int {
			return cmp.Or(cmp.Compare(p.units[a].role, p.units[b].role), cmp.Compare(uses[a], uses[b]))
		})]
		names := []string{strings.Trim(strings.ReplaceAll(n.label(), "_", "-"), "-"), dashed(string(n.Scope), strings.TrimPrefix(n.Name, "module."))}
		if n.kind == "resource" && slices.Contains([]string{"this", "main", "default"}, n.label()) {
			names[0] = dashed(n.block.Labels[0])
		}
		p.names[id] = unique(func(name string) bool { return taken[strings.ToLower(name)] || p.Exists(name) }, names...)
		taken[strings.ToLower(p.names[id])] = true
	}
}

// pinRefused pins the units that a split would refuse to take, and reports whether there were any.
func (p *proposer) pinRefused() bool {
	// What is tied is tried as one, or the tie would be the refusal.
	tied := newGrouping(p.units)
	tied.joinTies()
	var sets [][]int
	for _, id := range tied.stacks() {
		if p.grouping.of[id] != restGroup {
			sets = append(sets, tied.groups[id].members)
		}
	}
	if len(sets) == 0 {
		return false
	}
	c := p.try(slices.Concat(sets...))
	if c.err() != nil {
		p.bisect(nil, sets)
		return true
	}
	// Stacks from before, and code that a stack includes, can close a cycle that the references do not show.
	graph := dag.Graph[string]{}
	for from, targets := range c.needs {
		graph[from] = slices.Sorted(maps.Keys(targets))
	}
	cycle := cycleIn(graph)
	for _, id := range p.grouping.stacks() {
		if i := slices.Index(cycle, p.StackDir(p.names[id])); i >= 0 {
			why := c.needs[cycle[i]][cycle[i+1]][0]
			p.units[id].pinned = fmt.Sprintf("its stack would close a cycle (%s: %s)", p.place(why.at), why.text)
			return true
		}
	}
	return false
}

// bisect adds to taken those of the sets that can move as well, and pins the others.
func (p *proposer) bisect(taken []int, sets [][]int) []int {
	more := slices.Concat(taken, slices.Concat(sets...))
	c := p.try(more)
	switch {
	case c.err() == nil:
		return more
	case len(sets) > 1:
		return p.bisect(p.bisect(taken, sets[:len(sets)/2]), sets[len(sets)/2:])
	}
	diag := c.diags[0]
	why := diag.Summary + ". " + diag.Detail
	if diag.Subject != nil {
		why = p.place(*diag.Subject) + ": " + why
	}
	p.units[sets[0][0]].pinned = why
	return taken
}

// try works out the code of a split of some units. It leaves the order open, since a part of a split may have a cycle.
func (p *proposer) try(units []int) *builder {
	takes, plan := map[int][]Take{}, &Map{}
	for _, i := range units {
		takes[p.grouping.of[i]] = append(takes[p.grouping.of[i]], p.take(i))
	}
	for _, id := range slices.Sorted(maps.Keys(takes)) {
		plan.Stacks = append(plan.Stacks, MapStack{Name: p.names[id], Take: takes[id]})
	}
	c := newBuilder(p.Source, plan, p.carveOptions)
	c.hidden = map[string]bool{}
	_ = c.assign() // With stacks that are new and not empty, its only errors are refusals.
	for _, step := range []func(){c.prepare, c.liftAll, c.trimSource, c.repointConsumers, c.write} {
		if c.err() == nil {
			step()
		}
	}
	return c
}

// cycleIn returns a cycle with its first node repeated at the end, or nil.
func cycleIn[N cmp.Ordered](graph dag.Graph[N]) []N {
	_, err := graph.Order()
	if cycle, ok := errors.AsType[*dag.CycleError[N]](err); ok {
		return cycle.Path
	}
	return nil
}

func (p *proposer) write(warnings []string) []byte {
	comment := func(lines []string) string { return when(len(lines) > 0, "# "+strings.Join(lines, "\n# ")+"\n") }
	blocks := []string{fmt.Sprintf("# What `yuba split` moves where. What no stack takes stays here.\nformat_version = %d\n", mapVersion), comment(warnings)}
	for _, id := range p.grouping.stacks() {
		var entries, after []string
		group := p.grouping.groups[id]
		for _, i := range group.members {
			entries = append(entries, quote(p.units[i].name)+","+when(p.grouping.remarks[i] != "", " # "+p.grouping.remarks[i]))
		}
		take := "take = [\n" + strings.Join(entries, "\n") + "\n]"
		if i := group.members[0]; len(entries) == 1 && p.grouping.remarks[i] == "" {
			take = "take = [" + quote(p.units[i].name) + "]"
		}
		for _, need := range p.grouping.needs(id) {
			after = append(after, cmp.Or(p.names[need], "what stays"))
		}
		notes := p.notes(id)
		if len(after) > 0 {
			notes = append(notes, "Comes after "+strings.Join(after, ", ")+".")
		}
		blocks = append(blocks, comment(notes)+block("stack "+quote(p.names[id]), take))
	}
	if lines := p.staying(); len(lines) > 0 {
		blocks = append(blocks, comment(append([]string{"These stay here:"}, lines...)))
	}
	return tidy(strings.Join(blocks, "\n"), "\n")
}

func (p *proposer) notes(id int) (lines []string) {
	for _, note := range p.grouping.groups[id].notes {
		lines = append(lines, when(strings.HasPrefix(note, " "), "  ")+oneLine(note))
	}
	return lines
}

// staying says why blocks stay, where there is more of a reason than that they may.
func (p *proposer) staying() (lines []string) {
	for i, u := range p.units {
		if why := cmp.Or(u.pinned, p.grouping.remarks[i]); why != "" && p.grouping.of[i] == restGroup {
			lines = append(lines, "  "+u.name+": "+oneLine(why))
		}
	}
	for _, note := range p.notes(restGroup) {
		lines = append(lines, "  "+note)
	}
	return lines
}

// oneLine keeps a file's name from ending a comment.
func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
