package install

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/yuba/yuba/internal/testenv"
)

func TestTheControllerNamesTheChartsMirror(t *testing.T) {
	rendered := testenv.NewShell(t, t.TempDir()).Run("helm", "template", "yuba", filepath.Join(testenv.Root(), "charts", "yuba"), "--namespace", "ops",
		"--set", "installCRDs=false,providerMirror.enabled=true,providerMirror.claimName=kept")
	objects := byName(t, []byte(rendered), nil)
	if !strings.Contains(fmt.Sprint(objects["Deployment/ops/yuba-operator"]), "--provider-mirror=http://yuba-mirror.ops.svc") ||
		!strings.Contains(fmt.Sprint(objects["Deployment/ops/yuba-mirror"]), "claimName:kept") {
		t.Error("the controller does not name the mirror, or the mirror lacks its claim")
	}
}
