package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/term"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/hook"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/project"
	"github.com/yuba/yuba/internal/stackfile"
	"github.com/yuba/yuba/internal/view"
)

// app is what every command shares.
type app struct {
	stdin, stderr *os.File
	stdout        *output
	answers       *bufio.Reader
	env           proc.Env
	// dir is the folder that the command works in: absolute, with links resolved.
	dir string
	// workingCopy is the folder in which a hook called yuba, if that led to dir.
	workingCopy string
	// unattended is set by --non-interactive and -auto-approve.
	unattended bool
	noColor    bool
	tofuPath   string
	logLevel   string
	options    engine.Options
	// discoverSignedOut finds the stacks without --auth-provider-cmd.
	discoverSignedOut bool

	started *engine.Engine
	// terminal is set while a project runs, so that notices do not tear its progress.
	terminal atomic.Pointer[view.Terminal]
}

func newApp() *app {
	return &app{stdin: os.Stdin, stdout: &output{file: os.Stdout}, stderr: os.Stderr, answers: bufio.NewReader(os.Stdin), env: proc.ParseEnv(os.Environ())}
}

func (a *app) addGlobalFlags(flags *pflag.FlagSet) {
	flags.StringVar(&a.dir, "working-dir", ".", "work in `DIR` instead of the current folder")
	flags.BoolVar(&a.unattended, "non-interactive", false, "ask nothing, and take yes for the answer")
	flags.BoolVar(&a.noColor, "no-color", false, "print no colours (also: NO_COLOR)")
	flags.StringVar(&a.tofuPath, "tf-path", "", "the tofu or terraform `PROGRAM` to run")
	flags.StringVar(&a.logLevel, "log-level", "info", "`LEVEL`: error and warn leave out progress, debug and trace add every command")
	fromEnvironment(flags, "working-dir", "non-interactive", "no-color", "tf-path", "log-level")
	addTerragruntOnlyFlags(flags)
}

// addEngineFlags adds the flags that change how Terragrunt files are read and run.
func (a *app) addEngineFlags(flags *pflag.FlagSet) {
	o := &a.options
	flags.StringVar(&o.ConfigName, "config", "", "read `FILE` instead of terragrunt.hcl")
	flags.Var((*assignments)(&o.Features), "feature", "set a feature flag")
	flags.StringVar(&o.Source, "source", "", "take modules from `SOURCE` instead of terraform.source")
	flags.Var((*assignments)(&o.SourceMap), "source-map", "replace one source root with another")
	flags.BoolVar(&o.SourceUpdate, "source-update", false, "fetch sources again")
	flags.StringVar(&o.DownloadDir, "download-dir", "", "copy sources into `DIR` instead of .terragrunt-cache")
	flags.BoolVar(&o.NoAutoInit, "no-auto-init", false, "never run init unasked")
	flags.BoolVar(&o.NoRetry, "no-auto-retry", false, "never retry after an error")
	flags.BoolVar(&o.NoProviderProxy, "no-provider-proxy", false, "let tofu start providers itself")
	fromEnvironment(flags, "config", "feature", "source", "source-map", "source-update", "download-dir", "no-auto-init", "no-auto-retry")
	a.addVariableFlags(flags)
	flags.StringVar(&o.AuthCommand, "auth-provider-cmd", "", "run `COMMAND` in each stack's folder for its credentials")
	flags.BoolVar(&a.discoverSignedOut, "no-discovery-auth-provider-cmd", false, "")
	_ = flags.MarkHidden("no-discovery-auth-provider-cmd")
	fromEnvironment(flags, "auth-provider-cmd", "no-discovery-auth-provider-cmd")
}

func (a *app) start(cmd *cobra.Command) error {
	if err := readEnvironment(cmd, a.env); err != nil {
		return err
	}
	if !slices.Contains([]string{"stderr", "stdout", "error", "warn", "info", "debug", "trace"}, strings.ToLower(a.logLevel)) {
		return fmt.Errorf("--log-level %s is not known. Use error, warn, info, debug or trace", a.logLevel)
	}
	dir, err := filepath.Abs(a.dir)
	if err != nil {
		return err
	}
	if !fsutil.IsDir(dir) {
		return fmt.Errorf("--working-dir %s is not a folder", a.dir)
	}
	dir = fsutil.Real(dir)
	if a.dir = hook.CallersIn(a.env).StackOf(dir); a.dir != dir {
		a.workingCopy = dir
	}
	if name := a.options.ConfigName; strings.Contains(name, "/") {
		// As in Terragrunt, the file's folder is then the stack.
		a.options.ConfigName = fsutil.Abs(a.dir, name)
		if !fsutil.Exists(a.options.ConfigName) {
			return fmt.Errorf("--config %s: there is no such file", name)
		}
		a.dir = fsutil.Real(filepath.Dir(a.options.ConfigName))
		a.options.ConfigName = filepath.Join(a.dir, filepath.Base(name))
	}
	return nil
}

// path resolves a path that the user gave.
func (a *app) path(given string) string {
	if given == "" {
		return ""
	}
	return fsutil.Abs(cmp.Or(a.workingCopy, a.dir), given)
}

