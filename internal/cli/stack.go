package cli

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/filter"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/stackfile"
)

func init() { register(newStackCommand) }

func newStackCommand(a *app) *cobra.Command {
	return parentOf(&cobra.Command{
		Use: "stack", GroupID: groupRun,
		Short: "Generate and run the stacks of terragrunt.stack.hcl files",
	}, newStackGenerateCommand(a), newStackRunCommand(a), newStackOutputCommand(a), newStackCleanCommand(a))
}

// generateStacks brings what stack files generate up to date, so that no command meets stale values or removed units.
func (a *app) generateStacks(ctx context.Context, dir, command string, args []string) ([]stackfile.Unit, error) {
	return a.generateWith(ctx, a.generator(command, args), dir)
}

func (a *app) generator(command string, args []string) stackfile.Generator {
	e := a.engine()
	return stackfile.Generator{
		Fetch: e.FetchSource, ListOnly: a.env[noStackGenerate] == "true",
		Evaluate: func(ctx context.Context, path string) (*config.StackFile, error) {
			host, err := a.discoveryHost(ctx, filepath.Dir(path), command, args)
			if err != nil {
				return &config.StackFile{}, err
			}
			return e.EvaluateStackFile(ctx, path, host)
		},
	}
}

func (a *app) generateWith(ctx context.Context, generator stackfile.Generator, dir string) ([]stackfile.Unit, error) {
	result, err := generator.Generate(ctx, dir)
	for _, dir := range result.Removed {
		a.notice(fmt.Sprintf("Warning: %s is no longer in a stack file, and was removed. Whatever it created is still there: `yuba orphans` shows how to destroy that.", fsutil.Rel(a.dir, dir)))
	}
	for _, path := range result.KeptStates {
		a.notice(fmt.Sprintf("Warning: %s has resources, but no stack any more. It is kept.", fsutil.Rel(a.dir, path)))
	}
	return result.Units, err
}

// refreshStacks is generateStacks for the commands that take --no-stack-generate.
func (a *app) refreshStacks(ctx context.Context, command string, args []string) error {
	if a.env[noStackGenerate] == "true" {
		return nil
	}
	_, err := a.generateStacks(ctx, a.dir, command, args)
	return err
}

const stackFileFilterUsage = "take the stack files that match `QUERY`, as in 'prod | type=stack'"

// generateChosen generates only the stack files that the filters choose.
func (a *app) generateChosen(ctx context.Context, picked *selection, command string) ([]stackfile.Unit, error) {
	queries, err := picked.queries(a)
	if err != nil {
		return nil, err
	}
	for _, query := range queries {
		if slices.Contains(picked.filters, query.Text) && !query.ChoosesStackFiles() {
			a.notice(fmt.Sprintf("Warning: %q has no effect here. A filter chooses stack files only if it has the term type=stack.", query.Text))
		}
	}
	generator := a.generator(command, nil)
	if generator.Wanted, err = filter.StackFiles(a.dir, queries); err != nil {
		return nil, err
	}
	return a.generateWith(ctx, generator, a.dir)
}

// unitsLeftOut finds the units of the stack files that the queries do not choose. Terragrunt would
// not generate them, so they must not run.
func (a *app) unitsLeftOut(ctx context.Context, queries []filter.Query) (map[string]bool, error) {
	wanted, err := filter.StackFiles(a.dir, queries)
	if wanted == nil {
		return nil, err
	}
	return a.generator("", nil).Unwanted(ctx, a.dir, wanted)
}

var errNoUnits = errors.New("no " + config.StackFileName + " here or below has a unit")

func newStackGenerateCommand(a *app) *cobra.Command {
	var picked selection
	cmd := &cobra.Command{
		Use: "generate", Args: cobra.NoArgs,
		Short:   "Write the stacks that the stack files below this folder describe, and remove all others",
		Example: "  yuba stack generate",
		RunE: func(cmd *cobra.Command, _ []string) error {
			delete(a.env, noStackGenerate)
			units, err := a.generateChosen(cmd.Context(), &picked, "")
			for _, unit := range units {
				fmt.Fprintln(a.stdout, fsutil.Rel(a.dir, unit.Dir))
			}
			if err == nil && len(units) == 0 {
				a.notice("Warning: " + errNoUnits.Error() + ".")
			}
			return err
		},
	}
	addStackParallelism(cmd)
	picked.addFilterFlags(cmd.Flags(), stackFileFilterUsage)
	a.addEngineFlags(cmd.Flags())
	return cmd
}

