package carve

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/codepath"
	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
)

// configEditor collects the changes to one stack's terragrunt.hcl, which need not exist yet.
type configEditor struct {
	*terragruntFile
	c     *builder
	stack *config.Stack
	// orderings are the entries of dependencies as they will be.
	orderings []ordering
	// added holds the new dependency blocks by their folder, and adopted the new name of each local of another file.
	added, adopted        map[string]string
	locals, blocks, lines []string
	removed               []input
	created               bool
}

func (c *builder) newConfigEditor(stack *config.Stack) *configEditor {
	file, err := readTerragrunt(stack.Dir)
	if err != nil {
		c.refuse(hcl.Range{}, "Cannot read a stack", "%v", err)
	}
	if file == nil {
		file = &terragruntFile{path: filepath.Join(stack.Dir, terragruntFileName), dir: stack.Dir, body: &hclsyntax.Body{}}
	}
	e := &configEditor{terragruntFile: file, c: c, stack: stack, added: map[string]string{}, adopted: map[string]string{}}
	e.orderings, _ = file.orderings()
	return e
}

func (e *configEditor) isEditable() bool {
	return (e.stack.Path == "" || e.stack.Path == e.path) && !isLinked(e.path) && !strings.Contains(e.path, "/.terragrunt-stack/")
}

// create makes a plain root module a stack that others can depend on.
func (e *configEditor) create() { e.created = e.stack.Path == "" }

func (e *configEditor) dependencyBlock(name string) *hclsyntax.Block {
	for _, d := range e.dependencies() {
		if d.name == name {
			return d.block
		}
	}
	return nil
}

// literalInputs lists the objects that inputs is made of, also as arguments of merge.
func (e *configEditor) literalInputs() (objects []*hclsyntax.ObjectConsExpr, last bool) {
	attribute := e.body.Attributes["inputs"]
	if attribute == nil {
		return nil, false
	}
	parts := []hclsyntax.Expression{attribute.Expr}
	if merge, ok := attribute.Expr.(*hclsyntax.FunctionCallExpr); ok && merge.Name == "merge" {
		parts = merge.Args
	}
	for _, part := range parts {
		var object *hclsyntax.ObjectConsExpr
		if object, last = part.(*hclsyntax.ObjectConsExpr); last {
			objects = append(objects, object)
		}
	}
	return objects, last
}

// entry is the last that sets a variable.
func (e *configEditor) entry(name string) (found input, ok bool) {
	objects, _ := e.literalInputs()
	for _, object := range objects {
		for _, item := range object.Items {
			if key, _ := constantText(item.KeyExpr); key == name {
				found, ok = input{name, hcl.RangeBetween(item.KeyExpr.Range(), item.ValueExpr.Range()), item.ValueExpr}, true
			}
		}
	}
	return found, ok
}

func (e *configEditor) addInput(entry string) { e.lines = append(e.lines, entry) }

func (e *configEditor) addBlock(text string) { e.blocks = append(e.blocks, text) }

func (e *configEditor) removeInput(name string) {
	if entry, ok := e.entry(name); ok && e.isEditable() {
		e.removed = append(e.removed, entry)
	}
}

func (e *configEditor) orderAfter(dir string, blocks ...addr.Block) {
	w := wiring{orderings: e.orderings}
	w.orderAfter(dir, blocks...)
	e.orderings = w.orderings
}

// dependencyModel is a block whose mocks and comments a new one takes over.
type dependencyModel struct {
	file  *terragruntFile
	block *hclsyntax.Block
	edits []edit
}

// dependency returns the name of a block that gives the outputs of dir, adding one if need be. Model may be nil.
func (e *configEditor) dependency(dir string, model *dependencyModel) string {
	isPlain := model == nil || model.block.Body.Attributes["enabled"] == nil && model.block.Body.Attributes["skip_outputs"] == nil && len(model.block.Body.Blocks) == 0
	for _, dep := range e.stack.Dependencies {
		block := e.dependencyBlock(dep.Name)
		if isPlain && block != nil && fsutil.Real(dep.Dir) == dir && len(block.Body.Blocks) == 0 && block.Body.Attributes["enabled"] == nil && !dep.SkipOutputs && dep.File == "" {
			return dep.Name
		}
	}
	id, wanted := dir, identifier(filepath.Base(dir))
	if !isPlain {
		id = model.block.DefRange().String()
	}
	if e.added[id] != "" {
		return e.added[id]
	}
	if model != nil && model.file != e.terragruntFile {
		wanted = model.block.Labels[0]
	}
	e.added[id] = unique(func(name string) bool {
		return slices.ContainsFunc(e.stack.Dependencies, func(dep *config.Dependency) bool { return dep.Name == name }) || hasValue(e.added, name)
	}, wanted)
	path := quote(fsutil.Rel(e.dir, dir))
	if model == nil || model.block.Body.Attributes["config_path"] == nil {
		e.addBlock(block("dependency "+quote(e.added[id]), "config_path = "+path))
	} else {
		e.addBlock(model.file.commented(model.block.Range(), append(slices.Clone(model.edits),
			replace(model.block.LabelRanges[0], quote(e.added[id])), replace(model.block.Body.Attributes["config_path"].Expr.Range(), path))...))
	}
	return e.added[id]
}

