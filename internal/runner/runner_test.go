package runner

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/testenv"
	"github.com/yuba/yuba/internal/tofu"
)

// These tests cover what needs no cluster. The rest is in e2e/operator.

func newRunner(t *testing.T, inputs protocol.Inputs) *runner {
	r := &runner{Options: Options{WorkDir: fsutil.Real(t.TempDir()), Env: testenv.Env(t), Log: &bytes.Buffer{}}, extraEnv: proc.Env{}}
	r.root, r.request.Inputs = filepath.Join(r.WorkDir, "source"), inputs
	r.startEngine()
	t.Cleanup(r.close)
	return r
}

func code(text string) map[string][]byte { return map[string][]byte{"main.tf": []byte(text)} }

const remoteBackend = "terraform {\n  backend \"http\" {}\n}\n"

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestVariablesAndBackendSettingsStayText(t *testing.T) {
	r := newRunner(t, protocol.Inputs{
		Files: code("\ufeffvariable \"plain\" {}\r\nvariable \"list\" { type = list(string) }\r\nvariable \"typed\" {}\r\n"),
		Variables: map[string]protocol.Variable{
			"plain": {Text: `["${a}"]`}, "list": {Text: `["a", "b",]`}, "typed": {JSON: []byte(`{"a":1}`)},
			"typo": {Text: "x"}, "spare": {Text: "x", Optional: true},
		},
		Backend: &v1alpha1.Backend{Type: "remote", Config: map[string]apiextensionsv1.JSON{
			"organization": {Raw: []byte(`"${file(\"x\")}"`)}, "workspaces": {Raw: []byte(`{"name": "a"}`)},
		}},
	})
	if err := inOrder(t.Context(), r.checkout, r.fetchRest, r.configure); err != nil {
		t.Fatal(err)
	}
	if got := read(t, r.dir, variablesFile); got != `{"list":["a","b"],"plain":"[\"${a}\"]","typed":{"a":1}}` {
		t.Error(got)
	}
	if got := read(t, r.dir, backendFile); !strings.Contains(got, `organization = "$${file(\"x\")}"`) || !strings.Contains(got, "workspaces {") {
		t.Error(got)
	}
	if log := fmt.Sprint(r.Log); !strings.Contains(log, "no variable typo") || strings.Contains(log, "spare") {
		t.Error(log)
	}
}

func TestWhatWouldHarmStateOrShowASecretIsRefused(t *testing.T) {
	for want, inputs := range map[string]protocol.Inputs{
		"main.tf:2,3-21: the local backend would leave the state in this pod": {Files: code("terraform {\n  backend \"local\" {}\n}\n")},
		"there is no OpenTofu code": {Files: map[string][]byte{"main.txt": nil}},
		"must be JSON or an HCL value": {
			Files: code(remoteBackend + `variable "a" { type = list(string) }`), Variables: map[string]protocol.Variable{"a": {Text: "[hunter2"}},
		},
	} {
		r := newRunner(t, inputs)
		if err := inOrder(t.Context(), r.checkout, r.fetchRest, r.configure); err == nil || !strings.Contains(r.describe(err), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDownloadsAreChecked(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "a = 1") }))
	defer server.Close()
	for digest, fits := range map[string]bool{fmt.Sprintf("%x", sha256.Sum256([]byte("a = 1"))): true, strings.Repeat("0", 64): false} {
		r := newRunner(t, protocol.Inputs{Downloads: []v1alpha1.Download{{URL: server.URL + "/x", Path: "vars/x.tfvars", SHA256: digest, VarFile: true}}})
		err := inOrder(t.Context(), r.checkout, r.fetchRest)
		if (err == nil) != fits || fsutil.Exists(filepath.Join(r.dir, "vars/x.tfvars")) != fits || fsutil.Exists(filepath.Join(r.dir, "zz_yuba_00.auto.tfvars")) != fits {
			t.Errorf("with digest %s: %v", digest, err)
		}
	}
}

func TestABundleCarriesWhatThePodMade(t *testing.T) {
	r := newRunner(t, protocol.Inputs{})
	testenv.Write(t, r.root, "-- same.tf --\n-- changed.tf --\n")
	r.baseline, _ = stampTree(r.root)
	testenv.Write(t, r.WorkDir, "-- plan.tfplan --\nplan\n-- source/changed.tf --\nnew\n-- source/a b/é.zip --\nzip\n-- source/.terraform/providers/big --\n")
	if err := os.Symlink("a b", filepath.Join(r.root, "link")); err != nil {
		t.Fatal(err)
	}
	bundle, err := r.pack(true)
	other := t.TempDir()
	for range 2 {
		if failure := unpack(bundle, other); err != nil || failure != nil {
			t.Fatal(err, failure)
		}
	}
	files, _ := stampTree(other)
	if got := read(t, other, planEntry) + read(t, other, "source/changed.tf") + read(t, other, "source/link/é.zip"); got != "plan\nnew\nzip\n" || len(files) != 4 || fsutil.Exists(other+"/source/.terraform") {
		t.Errorf("%q in %v", got, files)
	}
}

func TestASummaryListsDestructionFirst(t *testing.T) {
	plan := &plan.Plan{HasChanges: true}
	for i := range 150 {
		plan.Changes = append(plan.Changes, tofu.Change{Address: fmt.Sprint("a.b", i), Values: tofu.Values{Actions: []string{"create"}}})
	}
	plan.Changes[140].Actions, plan.Changes[141].Actions, plan.Changes[0].Actions = []string{"delete", "create"}, []string{"forget"}, []string{"read"}
	plan.Counts = tofu.Count(plan.Changes)
	summary := summarise(plan, strings.ToUpper)
	first, _ := json.Marshal(summary.Changes[:2])
	if summary.Summary != "148 to add, 0 to change, 1 to destroy, 1 to forget" || summary.ChangesOmitted != 49 ||
		string(first) != `[{"address":"A.B140","actions":["delete","create"]},{"address":"A.B141","actions":["forget"]}]` {
		t.Errorf("%s, %d omitted, %s", summary.Summary, summary.ChangesOmitted, first)
	}
}
