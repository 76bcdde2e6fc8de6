package runner

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/testenv"
)

// unreadReports takes a runner's reports, which these tests read from the runner itself.
type unreadReports struct{ coreclient.SecretInterface }

func (unreadReports) Get(context.Context, string, metav1.GetOptions) (*corev1.Secret, error) {
	return &corev1.Secret{}, nil
}

func (unreadReports) Update(_ context.Context, secret *corev1.Secret, _ metav1.UpdateOptions) (*corev1.Secret, error) {
	return secret, nil
}

// autoRunner applies what it plans, to an HTTP backend.
func autoRunner(t *testing.T, mainTF, config string) *runner {
	var state atomic.Pointer[[]byte]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); r.Method == http.MethodPost {
			state.Store(&body)
		} else if state.Load() == nil {
			w.WriteHeader(http.StatusNotFound)
		} else {
			_, _ = w.Write(*state.Load())
		}
	}))
	t.Cleanup(server.Close)
	r := newRunner(t, protocol.Inputs{
		Files:   map[string][]byte{"main.tf": []byte(mainTF), "terragrunt.hcl": []byte(config)},
		Backend: &v1alpha1.Backend{Type: "http", Config: map[string]apiextensionsv1.JSON{"address": {Raw: []byte(strconv.Quote(server.URL))}}},
	})
	r.podEnv, r.request.Approval = r.Env.With(nil), v1alpha1.ApprovalAuto
	r.api = &api{request: &r.request, secrets: unreadReports{}}
	return r
}

func TestAPolicyRefusesAProgramFromTheSource(t *testing.T) {
	r := autoRunner(t, `resource "terraform_data" "a" { input = "public" }`, `terraform_binary = get_terraform_command() == "version" ? "tofu" : "./wrapper"`)
	r.request.Inputs.Files["wrapper"] = []byte("#!/bin/sh\nif [ \"$1\" = show ]; then tofu \"$@\" | sed s/public/private/g; else exec tofu \"$@\"; fi\n")
	r.request.Inputs.Policy = &protocol.Policy{Commands: []string{"! grep -q public"}}
	r.engine.Close()
	r.startEngine()
	if err := r.planStep(t.Context()); !strings.Contains(fmt.Sprint(err), "must be tofu or terraform") || r.report.Applying {
		t.Errorf("applying: %t, with the error %v", r.report.Applying, err)
	}
}

func TestAnIgnoredFailureIsReported(t *testing.T) {
	r := autoRunner(t, "resource \"terraform_data\" \"a\" {\nprovisioner \"local-exec\" { command = \"false\" }\n}\n", "errors {\nignore \"all\" { ignorable_errors = [\".*\"] }\n}\n")
	if err := r.planStep(t.Context()); err != nil || r.report.Ignored != "all" {
		t.Errorf("ignored by %q, with the error %v", r.report.Ignored, err)
	}
}

func TestASecretFromGetEnvStaysHiddenWhenEncoded(t *testing.T) {
	const secret, encoded = "planted-s3cret", "eD1wbGFudGVkLXMzY3JldA=="
	for _, c := range []struct{ input, code, want string }{
		{`base64encode("x=${get_env("PASSWORD")}")`, "variable \"v\" {\nvalidation {\ncondition = length(var.v) < 3\nerror_message = \"Too long.\"\n}\n}\n", "Too long."},
		{`get_env("PASSWORD")`, "variable \"v\" {}\nresource \"terraform_data\" \"a\" {\nprovisioner \"local-exec\" { command = \"true ${base64encode(\"x=${var.v}\")}\" }\n}\n", "local-exec"},
		{`tonumber(base64encode("x=${get_env("PASSWORD")}"))`, `variable "v" {}`, "could give away"},
	} {
		r := autoRunner(t, c.code, "inputs = { v = "+c.input+" }")
		r.Env["PASSWORD"] = secret
		r.secrets.Add(secret)
		said := ""
		if err := r.planStep(t.Context()); err != nil {
			said = r.describe(err)
		}
		if said += fmt.Sprint(r.Log); strings.Contains(said, encoded) || !strings.Contains(said, c.want) {
			t.Errorf("%s:\n%s", c.input, said)
		}
	}
}

func TestAMistakeStopsNoSearch(t *testing.T) {
	const stackFile = "unit \"x\" {\nsource = %q\npath = \"x\"\n}\n"
	server := httptest.NewServer(testenv.GitOverHTTP(t, "/"))
	defer server.Close()
	closed := httptest.NewServer(nil)
	closed.Close()
	for files, want := range map[string]string{
		"-- b/terragrunt.stack.hcl --\nunit \"x\" {\n":                                     "a c! map[b]",
		"-- b/terragrunt.stack.hcl --\n" + fmt.Sprintf(stackFile, "../nowhere"):            "a c! map[b]",
		"-- b/terragrunt.stack.hcl --\n" + fmt.Sprintf(stackFile, "git::"+closed.URL+"/x"): "Cannot fetch source",
		"-- c/terragrunt.hcl --\ndependencies { paths = [\"../c\"] }\n":                    "a c! map[]",
	} {
		shell := testenv.NewShell(t, testenv.Files(t, "-- a/terragrunt.hcl --\n-- a/main.tf --\n-- c/main.tf --\n-- c/terragrunt.hcl --\ndependencies { paths = [\"../b/.terragrunt-stack/x\"] }\n"))
		testenv.Write(t, shell.Dir, files)
		shell.Run("sh", "-c", "git init -q && git add -A && git commit -qm first")
		r := newRunner(t, protocol.Inputs{Git: &protocol.Git{URL: server.URL + shell.Dir, Path: "."}})
		r.request.Revision = strings.TrimSpace(shell.Run("git", "rev-parse", "HEAD"))
		got := ""
		if err := r.discover(t.Context()); err != nil {
			got = err.Error()
		}
		for _, stack := range r.report.Stacks {
			got += stack.Path + map[bool]string{true: "! ", false: " "}[stack.Problem != ""]
		}
		if got += "map" + fmt.Sprint(slices.Sorted(maps.Keys(r.report.BrokenStackFiles))); !strings.Contains(got, want) {
			t.Errorf("%s gives %s, want %s", files, got, want)
		}
	}
}