func hasValue(m map[string]string, wanted string) bool {
	for _, value := range m {
		if value == wanted {
			return true
		}
	}
	return false
}

func (t *terragruntFile) local(name string) *hclsyntax.Attribute {
	for _, locals := range t.blocks("locals") {
		if attribute := locals.Body.Attributes[name]; attribute != nil {
			return attribute
		}
	}
	return nil
}

type respeller func(paths []codepath.Path, from, to string) []edit

// namedIn lists the references in a part of a file that start with a word, in their order.
func namedIn(part hclsyntax.Node, root string) (found []hcl.Traversal) {
	_ = hclsyntax.VisitAll(part, func(n hclsyntax.Node) hcl.Diagnostics {
		if expr, ok := n.(*hclsyntax.ScopeTraversalExpr); ok && expr.Traversal.RootName() == root && len(stepNames(expr.Traversal)) > 1 {
			found = append(found, expr.Traversal)
		}
		return nil
	})
	slices.SortFunc(found, func(a, b hcl.Traversal) int { return a.SourceRange().Start.Byte - b.SourceRange().Start.Byte })
	return found
}

// adopt gives the edits that make a part of another stack's file mean the same in this one.
func (e *configEditor) adopt(from *configEditor, part hclsyntax.Node, respell respeller) []edit {
	edits := respell(codepath.Find(from.source, part), from.dir, e.dir)
	for _, use := range namedIn(part, "local") {
		edits = append(edits, replace(use[:2].SourceRange(), "local."+e.adoptLocal(from, stepNames(use)[1], respell)))
	}
	for _, use := range namedIn(part, "dependency") {
		i := slices.IndexFunc(from.stack.Dependencies, func(dep *config.Dependency) bool { return dep.Name == stepNames(use)[1] })
		if i < 0 {
			continue
		}
		dep, model := from.stack.Dependencies[i], (*dependencyModel)(nil)
		if block := from.dependencyBlock(dep.Name); block != nil && len(block.Body.Blocks) > 0 || dep.File != "" || config.FindFile(dep.Dir) == "" && fsutil.Exists(filepath.Join(dep.Dir, config.StackFileName)) {
			e.c.refuse(dep.Range, "This dependency cannot go along", "What moves reads it, and it is not on one stack's folder. Give %s the same input first.", filepath.Base(e.dir))
		} else if block != nil {
			model = &dependencyModel{file: from.terragruntFile, block: block}
			for _, attribute := range inOrder(attributesOf(block)) {
				if attribute.Name != "config_path" {
					model.edits = append(model.edits, e.adopt(from, attribute.Expr.(hclsyntax.Node), respell)...)
				}
			}
		}
		e.c.need(e.dir, fsutil.Real(dep.Dir), reason{use.SourceRange(), "what moves reads " + from.text(use.SourceRange())})
		edits = append(edits, replace(use[:2].SourceRange(), "dependency."+e.dependency(fsutil.Real(dep.Dir), model)))
	}
	return edits
}

func attributesOf(block *hclsyntax.Block) hcl.Attributes {
	attributes := hcl.Attributes{}
	for name, attribute := range block.Body.Attributes {
		attributes[name] = attribute.AsHCLAttribute()
	}
	return attributes
}

