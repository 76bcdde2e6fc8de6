package engine

import (
	"context"
	"errors"

	"github.com/yuba/yuba/internal/backend"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/store"
	"github.com/yuba/yuba/internal/tofu"
)

// GiveOutputs tells the engine a stack's outputs, so that it does not read that stack's state.
// A pod has the rights to its own state only.
func (e *Engine) GiveOutputs(dir string, outputs tofu.Outputs) {
	read := &outputsRead{outputs: outputs}
	read.once.Do(func() {})
	e.outputs.Store(dir, read)
}

// GivenStates is where a driver keeps states, in the place of the backends that the code names.
type GivenStates struct {
	// Own says that the stack which runs has such a state. The repository's history then tells nothing of it.
	Own bool
	// Present are by the stack's path in moves.hcl, and Former by the key of a move whose source has left the code.
	Present, Former map[string]backend.Backend
}

// GiveStates is for a driver whose files do not outlast the run, so that no move may use a local state. Call it before any stack runs.
func (e *Engine) GiveStates(states GivenStates) { e.given = &states }

// FormerState is where the files say that the source of a move had its state. It is nil if they do not tell.
func (e *Engine) FormerState(ctx context.Context, file *moves.File, index int) *store.Location {
	l, _ := e.movedStates(ctx, file, view{noOutputs: true}, nil).former(index)
	return l
}

// locateGiven takes all but the backend from the stack's files.
func (e *Engine) locateGiven(ctx context.Context, v view, given backend.Backend) (*store.Location, error) {
	l, err := e.locate(ctx, v)
	if err != nil {
		// What waits for outputs cannot be the backend.
		v.static, v.lookups = true, true
		l, err = e.locate(ctx, v)
	}
	return withBackend(l, given), err
}

func withBackend(l *store.Location, given backend.Backend) *store.Location {
	if l == nil {
		return nil
	}
	changed := *l
	changed.Backend, changed.Files = given, nil
	return &changed
}

// Deferral is the plan of a stack that could not even be opened, if that was only for want of an output that is not known yet.
// For any other error it is nil.
func Deferral(dir string, err error) *plan.Plan {
	if wait, waits := errors.AsType[*waitError](err); waits {
		return plan.Defer(dir, wait.what+" depends on an output that is known only after apply", false)
	}
	return nil
}
