package runner

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/yuba/yuba/internal/backend"
	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/store"
)

// noteMoves adds what moves.hcl says of the stacks that a search has found.
func (r *runner) noteMoves(ctx context.Context, stacks []protocol.FoundStack) error {
	file, err := moves.Read(r.root)
	if err != nil || len(file.Moves) == 0 {
		return err
	}
	isNew, err := r.newMoves(ctx, file)
	if err != nil {
		return err
	}
	// atBase has the folders that stacks had at the base, by those that they have after the moves so far. Only
	// new blocks count, because another stack may have taken a folder that an earlier block names.
	atBase, departures := map[string]string{}, map[int]*protocol.Departure{}
	for i, move := range file.Moves {
		departure := protocol.Departure{Key: move.Key(), From: move.From.Stack, Merged: move.Kind == moves.Merge}
		if first, renamed := atBase[departure.From]; renamed {
			departure.AtBase = first
		} else if isNew[departure.Key] {
			departure.AtBase = departure.From
		}
		if isNew[departure.Key] && move.Kind == moves.Rename && move.From != move.To {
			delete(atBase, move.From.Stack)
			atBase[move.To.Stack] = departure.AtBase
		}
		departures[i] = &departure
	}
	found := map[string]bool{}
	for _, stack := range stacks {
		found[stack.Path] = true
	}
	located := map[int]bool{}
	for i := range stacks {
		stack := &stacks[i]
		if stack.MovedFrom = atBase[stack.Path]; !file.Names(stack.Path) {
			continue
		}
		stack.OwnBackend = r.hasOwnBackend(ctx, filepath.Join(r.root, stack.Path))
		for _, index := range file.Linked(stack.Path) {
			move := file.Moves[index]
			stack.Linked = append(stack.Linked, move.From.Stack, move.To.Stack)
			if _, leavesLater := file.Departure(move.From.Stack, index); move.Kind == moves.Block && move.FromState == nil && (found[move.From.Stack] || leavesLater) {
				continue
			}
			if !located[index] {
				located[index] = true
				r.noteFormerState(departures[index], r.engine.FormerState(ctx, file, index), stack)
			}
			stack.Departures = append(stack.Departures, *departures[index])
		}
		slices.Sort(stack.Linked)
		stack.Linked = slices.DeleteFunc(slices.Compact(stack.Linked), func(path string) bool { return !found[path] || path == stack.Path })
	}
	return nil
}

// newMoves gives the keys of the blocks that the file has gained since the base.
func (r *runner) newMoves(ctx context.Context, now *moves.File) (map[string]bool, error) {
	if r.request.Base == "" {
		return nil, nil
	}
	git := func(args ...string) ([]byte, error) {
		return proc.Cmd{Path: "git", Args: args, Dir: r.root, Env: r.Env}.Output(ctx)
	}
	listed, err := git("ls-tree", r.request.Base, "--", moves.FileName)
	if err != nil {
		r.say("Cannot tell which moves are new, so no Stack follows one: %v", err)
		return nil, ctx.Err()
	}
	isNew := map[string]bool{}
	for _, move := range now.Moves {
		isNew[move.Key()] = true
	}
	if len(listed) == 0 {
		return isNew, nil
	}
	text, err := git("cat-file", "blob", r.request.Base+":"+moves.FileName)
	if err != nil {
		return nil, err
	}
	// The Project never took a commit whose file could not be read.
	if before, err := moves.Parse(text, moves.FileName); err == nil {
		for _, move := range before.Moves {
			delete(isNew, move.Key())
		}
	}
	return isNew, nil
}

// hasOwnBackend is true when in doubt. A move then fails at worst, since it uses no local state.
func (r *runner) hasOwnBackend(ctx context.Context, dir string) bool {
	l, err := r.engine.Place(ctx, dir, true)
	if err != nil {
		l, err = r.engine.Place(ctx, dir, false)
	}
	return err != nil || l.Files == nil
}

// noteFormerState takes a source whose state the files do not locate to have been like a stack that it is linked to.
func (r *runner) noteFormerState(departure *protocol.Departure, former *store.Location, linked *protocol.FoundStack) {
	if former == nil {
		departure.OwnBackend = linked.OwnBackend
		return
	}
	departure.OwnBackend, departure.SecretSuffix = former.Files == nil, r.suffixOf(former.Backend.Kind, former.Backend.Settings)
}

// reachMovedStates tells the engine where the states on the other sides of the stack's moves are.
// Chosen says that the Stack's own backend is not the code's.
func (r *runner) reachMovedStates(chosen bool) (err error) {
	given, linked := engine.GivenStates{Own: chosen}, r.request.Linked
	if linked == nil {
		r.engine.GiveStates(given)
		return r.refuseMovesOutOfReach(chosen)
	}
	backends := func(states map[string]protocol.StateSecret) map[string]backend.Backend {
		found := map[string]backend.Backend{}
		for name, state := range states {
			if served, failure := r.serve(state, !linked.Writable); failure != nil {
				err = failure
			} else {
				found[name] = backend.Backend{}.With("kubernetes", served.settings)
			}
		}
		return found
	}
	given.Present, given.Former = backends(linked.Present), backends(linked.Former)
	r.engine.GiveStates(given)
	return err
}

// refuseMovesOutOfReach is for a Stack of no Project. Nothing tells it which backend the other side's Stack has chosen.
func (r *runner) refuseMovesOutOfReach(chosen bool) error {
	if r.request.Inputs.Git == nil || r.request.Command != nil || !chosen {
		return nil
	}
	file, err := moves.Read(r.root)
	if err != nil {
		return err
	}
	linked := file.Linked(fsutil.Rel(r.root, r.dir))
	if at := slices.IndexFunc(linked, func(i int) bool { return file.Moves[i].Kind != moves.Rename }); at >= 0 {
		move := file.Moves[linked[at]]
		return fmt.Errorf("%s: the move of %s needs both states, and a Job reaches another Stack's only within one Project. Nothing was changed. "+
			"Put a `removed` block in the one stack and an `import` block in the other, and delete this block", move.Range, move)
	}
	return nil
}
