//go:build e2e

package operator

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/yuba/yuba/api/v1alpha1"
)

// settles waits for a Stack's Ready condition to have one of the reasons, and fails unless it is the first.
func (w *world) settles(name string, reasons ...string) *v1alpha1.Stack {
	w.Helper()
	var stack *v1alpha1.Stack
	var reason string
	w.until("Stack "+name+" to settle", func() bool {
		stack = &v1alpha1.Stack{}
		exists := w.exists(name, stack)
		reason = reasonOf(stack.Status.Conditions, v1alpha1.ConditionReady)
		return exists && stack.Status.ObservedGeneration == stack.Generation && slices.Contains(reasons, reason)
	})
	if reason != reasons[0] {
		w.Fatalf("Stack %s is %s, not %s: %v", name, reason, reasons[0], stack.Status.Conditions)
	}
	return stack
}

func TestAMovedFolder(t *testing.T) {
	w := newWorld(t)
	repo := w.newRepository()
	first := repo.commit(strings.ReplaceAll(`-- live/app/terragrunt.hcl --
-- live/app/main.tf --
resource "terraform_data" "this" {
  provisioner "local-exec" { command = "curl -sf SERVER/mark/created" }
  provisioner "local-exec" {
    when    = destroy
    command = "curl -sf SERVER/mark/destroyed"
  }
}
`, "SERVER", w.url))
	w.apply(fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {name: git}, stringData: {token: %q, ca: %q}}
---
apiVersion: yuba.dev/v1alpha1
kind: Project
metadata: {name: shop}
spec:
  source: {git: {url: "%s/repo", path: live, interval: 3s}}
  gitCredentials:
    - {host: %q, https: {token: {name: git, key: token}, certificateAuthority: {name: git, key: ca}}}
  template: {approval: Auto, deletionPolicy: Destroy}
`, gitToken, w.authority, w.secureURL, hostAddress()))
	w.projectIsAt("shop", first)

	repo.Run("git", "mv", "live/app", "live/web")
	repo.commit("")
	w.settles("shop-web", v1alpha1.ReasonAwaitingApproval, v1alpha1.ReasonApplied)
	contains(t, w.runIs("shop-web-1", v1alpha1.PhaseAwaitingApproval).Status.Plan.Warning, "shop-app left git", "moves.hcl")
	w.settles("shop-app", v1alpha1.ReasonStackVanished, v1alpha1.ReasonApplied)

	// Once the move is recorded, the first Stack follows it.
	w.projectIsAt("shop", repo.commit("-- moves.hcl --\nformat_version = 1\nmoved {\nfrom = \"live/app\"\nto = \"live/web\"\n}\n"))
	moved := w.stackIs("shop-app", v1alpha1.ReasonApplied)
	equal(t, "the folder", []v1alpha1.RelativePath{moved.Spec.Source.Git.Path}, "live/web")

	repo.Run("git", "mv", "live/web", "live/site")
	repo.commit("")
	w.settles("shop-site", v1alpha1.ReasonAwaitingApproval, v1alpha1.ReasonApplied)
	must(t, w.api.Delete(t.Context(), moved))
	contains(t, fmt.Sprint(w.settles("shop-app", v1alpha1.ReasonDestroyBlocked, v1alpha1.ReasonApplying).Status.Conditions), "shop-site appeared")
	equal(t, "provisioners", w.marks(), "created")
}

const ignoreEverything = `
      terragrunt.hcl: |
        errors {
          ignore "all" { ignorable_errors = [".*"] }
        }`

func TestAKilledTofuIsNotIgnored(t *testing.T) {
	w := newWorld(t)
	w.apply(`
apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {name: killed}
spec:
  approval: Auto
  source:
    inline:
      main.tf: |
        resource "terraform_data" "this" {
          provisioner "local-exec" { command = "kill -9 $PPID" }
        }` + ignoreEverything)
	contains(t, w.risk(w.settles("killed", v1alpha1.ReasonRunFailed, v1alpha1.ReasonApplied)), "terraform_data.this (create)")
	w.patchStack("killed", `{"spec": {"suspend": true}}`)
}

func TestADestroyThatLeavesResourcesFails(t *testing.T) {
	w := newWorld(t)
	w.apply(`
apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {name: stuck}
spec:
  approval: Auto
  deletionPolicy: Destroy
  source:
    inline:
      main.tf: |
        resource "terraform_data" "this" {
          provisioner "local-exec" {
            when    = destroy
            command = "false"
          }
        }` + ignoreEverything)
	stack := w.stackIs("stuck", v1alpha1.ReasonApplied)
	must(t, w.api.Delete(t.Context(), stack))
	w.until("the destroy to end", func() bool {
		if !w.exists("stuck", stack) {
			t.Fatalf("the Stack is gone, and its state holds %v", w.resourcesOf("stuck"))
		}
		return stack.Status.Failures > 0
	})
	contains(t, stack.Status.LastRun.Message, "has left 1 resources")
	w.patchStack("stuck", `{"spec": {"deletionPolicy": "Orphan"}}`)
}

func TestAnEncodedSecretIsOnlyForApprovers(t *testing.T) {
	w := newWorld(t)
	w.apply(`
{apiVersion: v1, kind: Secret, metadata: {name: env}, stringData: {TF_VAR_password: ` + planted + `}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: cloud}}
---
apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {name: vm}
spec:
  podTemplate: {serviceAccountName: cloud, envFrom: [{secretRef: {name: env}}]}
  source:
    inline:
      main.tf: |
        variable "password" {}
        resource "terraform_data" "marked" { triggers_replace = base64encode("x=${var.password}") }
        # A provider that renders user_data drops the mark too.
        resource "terraform_data" "rendered" { triggers_replace = nonsensitive(sensitive(base64encode(strrev(var.password)))) }
        output "rendered" { value = terraform_data.rendered.triggers_replace }
`)
	w.runIs("vm-1", v1alpha1.PhaseAwaitingApproval)
	reversed := []byte(planted)
	slices.Reverse(reversed)
	marked, rendered := base64.StdEncoding.EncodeToString([]byte("x="+planted)), base64.StdEncoding.EncodeToString(reversed)
	isHidden := func(when string) {
		if visible := w.everything(1 << 30); strings.Contains(visible, marked) || strings.Contains(visible, rendered) {
			t.Fatal("the view role can read the secret", when)
		}
	}
	isHidden("of a plan")
	shown := w.shell.Run("yuba", "logs", "--namespace", w.namespace, "--plan", "vm")
	if contains(t, shown, rendered); strings.Contains(shown, marked) {
		t.Error("a variable from a Secret is not sensitive")
	}
	w.shell.Run("kubectl", "create", "--namespace", w.namespace, "rolebinding", "view", "--clusterrole", "view", "--user", "viewer")
	contains(t, w.shell.Try("kubectl", "get", "--namespace", w.namespace, "--as", "viewer", "plantext", "vm-1").Stderr, "forbidden")

	w.approved("vm")
	w.runIs("vm-1", v1alpha1.PhaseSucceeded)
	contains(t, w.logs(w.namespace, 100), "Apply complete")
	isHidden("after the apply")
}
