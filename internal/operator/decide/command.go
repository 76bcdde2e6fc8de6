package decide

import (
	"strings"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// CommandPrefix starts the name of a command's Secret and Job. The API server adds five characters, and so does the pod.
func CommandPrefix(stack string) string {
	return Shorten(stack, 42) + "-" + string(protocol.StepCommand) + "-"
}

// IsCommandName keeps a command from taking the name, and so the rights, of another Job.
func IsCommandName(stack, name string) bool {
	rest, found := strings.CutPrefix(name, CommandPrefix(stack))
	return found && len(rest) == 5 && toLabel(rest) == rest && !strings.Contains(rest, "-")
}

// Follows reports whether a state can be a later form of a known one. A command on any other must not hide that it was replaced.
func Follows(state, known *v1alpha1.StateRecord) bool {
	return known == nil || known.Resources == 0 || state.Lineage == known.Lineage && state.Serial >= known.Serial
}
