package carve

import (
	"fmt"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/yuba/yuba/internal/fsutil"
)

// pinStoredPaths keeps in the source what works out a path that the proof would see change.
func (g *unitGraph) pinStoredPaths() {
	holders := slices.DeleteFunc(slices.Clone(g.nodes), func(n *node) bool { return n.kind != "module" && n.kind != "output" })
	for _, n := range append(g.resources(), holders...) {
		for _, u := range g.uses(n) {
			if !g.opened[n.scope] && isInside(n.block, u, "provisioner", "connection") || n.kind == "module" && u.Name == "source" {
				continue
			}
			origin, mover := g.pathOrigin(u), n
			if origin != nil && !g.opened[origin] {
				mover = origin.call
			}
			if i, ok := g.unitOf(mover); ok && origin != nil && g.units[i].pinned == "" {
				g.units[i].pinned = fmt.Sprintf("%s holds a path that would change in another folder (%s)", n, g.place(u.Range))
			}
		}
	}
}

// pathOrigin is the module that works out a path in u which depends on the stack's folder, or nil.
// A path that is only read from does not count.
func (g *unitGraph) pathOrigin(u use) (origin *scope) {
	var reads []hcl.Range
	visit(u.Expr, func(expr hclsyntax.Expression) {
		if origin != nil || slices.ContainsFunc(reads, func(read hcl.Range) bool { return encloses(read, expr.Range()) }) {
			return
		}
		switch expr := expr.(type) {
		case *hclsyntax.FunctionCallExpr:
			if (strings.HasPrefix(expr.Name, "file") || expr.Name == "templatefile") && len(expr.Args) > 0 {
				reads = append(reads, expr.Args[0].Range())
			} else if dir := g.folderNamed(u.scope, expr); dir != "" && (g.opened[u.scope] || dir != g.Dir) {
				// A split writes that name out, or leaves it as it is.
				reads = append(reads, expr.Range())
			} else if expr.Name == "abspath" {
				origin = u.scope
			}
		case *hclsyntax.TemplateExpr:
			if g.opened[u.scope] && g.leadsOut(u.scope, expr) {
				origin = u.scope
			}
		case *hclsyntax.ScopeTraversalExpr:
			origin = g.pathOriginOf(u.scope, expr.Traversal)
		}
	})
	return origin
}

// leadsOut reports whether a text is the path of something outside the source's folder, which a stack spells otherwise.
func (g *unitGraph) leadsOut(sc *scope, text hcl.Expression) bool {
	path, _, ok := g.target(g.evaluator.prefix(sc, text))
	return ok && !fsutil.Within(g.Dir, path) && !fsutil.Within(path, g.Dir) && fsutil.Exists(path)
}

func (g *unitGraph) pathOriginOf(sc *scope, traversal hcl.Traversal) *scope {
	switch strings.Join(stepNames(traversal), ".") {
	case "path.cwd":
		return sc
	case "path.module":
		// Tofu follows the link to a local module, and installs any other under the name of its call.
		call := sc.call
		for !g.opened[sc] && !g.opened[call.scope] {
			call = call.scope.call
		}
		if !g.opened[sc] && (sc.isLocal() || !call.scope.isRoot()) {
			return sc
		}
		return nil
	}
	r, ok := g.inner.resolve(sc, traversal)
	if !ok || r.target.kind == "resource" || r.target.kind == "module" {
		return nil
	}
	uses := g.inner.uses(r.target)
	if r.target.kind == "data" {
		// Of a data source, only an argument that is read back counts.
		name, _ := stepName(traversal[len(traversal)-1])
		uses = slices.DeleteFunc(uses, func(u use) bool { return u.Name != name })
	}
	for _, u := range uses {
		key := pathUse{u.Range, u.scope}
		if _, known := g.origins[key]; !known {
			g.origins[key] = nil
			g.origins[key] = g.pathOrigin(u)
		}
		if g.origins[key] != nil {
			return g.origins[key]
		}
	}
	return nil
}

type pathUse struct {
	at    hcl.Range
	scope *scope
}