func addStackParallelism(cmd *cobra.Command) *int {
	defer fromEnvironment(cmd.Flags(), "parallelism")
	return cmd.Flags().Int("parallelism", 0, "read the outputs of at most `N` stacks at once (default: by CPU)")
}

func newStackRunCommand(a *app) *cobra.Command {
	cmd := newTofuCommand(a, &cobra.Command{
		Use: "run TOFU-ARGS", Short: "Generate the stacks, then run a tofu command in all of them",
		Example: "  yuba stack run plan\n  yuba stack run apply --non-interactive",
	}, "", true)
	cmd.GroupID = ""
	return cmd
}

func newStackOutputCommand(a *app) *cobra.Command {
	var format string
	var asJSON, raw bool
	var picked selection
	cmd := &cobra.Command{
		Use: "output [UNIT[.NAME]]", Args: cobra.MaximumNArgs(1),
		Short:   "Print the outputs of the generated stacks, sensitive ones included",
		Example: "  yuba stack output\n  yuba stack output --format json db\n  yuba stack output --format raw db.endpoint",
	}
	parallelism := addStackParallelism(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if raw {
			format = "raw"
		} else if asJSON {
			format = "json"
		}
		if *parallelism < 1 {
			*parallelism = runtime.GOMAXPROCS(0)
		}
		outputs, err := a.stackOutputs(cmd.Context(), &picked, strings.Join(args, ""), *parallelism)
		if err != nil {
			return err
		}
		text, err := stackfile.Format(outputs, format)
		if err == nil {
			_, err = a.stdout.Write(text)
		}
		return err
	}
	flags := cmd.Flags()
	flags.StringVar(&format, "format", "hcl", "print as `FORMAT`: hcl, json or raw")
	flags.BoolVar(&asJSON, "json", false, "the same as --format json")
	flags.BoolVar(&raw, "raw", false, "the same as --format raw")
	fromEnvironment(flags, "format")
	picked.addFilterFlags(flags, stackFileFilterUsage)
	a.addEngineFlags(flags)
	return cmd
}

func (a *app) stackOutputs(ctx context.Context, picked *selection, address string, parallelism int) (cty.Value, error) {
	units, err := a.generateChosen(ctx, picked, "output")
	if err != nil {
		return cty.NilVal, err
	} else if len(units) == 0 {
		return cty.NilVal, errNoUnits
	}
	p, err := a.discoverAsGenerated(ctx, "output", nil)
	if err != nil {
		return cty.NilVal, err
	}
	excluded := p.Excluded("output")
	units = slices.DeleteFunc(units, func(unit stackfile.Unit) bool { return p.Stacks[unit.Dir] == nil || excluded[unit.Dir] != "" })
	a.engine().RunsProject()
	return stackfile.Outputs(ctx, units, address, parallelism, func(ctx context.Context, dir string) (cty.Value, error) {
		outputs, err := a.engine().Outputs(ctx, dir)
		values := map[string]cty.Value{}
		for name, output := range outputs {
			values[name] = output.Value
		}
		return cty.ObjectVal(values), err
	})
}

func newStackCleanCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "clean", Args: cobra.NoArgs,
		Short:   "Remove the .terragrunt-stack folders below this one, but for any local state in them",
		Example: "  yuba stack clean",
		RunE: func(cmd *cobra.Command, _ []string) error {
			result, err := stackfile.Clean(cmd.Context(), a.dir)
			for _, path := range result.KeptStates {
				a.notice("Kept the state " + fsutil.Rel(a.dir, path) + ". Its stack finds it again when it is generated.")
			}
			return err
		},
	}
}