func (a *app) verbose() bool {
	return slices.Contains([]string{"debug", "trace"}, strings.ToLower(a.logLevel))
}

func (a *app) quiet() bool { return !a.verbose() && !strings.EqualFold(a.logLevel, "info") }

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func (a *app) color() bool {
	forced := a.env["FORCE_COLOR"] != "" && a.env["FORCE_COLOR"] != "0"
	return !a.noColor && a.env["NO_COLOR"] == "" && (forced || a.env["TERM"] != "dumb" && isTerminal(a.stdout.Unwrap()) && isTerminal(a.stderr))
}

func (a *app) style() view.Style {
	style := view.Style{Base: a.dir, Color: a.color()}
	if !filepath.IsAbs(a.dir) {
		style.Base, _ = os.Getwd()
	}
	if a.started != nil {
		style.Secrets, style.InCheckout = a.started.Secrets, a.started.InCheckout
	}
	return style
}

// engine starts the command's engine, which Main closes.
func (a *app) engine() *engine.Engine {
	if a.started == nil {
		o := a.options
		o.Env, o.BaseDir, o.Color, o.Verbose = a.env, a.dir, a.color(), a.verbose()
		if o.TofuPath = a.tofuPath; strings.Contains(o.TofuPath, "/") {
			o.TofuPath, _ = filepath.Abs(o.TofuPath)
		}
		// These two may come from the environment, so are never taken from a hook's working copy.
		if o.DownloadDir != "" {
			o.DownloadDir = fsutil.Abs(a.dir, o.DownloadDir)
		}
		if strings.HasPrefix(o.Source, ".") {
			root, subdir, divided := strings.Cut(o.Source, "//")
			if o.Source = fsutil.Abs(a.dir, root); divided {
				o.Source += "//" + subdir
			}
		}
		a.started = engine.New(o)
	}
	return a.started
}

// discover finds the stacks at and below the working folder, as they are for one tofu command.
func (a *app) discover(ctx context.Context, command string, args []string) (*project.Project, error) {
	if a.env[noStackGenerate] == "true" {
		return a.discoverAsGenerated(ctx, command, args)
	}
	generator, failed := a.generator(command, args), map[string]error{}
	generator.Failed = func(home string, err error) bool {
		failed[home] = err
		return !fsutil.Within(home, a.dir) && ctx.Err() == nil
	}
	if _, err := a.generateWith(ctx, generator, a.dir); err != nil {
		return nil, err
	}
	p, err := a.discoverAsGenerated(ctx, command, args)
	if err != nil {
		return nil, err
	}
	for home, failure := range failed {
		p.FailStackFile(home, failure, stackfile.OwnerOf)
	}
	return p, nil
}

func (a *app) discoverAsGenerated(ctx context.Context, command string, args []string) (*project.Project, error) {
	return a.discoverBelow(ctx, a.dir, command, args)
}

// discoveryHost reads the files of a folder before anything runs there.
func (a *app) discoveryHost(ctx context.Context, dir, command string, args []string) (config.Host, error) {
	req := engine.Request{Dir: dir, Command: command, Args: args, Stderr: a.stderr}
	if a.discoverSignedOut {
		return a.engine().Host(req), nil
	}
	return a.engine().SignedInHost(ctx, req)
}

func (a *app) discoverBelow(ctx context.Context, root, command string, args []string) (*project.Project, error) {
	e := a.engine()
	hostFor := func(dir string) (config.Host, error) { return a.discoveryHost(ctx, dir, command, args) }
	// A dependency elsewhere may be a unit of another stack file, which must not be stale either.
	generated := map[string]error{"": nil, stackfile.OwnerOf(a.dir): nil}
	prepare := func(dir string) error {
		owner := stackfile.OwnerOf(dir)
		if _, done := generated[owner]; !done {
			_, generated[owner] = a.generateStacks(ctx, owner, command, args)
		}
		return generated[owner]
	}
	return project.Finder{Loader: e.Loader, HostFor: hostFor, ConfigFile: e.ConfigFile, Prepare: prepare}.Discover(ctx, root)
}

// needConfigFile refuses a --config that this stack lacks. Only a project's stacks fall back on terragrunt.hcl.
func (a *app) needConfigFile() error {
	if name := a.options.ConfigName; name != "" && !fsutil.Exists(fsutil.Abs(a.dir, name)) {
		return fmt.Errorf("--config %s: there is no such file", name)
	}
	return nil
}

func (a *app) notice(text string) {
	if terminal := a.terminal.Load(); terminal != nil {
		terminal.Notice(text)
	} else {
		fmt.Fprintln(a.stderr, text)
	}
}

func (a *app) announceInterrupt(again bool) {
	if again {
		a.notice("\nInterrupting again. State may be lost.")
	} else {
		a.notice("\nStopping. Nothing new starts, and what is running gets time to finish safely.")
	}
}

func (a *app) printError(err error) { fmt.Fprint(a.stderr, a.style().Error(err)) }
