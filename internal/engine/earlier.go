package engine

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/moves"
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

// abandoned is a state that no stack has any more, and that looks like that of a stack which has none.
type abandoned struct {
	earlierStack
	location *store.Location
	objects  int
	// err says that it could not be read, so may be one.
	err error
}

// find looks where the stack itself kept its state before, and then at the stacks that it may have been.
func (h *history) find(ctx context.Context, stack string, own *store.Location, files []string, creates []addr.Block) (best *abandoned, err error) {
	dir := filepath.Join(h.root, stack)
	gone, at := h.deletedAround(stack, 0)
	past := h.ownPast(stack, files)
	if stackfile.OwnerOf(dir) != "" {
		units, err := h.droppedUnits(ctx)
		if err != nil {
			return nil, err
		}
		past = append(past, units...)
	}
	queue, bestScore := slices.Concat(past, gone), 0
	at = append(make([]int, len(past)), at...)
	for i := 0; i < len(queue); i++ {
		candidate := queue[i]
		l, err := h.locate(ctx, candidate.commit, candidate.stack)
		if err != nil {
			return nil, err
		} else if l == nil || l.Identity() == own.Identity() || h.ownedBy(ctx, l, dir) != "" {
			continue
		}
		read, err := h.read(ctx, l)
		found := &abandoned{candidate, l, len(read.Managed()), err}
		if candidate.stack == stack && (found.objects > 0 || err != nil) {
			return found, context.Cause(ctx)
		}
		if score := likeness(found, read, stack, creates); score > bestScore {
			best, bestScore = found, score
		}
		if read == nil && err == nil && candidate.stack != stack { // It may have been renamed twice between two applies.
			more, moreAt := h.deletedAround(candidate.stack, at[i])
			for j, earlier := range more {
				if !slices.Contains(queue, earlier) {
					queue, at = append(queue, earlier), append(at, moreAt[j])
				}
			}
		}
	}
	return best, context.Cause(ctx)
}

// likeness is 0 for a state that has nothing of what a plan creates. Among equals, the more alike path wins.
func likeness(found *abandoned, read *state.State, stack string, creates []addr.Block) (score int) {
	if found.err != nil {
		return 1
	}
	for _, o := range read.Managed() {
		if slices.Contains(creates, o.Address.Block()) {
			score += 1000
		}
	}
	for name := range strings.SplitSeq(stack, "/") {
		if score > 0 && slices.Contains(strings.Split(found.stack, "/"), name) {
			score++
		}
	}
	return score
}

// checkEarlierStates keeps a stack that has no state from creating again what an earlier one holds.
func (s *Session) checkEarlierStates(ctx context.Context, moved movedState, creates []addr.Block) error {
	if len(creates) == 0 || slices.Contains(moved.file.StartEmpty, moved.stack) {
		return nil
	}
	warn := func(format string, args ...any) {
		s.note("This stack starts with an empty state. " + fmt.Sprintf(format, args...))
	}
	if former := moved.file.CameFrom(moved.stack); former != nil {
		warn("%s says that it was %s, where yuba found no resources either.", moves.FileName, strings.Join(former, " and "))
	}
	own, err := s.Location()
	if err != nil || own.Check() != nil || fsutil.RepoRoot(s.Config.Dir) == "" {
		return err
	}
	h := s.engine.historyOf(moved.file.Root)
	defer h.Unlock()
	if err := h.load(ctx); err != nil {
		return fmt.Errorf("looking for an earlier state of this stack: %w", err)
	}
	found, err := h.find(ctx, moved.stack, own, s.filesThatLocate(), creates)
	if found == nil && err == nil {
		found = h.findInFolders(ctx, s.Config, own, creates)
	}
	if found == nil {
		if h.cutShort != nil {
			warn("Yuba cannot tell whether it had one elsewhere: %v.", h.cutShort)
		}
		return err
	}
	holds := fmt.Sprintf("which holds %d of its resources", found.objects)
	if found.objects == 1 {
		holds = "which holds a resource"
	} else if found.err != nil {
		holds = "which cannot be read (" + strings.TrimSpace(found.err.Error()) + ")"
	}
	when := "In commit " + git.Short(found.commit)
	if found.commit == "" {
		when = "In another commit, which may be a later one"
	}
	return problem("The state may have been left behind", fmt.Sprintf(
		"%s has no state at %s, so this plan would create everything. %s, %s had its state at %s, %s and which no stack has now. %s\n"+
			"If this stack is a new one, add `start_empty = [%q]` there instead.",
		moved.stack, own, when, found.stack, found.location, holds, s.engine.blockToAdd(ctx, moved, found.stack, found.location, own), moved.stack), nil)
}