func (e *configEditor) adoptLocal(from *configEditor, name string, respell respeller) string {
	local := from.local(name)
	if done := e.adopted[name]; done != "" || local == nil {
		return map[bool]string{true: name, false: done}[done == ""]
	}
	e.adopted[name] = name
	edits, at := e.adopt(from, local.Expr, respell), local.Expr.Range()
	delete(e.adopted, name)
	e.adopted[name] = unique(func(name string) bool {
		own := e.local(name)
		return hasValue(e.adopted, name) || own != nil && !sameCode(splice(from.source, at.Start.Byte, at.End.Byte, edits), e.text(own.Expr.Range()))
	}, name, identifier(name, filepath.Base(from.dir)))
	if e.local(e.adopted[name]) == nil {
		e.locals = append(e.locals, strings.TrimSpace(from.commented(local.Range(), append(edits, replace(local.NameRange, e.adopted[name]))...)))
	}
	return e.adopted[name]
}

// flush hands the changes to the builder's editor.
func (e *configEditor) flush() {
	edits, blocks := e.inputEdits(), e.blocks
	if own := e.terragruntFile.blocks("locals"); len(own) > 0 {
		edits = append(edits, appendTo(e.source, own[0].Range(), e.locals)...)
	} else if len(e.locals) > 0 {
		blocks = slices.Insert(blocks, 0, block("locals", e.locals...))
	}
	before, isPlain := e.terragruntFile.orderings()
	if now := (&wiring{dir: e.dir, orderings: e.orderings}).dependenciesBlock(); now != (&wiring{dir: e.dir, orderings: before}).dependenciesBlock() {
		if own := e.terragruntFile.blocks("dependencies"); !isPlain {
			e.c.refuse(own[0].DefRange(), "Cannot rewrite this", "These paths have to change. Write them as a plain list first.")
		} else if len(own) > 0 {
			edits = append(edits, replace(own[0].Range(), now))
		} else {
			blocks = append(blocks, now)
		}
	}
	text := strings.Join(blocks, "\n")
	if attribute := e.body.Attributes["inputs"]; attribute == nil {
		text += "\n" + (&wiring{inputs: e.lines}).inputsAttribute()
	} else if text != "" {
		start, _ := withComments(e.source, attribute.Range())
		edits, text = append(edits, edit{start, start, "\n" + text + "\n"}), ""
	}
	if isEmpty := strings.TrimSpace(text) == ""; !isEmpty {
		e.c.editor.add(e.path, text)
	} else if e.created {
		e.c.editor.add(e.path, plainStackNote)
	} else if len(edits) == 0 {
		return
	}
	if e.c.editor.edit(e.path, edits...); !e.isEditable() {
		e.c.refuse(hcl.Range{}, "Cannot rewrite this", "%s has to change, but it is JSON, generated or a link. Write it as a plain %s first.", e.stack.Path, terragruntFileName)
	}
}

const plainStackNote = "# This file makes the folder a stack.\n"

func (e *configEditor) inputEdits() (edits []edit) {
	attribute := e.body.Attributes["inputs"]
	if attribute == nil {
		return nil
	}
	objects, endsInObject := e.literalInputs()
	if object, ok := attribute.Expr.(*hclsyntax.ObjectConsExpr); ok && len(e.lines) == 0 && len(e.removed) > 0 && len(e.removed) == len(object.Items) {
		return []edit{replace(attribute.Range(), "")}
	}
	for _, entry := range e.removed {
		edits = append(edits, removeItem(e.source, entry.at))
	}
	if at := attribute.Expr.Range(); len(e.lines) > 0 && !endsInObject {
		return append(edits, edit{at.Start.Byte, at.Start.Byte, "merge("}, edit{at.End.Byte, at.End.Byte, ", {\n" + strings.Join(e.lines, "\n") + "\n})"})
	} else if len(e.lines) > 0 {
		return append(edits, appendTo(e.source, objects[len(objects)-1].Range(), e.lines)...)
	}
	return edits
}

// PointDependencies gives dependency blocks of the stack in dir, by name, a plain path to a folder.
func PointDependencies(dir string, wanted map[string]string) (Changes, error) {
	if len(wanted) == 0 {
		return nil, nil
	}
	file, err := readTerragrunt(dir)
	if file == nil || isLinked(file.path) || strings.Contains(dir, "/.terragrunt-stack/") {
		return nil, err
	}
	var edits []edit
	for _, d := range file.dependencies() {
		if path := d.block.Body.Attributes["config_path"]; wanted[d.name] != "" && path != nil && len(d.block.Body.Blocks) == 0 {
			edits = append(edits, replace(path.Expr.Range(), quote(fsutil.Rel(dir, wanted[d.name]))))
		}
	}
	if len(edits) == 0 {
		return nil, nil
	}
	return Changes{file.path: {Content: []byte(splice(file.source, 0, len(file.source), edits))}}, nil
}
