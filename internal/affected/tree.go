package affected

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/dag"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/project"
)

// tree is the project at one revision, in the checkout or in a scratch folder.
type tree struct {
	*surveyor
	links *links
	// dir is the project's folder in this tree, and checkout the same folder in the user's.
	dir, checkout string
	scratch       string
	notOnDisk     bool
	// stacks is keyed by folder. A deleted stack is there, as nil.
	stacks map[string]*project.Stack
	// components are keyed by folder. If generating them failed, ungenerated says why.
	components     map[string]*component
	ungenerated    error
	stackFileReads []module.Read
	// order and needs spell stacks from dir.
	order []string
	needs dag.Graph[string]
}

// open reads a revision in place if the files on disk are that revision's.
func (p Project) open(ctx context.Context, repo *git.Repo, commit string) (*tree, error) {
	if commit != git.WorkingTree {
		differences, err := repo.Diff(ctx, commit, git.WorkingTree)
		if err != nil {
			return nil, err
		}
		if len(differences) > 0 {
			t, err := p.export(ctx, repo, commit)
			if err == nil {
				t.notOnDisk = slices.ContainsFunc(differences, func(c git.Change) bool { return c.Status != git.Untracked })
			}
			return t, err
		}
	}
	return p.read(ctx, repo, repo.Root)
}

func (p Project) export(ctx context.Context, repo *git.Repo, commit string) (t *tree, err error) {
	scratch, err := fsutil.TempDir("revision-")
	if err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			os.RemoveAll(scratch)
		}
	}()
	// Configurations find the top by its .git, and may use its name.
	top := filepath.Join(fsutil.Real(scratch), filepath.Base(repo.Root))
	for _, dir := range []string{".git", fsutil.Rel(repo.Root, p.Dir)} {
		if err := os.MkdirAll(filepath.Join(top, dir), 0o700); err != nil {
			return nil, err
		}
	}
	if err := repo.Export(ctx, commit, top); err != nil {
		return nil, err
	}
	if t, err = p.read(ctx, repo, top); err == nil {
		t.scratch = scratch
	}
	return t, err
}

func (t *tree) close() {
	if t.scratch != "" {
		os.RemoveAll(t.scratch)
	}
}

func (p Project) read(ctx context.Context, repo *git.Repo, top string) (*tree, error) {
	if slices.Contains(strings.Split(fsutil.Rel(repo.Root, p.Dir), "/"), config.GeneratedDirName) {
		return nil, fmt.Errorf("what changed cannot be told inside %s, whose files are copies. Run yuba from the folder that holds it, or above", config.GeneratedDirName)
	}
	static := p.Host
	static.Outputs, static.RunCmd, static.Decrypt, static.AWS = nil, nil, nil, nil
	t := &tree{
		surveyor: &surveyor{top: top, host: static, loader: config.NewLoader(), reader: &module.Reader{Terraform: p.Terraform}},
		links:    &links{top: top}, dir: filepath.Join(top, fsutil.Rel(repo.Root, p.Dir)), checkout: p.Dir,
		stacks: map[string]*project.Stack{}, needs: dag.Graph[string]{}, components: map[string]*component{},
	}
	t.ungenerated = p.generate(ctx, t)
	found := p.Found
	if found == nil || top != repo.Root {
		var err error
		if found, err = (project.Finder{Loader: config.NewLoader(), Host: p.Host, ConfigFile: p.ConfigFile}).Discover(ctx, t.dir); err != nil {
			return nil, err
		}
	}
	for _, dir := range found.Inside() {
		t.stacks[dir] = found.Stacks[dir]
	}
	for dir, stack := range found.Stacks {
		t.needs[t.spell(dir)] = nil
		for _, need := range stack.Needs {
			t.needs[t.spell(dir)] = append(t.needs[t.spell(dir)], t.spell(need))
		}
	}
	order, err := found.Graph().Order()
	if err != nil {
		order = found.Inside() // A cycle stops a run, but what changed can still be told.
	}
	for _, dir := range order {
		if t.stacks[dir] != nil {
			t.order = append(t.order, t.spell(dir))
		}
	}
	return t, nil
}

func (t *tree) spell(path string) string { return fsutil.Rel(t.dir, path) }

// owner is the innermost stack whose folder holds a path.
func (t *tree) owner(path string) string {
	for ; len(path) >= len(t.dir); path = filepath.Dir(path) {
		if _, isStack := t.stacks[path]; isStack {
			return path
		}
	}
	return ""
}

// buryAll lists the stacks that only the older tree has, which may be nil.
func (t *tree) buryAll(older *tree, commit string) (gone []Stack) {
	if older == nil {
		return nil
	}
	for _, path := range older.order {
		if _, remains := t.needs[path]; !remains && older.stacks[filepath.Join(older.dir, path)].File != "" {
			gone = append(gone, t.bury(path, commit))
		}
	}
	return gone
}

// bury notes a stack that is gone, so that its files do not count for a stack around it.
func (t *tree) bury(path, commit string) Stack {
	t.stacks[filepath.Join(t.dir, path)] = nil
	stack := Stack{Dir: filepath.Join(t.checkout, path), Path: path, Status: Deleted, Reasons: []Reason{}, Note: "was deleted or renamed", Commit: commit}
	if file, err := moves.Read(t.top); err == nil { // A run reports a fault in it.
		if now, moved := file.MovedTo(fsutil.Rel(t.top, filepath.Join(t.dir, path))); moved {
			stack.MovedTo = t.spell(filepath.Join(t.top, now))
			stack.Note = "has moved to " + stack.MovedTo
		}
	}
	return stack
}

// choose reads every stack, and keeps those for which judge gives a reason or a note. It calls
// judge concurrently, and keeps no footprint.
func (t *tree) choose(ctx context.Context, judge func(*footprint) Stack) (*Result, error) {
	verdicts := make([]Stack, len(t.order))
	// A goroutine for each stack would grow a new call stack for the parser each time.
	var workers sync.WaitGroup
	var taken atomic.Int64
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := int(taken.Add(1)) - 1; i < len(t.order) && ctx.Err() == nil; i = int(taken.Add(1)) - 1 {
				verdicts[i] = t.examine(ctx, t.order[i], judge)
			}
		})
	}
	workers.Wait()
	verdicts = slices.DeleteFunc(verdicts, func(s Stack) bool { return len(s.Reasons) == 0 && s.Note == "" })
	return &Result{Stacks: verdicts, order: t.order, needs: t.needs, dir: t.checkout}, ctx.Err()
}

func (t *tree) examine(ctx context.Context, path string, judge func(*footprint) Stack) (verdict Stack) {
	stack := t.stacks[filepath.Join(t.dir, path)]
	f := t.survey(ctx, stack.Dir, stack.File)
	f.diags = append(f.diags, stack.Problems...)
	verdict = judge(f)
	if f.diags.HasErrors() {
		verdict.Status, verdict.Note = Unreadable, "cannot be read in full: "+strings.ReplaceAll(f.problem(t.spell), t.dir+"/", "")
	}
	verdict.Dir, verdict.Path, verdict.Reasons = filepath.Join(t.checkout, path), path, append([]Reason{}, verdict.Reasons...)
	return verdict
}
