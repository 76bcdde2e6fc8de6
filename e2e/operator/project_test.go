//go:build e2e

package operator

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/yuba/yuba/api/v1alpha1"
)

func (w *world) projectIsAt(name, commit string) *v1alpha1.Project {
	w.Helper()
	var project *v1alpha1.Project
	w.until("Project "+name+" to be Ready at "+commit, func() bool {
		project = &v1alpha1.Project{}
		if w.exists(name, project) && project.Status.Discovery != nil && project.Status.Discovery.Error != "" {
			w.Fatal(project.Status.Discovery.Error)
		}
		return project.Status.Revision == commit && meta.IsStatusConditionTrue(project.Status.Conditions, v1alpha1.ConditionReady)
	})
	return project
}

func (w *world) runJobs() []string {
	return slices.DeleteFunc(w.jobs(), func(job string) bool { return strings.Contains(job, "-find-") })
}

func TestProject(t *testing.T) {
	w := newWorld(t)
	repo := w.newRepository()
	unit := func(name, more string) string {
		return fmt.Sprintf("-- live/%s/terragrunt.hcl --\nterraform { source = \"../../module\" }\n%s\n", name, more)
	}
	first := repo.commit(strings.ReplaceAll(`-- module/main.tf --
variable "name" {}
variable "upstream" { default = "" }
resource "terraform_data" "this" {
  input            = var.name
  triggers_replace = var.upstream
  provisioner "local-exec" {
    when    = destroy
    command = "curl -sf SERVER/mark/${self.input}"
  }
}
output "chain" { value = "${var.upstream}/${var.name}" }
`, "SERVER", w.url) + unit("network", `inputs = { name = "network" }
remote_state {
  backend  = "kubernetes"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { secret_suffix = "own", namespace = "`+w.namespace+`", in_cluster_config = true }
}`) + unit("app", `dependency "network" { config_path = "../network" }
inputs = { name = "app", upstream = dependency.network.outputs.chain }`) + unit("extra", `inputs = { name = "extra" }`))
	w.apply(fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {name: git}, stringData: {token: "%s\n", ca: %q}}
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
	equal(t, "Jobs", w.runJobs(), "shop-app-1-plan", "shop-extra-1-plan", "shop-network-1-plan")
	equal(t, "the repository's own backend", resourcesIn(t, w.gunzip(w.secret("tfstate-default-own")["tfstate"])), "this")

	// One commit changes a stack, removes another, and leaves the third alone.
	repo.Run("git", "rm", "--quiet", "-r", "live/extra")
	second := repo.commit("-- README.md --\nWords.\n" + unit("app", `dependency "network" { config_path = "../network" }
inputs = { name = "app2", upstream = dependency.network.outputs.chain }`))
	project := w.projectIsAt("shop", second)
	equal(t, "Jobs", w.runJobs(), "shop-app-1-plan", "shop-app-2-plan", "shop-extra-1-plan", "shop-network-1-plan")
	contains(t, w.runIs("shop-app-2", v1alpha1.PhaseSucceeded).Spec.Revision, second)
	contains(t, string(w.gunzip(w.secret("tfstate-default-shop-app-yuba")["tfstate"])), "/network/app2")
	equal(t, "vanished", project.Status.Vanished, "shop-extra")
	equal(t, "what is left of it", w.resourcesOf("shop-extra"), "this")
	equal(t, "destroyed so far", w.marks())
	w.checkNoLeak()

	w.patchStack("shop-extra", `{"spec": {"deletionPolicy": "Orphan"}}`)
	must(t, w.api.Delete(t.Context(), project))
	w.gone("shop", project)
	equal(t, "the order of destruction", w.marks(), "app2", "network")
	equal(t, "the orphan", w.resourcesOf("shop-extra"), "this")
}

func TestProjectOfAStackFile(t *testing.T) {
	w := newWorld(t)
	repo := w.newRepository()
	stackFile := func(app string) string {
		return `-- live/terragrunt.stack.hcl --
unit "network" {
  source = "../units/network"
  path   = "network"
}
unit "app" {
  source = "../units/app"
  path   = "app"
  values = { name = "` + app + `" }
}
`
	}
	first := repo.commit(stackFile("one") + `-- units/network/terragrunt.hcl --
-- units/network/main.tf --
output "id" { value = "net" }
-- units/app/terragrunt.hcl --
dependency "network" { config_path = "../network" }
inputs = { name = "${dependency.network.outputs.id}/${values.name}" }
-- units/app/main.tf --
variable "name" {}
resource "terraform_data" "this" { triggers_replace = var.name }
`)
	w.apply(fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {name: git}, stringData: {token: %q, ca: %q}}
---
apiVersion: yuba.dev/v1alpha1
kind: Project
metadata: {name: units}
spec:
  source: {git: {url: "%s/repo", path: live, interval: 3s}}
  gitCredentials:
    - {host: %q, https: {token: {name: git, key: token}, certificateAuthority: {name: git, key: ca}}}
  template: {approval: NonDestructive}
`, gitToken, w.authority, w.secureURL, hostAddress()))
	w.projectIsAt("units", first)

	second := repo.commit(stackFile("two"))
	w.until("the Change to wait", func() bool {
		var change v1alpha1.ProjectChange
		return w.exists("units-change-2", &change) && change.Status.Phase == v1alpha1.ChangeAwaitingApproval
	})
	contains(t, w.approve("units-app-2").Stdout, "Approved")
	w.projectIsAt("units", second)
	contains(t, string(w.gunzip(w.secret("tfstate-default-units-app-yuba")["tfstate"])), "net/two")
	equal(t, "Jobs", w.runJobs(), "units-app-1-apply", "units-app-1-plan", "units-app-2-apply", "units-app-2-plan", "units-network-1-apply", "units-network-1-plan")
}
