package split

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/cutover"
	"github.com/yuba/yuba/internal/plural"
	"github.com/yuba/yuba/internal/state"
	"github.com/yuba/yuba/internal/workdir"
)

// ErrNothingToUndo is returned when the journal has no split.
var ErrNothingToUndo = errors.New("no split is on record in this folder")

// Undoing is an undo that has been checked, and not begun.
type Undoing struct {
	// Stacks go back into the source.
	Stacks []string
	// Again are those of Stacks that are then split off once more, since only one was asked for.
	Again []string
	// Discarded are the files whose edits are set aside.
	Discarded []string

	journal *journal
	// from is the first round to undo.
	from int
	// gained are those of Discarded that the stacks got after the split. They go last, since they may lead to the states.
	gained []string
}

// Question describes the undo, for the user to agree to.
func (u *Undoing) Question() string {
	text := "These stacks go back into this folder, with their current states:" + some(u.Stacks)
	if len(u.Again) > 0 {
		text += "Since they left with it or after it, these are then proven and split off once more:" + some(u.Again)
	}
	if len(u.Discarded) > 0 {
		text += "The edits in these files are set aside:" + some(u.Discarded)
	}
	return text + "Go ahead?"
}

// pullStacks reads the current states of a round's stacks.
func (s *Splitter) pullStacks(ctx context.Context, r *round) ([]*state.State, error) {
	states := make([]*state.State, len(r.Stacks))
	return states, s.each(len(states), func(i int) error {
		return s.withBackend(ctx, s.abs(r.Stacks[i].Dir), func(b *backend) (err error) {
			if others, err := b.otherWorkspaces(ctx); err != nil {
				return err
			} else if len(others) > 0 {
				return fmt.Errorf("it has the workspace %s, which undo would leave without code. Destroy and delete that, and run the command again", strings.Join(others, ", "))
			}
			if states[i], err = b.pull(ctx); err != nil || !isMissing(states[i]) {
				return err
			}
			if states[i] = state.New(); states[i].Digest() != r.Stacks[i].Digest {
				return fmt.Errorf("its state is missing. Check its backend; %s holds the state from before the split", r.Backup)
			}
			return nil
		})
	})
}

// isMissing also knows the empty state that some backends make on first use. A stack's starts at
// serial 1, so one that was destroyed has a later serial.
func isMissing(of *state.State) bool { return of == nil || of.IsEmpty() && of.Serial <= 1 }

func merge(into, part *state.State, stack movement) error {
	if err := into.Merge(part, stack.Moves.Inverse()); errors.Is(err, state.ErrDiffer) {
		return fmt.Errorf("%s: %w. Remove the stale record, there or here, with `tofu state rm`, and run the command again", stack.Dir, err)
	} else if err != nil {
		return fmt.Errorf("%s: %w. Destroy it or move it out of that stack, and run the command again", stack.Dir, err)
	}
	for _, name := range outputNames(stack.Moves) {
		if value, stored := part.Outputs[name]; stored {
			into.Outputs[name] = value
		}
	}
	return nil
}

// Undo merges the stacks' current states into the source, and restores the code. The source gets
// its code before its objects, and its objects before the stacks let go of them.
func (s *Splitter) Undo(ctx context.Context, u *Undoing) error {
	for j := u.journal; len(j.Rounds) > u.from; {
		if err := s.beginUndo(ctx, j); err != nil {
			return err
		}
		if err := s.undoRound(ctx, j, u.gained); err != nil {
			return s.unfinishedError(err, "the same `yuba split undo` has finished")
		}
	}
	if len(u.Again) == 0 {
		return nil
	}
	proof, err := s.Prove(ctx, u.Again)
	if err == nil {
		err = s.Apply(ctx, proof)
	}
	if err != nil {
		return fmt.Errorf("%s went back into the source, and the others could not be split off again: %w\n\n`yuba split plan --only %s` tells more",
			plural.Count(len(u.Stacks), "stack"), err, strings.Join(u.Again, ","))
	}
	return nil
}

// beginUndo writes the journal with the source's folder locked. A run of yuba that is under way there
// thus ends before its code changes, and any later one sees the journal.
func (s *Splitter) beginUndo(ctx context.Context, j *journal) error {
	if j.last().Phase != cutover.Done {
		return nil
	}
	folder := workdir.New(&config.Stack{Links: config.Links{Dir: s.options.Dir}})
	err := folder.Lock(ctx, s.options.Engine.Env, func() { s.report("Waiting for another run of yuba to leave this folder") })
	if err == nil {
		err = s.advance(j, cutover.Merging)
	}
	return errors.Join(err, folder.Close())
}

func (s *Splitter) undoRound(ctx context.Context, j *journal, gained []string) (err error) {
	r := j.last()
	if r.Phase == cutover.RemovingCode {
		return s.removeStacks(j, gained)
	}
	if err := s.writeCode(r, r.Before); err != nil {
		return err
	}
	s.report("Restored the code here")
	source, err := s.lockSource(ctx, varFileArgs(s.options.Dir, r.VarFiles))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.close()) }()
	current, err := source.pull(ctx)
	if err != nil {
		return err
	} else if current == nil {
		return r.errSourceMissing()
	}
	if r.Phase == cutover.Merging {
		if err := s.mergeBack(ctx, r, source, current); err != nil {
			return err
		}
		if err := s.advance(j, cutover.Emptying); err != nil {
			return err
		}
	}
	if err := s.emptyStacks(ctx, r, current); err != nil {
		return err
	}
	if err := s.advance(j, cutover.RemovingCode); err != nil {
		return err
	}
	return s.removeStacks(j, gained)
}

// mergeBack adds a round's objects to current, and makes that the source's state.
func (s *Splitter) mergeBack(ctx context.Context, r *round, source *backend, current *state.State) error {
	states, err := s.pullStacks(ctx, r)
	if err != nil {
		return err
	}
	for _, name := range r.Outputs {
		delete(current.Outputs, name)
	}
	for i, part := range states {
		if err := merge(current, part, r.Stacks[i]); err != nil {
			return err
		}
	}
	if r.Retired {
		if err := s.restoreRetired(ctx, r, current); err != nil {
			return err
		}
	}
	current.Serial++
	if _, err := s.backUpLike(ctx, source, r, "merged", current); err != nil {
		return err
	}
	if err := s.store(ctx, source, current); err != nil {
		return err
	}
	s.report("Merged %s into the state here", plural.Count(len(states), "state"))
	return nil
}

// restoreRetired brings back from the archive what retiring the source forgot.
func (s *Splitter) restoreRetired(ctx context.Context, r *round, current *state.State) error {
	stored, err := os.ReadFile(s.abs(r.Backup))
	if err != nil {
		return err
	}
	archived, err := state.Parse(stored)
	if errors.Is(err, state.ErrEncrypted) {
		err = s.rehearseSourceAlone(ctx, r, func(alone *rehearsal) (err error) {
			archived, err = alone.decrypt(ctx, stored)
			return err
		})
	}
	if err != nil {
		return err
	}
	hubs := state.Moves{}
	for _, hub := range r.Hubs {
		hubs[hub] = hub
	}
	maps.Copy(current.Outputs, archived.Outputs)
	return current.Merge(archived, hubs)
}
