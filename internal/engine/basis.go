package engine

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/review"
	"github.com/yuba/yuba/internal/tofu"
	"github.com/yuba/yuba/internal/workfile"
)

const workspaceInput = "the workspace"

// checkout is the folder that CI would put somewhere else: the repository, or the topmost that the stack reads from.
func (s *Session) checkout() string {
	if root := fsutil.RepoRoot(s.Config.Dir); root != "" {
		return root
	}
	top := s.Config.Dir
	for _, dir := range append([]string{s.engine.options.BaseDir}, s.Config.Includes...) {
		if !fsutil.IsDir(dir) {
			dir = filepath.Dir(dir)
		}
		if filepath.IsAbs(dir) && fsutil.Within(dir, top) {
			top = dir
		}
	}
	return top
}

func (s *Session) basis(ctx context.Context, salt review.Salt) (*plan.Basis, error) {
	root := s.checkout()
	// What narrows the plan is part of it, also where only this job's environment says so.
	configured, _ := s.configuredArgs(s.req.Command)
	args := slices.Concat(configured.Only("target", "target-file", "exclude", "exclude-file", "replace", "refresh", "refresh-only"), s.req.Args)
	b := &plan.Basis{
		Salt: salt, Stack: fsutil.Rel(root, s.Config.Dir), Args: s.withoutEphemeral(args.ForPlan().Without("no-color", "json")),
		Code: map[string]string{}, Inputs: map[string]string{}, Read: map[string]string{}, Given: map[string]string{},
	}
	movable := strings.NewReplacer(s.WorkDir, "\x00work", root, "\x00root")
	hash := func(text string) string {
		portable := s.engine.InCheckout(movable.Replace(text))
		if portable != text {
			b.Place = salt.Hash(root)
		}
		return salt.Hash(portable)
	}
	s.hashCode(b, root)
	s.hashInputs(b, root, hash)
	for _, path := range s.dir.Generated {
		b.Generated = append(b.Generated, s.label(root, path))
	}
	for name := range s.backend.Settings {
		if text, known := s.backend.Setting(name, s.dataDir().Backend()); known {
			b.Inputs["the backend's "+name] = hash(text)
		}
	}
	b.Inputs[workspaceInput] = hash(s.dataDir().Workspace(s.env))
	if s.engine.isNamedByMove(s.Config.Dir) {
		moved, err := s.movedState(ctx)
		b.State = moved.stateBasis(salt)
		return b, err
	}
	state, err := s.state(ctx)
	if err == nil && (state.Serial > 1 || len(state.Resources)+len(state.Encoded) > 0) {
		b.State = versionOf(state)
	}
	return b, err
}

// withoutEphemeral drops the -var flags that tofu keeps out of a plan too.
func (s *Session) withoutEphemeral(args tofu.Args) (kept tofu.Args) {
	for _, arg := range args.Parse() {
		name, _, _ := strings.Cut(arg.Value, "=")
		if variable := s.root().Find("variable", name); arg.Name != "var" || variable == nil || !variable.Flag("ephemeral") {
			kept = append(kept, arg.Words...)
		}
	}
	return kept
}

// label names a file for the user, who knows nothing of the copy in which tofu runs.
func (s *Session) label(root, path string) string {
	if s.WorkDir != s.Config.Dir && fsutil.Within(s.Config.CopyDir(), path) {
		return fsutil.Rel(s.Config.CopyDir(), path) + " in the source"
	}
	if !fsutil.Within(root, path) {
		return filepath.Base(path)
	}
	return fsutil.Rel(root, path)
}

func (s *Session) codeFiles() []string {
	files := slices.Clone(s.Config.Reads.Files)
	for _, m := range s.Code.Modules {
		for _, file := range m.Files {
			files = append(files, file.Path)
		}
	}
	slices.Sort(files)
	return slices.Compact(files)
}

func (s *Session) hashCode(b *plan.Basis, root string) {
	for _, path := range s.codeFiles() {
		if content, err := os.ReadFile(path); err == nil && !slices.Contains(s.dir.Generated, path) {
			b.Code[s.label(root, path)] += b.Salt.Hash(string(content))
		}
	}
	s.hashFiles(b, b.Read, root, []string{filepath.Join(s.WorkDir, tofu.LockFile)})
	b.Found = map[string][]string{}
	for _, read := range s.filesReadByCode(root) {
		into := b.Read
		if read.Extent == module.Glob {
			into = b.Code // What fileset no longer finds is a change too.
		}
		// The path may be made from a secret.
		key := b.Salt.Hash(s.label(root, read.Path) + "\x00" + read.Pattern)
		b.Found[key] = s.hashFiles(b, into, root, read.files)
	}
	s.noteEvaluated(b, root)
}

