package affected

import (
	"context"
	"path/filepath"
	"slices"

	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/moves"
)

// noteMoves finds the stacks on both sides of the blocks that moves.hcl has gained since base. A block may
// come in a later commit than its code.
func (c *changeSet) noteMoves(ctx context.Context, repo *git.Repo, base string) error {
	if _, changed := c.byPath[filepath.Join(c.links.top, moves.FileName)]; !changed {
		return nil
	}
	now, err := moves.Read(c.links.top)
	if err != nil {
		return err
	}
	text, _ := repo.ReadFile(ctx, base, moves.FileName)
	before, err := moves.Parse(text, moves.FileName)
	if err != nil {
		before = &moves.File{} // Nothing can have followed it.
	}
	c.moved = map[string]bool{}
	for i, m := range now.Moves {
		if !slices.ContainsFunc(before.Moves, func(old moves.Move) bool { return old.Text() == m.Text() }) {
			for _, side := range []moves.Endpoint{m.From, m.To} {
				c.moved[filepath.Join(c.links.top, now.Follow(moves.Endpoint{Stack: side.Stack}, i+1).Stack)] = true
			}
		}
	}
	for _, stack := range now.StartEmpty {
		if !slices.Contains(before.StartEmpty, stack) {
			c.moved[filepath.Join(c.links.top, stack)] = true
		}
	}
	return nil
}
