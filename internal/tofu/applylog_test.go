package tofu

import (
	"slices"
	"strings"
	"testing"
)

func TestAnApplysLogLacksItsOutputs(t *testing.T) {
	const kept = "a.b (local-exec): Outputs:\n\x1b[32mApply complete!\n\x1b[0m\n"
	for _, size := range []int{1, 7, 1000} {
		var written strings.Builder
		log := ApplyLog{To: &written}
		for _, command := range []string{kept + "\x1b[32mOutputs:\n\n\x1b[0mname = \"value\"\nrest", "a hook"} {
			for part := range slices.Chunk([]byte(command), size) {
				_, _ = log.Write(part)
			}
			log.End()
		}
		if got := written.String(); got != kept+"a hook" {
			t.Errorf("in parts of %d: %q", size, got)
		}
	}
}
