package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/state"
	"github.com/yuba/yuba/internal/store"
	"github.com/yuba/yuba/internal/tofu"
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

func (m *movedStates) given() *GivenStates { return cmp.Or(m.engine.given, &GivenStates{}) }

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
		if given, has := m.given().Present[stack]; has {
			return m.engine.locateGiven(m.ctx, m.viewOf(stack), given)
		}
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
		if given, has := m.given().Former[move.Key()]; has {
			return withBackend(destination, given), nil
		}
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
	// A workspace that is selected in one folder says nothing of the other's, and a new stack has none selected.
	if own := m.ownState; own != nil && own.Workspace != l.Workspace && own.Env["TF_WORKSPACE"] == l.Env["TF_WORKSPACE"] {
		return moves.Place{}, fmt.Errorf("this stack is in the workspace %s, and %s in %s. Set TF_WORKSPACE, or select one workspace in both", own.Workspace, stack, l.Workspace)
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
	if l := m.locations[place.ID]; l.Files != nil && m.engine.given != nil {
		return nil, fmt.Errorf("the state %s is neither in a backend nor one of this Project's, so it is out of reach. Nothing was changed. "+
			"Move the objects with `removed` and `import` blocks, and delete this block", l)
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
	committed := m.engine.checkoutAt(m.ctx, m.file.Root).Committed()
	for {
		steps, err := m.file.Steps(indexes, m, committed)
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
			if failure, ok := errors.AsType[*tofu.Failure](err); ok && failure.Lock().ID != "" {
				return fmt.Errorf("%w\nIf that run has ended, run `yuba force-unlock -force %s` in this stack's folder, and apply again", err, failure.Lock().ID)
			}
			return err
		}
		clear(m.read)
	}
}
