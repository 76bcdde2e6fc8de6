package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/backend"
	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/state"
	"github.com/yuba/yuba/internal/store"
	"github.com/yuba/yuba/internal/tofu"
	"github.com/yuba/yuba/internal/workdir"
	"github.com/yuba/yuba/internal/workfile"
)

// view says how to look at a stack whose folder is not locked, copied or generated.
type view struct {
	req Request
	// scratch is the mirror of the file system in which req.Dir lies, or "".
	scratch string
	// code is the stack that gives the module, the selected workspace and init's record, if that is another.
	code *config.Stack
	// workspace, if set, is the one that hooks have selected.
	workspace string
	// static runs, fetches and asks nothing. With lookups it still asks AWS for identities, and decrypts files.
	static, lookups bool
	// noOutputs reads those of no dependency, and so waits for no other folder's lock.
	noOutputs bool
}

// Locate finds a stack's state from its files. It runs no hook and writes nothing in its folder.
func (e *Engine) Locate(ctx context.Context, req Request) (*store.Location, error) {
	return e.locate(ctx, view{req: req})
}

// LocateIn is Locate for a folder of the checkout, as an earlier commit had it.
func (e *Engine) LocateIn(ctx context.Context, rev *git.Revision, dir string) (*store.Location, error) {
	return e.locate(ctx, view{req: Request{Dir: rev.Path(dir)}, scratch: rev.Scratch})
}

// look evaluates as much as says where the state is, and reads the code as tofu will find it.
func (e *Engine) look(ctx context.Context, v view) (s *Session, code module.StackCode, err error) {
	req := Request{Dir: v.req.Dir, Command: "plan", Args: v.req.Args.Only("var", "var-file"), Stderr: v.req.Stderr, NoMocks: true, stateOnly: true}
	if v.static {
		host := e.StaticHost(req.Command, nil)
		if v.lookups {
			e.addCloud(&host)
		}
		stack, diags := e.load(ctx, req, host)
		if s = (&Session{engine: e, req: req, Config: stack}); stack == nil || diags.HasErrors() && stack.RemoteState == nil {
			return nil, code, diags
		}
	} else if v.noOutputs {
		s = &Session{engine: e, req: req, deps: e.dependencies(req, withoutOutputs)}
		if err := s.evaluate(ctx); err != nil {
			return nil, code, err
		}
	} else if s, err = e.evaluateBackend(ctx, req); err != nil {
		return nil, code, err
	}
	s.WorkDir = s.Config.WorkingDir()
	s.Executable, err = e.executable(s.Config)
	if err != nil && !v.static {
		return nil, code, err
	}
	read := *s.Config
	if v.code != nil {
		read.Dir, read.Terraform.Source = v.code.Dir, v.code.Terraform.Source
	}
	if root, subdir := config.SplitSource(read.Terraform.Source, read.Dir); read.Terraform.Source != "" && !filepath.IsAbs(root) && !v.static {
		fetched, err := e.sources.Fetch(ctx, root)
		if err != nil {
			return nil, code, problem(cannotFetch, err.Error()+". Check terraform.source.", &read.Terraform.SourceRange)
		}
		read.Terraform.Source = filepath.Join(fetched, subdir)
	}
	code, diags := e.reader(s.Executable).ReadStack(&read)
	if diags.HasErrors() && code.Backend() == nil {
		return nil, code, diags
	}
	return s, code, inOrder(ctx, s.gatherArguments, s.findFiles)
}

func (e *Engine) locate(ctx context.Context, v view) (*store.Location, error) {
	s, code, err := e.look(ctx, v)
	if err != nil {
		return nil, err
	}
	if v.workspace == "" && !v.static && s.selectsWorkspace() {
		return nil, errors.New("a hook selects its workspace, so yuba cannot tell which state is meant. Use TF_WORKSPACE instead")
	}
	maps.Copy(s.env, s.extraEnv("init"))
	if !v.static {
		if err := s.assumeRole(ctx); err != nil {
			return nil, err
		}
	}
	variables := s.variablesInPlace(code)
	found, err := s.readBackend(code.Module, variables)
	if given := s.Config.RemoteState; !found.Declared && given != nil {
		found = backend.Backend{}.With(given.Backend, given.Config)
	} else if !found.Declared && !v.static && unknownSetting(s.Config, "generate") != nil {
		return nil, errors.New("a generate block that may hold its backend waits for a dependency. Move the backend to remote_state")
	}
	stack := *s.Config
	if v.scratch != "" {
		real := func(text string) string { return strings.ReplaceAll(text, v.scratch, "") }
		stack.Dir, stack.DownloadDir, stack.Terraform.Source = real(stack.Dir), real(stack.DownloadDir), real(stack.Terraform.Source)
		found.Settings = mapStrings(found.Settings, real)
	}
	if v.scratch == "" && !v.static && !v.noOutputs {
		s.dir, s.backend = workdir.New(&stack), found
		err = errors.Join(err, s.RefuseUnsavedState())
	}
	home := cmp.Or(v.code, &stack)
	data := tofu.DataDirOf(home.WorkingDir(), s.env.With(workdir.New(home).DataDirEnv(s.env)))
	l := &store.Location{
		Backend: found.Completed(data.Backend()), Workspace: cmp.Or(v.workspace, data.Workspace(s.env)), Dir: home.WorkingDir(),
		Executable: s.Executable, Env: s.env, Encryption: store.EncryptionOf(code.Module, variables, s.env["TF_ENCRYPTION"]),
	}
	if !fsutil.IsDir(l.Dir) {
		l.Dir = home.Dir
	}
	return l, errors.Join(err, findLocalFiles(l, &stack))
}

