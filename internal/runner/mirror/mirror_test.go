package mirror

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/yuba/yuba/internal/testenv"
)

// registry serves one provider, which init installs and never runs.
type registry struct {
	*httptest.Server
	downloads atomic.Int32
	tampered  atomic.Bool
}

func newRegistry(t *testing.T, program string) *registry {
	var archive bytes.Buffer
	packer := zip.NewWriter(&archive)
	file, _ := packer.Create("terraform-provider-demo_v1.0.0")
	fmt.Fprint(file, program)
	packer.Close()
	sum, r, routes := sha256.Sum256(archive.Bytes()), &registry{}, http.NewServeMux()
	for path, text := range map[string]string{
		"/acme/demo/versions": fmt.Sprintf(`{"versions": [{"version": "1.0.0", "protocols": ["5.0"], "platforms": [{"os": %q, "arch": %q}]}]}`, runtime.GOOS, runtime.GOARCH),
		"/acme/demo/1.0.0/download/" + runtime.GOOS + "/" + runtime.GOARCH: fmt.Sprintf(`{"protocols": ["5.0"], "os": %q, "arch": %q, "filename": "demo.zip", "shasum": "%x",
"download_url": "/demo.zip", "shasums_url": "/sums", "shasums_signature_url": "/signature", "signing_keys": {"gpg_public_keys": []}}`, runtime.GOOS, runtime.GOARCH, sum),
		"/sums": fmt.Sprintf("%x  demo.zip\n", sum), "/signature": "none",
	} {
		routes.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, text) })
	}
	routes.HandleFunc("/demo.zip", func(w http.ResponseWriter, _ *http.Request) {
		r.downloads.Add(1)
		if _, _ = w.Write(archive.Bytes()); r.tampered.Load() {
			fmt.Fprint(w, "more")
		}
	})
	r.Server = httptest.NewServer(routes)
	t.Cleanup(r.Close)
	return r
}

func serve(t *testing.T, upstream *registry) (*Mirror, string) {
	m := &Mirror{Dir: t.TempDir(), MaxBytes: 1 << 20, Upstreams: map[string]string{"registry.opentofu.org": upstream.URL}, Log: io.Discard}
	server := httptest.NewServer(m.Handler())
	t.Cleanup(server.Close)
	return m, server.URL
}

// initialise runs init as a new Job would, and returns the lock file.
func initialise(t *testing.T, address, lock string) (string, testenv.Outcome) {
	shell := testenv.NewShell(t, testenv.Files(t, "-- main.tf --\nterraform {\nrequired_providers {\ndemo = { source = \"acme/demo\" }\n}\n}\n-- .terraform.lock.hcl --\n"+lock))
	delete(shell.Env, "TF_CLI_CONFIG_FILE")
	// Were the settings not read, tofu would otherwise ask the real registry.
	shell.Env["HTTPS_PROXY"], shell.Env["TF_REGISTRY_DISCOVERY_RETRY"], shell.Env["TF_PROVIDER_DOWNLOAD_RETRY"] = address, "0", "0"
	testenv.Write(t, shell.Env["HOME"], "-- .terraform.d/yuba-mirror.tfrc --\n"+Settings(address))
	outcome := shell.Try("tofu", "init", "-no-color")
	written, _ := os.ReadFile(filepath.Join(shell.Dir, ".terraform.lock.hcl"))
	return string(written), outcome
}

func TestAProviderIsFetchedOnceAndChecked(t *testing.T) {
	upstream := newRegistry(t, "genuine")
	m, address := serve(t, upstream)
	upstream.tampered.Store(true)
	if _, outcome := initialise(t, address, ""); outcome.Code == 0 {
		t.Fatal("a package with the wrong checksum was installed")
	}
	upstream.tampered.Store(false)
	upstream.downloads.Store(0)
	lock, outcome := initialise(t, address, "")
	if outcome.Code != 0 || !strings.Contains(lock, "zh:") {
		t.Fatalf("%+v\n%s", outcome, lock)
	}

	upstream.Close()
	kept, _ := filepath.Glob(filepath.Join(m.Dir, "*"))
	for _, path := range kept {
		if err := os.Chtimes(path, time.Time{}, time.Now().Add(-time.Hour)); err != nil {
			t.Fatal(err)
		}
	}
	if _, outcome := initialise(t, address, lock); outcome.Code != 0 || upstream.downloads.Load() != 1 {
		t.Errorf("%d downloads, and without the registry: %+v", upstream.downloads.Load(), outcome)
	}

	_, other := serve(t, newRegistry(t, "another program"))
	if _, outcome := initialise(t, other, lock); outcome.Code == 0 || !strings.Contains(outcome.Stderr, "checksums") {
		t.Errorf("a package that the lock file does not name: %+v", outcome)
	}
}

func TestClientsOnlyReadWhatTheRegistriesHave(t *testing.T) {
	m, address := serve(t, newRegistry(t, "genuine"))
	const provider = "/registry.opentofu.org/acme/demo/"
	for _, line := range []string{
		"PUT " + provider + "versions", "GET /example.invalid/acme/demo/versions", "GET /registry.opentofu.org/acme/absent/versions",
		"GET /registry.opentofu.org/acme%2fdemo/versions/versions", "GET " + provider + "1.0.0/download/" + runtime.GOOS + "/" + runtime.GOARCH + "/filename",
	} {
		method, path, _ := strings.Cut(line, " ")
		request, _ := http.NewRequest(method, address+path, nil)
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			t.Fatal(err)
		}
		if response.Body.Close(); response.StatusCode/100 != 4 {
			t.Errorf("%s: %s", line, response.Status)
		}
	}
	testenv.Write(t, m.Dir, "-- notes.txt --\nsomeone else's\n")
	m.makeRoom(m.MaxBytes)
	if left, _ := filepath.Glob(filepath.Join(m.Dir, "*")); len(left) != 1 || filepath.Base(left[0]) != "notes.txt" {
		t.Errorf("making room left %v", left)
	}
}
