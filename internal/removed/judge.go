package removed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/moves"
)

// withResources keeps the stacks whose states hold resources that no stack of the checkout has taken over,
// or cannot be read. It notes why one must not be destroyed.
func (f *Finder) withResources(ctx context.Context, stacks []*Stack) (left []*Stack, err error) {
	stacks = slices.DeleteFunc(slices.Clone(stacks), f.hasMoved)
	if len(stacks) == 0 {
		return nil, nil
	}
	if err := f.findOwners(ctx); err != nil {
		return nil, err
	}
	keep := make([]bool, len(stacks))
	inParallel(stacks, func(i int, s *Stack) { keep[i] = f.judge(ctx, s) })
	for i, s := range stacks {
		if keep[i] {
			left = append(left, s)
		}
	}
	return left, ctx.Err()
}

// hasMoved reports whether moves.hcl renames or merges the stack in a block that is newer than its code.
func (f *Finder) hasMoved(s *Stack) bool {
	earlier, err := moves.Read(s.revision.Top)
	return slices.ContainsFunc(f.movesFrom(s), func(m moves.Move) bool {
		return m.Kind != moves.Block && (err != nil || !slices.ContainsFunc(earlier.Moves, func(old moves.Move) bool { return old.Key() == m.Key() }))
	})
}

func (f *Finder) movesFrom(s *Stack) []moves.Move {
	path := fsutil.Rel(f.repo.Root, s.Dir)
	return slices.DeleteFunc(slices.Clone(f.moves.Moves), func(m moves.Move) bool { return m.From.Stack != path || m.To.Stack == path })
}

func (f *Finder) judge(ctx context.Context, s *Stack) (isLeft bool) {
	if f.owners.owns(s.place) {
		return false
	}
	found, err := f.read(ctx, s.place, f.RunsCode)
	if err != nil {
		s.Resources, s.Unread, s.Refusal = -1, err, err
		return !errors.Is(err, errOnlyTofu)
	}
	if found.isEmpty() {
		return false
	}
	others, unread := f.otherManagers(ctx, s)
	var own []object
	for _, o := range found.objects {
		moving := slices.IndexFunc(f.movesFrom(s), func(m moves.Move) bool { return m.Kind == moves.Block && m.From.Block.Contains(o.address.Block()) })
		switch stack := others.of(o); {
		case stack != "":
			s.Refusal = fmt.Errorf("%s manages its %s too. Bring the stack back, and run `yuba state rm` there for what it no longer owns", f.name(stack), o.address.Block())
		case moving >= 0:
			s.Refusal = fmt.Errorf("%s moves its %s to %s. Apply that first", moves.FileName, o.address.Block(), f.movesFrom(s)[moving].To.Stack)
		default:
			own = append(own, o)
		}
	}
	found.objects = own
	s.Resources, s.Refusal = found.count(), cmp.Or(s.Refusal, f.refusal(s), unread, f.renamed(ctx, s, found))
	s.Excluded = s.revision.project.Stacks[s.Code].Excludes("destroy") || s.revision.project.Stacks[s.Code].Excludes("apply")
	return !found.isEmpty()
}

// isNew reports whether a stack of the checkout may have come since the revision.
func (f *Finder) isNew(s *Stack, dir string) bool {
	return s.revision.project.Stacks[s.revision.Path(dir)] == nil && f.Engine.ConfigFile(s.revision.Path(dir)) == "" &&
		(f.owners.project.Stacks[dir] != nil || !fsutil.IsDir(s.revision.Path(dir)) || dir == s.Dir)
}

// otherManagers reads the states to which a removed stack's may have been copied, or its objects imported.
// Those of new stacks must be read. An older one may be in an account that is out of reach.
func (f *Finder) otherManagers(ctx context.Context, s *Stack) (managers, error) {
	stacks := slices.DeleteFunc(slices.Clone(f.owners.stacks), func(p placed) bool { return !f.Destroys && !f.isNew(s, p.dir) })
	return f.managersAmong(ctx, stacks, func(dir string) bool { return f.Destroys && f.isNew(s, dir) })
}

func (f *Finder) managersAmong(ctx context.Context, stacks []placed, mustRead func(dir string) bool) (managers, error) {
	states, failures := make([]contents, len(stacks)), make([]error, len(stacks))
	inParallel(stacks, func(i int, p placed) {
		var err error
		if states[i], err = f.read(ctx, p, mustRead(p.dir)); err != nil && mustRead(p.dir) {
			failures[i] = fmt.Errorf("the new stack %s may have taken its resources over, and its state cannot be read: %w", f.name(p.dir), err)
		}
	})
	found := managers{}
	for i, p := range stacks {
		found.add(p.dir, states[i])
	}
	return found, cmp.Or(failures...)
}

// refusal is what the code, old or new, has against destroying the stack.
func (f *Finder) refusal(s *Stack) error {
	if s.config.PreventDestroy {
		return errors.New("it had prevent_destroy. Bring it back without that in one commit, and remove it in the next")
	}
	if at := slices.IndexFunc(f.movesFrom(s), func(m moves.Move) bool { return m.Kind != moves.Block }); at >= 0 {
		return fmt.Errorf("%s moves it to %s. Apply that or, if it was carried out before, delete the block", moves.FileName, f.movesFrom(s)[at].To.Stack)
	}
	for _, p := range f.owners.stacks {
		if stack := f.owners.project.Stacks[p.dir]; stack != nil && pointsAt(stack.Links, s.Dir) {
			return fmt.Errorf("%s still depends on it. Remove that dependency", f.name(p.dir))
		}
	}
	// Only its old folder remembers the choice.
	if l := s.place.Location; l != nil && l.Workspace != cmp.Or(l.Env["TF_WORKSPACE"], "default") {
		return fmt.Errorf("it last ran in the workspace %s. Set TF_WORKSPACE to that", l.Workspace)
	}
	return nil
}

func pointsAt(links *config.Links, dir string) bool {
	return slices.ContainsFunc(links.After, func(link config.Link) bool { return link.Dir == dir }) ||
		slices.ContainsFunc(links.Dependencies, func(dep *config.Dependency) bool { return dep.Enabled && dep.Dir == dir })
}

func (f *Finder) renamed(ctx context.Context, s *Stack, held contents) error {
	dir := f.successor(ctx, held, func(dir string) bool { return f.isNew(s, dir) })
	if dir == "" {
		return nil
	}
	return fmt.Errorf("%s has no state and declares its resources, so may be the same stack. Add the rename to %s or, if it is a new one, list it there under start_empty", f.name(dir), moves.FileName)
}

// successor gives one of some stacks that has no state, and declares some of what a state holds, or "".
func (f *Finder) successor(ctx context.Context, held contents, among func(dir string) bool) string {
	for _, p := range f.owners.stacks {
		if !among(p.dir) || slices.Contains(f.moves.StartEmpty, fsutil.Rel(f.moves.Root, p.dir)) {
			continue
		}
		if own, err := f.read(ctx, p, f.Destroys); err == nil && own.isEmpty() && f.Engine.Declares(ctx, p.dir, held.blocks()) {
			return p.dir
		}
	}
	return ""
}
