package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/plural"
	"github.com/yuba/yuba/internal/split"
	"github.com/yuba/yuba/internal/split/carve"
)

func init() { register(newSplitCommand) }

type splitCommands struct {
	*app
	settings split.Options
	only     []string
}

func newSplitCommand(a *app) *cobra.Command {
	c := &splitCommands{app: a}
	cmd := &cobra.Command{
		Use:     "split",
		GroupID: groupPlatform,
		Short:   "Turn a monolith into stacks, code and state, with proof",
		Long: `Split moves modules and resources out of the root module in this folder, into stacks of their own.
split.hcl says what goes where. Every split is rehearsed and proven first, and can be undone.`,
		Example: `  yuba split init --each 'module.cluster.module.*'
  yuba split plan
  yuba split apply --only redis`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(c.initCommand(), c.codeCommand(), c.planCommand(), c.applyCommand(), c.statusCommand(), c.undoCommand())
	return cmd
}

func (c *splitCommands) action(cmd *cobra.Command, run func(context.Context, *split.Splitter, []string) error) *cobra.Command {
	if cmd.Args == nil {
		cmd.Args = cobra.NoArgs
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c.settings.Dir = c.dir
		c.settings.Engine = engine.Options{Env: c.env, BaseDir: c.dir, TofuPath: c.tofuPath, NoProviderProxy: c.options.NoProviderProxy}
		if strings.Contains(c.tofuPath, "/") {
			c.settings.Engine.TofuPath, _ = filepath.Abs(c.tofuPath)
		}
		if !c.quiet() {
			c.settings.Progress = c.notice
		}
		splitter := split.New(c.settings)
		defer splitter.Close()
		err := run(cmd.Context(), splitter, args)
		if errors.Is(err, carve.ErrNothingLeft) {
			fmt.Fprintln(c.stdout, "Those stacks are split off already.")
			return nil
		}
		return err
	}
	return cmd
}

func (c *splitCommands) withOnly(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringSliceVar(&c.only, "only", nil, "split off only the stack `NAME` (repeatable)")
	return cmd
}

func (c *splitCommands) withStateFlags(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&c.settings.AllowTainted, "allow-tainted", false, "carry tainted and deposed objects over as they are")
	cmd.Flags().IntVar(&c.settings.Parallelism, "parallelism", 0, "work on `N` stacks at once (default: one for each processor)")
	cmd.Flags().BoolVar(&c.options.NoProviderProxy, "no-provider-proxy", false, "let tofu start providers itself")
	return cmd
}

func (c *splitCommands) initCommand() *cobra.Command {
	var each []string
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Propose a split.hcl",
		Long: `Init writes a split.hcl with one stack for each match of --each, or else for each module call, or else for each
group of related resources. It keeps together what cannot be parted, and says why in the file.`,
		Example: `  yuba split init
  yuba split init --each 'module.cluster.module.*' --each 'aws_db_instance.*'`,
	}
	cmd.Flags().StringArrayVar(&each, "each", nil, "make a stack of each address that matches `PATTERN` (repeatable)")
	return c.action(cmd, func(ctx context.Context, s *split.Splitter, _ []string) error {
		proposal, err := s.Init(ctx, each)
		if err != nil {
			return err
		}
		fmt.Fprintf(c.stdout, "Wrote %s with %s. Read it, and rehearse it with `yuba split plan`.\n", carve.MapFile, plural.Count(proposal.Stacks, "stack"))
		for _, warning := range proposal.Warnings {
			fmt.Fprintln(c.stderr, "Warning:", warning)
		}
		return nil
	})
}

func (c *splitCommands) codeCommand() *cobra.Command {
	cmd := c.withOnly(&cobra.Command{
		Use:     "code DIR",
		Short:   "Write the resulting code to a folder, for reading",
		Long:    "Code writes the code as it would be after the split into DIR. It needs no state, provider or network.",
		Example: "  yuba split code ../preview",
		Args:    cobra.ExactArgs(1),
	})
	return c.action(cmd, func(ctx context.Context, s *split.Splitter, args []string) error {
		code, err := s.Code(ctx, c.path(args[0]), c.only)
		if err == nil {
			s.PrintCode(c.stdout, code)
			fmt.Fprintf(c.stdout, "\nThe code is in %s. It is for reading: no state has been split, so do not apply it.\n", args[0])
		}
		return err
	})
}

func (c *splitCommands) prove(ctx context.Context, s *split.Splitter, only []string) (*split.Proof, error) {
	proof, err := s.Prove(ctx, only)
	if err != nil {
		return nil, err
	}
	if !c.quiet() {
		fmt.Fprintln(c.stderr)
	}
	if s.PrintProof(c.stdout, proof); !proof.Holds() {
		return nil, split.ErrNotProven
	}
	return proof, nil
}

