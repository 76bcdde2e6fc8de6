package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/state"
	"github.com/yuba/yuba/internal/store"
	"github.com/yuba/yuba/internal/workfile"
)

// stateWriter writes several states under their locks, with backups.
type stateWriter struct {
	ctx    context.Context //nolint:containedctx // As in movedStates.
	engine *Engine
	req    Request
	// dir holds the backups, and turn is its lock.
	dir     string
	turn    *os.File
	local   state.LocalWrites
	locked  map[string]*store.Store
	backups string
}

func movesDir(root string) string { return filepath.Join(root, workfile.PrivateDir, "moves") }

// stateWriter waits for the checkout's other writers, and repairs what one that was killed has left.
func (e *Engine) stateWriter(ctx context.Context, root string, req Request) (w *stateWriter, err error) {
	w = &stateWriter{ctx: ctx, engine: e, req: req, dir: movesDir(root), locked: map[string]*store.Store{}}
	w.local = state.LocalWrites{Dir: filepath.Join(w.dir, "writing"), Base: root, Repaired: func(path string) { req.notef("Put back %s, which was cut short.", path) }}
	if err := errors.Join(fsutil.PrivateDir(filepath.Dir(w.dir)), fsutil.PrivateDir(w.dir)); err != nil {
		return nil, err
	}
	if w.turn, err = fsutil.Lock(ctx, filepath.Join(w.dir, "lock")); err != nil {
		return nil, err
	}
	if err := w.local.Repair(); err != nil {
		w.close()
		return nil, err
	}
	return w, nil
}

func (w *stateWriter) close() {
	for _, locked := range w.locked {
		locked.Close()
	}
	w.turn.Close()
}

// lock goes by the order of the identities, so that two runs cannot each get one side.
func (w *stateWriter) lock(locations map[string]*store.Location, args []string) error {
	for _, id := range slices.Sorted(maps.Keys(locations)) {
		w.locked[id] = w.engine.Store(locations[id])
		if err := w.locked[id].Lock(w.ctx, args...); err != nil {
			return fmt.Errorf("%s: %w", locations[id], err)
		}
	}
	return nil
}

// write takes the states as they were read under their locks, and keeps that map up to date.
func (w *stateWriter) write(read map[string]*state.State, writes []moves.Write) (err error) {
	if err := w.backUp(read); err != nil {
		return fmt.Errorf("backing up the states: %w", err)
	}
	for _, write := range writes {
		to := w.locked[write.Place.ID]
		for _, locked := range w.locked {
			err = errors.Join(err, locked.CheckLock())
		}
		if err == nil {
			read[write.Place.ID], err = to.Replace(w.ctx, read[write.Place.ID], write.State, w.local)
		}
		if err != nil {
			return fmt.Errorf("%s: %w\nNothing is lost. Run the command again to finish the move", to, err)
		}
	}
	return nil
}

// backUp keeps each state, encrypted as its backend keeps it.
func (w *stateWriter) backUp(read map[string]*state.State) (err error) {
	for i, id := range slices.Sorted(maps.Keys(w.locked)) {
		if read[id].IsEmpty() {
			continue
		}
		if w.backups == "" {
			if w.backups, err = os.MkdirTemp(w.dir, time.Now().UTC().Format("20060102-150405-")); err != nil {
				return err
			}
		}
		name := strings.Map(func(r rune) rune {
			if strings.ContainsRune(`/\:`, r) {
				return '_'
			}
			return r
		}, strings.TrimSuffix(w.locked[id].String(), ".tfstate"))
		path := filepath.Join(w.backups, fmt.Sprintf("%d-%s.tfstate", i+1, strings.ToValidUTF8(name[max(0, len(name)-100):], "")))
		backup := w.engine.Store(w.locked[id].InFile(path))
		err = backup.Create(w.ctx, read[id])
		if backup.Close(); err != nil {
			return err
		}
	}
	if w.backups != "" {
		w.req.notef("Backed up the states in %s.", w.backups)
	}
	return nil
}

// MoveState carries out a rename at once, and leaves an empty state with its record. It gives the folder with
// the backups, which lies in root.
func (e *Engine) MoveState(ctx context.Context, root string, rename moves.Move, from, to *store.Location) (backups string, err error) {
	if err := errors.Join(from.Check(), to.Check()); err != nil {
		return "", err
	}
	source, destination := moves.Place{ID: from.Identity()}, moves.Place{ID: to.Identity()}
	if source == destination {
		return "", fmt.Errorf("both stacks have the state %s, so there is nothing to move", from)
	}
	w, err := e.stateWriter(ctx, root, Request{})
	if err != nil {
		return "", err
	}
	defer w.close()
	if err := w.lock(map[string]*store.Location{source.ID: from, destination.ID: to}, nil); err != nil {
		return "", err
	}
	read := map[string]*state.State{}
	for id, locked := range w.locked {
		if read[id], err = locked.Read(ctx); err != nil {
			return "", fmt.Errorf("reading %s: %w", locked, err)
		}
	}
	moving, there := read[source.ID], read[destination.ID]
	if moving.IsEmpty() {
		return "", fmt.Errorf("there is no state at %s to move", from)
	}
	// The same content is the copy of a run that was cut off.
	if len(there.Managed()) > 0 && there.Digest() != moving.Digest() {
		return "", fmt.Errorf("%s: %w", to, ErrOccupied)
	}
	emptied, err := moves.Left(moving, rename, e.checkoutAt(ctx, root).Committed())
	if err == nil {
		err = w.write(read, []moves.Write{{Place: destination, State: moving}, {Place: source, State: emptied}})
	}
	return w.backups, err
}

// ErrOccupied is MoveState's answer for a destination with resources.
var ErrOccupied = errors.New("the state there has resources of its own")
