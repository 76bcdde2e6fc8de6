package carve

import (
	"bytes"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/ext/typeexpr"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
)

// selfReader is a stack that has come to depend on itself.
type selfReader struct {
	*builder
	config *configEditor
	// self holds the names of the dependency blocks that lead back to it.
	self map[string]bool
	// replaced holds the variables and locals that go, with the expression that takes the place of each.
	replaced map[*node]string
}

// ReadDirectly turns the inputs that a stack reads from its own outputs into plain references.
func ReadDirectly(reader *module.Reader, p Party) (changes Changes, notes []string, err error) {
	loaded, err := loadParty(reader, p)
	if err != nil {
		return nil, nil, err
	}
	s := &selfReader{builder: newBuilder(loaded.Source, &Map{}, Options{}), self: map[string]bool{}, replaced: map[*node]string{}}
	s.config = s.newConfigEditor(p.Config)
	for _, dep := range p.Config.Dependencies {
		if fsutil.Real(dep.Dir) != s.Dir {
			continue
		}
		if s.self[dep.Name] = true; !s.config.owns(dep) {
			s.refuse(dep.Range, "A stack would depend on itself", "This dependency is declared or read in a shared file. Move it into the stack's own terragrunt.hcl first.")
			return nil, nil, s.err()
		}
		s.editor.remove(s.config.dependencyBlock(dep.Name).Range())
	}
	if i := slices.IndexFunc(s.config.orderings, func(o ordering) bool { return o.dir == s.Dir }); i >= 0 {
		s.config.orderings = slices.DeleteFunc(s.config.orderings, func(o ordering) bool { return o.dir == s.Dir })
		s.note("The two stacks were ordered by a dependencies block. Where one resource must still wait for another, give it a depends_on.")
	}
	for _, name := range slices.Sorted(maps.Keys(p.Config.Inputs)) {
		if entry, ok := s.config.entry(name); ok && len(s.selfUses(entry.value.(hclsyntax.Node))) > 0 {
			if s.config.removeInput(name); s.root.byName["var."+name] != nil && p.Values[name].File == "" {
				s.replaceVariable(s.root.byName["var."+name], entry)
			}
		}
	}
	for _, use := range s.selfUses(s.config.body) {
		if !slices.ContainsFunc(s.config.removed, func(entry input) bool { return encloses(entry.at, use.SourceRange()) }) {
			s.refuse(use.SourceRange(), "A stack would depend on itself", "%s would be an output of the same stack, and is read outside a plain entry of inputs. "+
				"Pass it in through a variable first.", s.config.text(use.SourceRange()))
		}
	}
	s.rewriteUsers()
	s.config.flush()
	changes = s.checkedChanges()
	return changes, s.result.Notes, s.err()
}

func (s *selfReader) selfUses(part hclsyntax.Node) []hcl.Traversal {
	return slices.DeleteFunc(namedIn(part, "dependency"), func(use hcl.Traversal) bool { return !s.self[stepNames(use)[1]] })
}

// outputRead is the output that a use names. It refuses any other use.
func (s *selfReader) outputRead(use hcl.Traversal) *node {
	if names := stepNames(use); len(names) >= 4 && names[2] == "outputs" {
		if n := s.root.byName["output."+names[3]]; n != nil && n.block.Attributes["value"] != nil && s.checkEditable(n) {
			if n.block.Attributes["depends_on"] != nil {
				s.note("%s has a depends_on, for which its readers in the same stack no longer wait. Give them their own.", n)
			}
			return n
		}
	}
	s.refuse(use.SourceRange(), "A stack would depend on itself", "%s does not name one output that the stack has. Name the outputs that are needed first.", s.config.text(use.SourceRange()))
	return nil
}

