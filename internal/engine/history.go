package engine

import (
	"context"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/project"
	"github.com/yuba/yuba/internal/stackfile"
	"github.com/yuba/yuba/internal/state"
	"github.com/yuba/yuba/internal/store"
	"github.com/yuba/yuba/internal/tofu"
)

// How far back a stack with no state looks for one: commits that change code, and of those, the ones that change its own files.
const (
	historyDepth     = 200
	locationsToCheck = 10
)

// history is what a run has learnt of a repository's past. Its stacks take turns, and share the work.
type history struct {
	sync.Mutex
	engine *Engine
	root   string
	loaded bool
	repo   *git.Repo
	steps  []git.Step
	// cutShort says why steps may lack what matters.
	cutShort  error
	revisions map[string]*git.Revision
	units     map[string][]stackfile.Unit
	locations map[[2]string]*store.Location
	states    map[string]*state.State
	// owners has the folders of the repository's stacks, by the identity of their state.
	owners map[string][]string
	// leftFolders are those without code in which a stack has run. It is nil until they are looked for.
	leftFolders []string
}

// historyOf locks what it returns.
func (e *Engine) historyOf(root string) *history {
	entry, _ := e.histories.LoadOrStore(root, &history{
		engine: e, root: root, units: map[string][]stackfile.Unit{},
		revisions: map[string]*git.Revision{}, locations: map[[2]string]*store.Location{}, states: map[string]*state.State{},
	})
	h := entry.(*history)
	h.Lock()
	return h
}

func (h *history) load(ctx context.Context) (err error) {
	if h.loaded {
		return nil
	}
	// Without git or a first commit there is no past to look at.
	if h.repo, err = git.Open(ctx, h.root, h.engine.options.Env); err != nil {
		h.loaded, h.cutShort = true, err
		return context.Cause(ctx)
	}
	head, err := h.repo.Lookup(ctx, "HEAD")
	if h.loaded = err == nil && head == ""; head == "" {
		return err
	}
	uncommitted, err := h.repo.Diff(ctx, head, git.WorkingTree)
	if err != nil {
		return err
	}
	if h.repo.Shallow(ctx) {
		dir, err := h.engine.scratchDir("history-")
		if err != nil {
			return err
		}
		if deep, err := h.repo.Deepened(ctx, dir, historyDepth); err != nil {
			h.cutShort = fmt.Errorf("this clone is shallow, and its history cannot be fetched. %s", git.Unshallow)
		} else {
			h.repo = deep
		}
	}
	committed, err := h.repo.Steps(ctx, historyDepth, "*.hcl", "*.tf", "*.tofu", "*.json", "*.yaml", "*.yml", "*.tfvars", "*.tfbackend")
	h.steps, h.loaded = append([]git.Step{{Before: head, Changes: uncommitted}}, committed...), err == nil
	return err
}

func (h *history) revision(ctx context.Context, commit string) (rev *git.Revision, err error) {
	if rev = h.revisions[commit]; rev == nil {
		if rev, err = h.repo.Checkout(ctx, commit); err == nil {
			h.revisions[commit] = rev
			h.engine.onClose(rev.Close)
		}
	}
	return rev, err
}

// generate writes the stacks of a stack file in a revision, once. One that fails has none.
func (h *history) generate(ctx context.Context, home string) []stackfile.Unit {
	if _, done := h.units[home]; !done {
		e := h.engine
		result, err := stackfile.Generator{Fetch: e.FetchSource, Evaluate: func(ctx context.Context, path string) (*config.StackFile, error) {
			return e.EvaluateStackFile(ctx, path, e.StaticHost("plan", nil))
		}}.Generate(ctx, home)
		if h.units[home] = nil; err == nil {
			h.units[home] = result.Units
		}
	}
	return h.units[home]
}

// droppedUnits lists the generated stacks that the last changes to stack files have left out.
func (h *history) droppedUnits(ctx context.Context) (gone []earlierStack, err error) {
	looked := 0
	for _, step := range h.steps {
		for _, c := range step.Changes {
			home := filepath.Join(h.root, path.Dir(c.Path))
			// What a stack file elsewhere has yet to generate is not gone.
			ungenerated := fsutil.Exists(filepath.Join(home, config.StackFileName)) && !fsutil.Exists(filepath.Join(home, config.GeneratedDirName))
			if path.Base(c.Path) != config.StackFileName || c.Status == git.Added || c.Status == git.Untracked || ungenerated || looked == locationsToCheck {
				continue
			}
			rev, err := h.revision(ctx, step.Before)
			if looked++; err != nil {
				return nil, err
			}
			for _, unit := range h.generate(ctx, rev.Path(home)) {
				if dir := rev.Back(unit.Dir); !h.engine.isStack(dir) {
					gone = append(gone, earlierStack{step.Before, fsutil.Rel(h.root, dir)})
				}
			}
		}
	}
	return gone, nil
}

