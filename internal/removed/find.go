// Package removed finds the stacks that have left the code while their states hold resources, and the states that no stack owns.
package removed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/yuba/yuba/internal/cache"
	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/project"
	"github.com/yuba/yuba/internal/run"
)

// A plan that nobody asked about removed stacks looks through this many commits, and checks out this many of them.
const (
	recentCommits   = 20
	recentRevisions = 5
	// settledFor is how long it goes on believing that a commit's stacks left nothing.
	settledFor = 24 * time.Hour
)

// Finder answers one command's questions.
type Finder struct {
	Engine *engine.Engine
	Env    proc.Env
	// Project is the stacks at and below the working folder, and Whole gives those of the repository.
	Project *project.Project
	Whole   func(context.Context) (*project.Project, error)
	// RunsCode lets the code of earlier commits run: its commands and hooks, and tofu. Without it, that code is only read.
	RunsCode bool
	// Destroys says that what is found may be destroyed, so every state that could share its objects is read.
	Destroys bool
	// Thorough lets the sources of the checkout's stacks be fetched, in case they have a backend block.
	Thorough bool
	// Flags spells the flags that change how files are read.
	Flags string

	repo      *git.Repo
	moves     *moves.File
	revisions map[string]*revision
	owners    *owners
}

// Stack is a stack that an earlier commit has, and the checkout lacks.
type Stack struct {
	run.Removed
	revision *revision
	place    placed
	config   *config.Stack
}

// Config is the stack's configuration, with the paths of the checkout.
func (s *Stack) Config() *config.Stack {
	stack := *s.config
	stack.Reads.Files = nil
	for _, file := range s.config.Reads.Files {
		stack.Reads.Files = append(stack.Reads.Files, s.revision.Back(file))
	}
	stack.Terraform.Source = s.revision.Back(stack.Terraform.Source)
	return &stack
}

var errSparse = errors.New("a sparse checkout cannot tell a removed stack from one that is not checked out. Run `git sparse-checkout disable`")

func (f *Finder) open(ctx context.Context) (err error) {
	if f.repo == nil {
		f.revisions = map[string]*revision{}
		f.repo, err = git.Open(ctx, f.Project.Root, f.Env)
	}
	return err
}

func (f *Finder) readMoves() (err error) {
	if f.moves == nil {
		f.moves, err = moves.Read(cmp.Or(moves.RootOf(f.Project.Root), f.Project.Root))
	}
	return err
}

// Recent gives the stacks that left in the last few commits, or in uncommitted work, and have left resources behind.
// Admit narrows them before any state is read.
func (f *Finder) Recent(ctx context.Context, admit func([]*Stack) []*Stack) (found []*Stack, err error) {
	if fsutil.RepoRoot(f.Project.Root) == "" || f.open(ctx) != nil {
		return nil, nil //nolint:nilerr // Without git, nothing remembers them.
	}
	commits, err := f.commitsBeforeRemovals(ctx, recentCommits, "")
	if len(commits) == 0 || err != nil || f.repo.Sparse(ctx) {
		return nil, err
	}
	if !f.RunsCode {
		commits = commits[:min(len(commits), recentRevisions)]
	}
	seen := map[string]bool{}
	for _, commit := range commits {
		var settled struct {
			At   time.Time
			Dirs []string
		}
		key := f.cacheKey(commit)
		if f.RunsCode || !f.Engine.Cache().Load(cache.Removed, key, &settled) || time.Since(settled.At) > settledFor {
			gone, err := f.goneSince(ctx, commit, func(dir string) bool { return !seen[dir] })
			if err != nil {
				return found, err
			}
			admitted := admit(gone)
			left, err := f.withResources(ctx, admitted)
			if found, settled.At, settled.Dirs = append(found, left...), time.Now(), nil; err != nil {
				return found, err
			}
			for _, stack := range gone {
				settled.Dirs = append(settled.Dirs, stack.Dir)
			}
			if len(left) == 0 && len(admitted) == len(gone) && ctx.Err() == nil {
				f.Engine.Cache().Save(cache.Removed, key, settled)
			}
		}
		for _, dir := range settled.Dirs {
			seen[dir] = true
		}
	}
	return found, nil
}

