package carve

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/codepath"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
)

// carryTaken gives the destination a block that leaves the source.
func (t *transfer) carryTaken(n *node) {
	if t.checkEditable(n) {
		t.place(n, t.rewriteNode(n))
	}
}

// carry gives the destination a local, variable or data source, unless it has the same. It returns the name there.
func (t *transfer) carry(n *node) string {
	if name, done := t.spelling[n]; done {
		return name
	}
	t.carried[n], t.spelling[n] = true, n.Name
	switch {
	case !t.checkEditable(n):
	case n.kind == "variable":
		t.carryVariable(n)
	case t.from.isGenerated(n):
		t.carryGenerated(n)
	default:
		edits := t.rewriteNode(n)
		t.spelling[n] = t.freeName(n, func(name string, theirs *node) bool {
			return theirs == nil && !t.isExported(name) || theirs != nil && t.isSame(n, edits, theirs)
		})
		if t.to.root.byName[t.spelling[n]] == nil {
			t.place(n, edits)
		}
	}
	return t.spelling[n]
}

func (t *transfer) isExported(name string) bool {
	return slices.ContainsFunc(t.result.Exports, func(e *Export) bool {
		return name == "var."+e.Name || name == "local."+e.Name || name == "output."+e.Name
	})
}

// place adds a node's code to the destination, under the name that it has there.
func (t *transfer) place(n *node, edits []edit) {
	name := t.spelling[n]
	label := name[strings.LastIndexByte(name, '.')+1:]
	t.names[name] = true
	switch {
	case label == n.label() || n.kind == "provider":
	case n.local != nil:
		edits = append(edits, replace(n.local.NameRange, label))
	default:
		labels := append(slices.Clone(n.block.Labels[:len(n.block.Labels)-1]), label)
		edits = append(edits, edit{n.at().Start.Byte, t.bodyOf(n).Start.Byte, n.kind + ` "` + strings.Join(labels, `" "`) + `" `})
	}
	if n.kind == "variable" || n.kind == "local" || n.kind == "output" {
		t.exportNames[label] = true
	}
	t.pieces = append(t.pieces, piece{n.at(), edits, n.local != nil})
}

// bodyOf is a node without its name.
func (s *Source) bodyOf(n *node) hcl.Range {
	if n.local != nil {
		return n.local.Expr.Range()
	}
	at := n.at()
	at.Start.Byte += max(0, bytes.IndexByte(at.SliceBytes(s.files[at.Filename].Source), '{'))
	return at
}

// isSame reports whether n, once edited, says what a node of the destination does.
func (t *transfer) isSame(n *node, edits []edit, theirs *node) bool {
	at := t.bodyOf(n)
	return t.to.unreadable(theirs) == "" && sameCode(splice(t.files[at.Filename].Source, at.Start.Byte, at.End.Byte, edits), t.to.text(t.to.bodyOf(theirs)))
}

// sameCode passes over comments and layout.
func sameCode(a, b string) bool {
	words := func(code string) (all []string) {
		tokens, _ := hclsyntax.LexConfig([]byte(code+"\n"), "", hcl.InitialPos)
		for _, token := range tokens {
			if token.Type != hclsyntax.TokenComment && token.Type != hclsyntax.TokenNewline {
				all = append(all, string(token.Bytes))
			}
		}
		return all
	}
	return slices.Equal(words(a), words(b))
}

// rewriteNode gives the edits that make a node mean in the destination what it meant in the source.
func (t *transfer) rewriteNode(n *node) (edits []edit) {
	for _, u := range t.uses(n) {
		edits = append(edits, t.rewrite(n, u)...)
	}
	providerEdits, lines := t.rebind(n)
	edits = slices.Concat(edits, providerEdits, t.reorder(n, t.dest), t.respellPaths(n.at()))
	if n.local != nil {
		return edits
	}
	lifecycleEdits, lifecycleLines := t.inheritance(n)
	return slices.Concat(edits, lifecycleEdits, appendTo(t.files[n.at().Filename].Source, n.at(), append(lines, lifecycleLines...)))
}