// filesThatLocate lists the files of the checkout that may say where the state is.
func (s *Session) filesThatLocate() []string {
	files := slices.Concat(s.Config.Reads.Files, s.Config.Includes, []string{s.Config.Path})
	if owner := stackfile.OwnerOf(s.Config.Dir); owner != "" {
		files = append(files, filepath.Join(owner, config.StackFileName))
	}
	if block := s.root().Backend(); block != nil {
		name := filepath.Base(block.Range.Filename)
		source, subdir := config.SplitSource(s.Config.Terraform.Source, s.Config.Dir)
		files = append(files, filepath.Join(s.Config.Dir, name), filepath.Join(source, subdir, name))
	}
	if initArgs, err := s.configuredArgs("init"); err == nil {
		for _, given := range initArgs.Values("backend-config") {
			files = append(files, fsutil.Abs(s.Config.Dir, given))
		}
	}
	return files
}

// blockToAdd tells how to make a state follow from the location that it had when its stack was at a path.
func (e *Engine) blockToAdd(ctx context.Context, moved movedState, stack string, was, own *store.Location) string {
	m := moves.Move{From: moves.Endpoint{Stack: stack}, To: moves.Endpoint{Stack: moved.stack}}
	states := e.movedStates(ctx, &moves.File{Root: moved.file.Root, Moves: []moves.Move{m}}, view{noOutputs: true}, nil)
	if derived, _ := states.former(0); stack == moved.stack || derived == nil || derived.Identity() != was.Identity() {
		m.FromState = moves.NewLocation(was.Backend.Kind, settingsToReach(moved.file.Root, was, own))
	}
	text := m.Text()
	if _, err := os.Stat(filepath.Join(moved.file.Root, moves.FileName)); err != nil {
		text = fmt.Sprintf("format_version = %d\n\n%s", moves.FormatVersion, text)
	}
	return fmt.Sprintf("To have the state follow, add this to %s at the repository's root:\n\n%s", moves.FileName, text)
}

// recordedLocation is where init last found the state, if that is no longer where the files say. Otherwise it is nil.
func (s *Session) recordedLocation() (recorded, own *store.Location) {
	own, err := s.Location()
	if err != nil || s.ahead || !s.backendChanged() || own.Check() != nil {
		return nil, nil
	}
	record, bare := s.dataDir().Backend(), *own
	bare.Backend.Settings = nil
	if recorded = bare.With(record.Type, own.Backend.Recorded(record)); recorded.Check() != nil || recorded.Identity() == own.Identity() {
		return nil, nil
	}
	return recorded, own
}

// mayLeaveRecordedState reports whether init abandons nothing by forgetting its record, which came with a
// folder that was copied or renamed, or is from before a move that was carried out elsewhere.
func (s *Session) mayLeaveRecordedState(ctx context.Context) bool {
	recorded, own := s.recordedLocation()
	file, stack, err := s.engine.movesFor(s.Config.Dir)
	if recorded == nil || err != nil {
		return false
	}
	states := s.engine.movedStates(ctx, file, view{req: s.req, workspace: own.Workspace, noOutputs: true}, nil)
	for _, i := range file.Linked(stack) {
		if source, err := states.Source(i); err == nil && file.Moves[i].Kind != moves.Block && source.ID == recorded.Identity() {
			return true
		}
	}
	h := s.engine.historyOf(s.checkout())
	defer h.Unlock()
	if h.ownedBy(ctx, recorded, fsutil.Real(s.Config.Dir)) != "" {
		return true
	}
	read, err := s.engine.ReadState(ctx, recorded)
	return err == nil && read != nil && read.IsEmpty() && strings.Contains(read.Lineage, moves.RecordMark)
}

// howToFollow is the remedy for an init that finds the backend changed, or "".
func (s *Session) howToFollow(ctx context.Context) string {
	recorded, own := s.recordedLocation()
	var moved movedState
	var err error
	if moved.file, moved.stack, err = s.engine.movesFor(s.Config.Dir); err != nil || recorded == nil || moved.file.Root == "" {
		return ""
	}
	was := moved.stack
	if fsutil.RepoRoot(s.Config.Dir) != "" {
		h := s.engine.historyOf(moved.file.Root)
		defer h.Unlock()
		if h.load(ctx) == nil && len(h.steps) > 0 {
			gone, _ := h.deletedAround(moved.stack, 0)
			for _, earlier := range gone {
				if l, _ := h.locate(ctx, earlier.commit, earlier.stack); l != nil && l.Identity() == recorded.Identity() {
					was = earlier.stack
				}
			}
		}
	}
	return "\n" + s.engine.blockToAdd(ctx, moved, was, recorded, own)
}
