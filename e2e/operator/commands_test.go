//go:build e2e

package operator

import (
	"slices"
	"strings"
	"testing"

	coordinationv1 "k8s.io/api/coordination/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/testenv"
)

// The state is too large for a Secret, so every command goes through its parts.
func TestCommandsOnALargeState(t *testing.T) {
	w := newWorld(t)
	w.apply(`
apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {name: big}
spec:
  approval: Auto
  scripts: [{name: noise, when: BeforeInit, inline: "head -c 1200000 /dev/urandom >noise"}]
  source:
    inline:
      main.tf: |
        resource "terraform_data" "large" { triggers_replace = sensitive(filebase64("noise")) }
        resource "terraform_data" "small" {}
        output "password" {
          value     = join("-", ["planted", "s3cret"])
          sensitive = true
        }
`)
	w.settles("big", v1alpha1.ReasonApplied, v1alpha1.ReasonRunFailed)
	try := func(line string) testenv.Outcome {
		words := strings.Fields(line)
		return w.shell.Try("yuba", slices.Concat(words[:1], []string{"-n", w.namespace}, words[1:])...)
	}
	yuba := func(line string) string {
		t.Helper()
		outcome := try(line)
		if outcome.Code != 0 {
			t.Fatalf("yuba %s: %+v", line, outcome)
		}
		return outcome.Stdout
	}
	contains(t, yuba("logs big"), "== Pod big-1-plan", "terraform_data.small (create)")
	yuba("suspend big")
	equal(t, "the output", []string{yuba("output --stack big -raw password")}, planted)
	saved := yuba("state pull --stack big")
	equal(t, "the state", resourcesIn(t, []byte(saved)), "large", "small")

	var lease coordinationv1.Lease
	w.exists("lock-tfstate-default-big-yuba", &lease)
	lease.Spec.HolderIdentity, lease.Annotations = new("1234"), map[string]string{"app.terraform.io/lock-info": `{"ID": "1234", "Who": "someone@laptop"}`}
	must(t, w.api.Update(t.Context(), &lease))
	contains(t, try("state rm --stack big terraform_data.small").Stderr, "locked by someone@laptop (lock 1234)")
	yuba("force-unlock --stack big -force 1234")

	testenv.Write(t, w.shell.Dir, "-- edited.tfstate --\n"+strings.Replace(saved, `"name":"small"`, `"name":"renamed"`, 1))
	yuba("state push --stack big -force edited.tfstate")
	yuba("import --stack big terraform_data.small some-id")
	contains(t, yuba("state rm --stack big terraform_data.large"), "Removed terraform_data.large")
	equal(t, "the state, which fits in its Secret again", w.resourcesOf("big"), "renamed", "small")
	if stack := w.stackIs("big", v1alpha1.ReasonApplied); stack.Status.State.Resources != 2 || stack.Status.RunCount != 1 {
		t.Errorf("%+v", stack.Status)
	}
}
