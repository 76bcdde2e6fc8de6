package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/yuba/yuba/internal/operator/manage"
	"github.com/yuba/yuba/internal/tofu"
)

// offerStackFlag lets a command that works on state take --stack, which runs it in the cluster instead.
func offerStackFlag(a *app, cmd *cobra.Command) *cobra.Command {
	if !slices.Contains([]string{"state", "import", "output", "force-unlock", "taint", "untaint"}, cmd.Name()) {
		return cmd
	}
	var flags manageFlags
	var stack string
	own := pflag.NewFlagSet("", pflag.ContinueOnError)
	own.StringVar(&stack, "stack", "", "run in the cluster, on the state of the Stack `NAME`")
	flags.add(own)
	cmd.Flags().AddFlagSet(own)
	here := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		inCluster := cmd.Flags().Changed("stack")
		cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
			if isOwn := own.Lookup(flag.Name) != nil; isOwn != inCluster && flag.Changed && typed(cmd, flag.Name) {
				err = fmt.Errorf("--%s works only %s --stack", flag.Name, map[bool]string{true: "with", false: "without"}[isOwn])
			}
		})
		switch {
		case err != nil:
			return err
		case !inCluster:
			return here(cmd, args)
		}
		return flags.runOnStack(cmd, a, stack, args)
	}
	return cmd
}

func (f *manageFlags) runOnStack(cmd *cobra.Command, a *app, stack string, args tofu.Args) error {
	ctx := cmd.Context()
	cluster, target, err := f.find(ctx, stack, manage.KindStack)
	if err != nil {
		return err
	}
	words, rest := tofu.Subcommand(cmd.Name(), args)
	flags, operands := tofu.Split(cmd.Name(), rest)
	var input []byte
	var question, skip string
	switch words[len(words)-1] {
	case "push":
		if input, err = a.readPushed(operands); err != nil {
			return err
		}
		operands = []string{"-"}
	case "force-unlock":
		if len(operands) != 1 {
			return errors.New("give the lock's id, which `yuba status " + stack + "` shows")
		}
		question, skip = fmt.Sprintf("Break lock %s of %s? If its holder still runs, the state may be damaged.", operands[0], target), "force"
	case "replace-provider":
		question, skip = fmt.Sprintf("Replace the provider in the state of %s?", target), "auto-approve"
	}
	if question != "" && !flags.Has(skip) {
		// Nobody can answer tofu in a pod.
		if agreed, err := a.confirm(ctx, question); err != nil || !agreed {
			return cmp.Or(err, errors.New("nothing was changed"))
		}
		flags = append(flags, "-"+skip)
	}
	notice := a.notice
	if a.quiet() {
		notice = func(string) {}
	}
	printed, err := cluster.Command(ctx, target, slices.Concat(words, tofu.Join(flags, operands)), input, notice)
	if isTerminal(a.stdout.Unwrap()) {
		printed = []byte(manage.Printable(string(printed)))
	}
	if err == nil {
		_, err = a.stdout.Write(printed)
	}
	return err
}

func (a *app) readPushed(operands []string) (state []byte, err error) {
	switch {
	case len(operands) != 1:
		return nil, errors.New("name one file to push, or - for standard input")
	case operands[0] == "-":
		state, err = io.ReadAll(a.stdin)
	default:
		state, err = os.ReadFile(a.path(operands[0]))
	}
	if err == nil && len(state) == 0 {
		err = errors.New("the state to push is empty, so nothing was changed")
	}
	return state, err
}
