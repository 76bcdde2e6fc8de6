//go:build e2e

package operator

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/yuba/yuba/api/v1alpha1"
)

// The states of web and small are where the operator puts them. Those of keyed and remote go by their folders.
const stacksToMove = `-- live/web/terragrunt.hcl --
-- live/web/main.tf --
resource "terraform_data" "db" {
  provisioner "local-exec" { command = "curl -sf SERVER/mark/db" }
}
resource "terraform_data" "web" {
  triggers_replace = terraform_data.db.id
  provisioner "local-exec" { command = "curl -sf SERVER/mark/web" }
}
-- live/small/terragrunt.hcl --
-- live/small/main.tf --
resource "terraform_data" "small" {
  provisioner "local-exec" { command = "curl -sf SERVER/mark/small" }
}
-- live/keyed/terragrunt.hcl --
remote_state {
  backend  = "kubernetes"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { secret_suffix = basename(get_terragrunt_dir()), namespace = "NAMESPACE", in_cluster_config = true }
}
-- live/keyed/main.tf --
resource "terraform_data" "keyed" {
  provisioner "local-exec" { command = "curl -sf SERVER/mark/keyed" }
}
-- live/remote/terragrunt.hcl --
remote_state {
  backend  = "http"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { address = "SERVER/states/${basename(get_terragrunt_dir())}" }
}
-- live/remote/main.tf --
resource "terraform_data" "remote" {
  provisioner "local-exec" { command = "curl -sf SERVER/mark/remote" }
}
`

func TestStatesFollowMoves(t *testing.T) {
	w := newWorld(t)
	states := map[string][]byte{}
	w.mux.HandleFunc("/states/{name}", func(response http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.with(func() {
			if name := r.PathValue("name"); r.Method != http.MethodGet {
				states[name] = body
			} else if states[name] == nil {
				response.WriteHeader(http.StatusNotFound)
			} else {
				_, _ = response.Write(states[name])
			}
		})
	})
	repo := w.newRepository()
	first := repo.commit(strings.NewReplacer("SERVER", w.url, "NAMESPACE", w.namespace).Replace(stacksToMove))
	w.project("{approval: Auto, deletionPolicy: Destroy}")
	w.projectIsAt("live", first)

	w.project("{approval: Manual, deletionPolicy: Destroy}")
	repo.Run("yuba", "move", "live/web:terraform_data.db", "live/db")
	repo.Run("yuba", "move", "live/small:*", "live/web")
	repo.Run("yuba", "move", "live/keyed", "live/rekeyed")
	repo.Run("yuba", "move", "live/remote", "live/far")
	second := repo.commit("")
	change := w.changeIs(2, v1alpha1.ChangeAwaitingApproval)
	if strings.Contains(messageOf(change), "\n") {
		t.Errorf("a move has a warning: %s", messageOf(change))
	}
	equal(t, "the source before the approval", w.resourcesOf("live-web"), "db", "web")
	must(t, w.api.Delete(t.Context(), &v1alpha1.Stack{ObjectMeta: w.named("live-small")}))
	w.settles("live-small", v1alpha1.ReasonDestroyBlocked, v1alpha1.ReasonPlanning, v1alpha1.ReasonAwaitingApproval)

	contains(t, w.approved("live"), "0 to add, 0 to change, 0 to destroy in 4 stacks",
		"terraform_data.db moves here from live/web:terraform_data.db", "terraform_data.small moves here from live/small:terraform_data.small")
	w.changeIs(2, v1alpha1.ChangeSucceeded)
	w.gone("live-small", &v1alpha1.Stack{})
	w.gone("tfstate-default-live-small-yuba", &corev1.Secret{})
	w.projectIsAt("live", second)
	equal(t, "db", w.resourcesOf("live-db"), "db")
	equal(t, "web", w.resourcesOf("live-web"), "small", "web")
	equal(t, "keyed", resourcesIn(t, w.gunzip(w.secret("tfstate-default-keyed")["tfstate"])))
	equal(t, "rekeyed", resourcesIn(t, w.gunzip(w.secret("tfstate-default-rekeyed")["tfstate"])), "keyed")
	w.with(func() {
		equal(t, "remote", resourcesIn(t, states["remote"]))
		equal(t, "far", resourcesIn(t, states["far"]), "remote")
	})

	w.shell.Run("yuba", "reconcile", "--namespace", w.namespace, "live-web")
	equal(t, "the next plan", stacksOf(w.changeIs(3, v1alpha1.ChangeSucceeded)), "web NoChanges")
	equal(t, "created", slices.Sorted(slices.Values(w.marks())), "db", "keyed", "remote", "small", "web")
}
