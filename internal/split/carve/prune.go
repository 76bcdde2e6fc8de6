package carve

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/yuba/yuba/internal/module"
)

// Prune removes what has lost its last use in a move: the locals and dependency blocks of a stack's
// terragrunt.hcl, which was original before, and the outputs that were made only for other stacks.
func Prune(reader *module.Reader, p Party, original []byte, isRead func(output string) bool) (Changes, error) {
	c := newBuilder(&Source{}, &Map{}, Options{})
	if isRead != nil {
		loaded, err := loadParty(reader, p)
		if err != nil {
			return nil, err
		}
		c = newBuilder(loaded.Source, &Map{}, Options{})
		for _, n := range c.root.nodes {
			if n.kind == "output" && isWiring(n) && !isRead(n.label()) && !loaded.isFixed(n) && c.unreadable(n) == "" {
				c.editor.remove(n.at())
			}
		}
	}
	if e := c.newConfigEditor(p.Config); e.isEditable() {
		parsed, _ := hclsyntax.ParseConfig(original, e.path, hcl.InitialPos)
		e.prune(&terragruntFile{source: original, body: parsed.Body.(*hclsyntax.Body)})
	}
	changes := c.checkedChanges()
	return changes, c.err()
}

// prune keeps what was there and unused before: a dependency that nothing reads is there for order.
func (e *configEditor) prune(before *terragruntFile) {
	var gone []hcl.Range
	isUnused := func(root, name string, existed bool) bool {
		isUsed := slices.ContainsFunc(namedIn(e.body, root), func(use hcl.Traversal) bool {
			return stepNames(use)[1] == name && !slices.ContainsFunc(gone, func(at hcl.Range) bool { return encloses(at, use.SourceRange()) })
		})
		return !isUsed && (!existed || namesIn(namedIn(before.body, root))[name])
	}
	for count := -1; count < len(gone); {
		count = len(gone)
		for _, d := range e.dependencies() {
			existed := slices.ContainsFunc(before.dependencies(), func(old dependency) bool { return old.name == d.name })
			if !slices.Contains(gone, d.block.Range()) && isUnused("dependency", d.name, existed) && !e.isNamedByIncludes(d.name) {
				gone = append(gone, d.block.Range())
			}
		}
		for _, locals := range e.terragruntFile.blocks("locals") {
			left := 0
			for name, local := range locals.Body.Attributes {
				if !isUnused("local", name, before.local(name) != nil) {
					left++
				} else if !slices.Contains(gone, local.Range()) {
					gone = append(gone, local.Range())
				}
			}
			if left == 0 && len(locals.Body.Attributes) > 0 && !slices.Contains(gone, locals.Range()) {
				gone = append(gone, locals.Range())
			}
		}
	}
	for _, at := range gone {
		e.c.editor.remove(at)
	}
}
