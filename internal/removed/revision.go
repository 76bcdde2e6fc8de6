package removed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/project"
	"github.com/yuba/yuba/internal/run"
	"github.com/yuba/yuba/internal/stackfile"
	"github.com/yuba/yuba/internal/workfile"
)

// revision is the project at an earlier commit. Its files last as long as the process, for error messages to quote.
type revision struct {
	*git.Revision
	project *project.Project
}

func (f *Finder) checkout(ctx context.Context, commit string) (*revision, error) {
	if rev := f.revisions[commit]; rev != nil {
		return rev, nil
	}
	files, err := f.repo.Checkout(ctx, commit)
	if err != nil {
		return nil, err
	}
	if err := f.readMoves(); err != nil {
		return nil, err
	}
	e, root := f.Engine, files.Path(f.Project.Root)
	e.UseRevision(files, f.present)
	if !fsutil.Within(files.Top, fsutil.Real(root)) {
		return &revision{files, &project.Project{}}, nil // Git ignores the folder.
	}
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	hostFor := func(dir string) (config.Host, error) {
		if f.RunsCode {
			return e.SignedInHost(ctx, engine.Request{Dir: dir, Command: "plan"})
		}
		return e.StaticHost("plan", nil), nil
	}
	// Without its commands, a stack file may well fail.
	_, err = stackfile.Generator{Fetch: e.FetchSource, Failed: func(string, error) bool { return !f.RunsCode }, Evaluate: func(ctx context.Context, path string) (*config.StackFile, error) {
		host, err := hostFor(filepath.Dir(path))
		if err != nil {
			return &config.StackFile{}, err
		}
		return e.EvaluateStackFile(ctx, path, host)
	}}.Generate(ctx, root)
	if err != nil {
		return nil, fmt.Errorf("generating the stacks of commit %s: %w", git.Short(commit), err)
	}
	found, err := project.Finder{Loader: e.Loader, HostFor: hostFor, ConfigFile: e.ConfigFile}.Discover(ctx, root)
	if err == nil {
		f.revisions[commit] = &revision{files, found}
	}
	return f.revisions[commit], err
}

// present gives the stack of the checkout that has a folder's state now, or "".
func (f *Finder) present(dir string) string {
	if now, moved := f.moves.MovedTo(fsutil.Rel(f.repo.Root, dir)); moved && f.Engine.ConfigFile(dir) == "" {
		dir = filepath.Join(f.repo.Root, now)
	}
	if f.Engine.ConfigFile(dir) == "" && !isRoot(dir) {
		return ""
	}
	return dir
}

// goneSince gives the wanted stacks that a commit has, and the checkout lacks.
func (f *Finder) goneSince(ctx context.Context, commit string, wanted func(dir string) bool) (gone []*Stack, err error) {
	rev, err := f.checkout(ctx, commit)
	if err != nil {
		return nil, err
	}
	dependents := rev.project.Graph().Reverse()
	for _, then := range rev.project.Inside() {
		dir, old := rev.Back(then), rev.project.Stacks[then]
		if old.File == "" || f.Project.Stacks[dir] != nil || !wanted(dir) {
			continue
		}
		stack := &Stack{Removed: run.Removed{Dir: dir, Commit: commit, Code: then}, revision: rev}
		stack.config, _ = f.Engine.Loader.Evaluate(ctx, old.File, f.Engine.StaticHost("plan", nil))
		if stack.config == nil {
			stack.config = &config.Stack{}
		}
		if stack.place, err = f.placeIn(ctx, rev, then); err != nil {
			return nil, err
		}
		now := func(dirs []string) (dirsNow []string) {
			for _, then := range dirs {
				dirsNow = append(dirsNow, cmp.Or(f.present(rev.Back(then)), rev.Back(then)))
			}
			return dirsNow
		}
		stack.Needs, stack.Dependents = now(old.Needs), now(dependents[then])
		for _, need := range old.Needs {
			if f.Destroys && f.present(rev.Back(need)) == "" { // Its outputs are read from the revision.
				if _, err := f.placeIn(ctx, rev, need); err != nil {
					return nil, err
				}
			}
		}
		gone = append(gone, stack)
	}
	return gone, nil
}

// placeIn finds the state of a revision's stack, and makes a local one the file that the checkout has.
func (f *Finder) placeIn(ctx context.Context, rev *revision, then string) (p placed, err error) {
	l, unknown := f.Engine.Place(ctx, then, f.RunsCode)
	if p.dir = then; unknown == nil {
		p.Location = l
	}
	if !f.RunsCode || !fsutil.Within(rev.Top, then) {
		return p, nil
	}
	files := slices.Concat(filesBelow(rev.Back(then), workfile.HasStateName), filesBelow(then, workfile.HasStateName))
	if p.Location != nil {
		files = append(files, p.Files...)
	}
	for _, file := range files {
		if file = rev.Back(file); fsutil.Exists(file) || fsutil.Exists(rev.Path(file)) {
			err = errors.Join(err, rev.Share(file))
		}
	}
	return p, err
}

// filesBelow leaves out the folders that hold no state in use.
func filesBelow(dir string, wanted func(path string) bool) (files []string) {
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
		case entry.IsDir() && slices.Contains([]string{".git", "node_modules", workfile.DataDir, workfile.PrivateDir}, entry.Name()):
			return fs.SkipDir
		case entry.Type().IsRegular() && wanted(path):
			files = append(files, path)
		}
		return nil
	})
	return files
}
