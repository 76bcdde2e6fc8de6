package carve

import (
	"cmp"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/workfile"
)

// A stack's folder gets a link for each module and file that its code reads, at the path that the
// source had for it. So no shared module has to change, and the stack still works where Terragrunt
// runs it, in a copy of that folder. What lay outside the source's folder goes under this name.
const outsideDir = "outside"

// aboveLink leads to the modules whose folder holds the stack, as a library's holds its examples.
// Terragrunt would copy such a link without end, so it is a dotfile, and aboveHook puts it into the copy.
const (
	aboveLink     = ".above"
	aboveHookName = "link_above"
	aboveHook     = `# Terragrunt runs in a copy of this folder, which cannot hold the folders above it.
before_hook "` + aboveHookName + `" {
commands = ["init"]
execute = ["sh", "-c", "test -e ` + aboveLink + ` || ln -s \"$0\" .", "${get_terragrunt_dir()}/` + aboveLink + `"]
}`
)

type pathRules struct {
	// top is the folder that outsideDir stands for.
	top string
	// modulesOutside puts all modules under outsideDir, so that the paths between them hold.
	modulesOutside bool
	hidden         map[string][]string
}

func newPathRules(c *builder) pathRules {
	rules := pathRules{top: cmp.Or(fsutil.RepoRoot(c.Dir), c.Dir), hidden: map[string][]string{}}
	for _, sc := range c.scopes {
		if sc.isLocal() && !fsutil.Within(c.Dir, sc.module.Dir) {
			rules.top, rules.modulesOutside = CommonDir(rules.top, sc.module.Dir), true
		}
	}
	return rules
}

// location is where in a stack's folder the link to path goes.
func (c *builder) location(path string, fromModule bool) string {
	if fsutil.Within(c.Dir, path) && (!fromModule || !c.paths.modulesOutside) {
		return fsutil.Rel(c.Dir, path)
	}
	return filepath.Join(outsideDir, strings.ReplaceAll(fsutil.Rel(c.paths.top, path), "..", "up"))
}

// linkModule links to the code of a call and of all below it, and points the call's source there.
func (st *stack) linkModule(n *node, source use) []edit {
	if !module.IsLocalSource(n.block.Text("source")) {
		if _, constant := constantText(source.Expr); !constant && !n.scope.isRoot() {
			st.refuse(source.Range, "Cannot rebase this source", "It is computed, and %s moves out of its module. Write the source as plain text.", n)
		}
		st.linkReadsIn(n.child)
		return st.rewrite(n, source)
	}
	if n.child == nil {
		st.refuse(source.Range, "No such module", "The folder %s does not exist.", n.block.Text("source"))
		return nil
	}
	local := slices.DeleteFunc(n.child.tree(), func(sc *scope) bool { return !sc.isLocal() })
	location := st.location(n.child.module.Dir, true)
	if slices.ContainsFunc(local, func(sc *scope) bool { return st.holdsStack(sc.module.Dir) }) {
		top := CommonDir(st.dir, st.ModuleDirs()...)
		st.links[aboveLink], location = top, filepath.Join(aboveLink, fsutil.Rel(top, fsutil.Real(n.child.module.Dir)))
	} else {
		for _, sc := range local {
			st.link(sc.module.Dir, true)
		}
	}
	st.linkReadsIn(n.child)
	return []edit{replace(source.Expr.Range(), quote("./"+location))}
}

func (st *stack) link(path string, fromModule bool) bool {
	if st.holdsStack(path) {
		return false
	}
	st.links[st.location(path, fromModule)] = fsutil.Real(path)
	return true
}

// holdsStack reports whether a link to path would lead back into the stack.
func (st *stack) holdsStack(path string) bool {
	return fsutil.Within(fsutil.Real(path), st.dir) || fsutil.Within(path, st.Dir)
}

// rebasePaths rewrites path.module in what leaves a wrapper, paths that lead out of the source's folder, and that folder's name.
func (st *stack) rebasePaths(u use) []edit {
	source := st.files[u.Expr.Range().Filename].Source
	var edits []edit
	visit(u.Expr, func(expr hclsyntax.Expression) {
		switch expr := expr.(type) {
		case *hclsyntax.FunctionCallExpr:
			if dir := st.folderNamed(u.scope, expr); dir != "" {
				edits = append(edits, inline(source, expr.Range(), filepath.Base(dir)))
				st.note("%s: %s is written out as %q, since a stack's folder has another name.", st.place(expr.Range()), st.text(expr.Range()), filepath.Base(dir))
			}
		case *hclsyntax.TemplateExpr:
			edits = append(edits, st.rebaseClimb(u.scope, expr, source)...)
		case *hclsyntax.ScopeTraversalExpr:
			if !u.scope.isRoot() && slices.Equal(stepNames(expr.Traversal), []string{"path", "module"}) {
				edits = append(edits, inline(source, expr.Range(), st.location(u.scope.module.Dir, false)))
			}
		}
	})
	return edits
}

