package engine

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/tofu"
)

// withMovedOutputs adds the outputs that a move has given a dependency, and that no apply has saved yet. So
// either side of a move can be planned and applied alone.
func (e *Engine) withMovedOutputs(ctx context.Context, dep *config.Dependency, req Request, saved tofu.Outputs) (tofu.Outputs, error) {
	lacks := len(saved) == 0 || dep.UsesAll || slices.ContainsFunc(dep.Uses, func(name string) bool { _, has := saved[name]; return !has })
	if !lacks || req.file != "" || e.given != nil || !e.isNamedByMove(req.Dir) {
		return saved, nil
	}
	if isAhead(ctx) {
		return nil, errNotAhead
	}
	p := e.planForOutputs(ctx, Request{Dir: req.Dir})
	if p == nil {
		return saved, nil
	}
	// Only when the objects stay as they are will the outputs have these values without an apply.
	if slices.ContainsFunc(p.Changes, changesObject) {
		if len(p.Moves) > 0 && len(saved) == 0 {
			return nil, errors.New("it has a move to carry out and other changes as well. Apply it first, or both together")
		}
		return saved, nil
	}
	outputs := maps.Clone(p.After)
	maps.DeleteFunc(outputs, func(_ string, output tofu.Output) bool { return !output.Value.IsWhollyKnown() })
	if outputs == nil {
		return saved, nil
	}
	maps.Copy(outputs, saved)
	return outputs, nil
}

func changesObject(c tofu.Change) bool {
	return c.Action() != "read" && (!c.IsNoOp() && c.Action() != "update" || !reflect.DeepEqual(c.Before, c.After))
}

func (e *Engine) isNamedByMove(dir string) bool {
	file, stack, err := e.movesFor(dir)
	return err == nil && file.Names(stack)
}

// readLinkedOutputs comes before the folder is locked. The other side of a move may find its state through this
// stack's outputs, which could not be read under that lock.
func (s *Session) readLinkedOutputs(ctx context.Context) error {
	file, stack, err := s.engine.movesFor(s.Config.Dir)
	if s.req.Command != "plan" && !tofu.WritesState(s.req.Command, s.req.Args) {
		return nil
	} else if s.ahead && file.Names(stack) {
		return errNotAhead
	}
	seen := map[string]bool{stack: true}
	for _, i := range file.Linked(stack) {
		for _, other := range []string{file.Moves[i].From.Stack, file.Moves[i].To.Stack} {
			if dir := filepath.Join(file.Root, other); !seen[other] && s.engine.isStack(dir) {
				_, _ = s.engine.evaluateBackend(ctx, Request{Dir: dir, Command: "plan", NoMocks: true, stateOnly: true}) // It matters only if the move is unfinished.
			}
			seen[other] = true
		}
	}
	return err
}
