// Package cli holds yuba's commands and flags. It wires the other packages together, and decides nothing.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/provider"
)

// version is set by the linker.
var version = "dev"

// The headings of `yuba --help`.
const (
	groupRun      = "run"
	groupInspect  = "inspect"
	groupPlatform = "platform"
)

var commands []func(*app) *cobra.Command

// register adds a top-level command. Each command's file calls it from init.
func register(command func(*app) *cobra.Command) { commands = append(commands, command) }

// exitStatus ends yuba with that status and no further message.
type exitStatus int

func (s exitStatus) Error() string { return fmt.Sprintf("exit status %d", int(s)) }

// Main runs a command line and returns its exit status.
func Main(args []string) int {
	proc.ServeSupervisor(provider.RunSupervised)
	defer fsutil.RemoveTemp()
	git.LeaveHookEnvironment()
	a := newApp()
	ctx, stop := proc.WithSignals(context.Background(), a.announceInterrupt)
	defer stop()
	root := newRoot(a)
	args = normalize(root, args)
	root.SetArgs(args)
	if cmd, _, err := root.Find(args); err == nil && cleansUpAfterInterrupt(cmd) {
		defer proc.Protect()()
	}
	err := root.ExecuteContext(ctx)
	if a.started != nil {
		a.started.Close()
	}
	if lost := a.stdout.err(); lost != nil && (err == nil || errors.Is(err, exitStatus(2))) {
		err = lost
	}
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	a.printError(err)
	return 1
}

// cleansUpAfterInterrupt reports whether a command has work to finish in which no program runs,
// such as a journal or calls to an API, so that it must never be forced to exit.
func cleansUpAfterInterrupt(cmd *cobra.Command) bool {
	return slices.ContainsFunc([]string{"split apply", "split undo", "move", "cluster", "node", "operator"}, func(name string) bool {
		return strings.HasPrefix(cmd.CommandPath(), "yuba "+name)
	})
}

func newRoot(a *app) *cobra.Command {
	root := &cobra.Command{
		Use:   "yuba",
		Short: "Plan and apply OpenTofu stacks in dependency order",
		Long: `Yuba plans and applies OpenTofu stacks in dependency order, from Terragrunt's files.

In a stack's folder a command runs that stack. In any other folder, or with --all, it runs
every stack below. Flags with two dashes are yuba's, and flags with one dash go to tofu.`,
		Example: `  yuba plan                     plan every stack below this folder
  yuba apply                    review that plan once, then apply it
  yuba plan -detailed-exitcode  exit with 2 if anything would change`,
		Version:           version,
		SilenceErrors:     true,
		SilenceUsage:      true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error { return a.start(cmd) },
	}
	root.SetOut(a.stdout)
	root.SetErr(os.Stderr)
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w. `%s --help` lists the flags", err, cmd.CommandPath())
	})
	root.AddGroup(
		&cobra.Group{ID: groupRun, Title: "Run stacks:"},
		&cobra.Group{ID: groupInspect, Title: "Look at a project:"},
		&cobra.Group{ID: groupPlatform, Title: "Build a platform:"},
	)
	root.SetGlobalNormalizationFunc(currentSpelling)
	a.addGlobalFlags(root.PersistentFlags())
	for _, command := range commands {
		root.AddCommand(command(a))
	}
	return root
}
