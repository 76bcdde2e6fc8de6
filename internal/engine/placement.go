package engine

import (
	"context"
	"slices"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/store"
	"github.com/yuba/yuba/internal/tofu"
)

// Place is Locate for a stack of the checkout or of a revision in use. It reads no outputs. Without commands it also
// runs and fetches nothing, assumes no role, and takes no notice of a hook that selects a workspace.
func (e *Engine) Place(ctx context.Context, dir string, commands bool) (*store.Location, error) {
	v := view{req: Request{Dir: dir}, static: !commands, lookups: true, noOutputs: true}
	if rev, found := e.revisionOf(dir); found {
		v.scratch = rev.Scratch
	}
	return e.locate(ctx, v)
}

// MovedStates gives the identities of the states from which the moves take something, as far as they can be found.
func (e *Engine) MovedStates(ctx context.Context, file *moves.File, commands bool) (identities []string) {
	states := e.movedStates(ctx, file, view{static: !commands, lookups: true, noOutputs: true}, nil)
	for i, move := range file.Moves {
		if move.Kind == moves.Block {
			continue
		}
		if l, _ := states.former(i); l != nil {
			identities = append(append(identities, l.Identity()), l.Files...)
		}
	}
	return identities
}

// Declares reports whether a stack's code has one of the blocks.
func (e *Engine) Declares(ctx context.Context, dir string, blocks []addr.Block) bool {
	code, err := e.codeOf(ctx, dir)
	return err == nil && slices.ContainsFunc(blocks, func(block addr.Block) bool { return declares(code, block) })
}

// PullState has tofu read a stack's state, in the workspace that its hooks select. It gives nothing if there is none.
func (e *Engine) PullState(ctx context.Context, dir string) (data []byte, err error) {
	s, err := e.Open(ctx, Request{Dir: dir, Command: "output"})
	if err != nil {
		return nil, err
	}
	defer s.closeInto(&err)
	if err := s.selectWorkspaceForOutput(); err != nil {
		return nil, err
	}
	err = s.withHooks(ctx, s.hooks("output"), func() error {
		pulled, err := s.Capture(ctx, "state", tofu.Args{"pull"})
		if slices.Contains(pulled, '{') {
			data = tofu.JSONIn(pulled)
		}
		return err
	})
	return data, err
}
