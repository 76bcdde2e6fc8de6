package carve

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
)

// carryVariable gives the destination a variable with the value that it has in the source.
func (t *transfer) carryVariable(n *node) {
	label, entry := n.label(), t.inputFor(n.label())
	_, isSet := t.from.Values[label]
	name := t.freeName(n, func(name string, theirs *node) bool {
		_, isTheirs := t.to.Values[name[len("var."):]]
		same := t.hasSameValue(label, name[len("var."):], entry)
		if theirs != nil {
			return same && t.declaresSame(n, theirs)
		}
		return !t.isExported(name) && (same || !isTheirs)
	})
	t.spelling[n], t.done.Variables[label] = name, name[len("var."):]
	switch {
	case t.to.root.byName[name] != nil:
		return
	case t.from.isGenerated(n):
		t.carryGenerated(n)
	default:
		t.place(n, t.rewriteNode(n))
	}
	if name != n.Name {
		t.note("%s becomes %s, since %s has its own.%s", n, name, t.dest.name, when(!isSet, " If the environment sets it, set TF_VAR_"+name[len("var."):]+" too."))
	}
	if !isSet && n.block.Attributes["default"] == nil {
		t.note("No file here sets %s. Give it to %s as you do to %s.", n, t.dest.name, filepath.Base(t.Dir))
	}
	if isSet && !t.hasSameValue(label, name[len("var."):], entry) {
		t.carryValue(n, name[len("var."):], entry)
	}
}

// inputEntry is the code that gives a variable its value in the destination's inputs.
type inputEntry struct {
	// value is the expression, and spell gives the whole entry for a name.
	value string
	spell func(name string) string
}

// inputFor rewrites the entry by which the source's own inputs set a variable. It is nil if they do not.
// Whatever the entry needs is added to the destination, and pruned later if it goes unused.
func (t *transfer) inputFor(name string) *inputEntry {
	set, isSet := t.from.Values[name]
	ours := t.configOf(t.from.Party)
	if !isSet || set.File != "" || t.from.Config.InputRanges[name].Filename != ours.path {
		return nil
	}
	if entry, ok := ours.entry(name); ok {
		edits, at := t.adopt(entry.value), entry.value.Range()
		return &inputEntry{splice(ours.source, at.Start.Byte, at.End.Byte, edits), func(name string) string {
			return strings.TrimSpace(ours.commented(entry.at, append(edits, edit{entry.at.Start.Byte, at.Start.Byte, key(name) + " = "})...))
		}}
	}
	all := ours.body.Attributes["inputs"]
	if all == nil {
		return nil
	}
	value := attributeOf(splice(ours.source, all.Expr.Range().Start.Byte, all.Expr.Range().End.Byte, t.adopt(all.Expr)), name)
	return &inputEntry{value, func(name string) string { return key(name) + " = " + value }}
}

// hasSameValue reports whether the destination sets a variable as the source does.
func (t *transfer) hasSameValue(name, newName string, entry *inputEntry) bool {
	ours, isOurs := t.from.Values[name]
	theirs, isTheirs := t.to.Values[newName]
	if !isOurs || !isTheirs {
		return isOurs == isTheirs
	}
	if !ours.Value.RawEquals(theirs.Value) {
		return false
	}
	config := t.configOf(t.to.Party)
	if their, ok := config.entry(newName); ok && entry != nil && theirs.File == "" {
		// Two entries that agree only today, as with get_env and a default, must not become one.
		return sameCode(entry.value, config.text(their.value.Range())) || len(their.value.Variables()) == 0 && ours.Value.IsWhollyKnown() && !strings.Contains(entry.value, "(")
	}
	sameOrigins := slices.Equal(t.from.Config.InputOrigins[name], t.to.Config.InputOrigins[newName])
	return ours.Value.IsWhollyKnown() && entry == nil || sameOrigins && t.from.Config.InputRanges[name] == t.to.Config.InputRanges[newName]
}

// declaresSame passes over what has no part in the value.
func (t *transfer) declaresSame(ours, theirs *node) bool {
	return t.to.unreadable(theirs) == "" && !slices.ContainsFunc([]string{"type", "default", "sensitive", "nullable", "ephemeral"}, func(name string) bool {
		a, b := ours.block.Attributes[name], theirs.block.Attributes[name]
		if _, isSet := t.from.Values[ours.label()]; name == "default" && isSet {
			return false
		}
		return (a == nil) != (b == nil) || a != nil && !sameCode(t.text(a.Expr.Range()), t.to.text(b.Expr.Range()))
	})
}

// carryValue sets a variable in the destination in the way that the source sets it.
func (t *transfer) carryValue(n *node, name string, entry *inputEntry) {
	if entry != nil {
		t.configOf(t.to.Party).addInput(entry.spell(name))
		return
	}
	file, attribute := t.varFileEntry(n.label())
	if attribute == nil {
		t.refuse(n.header(), "The variable's value cannot go along", "%s is set by an included file, a shared or JSON var file, or extra_arguments, which give %s "+
			"another value or none. Set it in the inputs or the terraform.tfvars of %s first.", n, t.dest.name, filepath.Base(t.Dir))
		return
	}
	path := filepath.Join(t.to.Dir, filepath.Base(file.path))
	if isLinked(path) {
		path = filepath.Join(t.to.Dir, "moved.auto.tfvars")
	}
	t.done.VarFiles[file.path] = path
	t.editor.add(path, file.commented(attribute.Range, replace(attribute.NameRange, name)))
}

// varFileEntry finds the entry that sets a variable, in a var file that tofu loads from the source's folder.
func (t *transfer) varFileEntry(name string) (*terragruntFile, *hcl.Attribute) {
	path := t.from.Values[name].File
	if dir := filepath.Dir(path); !module.IsAutoVarFile(filepath.Base(path)) || strings.HasSuffix(path, ".json") || dir != t.Dir && dir != t.root.module.Dir {
		return nil, nil
	}
	file, _ := readHCL(path) // Its value has been read.
	if file == nil || file.body.Attributes[name] == nil {
		return nil, nil
	}
	return file, file.body.Attributes[name].AsHCLAttribute()
}

// isSetFromOutside reports whether a flag or a shared var file sets a variable. Tofu complains if such a one is not declared.
func (t *transfer) isSetFromOutside(n *node) bool {
	set, isSet := t.from.Values[n.label()]
	_, isInput := t.from.Config.Inputs[n.label()]
	_, own := t.varFileEntry(n.label())
	return n.kind == "variable" && isSet && own == nil && (set.File != "" || !isInput)
}

// dropValue removes what the source's own files set a variable to.
func (t *transfer) dropValue(name string) {
	t.configOf(t.from.Party).removeInput(name)
	for _, base := range module.AutoVarFiles(t.Dir) {
		if path := fsutil.Abs(t.Dir, base); !isLinked(path) {
			if file, _ := readHCL(path); file != nil && file.body.Attributes[name] != nil {
				t.editor.remove(file.body.Attributes[name].Range())
			}
		}
	}
}
