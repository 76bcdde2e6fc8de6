package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/review"
	"github.com/yuba/yuba/internal/state"
	"github.com/yuba/yuba/internal/store"
	"github.com/yuba/yuba/internal/tofu"
	"github.com/yuba/yuba/internal/workfile"
)

// A stack whose state has yet to follow moves.hcl is planned against a private copy of the state as it will be.
// Tofu cannot apply that plan. So an apply carries the moves out, plans again, and holds that plan to the first.

// linkedMoves is what the stacks of a run know of some moves that share states.
type linkedMoves struct {
	sync.Mutex
	steps *moves.Steps
}

// movedState is a stack's state, as moves.hcl has it.
type movedState struct {
	file *moves.File
	// stack is the path in the file, and id the state's identity.
	stack, id string
	// state is nil for a stack that no move names, or that has no state.
	state *state.State
	// steps is set while they have yet to write that state.
	steps *moves.Steps
}

func (e *Engine) movesFor(dir string) (file *moves.File, stack string, err error) {
	dir = fsutil.Real(dir)
	root := moves.RootOf(dir)
	key := root
	if info, err := os.Stat(filepath.Join(root, moves.FileName)); err == nil {
		key = fmt.Sprint(root, info.Size(), info.ModTime())
	}
	read, _ := e.moveFiles.LoadOrStore(key, sync.OnceValues(func() (*moves.File, error) { return moves.Read(root) }))
	file, err = read.(func() (*moves.File, error))()
	return file, filepath.ToSlash(fsutil.Rel(cmp.Or(root, dir), dir)), err
}

// pull reads the session's state. It gives nil if there is none.
func (s *Session) pull(ctx context.Context) (*state.State, error) {
	if local, known := s.readLocalState(); known && local.Encrypted == "" {
		return s.engine.ReadState(ctx, new(store.Location).InFile(s.backend.LocalFile(s.WorkDir, s.env)))
	}
	printed, err := s.Capture(ctx, "state", tofu.Args{"pull"})
	if err != nil {
		return nil, err
	}
	return store.ParsePulled(printed)
}

func recordOf(read *state.State) (moves.Record, error) {
	if read == nil {
		return moves.Record{}, nil
	}
	return moves.RecordIn(read.Lineage)
}

// withLinked runs use while no other stack of the run reads or writes the states that moves link this one to.
func (s *Session) withLinked(ctx context.Context, moved movedState, use func(*linkedMoves, *movedStates, []int) error) error {
	own, err := s.Location()
	if err != nil {
		return err
	}
	indexes := moved.file.Linked(moved.stack)
	entry, _ := s.engine.linkedMoves.LoadOrStore(fmt.Sprintf("%p %d %s", moved.file, indexes[0], own.Workspace), &linkedMoves{})
	linked := entry.(*linkedMoves)
	linked.Lock()
	defer linked.Unlock()
	return use(linked, s.engine.movedStates(ctx, moved.file, view{req: s.req, workspace: own.Workspace}, own), indexes)
}

// movedState reads no state unless a move names the stack, and no other unless one of those is unfinished.
func (s *Session) movedState(ctx context.Context) (moved movedState, err error) {
	if moved.file, moved.stack, err = s.engine.movesFor(s.Config.Dir); err != nil || !moved.file.Names(moved.stack) {
		return moved, err
	}
	err = s.withLinked(ctx, moved, func(linked *linkedMoves, states *movedStates, indexes []int) (err error) {
		if moved.state, err = s.pull(ctx); err != nil {
			return err
		}
		if record, err := recordOf(moved.state); err != nil || moved.file.Finished(moved.stack, record) {
			return err
		}
		if s.args.Value("state") != "" {
			return errors.New("-state cannot be used until this stack's moves are carried out. Leave it out")
		}
		if _, err := states.present(moved.stack); err != nil {
			return err
		}
		if moved.id = states.ownState.Identity(); linked.steps == nil {
			states.read[moved.id] = moved.state
			steps, err := moved.file.Steps(indexes, states, 0)
			if err == nil {
				err = states.checkSteps(steps)
			}
			if err != nil {
				return err
			}
			linked.steps = steps
		}
		if after := linked.steps.After(moved.id); after != nil {
			moved.state, moved.steps = after, linked.steps
		}
		return nil
	})
	return moved, err
}

// repairMoves puts back a local state that a killed run has cut short, which would pass for an empty one.
func (s *Session) repairMoves(ctx context.Context) error {
	root := moves.RootOf(s.Config.Dir)
	if left, _ := os.ReadDir(filepath.Join(movesDir(root), "writing")); root == "" || len(left) == 0 {
		return nil
	}
	writer, err := s.engine.stateWriter(ctx, root, s.req)
	if err == nil {
		writer.close()
	}
	return err
}

// RefusePendingMoves is for a command that would change the state with no plan between.
func (s *Session) RefusePendingMoves(ctx context.Context) error {
	moved, err := s.movedState(ctx)
	if err == nil && moved.steps != nil {
		return fmt.Errorf("this stack's state has yet to follow %s. Run `yuba apply` first", moves.FileName)
	}
	return err
}

// stateBasis names a state by its content, since the other side may carry a move out between a plan and its apply.
func (m movedState) stateBasis(salt review.Salt) string {
	if m.state.IsEmpty() {
		return ""
	}
	outputs, _ := json.Marshal(m.state.Outputs)
	return salt.Hash(m.state.Digest() + string(outputs))
}

