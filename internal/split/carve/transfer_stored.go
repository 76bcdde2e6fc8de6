package carve

import (
	"github.com/hashicorp/hcl/v2"

	"github.com/yuba/yuba/internal/module"
)

// StoredModulePath is an argument of a resource that holds the path from the root to a local module.
type StoredModulePath struct {
	Dir string
	// At is the argument, and Call the root's block that leads to it.
	At, Call hcl.Range
}

// StoredModulePaths lists the arguments that change when a stack and one of its modules move apart.
func StoredModulePaths(reader *module.Reader, p Party) (found []StoredModulePath) {
	loaded, err := loadParty(reader, p)
	if err != nil {
		return nil // Tofu could not plan it either.
	}
	c := newBuilder(loaded.Source, &Map{}, Options{})
	c.evaluator = newEvaluator(c)
	g := &unitGraph{builder: c, inner: newBuilder(loaded.Source, &Map{}, Options{}), origins: map[pathUse]*scope{}}
	for _, sc := range c.scopes {
		g.inner.opened[sc] = true
	}
	for _, call := range c.root.nodes {
		for _, sc := range call.child.tree() {
			for _, n := range sc.nodes {
				for _, u := range c.uses(n) {
					if n.kind != "resource" || isInside(n.block, u, "provisioner", "connection") {
						continue
					}
					if origin := g.pathOrigin(u); origin != nil && !origin.isRoot() && origin.isLocal() {
						found = append(found, StoredModulePath{origin.module.Dir, u.Range, call.at()})
					}
				}
			}
		}
	}
	return found
}