func (s *Session) noteEvaluated(b *plan.Basis, root string) {
	b.Partial = len(s.deps.madeUp)+len(s.Config.Unknowns) > 0 || hasUnknownInput(s.Config)
	b.Evaluated = map[string][]string{}
	note := func(sought string, found ...string) {
		key := b.Salt.Hash(s.label(root, sought) + "\x00evaluated")
		names := b.Evaluated[key]
		for _, path := range found {
			if name := s.label(root, path); b.Has(name) {
				names = append(names, name)
			}
		}
		b.Evaluated[key] = names
	}
	files := s.Config.Reads.Files
	for _, path := range files {
		note(path, path)
	}
	for _, pattern := range s.Config.Reads.Globs {
		// One that ends in ** may only stand for a path that is not known.
		if !strings.HasSuffix(pattern, "**") {
			note(pattern, slices.DeleteFunc(slices.Clone(files), func(path string) bool { return !doublestar.PathMatchUnvalidated(pattern, path) })...)
		}
	}
}

// hashFiles returns the names of the files that are there.
func (s *Session) hashFiles(b *plan.Basis, into map[string]string, root string, paths []string) (names []string) {
	for _, path := range paths {
		if content, err := os.ReadFile(path); err == nil && !slices.Contains(s.dir.Generated, path) {
			name := s.label(root, path)
			into[name], names = b.Salt.Hash(string(content)), append(names, name)
		}
	}
	return names
}

// stamps tell which files of a basis a hook has touched. It may keep either a file's time or its content.
func (s *Session) stamps() map[string]string {
	root, stamps := s.checkout(), map[string]string{}
	for _, path := range s.filesOfBasis() {
		content, readErr := os.ReadFile(path)
		if info, err := os.Stat(path); err == nil && readErr == nil {
			stamps[s.label(root, path)] = fmt.Sprint(info.ModTime().UnixNano(), sha256.Sum256(content))
		}
	}
	return stamps
}

func (s *Session) filesOfBasis() []string {
	configured, _ := s.configuredArgs(s.req.Command)
	paths := slices.Concat(s.codeFiles(), s.varFiles(slices.Concat(configured, s.req.Args)), []string{filepath.Join(s.WorkDir, tofu.LockFile)})
	for _, read := range s.filesReadByCode(s.checkout()) {
		paths = append(paths, read.files...)
	}
	return paths
}

// codeRead is a path or pattern in the code, with the files that it stands for.
type codeRead struct {
	module.Read
	files []string
}

// filesReadByCode lists what functions read, and local charts. Any other path that a resource
// names may as well be one that it writes.
func (s *Session) filesReadByCode(top string) (found []codeRead) {
	reads, _ := module.Root{
		Module: s.root(), Load: s.engine.reader(s.Executable).Read, Top: top, Home: s.Config.Dir,
		Variable: s.variables().Lookup(s.root()),
	}.Reads()
	for _, read := range reads {
		switch {
		case read.Extent == module.OneFile:
			found = append(found, codeRead{read, []string{read.Path}})
		case read.Extent == module.Subtree && fsutil.Exists(filepath.Join(read.Path, "Chart.yaml")):
			found = append(found, codeRead{read, filesMatching(read.Path, "**")})
		case read.Extent == module.Glob:
			found = append(found, codeRead{read, filesMatching(read.Path, read.Pattern)})
		}
	}
	return found
}

// filesMatching leaves out what running a stack puts there.
func filesMatching(dir, pattern string) (paths []string) {
	matches, _ := doublestar.Glob(os.DirFS(dir), pattern, doublestar.WithFilesOnly())
	for _, match := range matches {
		if !workfile.IsLeftByRun(match) {
			paths = append(paths, filepath.Join(dir, match))
		}
	}
	return paths
}

func (s *Session) varFiles(args tofu.Args) []string {
	return module.Variables{Dir: s.WorkDir, Args: args}.Files()
}

func (s *Session) hashInputs(b *plan.Basis, root string, hash func(string) string) {
	extraEnv := s.extraEnv(s.req.Command)
	for _, variable := range s.root().All("variable") {
		name := variable.Name()
		if variable.Flag("ephemeral") {
			continue
		}
		if text, set := s.engine.options.Env["TF_VAR_"+name]; set {
			b.Given["TF_VAR_"+name] = hash(text)
		}
		if text, set := extraEnv["TF_VAR_"+name]; set {
			b.Inputs["TF_VAR_"+name+" in env_vars"] = hash(text)
		}
		if value, set := s.Config.Inputs[name]; set && value.IsWhollyKnown() {
			b.Inputs["input "+name] = hash(string(module.JSON(value)))
		} else if set {
			b.Inputs["input "+name] = ""
		}
	}
	for _, block := range s.Config.Generate {
		if !block.Disable {
			b.Inputs["the generated "+filepath.Base(block.Path)] = hash(block.Contents)
		}
	}
	configured, _ := s.configuredArgs(s.req.Command)
	for _, assignment := range s.withoutEphemeral(slices.Concat(configured, s.req.Args)).Values("var") {
		name, text, _ := strings.Cut(assignment, "=")
		b.Given["-var "+name] = hash(text)
	}
	s.hashFiles(b, b.Inputs, root, s.varFiles(configured))
	s.hashFiles(b, b.Given, root, s.varFiles(s.req.Args.WithPaths(func(path string) string { return s.findFile(path, false) })))
}
