package carve

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/yuba/yuba/internal/fsutil"
)

// trim takes out of the source what moves and what served only that, and connects the rest to the destination.
func (t *transfer) trim() {
	if t.merges() {
		return
	}
	live := t.stillUsed()
	for _, n := range t.root.nodes {
		switch {
		case live[n]:
			t.reconnectStaying(n)
		case n.local != nil && slices.ContainsFunc(t.root.nodes, func(other *node) bool { return other.block == n.block && live[other] }):
			t.editor.remove(n.local.Range)
		default:
			if t.editor.remove(n.block.Range); n.kind == "variable" {
				t.dropValue(n.label())
			}
		}
	}
}

// stillUsed finds the nodes that the source keeps. What nothing used before stays.
func (t *transfer) stillUsed() map[*node]bool {
	live := map[*node]bool{}
	var keep func(n *node)
	keep = func(n *node) {
		if n == nil || live[n] || t.hasMoved(n) {
			return
		}
		live[n] = true
		for _, r := range slices.Concat(t.refs(n), dependsOn(n), t.providerKeys(n)) {
			keep(r.target)
		}
		for _, b := range t.bindings(n) {
			if b.scope.isRoot() {
				keep(b.node())
			}
		}
	}
	// Code that is generated in a run cannot be read now, so any name in its template counts.
	var unread string
	for _, block := range t.from.Config.Blocks() {
		if contents, set := block.Attributes["contents"]; set && !contents.IsKnown() {
			unread += contentsText(block)
		}
	}
	for _, n := range t.root.nodes {
		if isNamed := strings.Contains(unread, n.Name); isNamed && t.hasMoved(n) {
			t.refuse(n.header(), "Generated code uses what moves", "A generate block names %s, and is not rewritten. Write that code in a .tf file first.", n)
		} else if isNamed || !t.carried[n] || t.isSetFromOutside(n) || t.from.isFixed(n) || n.kind == "provider" && len(t.refs(n)) == 0 {
			keep(n)
		}
	}
	for _, block := range t.root.module.Blocks {
		isCarried := slices.ContainsFunc(t.pieces, func(p piece) bool { return p.at == block.Range })
		if isCarried || !slices.Contains([]string{"terraform", "import", "removed", "action"}, block.Type) {
			continue
		}
		for _, attribute := range valueAttributes(block) {
			for _, r := range t.refsIn(t.root, attribute.Expr) {
				keep(r.target)
			}
		}
	}
	return live
}

// providerKeys lists the references by which a node picks an instance of a provider.
func (t *transfer) providerKeys(n *node) (refs []ref) {
	for _, name := range []string{"provider", "providers"} {
		if attribute := n.block.Attributes[name]; attribute != nil && n.local == nil {
			refs = append(refs, t.refsIn(t.root, attribute.Expr)...)
		}
	}
	return refs
}

func (t *transfer) reconnectStaying(n *node) {
	edits := t.reorder(n, t.rest)
	for _, u := range t.uses(n) {
		crossing, _ := t.crossings(t.rest, n, u, t.reference)
		edits = append(edits, crossing...)
	}
	if len(edits) > 0 && t.checkEditable(n) {
		t.editor.edit(n.at().Filename, edits...)
	}
}

// reference settles how an export travels, and spells it for its reader.
func (t *transfer) reference(export *Export) string {
	if !t.settled[export] {
		t.settled[export] = true
		if _, known := t.options.Values[export.ID]; !known {
			// The value itself then says whether it is a secret.
			export.shape.hide(t.hidden[export.ID])
			export.Sensitive = export.shape.hidesOutput
		}
		t.shareOutput(export)
	}
	return export.reference()
}

func (t *transfer) parties(export *Export) (owner, reader *party) {
	if export.owner == t.dest {
		return t.to, t.from
	}
	return t.from, t.to
}

// valueOf spells an export for the stack that owns it.
func (t *transfer) valueOf(export *Export) string {
	at := export.expr.Range()
	var edits []edit
	for _, r := range t.refsIn(t.root, export.expr) {
		if t.hasMoved(r.target) {
			edits = append(edits, replace(r.headAt(), t.spelling[r.target]))
		}
	}
	return optional(splice(t.files[at.Filename].Source, at.Start.Byte, at.End.Byte, edits), export.guarded)
}

