//go:build e2e

package operator

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/forge"
	"github.com/yuba/yuba/internal/forge/forgetest"
	"github.com/yuba/yuba/internal/testenv"
)

// forgeWorld has a Project on a real Gitea.
type forgeWorld struct {
	*world
	site *forgetest.GiteaSite
	repo repository
}

// push commits files, and pushes them to a branch of the owner's copy of the repository.
func (w forgeWorld) push(owner, branch, files string) string {
	commit := w.repo.commit(files)
	location, _ := w.site.Access()
	server := strings.Replace(location.URL, "://", "://root:"+testenv.GiteaPassword+"@", 1)
	w.repo.Run("git", "push", "--quiet", server+"/"+strings.Replace(location.Repository, "acme", owner, 1), "+HEAD:refs/heads/"+branch)
	return commit
}

// comment waits for the pull request's one comment to have a text.
func (w forgeWorld) comment(number int64, text string) (note forgetest.Note) {
	w.Helper()
	w.until("a comment with "+text, func() bool {
		notes := w.site.Notes(forgetest.Bot, number)
		if len(notes) > 1 || len(notes) == 1 && strings.Contains(notes[0].Text, "failed") && !strings.Contains(notes[0].Text, "conflicts with") {
			w.Fatalf("the comments: %v", notes)
		} else if len(notes) == 1 {
			note = notes[0]
		}
		return strings.Contains(note.Text, text)
	})
	if strings.Contains(strings.ToLower(note.Text), planted) {
		w.Errorf("a secret has leaked:\n%s", note.Text)
	}
	return note
}

func (w forgeWorld) statusIs(commit string, state forge.State) {
	w.Helper()
	w.until(fmt.Sprint("the status ", state), func() bool { return w.site.Status(commit, "yuba/"+w.namespace+"/shop") == state })
}

func (w forgeWorld) previews(number int64) []v1alpha1.ProjectChange {
	var list v1alpha1.ProjectChangeList
	must(w.T, w.api.List(w.Context(), &list, client.InNamespace(w.namespace), client.MatchingLabels{v1alpha1.LabelPullRequest: fmt.Sprint(number)}))
	return list.Items
}

// leaksNothing is for while a pull request's pods and their logs are still there.
func (w forgeWorld) leaksNothing(token string) {
	w.Helper()
	for line := range strings.Lines(w.everything(1 << 30)) {
		if strings.Contains(line, token) || strings.Contains(strings.ToLower(line), planted) {
			w.Errorf("a secret has leaked: %.2000s", line)
		}
	}
}

func networkNamed(name string) string {
	return "-- live/network/terragrunt.hcl --\ninputs = { name = \"" + name + "\" }\n"
}

