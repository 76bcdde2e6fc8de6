package split

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/yuba/yuba/internal/cutover"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/plural"
	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/state"
)

// Recover deals with an interrupted split, and reports whether there was one. If the source had
// let go of its objects the split is finished, and otherwise it is rolled back.
func (s *Splitter) Recover(ctx context.Context) (found bool, err error) {
	if !fsutil.Exists(cutover.JournalPath(s.options.Dir)) {
		return false, nil
	}
	if err := s.begin(); err != nil {
		return false, err
	}
	j, err := readJournal(s.options.Dir)
	if err != nil || j.unfinished() == nil || j.unfinished().Phase.IsUndo() {
		return false, err
	}
	if err := s.checkDefaultWorkspace(); err != nil {
		return true, err
	}
	defer func() {
		if err != nil {
			err = s.unfinishedError(err, finishSplit)
		}
	}()
	r := j.unfinished()
	s.report("Taking up the split that was interrupted while %s", r.Phase)
	if r.Phase != cutover.WritingCode && r.Phase != cutover.RollingBack {
		if err := s.restoreAdded(r); err != nil {
			return true, err
		}
	}
	var source *backend
	if r.Phase == cutover.WritingStacks || r.Phase == cutover.WritingSource {
		if source, err = s.lockSource(ctx, varFileArgs(s.options.Dir, r.VarFiles)); err != nil {
			return true, err
		}
		defer func() { err = errors.Join(err, source.close()) }()
	}
	_, err = s.settle(ctx, j, source)
	return true, err
}

// restoreAdded writes again the stacks' files that have gone, as after `git clean`. Only they lead to the stacks' states.
func (s *Splitter) restoreAdded(r *round) error {
	now, err := snapshot(rebased(r.Added, s.abs))
	if err != nil {
		return err
	}
	gone := maps.Clone(r.Added)
	maps.DeleteFunc(gone, func(rel string, _ *carve.File) bool { return now[s.abs(rel)] != nil })
	return s.writeCode(r, gone)
}

// settle brings the last round to one of its ends. source is needed while states may be half written.
func (s *Splitter) settle(ctx context.Context, j *journal, source *backend) (finished bool, err error) {
	r := j.last()
	switch r.Phase {
	case cutover.TrimmingCode, cutover.Done:
		return true, s.finish(j)
	case cutover.WritingStacks, cutover.WritingSource:
		current, err := source.pull(ctx)
		if err != nil {
			return false, err
		} else if current == nil {
			return false, r.errSourceMissing()
		}
		if r.Phase == cutover.WritingSource && r.isWrittenTo(current) {
			return true, s.finish(j)
		}
		if err := s.emptyStacks(ctx, r, current); err != nil {
			return false, err
		}
	}
	if err := s.advance(j, cutover.RollingBack); err != nil {
		return false, err
	}
	return false, s.removeStacks(j, nil)
}

func (r *round) errSourceMissing() error {
	return fmt.Errorf("the state here is missing. Check the backend; %s holds the state from before the split", r.Backup)
}

// isWrittenTo reports whether the round's last write of state took place, whatever was applied since.
func (r *round) isWrittenTo(source *state.State) bool {
	now := versionOf(source)
	if now == r.From || now.Lineage != r.To.Lineage {
		return false
	}
	hasMoved := func(o state.Object) bool {
		return r.Retired || slices.ContainsFunc(r.Stacks, func(stack movement) bool {
			_, moves := stack.Moves.Apply(o.Address)
			return moves
		})
	}
	return now.Digest == r.To.Digest || r.From.Digest != r.To.Digest && !slices.ContainsFunc(resources(source), hasMoved)
}

// emptyStacks empties the stacks' states, having seen that the source holds all that they do.
func (s *Splitter) emptyStacks(ctx context.Context, r *round, source *state.State) error {
	held := map[string]string{}
	for _, o := range resources(source) {
		held[o.String()] = o.Digest()
	}
	return s.each(len(r.Stacks), func(i int) error {
		stack := r.Stacks[i]
		return s.withBackend(ctx, s.abs(stack.Dir), func(b *backend) error {
			copied, err := b.pull(ctx)
			if err != nil || copied.IsEmpty() {
				return err
			}
			untouched, back := copied.Digest() == stack.Digest && r.Phase == cutover.WritingStacks, stack.Moves.Inverse()
			for _, o := range resources(copied) {
				o.Address, _ = back.Apply(o.Address)
				if digest, has := held[o.String()]; !has || digest != o.Digest() && !untouched {
					return fmt.Errorf("the source lacks %s or has another version of it, so something was applied meanwhile. "+
						"First make the source's state right, by import if need be. Then remove this stack's copy with `tofu state rm` in its folder, "+
						"and run the command again. %s holds the state from before the split", o, r.Backup)
				}
			}
			if err := s.store(ctx, b, copied.Emptied()); err != nil {
				return err
			}
			s.report("Emptied the state of %s", stack.Dir)
			return nil
		})
	})
}

// removeStacks takes away what the last round added, and the files in gained, and then forgets the round.
func (s *Splitter) removeStacks(j *journal, gained []string) error {
	r, gone := j.last(), carve.Changes{}
	for rel := range r.Added {
		gone[rel] = nil
	}
	for _, rel := range gained {
		if slices.ContainsFunc(r.Stacks, func(stack movement) bool { return stack.Dir == filepath.Dir(rel) }) {
			gone[rel] = nil
		}
	}
	if err := s.writeCode(r, gone); err != nil {
		return err
	}
	if err := s.moveWorkingFiles(r); err != nil {
		return err
	}
	for rel := range r.Added {
		// Only an empty folder goes.
		for dir := filepath.Dir(s.abs(rel)); dir != s.options.Dir && !isLink(dir); dir = filepath.Dir(dir) {
			if err := os.Remove(dir); err != nil && !os.IsNotExist(err) {
				break
			}
		}
	}
	s.report("Removed the code of %s", plural.Count(len(r.Stacks), "stack"))
	return s.drop(j)
}
