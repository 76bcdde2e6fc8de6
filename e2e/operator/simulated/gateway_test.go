//go:build e2e

package simulated

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/yuba/yuba/internal/runner/gateway"
	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/testenv"
)

// secondPartFails loses the writes of a state's second part while it is on.
type secondPartFails struct {
	on   *atomic.Bool
	next http.RoundTripper
}

func (f secondPartFails) RoundTrip(request *http.Request) (*http.Response, error) {
	if f.on.Load() && request.Method == http.MethodPatch && strings.HasSuffix(request.URL.Path, "-1") {
		return nil, os.ErrDeadlineExceeded
	}
	return f.next.RoundTrip(request)
}

func (c *cluster) throughGateway(config *rest.Config, state protocol.StateSecret, readOnly bool) testenv.Shell {
	handler, err := gateway.New(config, "default", state, readOnly)
	must(c, err)
	server := httptest.NewServer(handler)
	c.Cleanup(server.Close)
	return testenv.NewShell(c, testenv.Files(c, fmt.Sprintf(`-- main.tf --
terraform {
  backend "kubernetes" {
    secret_suffix = %q
    config_path   = "kubeconfig"
  }
}
resource "terraform_data" "large" { triggers_replace = sensitive(filebase64("noise")) }
-- noise --
-- kubeconfig --
{"apiVersion": "v1", "kind": "Config", "current-context": "a", "clusters": [{"name": "a", "cluster": {"server": %q}}], "contexts": [{"name": "a", "context": {"cluster": "a"}}]}
`, state.Suffix, server.URL)))
}

func (c *cluster) storesALargeState() {
	config, err := clientcmd.BuildConfigFromFlags("", c.shell.Env["KUBECONFIG"])
	must(c, err)
	var failing atomic.Bool
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return secondPartFails{&failing, next} })
	for _, program := range []string{"tofu", "terraform"} {
		state := protocol.StateSecret{Workspace: "default", Suffix: program}
		preview := c.throughGateway(config, state, true)
		preview.Run(program, "init")
		c.contains(preview.Run(program, "plan", "-no-color"), "1 to add")

		must(c, c.api.Create(c.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: state.Name(), Labels: state.Labels()}}))
		must(c, c.api.Create(c.Context(), &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: state.LeaseName()}}))
		shell, noise := c.throughGateway(config, state, false), make([]byte, 1200_000)
		rand.Read(noise)
		must(c, os.WriteFile(filepath.Join(shell.Dir, "noise"), noise, 0o600))
		shell.Run(program, "init")
		shell.Run(program, "apply", "-auto-approve")
		before := shell.Run(program, "state", "pull")

		failing.Store(true)
		if shell.Try(program, "taint", "terraform_data.large").Code == 0 || shell.Run(program, "state", "pull") != before || len(before) < len(noise) {
			c.Errorf("%s: a write that failed halfway was not refused, or has changed the state", program)
		}
		failing.Store(false)
		c.contains(preview.Try(program, "taint", "-no-color", "terraform_data.large").Stderr, "may not write")

		// A tofu that goes to the Secret by itself must not find it empty.
		kubeconfig, err := os.ReadFile(c.shell.Env["KUBECONFIG"])
		must(c, err)
		must(c, os.WriteFile(filepath.Join(preview.Dir, "kubeconfig"), kubeconfig, 0o600))
		c.contains(preview.Try(program, "state", "pull").Stderr, "gzip")
	}
}