// onMovedState runs a plan against the state that the moves will leave.
func (s *Session) onMovedState(ctx context.Context, moved movedState, makePlan func() error) (err error) {
	if moved.steps == nil {
		return makePlan()
	}
	own, err := s.Location()
	if err != nil {
		return err
	}
	dir, err := s.engine.scratchDir("moved-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	path, data := filepath.Join(dir, own.Workspace, tofu.StateFile), tofu.DataDir(filepath.Join(dir, ".data"))
	private := s.engine.Store(own.InFile(path))
	defer private.Close()
	override := filepath.Join(s.WorkDir, workfile.StateOverride)
	defer func() { err = errors.Join(err, os.RemoveAll(override)) }()
	code := fmt.Sprintf("terraform {\n  backend \"local\" {\n    path = %s\n    workspace_dir = %s\n  }\n}\n", module.Quote(path), module.Quote(dir))
	if err := errors.Join(private.Create(ctx, moved.state), data.InitLocal(path, dir, s.dataDir()), os.WriteFile(override, []byte(code+addedMark), 0o600)); err != nil {
		return err
	}
	real := s.env
	defer func() { s.env = real }()
	s.env = real.With(map[string]string{"TF_DATA_DIR": string(data), "TF_WORKSPACE": own.Workspace})
	return makePlan()
}

// describe adds the moves to a plan. Only those that arrive are counted, so that a project's total has each once.
func (m movedState) describe(p *plan.Plan) {
	if p.Rehearsed = m.steps != nil; !p.Rehearsed {
		return
	}
	var lines, others []string
	for _, t := range m.steps.Transfers {
		from, to := t.FromStack+":"+t.FromAddress.String(), t.ToStack+":"+t.ToAddress.String()
		switch m.id {
		case t.To:
			lines = append(lines, fmt.Sprintf("  # %s moves here from %s", t.ToAddress, from))
			p.Moves = append(p.Moves, plan.Move{From: from, To: t.ToAddress.String()})
		case t.From:
			lines = append(lines, fmt.Sprintf("  # %s moves to %s", t.FromAddress, to))
		default:
			others = append(others, t.FromStack+" to "+t.ToStack)
		}
	}
	if p.Counts.Move += len(p.Moves); len(lines) == 0 {
		return
	}
	if slices.Sort(others); len(others) > 0 {
		lines = append(lines, "\nApplying this stack also carries out the moves from "+strings.Join(slices.Compact(others), ", ")+".")
	}
	if !p.HasChanges {
		p.Text = ""
	}
	p.HasChanges, p.Text = true, strings.TrimSpace(fmt.Sprintf("The state follows %s:\n\n%s\n\n%s", moves.FileName, strings.Join(lines, "\n"), p.Text))
}

// followMoves carries out the stack's moves, and gives the plan to apply in the place of p.
func (s *Session) followMoves(ctx context.Context, p *plan.Plan) (*plan.Plan, error) {
	if !p.Rehearsed && !p.Foreign {
		return p, nil
	} else if p.Foreign {
		return p, s.RefusePendingMoves(ctx)
	}
	var moved movedState
	var err error
	if moved.file, moved.stack, err = s.engine.movesFor(s.Config.Dir); err != nil {
		return nil, err
	}
	if moved.file.Names(moved.stack) {
		err = s.withLinked(ctx, moved, func(linked *linkedMoves, states *movedStates, indexes []int) error {
			linked.steps = nil
			return states.carryOut(indexes, s.args.Only("lock-timeout"))
		})
	}
	if err != nil {
		return nil, err
	}
	live := s.req.Live
	defer func() { s.req.Live = live }()
	s.req.Live = false
	fresh, err := s.Plan(ctx, p, s.done)
	if err != nil {
		return nil, err
	}
	if beyond := fresh.Beyond(p); len(beyond) > 0 || fresh.Rehearsed {
		return nil, fmt.Errorf("the state has moved, but its plan is no longer the one that was made, so nothing else was applied. Plan again:\n  %s", strings.Join(beyond, "\n  "))
	}
	return fresh, nil
}

// unlockOtherSide is force-unlock for a lock that a killed move has left on another state, which may have no stack any more.
func (s *Session) unlockOtherSide(ctx context.Context) (found bool, err error) {
	file, stack, err := s.engine.movesFor(s.Config.Dir)
	if err != nil || !file.Names(stack) || len(s.operands) != 1 {
		return false, nil //nolint:nilerr // The stack's own lock can be broken whatever is wrong with the file.
	}
	own, err := s.Location()
	if err != nil {
		return false, err
	}
	states := s.engine.movedStates(ctx, file, view{req: s.req, workspace: own.Workspace, noOutputs: true}, nil)
	for _, i := range file.Linked(stack) {
		// A state that cannot be found was not locked by a move either.
		_, _ = states.Source(i)
		_, _ = states.Destination(i)
	}
	for id, l := range states.locations {
		if id == own.Identity() || l.Files != nil {
			continue
		}
		other := s.engine.Store(l)
		defer other.Close()
		if other.LockID(ctx) != s.operands[0] {
			continue
		} else if !s.args.Has("force") {
			return true, fmt.Errorf("that lock is on %s, the other side of a move. Pass -force to break it", l)
		}
		if err = other.BreakLock(ctx, s.operands[0]); err == nil {
			s.req.notef("Unlocked %s.", l)
		}
		return true, err
	}
	return false, nil
}
