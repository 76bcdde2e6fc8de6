package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/yuba/yuba/internal/cloud"
	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/run"
)

func init() { register(newBackendCommand) }

func newBackendCommand(a *app) *cobra.Command {
	var within scope
	bootstrap := &cobra.Command{
		Use: "bootstrap", Args: cobra.NoArgs,
		Short: "Create the S3 or GCS bucket and lock table that remote_state names",
		Long: `Create the S3 or GCS bucket and lock table that remote_state names. The bucket gets versioning, and on S3
encryption, a block on public access and a policy that requires TLS, unless remote_state's skip_
settings say otherwise. A bucket that exists gets only what it lacks. Yuba lists the steps, and asks.`,
		Example: "  yuba backend bootstrap\n  yuba backend bootstrap --all --non-interactive",
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			p, err := a.discover(ctx, "init", nil)
			if err != nil {
				return err
			}
			dirs := []string{a.dir}
			if within.several() || p.Stacks[a.dir] == nil {
				choice, err := within.picked.choose(ctx, a, p)
				if err != nil {
					return err
				}
				excluded := p.Excluded("init")
				dirs = slices.DeleteFunc(choice.stacks, func(dir string) bool { return p.Stacks[dir] == nil || excluded[dir] != "" })
			}
			steps, err := a.engine().MissingFromBackends(ctx, engine.Request{Stderr: a.stderr}, dirs)
			if err != nil {
				return err
			}
			if len(steps) == 0 {
				fmt.Fprintln(a.stdout, "Nothing is missing.")
			}
			return a.bootstrap(ctx, a.stdout, steps)
		},
	}
	within.addFlags(bootstrap.Flags())
	a.addEngineFlags(bootstrap.Flags())
	return parentOf(&cobra.Command{Use: "backend", GroupID: groupRun, Short: "Prepare the place where state is kept, or move a state"}, bootstrap, newMigrateCommand(a),
		refusedCommand("delete", "Delete the state object with your cloud's own tools"))
}

// bootstrapFirst serves --backend-bootstrap, and leaves standard output to tofu.
func (a *app) bootstrapFirst(ctx context.Context, job run.Job) error {
	excluded := job.Project.Excluded(job.Command)
	dirs := slices.DeleteFunc(slices.Clone(job.Stacks), func(dir string) bool { return excluded[dir] != "" })
	steps, err := a.engine().MissingFromBackends(ctx, engine.Request{Stderr: a.stderr}, dirs)
	if err != nil && !errors.Is(err, engine.ErrNoBackend) {
		return err
	}
	a.unattended = a.unattended || job.Args.Has("auto-approve")
	return a.bootstrap(ctx, a.stderr, steps)
}

func (a *app) bootstrap(ctx context.Context, out io.Writer, steps []cloud.Step) error {
	if len(steps) == 0 {
		return nil
	}
	fmt.Fprintln(out, "Yuba will:")
	for _, step := range steps {
		fmt.Fprintln(out, "  "+a.engine().Secrets.String(step.What))
	}
	if agreed, err := a.confirm(ctx, "Go ahead?"); err != nil {
		return err
	} else if !agreed {
		return rollout.ErrDeclined
	}
	for _, step := range steps {
		if err := step.Do(ctx); err != nil {
			return fmt.Errorf("cannot %s: %w. Once that is mended, run bootstrap again for the rest", step.What, err)
		}
	}
	fmt.Fprintln(out, "Done.")
	return nil
}
