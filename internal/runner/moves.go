package runner

import (
	"context"
	"fmt"
	"slices"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/proc"
)

// renamed gives, by their present folders, the folders that stacks had at the base. Only the blocks that moves.hcl
// has gained since count, because another stack may have taken a folder that an earlier block names.
func (r *runner) renamed(ctx context.Context) (map[string]string, error) {
	now, err := moves.Read(r.root)
	if err != nil || now == nil || r.request.Base == "" {
		return nil, err
	}
	git := func(args ...string) ([]byte, error) {
		return proc.Cmd{Path: "git", Args: args, Dir: r.root, Env: r.Env}.Output(ctx)
	}
	listed, err := git("ls-tree", r.request.Base, "--", moves.FileName)
	if err != nil {
		r.say("Cannot tell which moves are new, so no Stack follows one: %v", err)
		return nil, ctx.Err()
	}
	done := map[string]bool{}
	if len(listed) > 0 {
		text, err := git("cat-file", "blob", r.request.Base+":"+moves.FileName)
		if err != nil {
			return nil, err
		}
		// The Project never took a commit whose file could not be read.
		if before, err := moves.Parse(text, moves.FileName); err == nil {
			for _, move := range before.Moves {
				done[move.Key()] = true
			}
		}
	}
	from := map[string]string{}
	for _, move := range now.Moves {
		if move.Kind == moves.Rename && !done[move.Key()] && move.From != move.To {
			first, chained := from[move.From.Stack]
			if delete(from, move.From.Stack); !chained {
				first = move.From.Stack
			}
			from[move.To.Stack] = first
		}
	}
	return from, nil
}

// refuseMovesOutOfReach stops a move of resources between stacks whose backend is the Stack's and not the code's.
// The other stack's state would seem to be an empty file in this pod.
func (r *runner) refuseMovesOutOfReach(code *module.Module) error {
	if r.request.Inputs.Git == nil || r.request.Command != nil || r.request.Inputs.Backend == nil && code.Backend() != nil {
		return nil
	}
	file, err := moves.Read(r.root)
	if err != nil {
		return err
	}
	linked := file.Linked(fsutil.Rel(r.root, r.dir))
	if at := slices.IndexFunc(linked, func(i int) bool { return file.Moves[i].Kind != moves.Rename }); at >= 0 {
		move := file.Moves[linked[at]]
		return fmt.Errorf("%s: the move of %s needs both states, and a runner reaches only its own Stack's. Nothing was changed. "+
			"Put a `removed` block in the one stack and an `import` block in the other, and delete this block", move.Range, move)
	}
	return nil
}
