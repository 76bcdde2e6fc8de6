//go:build e2e

package operator

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/yuba/yuba/api/v1alpha1"
)

// `make e2e-upgrade` runs this by itself, with the last release's binary in YUBA_E2E_RELEASED.
func TestUpgrade(t *testing.T) {
	if os.Getenv(releasedVariable) == "" {
		t.Skip("it needs a cluster to itself: run `make e2e-upgrade`")
	}
	w := newWorld(t)
	repo := w.newRepository()
	first := repo.commit(strings.ReplaceAll(chainModule, "SERVER", w.url) + chainUnit("up", "") + chainUnit("down", "", "up") + chainUnit("aside", ""))
	w.project("{approval: Auto}")
	w.projectIsAt("live", first)
	w.project("{approval: Manual}")
	w.projectIsAt("live", first)
	second := repo.commit(chainUnit("up", "new"))
	w.apply(`{apiVersion: yuba.dev/v1alpha1, kind: Stack, metadata: {name: alone}, spec: {source: {inline: {main.tf: '
  resource "terraform_data" "this" {

    provisioner "local-exec" { command = "curl -sf SERVER/mark/alone" }

  }'}}}}`)
	w.runIs("live-up-2", v1alpha1.PhaseAwaitingApproval)
	digest := w.runIs("alone-1", v1alpha1.PhaseAwaitingApproval).Status.Plan.Digest
	jobs, aside := w.jobs(), w.secret("tfstate-default-live-aside-yuba")["tfstate"]

	installFrom(t, w.shell, "")
	w.until("the new controller to have seen the Stacks", func() bool {
		var stack v1alpha1.Stack
		return w.exists("live-up", &stack) && stack.Status.Inputs != nil && w.runIs("live-up-2", v1alpha1.PhaseAwaitingApproval).Status.Plan.TextName != ""
	})
	w.stackIs("live-down", v1alpha1.ReasonApplied)
	equal(t, "Jobs", w.jobs(), jobs...)
	w.shell.Run("kubectl", "patch", "--namespace", w.namespace, "run", "alone-1", "--type", "merge", "--patch", `{"spec": {"approvedDigest": "`+digest+`"}}`)
	w.runIs("alone-1", v1alpha1.PhaseSucceeded)
	contains(t, w.approved("live-up"), "will be updated in-place", "Approved Run live-up-2")
	w.runIs("live-up-2", v1alpha1.PhaseSucceeded)
	equal(t, "what follows", stacksOf(w.changeIs(1, v1alpha1.ChangeAwaitingApproval)), "down Planned")
	contains(t, w.approved("live"), "live/down replace terraform_data.this")
	w.projectIsAt("live", second)
	equal(t, "created", slices.Sorted(slices.Values(w.marks())), "alone", "aside", "down", "down", "up")
	if w.secret("tfstate-default-live-aside-yuba")["tfstate"] != aside {
		t.Error("the state of a stack that nothing changed was written")
	}
}
