package protocol

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/tofu"
)

// StepCommand runs one tofu command on a Stack's state.
const StepCommand Step = "command"

// Keys of a command's Secret. Whoever asks writes the first, and the controller the second.
const (
	CommandKey = "command"
	ResultKey  = "result"
)

// Command is a tofu command that a person wants run on a Stack's state.
type Command struct {
	// Words are the command and its arguments. The file of `state push` is "-", and travels in the input parts.
	Words []string
	// Key encrypts the parts.
	Key []byte
}

// Result is how a Command ended. What it printed is in the output parts, if Error is empty.
type Result struct{ Error string }

// The kinds of a Command's Parts.
const (
	InputParts  = "input"
	OutputParts = "output"
)

// Name is the command without its arguments, such as "state rm".
func (c *Command) Name() string {
	words, _ := tofu.Subcommand(c.Words[0], c.Words[1:])
	return strings.Join(words, " ")
}

// Writes reports whether the command may change the state.
func (c *Command) Writes() bool { return tofu.WritesState(c.Words[0], c.Words[1:]) }

var (
	commands = []string{"output", "import", "force-unlock", "taint", "untaint", "state list", "state show", "state pull", "state push", "state mv", "state rm", "state replace-provider"}
	// fileFlags would name a file of the pod, and could make it the state.
	fileFlags = []string{"state", "state-out", "backup", "backup-out", "var-file", "config"}
)

// Check refuses a command that would get around approval or the lock.
func (c *Command) Check() error {
	if len(c.Words) == 0 {
		return errors.New("the command is empty")
	}
	if !slices.Contains(commands, c.Name()) {
		return fmt.Errorf("%s cannot run on a Stack. These can: %s", c.Name(), strings.Join(commands, ", "))
	}
	_, rest := tofu.Subcommand(c.Words[0], c.Words[1:])
	flags, _ := tofu.Split(c.Words[0], rest)
	for _, name := range fileFlags {
		if len(flags.Only(name)) > 0 {
			return fmt.Errorf("-%s names a file, and a Stack's command runs in the cluster. Leave it out", name)
		}
	}
	if len(flags.Only("lock")) > 0 {
		return errors.New("a Stack's command always takes the lock. Leave -lock out")
	}
	return nil
}
