package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/move"
)

func init() { register(newMoveCommand) }

func newMoveCommand(a *app) *cobra.Command {
	var options move.Options
	cmd := &cobra.Command{
		Use:     "move FROM... TO",
		GroupID: groupPlatform,
		Short:   "Rename or merge stacks, or move resources between them",
		Long: `Move edits the code, and records the move in moves.hcl. The state follows in the next plan and apply.

FROM is a stack's folder, STACK:ADDRESS for a resource or module, or STACK:* for all that a stack holds.
An address may have * and ? in its names. TO is a folder, or STACK:ADDRESS for another address.`,
		Example: `  yuba move live/app live/web                        a stack to another folder
  yuba move live/web:aws_db_instance.main live/db    a resource to a new or existing stack
  yuba move live/web:module.a live/db:module.b       under another address
  yuba move 'live/small:*' live/big                  merge`,
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := move.ParseRequest(cmp.Or(a.workingCopy, a.dir), args)
			if err != nil {
				return err
			}
			if options.Engine, options.Env = a.engine(), a.env; !a.quiet() {
				options.Progress = a.notice
			}
			m, err := move.Prepare(cmd.Context(), request, options)
			if err != nil {
				return err
			}
			files := m.Files()
			if !options.DryRun {
				if err := m.Commit(cmd.Context()); err != nil {
					return err
				}
			}
			a.printMove(m, files, options.DryRun)
			return nil
		},
	}
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "list what would change, and change nothing")
	cmd.Flags().BoolVar(&options.AllowChanges, "allow-changes", false, "move although a value or setting would change with it")
	cmd.Flags().Var((*assignments)(&a.options.Features), "feature", "set a feature flag")
	cmd.Flags().StringVar(&a.options.AuthCommand, "auth-provider-cmd", "", "run `COMMAND` in each stack's folder for its credentials")
	fromEnvironment(cmd.Flags(), "feature", "auth-provider-cmd")
	return cmd
}

func (a *app) printMove(m *move.Move, files []move.FileChange, dryRun bool) {
	verb, next := "Moved", "No state has changed. Commit all of this together.\nThen `yuba plan` shows the move, and `yuba apply` carries it out."
	if dryRun {
		verb, next = "Would move", "No file has changed."
	}
	for _, block := range m.Blocks {
		fmt.Fprintf(a.stdout, "%s %s\n", verb, block)
	}
	fmt.Fprintln(a.stdout)
	for _, file := range files {
		name := fsutil.Rel(m.Root, file.Path)
		if file.From != "" {
			name = fsutil.Rel(m.Root, file.From) + " to " + name
		}
		fmt.Fprintf(a.stdout, "  %-6s  %s\n", file.Action, name)
	}
	for _, note := range m.Notes {
		fmt.Fprintf(a.stdout, "\n%s\n", a.engine().Secrets.String(note))
	}
	if len(m.Warnings) > 0 {
		fmt.Fprint(a.stderr, "\n", a.style().Error(m.Warnings))
	}
	fmt.Fprintf(a.stdout, "\n%s\n", next)
}
