package cli

import (
	"errors"

	"github.com/spf13/cobra"
)

type tofuCommand struct{ name, short, example string }

// mainCommands are listed in the help. Tofu's others work all the same.
var mainCommands = []tofuCommand{
	{"plan", "Show what would change, across stacks", `  yuba plan
  yuba plan --filter platform... -detailed-exitcode
  yuba plan --out-dir plans --report plan.md`},
	{"apply", "Review the plan once, then apply it in dependency order", `  yuba apply
  yuba apply -auto-approve --max-destroy 0
  yuba apply --out-dir plans --non-interactive`},
	{"destroy", "Destroy a stack or, with --all, a project in reverse order", `  yuba destroy --working-dir stacks/shop
  yuba destroy --all`},
	{"drift", "Find changes made outside tofu, apart from code that is not applied yet", `  yuba drift --report drift.html`},
	{"validate", "Check the code, without state or credentials", `  yuba validate`},
	{"init", "Initialise, which other commands do by themselves when needed", `  yuba init -upgrade
  yuba init -backend-config=bucket=my-state`},
	{"output", "Print outputs", `  yuba output --working-dir stacks/platform -raw domain`},
}

var otherCommands = []string{
	"console", "fmt", "force-unlock", "get", "import", "login", "logout", "metadata", "providers", "refresh",
	"show", "state", "taint", "test", "untaint", "version", "workspace",
}

func init() {
	for _, known := range mainCommands {
		register(func(a *app) *cobra.Command {
			return newTofuCommand(a, &cobra.Command{Use: known.name + " [TOFU-FLAGS]", Short: known.short, Example: known.example}, known.name, false)
		})
	}
	for _, name := range otherCommands {
		register(func(a *app) *cobra.Command {
			return newTofuCommand(a, &cobra.Command{Use: name + " [TOFU-ARGS]", Short: "Run tofu " + name, Hidden: true}, name, false)
		})
	}
	register(func(a *app) *cobra.Command {
		return newTofuCommand(a, &cobra.Command{
			Use: "run [--all] -- TOFU-ARGS", Short: "Run any tofu command; most also work without `run --`",
			Example: "  yuba run --all -- plan -lock=false\n  yuba state list\n  yuba run -- graph",
		}, "", false)
	})
	register(func(a *app) *cobra.Command {
		return newTofuCommand(a, &cobra.Command{Use: "run-all TOFU-ARGS", Short: "The older spelling of run --all", Hidden: true}, "", true)
	})
}

// newTofuCommand completes a command that runs tofu. With no name, the first argument is tofu's command.
func newTofuCommand(a *app, cmd *cobra.Command, name string, all bool) *cobra.Command {
	var flags runFlags
	flags.add(a, cmd.Flags())
	cmd.GroupID, cmd.Annotations = groupRun, map[string]string{forwardsToTofu: "true"}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if name != "" {
			args = append([]string{name}, args...)
		}
		if len(args) == 0 || args[0] == "" || args[0][0] == '-' {
			return errors.New("name a tofu command first, as in `yuba run --all -- plan`")
		}
		flags.all = flags.all || all
		return flags.run(cmd, a, args[0], args[1:])
	}
	return offerStackFlag(a, cmd)
}
