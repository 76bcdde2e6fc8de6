// Package codepath finds the paths that are spelled in tofu's and Terragrunt's code, and respells them when files move.
package codepath

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
)

// Start is the folder from which a path is spelled.
type Start int

const (
	// Stack is the folder of the stack that runs the code.
	Stack Start = iota
	// Module is the folder of the file itself.
	Module
	// Repository is the top of the checkout.
	Repository
	// Included is the folder of the file that the stack includes.
	Included
	// Above is the nearest folder above the stack that has the file named by Path.Marker.
	Above
)

// Path is a relative path in a string, as far as it is plain text.
type Path struct {
	Text   string
	Start  Start
	Marker string
	// At covers Text in the file.
	At hcl.Range
	// Stored says that a resource gets the path itself, and so may keep it in state.
	Stored bool
	// certain says that the text is a path even if nothing is there.
	certain bool
	// rest is the plain text from the path on. A name with a space in it may be followed by further words.
	rest string
}

// Find lists what may be paths in a part of a file.
func Find(source []byte, part hclsyntax.Node) []Path {
	f := &finder{source: source}
	_ = hclsyntax.Walk(part, f)
	return f.paths
}

type finder struct {
	source []byte
	around []hclsyntax.Node
	paths  []Path
}

func (f *finder) Exit(hclsyntax.Node) hcl.Diagnostics {
	f.around = f.around[:len(f.around)-1]
	return nil
}

func (f *finder) Enter(node hclsyntax.Node) hcl.Diagnostics {
	if template, ok := node.(*hclsyntax.TemplateExpr); ok {
		for i := range template.Parts {
			f.look(template, i)
		}
	}
	f.around = append(f.around, node)
	return nil
}

// look adds the path that starts at one part of a template, if there is one.
func (f *finder) look(template *hclsyntax.TemplateExpr, i int) {
	text, ok := plainText(template.Parts[i])
	at := template.Parts[i].Range()
	if !ok || !bytes.HasPrefix(f.source[at.Start.Byte:], []byte(strings.SplitN(text, "\n", 2)[0])) {
		return
	}
	if call, ok := f.parent().(*hclsyntax.FunctionCallExpr); ok && i == 0 && slices.Contains(textFunctions, call.Name) {
		return
	}
	var path Path
	path.Start, path.certain, path.Stored = f.role()
	if i > 0 {
		if text, ok = strings.CutPrefix(text, "/"); !ok || !path.startsAt(template.Parts[i-1]) {
			return
		}
		path.certain = true
		at.Start.Byte++
	} else if filepath.IsAbs(text) || !path.certain && (text == "." || !strings.ContainsAny(text, "./")) {
		return
	}
	path.rest, _, _ = strings.Cut(text, "\n")
	if i < len(template.Parts)-1 && path.rest == text {
		path.rest = text[:strings.LastIndexByte(text, '/')+1]
	}
	if path.Text, path.At = path.rest, at; path.Text != "" && !strings.Contains(path.Text, ":") && path.Text[0] != '~' {
		f.paths = append(f.paths, path)
	}
}

// textFunctions take strings such as "../" as patterns.
var textFunctions = []string{"replace", "split", "regex", "regexall", "trim", "trimprefix", "trimsuffix", "startswith", "endswith", "strcontains", "find_in_parent_folders"}

func (f *finder) parent() hclsyntax.Node {
	if len(f.around) == 0 {
		return nil
	}
	return f.around[len(f.around)-1]
}

func plainText(expr hclsyntax.Expression) (string, bool) {
	if template, ok := expr.(*hclsyntax.TemplateExpr); ok && len(template.Parts) == 1 {
		expr = template.Parts[0]
	}
	literal, ok := expr.(*hclsyntax.LiteralValueExpr)
	if !ok || literal.Val.Type() != cty.String {
		return "", false
	}
	return literal.Val.AsString(), true
}