// shareOutput lets an export use an output that says the same, and that its owner has or gets anyway.
func (t *transfer) shareOutput(export *Export) {
	_, reader := t.parties(export)
	wanted, _ := hclsyntax.ParseConfig([]byte(export.output(optional(t.text(export.expr.Range()), export.guarded))), "", hcl.InitialPos)
	value := string(wanted.Body.(*hclsyntax.Body).Blocks[0].Body.Attributes["value"].Expr.Range().SliceBytes(wanted.Bytes))
	for _, n := range t.root.nodes {
		given := n.block.Attributes["value"]
		if n.kind != "output" || t.ownerOf(n) != export.owner || given == nil || t.unreadable(n) != "" || n.block.Flag("sensitive") != export.Sensitive ||
			n.block.Flag("ephemeral") || !sameCode(t.text(given.Expr.Range()), value) || t.hasMoved(n) && t.spelling[n] != n.Name {
			continue
		}
		name := n.label()
		_, isSet := reader.Values[name]
		variable := reader.root.byName["var."+name]
		isFree := !isSet && !isReservedVariable(name) && !t.isExported("var."+name) && t.root.byName["var."+name] == nil && t.root.byName["local."+name] == nil &&
			variable == nil && reader.root.byName["local."+name] == nil && !t.names["var."+name] && !t.names["local."+name]
		origins := reader.Config.InputOrigins[name]
		isWired := variable != nil && isWiring(variable) && len(origins) == 1 && origins[0].Output == name && fsutil.Real(origins[0].Dir) == export.Dir
		if isWired {
			// The reader must restore the value as this export would.
			renamed := *export
			renamed.Name = name
			isWired = renamed.reference() == map[bool]string{true: "local.", false: "var."}[reader.root.byName["local."+name] != nil]+name
		}
		if isFree || isWired {
			export.Name, t.shared[export], t.wired[export], t.exportNames[name] = name, true, isWired, true
			return
		}
	}
}

// connectSides writes the outputs, variables, inputs and dependencies by which the two stacks reach each other.
func (t *transfer) connectSides() {
	for _, export := range t.result.Exports {
		owner, reader := t.parties(export)
		if t.configOf(owner.Party).create(); !t.shared[export] {
			t.editor.add(owner.fileNamed("outputs.tf"), export.output(t.valueOf(export)))
		}
		if !t.wired[export] {
			config := t.configOf(reader.Party)
			t.editor.add(reader.fileNamed("variables.tf"), export.declaration())
			config.addInput(export.Name + " = dependency." + config.dependency(owner.Dir, nil) + ".outputs." + export.Name)
		}
	}
	for _, block := range t.dest.after[t.rest] {
		t.configOf(t.from.Party).create()
		t.configOf(t.to.Party).orderAfter(t.Dir, block)
	}
	for _, block := range t.rest.after[t.dest] {
		block.Name = t.spelling[t.find(block)]
		t.configOf(t.to.Party).create()
		t.configOf(t.from.Party).orderAfter(t.to.Dir, block)
	}
	t.inheritOrder()
}

// inheritOrder puts the destination after the stacks that the source follows only for order, since what moves may be the reason.
func (t *transfer) inheritOrder() {
	links := slices.Clone(t.from.Config.After)
	for _, dep := range t.from.Config.Dependencies {
		if dep.Enabled && len(dep.Uses) == 0 && !dep.UsesAll {
			links = append(links, dep.Link)
		}
	}
	orderings := t.configOf(t.from.Party).orderings
	for _, link := range links {
		switch dir := fsutil.Real(link.Dir); {
		case dir == t.to.Dir || slices.Contains(t.request.Needs[t.to.Dir], dir):
		case t.request.Needs.Reachable(dir)[t.to.Dir] && !t.merges():
			t.note("What moves no longer waits for %s, which comes after %s.", fsutil.Rel(t.Dir, dir), t.dest.name)
		default:
			i := slices.IndexFunc(orderings, func(o ordering) bool { return o.dir == dir })
			if t.need(t.to.Dir, dir, reason{link.Range, "what moves waits for it"}); i >= 0 {
				t.configOf(t.to.Party).orderAfter(dir, orderings[i].blocks...)
			} else {
				t.configOf(t.to.Party).orderAfter(dir)
			}
		}
	}
}
