package module

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/workfile"
)

// StackCode is the root module that tofu will see for a stack, read without making a working copy.
type StackCode struct {
	*Module
	Overlay Overlay
	// Remote says that terraform.source is elsewhere or unknown, so that only the stack's own files are here.
	Remote bool
}

// UnknownSource reports whether a stack has a terraform.source that could not be worked out.
func UnknownSource(stack *config.Stack) bool {
	return slices.ContainsFunc(stack.Unknowns, func(u config.Unknown) bool { return u.Setting == "terraform.source" })
}

// ReadStack reads a local terraform.source, the stack's own files over it, and the generated files over both.
// It keeps none of the stack's own files, so that memory does not grow with the number of stacks.
func (r *Reader) ReadStack(stack *config.Stack) (StackCode, hcl.Diagnostics) {
	code := StackCode{Remote: UnknownSource(stack)}
	files := fileSet{}
	dir, diags := stack.Dir, hcl.Diagnostics(nil)
	if source := stack.Terraform.Source; source != "" {
		root, subdir := config.SplitSource(source, stack.Dir)
		if code.Remote = !filepath.IsAbs(root); !code.Remote {
			dir = filepath.Join(root, subdir)
			code.Overlay = Overlay{Lower: dir, Upper: stack.Dir}
			diags = placed(files.addDir(dir, true), stack.Terraform.SourceRange)
		}
	}
	diags = append(diags, files.addDir(stack.Dir, false)...)
	// Another stack of the run may be reading this one while it is planned against a private state.
	for _, name := range []string{workfile.AddedCode, workfile.AddedOverride, workfile.StateOverride} {
		delete(files, name)
	}
	generated := maps.Clone(files)
	add := func(path, ifExists, contents string) {
		if name := filepath.Clean(path); filepath.Base(name) == name && (ifExists != "skip" || files[name].path == "") {
			generated[name] = pendingFile{path: filepath.Join(stack.Dir, name), source: []byte(contents), given: true}
		}
	}
	for _, block := range stack.Blocks() {
		// Where the contents are unknown, what an earlier run left must not stand in for them.
		if contents, set := block.Attributes["contents"]; set && !contents.IsKnown() && !block.Attributes["disable"].RawEquals(cty.True) {
			add(block.Text("path"), block.Text("if_exists"), map[bool]string{true: "{}"}[strings.HasSuffix(block.Text("path"), ".json")])
		}
	}
	for _, file := range stack.Generate {
		if !file.Disable {
			add(fsutil.Rel(stack.Dir, fsutil.Abs(stack.Dir, file.Path)), file.IfExists, file.Contents)
		}
	}
	module, more := r.load(dir, generated)
	code.Module = module
	return code, append(diags, more...)
}

// placed gives a place to the diagnostics that have none.
func placed(diags hcl.Diagnostics, at hcl.Range) hcl.Diagnostics {
	diags = slices.Clone(diags)
	for i, diag := range diags {
		if diag.Subject == nil {
			diags[i] = problem(at, diag.Summary, diag.Detail)
		}
	}
	return diags
}
