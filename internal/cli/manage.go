package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/yuba/yuba/internal/operator/manage"
)

func init() {
	register(newStatusCommand)
	register(newLogsCommand)
	for _, action := range []struct {
		name, short, done string
		do                func(*manage.Client, context.Context, manage.Target) error
	}{
		{"reconcile", "Have a Stack or Project in the cluster plan again now", "will plan again", (*manage.Client).Reconcile},
		{"suspend", "Let a Stack or Project in the cluster start nothing new", "is suspended. A Job that is running finishes", (*manage.Client).Suspend},
		{"resume", "Let a suspended Stack or Project run again", "is resumed", (*manage.Client).Resume},
	} {
		register(func(a *app) *cobra.Command {
			var flags manageFlags
			cmd := &cobra.Command{
				Use: action.name + " NAME", GroupID: groupPlatform, Args: cobra.ExactArgs(1), Short: action.short,
				Example: fmt.Sprintf("  yuba %s prod-network\n  yuba %[1]s project/prod --namespace infra", action.name),
				RunE: func(cmd *cobra.Command, args []string) error {
					cluster, target, err := flags.find(cmd.Context(), args[0], manage.KindProject, manage.KindStack)
					if err == nil {
						err = action.do(cluster, cmd.Context(), target)
					}
					if err == nil {
						fmt.Fprintf(a.stdout, "%s %s.\n", target, action.done)
					}
					return err
				},
			}
			flags.add(cmd.Flags())
			return cmd
		})
	}
}

// manageFlags choose a namespace of a cluster.
type manageFlags struct {
	kubeFlags
	namespace string
}

func (f *manageFlags) add(flags *pflag.FlagSet) {
	f.kubeFlags.add(flags)
	flags.StringVarP(&f.namespace, "namespace", "n", "", "look in the namespace `NAME` instead of the context's")
}

func (f *manageFlags) connect() (*manage.Client, string, error) {
	config, current, err := f.load()
	if err != nil {
		return nil, "", err
	}
	cluster, err := manage.New(config)
	return cluster, cmp.Or(f.namespace, current), err
}

func (f *manageFlags) find(ctx context.Context, name string, kinds ...string) (*manage.Client, manage.Target, error) {
	cluster, namespace, err := f.connect()
	if err != nil {
		return nil, manage.Target{}, err
	}
	target, err := cluster.Find(ctx, namespace, name, kinds...)
	return cluster, target, err
}

func newStatusCommand(a *app) *cobra.Command {
	var flags manageFlags
	var everywhere, asJSON bool
	cmd := &cobra.Command{
		Use: "status [NAME]", GroupID: groupPlatform, Args: cobra.MaximumNArgs(1),
		Short:   "Show the cluster's Projects and Stacks, and what needs a person",
		Example: "  yuba status\n  yuba status prod\n  yuba status -A --json",
		RunE: func(cmd *cobra.Command, args []string) error {
			if everywhere && (len(args) > 0 || flags.namespace != "") {
				return errors.New("--all-namespaces takes no name and no --namespace")
			}
			items, err := flags.status(cmd.Context(), args, everywhere)
			if err != nil {
				return err
			}
			if asJSON {
				return json.NewEncoder(a.stdout).Encode(map[string]any{"format_version": 1, "items": items})
			}
			return a.printStatus(items, len(args) > 0)
		},
	}
	flags.add(cmd.Flags())
	cmd.Flags().BoolVarP(&everywhere, "all-namespaces", "A", false, "look in every namespace")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (f *manageFlags) status(ctx context.Context, names []string, everywhere bool) ([]manage.Item, error) {
	cluster, namespace, err := f.connect()
	if err != nil {
		return nil, err
	}
	if everywhere {
		namespace = ""
	}
	if len(names) == 0 {
		return cluster.Status(ctx, namespace)
	}
	target, err := cluster.Find(ctx, namespace, names[0], manage.KindProject, manage.KindStack)
	if err != nil {
		return nil, err
	}
	if target.Kind == manage.KindStack {
		item, err := cluster.Get(ctx, target)
		return []manage.Item{item}, err
	}
	items, err := cluster.Status(ctx, namespace)
	return slices.DeleteFunc(items, func(item manage.Item) bool { return item.Target != target && item.Project != target.Name }), err
}

// printStatus follows the table with the messages of what needs a person, and of what was asked for by name.
func (a *app) printStatus(items []manage.Item, named bool) error {
	if len(items) == 0 {
		fmt.Fprintln(a.stderr, "There is no Project or Stack here. `yuba status -A` looks in every namespace.")
		return nil
	}
	table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAMESPACE\tNAME\tREADY\tREASON\tREVISION\tNEEDS")
	var details strings.Builder
	for i, item := range items {
		name, reason := strings.ToLower(item.Kind)+"/"+item.Name, item.Reason
		if item.Suspended && reason != "Suspended" {
			reason += " (suspended)"
		}
		fmt.Fprintf(table, "%s\t%s\t%t\t%s\t%.12s\t%s\n", item.Namespace, name, item.Ready, reason, cmp.Or(manage.Printable(item.Revision), "-"), cmp.Or(item.Need, "-"))
		if item.Need != "" || named && i == 0 {
			fmt.Fprintf(&details, "\n%s in %s:\n  %s\n", name, item.Namespace, strings.ReplaceAll(manage.Printable(strings.TrimSpace(item.Message)), "\n", "\n  "))
		}
	}
	err := table.Flush()
	fmt.Fprint(a.stdout, details.String())
	return err
}

func newLogsCommand(a *app) *cobra.Command {
	var flags manageFlags
	var follow, plan bool
	cmd := &cobra.Command{
		Use: "logs NAME", GroupID: groupPlatform, Args: cobra.ExactArgs(1),
		Short:   "Print the log of a Run in the cluster",
		Long:    "NAME is a Run, a Stack whose newest Run is meant, or a Project whose search for stacks is meant.",
		Example: "  yuba logs prod-network --follow\n  yuba logs prod-network-7 --plan",
		RunE: func(cmd *cobra.Command, args []string) error {
			cluster, target, err := flags.find(cmd.Context(), args[0], manage.KindProject, manage.KindStack, manage.KindRun)
			if err != nil {
				return err
			}
			if !plan {
				return cluster.Logs(cmd.Context(), target, follow, a.stdout)
			}
			text, err := cluster.PlanOf(cmd.Context(), target)
			if err == nil {
				fmt.Fprintln(a.stdout, manage.Printable(text))
			}
			return err
		},
	}
	flags.add(cmd.Flags())
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the Run ends or waits for approval")
	cmd.Flags().BoolVar(&plan, "plan", false, "print the Run's plan, which the log leaves out")
	cmd.MarkFlagsMutuallyExclusive("follow", "plan")
	return cmd
}