func (f *Finder) cacheKey(commit string) string {
	env := maps.Clone(f.Env)
	delete(env, "OLDPWD")
	delete(env, "_")
	text, _ := os.ReadFile(filepath.Join(f.repo.Root, moves.FileName))
	return cache.Key(append(f.Project.Inside(), commit, f.Project.Root, f.Flags, fmt.Sprint(env), string(text))...)
}

// Deleted gives those of some stacks that have left resources behind. Each is given with a commit that has it,
// and is taken from the last one that does.
func (f *Finder) Deleted(ctx context.Context, bases map[string]string, admit func([]*Stack) []*Stack) (found []*Stack, err error) {
	if len(bases) == 0 {
		return nil, nil
	}
	if err := f.open(ctx); err != nil {
		return nil, err
	}
	if f.repo.Sparse(ctx) {
		return nil, errSparse
	}
	sought := maps.Clone(bases)
	for _, base := range slices.Compact(slices.Sorted(maps.Values(bases))) {
		commits, err := f.commitsBeforeRemovals(ctx, 0, base)
		for _, commit := range append(commits, base) {
			if err != nil || !slices.Contains(slices.Collect(maps.Values(sought)), base) {
				break
			}
			var gone []*Stack
			gone, err = f.goneSince(ctx, commit, func(dir string) bool { return sought[dir] == base })
			for _, stack := range gone {
				found = append(found, stack)
				delete(sought, stack.Dir)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return f.withResources(ctx, admit(found))
}

// At gives the stacks that a saved plan destroys, each from the commit that is given for it.
func (f *Finder) At(ctx context.Context, commits map[string]string, admit func([]*Stack) []*Stack) (found []*Stack, err error) {
	for _, dir := range slices.Sorted(maps.Keys(commits)) {
		if err := f.open(ctx); err != nil {
			return nil, err
		}
		commit, err := f.repo.Commit(ctx, commits[dir])
		if err != nil {
			return nil, fmt.Errorf("the saved plan destroys %s, with the code of an earlier commit: %w", f.name(dir), err)
		}
		gone, err := f.goneSince(ctx, commit, func(other string) bool { return other == dir })
		if err != nil {
			return nil, err
		}
		found = append(found, gone...)
	}
	if len(found) > 0 && f.repo.Sparse(ctx) {
		return nil, errSparse
	}
	return f.withResources(ctx, admit(found))
}

// removals lists, newest first, the steps that may have removed a stack.
func (f *Finder) removals(ctx context.Context, limit int, since string) ([]git.Step, error) {
	steps, err := f.repo.History(ctx, limit, since, config.FileName, config.FileName+".json", config.StackFileName)
	return slices.DeleteFunc(steps, func(step git.Step) bool {
		return !slices.ContainsFunc(step.Changes, func(change git.Change) bool { return f.mayRemove(ctx, step.Before, change) })
	}), err
}

func (f *Finder) commitsBeforeRemovals(ctx context.Context, limit int, since string) (commits []string, err error) {
	steps, err := f.removals(ctx, limit, since)
	for _, step := range steps {
		commits = append(commits, step.Before)
	}
	return commits, err
}

func (f *Finder) mayRemove(ctx context.Context, before string, change git.Change) bool {
	path := filepath.Join(f.repo.Root, change.Path)
	if filepath.Base(path) != config.StackFileName {
		return change.Status == git.Deleted && fsutil.Within(f.Project.Root, path) && f.Project.Stacks[filepath.Dir(path)] == nil
	}
	if change.Status == git.Added {
		return false
	}
	older, _ := f.repo.ReadFile(ctx, before, change.Path)
	newer, _ := os.ReadFile(path)
	return mayHaveLostUnits(older, newer)
}

func (f *Finder) name(dir string) string { return fsutil.Rel(f.Project.Root, dir) }
