package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"sync"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/tofu"
)

type outputsRead struct {
	once    sync.Once
	outputs tofu.Outputs
	err     error
}

type readingKey struct{}

// Outputs reads a stack's outputs from its state, once until the engine changes that state.
// A stack that was never applied has none. State that cannot be read is an error.
func (e *Engine) Outputs(ctx context.Context, dir string) (tofu.Outputs, error) {
	return e.outputsOf(ctx, Request{Dir: dir})
}

func (e *Engine) outputsOf(ctx context.Context, req Request) (tofu.Outputs, error) {
	req.Command = "output"
	dir := cmp.Or(req.file, req.Dir)
	reading, _ := ctx.Value(readingKey{}).([]string)
	if slices.Contains(reading, dir) {
		return nil, fmt.Errorf("the state of %s is found through its own outputs. Remove the dependency cycle", dir)
	}
	known := &e.outputs
	if isAhead(ctx) {
		known = &e.outputsAhead
	}
	entry, _ := known.LoadOrStore(dir, &outputsRead{})
	read := entry.(*outputsRead)
	read.once.Do(func() {
		ctx := context.WithValue(ctx, readingKey{}, append(slices.Clone(reading), dir))
		if read.outputs, read.err = e.readOutputs(ctx, req); blamesModule(read.err) && ctx.Err() == nil {
			// A backend that is only partly described may seem empty, so only outputs that are there count.
			req.stateOnly = true
			if outputs, err := e.readOutputs(ctx, req); err == nil && len(outputs) > 0 {
				read.outputs, read.err = outputs, nil
			}
		}
	})
	return read.outputs, read.err
}

// forgetOutputs follows a command that may have changed the state. After an empty plan, they are the plan's.
func (s *Session) forgetOutputs() {
	e, dir := s.engine, s.req.Dir
	e.outputPlans.Delete(dir)
	for _, known := range []*sync.Map{&e.outputs, &e.outputsAhead} {
		if known.Delete(dir); s.emptyPlan != nil && s.emptyPlan.After != nil && !s.hasHooks(s.req.Command) && !s.hasHooks("output") {
			read := &outputsRead{}
			read.once.Do(func() { read.outputs = s.emptyPlan.After })
			known.Store(dir, read)
		}
	}
}

func (e *Engine) readOutputs(ctx context.Context, req Request) (outputs tofu.Outputs, err error) {
	s, err := e.prepareFor(ctx, req)
	if err != nil {
		return nil, err
	}
	defer s.closeInto(&err)
	if err := cmp.Or(s.RefuseUnsavedState(), s.selectWorkspaceForOutput()); err != nil {
		return nil, err
	}
	// A hook may select the workspace or fetch the state, so only without one is the file the truth.
	if !s.hasHooks("output") && (!s.hasHooks("init") || !s.needsInit()) {
		if state, known := s.readLocalState(); known {
			if outputs, err := state.Outputs(); err == nil {
				return outputs, nil
			}
		}
	}
	if outputs, err := s.readOutputsAhead(ctx); err == nil {
		return outputs, nil
	}
	if err := s.ensureInit(ctx); err != nil {
		return nil, err
	}
	err = s.withHooks(ctx, s.hooks("output"), func() error {
		printed, err := s.Capture(ctx, "output", s.args.Only("state"), "-json")
		if err == nil {
			outputs, err = tofu.ParseOutputs(printed)
		}
		return err
	})
	return outputs, err
}

// StateVersion is the same for as long as nobody writes a stack's state. It is "" if that cannot be read.
func (e *Engine) StateVersion(ctx context.Context, dir string) (version string) {
	s, err := e.Open(ctx, Request{Dir: dir, Command: "output"})
	if err != nil {
		return ""
	}
	defer s.Close()
	if s.selectWorkspaceForOutput() == nil {
		_ = s.withHooks(ctx, s.hooks("output"), func() error {
			state, err := s.state(ctx)
			if err == nil {
				version = fmt.Sprintf("%s serial %d", state.Lineage, state.Serial)
			}
			return err
		})
	}
	return version
}

// readLocalState saves a tofu process when the state is a file that is plainly there, or plainly not.
func (s *Session) readLocalState() (state *tofu.State, known bool) {
	path := s.backend.LocalFile(s.WorkDir, s.env)
	if path == "" || s.args.Value("state") != "" || s.backendChanged() {
		return nil, false
	}
	data, err := fsutil.ReadRegular(path, tofu.MaxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return &tofu.State{}, true
	}
	state, parseErr := tofu.ParseState(data)
	return state, err == nil && parseErr == nil
}

// state reads the stack's state. Its resources and outputs are in the clear.
func (s *Session) state(ctx context.Context) (*tofu.State, error) {
	if state, known := s.readLocalState(); known && state.Encrypted == "" {
		return state, nil
	}
	pulled, err := s.Capture(ctx, "state", tofu.Args{"pull"})
	if err != nil || !slices.Contains(pulled, '{') {
		return &tofu.State{}, err
	}
	return tofu.ParseState(tofu.JSONIn(pulled))
}

// plannedOutputs are the outputs that a stack will have. An empty plan that is encrypted
// does not tell them, but leaves them as they are.
func (e *Engine) plannedOutputs(ctx context.Context, p *plan.Plan, asker Request) (tofu.Outputs, error) {
	if p.After != nil {
		return p.After, nil
	}
	return e.outputsOf(ctx, Request{Dir: p.Dir, Stderr: asker.Stderr})
}

// hasNothingToDestroy lets a project be destroyed twice: the second time, its dependencies
// have no outputs, and none are needed.
func (e *Engine) hasNothingToDestroy(ctx context.Context, req Request, failure error) bool {
	if _, missing := cause[*NoOutputsError](failure); !missing || !tofu.Destroys(req.Command, req.Args) {
		return false
	}
	s, err := e.Open(ctx, Request{Dir: req.Dir, Command: "state", Args: append(tofu.Args{"pull"}, req.Args.Only("var", "var-file")...)})
	if err != nil {
		return false
	}
	defer s.Close()
	state, err := s.state(ctx)
	return err == nil && !s.hasHooks(req.Command) && len(state.Resources) == 0 && len(state.Encoded) == 0 && s.RefusePendingMoves(ctx) == nil
}