// role tells from the code around a string whether it must be a path, and where that starts.
func (f *finder) role() (start Start, certain, stored bool) {
	var outer, inner, attribute string
	for _, node := range f.around {
		switch node := node.(type) {
		case *hclsyntax.Block:
			if inner = node.Type; outer == "" {
				outer = node.Type
			}
		case *hclsyntax.Attribute:
			attribute = node.Name
		case *hclsyntax.FunctionCallExpr:
			if strings.HasPrefix(node.Name, "file") || node.Name == "templatefile" {
				return Stack, false, false
			}
		}
	}
	switch f.parent().(type) {
	case *hclsyntax.Attribute, *hclsyntax.TupleConsExpr:
		switch inner + "." + attribute {
		case "module.source":
			return Module, false, false
		case "dependency.config_path", "dependencies.paths", "include.path":
			return Stack, true, false
		}
	}
	return Stack, false, outer == "resource" && inner != "provisioner"
}

// startsAt reports whether an expression gives a folder that is known, and makes that the path's start.
func (p *Path) startsAt(expr hclsyntax.Expression) bool {
	switch expr := expr.(type) {
	case *hclsyntax.ScopeTraversalExpr:
		if p.Start = Stack; module.StepName(expr.Traversal, 1) == "module" {
			p.Start = Module
		}
		return expr.Traversal.RootName() == "path"
	case *hclsyntax.FunctionCallExpr:
		if expr.Name == "dirname" && len(expr.Args) == 1 {
			search, ok := expr.Args[0].(*hclsyntax.FunctionCallExpr)
			if p.Start, p.Marker = Above, "terragrunt.hcl"; ok && len(search.Args) > 0 {
				p.Marker, ok = plainText(search.Args[0])
			}
			return ok && search.Name == "find_in_parent_folders"
		}
		start, known := map[string]Start{
			"get_terragrunt_dir": Stack, "get_original_terragrunt_dir": Stack, "get_parent_terragrunt_dir": Included,
			"get_repo_root": Repository, "get_path_to_repo_root": Repository,
		}[expr.Name]
		p.Start = start
		return known
	}
	return false
}

// From settles what the path names when it starts at dir. It reports false for a text that is no path after all.
func (p Path) From(dir string) (Path, bool) {
	if p.Text = p.rest; !fsutil.Present(filepath.Join(dir, p.Text)) {
		if end := strings.IndexAny(p.Text, " \t\"';&|"); end > 0 && (p.Start != Stack || fsutil.Present(filepath.Join(dir, p.Text[:end]))) {
			p.Text = p.Text[:end]
		}
	}
	p.At.End = p.At.Start
	p.At.End.Byte += len(p.Text)
	// A resource may be yet to write it.
	return p, p.certain || strings.HasPrefix(p.Text, "../") && module.IsCode(filepath.Base(p.At.Filename)) || fsutil.Present(filepath.Join(dir, p.Text))
}

// Respell gives the path after things have moved. It started at before, and now starts at after.
// Moved gives the new place of any file or folder.
func (p Path) Respell(before, after string, moved func(path string) string) string {
	target := moved(filepath.Join(before, p.Text))
	root, _, hasSubdir := strings.Cut(p.Text, "//")
	top := moved(filepath.Join(before, root))
	if filepath.Join(after, p.Text) == target && filepath.Join(after, root) == top {
		return p.Text
	}
	text := fsutil.Rel(after, target)
	if hasSubdir && fsutil.Within(top, target) {
		text = fsutil.Rel(after, top) + "//" + fsutil.Rel(top, target)
	} else if strings.HasSuffix(p.Text, "/") || module.IsLocalSource(p.Text) && p.Start == Module && strings.Trim(text, ".") == "" {
		text += "/"
	}
	if module.IsLocalSource(p.Text) && !module.IsLocalSource(text) && strings.Trim(text, ".") != "" {
		text = "./" + text
	}
	return text
}

// Edit puts text in the path's place.
func (p Path) Edit(text string) module.Edit {
	quoted := string(hclwrite.TokensForValue(cty.StringVal(text)).Bytes())
	return module.Edit{Start: p.At.Start.Byte, End: p.At.End.Byte, Text: quoted[1 : len(quoted)-1]}
}