func mapStrings(settings map[string]cty.Value, change func(string) string) map[string]cty.Value {
	changed, _ := cty.Transform(cty.ObjectVal(settings), func(_ cty.Path, value cty.Value) (cty.Value, error) {
		if value, _ = value.Unmark(); value.Type() == cty.String && value.IsKnown() && !value.IsNull() {
			return cty.StringVal(change(value.AsString())), nil
		}
		return value, nil
	})
	return changed.AsValueMap()
}

// findLocalFiles looks for a local state in each folder where the stack may have run.
func findLocalFiles(l *store.Location, stack *config.Stack) error {
	path := l.Backend.LocalPath(nil, l.Workspace)
	if path == "" {
		return nil
	}
	var first []byte
	for _, dir := range workdir.New(stack).Folders(l.Backend) {
		file := fsutil.Real(fsutil.Abs(dir, path))
		if content, _ := fsutil.ReadRegular(file, tofu.MaxFileBytes); len(content) > 0 && !slices.Contains(l.Files, file) {
			if l.Files = append(l.Files, file); first == nil {
				first = content
			} else if !workdir.StatesAgree(first, content) {
				return fmt.Errorf("its local states %s and %s disagree. Move the outdated one out of the checkout", l.Files[0], file)
			}
		}
	}
	if l.Files == nil {
		l.Files = []string{fsutil.Real(fsutil.Abs(stack.WorkingDir(), path))}
	}
	return nil
}

// locateAsIfAt finds the state that the files of the stack in v would have in another folder.
func (e *Engine) locateAsIfAt(ctx context.Context, v view, former string) (*store.Location, error) {
	present, _, err := e.look(ctx, v)
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	// A parent that is gone, or holds no settings any more, is taken to have moved along.
	for from, to := v.req.Dir, former; from == v.req.Dir || !fsutil.Within(to, v.req.Dir) && !fsutil.Within(from, former); from, to = filepath.Dir(from), filepath.Dir(to) {
		entries, _ := os.ReadDir(from)
		for _, entry := range entries {
			if name := entry.Name(); !workfile.IsLeftByRun(name) && (from == v.req.Dir || !fsutil.Exists(filepath.Join(to, name))) {
				if content, err := fsutil.ReadRegular(filepath.Join(from, name), maxSettingsBytes); err == nil && !fsutil.IsDir(filepath.Join(to, name)) {
					files[filepath.Join(to, name)] = content
				}
			}
		}
	}
	scratch, err := e.scratchDir("former-")
	if err == nil {
		err = fsutil.Mirror(scratch, files)
	}
	if err != nil {
		return nil, err
	}
	v.req.Dir, v.scratch, v.code = filepath.Join(scratch, former), scratch, present.Config
	l, err := e.locate(ctx, v)
	if err != nil {
		return nil, fmt.Errorf("the destination's files do not say where the state was (%s). Add a from_state block", strings.ReplaceAll(err.Error(), scratch, ""))
	}
	return l, nil
}

const maxSettingsBytes = 8 << 20

// scratchDir is a private folder that lasts as long as the engine.
func (e *Engine) scratchDir(prefix string) (string, error) {
	dir, err := e.tempDir()
	if err != nil {
		return "", err
	}
	return os.MkdirTemp(dir, prefix)
}

// Location is that of the state which the session uses.
func (s *Session) Location() (*store.Location, error) {
	return s.locationIn(s.backend.Initialised(s.dataDir().Backend()))
}

func (s *Session) locationIn(b backend.Backend) (*store.Location, error) {
	l := &store.Location{
		Backend: b, Workspace: s.dataDir().Workspace(s.env), Dir: s.WorkDir,
		Executable: s.Executable, Env: s.env.With(nil), Encryption: store.EncryptionOf(s.root(), s.variables(), s.env["TF_ENCRYPTION"]),
	}
	return l, findLocalFiles(l, s.Config)
}

// Store opens a location. Close it.
func (e *Engine) Store(l *store.Location) *store.Store {
	return &store.Store{Location: l, Supervise: e.proxy().Run, Secrets: e.Secrets}
}

// ReadState gives nil if there is no state at the location.
func (e *Engine) ReadState(ctx context.Context, l *store.Location) (*state.State, error) {
	opened := e.Store(l)
	defer opened.Close()
	read, err := opened.Read(ctx)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", l, err)
	}
	return read, nil
}

// isStack reports whether a folder has more than what a run has left there.
func (e *Engine) isStack(dir string) bool {
	if e.ConfigFile(dir) != "" {
		return true
	}
	code, _ := e.tofuCode.Read(dir)
	return code != nil && len(code.All("resource"))+len(code.All("module"))+len(code.All("output")) > 0
}
