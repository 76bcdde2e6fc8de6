// Package movedstate tests how states follow moves.hcl, and what is refused without it, with real tofu.
package movedstate

import (
	"testing"

	"github.com/yuba/yuba/internal/testenv"
)

func TestScripts(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "terraform")
	testenv.Providers(t, "random")
	testenv.Scripts(t, "testdata", nil)
}