// folderNamed is the folder whose name basename(path.cwd) or basename(abspath(path.NAME)) gives, or "" for any other call.
func (s *Source) folderNamed(sc *scope, call *hclsyntax.FunctionCallExpr) string {
	if call.Name != "basename" || len(call.Args) != 1 {
		return ""
	}
	path, isAbsolute := call.Args[0], false
	if inner, ok := path.(*hclsyntax.FunctionCallExpr); ok && inner.Name == "abspath" && len(inner.Args) == 1 {
		path, isAbsolute = inner.Args[0], true
	}
	traversal, _ := hcl.AbsTraversalForExpr(path)
	switch name := strings.Join(stepNames(traversal), "."); {
	case name == "path.cwd" || isAbsolute && (name == "path.root" || name == "path.module" && sc.isRoot()):
		return s.Dir
	case isAbsolute && name == "path.module" && sc.isLocal():
		return fsutil.Real(sc.module.Dir)
	}
	return ""
}

// inline puts text in the place of an expression, and of the ${ } around it.
func inline(source []byte, at hcl.Range, text string) edit {
	if start := at.Start.Byte - 2; start >= 0 && string(source[start:at.Start.Byte]) == "${" && source[at.End.Byte] == '}' {
		return edit{start, at.End.Byte + 1, escape(text)}
	}
	return replace(at, quote(text))
}

// rebaseClimb rewrites the start of "../x" or "${path.module}/../x". The folders that such a path
// passes through need not exist in the stack.
func (st *stack) rebaseClimb(sc *scope, template *hclsyntax.TemplateExpr, source []byte) []edit {
	start := template.Range().Start.Byte + 1
	text, dir := string(source[start:max(start, template.Range().End.Byte)]), st.Dir
	rest := text
	for name, base := range map[string]string{"module": sc.module.Dir, "root": st.Dir, "cwd": st.Dir} {
		if after, ok := strings.CutPrefix(text, "${path."+name+"}/"); ok {
			rest, dir = after, base
		}
	}
	if source[start-1] != '"' || !strings.HasPrefix(rest, "../") {
		return nil
	}
	for strings.HasPrefix(rest, "../") {
		rest, dir = rest[3:], filepath.Dir(dir)
	}
	if path, _, ok := st.target(st.evaluator.prefix(sc, template)); !ok || !fsutil.Exists(path) || st.holdsStack(path) {
		return nil
	} else if !fsutil.Within(st.Dir, dir) && fsutil.Within(st.Dir, path) {
		st.links[filepath.Join(st.location(dir, false), fsutil.Rel(dir, path))] = fsutil.Real(path)
	}
	return []edit{{start, start + len(text) - len(rest), escape(st.location(dir, false)) + "/"}}
}

// outermostLinks leaves out the links that another one covers.
func (st *stack) outermostLinks() []string {
	var kept []string
	for _, location := range slices.Sorted(maps.Keys(st.links)) {
		if !slices.ContainsFunc(kept, func(outer string) bool { return fsutil.Within(outer, location) }) {
			kept = append(kept, location)
		}
	}
	return kept
}

// hiddenFiles lists the dotfiles at and below a location, which Terragrunt copies only on request.
func (c *builder) hiddenFiles(location, target string) []string {
	below, known := c.paths.hidden[target]
	if !known {
		_ = fs.WalkDir(os.DirFS(target), ".", func(path string, entry fs.DirEntry, err error) error {
			if err != nil || path == "." || !strings.HasPrefix(entry.Name(), ".") {
				return nil
			}
			if !IsWorkingFile(entry.Name()) && !strings.HasPrefix(entry.Name(), ".git") && entry.Name() != lockFileName {
				below = append(below, path)
			}
			if entry.IsDir() {
				return fs.SkipDir
			}
			return nil
		})
		c.paths.hidden[target] = below
	}
	var hidden []string
	if strings.Contains("/"+location, "/.") && location != "." {
		hidden = append(hidden, location)
	}
	for _, path := range below {
		hidden = append(hidden, filepath.Join(location, path))
	}
	return hidden
}

// IsWorkingFile reports whether a name is that of a state, a cache or a tool's other working files.
func IsWorkingFile(name string) bool {
	return workfile.IsToolDir(name) || name == localStatesDir || name == workfile.WorkspacesDir || workfile.HasStateName(name) || workfile.IsStateLock(name)
}