func (t *transfer) rewrite(n *node, u use) []edit {
	edits, own := t.crossings(t.dest, n, u, t.reference)
	for _, r := range own {
		if name := t.carry(r.target); name != r.target.Name {
			edits = append(edits, replace(r.headAt(), name))
		}
	}
	return edits
}

// reorder keeps the entries of depends_on that are on n's side. The others become order between the stacks.
func (t *transfer) reorder(n *node, on *side) (edits []edit) {
	entries := dependsOn(n)
	var kept []string
	for _, r := range entries {
		if t.isAnchor(r.target) && t.ownerOf(r.target) != on {
			t.waitFor(on, n, wait{r.target, r.at()})
			edits = append(edits, removeItem(t.files[r.at().Filename].Source, r.at()))
			continue
		}
		if kept = append(kept, r.target.Name); on == t.dest && t.carry(r.target) != r.target.Name {
			edits = append(edits, replace(r.headAt(), t.carry(r.target)))
		}
	}
	if len(entries) > 0 && len(kept) == 0 {
		attribute := n.block.Attributes["depends_on"]
		return []edit{remove(t.files[attribute.Range.Filename].Source, attribute.Range)}
	}
	return edits
}

// removeItem removes an element of a list or object, with its comma and any quotes around it.
func removeItem(source []byte, at hcl.Range) edit {
	if source[at.Start.Byte-1] == '"' && source[at.End.Byte] == '"' {
		at.Start.Byte, at.End.Byte = at.Start.Byte-1, at.End.Byte+1
	}
	if rest := bytes.TrimLeft(source[at.End.Byte:], " \t"); bytes.HasPrefix(rest, []byte(",")) {
		at.End.Byte = len(source) - len(rest) + 1
	}
	return remove(source, at)
}

// respellPaths keeps the relative paths in a part of a .tf file leading where they did.
func (t *transfer) respellPaths(at hcl.Range) []edit {
	t.done.Ranges = append(t.done.Ranges, at)
	source := t.files[at.Filename].Source
	file, _ := hclsyntax.ParseConfig(at.SliceBytes(source), at.Filename, at.Start)
	return t.respell(codepath.Find(source, file.Body.(*hclsyntax.Body)), t.root.module.Dir, t.to.root.module.Dir)
}

// respell is for code that goes from one folder to another. What it names inside the first goes along.
func (t *transfer) respell(paths []codepath.Path, from, to string) (edits []edit) {
	place := func(path string) string {
		if path != from && t.request.HoldsStack(path) || !fsutil.Within(from, path) {
			return path
		}
		return filepath.Join(to, fsutil.Rel(from, path))
	}
	for _, path := range paths {
		path, ok := path.From(from)
		if !ok || path.Start != codepath.Stack && path.Start != codepath.Module {
			continue
		}
		target := filepath.Join(from, path.Text)
		if place(target) != target && !strings.Contains(path.Text, "//") {
			t.done.Paths = append(t.done.Paths, target)
		}
		text := path.Respell(from, to, place)
		if text == path.Text {
			continue
		}
		e := path.Edit(text)
		edits = append(edits, edit{e.Start, e.End, e.Text})
		if path.Stored {
			t.differs(path.At, StoredPath)
		}
		if root, _ := sourceRoot(t.to.Party); root != "" && to != t.to.Dir && !fsutil.Within(root, place(target)) {
			t.refuse(path.At, "The path would leave the copy", "%s runs in a copy of its terraform.source, which does not hold this.", t.dest.name)
		}
	}
	return edits
}

// StoredPath says why a path that changes its spelling changes a plan.
const StoredPath = "This path has to be spelled anew, and the resource may keep it in state."

// HoldsStack reports whether a path belongs to a stack inside the source's folder, or leads to one.
func (request Transfer) HoldsStack(path string) bool {
	return slices.ContainsFunc(append([]Party{request.To}, request.Others...), func(p Party) bool {
		dir := p.Config.Dir
		return fsutil.Within(request.From.Config.Dir, dir) && (fsutil.Within(dir, path) || fsutil.Within(path, dir))
	})
}

