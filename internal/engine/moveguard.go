package engine

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"sync"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/store"
	"github.com/yuba/yuba/internal/tofu"
)

// plannedCode answers a guard's questions about the code, each once.
type plannedCode struct {
	codeOf    func(stack string) (*module.Tree, error)
	trees     map[string]*module.Tree
	committed func() int64
}

func (e *Engine) checkoutAt(ctx context.Context, root string) plannedCode {
	return plannedCode{
		codeOf: func(stack string) (*module.Tree, error) { return e.codeOf(ctx, filepath.Join(root, stack)) },
		trees:  map[string]*module.Tree{},
		committed: sync.OnceValue(func() int64 {
			if repo, err := git.Open(ctx, root, e.options.Env); err == nil {
				return repo.Committed(ctx)
			}
			return 0
		}),
	}
}

func (c plannedCode) Committed() int64 { return c.committed() }

func (c plannedCode) Declares(other moves.Endpoint) (_ bool, err error) {
	if c.trees[other.Stack] == nil {
		if c.trees[other.Stack], err = c.codeOf(other.Stack); err != nil {
			return false, err
		}
	}
	return declares(c.trees[other.Stack], other.Block), nil
}

// intentOf sorts out the changes that may come of a state and its code being in different stacks.
func (s *Session) intentOf(p *plan.Plan) (intent moves.Intent) {
	for _, change := range p.Changes {
		address, err := addr.Parse(change.Address)
		// An encrypted plan keeps its state to itself, and a mere update is not worth a process.
		if err != nil || address.IsData() || change.IsNoOp() || p.Encrypted() && change.Action() == "update" {
			continue
		}
		switch intent.Changes = append(intent.Changes, address.Block()); {
		case change.Action() == "create":
			intent.Creates = append(intent.Creates, address.Block())
		case change.Action() == "delete" && !declares(s.Code, address.Block()):
			intent.Destroys = append(intent.Destroys, address.Block())
		}
	}
	intent.Changes, intent.Creates, intent.Destroys = slices.Compact(intent.Changes), slices.Compact(intent.Creates), slices.Compact(intent.Destroys)
	return intent
}

// declares takes a module whose code is not at hand to have everything.
func declares(code *module.Tree, block addr.Block) bool {
	if m := code.Modules[string(block.Scope)]; m != nil {
		return m.Find("resource", block.Name) != nil
	}
	return slices.ContainsFunc(code.Missing, func(key string) bool { return addr.Scope(key).Contains(block.Scope) })
}

func (e *Engine) codeOf(ctx context.Context, dir string) (*module.Tree, error) {
	if !e.isStack(dir) {
		return &module.Tree{}, nil
	}
	s, code, err := e.look(ctx, view{req: Request{Dir: dir}, noOutputs: true})
	if err != nil {
		return nil, err
	}
	tree, _ := e.reader(s.Executable).ReadTreeOver(code.Module, nil, code.Overlay)
	return tree, nil
}

// checkSteps refuses steps that would leave some stack's code without its objects.
func (m *movedStates) checkSteps(steps *moves.Steps) error {
	if err := steps.Followed(m.engine.checkoutAt(m.ctx, m.file.Root)); err != nil {
		return err
	}
	h := m.engine.historyOf(m.file.Root)
	defer h.Unlock()
	for _, t := range steps.Transfers {
		if t.Move.Kind == moves.Block && t.Move.FromState == nil && m.engine.isStack(m.dir(t.FromStack)) {
			continue
		}
		if owner := h.ownedBy(m.ctx, m.locations[t.From], m.dir(t.FromStack)); owner != "" && !m.engine.isNamedByMove(owner) {
			return fmt.Errorf("%s:%d would take the state %s, which is that of %s. Correct the block's from, or its from_state",
				moves.FileName, t.Move.Range.Start.Line, m.locations[t.From], fsutil.Rel(m.file.Root, owner))
		}
	}
	return nil
}

// checkAgainstMoves refuses a plan that would create or destroy what is only somewhere else.
// It takes the state from the plan's file, so only an encrypted one costs a process.
func (s *Session) checkAgainstMoves(ctx context.Context, moved movedState, p *plan.Plan) (err error) {
	intent := s.intentOf(p)
	if intent.Stack = moved.stack; len(intent.Changes) == 0 || s.args.Value("state") != "" {
		return nil
	}
	prior := moved.state
	if !moved.file.Names(moved.stack) {
		if content, planErr := tofu.StateFileInPlan(p.File); planErr == nil {
			prior, err = store.ParsePulled(content)
		} else {
			prior, err = s.pull(ctx)
		}
	}
	record, recordErr := recordOf(prior)
	if err := cmp.Or(err, recordErr); err != nil {
		return err
	}
	held := map[addr.Block]bool{}
	for _, o := range prior.Managed() {
		held[o.Address.Block()] = true
	}
	intent.Creates = slices.DeleteFunc(intent.Creates, func(block addr.Block) bool { return held[block] })
	err = moved.file.Guard(intent, record, s.engine.checkoutAt(ctx, moved.file.Root))
	if given := s.engine.given; err != nil || len(intent.Creates) == 0 || p.Kind == plan.Mocked || given != nil && given.Own {
		return err
	}
	if err := s.checkSourcesFound(ctx, moved, record, intent.Creates); err != nil || len(held) > 0 {
		return err
	}
	return s.checkEarlierStates(ctx, moved, intent.Creates)
}
