//go:build e2e

// Package alerts runs the chart's alert rules in Prometheus's own evaluator.
package alerts

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/yuba/yuba/internal/testenv"
)

func TestTheChartsAlertsFire(t *testing.T) {
	shell := testenv.NewShell(t, t.TempDir())
	rendered := shell.Run("helm", "template", "yuba", filepath.Join(testenv.Root(), "charts", "yuba"),
		"--set", "alerts.enabled=true", "--show-only", "templates/alerts.yaml")
	// The PrometheusRule is the first document.
	var rule struct{ Spec json.RawMessage }
	if err := yaml.Unmarshal([]byte(rendered), &rule); err != nil {
		t.Fatal(err)
	}
	cases, err := os.ReadFile("testdata/cases.yaml")
	if err != nil {
		t.Fatal(err)
	}
	testenv.Write(t, shell.Dir, fmt.Sprintf("-- rules.yaml --\n%s\n-- cases.yaml --\n%s", rule.Spec, cases))
	shell.Run("promtool", "check", "rules", "rules.yaml")
	shell.Run("promtool", "test", "rules", "cases.yaml")
}
