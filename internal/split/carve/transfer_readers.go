package carve

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
)

func (t *transfer) readers() []Party { return append([]Party{t.request.To}, t.request.Others...) }

// dependenciesOnSource lists a stack's dependency blocks that lead to the source.
func (t *transfer) dependenciesOnSource(reader Party) []*config.Dependency {
	return slices.DeleteFunc(slices.Clone(reader.Config.Dependencies), func(dep *config.Dependency) bool { return fsutil.Real(dep.Dir) != t.Dir })
}

// chooseOutputs moves the outputs and checks that rest only on what moves. Left behind, they would tie the source to the destination.
func (t *transfer) chooseOutputs() {
	for _, n := range t.root.nodes {
		if n.kind != "output" && n.kind != "check" || t.hasMoved(n) {
			continue
		}
		behind := t.anchorsBehind(n)
		if !t.merges() && (len(behind) == 0 || slices.ContainsFunc(behind, func(anchor *node) bool { return !t.hasMoved(anchor) })) {
			continue
		}
		name := t.freeName(n, nil)
		switch why := t.fixedReader(n, name != n.Name); {
		case t.from.isGenerated(n) && t.to.root.byName[n.Name] != nil && t.merges():
		case why.Text != "" && t.merges():
			t.refuse(why.At, "A reader cannot follow", "%s would become %s of %s, but %s. Name the outputs that it needs in its own terragrunt.hcl first.", n, name, t.dest.name, why.Text)
		case why.Text != "":
			t.note("%s stays, and is passed through from %s, since %s.", n, t.dest.name, why.Text)
		case t.from.isGenerated(n):
			t.refuse(hcl.Range{}, "Cannot move shared code", "%s is generated. Write it in a plain .tf file of the stack first.", n)
		default:
			if t.take(n, name); name != n.Name && !isWiring(n) {
				t.note("%s becomes %s, since %s has its own.", n, name, t.dest.name)
			}
		}
	}
}

// fixedReader says who reads an output in a way that cannot be rewritten, if anyone does.
func (t *transfer) fixedReader(n *node, renamed bool) Reason {
	if n.kind != "output" {
		return Reason{}
	}
	for _, reader := range t.readers() {
		name := filepath.Base(reader.Config.Dir)
		for _, dep := range t.dependenciesOnSource(reader) {
			switch {
			case dep.UsesAll:
				return Reason{dep.Range, name + " reads all outputs at once"}
			case slices.Contains(dep.Uses, n.label()) && (!t.merges() || renamed) && !t.configOf(reader).owns(dep):
				return Reason{dep.Range, name + " reads it through a shared or generated file"}
			}
		}
		for _, block := range reader.Code.All("data") {
			if block.Labels[0] == "terraform_remote_state" && mentionsOutput(reader, block.Name(), n.label()) {
				return Reason{opening(block), name + " may read it through terraform_remote_state"}
			}
		}
	}
	return Reason{}
}

func mentionsOutput(reader Party, data, output string) bool {
	for _, file := range reader.Code.Files {
		if bytes.Contains(file.Source, []byte(data+".outputs."+output)) || bytes.Contains(file.Source, []byte(data+`.outputs["`+output+`"]`)) {
			return true
		}
	}
	return false
}

// owns reports whether a dependency is declared and read in this file alone.
func (e *configEditor) owns(dep *config.Dependency) bool {
	block := e.dependencyBlock(dep.Name)
	return block != nil && len(block.Body.Blocks) == 0 && e.isEditable() && !e.isNamedByIncludes(dep.Name)
}

func (e *configEditor) isNamedByIncludes(dependency string) bool {
	return slices.ContainsFunc(e.stack.Includes, func(path string) bool {
		text, _ := os.ReadFile(path)
		return bytes.Contains(text, []byte("dependency."+dependency+".")) || bytes.Contains(text, []byte("dependency "+quote(dependency)))
	})
}

