package install

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/yuba/yuba/internal/testenv"
)

func TestTheChartsAlertsFire(t *testing.T) {
	shell := testenv.NewShell(t, t.TempDir())
	rendered := shell.Run("helm", "template", "yuba", filepath.Join(testenv.Root(), "charts", "yuba"), "--namespace", "ops",
		"--set", "installCRDs=false,alerts.enabled=true,providerMirror.enabled=true,providerMirror.claimName=kept")
	objects := byName(t, []byte(rendered), nil)
	rules, _ := json.Marshal(objects["PrometheusRule/ops/yuba"]["spec"])
	cases, err := os.ReadFile("testdata/alerts.yaml")
	if err != nil {
		t.Fatal(err)
	}
	testenv.Write(t, shell.Dir, fmt.Sprintf("-- rules.yaml --\n%s\n-- cases.yaml --\n%s", rules, cases))
	shell.Run("promtool", "check", "rules", "rules.yaml")
	shell.Run("promtool", "test", "rules", "cases.yaml")
	if !strings.Contains(fmt.Sprint(objects["Deployment/ops/yuba-operator"]), "--provider-mirror=http://yuba-mirror.ops.svc") ||
		!strings.Contains(fmt.Sprint(objects["Deployment/ops/yuba-mirror"]), "claimName:kept") {
		t.Error("the controller does not name the mirror, or the mirror lacks its claim")
	}
}
