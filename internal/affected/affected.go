// Package affected finds the stacks that a change to the files affects.
package affected

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/dag"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/project"
)

// Project is the stacks at and below a folder of a git checkout.
type Project struct {
	// Dir is absolute, with links resolved.
	Dir string
	// Host gives the environment, for git too, and the flags. Its functions, which may be nil, serve
	// only to link the stacks.
	Host config.Host
	// ConfigFile is as in project.Finder.
	ConfigFile func(dir string) string
	// Fetch gives the folder of a stack file's source. Nil allows only local ones.
	Fetch func(ctx context.Context, root string) (string, error)
	// StateVersion, if set, lets SinceApplied notice an apply that is not on record.
	StateVersion func(ctx context.Context, dir string) string
	// Found may hold the stacks on disk, if the caller has found them already.
	Found *project.Project
	// Terraform says that the executable ignores .tofu files.
	Terraform bool
}

// Range is the two sides of a comparison.
type Range struct {
	Base string
	// Head is empty for the files on disk, uncommitted and untracked ones included.
	Head string
	// Direct compares with Base itself, not with its merge base, and so needs no history.
	Direct bool
}

// Status says why a stack is selected.
type Status string

// The values of Status.
const (
	Changed    Status = "changed"
	Deleted    Status = "deleted"
	Unreadable Status = "unreadable"
	Dependent  Status = "dependent"
	// Pending is for a stack that its record of applies selects, whether or not its files changed.
	Pending Status = "pending"
)

// Stack is a selected stack.
type Stack struct {
	// Dir is its folder in the checkout, and Path the same from the project's folder.
	Dir     string   `json:"-"`
	Path    string   `json:"path"`
	Status  Status   `json:"status"`
	Reasons []Reason `json:"reasons"`
	// Note gives a reason that is no changed file.
	Note string `json:"note,omitempty"`
	// Commit has a stack that is deleted, and MovedTo is where moves.hcl says that it went.
	Commit  string `json:"-"`
	MovedTo string `json:"moved_to,omitempty"`
}

// Result is the answer to what changed.
type Result struct {
	// Base and Head are the commits that were compared. Head is empty for the files on disk.
	Base string `json:"base,omitempty"`
	Head string `json:"head,omitempty"`
	// Stacks are in run order, and the deleted ones last.
	Stacks []Stack `json:"stacks"`

	// NotOnDisk says that files which git tracks differ from those of Head.
	NotOnDisk bool `json:"-"`
	// StatesAreRead is for the caller to set, if it tells what deleted stacks have left behind.
	StatesAreRead bool `json:"-"`

	// order and needs cover all stacks, by Path.
	order    []string
	needs    dag.Graph[string]
	dir      string
	warnings []string
}

// Changed lists the stacks whose own code or files differ between two revisions.
func (p Project) Changed(ctx context.Context, between Range) (*Result, error) {
	repo, err := git.Open(ctx, p.Dir, p.Host.Env)
	if err != nil {
		return nil, err
	}
	base, head, err := between.commits(ctx, repo)
	if err != nil {
		return nil, err
	}
	diff, err := repo.Diff(ctx, base, head)
	if err != nil {
		return nil, err
	}
	newer, err := p.open(ctx, repo, head)
	if err != nil {
		return nil, err
	}
	defer newer.close()
	if newer.ungenerated != nil {
		return nil, newer.ungenerated
	}
	changes, err := p.compare(ctx, repo, newer, base, diff)
	if err != nil {
		return nil, err
	}
	deleted := newer.buryAll(changes.older, base)
	result, err := newer.choose(ctx, func(f *footprint) Stack { return Stack{Status: Changed, Reasons: newer.reasons(f, changes)} })
	if err != nil {
		return nil, err
	}
	result.Base, result.Head, result.Stacks = base, head, append(result.Stacks, deleted...)
	result.NotOnDisk = newer.notOnDisk
	return result, nil
}

