package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/removed"
)

func init() { register(newOrphansCommand) }

func newOrphansCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "orphans", GroupID: groupInspect, Args: cobra.NoArgs,
		Short: "List the states that hold resources, and that no stack owns",
		Long: `List the states that hold resources and that no stack of this repository owns, each with the commands that
adopt or destroy it.

It searches the folders, S3 and GCS buckets and Kubernetes namespaces in which the stacks keep their states,
and names every other backend as not searched. It fails if a search does, or if it could search nothing.`,
		Example: "  yuba orphans\n  yuba orphans --json",
		RunE: func(cmd *cobra.Command, _ []string) error {
			finder, search, err := a.searchOrphans(cmd.Context())
			if err == nil {
				err = a.style().Orphans(a.stdout, search, finder.Project.Root, asJSON)
			}
			switch {
			case err != nil:
				return err
			case slices.ContainsFunc(search.Gaps, func(gap removed.Gap) bool { return gap.Err != nil }):
				return errors.New("a search failed, so there may be more")
			case len(search.Searched) == 0:
				return errors.New("nothing was searched: no stack here keeps its state in a folder, in S3 or GCS, or in Kubernetes")
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	a.addReadingFlags(cmd.Flags())
	cmd.AddCommand(newAdoptCommand(a))
	return cmd
}

func newAdoptCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "adopt LOCATION STACK", Args: cobra.ExactArgs(2),
		Short: "Give a state that no stack owns to a stack that has none",
		Long: `Give a state that ` + "`yuba orphans`" + ` lists to a stack that has none. It only adds a block to moves.hcl:
the state follows in the next plan and apply.`,
		Example: "  yuba orphans adopt s3://acme-state/old/terraform.tfstate live/web",
		RunE: func(cmd *cobra.Command, args []string) error {
			finder, search, err := a.searchOrphans(cmd.Context())
			if err != nil {
				return err
			}
			named := slices.DeleteFunc(search.Orphans, func(o *removed.Orphan) bool {
				return o.Location != args[0] && o.Location != fsutil.Real(a.path(args[0]))
			})
			if len(named) == 0 {
				return fmt.Errorf("%s is not among the states that `yuba orphans` lists", args[0])
			} else if len(named) > 1 {
				return fmt.Errorf("several servers have %s. Write a from_state block in %s by hand", args[0], moves.FileName)
			}
			move, path, err := finder.Adoption(cmd.Context(), named[0], fsutil.Real(a.path(args[1])))
			if err != nil {
				return err
			}
			text, err := os.ReadFile(path)
			if err == nil || errors.Is(err, fs.ErrNotExist) {
				text, err = moves.Append(text, move)
			}
			if err == nil {
				err = fsutil.WriteAtomic(path, text, 0o644)
			}
			if err == nil {
				fmt.Fprintf(a.stdout, "Added to %s:\n\n%s\nCommit it. The state follows in the next plan and apply.\n", fsutil.Rel(a.dir, path), move.Text())
			}
			return err
		},
	}
	a.addReadingFlags(cmd.Flags())
	return cmd
}

// searchOrphans covers the whole repository, since any of its stacks may own a state.
func (a *app) searchOrphans(ctx context.Context) (*removed.Finder, *removed.Search, error) {
	a.engine().RunsProject()
	top := fsutil.RepoRoot(a.dir)
	if top == "" {
		p, err := a.discover(ctx, "plan", nil)
		if err != nil {
			return nil, nil, err
		}
		top = cmp.Or(moves.RootOf(a.dir), p.Top())
	}
	if _, err := a.generateStacks(ctx, top, "plan", nil); err != nil {
		return nil, nil, err
	}
	p, err := a.discoverBelow(ctx, top, "plan", nil)
	if err != nil {
		return nil, nil, err
	}
	finder := a.removedFinder(p, "plan", false)
	finder.Thorough = true
	search, err := finder.Orphans(ctx)
	return finder, search, err
}