// addressIn is the root's block that an address in a moved, import or removed block starts with.
func addressIn(block *module.Block, attribute string) (name string, at hcl.Range) {
	if block.Attributes[attribute] == nil {
		return "", at
	}
	for _, traversal := range block.Attributes[attribute].Expr.Variables() {
		if names := stepNames(traversal); len(names) >= 2 {
			return names[0] + "." + names[1], traversal[:2].SourceRange()
		}
	}
	return "", at
}

// carryRefactorings takes along the moved, import and removed blocks of what moves, since some state may not have seen them yet.
func (t *transfer) carryRefactorings() {
	goes := map[string]string{}
	for _, b := range t.done.Blocks {
		goes[b.From.Name] = b.To.Name
	}
	var staying []*module.Block
	for _, kind := range []string{"moved", "import", "removed"} {
		staying = append(staying, t.root.module.All(kind)...)
	}
	for carried := true; carried; {
		before := len(staying)
		staying = slices.DeleteFunc(staying, func(block *module.Block) bool {
			subject, _ := addressIn(block, map[bool]string{true: "from", false: "to"}[block.Type == "removed"])
			if goes[subject] == "" && !t.merges() {
				return false
			}
			t.carryRefactoring(block, goes)
			return true
		})
		carried = len(staying) < before
	}
	for _, block := range staying {
		if from, _ := addressIn(block, "from"); goes[from] != "" {
			t.refuse(opening(block), "A moved block would cross stacks", "It takes a part of %s to something that stays. Apply it and remove it, or move both.", from)
		}
		for _, attribute := range valueAttributes(block) {
			for _, r := range t.refsIn(t.root, attribute.Expr) {
				if t.hasMoved(r.target) {
					t.refuse(r.at(), "An import block uses what moves", "Apply the import, and remove its block.")
				}
			}
		}
	}
}

func (t *transfer) carryRefactoring(block *module.Block, goes map[string]string) {
	if t.files[block.Range.Filename].IsJSON() {
		t.refuse(block.Range, "Cannot rewrite this", "This %s block has to move, but it is written in JSON. Write it in a .tf file first.", block.Type)
		return
	}
	if from, _ := addressIn(block, "from"); from != "" && goes[from] == "" {
		if t.root.byName[from] != nil {
			t.refuse(opening(block), "A moved block would cross stacks", "It takes a part of %s, which stays. Apply it and remove it, or move both.", from)
		}
		// The old address goes first, and the block then does its work in the destination.
		goes[from] = unique(func(name string) bool { return t.names[name] || t.to.mentions(name) }, from)
		t.names[goes[from]] = true
		t.done.Blocks = append(t.done.Blocks, Renaming{addr.Block{Name: from}, addr.Block{Name: goes[from]}})
	}
	var edits []edit
	for _, attribute := range valueAttributes(block) {
		name, at := addressIn(block, attribute.Name)
		expr := attribute.Expr
		switch index, keyed := expr.(*hclsyntax.IndexExpr); {
		case attribute.Name == "provider":
			edits = append(edits, t.rebindReference(nil, expr)...)
			continue
		case attribute.Name != "from" && attribute.Name != "to":
		case goes[name] != "" && keyed:
			edits, expr = append(edits, replace(at, goes[name])), index.Key
		case goes[name] != "":
			edits = append(edits, replace(at, goes[name]))
			continue
		}
		user := &node{Block: addr.Block{Name: block.Type}, kind: block.Type, scope: t.root, block: block}
		edits = append(edits, t.rewrite(user, use{&hcl.Attribute{Name: attribute.Name, Expr: expr, Range: attribute.Range}, t.root})...)
	}
	t.pieces = append(t.pieces, piece{at: block.Range, edits: edits})
	if !t.merges() {
		t.editor.remove(block.Range)
	}
}

// mentions reports whether an address means anything to the stack: in its code, or as a former one.
func (p *party) mentions(name string) bool {
	return p.root.byName[name] != nil || slices.ContainsFunc(p.root.module.Blocks, func(block *module.Block) bool {
		from, _ := addressIn(block, "from")
		return (block.Type == "moved" || block.Type == "removed") && from == name
	})
}