// repointReaders leads the other stacks to the outputs that move, and keeps them after what they waited for.
// In a merge their config_path follows the folder, as after a rename.
func (t *transfer) repointReaders() {
	for _, reader := range t.readers() {
		waits := slices.ContainsFunc(reader.Config.After, func(link config.Link) bool { return fsutil.Real(link.Dir) == t.Dir })
		for _, dep := range t.dependenciesOnSource(reader) {
			if waits = waits || dep.Enabled && len(dep.Uses) == 0 && !dep.UsesAll; t.configOf(reader).owns(dep) {
				t.repoint(t.configOf(reader), dep)
			}
		}
		if waits && !t.merges() {
			t.followOrder(t.configOf(reader))
		}
	}
}

func (t *transfer) repoint(reader *configEditor, dep *config.Dependency) {
	block := reader.dependencyBlock(dep.Name)
	var renamedMocks []edit
	if mocks := block.Body.Attributes["mock_outputs"]; mocks != nil {
		pairs, _ := hcl.ExprMap(mocks.Expr)
		for _, pair := range pairs {
			name, _ := constantText(pair.Key)
			if n := t.root.byName["output."+name]; n != nil && t.hasMoved(n) && t.spelling[n] != n.Name {
				renamedMocks = append(renamedMocks, replace(pair.Key.Range(), strings.TrimPrefix(t.spelling[n], "output.")))
			}
		}
	}
	if t.merges() {
		t.editor.edit(reader.path, renamedMocks...)
	}
	uses := dependencyUses(reader.body)
	slices.SortFunc(uses, func(a, b hcl.Traversal) int { return a.SourceRange().Start.Byte - b.SourceRange().Start.Byte })
	for _, use := range uses {
		names := stepNames(use)
		if len(names) < 4 || names[1] != dep.Name || names[2] != "outputs" {
			continue
		}
		n, name := t.root.byName["output."+names[3]], dep.Name
		if n == nil || !t.hasMoved(n) {
			continue
		}
		if !t.merges() {
			name = reader.dependency(t.to.Dir, &dependencyModel{reader.terragruntFile, block, renamedMocks})
			t.configOf(t.to.Party).create()
		}
		if t.need(reader.dir, t.to.Dir, reason{use.SourceRange(), "it reads " + n.Name}); name != dep.Name || t.spelling[n] != n.Name {
			t.editor.edit(reader.path, replace(use[:4].SourceRange(), attributeOf("dependency."+name+".outputs", strings.TrimPrefix(t.spelling[n], "output."))))
		}
	}
}

// followOrder keeps a stack after what moves, unless the comment beside its entry shows that it waits only for other things.
func (t *transfer) followOrder(reader *configEditor) {
	i := slices.IndexFunc(reader.orderings, func(o ordering) bool { return o.dir == t.Dir && o.blocks != nil })
	if i < 0 {
		comesFirst := t.request.Needs.Reachable(t.to.Dir)[reader.dir] || len(t.rest.imports)+len(t.rest.after) > 0
		if !comesFirst && reader.isEditable() {
			reader.orderAfter(t.to.Dir)
		}
		return
	}
	waited := reader.orderings[i]
	reader.orderings[i].blocks = nil
	for _, block := range waited.blocks {
		if n := t.find(block); n == nil || !t.hasMoved(n) {
			reader.orderings[i].blocks = append(reader.orderings[i].blocks, block)
		} else if block.Name = t.spelling[n]; reader.dir != t.to.Dir {
			reader.orderAfter(t.to.Dir, block)
			t.need(reader.dir, t.to.Dir, reason{waited.at, "it waits for " + n.String()})
		} else {
			t.note("%s waited for %s, which it now holds. Give what needs it a depends_on.", t.dest.name, n)
		}
	}
	if reader.orderings[i].blocks == nil {
		reader.orderings = slices.Delete(reader.orderings, i, i+1)
	}
}

// adopt gives the edits that make a part of the source's terragrunt.hcl mean the same in the destination's.
// It adds the locals and dependency blocks that the part needs.
func (t *transfer) adopt(part any) []edit {
	return t.configOf(t.to.Party).adopt(t.configOf(t.from.Party), part.(hclsyntax.Node), t.respell)
}

func (t *transfer) configOf(p Party) *configEditor {
	if t.configs[p.Config.Dir] == nil {
		t.configs[p.Config.Dir] = t.newConfigEditor(p.Config)
	}
	return t.configs[p.Config.Dir]
}
