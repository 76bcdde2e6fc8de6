// Package running tests the built binary on small projects, with real tofu.
package running

import (
	"testing"

	"github.com/yuba/yuba/internal/testenv"
)

func TestScripts(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "terragrunt")
	testenv.Tool(t, "terraform")
	testenv.Providers(t, "null", "external")
	testenv.Scripts(t, "testdata", nil)
}
