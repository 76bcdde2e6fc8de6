package engine

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/stackfile"
	"github.com/yuba/yuba/internal/state"
	"github.com/yuba/yuba/internal/store"
)

// abandoned is a state that no stack has any more, and that looks like that of a stack which has none.
type abandoned struct {
	earlierStack
	location *store.Location
	objects  int
	// err says that it could not be read, so may be one.
	err error
}

func (a *abandoned) String() string {
	holds := fmt.Sprintf("which holds %d of its resources", a.objects)
	if a.objects == 1 {
		holds = "which holds a resource"
	} else if a.err != nil {
		holds = "which cannot be read (" + strings.TrimSpace(a.err.Error()) + ")"
	}
	when := "In commit " + git.Short(a.commit)
	if a.commit == "" {
		when = "In another commit, which may be a later one"
	}
	return fmt.Sprintf("%s, %s had its state at %s, %s and which no stack has now.", when, a.stack, a.location, holds)
}

// abandonedBy reads the state of an earlier stack. It gives nil if that is not known, or some stack has it now.
func (h *history) abandonedBy(ctx context.Context, earlier earlierStack, stack string, own *store.Location) (*abandoned, *state.State, error) {
	l, err := h.locate(ctx, earlier.commit, earlier.stack)
	if err != nil || l == nil || l.Identity() == own.Identity() || h.ownedBy(ctx, l, filepath.Join(h.root, stack)) != "" {
		return nil, nil, err
	}
	read, err := h.read(ctx, l)
	return &abandoned{earlier, l, len(read.Managed()), err}, read, context.Cause(ctx)
}

// startsEmpty reports whether a commit lists the stack under start_empty.
func (h *history) startsEmpty(ctx context.Context, e earlierStack) bool {
	text, _ := h.repo.ReadFile(ctx, e.commit, moves.FileName) // Without the file, it lists none.
	file, err := moves.Parse(text, moves.FileName)
	return err == nil && slices.Contains(file.StartEmpty, e.stack)
}

// find looks where the stack itself kept its state in the past and then, with others, at the stacks that it may have been.
func (h *history) find(ctx context.Context, stack string, own *store.Location, past []earlierStack, others bool, creates []addr.Block) (best *abandoned, err error) {
	var gone []earlierStack
	var at []int
	if others {
		gone, at = h.deletedAround(stack, 0)
	}
	if others && stackfile.OwnerOf(filepath.Join(h.root, stack)) != "" {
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
		found, read, err := h.abandonedBy(ctx, candidate, stack, own)
		if err != nil {
			return nil, err
		} else if found == nil {
			continue
		}
		if candidate.stack == stack && (found.objects > 0 || found.err != nil) {
			return found, nil
		}
		if score := likeness(found, read, stack, creates); score > bestScore {
			best, bestScore = found, score
		}
		if found.objects == 0 && found.err == nil && candidate.stack != stack { // It may have been renamed twice between two applies.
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
// An empty state counts as none, since a stack that was destroyed or renamed may have left it there.
func (s *Session) checkEarlierStates(ctx context.Context, moved movedState, creates []addr.Block) error {
	isListed := slices.Contains(moved.file.StartEmpty, moved.stack)
	warn := func(format string, args ...any) {
		if !isListed {
			s.note("This stack starts with an empty state. " + fmt.Sprintf(format, args...))
		}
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
	past := h.ownPast(moved.stack, s.filesThatLocate())
	remedy := fmt.Sprintf("If this stack is a new one, add `start_empty = [%q]` there instead.", moved.stack)
	if isListed {
		// The entry is for the start that it was written for, and not for a state that the stack has had since.
		past = slices.DeleteFunc(past, func(e earlierStack) bool { return !h.startsEmpty(ctx, e) })
		remedy = "Its entry in start_empty is older than that state. To start empty again, destroy that state's resources first."
	}
	found, err := h.find(ctx, moved.stack, own, past, !isListed, creates)
	if found == nil && err == nil && !isListed {
		found = h.findInFolders(ctx, s.Config, own, creates)
	}
	if found == nil {
		if h.cutShort != nil {
			warn("Yuba cannot tell whether it had one elsewhere: %v.", h.cutShort)
		}
		return err
	}
	return problem(leftBehind, fmt.Sprintf("%s has no resources at %s, so this plan would create everything. %s %s\n%s",
		moved.stack, own, found, s.engine.blockToAdd(ctx, moved, found.stack, found.location, own), remedy), nil)
}

const leftBehind = "The state may have been left behind"

// checkSourcesFound refuses to create what a move should have brought, if its source's state is not where the block leads.
func (s *Session) checkSourcesFound(ctx context.Context, moved movedState, record moves.Record, creates []addr.Block) error {
	unarrived := slices.DeleteFunc(moved.file.Unarrived(moved.stack, record), func(m moves.Move) bool {
		return s.engine.isStack(filepath.Join(moved.file.Root, m.From.Stack))
	})
	if len(unarrived) == 0 || fsutil.RepoRoot(s.Config.Dir) == "" {
		return nil
	}
	own, err := s.Location()
	if err != nil {
		return err
	}
	h := s.engine.historyOf(moved.file.Root)
	defer h.Unlock()
	if err := h.load(ctx); err != nil {
		return fmt.Errorf("looking for the state of %s: %w", unarrived[0].From.Stack, err)
	}
	for _, m := range unarrived {
		last := slices.IndexFunc(h.steps, func(step git.Step) bool { return h.deletes(step, m.From.Stack) })
		if last < 0 {
			continue
		}
		found, read, err := h.abandonedBy(ctx, earlierStack{h.steps[last].Before, m.From.Stack}, moved.stack, own)
		if err != nil {
			return err
		} else if found != nil && likeness(found, read, moved.stack, creates) > 0 {
			m.FromState = moves.NewLocation(found.location.Backend.Kind, settingsToReach(h.root, found.location, own))
			return problem(leftBehind, fmt.Sprintf("This block leads to no resources, so the plan would create what was to move. %s "+
				"Delete the block if nothing is left to move, or else write it so:\n\n%s", found, m.Text()), &m.Range)
		}
	}
	return nil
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
	own, err := s.locationIn(s.backend.Completed(s.dataDir().Backend()))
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
