//go:build e2e

package operator

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/mirror"
	"github.com/yuba/yuba/internal/testenv"
)

// serveRegistry serves one of the pinned providers as a registry would, at /registry/, and marks each download.
func (w *world) serveRegistry(name string) {
	version, archive := packProvider(w.T, name)
	sum, path := sha256.Sum256(archive), "/registry/hashicorp/"+name
	platform := fmt.Sprintf(`"os": %q, "arch": %q`, runtime.GOOS, runtime.GOARCH)
	w.serveText(path+"/versions", fmt.Sprintf(`{"versions": [{"version": %q, "protocols": ["5.0"], "platforms": [{%s}]}]}`, version, platform))
	w.serveText(fmt.Sprintf("%s/%s/download/%s/%s", path, version, runtime.GOOS, runtime.GOARCH), fmt.Sprintf(`{"protocols": ["5.0"], %s, "filename": "provider.zip", "shasum": "%x",
"download_url": "/provider.zip", "shasums_url": "/sums", "shasums_signature_url": "/signature", "signing_keys": {"gpg_public_keys": []}}`, platform, sum))
	w.serveText("/sums", fmt.Sprintf("%x  provider.zip\n", sum))
	w.serveText("/signature", "none")
	w.mux.HandleFunc("/provider.zip", func(response http.ResponseWriter, _ *http.Request) {
		w.with(func() { w.calls = append(w.calls, "download") })
		_, _ = response.Write(archive)
	})
}

func TestJobsShareTheChartsMirror(t *testing.T) {
	w := newWorld(t)
	if !ownCluster() {
		t.Skip("in another cluster, a Job that missed the mirror would reach the real registry")
	}
	w.serveRegistry("local")
	w.apply(w.shell.Run("helm", "template", filepath.Join(testenv.Root(), "charts", "yuba"), "--namespace", w.namespace, "--show-only", "templates/mirror.yaml",
		"--set", "providerMirror.enabled=true", "--set", `providerMirror.upstreams.registry\.opentofu\.org=`+w.url+"/registry/"))
	// This cluster has no addresses for Services.
	var address string
	w.until("the mirror", func() bool {
		pod := w.runningPod(client.MatchingLabels{"app.kubernetes.io/name": "yuba-mirror"})
		address = "http://" + pod.Status.PodIP + ":8080"
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(status corev1.ContainerStatus) bool { return status.Ready })
	})
	for _, name := range []string{"first", "second"} {
		w.apply(fmt.Sprintf(`{apiVersion: yuba.dev/v1alpha1, kind: Stack, metadata: {name: %s}, spec: {approval: Auto, podTemplate: {env: [{name: %s, value: %q}]},
  source: {inline: {main.tf: 'data "local_file" "code" { filename = "main.tf" }'}}}}`, name, mirror.Variable, address))
		w.settles(name, v1alpha1.ReasonApplied, v1alpha1.ReasonRunFailed)
	}
	equal(t, "the registry's work", w.marks(), "download")
}