func (r Range) commits(ctx context.Context, repo *git.Repo) (base, head string, err error) {
	if r.Head != "" {
		if head, err = repo.Commit(ctx, r.Head); err != nil {
			return "", "", err
		}
	}
	if r.Direct {
		base, err = repo.Commit(ctx, r.Base)
	} else {
		base, err = repo.MergeBase(ctx, r.Base, cmp.Or(r.Head, "HEAD"))
	}
	return base, head, err
}

// compare lays a diff over the tree. It also reads the older revision, if only that can tell which
// stacks are gone, or which blocks of a stack file are as they were.
func (p Project) compare(ctx context.Context, repo *git.Repo, t *tree, base string, diff []git.Change) (*changeSet, error) {
	changes := newChangeSet(t.links, diff)
	if err := changes.noteMoves(ctx, repo, base); err != nil {
		return nil, err
	}
	mayRemoveStack := func(path string) bool {
		name, status := filepath.Base(path), changes.byPath[path].Status
		// A link or submodule that held stacks has no extension.
		mayBeStack := strings.TrimSuffix(name, ".json") == config.FileName || filepath.Ext(name) == ""
		return fsutil.Within(t.dir, path) && (status == git.Deleted && mayBeStack || name == config.StackFileName)
	}
	if !slices.ContainsFunc(changes.paths, mayRemoveStack) && !t.stackFilesChanged(changes) {
		return changes, nil
	}
	older, err := p.export(ctx, repo, base)
	if err != nil {
		return nil, err
	}
	older.close() // All that is wanted of it has been read.
	changes.older = older
	return changes, nil
}

// AddDependents also selects all that is downstream of the selected stacks.
func (r *Result) AddDependents() {
	selected, deleted := map[string]Stack{}, []Stack{}
	for _, stack := range r.Stacks {
		if selected[stack.Path] = stack; stack.Status == Deleted {
			deleted = append(deleted, stack)
		}
	}
	graph := maps.Clone(r.needs)
	for _, stack := range deleted {
		graph[stack.Path] = nil
	}
	reached := graph.Reverse().Reachable(slices.Collect(maps.Keys(selected))...)
	r.Stacks = r.Stacks[:0]
	for _, path := range r.order {
		if stack, own := selected[path]; own {
			r.Stacks = append(r.Stacks, stack)
		} else if reached[path] {
			causes := slices.DeleteFunc(slices.Clone(r.needs[path]), func(need string) bool { return !reached[need] })
			r.Stacks = append(r.Stacks, Stack{Dir: filepath.Join(r.dir, path), Path: path, Status: Dependent, Reasons: []Reason{}, Note: "depends on " + strings.Join(causes, ", ")})
		}
	}
	r.Stacks = append(r.Stacks, deleted...)
}

// Warnings are what the user must hear, whatever is done with the stacks.
func (r *Result) Warnings() []string {
	warnings := slices.Clone(r.warnings)
	for _, stack := range r.Stacks {
		switch {
		case stack.Status == Deleted && stack.MovedTo == "" && !r.StatesAreRead:
			warnings = append(warnings, stack.Path+" was deleted or renamed, and its state is left behind. `yuba plan` with the same range tells whether that holds resources.")
		case stack.Status == Unreadable:
			warnings = append(warnings, stack.Path+" is selected because it "+stack.Note)
		}
	}
	return warnings
}

// Print writes one path a line, and with why the chain from each file to its stack.
func (r *Result) Print(to io.Writer, why bool) error {
	var out strings.Builder
	for _, stack := range r.Stacks {
		out.WriteString(stack.Path + "\n")
		if !why {
			continue
		}
		if stack.Note != "" {
			out.WriteString("  " + stack.Note + "\n")
		}
		for _, reason := range stack.Reasons {
			fmt.Fprintf(&out, "  %s (%s)\n", reason.File, reason.Change)
			for _, link := range reason.Chain {
				out.WriteString("    -> " + link + "\n")
			}
		}
	}
	_, err := io.WriteString(to, out.String())
	return err
}
