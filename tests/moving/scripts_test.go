// Package moving tests `yuba move` with real tofu: whatever it writes must plan without a change.
package moving

import (
	"testing"

	"github.com/yuba/yuba/internal/testenv"
)

func TestScripts(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "terragrunt")
	testenv.Providers(t, "random", "local")
	testenv.Scripts(t, "testdata", nil)
}
