package cli

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/yuba/yuba/internal/proc"
)

// renamed maps what followed --terragrunt- in 0.x to today's name, where the two differ.
var renamed = map[string]string{
	"tfpath": "tf-path", "download": "download-dir", "forward-tf-stdout": "tf-forward-stdout",
	"include-dir": "queue-include-dir", "exclude-dir": "queue-exclude-dir", "excludes-file": "queue-excludes-file",
	"strict-include": "queue-strict-include", "modules-that-include": "queue-include-units-reading",
	"ignore-dependency-errors": "queue-ignore-errors", "ignore-dependency-order": "queue-ignore-dag-order",
	"include-external-dependencies": "queue-include-external", "ignore-external-dependencies": "queue-exclude-external",
	"fetch-dependency-output-from-state": "dependency-fetch-output-from-state", "debug": "inputs-debug",
	"iam-role": "iam-assume-role", "iam-web-identity-token": "iam-assume-role-web-identity-token",
}

// currentSpelling makes --terragrunt-foo another name for --foo.
func currentSpelling(_ *pflag.FlagSet, name string) pflag.NormalizedName {
	if rest, old := strings.CutPrefix(name, "terragrunt-"); old {
		if name = rest; renamed[rest] != "" {
			name = renamed[rest]
		}
	}
	if name == "units-that-include" {
		name = "queue-include-units-reading"
	}
	return pflag.NormalizedName(name)
}

const (
	readsEnvironment = "reads-environment"
	refused          = "refused"
	setByEnvironment = "set-by-environment"
)

// fromEnvironment lets Terragrunt's variables, TG_FOO_BAR and TERRAGRUNT_FOO_BAR, set the named flags.
func fromEnvironment(flags *pflag.FlagSet, names ...string) {
	for _, name := range names {
		_ = flags.SetAnnotation(name, readsEnvironment, []string{"true"})
	}
}

// environmentValue finds a flag's value among the variables, and names the one that held it.
func environmentValue(flag string, env proc.Env) (value, variable string) {
	spell := func(prefix, name string) string { return prefix + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) }
	variables := []string{spell("TG_", flag), spell("TERRAGRUNT_", flag)}
	for old, current := range renamed {
		if current == flag {
			variables = append(variables, spell("TERRAGRUNT_", old))
		}
	}
	for _, variable := range variables {
		if env[variable] != "" {
			return env[variable], variable
		}
	}
	// 0.x had TERRAGRUNT_AUTO_INIT=false for --terragrunt-no-auto-init.
	if positive, negative := strings.CutPrefix(flag, "no-auto-"); negative {
		variable = spell("TERRAGRUNT_AUTO_", positive)
		if on, err := strconv.ParseBool(env[variable]); err == nil {
			return strconv.FormatBool(!on), variable
		}
	}
	return "", ""
}

// typed reports whether a flag was on the command line, rather than in a variable or absent.
func typed(cmd *cobra.Command, name string) bool {
	flag := cmd.Flags().Lookup(name)
	return flag.Changed && flag.Annotations[setByEnvironment] == nil
}

func readEnvironment(cmd *cobra.Command, env proc.Env) (err error) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		source := "--" + flag.Name
		if value, variable := environmentValue(flag.Name, env); err == nil && flag.Annotations[readsEnvironment] != nil && !flag.Changed && value != "" {
			source, flag.Annotations[setByEnvironment] = variable, []string{variable}
			values := []string{value}
			if kind := flag.Value.Type(); kind == "stringArray" || kind == new(assignments).Type() {
				values = strings.Split(value, ",")
			}
			for _, value := range values {
				if setErr := cmd.Flags().Set(flag.Name, value); setErr != nil {
					err = fmt.Errorf("%s: %w", variable, setErr)
				}
			}
		}
		if remedy := flag.Annotations[refused]; remedy != nil && flag.Changed && flag.Value.String() != "false" && err == nil {
			err = fmt.Errorf("%s is not supported. %s", source, remedy[0])
		}
	})
	return err
}

// addTerragruntOnlyFlags accepts the flags that only tune Terragrunt's speed or logs, so that scripts
// keep working.
func addTerragruntOnlyFlags(flags *pflag.FlagSet) {
	switches := []string{
		"provider-cache", "no-auto-provider-cache-dir", "no-cas", "use-partial-parse-config-cache", "dependency-fetch-output-from-state",
		"log-disable", "log-show-abs-paths", "no-tips", "experiment-mode", "strict-mode", "include-module-prefix", "summary-per-unit",
		"disable-command-validation", "disable-log-formatting", "no-destroy-dependencies-check", "no-hidden",
		"backend-require-bootstrap", "fail-on-state-bucket-creation", "json-log", "tf-logs-to-json",
	}
	valued := []string{
		"provider-cache-dir", "provider-cache-hostname", "provider-cache-port", "provider-cache-registry-names", "provider-cache-token",
		"cas-clone-depth", "log-format", "log-custom-format", "no-tip", "experiment", "strict-control", "version-manager-file-name",
	}
	for _, name := range switches {
		flags.Bool(name, false, "")
	}
	for _, name := range valued {
		flags.StringArray(name, nil, "")
	}
	for _, name := range append(switches, valued...) {
		_ = flags.MarkHidden(name)
	}
}

// refuseFlags names the flags of Terragrunt's that would change a result, and that yuba does not have.
func refuseFlags(flags *pflag.FlagSet) {
	refuseFlag(flags, "report-schema-file", "The report of --report-file follows the schema that Terragrunt publishes")
	refuseSwitch(flags, "inputs-debug", "Use `yuba render --json`")
	refuseSwitch(flags, "disable-bucket-update", "Yuba changes a bucket only with --backend-bootstrap, and then heeds disable_bucket_update in remote_state")
}

func refuseFlag(flags *pflag.FlagSet, name, remedy string) {
	flags.String(name, "", "")
	_ = flags.MarkHidden(name)
	_ = flags.SetAnnotation(name, refused, []string{remedy})
	fromEnvironment(flags, name)
}

func refuseSwitch(flags *pflag.FlagSet, name, remedy string) {
	refuseFlag(flags, name, remedy)
	flags.Lookup(name).NoOptDefVal = "true"
}

// assignments is a repeatable NAME=VALUE flag.
type assignments map[string]string

func (a *assignments) Type() string { return "NAME=VALUE" }

func (a *assignments) String() string { return strings.Join(slices.Sorted(maps.Keys(*a)), ",") }

func (a *assignments) Set(text string) error {
	name, value, ok := strings.Cut(text, "=")
	if !ok || name == "" {
		return fmt.Errorf("write it as %s", a.Type())
	}
	if *a == nil {
		*a = assignments{}
	}
	(*a)[name] = value
	return nil
}