func (s *selfReader) replaceVariable(n *node, entry input) {
	if !s.checkEditable(n) || s.restoreOriginal(n, entry) {
		return
	}
	value, isSecret := s.translate(entry)
	declared, defaults := module.VariableType(n.block)
	if n.block.Attributes["type"] == nil {
		declared = cty.String // An input reaches such a variable as text.
	}
	value = converted(value, declared, defaults, 0)
	if isSecret || n.block.Flag("sensitive") {
		value = call("sensitive", value)
	}
	if len(n.block.Nested("validation")) > 0 {
		s.note("%s is now a plain reference, and its validation is gone.", n)
	}
	source := s.files[n.at().Filename].Source
	if start, _ := withComments(source, n.at()); plainReference.MatchString(value) && isBlank(source[start:n.at().Start.Byte]) {
		s.replaced[n] = value
		s.editor.remove(n.at())
		return
	}
	name := unique(func(name string) bool { return s.root.byName[name] != nil || hasNodeValue(s.replaced, name) }, "local."+n.label())
	s.replaced[n] = name
	s.editor.edit(n.at().Filename, replace(n.at(), strings.TrimSpace(block("locals", strings.TrimPrefix(name, "local.")+" = "+value))))
}

func hasNodeValue(m map[*node]string, wanted string) bool {
	return slices.Contains(slices.Collect(maps.Values(m)), wanted)
}

var (
	plainReference = regexp.MustCompile(`^[\pL_][\pL\d_-]*(\.[\pL\d_-]+|\[\d+\]|\["[^"$]*"\])+$`)
	// The names and identifiers of resources are strings.
	textAttribute = regexp.MustCompile(`^[^(\[{ ]+(\[[^\]]+\])?\.(id|arn|name)$`)
	// terragruntFunction matches the functions that tofu lacks, or that start from another folder there.
	terragruntFunction = regexp.MustCompile(`^(get_|find_in_|path_relative_|read_|run_cmd|sops_|mark_|constraint_check|deep_merge|file|templatefile|abspath)`)
)

// translate spells an entry of inputs in tofu's terms.
func (s *selfReader) translate(entry input) (value string, isSecret bool) {
	uses, at := s.selfUses(entry.value.(hclsyntax.Node)), entry.value.Range()
	isPlain := len(uses) == len(entry.value.Variables())
	visit(entry.value, func(expr hclsyntax.Expression) {
		function, ok := expr.(*hclsyntax.FunctionCallExpr)
		isPlain = isPlain && (!ok || !terragruntFunction.MatchString(function.Name))
	})
	if !isPlain {
		s.refuse(entry.at, "A stack would depend on itself", "The input %s mixes what would be the stack's own outputs with values that only terragrunt.hcl has. "+
			"Pass those in as separate variables first.", entry.name)
	}
	var edits []edit
	for _, use := range uses {
		if n := s.outputRead(use); n != nil {
			expr := n.block.Attributes["value"].Expr
			edits = append(edits, replace(use[:4].SourceRange(), embedded(s.text(expr.Range()), use[:4].SourceRange() == at)))
			isSecret = isSecret || n.block.Flag("sensitive")
		}
	}
	return splice(s.config.source, at.Start.Byte, at.End.Byte, edits), isSecret
}

// embedded is an expression as it can stand in another. Alone says that no operator or step touches it.
func embedded(expr string, alone bool) string {
	if alone || plainReference.MatchString(expr) {
		return expr
	}
	return call("", expr)
}

// restoreOriginal undoes an export, if that is what a variable receives: its readers get the expression that they once had.
func (s *selfReader) restoreOriginal(n *node, entry input) bool {
	use, diags := hcl.AbsTraversalForExpr(entry.value)
	if !isWiring(n) || diags.HasErrors() || len(use) != 4 || s.outputRead(use) == nil {
		return false
	}
	value, reference := s.outputRead(use).block.Attributes["value"].Expr, n
	for _, other := range s.root.nodes {
		if other.local != nil && other.label() == n.label() && slices.ContainsFunc(s.refs(other), func(r ref) bool { return r.target == n }) {
			reference = other
		}
	}
	restoration := s.text(reference.at())
	if reference != n && strings.Contains(restoration, "jsondecode(") {
		if !isCall(value, "jsonencode") {
			return false
		}
		value = value.(*hclsyntax.FunctionCallExpr).Args[0]
	}
	if reference != n && strings.Contains(restoration, ".secret ?") {
		if value = flagged(value); value == nil {
			return false
		}
	}
	if reference != n && slices.ContainsFunc(s.root.nodes, func(other *node) bool {
		return other != n && other != reference && slices.ContainsFunc(s.refs(other), func(r ref) bool { return r.target == n })
	}) {
		return false
	}
	s.replaced[n], s.replaced[reference] = s.text(value.Range()), s.text(value.Range())
	if s.editor.remove(n.at()); reference != n && len(reference.block.Attributes) == 1 {
		s.editor.remove(reference.block.Range)
	} else if reference != n {
		s.editor.remove(reference.at())
	}
	return true
}