// locate gives nil if the commit has no such stack, or one that cannot be evaluated.
func (h *history) locate(ctx context.Context, commit, stack string) (l *store.Location, err error) {
	l, known := h.locations[[2]string{commit, stack}]
	if known {
		return l, nil
	}
	rev, err := h.revision(ctx, commit)
	if err != nil {
		return nil, err
	}
	if owner := stackfile.OwnerOf(rev.Path(filepath.Join(h.root, stack))); owner != "" {
		h.generate(ctx, owner)
	}
	if dir := filepath.Join(h.root, stack); h.engine.isStack(rev.Path(dir)) {
		if l, err = h.engine.LocateIn(ctx, rev, dir); err != nil || l.Check() != nil {
			l = nil
		} else if !fsutil.IsDir(l.Dir) {
			l.Dir = h.root
		}
	}
	h.locations[[2]string{commit, stack}] = l
	return l, context.Cause(ctx)
}

func (h *history) read(ctx context.Context, l *store.Location) (read *state.State, err error) {
	read, known := h.states[l.Identity()]
	if known {
		return read, nil
	}
	if read, err = h.engine.ReadState(ctx, l); tofu.LacksBucket(err) || err == nil {
		h.states[l.Identity()], err = read, nil
	}
	return read, err
}

// ownedBy names a stack other than dir that keeps its state at a location, or is "".
func (h *history) ownedBy(ctx context.Context, l *store.Location, dir string) string {
	if e := h.engine; h.owners == nil {
		h.owners = map[string][]string{}
		found, _ := project.Finder{Loader: e.Loader, Host: e.StaticHost("plan", nil), ConfigFile: e.ConfigFile}.Discover(ctx, h.root)
		for other := range stacksOf(found) {
			identity := e.Inspect(ctx, Request{Dir: other, Command: "plan"}, func(string) []string { return nil }).State
			h.owners[identity] = append(h.owners[identity], other)
		}
	}
	for _, other := range h.owners[l.Identity()] {
		if other != dir {
			return other
		}
	}
	// These tell only when they are evaluated in full, which may need a process each.
	for _, other := range slices.Clone(h.owners[""]) {
		if other == dir {
			continue
		}
		h.owners[""] = slices.DeleteFunc(h.owners[""], func(listed string) bool { return listed == other })
		if located, err := h.engine.locate(ctx, view{req: Request{Dir: other}, noOutputs: true}); err == nil && located.Identity() != "" {
			if h.owners[located.Identity()] = append(h.owners[located.Identity()], other); located.Identity() == l.Identity() {
				return other
			}
		}
	}
	return ""
}

func stacksOf(p *project.Project) map[string]*project.Stack {
	if p == nil {
		return nil
	}
	return p.Stacks
}

// earlierStack is a stack as a commit had it.
type earlierStack struct{ commit, stack string }

// ownPast lists the commits from before the last changes to the files that may say where a stack's state is.
func (h *history) ownPast(stack string, files []string) (past []earlierStack) {
	for _, step := range h.steps {
		if h.adds(step, stack) || len(past) == locationsToCheck {
			break
		}
		if slices.ContainsFunc(step.Changes, func(c git.Change) bool {
			file := filepath.Join(h.root, c.Path)
			// A file above may have been the one that it included.
			return slices.Contains(files, file) || c.Status == git.Deleted && strings.HasSuffix(file, ".hcl") && fsutil.Within(filepath.Dir(file), filepath.Join(h.root, stack))
		}) {
			past = append(past, earlierStack{step.Before, stack})
		}
	}
	return past
}

func (h *history) isConfig(file string) bool {
	return slices.Contains([]string{config.FileName, config.FileName + ".json", h.engine.options.ConfigName}, path.Base(file))
}

func (h *history) adds(step git.Step, stack string) bool {
	return slices.ContainsFunc(step.Changes, func(c git.Change) bool {
		return (c.Status == git.Added || c.Status == git.Untracked) && h.isConfig(c.Path) && path.Dir(c.Path) == stack
	})
}

func (h *history) deletes(step git.Step, stack string) bool {
	return slices.ContainsFunc(step.Changes, func(c git.Change) bool {
		return c.Status == git.Deleted && h.isConfig(c.Path) && path.Dir(c.Path) == stack
	})
}

// deletedAround lists the stacks that have left the code since just before a stack came, looking from one step back.
// A rename may take two commits, in either order.
func (h *history) deletedAround(stack string, from int) (gone []earlierStack, at []int) {
	added := slices.IndexFunc(h.steps[from:], func(step git.Step) bool { return h.adds(step, stack) })
	end := min(from+added+3, len(h.steps))
	if added < 0 && strings.Contains(stack, config.GeneratedDirName) {
		end = min(from+3, len(h.steps)) // No commit adds a generated stack.
	} else if added < 0 {
		end = len(h.steps)
	}
	for i, step := range h.steps[:end] {
		for _, c := range step.Changes {
			if c.Status == git.Deleted && h.isConfig(c.Path) {
				gone, at = append(gone, earlierStack{step.Before, path.Dir(c.Path)}), append(at, i)
			}
		}
	}
	return gone, at
}
