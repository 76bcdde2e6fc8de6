package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/yuba/yuba/internal/tofu"
)

// forwardsToTofu is the annotation of a command whose one-dash flags and arguments are tofu's.
const forwardsToTofu = "forwards-to-tofu"

// tofuSpellings are tofu's flags that people also write with two dashes, which tofu accepts.
var tofuSpellings = []string{
	"auto-approve", "var", "var-file", "target", "replace", "destroy", "refresh", "refresh-only", "detailed-exitcode", "out",
	"input", "lock", "lock-timeout", "upgrade", "reconfigure", "migrate-state", "backend", "backend-config", "json", "raw",
}

// normalize puts the command first and tofu's words after a --, so that cobra sees only yuba's flags.
func normalize(root *cobra.Command, args []string) []string {
	args = slices.Clone(args)
	for i, word := range args {
		if dir, ok := strings.CutPrefix(word, "-chdir="); ok && !slices.Contains(args[:i], "--") {
			args[i] = "--working-dir=" + dir
		} else if word == "-version" && i == 0 {
			args[i] = "--version"
		}
	}
	args = commandFirst(root, args)
	cmd, depth := root, 0
	for ; depth < len(args); depth++ {
		at := slices.IndexFunc(cmd.Commands(), func(c *cobra.Command) bool { return c.Name() == args[depth] || c.HasAlias(args[depth]) })
		if at < 0 {
			break
		}
		cmd = cmd.Commands()[at]
	}
	if cmd.Annotations[forwardsToTofu] == "" {
		for i, word := range args {
			if word == "--" {
				break
			} else if word == "-auto-approve" || word == "--auto-approve" {
				args[i] = "--non-interactive"
			}
		}
		return args
	}
	own, forwarded := divide(cmd, args[depth:])
	return slices.Concat(args[:depth], own, []string{"--"}, forwarded)
}

func lookup(cmd *cobra.Command, word string) *pflag.Flag {
	name, _, _ := strings.Cut(strings.TrimPrefix(word, "--"), "=")
	if flag := cmd.Flags().Lookup(name); flag != nil {
		return flag
	}
	return cmd.InheritedFlags().Lookup(name)
}

func takesNextWord(flag *pflag.Flag, word string) bool {
	return flag != nil && flag.NoOptDefVal == "" && !strings.Contains(word, "=")
}

// commandFirst lets flags come before the command, as in `yuba --all plan`.
func commandFirst(root *cobra.Command, args []string) []string {
	run, _, _ := root.Find([]string{"run"})
	for i := 0; i < len(args) && args[i] != "--"; i++ {
		if !strings.HasPrefix(args[i], "-") {
			end := i + 1
			for end < len(args) && !strings.HasPrefix(args[end], "-") {
				end++
			}
			return slices.Concat(args[i:end], args[:i], args[end:])
		}
		if takesNextWord(lookup(run, args[i]), args[i]) {
			i++
		}
	}
	return args
}

func divide(cmd *cobra.Command, args []string) (own, forwarded []string) {
	for i := 0; i < len(args); i++ {
		word := args[i]
		name, _, _ := strings.Cut(strings.TrimLeft(word, "-"), "=")
		flag := lookup(cmd, word)
		switch {
		case word == "--":
			return own, append(forwarded, args[i+1:]...)
		case flag == nil && !tofu.TakesValue(word) && awaitsImportID(cmd, forwarded):
			forwarded = append(forwarded, word)
		case word == "-h" || word == "-a":
			own = append(own, word)
		case word == "-n" && cmd.Flags().ShorthandLookup("n") != nil && i+1 < len(args):
			own, i = append(own, word, args[i+1]), i+1
		case strings.HasPrefix(word, "--") && (flag != nil || !slices.Contains(tofuSpellings, name)):
			if own = append(own, word); takesNextWord(flag, word) && i+1 < len(args) {
				i++
				own = append(own, args[i])
			}
		default:
			if forwarded = append(forwarded, word); tofu.TakesValue(word) && i+1 < len(args) {
				i++
				forwarded = append(forwarded, args[i])
			}
		}
	}
	return own, forwarded
}

// awaitsImportID reports whether the last word was an import's address, so that the next may start with a dash.
func awaitsImportID(cmd *cobra.Command, words tofu.Args) bool {
	operands := words.Values("")
	return cmd.Name() == "import" && len(operands) == 1 && words[len(words)-1] == operands[0]
}
