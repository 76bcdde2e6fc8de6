package provider_test

import (
	"encoding/json"
	"maps"
	"strings"
	"testing"

	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/provider/providertest"
	"github.com/yuba/yuba/internal/testenv"
)

const localBackend = `-- backend.tf --
terraform {
  backend "local" { path = "état/the state.json" }
}
module "a" { source = "./a" }
-- a/main.tf --
module "b" { source = "../b/" }
-- b/main.tf --
resource "terraform_data" "x" {}
`

func autoInitStartsTofu(t *testing.T, s providertest.Stack, args ...string) bool {
	var output strings.Builder
	cmd := s.Cmd(append([]string{"init"}, args...)...)
	cmd.Stdout, cmd.Stderr = &output, &output
	s.Proxy.Off, s.Proxy.Explain = false, nil
	spared, _ := s.Proxy.AutoInit(t.Context(), cmd, nil)
	if spared != (output.Len() == 0) {
		t.Errorf("spared: %t, with the output %q", spared, &output)
	}
	return !spared
}

func TestAnAutomaticInitLeavesWhatTofusWould(t *testing.T) {
	withBoth(t, func(t *testing.T, executable string) {
		reference := newStack(t, executable, localBackend+oneResource)
		if !autoInitStartsTofu(t, reference) {
			t.Fatal("tofu did not install the providers")
		}
		s := sibling(t, reference, localBackend+oneResource)
		if autoInitStartsTofu(t, s) || autoInitStartsTofu(t, sibling(t, reference, localBackend)) {
			t.Fatal("tofu was started")
		}
		if got, want := module.ReadInstalled(s.Dir+"/.terraform"), module.ReadInstalled(reference.Dir+"/.terraform"); !maps.Equal(got, want) {
			t.Errorf("the modules are %v, want %v", got, want)
		}
		s.Must(false, "apply", "-auto-approve")
		if state := s.Read("état/the state.json"); !strings.Contains(state, "module.a.module.b") {
			t.Error(state)
		}
		var got, want struct {
			Version any
			Backend struct{ Type, Hash any }
		}
		check(t, json.Unmarshal([]byte(s.Read(".terraform/terraform.tfstate")), &got))
		check(t, json.Unmarshal([]byte(reference.Read(".terraform/terraform.tfstate")), &want))
		if got != want {
			t.Errorf("the backend's record is %v, want %v", got, want)
		}

		testenv.Write(t, s.Dir, strings.Replace(localBackend, "the state", "another", 1))
		if !autoInitStartsTofu(t, laterRun(s)) {
			t.Error("with another backend, tofu was not started")
		}
		if outcome := s.Attempt(t.Context(), true, "plan"); outcome.Code != 1 || !strings.Contains(outcome.Stderr, "Backend initialization required") {
			t.Errorf("with another backend: %+v", outcome)
		}
	})
}

func TestASharedInstallationGainsWhatOnlyTheStateNeeds(t *testing.T) {
	withBoth(t, func(t *testing.T, executable string) {
		first := newStack(t, executable, oneResource)
		installs(t, first)
		second := sibling(t, first, oneResource+`-- terraform.tfstate --
{"version": 4, "serial": 1, "lineage": "a", "resources": [{"mode": "managed", "type": "random_pet", "name": "a",
"provider": "provider[\"hashicorp/random\"]", "instances": [{"attributes": {"id": "1"}}]}]}
`)
		if !autoInitStartsTofu(t, second) {
			t.Fatal("tofu was not started")
		}
		if plan := second.Must(true, "plan", "-no-color"); !strings.Contains(plan, "random_pet.a will be destroyed") {
			t.Fatal(plan)
		}
	})
}

func TestAnAutomaticInitWithMoreToDoIsTofus(t *testing.T) {
	t.Parallel()
	const state = `{"version": 4, "serial": 1, "lineage": "a", "resources": [{"mode": "managed", "type": "null_resource", "name": "a",
"provider": "provider[\"registry.opentofu.org/hashicorp/null\"]", "instances": [{"attributes": {"id": "1"}}]}]}`
	base := newStack(t, "tofu", "")
	for name, c := range map[string]struct {
		files string
		args  []string
	}{
		"state to migrate":         {files: "-- terraform.tfstate --\n" + state},
		"a provider only in state": {files: "-- état/the state.json --\n" + state},
		"an earlier backend":       {files: "-- .terraform/terraform.tfstate --\n" + `{"version": 3}`},
		"a selected workspace":     {files: "-- .terraform/environment --\nblue"},
		"a lock entry to drop":     {files: "-- .terraform.lock.hcl --\nprovider \"example.test/a/b\" {\n  version = \"1.0.0\"\n}\n"},
		"settings of the backend":  {args: []string{"-backend-config=path=other"}},
	} {
		if !autoInitStartsTofu(t, sibling(t, base, localBackend+c.files), c.args...) {
			t.Errorf("with %s, tofu was not started", name)
		}
	}
}
