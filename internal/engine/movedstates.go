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

// movedStates finds and reads the states on both sides of moves, for one stack. It locks no stack's folder,
// so two sides that run at once cannot wait for each other.
type movedStates struct {
	ctx    context.Context //nolint:containedctx // It lives for one call, behind an interface that does no I/O of its own.
	engine *Engine
	file   *moves.File
	// own is the stack that asks, and ownState its location if a session has found it.
	own       view
	ownState  *store.Location
	locations map[string]*store.Location
	located   map[string]*store.Location
	// locked and read are by identity. A state that is locked is read through its lock.
	locked map[string]*store.Store
	read   map[string]*state.State
}

func (e *Engine) movedStates(ctx context.Context, file *moves.File, own view, ownState *store.Location) *movedStates {
	return &movedStates{
		ctx: ctx, engine: e, file: file, own: own, ownState: ownState,
		locations: map[string]*store.Location{}, located: map[string]*store.Location{}, read: map[string]*state.State{},
	}
}

func (m *movedStates) dir(stack string) string {
	return fsutil.Real(filepath.Join(m.file.Root, filepath.FromSlash(stack)))
}

func (m *movedStates) viewOf(stack string) view {
	v := m.own
	if dir := m.dir(stack); dir != fsutil.Real(v.req.Dir) {
		v.req.Dir, v.workspace = dir, ""
	}
	return v
}

func (m *movedStates) once(key string, locate func() (*store.Location, error)) (l *store.Location, err error) {
	if l = m.located[key]; l == nil {
		if l, err = locate(); err == nil {
			m.located[key] = l
		}
	}
	return l, err
}

// present is the state of the stack that is at a path now, or nil if none is.
func (m *movedStates) present(stack string) (*store.Location, error) {
	if !m.engine.isStack(m.dir(stack)) {
		return nil, nil
	}
	return m.once(stack, func() (*store.Location, error) {
		l, err := m.engine.locate(m.ctx, m.viewOf(stack))
		switch {
		case err != nil:
			return nil, fmt.Errorf("%s: %w", stack, err)
		case m.ownState == nil || m.dir(stack) != fsutil.Real(m.own.req.Dir):
			return l, nil
		case l.Identity() != m.ownState.Identity():
			return nil, errors.New("hooks or flags choose the backend of " + stack + ", so yuba cannot tell the other side's from its files. Write the backend in the code")
		}
		return m.ownState, nil
	})
}

// at is the state of the stack that was at a path before the move at an index, or nil if that is not known.
func (m *movedStates) at(stack string, index int) (*store.Location, error) {
	if departure, leaves := m.file.Departure(stack, index); leaves {
		return m.former(departure)
	}
	return m.present(stack)
}

// former is the state of a source that has left the code, or nil if its destination has too.
func (m *movedStates) former(index int) (*store.Location, error) {
	move := m.file.Moves[index]
	if move.Kind == moves.Merge && move.FromState == nil {
		if _, replaced := m.file.Departure(move.From.Stack, index+1); !replaced && m.file.CameFrom(move.From.Stack) == nil && m.engine.isStack(m.dir(move.From.Stack)) {
			return m.present(move.From.Stack)
		}
	}
	destination, err := m.at(move.To.Stack, index+1)
	if destination == nil {
		return nil, err
	}
	return m.once(fmt.Sprint("/", index), func() (*store.Location, error) {
		if move.FromState != nil {
			settings, err := move.FromState.Settings(m.file.Root, destination.Env)
			return destination.With(move.FromState.Backend, settings), err
		}
		if move.Kind == moves.Rename && liesInFolder(destination, move) {
			return destination, nil
		}
		return m.engine.locateAsIfAt(m.ctx, m.viewOf(m.file.Follow(moves.Endpoint{Stack: move.To.Stack}, index+1).Stack), m.dir(move.From.Stack))
	})
}

// liesInFolder recognises a local state that has come along with its folder, and not by yuba's doing.
func liesInFolder(l *store.Location, move moves.Move) bool {
	if l.Files == nil || filepath.IsAbs(l.Backend.LocalPath(nil, l.Workspace)) {
		return false
	}
	content, _ := os.ReadFile(l.Files[0]) // Its lineage is in the clear, also when it is encrypted.
	return len(content) > 0 && !strings.Contains(string(content), ","+move.Key()+",")
}

func (m *movedStates) place(l *store.Location, stack string, err error) (moves.Place, error) {
	if l == nil || err != nil {
		return moves.Place{}, err
	}
	if err := l.Check(); err != nil {
		return moves.Place{}, fmt.Errorf("%s: %w", stack, err)
	}
	if m.locations[l.Identity()] == nil {
		m.locations[l.Identity()] = l
	}
	present, err := m.present(stack)
	return moves.Place{ID: l.Identity(), InUse: present != nil && present.Identity() == l.Identity()}, err
}

func (m *movedStates) Source(index int) (moves.Place, error) {
	move := m.file.Moves[index]
	l, err := m.at(move.From.Stack, index)
	if err == nil && move.Kind == moves.Block && (l == nil || move.FromState != nil) {
		l, err = m.former(index)
	}
	return m.place(l, move.From.Stack, err)
}

func (m *movedStates) Destination(index int) (moves.Place, error) {
	stack := m.file.Moves[index].To.Stack
	l, err := m.at(stack, index+1)
	return m.place(l, stack, err)
}

func (m *movedStates) Read(place moves.Place) (read *state.State, err error) {
	if known, has := m.read[place.ID]; has || place.ID == "" {
		return known, nil
	}
	if locked := m.locked[place.ID]; locked != nil {
		read, err = locked.Read(m.ctx)
	} else {
		read, err = m.engine.ReadState(m.ctx, m.locations[place.ID])
	}
	if err == nil {
		m.read[place.ID] = read
	}
	return read, err
}

// carryOut locks the states that some moves change, works the moves out again under the locks, and writes.
func (m *movedStates) carryOut(indexes []int, lockArgs []string) (err error) {
	writer, err := m.engine.stateWriter(m.ctx, m.file.Root, m.own.req)
	if err != nil {
		return err
	}
	defer writer.close()
	m.locked = writer.locked
	for {
		steps, err := m.file.Steps(indexes, m)
		if err != nil {
			return err
		}
		unlocked := map[string]*store.Location{}
		for _, write := range steps.Writes {
			if m.locked[write.Place.ID] == nil {
				unlocked[write.Place.ID] = m.locations[write.Place.ID]
			}
		}
		if len(unlocked) == 0 {
			return writer.write(m.read, steps.Writes)
		}
		if err := writer.lock(unlocked, lockArgs); err != nil {
			return err
		}
		clear(m.read)
	}
}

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

// MoveState takes a whole state to another location, and leaves an empty one. Force replaces what is there.
// It gives the folder with the backups, which lies in root.
func (e *Engine) MoveState(ctx context.Context, root string, from, to *store.Location, force bool) (backups string, err error) {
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
	if len(there.Managed()) > 0 && there.Digest() != moving.Digest() && !force {
		return "", fmt.Errorf("%s: %w", to, ErrOccupied)
	}
	err = w.write(read, []moves.Write{{Place: destination, State: moving}, {Place: source, State: moving.Emptied()}})
	return w.backups, err
}

// ErrOccupied is MoveState's answer for a destination with resources.
var ErrOccupied = errors.New("the state there has resources of its own")