func (c *splitCommands) planCommand() *cobra.Command {
	cmd := c.withStateFlags(c.withOnly(&cobra.Command{
		Use:     "plan",
		Short:   "Rehearse and prove the split; change nothing",
		Long:    "Plan cuts a copy of the state, plans every resulting stack, and compares it with the monolith.\nIt exits with 1 unless each is identical, or has the same pending changes as before.",
		Example: "  yuba split plan\n  yuba split plan --only redis",
	}))
	return c.action(cmd, func(ctx context.Context, s *split.Splitter, _ []string) error {
		_, err := c.prove(ctx, s, c.only)
		return err
	})
}

func (c *splitCommands) applyCommand() *cobra.Command {
	var retire bool
	cmd := c.withStateFlags(c.withOnly(&cobra.Command{
		Use:     "apply",
		Short:   "Prove the split, ask, and cut over",
		Long:    "Apply proves the split, asks once, backs the state up and moves code and state. It changes no\ninfrastructure. If it was interrupted, running it again finishes the job.",
		Example: "  yuba split apply\n  yuba split apply --only redis -auto-approve",
	}))
	cmd.Flags().BoolVar(&retire, "retire", false, "if only hubs and empty wrappers are left, remove them and archive the old state")
	return c.action(cmd, func(ctx context.Context, s *split.Splitter, _ []string) error {
		if _, err := s.Recover(ctx); err != nil {
			return err
		}
		proof, err := c.prove(ctx, s, c.only)
		if errors.Is(err, carve.ErrNothingLeft) {
			fmt.Fprintln(c.stdout, "Those stacks are split off already.")
			return c.offerRetirement(ctx, s, retire)
		} else if err != nil {
			return err
		}
		if err := c.agree(ctx, "Move this code and state into "+plural.Count(len(proof.Code.Stacks), "stack")+"?"); err != nil {
			return err
		}
		if err := s.Apply(ctx, proof); err != nil {
			return err
		}
		fmt.Fprintf(c.stdout, "\nSplit off %s. Commit the code now: an older checkout would create what has moved a second time.\n`yuba split undo` takes it back.\n", plural.Count(len(proof.Code.Stacks), "stack"))
		return c.offerRetirement(ctx, s, retire)
	})
}

func (c *splitCommands) agree(ctx context.Context, question string) error {
	yes, err := c.confirm(ctx, question)
	if err == nil && !yes {
		return errors.New("cancelled, and nothing was changed")
	}
	return err
}

// offerRetirement asks a question of its own, which -auto-approve does not answer.
func (c *splitCommands) offerRetirement(ctx context.Context, s *split.Splitter, asked bool) error {
	retirement, obstacle, err := s.Retirement(ctx)
	if err != nil || retirement == nil {
		if asked && obstacle != "" {
			return errors.New("what is left cannot be retired: " + obstacle)
		}
		return err
	}
	const offer = "Nothing is left here but hubs and empty wrappers."
	if !asked && !c.unattended {
		if asked, err = c.ask(ctx, offer+" Remove that code, and archive the old state?"); err != nil && !errors.Is(err, errNobodyToAsk) {
			return err
		}
	}
	if !asked {
		fmt.Fprintln(c.stdout, offer, "`yuba split apply --retire` removes them and archives the old state.")
		return nil
	}
	archive, err := s.Retire(ctx, retirement)
	if err == nil {
		fmt.Fprintf(c.stdout, "Retired what was left. Its state is archived in %s.\n", archive)
	}
	return err
}

func (c *splitCommands) statusCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "status", Short: "Show how far the split has come", Long: "Status lists the stacks that are split off, and those still to do. It exits with 1 if a split or undo is unfinished."}
	return c.action(cmd, func(ctx context.Context, s *split.Splitter, _ []string) error { return s.PrintStatus(ctx, c.stdout) })
}

func (c *splitCommands) undoCommand() *cobra.Command {
	var discardEdits bool
	cmd := c.withStateFlags(&cobra.Command{
		Use:     "undo [NAME]",
		Short:   "Merge stacks back into the monolith",
		Long:    "Undo merges the current states of all stacks, or of one, into the monolith's, and restores the code.",
		Example: "  yuba split undo\n  yuba split undo redis",
		Args:    cobra.MaximumNArgs(1),
	})
	cmd.Flags().BoolVar(&discardEdits, "discard-edits", false, "set aside the files that were edited since the split, and go on")
	return c.action(cmd, func(ctx context.Context, s *split.Splitter, args []string) error {
		name := strings.Join(args, "")
		wasInterrupted, err := s.Recover(ctx)
		if err != nil {
			return err
		}
		undoing, err := s.PlanUndo(ctx, name, discardEdits)
		if errors.Is(err, split.ErrNothingToUndo) && wasInterrupted {
			fmt.Fprintln(c.stdout, "The interrupted split is rolled back.")
			return nil
		} else if err != nil {
			return err
		}
		if err := c.agree(ctx, undoing.Question()); err != nil {
			return err
		}
		if err := s.Undo(ctx, undoing); err != nil {
			return err
		}
		fmt.Fprintln(c.stdout, "The code and state are back. Commit the code, and check it with `yuba plan`.")
		return nil
	})
}