// flagged is the value that withFlag has wrapped, or nil.
func flagged(expr hcl.Expression) hcl.Expression {
	var found hcl.Expression
	visit(expr, func(inner hclsyntax.Expression) {
		if loop, ok := inner.(*hclsyntax.ForExpr); ok && found == nil && loop.ValVar == "value" {
			if list, ok := loop.CollExpr.(*hclsyntax.TupleConsExpr); ok && len(list.Exprs) == 1 {
				found = list.Exprs[0]
			}
		}
	})
	return found
}

func (s *selfReader) rewriteUsers() {
	for _, block := range s.root.module.Blocks {
		for _, attribute := range block.AllAttributes() {
			for _, r := range s.refsIn(s.root, attribute.Expr) {
				value, ok := s.replaced[r.target]
				if !ok {
					continue
				}
				file, at := s.files[r.at().Filename], r.headAt()
				if file.IsJSON() {
					s.refuse(r.at(), "Cannot rewrite this", "%s has to change here, but this is written in JSON. Write it in a .tf file first.", r.target)
					continue
				}
				rest := file.Source[at.End.Byte:]
				if inner, isGuarded := strings.CutPrefix(value, "try(["); isGuarded && strings.HasSuffix(inner, "], [])") && bytes.HasPrefix(rest, []byte("[0]")) {
					value, rest = strings.TrimSuffix(inner, "], [])"), rest[3:]
					at.End.Byte += 3
				}
				isLoose := !bytes.HasPrefix(rest, []byte("[")) && !bytes.HasPrefix(rest, []byte(".")) && !strings.Contains(value, "\n")
				s.editor.edit(file.Path, replace(at, embedded(value, isLoose || at == attribute.Expr.Range())))
			}
		}
	}
}

// converted does to an expression what a variable of that type does to an input.
func converted(expr string, t cty.Type, defaults *typeexpr.Defaults, depth int) string {
	child := func(name string) *typeexpr.Defaults {
		if defaults == nil {
			return nil
		}
		return defaults.Children[name]
	}
	k, v := fmt.Sprintf("k%d", depth), fmt.Sprintf("v%d", depth)
	isText := textAttribute.MatchString(expr)
	collection := embedded(expr, !strings.ContainsAny(expr, "?\n"))
	switch {
	case isText && !strings.Contains(expr, "[*]") && (t == cty.String || t == cty.DynamicPseudoType):
		return expr
	case t == cty.DynamicPseudoType:
		return call("jsondecode", call("jsonencode", expr))
	case t.IsPrimitiveType():
		return call("to"+t.FriendlyName(), expr)
	case t.IsCollectionType() && isText && t.ElementType() == cty.String:
		return convertTo(t, expr)
	case t.IsMapType():
		return convertTo(t, fmt.Sprintf("{ for %s, %s in %s : %[1]s => %[4]s }", k, v, collection, converted(v, t.ElementType(), child(""), depth+1)))
	case t.IsCollectionType():
		return convertTo(t, fmt.Sprintf("[for %s in %s : %s]", v, collection, converted(v, t.ElementType(), child(""), depth+1)))
	}
	var parts []string
	if !hclsyntax.ValidIdentifier(expr) {
		expr = embedded(expr, false)
	}
	if t.IsTupleType() {
		for i, element := range t.TupleElementTypes() {
			parts = append(parts, converted(fmt.Sprintf("%s[%d]", expr, i), element, child(fmt.Sprint(i)), depth))
		}
		return list(parts)
	}
	for _, name := range slices.Sorted(maps.Keys(t.AttributeTypes())) {
		part := converted(attributeOf(expr, name), t.AttributeType(name), child(name), depth)
		if t.AttributeOptional(name) {
			fallback := "null"
			if defaults != nil && defaults.DefaultValues[name] != cty.NilVal {
				fallback = converted(literal(defaults.DefaultValues[name]), t.AttributeType(name), nil, depth)
			}
			part = fmt.Sprintf("try(%s, null) == null ? %s : %s", attributeOf(expr, name), fallback, part)
		}
		parts = append(parts, key(name)+" = "+part)
	}
	return "{\n" + strings.Join(parts, "\n") + "\n}"
}
