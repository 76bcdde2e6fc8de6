package carve

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agext/levenshtein"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
)

// StackDir is the folder of a stack that is split off: under stacks/ for a monolith, and beside
// the source if that is a stack already.
func (s *Source) StackDir(name string) string {
	if s.isStack() {
		return filepath.Join(filepath.Dir(s.Dir), name)
	}
	return filepath.Join(s.Dir, "stacks", name)
}

// Exists reports whether a stack has been split off already.
func (s *Source) Exists(name string) bool {
	return module.HasCode(s.StackDir(name)) || fsutil.Exists(filepath.Join(s.StackDir(name), terragruntFileName))
}

func (s *Source) takeable() []*node {
	var nodes []*node
	for _, sc := range s.scopes {
		for _, n := range sc.nodes {
			if n.isTakeable() && !s.generated[n.at().Filename] {
				nodes = append(nodes, n)
			}
		}
	}
	return sortNodes(nodes)
}

// claim is an entry of a take list that matches a node.
type claim struct {
	stack string
	take  Take
}

func (c claim) isExact() bool { return !strings.ContainsAny(c.take.String(), "*?") }

// assign decides which stack takes what.
func (c *builder) assign() error {
	for _, name := range c.options.Only {
		if c.plan.Stack(name) == nil {
			return fmt.Errorf("%s has no stack %q", MapFile, name)
		}
	}
	nodes, claims := c.takeable(), map[*node][]claim{}
	sides := map[string]*stack{}
	for _, wanted := range c.plan.Stacks {
		exists := c.Exists(wanted.Name)
		chosen := len(c.options.Only) == 0 || slices.Contains(c.options.Only, wanted.Name)
		for _, take := range wanted.Take {
			matched := false
			for _, n := range nodes {
				if take.Matches(n.Block) {
					claims[n], matched = append(claims[n], claim{wanted.Name, take}), true
				}
			}
			if !matched && chosen && !exists {
				c.refuse(take.Range, "Nothing matches", "%s is not in the code.%s", take, c.suggest(take.String(), nodes))
			}
		}
		if chosen {
			sides[wanted.Name] = newStack(c, wanted.Name)
		}
	}
	winners := map[*node]claim{}
	for _, n := range nodes {
		if winner, ok := c.settle(n, claims[n], winners); ok {
			winners[n] = winner
			c.give(n, sides[winner.stack], winner)
		}
	}
	for _, wanted := range c.plan.Stacks {
		if st := sides[wanted.Name]; st != nil && len(st.taken) > 0 {
			c.stacks = append(c.stacks, st)
		} else if st != nil && !c.Exists(st.name) && c.err() == nil {
			c.refuse(wanted.Range, "Empty stack", "Other stacks name everything that this one matches. Remove it.")
		}
	}
	if len(c.plan.Stacks) == 0 {
		return fmt.Errorf("%s names no stack. Add a stack block, or delete the file and run `yuba split init`", MapFile)
	}
	if c.err() == nil && len(c.stacks) == 0 {
		return ErrNothingLeft
	}
	return c.err()
}

// settle picks among the claims on n: an exact address beats a pattern.
func (c *builder) settle(n *node, claims []claim, winners map[*node]claim) (claim, bool) {
	if slices.ContainsFunc(claims, claim.isExact) {
		claims = slices.DeleteFunc(claims, func(other claim) bool { return !other.isExact() })
	}
	if len(claims) == 0 {
		return claim{}, false
	}
	winner := claims[0]
	for _, other := range claims {
		if other.stack != winner.stack {
			c.refuse(other.take.Range, "Taken twice", "Stacks %q and %q both take %s. Name it exactly in one of them, and in that one only.", winner.stack, other.stack, n)
		}
	}
	for sc := n.scope; !sc.isRoot(); sc = sc.call.scope {
		if outer, taken := winners[sc.call]; taken {
			if outer.stack != winner.stack {
				c.refuse(winner.take.Range, "Taken twice", "%s is inside %s, which stack %q takes whole. List the parts that %[3]q is to have instead.", n, sc.call, outer.stack)
			}
			return claim{}, false
		}
	}
	return winner, true
}

func (c *builder) give(n *node, st *stack, by claim) {
	if st == nil {
		return
	}
	if c.Exists(st.name) {
		c.refuse(by.take.Range, "The stack exists already", "%s holds code, and %s is still here. Choose another name for the stack, or run `yuba split undo %s` first.", fsutil.Rel(c.Dir, st.dir), n, st.name)
	}
	c.owner[n], st.taken = st.side, append(st.taken, n)
	for sc := n.scope; !sc.isRoot(); sc = sc.call.scope {
		c.opened[sc] = true
	}
}

func (c *builder) suggest(text string, nodes []*node) string {
	for _, sc := range c.scopes {
		for _, n := range sc.nodes {
			if n.kind == "module" && n.child == nil && strings.HasPrefix(text, n.String()+".") {
				return fmt.Sprintf(" The code of %s is not on disk, and only a local module can be taken apart. Take it whole.", n)
			}
		}
	}
	best, bestDistance := "", 4
	for _, n := range nodes {
		distance := levenshtein.Distance(text, n.String(), nil)
		if n.Name == text {
			distance = 0
		}
		if distance < bestDistance {
			best, bestDistance = n.String(), distance
		}
	}
	return when(best != "", " Did you mean "+best+"?")
}

// checkWrapper refuses a module that cannot be edited, or whose parts have no single address.
func (c *builder) checkWrapper(sc *scope) {
	const summary = "Cannot take parts out of this module"
	call := sc.call
	if repetition := call.repetition(); repetition != nil {
		c.refuse(repetition.Range, summary, "%s has %s, so each part of it may exist several times. Take it whole.", call, repetition.Name)
	}
	if !sc.isLocal() {
		c.refuse(call.header(), summary, "%s is not a local module, so its code cannot be changed. Take it whole.", call)
	} else if others := c.repository.otherCallers(sc); len(others) > 0 {
		c.refuse(call.header(), summary, "%s is also called at %s, which would lose those parts. Take it whole, or give this caller its own copy.", fsutil.Rel(c.Dir, sc.module.Dir), c.place(others[0]))
	}
	c.checkEditable(call)
}

func (c *builder) checkEditable(n *node) bool {
	why := c.unreadable(n)
	if why != "" {
		c.refuse(n.header(), "Cannot rewrite this", "%s has to move or change, but %s. Write it as one block in a .tf file first.", n, why)
	}
	return why == ""
}