func TestPullRequests(t *testing.T) {
	w := forgeWorld{world: newWorld(t)}
	w.site, w.repo = forgetest.NewGitea(t, hostAddress()).NewSite(t), w.newRepository()
	w.site.Do("root", "PATCH", "", map[string]any{"private": true}, nil)
	location, token := w.site.Access()
	first := w.push("acme", "main", networkNamed("one")+`-- live/network/main.tf --
variable "name" {}
variable "password" {}
resource "terraform_data" "this" { input = var.name }
resource "terraform_data" "login" { input = var.password }
resource "terraform_data" "derived" { input = upper(var.password) }
resource "terraform_data" "dns" {}
output "id" { value = terraform_data.this.output }
-- live/app/terragrunt.hcl --
dependency "network" { config_path = "../network" }
inputs = { network = dependency.network.outputs.id }
-- live/app/main.tf --
variable "network" {}
resource "terraform_data" "server" { triggers_replace = var.network }
`)
	// The forge's token is also the one that git uses.
	w.apply(fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {name: forge}, stringData: {token: "%s\n"}}
---
{apiVersion: v1, kind: Secret, metadata: {name: cloud}, stringData: {key: %[2]s-cloud, password: %[2]s-password}}
---
apiVersion: yuba.dev/v1alpha1
kind: Project
metadata: {name: shop}
spec:
  source: {git: {url: "%s/%s.git", path: live, interval: 2s}}
  gitCredentials: [{host: %q, https: {token: {name: forge, key: token}}}]
  template:
    approval: NonDestructive
    policy: {commands: ["! grep -q forbidden"]}
    variables: [{name: password, valueFrom: {secretKeyRef: {name: cloud, key: password}}}]
    podTemplate: {env: [{name: CLOUD_KEY, valueFrom: {secretKeyRef: {name: cloud, key: key}}}]}
  pullRequests: {forge: Gitea, tokenSecretRef: {name: forge, key: token}, reviewApproves: true}
`, token, planted, location.URL, location.Repository, hostAddress()))
	project := w.projectIsAt("shop", first)
	// Any write of a state, and any lock, changes a version.
	states := func() string {
		return w.shell.Run("kubectl", "get", "--namespace", w.namespace, "--selector", "tfstate=true", "--output", "custom-columns=:metadata.name,:metadata.resourceVersion", "secrets,leases")
	}
	before := states()
	contains(t, before, "\ntfstate-default-shop-app-yuba", "lock-tfstate-default-shop-network-yuba")

	head := w.push("acme", "work", networkNamed("two"))
	number := w.site.OpenFrom(forgetest.Author, "work", "main")
	note := w.comment(number, "as merged into")
	contains(t, note.Text, head[:12], "- In `live/app`:\n  - replace `terraform_data.server`", "provisional", "var.password (withheld)", "| passed |")
	w.statusIs(head, forge.Success)

	// The second push moves a resource, and adds a stack whose hook tells what the code of a pull request is given.
	w.repo.Run("yuba", "move", "live/network:terraform_data.dns", "live/app")
	head = w.push("acme", "work", networkNamed("three")+strings.NewReplacer("SERVER", w.url, "TOKEN", token[:20]+"["+token[20:21]+"]").Replace(`-- live/new/main.tf --
resource "terraform_data" "fresh" {
  for_each = toset(["@reviewer <img src=x>"])
  input    = "one\n`+"```"+`\n@reviewer </details><h1>planted</h1>\n/close\n"
}
-- live/new/terragrunt.hcl --
terraform {
  before_hook "look" {
    commands = ["init"]
    execute  = ["sh", "look.sh"]
  }
}
-- live/new/look.sh --
given=nothing
if { env; cat /var/run/yuba/request; grep -rsh '' /var/run/yuba-private /yuba/git /yuba/home /yuba/source/.git/config; } | grep -qE 'TOKEN|planted-s[3]cret'; then given=secrets; fi
curl -sf SERVER/mark/$given
`))
	w.statusIs(head, forge.Success)
	edited := w.comment(number, "<h1>planted")
	if t.Log(edited.Text); edited.ID != note.ID || !strings.Contains(edited.Text, head[:12]) {
		t.Fatalf("comment %d, not %d", edited.ID, note.ID)
	}
	contains(t, edited.Text, "terraform_data.dns moves here from live/network:terraform_data.dns", "terraform_data.derived")
	if page := w.site.Rendered(edited.Text); !strings.Contains(page, "&lt;h1&gt;planted") || strings.Contains(page, "<h1") || strings.Contains(page, "<img") || w.site.Mentioned(forgetest.Reviewer) {
		t.Errorf("the branch's text has not stayed text:\n%s", page)
	}
	equal(t, "what the code was given", slices.Compact(w.marks()), "nothing")
	if after := states(); after != before || w.exists("shop-new", &v1alpha1.Stack{}) {
		t.Fatalf("something was applied or locked before the merge: %s became %s", before, after)
	}

	w.leaksNothing(token)

	// The Change destroys, so only the review lets it through.
	w.site.AwaitHead(number, head)
	w.site.Review(forgetest.Reviewer, number, true)
	merged := w.site.Merge(number)
	result := w.comment(number, "Merged, and applied").Text
	t.Log(result)
	contains(t, result, merged[:12], "The review of `gitea:reviewer` counts")
	contains(t, string(w.gunzip(w.secret("tfstate-default-shop-app-yuba")["tfstate"])), "three")
	equal(t, "the resources of app", w.resourcesOf("shop-app"), "dns", "server")
	equal(t, "what the same hook finds after the merge", slices.Compact(w.marks()), "nothing", "secrets")
	w.until("the pull request's Changes to go", func() bool { return len(w.previews(number)) == 0 })

	w.site.Do(forgetest.Reader, "POST", "/forks", map[string]any{}, nil)
	w.repo.Run("git", "reset", "--quiet", "--hard", first)
	head = w.push(forgetest.Reader, "idea", networkNamed("conflicting"))
	number = w.site.OpenFrom(forgetest.Reader, forgetest.Reader+":idea", "main")
	w.comment(number, "it comes from a fork")
	w.statusIs(head, forge.Pending)
	if len(w.previews(number)) > 0 {
		t.Fatal("a fork's head was planned unasked")
	}
	w.site.Say(forgetest.Reviewer, number, "/yuba plan "+head)
	w.statusIs(head, forge.Failure)
	contains(t, w.site.Notes(forgetest.Bot, number)[0].Text, "conflicts with "+merged[:12]+" in live/network/terragrunt.hcl")

	// Allowing one commit allows no other.
	w.repo.Run("git", "reset", "--quiet", "--hard", first)
	head = w.push(forgetest.Reader, "idea", `-- live/app/more.tf --
resource "terraform_data" "forbidden" {}
-- live/keyed/terragrunt.hcl --
-- live/keyed/main.tf --
variable "password" {}
resource "terraform_data" "each" { for_each = toset([var.password]) }
`)
	w.comment(number, "Commit `"+head[:12]+"` is not planned")
	w.site.AwaitHead(number, head)
	w.statusIs(head, forge.Pending)
	w.site.Say(forgetest.Reviewer, number, "/yuba plan "+head)
	w.statusIs(head, forge.Failure)
	denial := w.site.Notes(forgetest.Bot, number)[0].Text
	t.Log(denial)
	contains(t, denial, "A policy denies the plan", "| denied |", "| `live/keyed` | deferred |", "a for_each depends on var.password (withheld)")

	w.leaksNothing(token)

	w.site.Close(number)
	w.until("all that the pull requests had to go", func() bool {
		return !strings.Contains(w.shell.Run("kubectl", "get", "--namespace", w.namespace, "--output", "name", "changes,plantexts,jobs,pods,secrets,roles,serviceaccounts"), "-pr-")
	})
	must(t, w.api.Patch(t.Context(), project, client.RawPatch(types.MergePatchType, []byte(`{"spec": {"pullRequests": null}}`))))
	w.until("the condition to go", func() bool {
		project = &v1alpha1.Project{}
		return w.exists("shop", project) && meta.FindStatusCondition(project.Status.Conditions, v1alpha1.ConditionPullRequestsReady) == nil
	})
}
