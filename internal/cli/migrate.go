package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/stackfile"
	"github.com/yuba/yuba/internal/store"
)

func newMigrateCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "migrate FROM TO", Args: cobra.ExactArgs(2),
		Short: "Move the state of one stack to another that has none, at once",
		Long: `Move the state of one stack to another that has none, at once. The two may have different backends and keys.

Both states are locked and backed up, the destination is written first, and the source is left empty.
If it is cut off, run it again. To move a state through a pull request, use ` + "`yuba move`.",
		Example: "  cp -R app web\n  yuba backend migrate app web\n  rm -r app",
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			var places [2]*store.Location
			for i, name := range args {
				var err error
				if places[i], err = a.locateStack(ctx, name); err != nil {
					return fmt.Errorf("%s: %w", name, err)
				}
			}
			root := fsutil.Real(cmp.Or(moves.RootOf(a.dir), a.dir))
			rename, _ := moves.New(fsutil.Rel(root, fsutil.Real(a.path(args[0]))), fsutil.Rel(root, fsutil.Real(a.path(args[1])))) // One outside root goes unrecorded.
			backups, err := a.engine().MoveState(ctx, root, rename, places[0], places[1])
			if errors.Is(err, engine.ErrOccupied) {
				return fmt.Errorf("%w, so nothing was moved. To merge the two stacks, use `yuba move`", err)
			} else if err != nil {
				return err
			}
			fmt.Fprintf(a.stdout, "Moved the state of %s to %s. Backups are in %s.\nRemove %[1]s now: applying it would create everything again.\n", args[0], args[1], fsutil.Rel(a.dir, backups))
			return nil
		},
	}
	// Terragrunt needs it for a bucket that keeps no old versions. Yuba makes backups of its own.
	cmd.Flags().Bool("force", false, "")
	_ = cmd.Flags().MarkHidden("force")
	a.addEngineFlags(cmd.Flags())
	return cmd
}

func (a *app) locateStack(ctx context.Context, name string) (*store.Location, error) {
	dir := a.path(name)
	if _, err := a.generateStacks(ctx, cmp.Or(stackfile.OwnerOf(dir), a.dir), "plan", nil); err != nil {
		return nil, err
	}
	if dir = fsutil.Real(dir); a.engine().ConfigFile(dir) == "" && !module.HasCode(dir) {
		return nil, errors.New("there is no stack there. Both must be in the code: to follow a folder that is renamed already, add a block to " + moves.FileName)
	}
	return a.engine().Locate(ctx, engine.Request{Dir: dir, Stderr: a.stderr})
}
