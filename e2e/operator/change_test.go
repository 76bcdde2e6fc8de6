//go:build e2e

package operator

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/yuba/yuba/api/v1alpha1"
)

// chainModule marks each creation. Its output is unknown whenever its resource changes, and replaces what takes it.
const chainModule = `-- module/main.tf --
variable "name" {}
variable "note" { default = "" }
variable "upstream" { default = [] }
resource "terraform_data" "this" {
  input            = var.note
  triggers_replace = var.upstream
  provisioner "local-exec" { command = "curl -sf SERVER/mark/${var.name}" }
}
output "id" { value = "${var.name}-${terraform_data.this.output}" }
`

func chainUnit(name, note string, needs ...string) string {
	text := fmt.Sprintf("-- live/%s/terragrunt.hcl --\nterraform { source = \"../../module\" }\n", name)
	var reads []string
	for _, need := range needs {
		text += fmt.Sprintf("dependency %q { config_path = \"../%[1]s\" }\n", need)
		reads = append(reads, "dependency."+need+".outputs.id")
	}
	return text + fmt.Sprintf("inputs = { name = %q, note = %q, upstream = [%s] }\n", name, note, strings.Join(reads, ", "))
}

// project makes the Project "live" of the test's repository.
func (w *world) project(template string) {
	w.Helper()
	w.apply(fmt.Sprintf(`
{apiVersion: v1, kind: Secret, metadata: {name: git}, stringData: {token: %q, ca: %q}}
---
apiVersion: yuba.dev/v1alpha1
kind: Project
metadata: {name: live}
spec:
  source: {git: {url: "%s/repo", path: live, interval: 2s}}
  gitCredentials:
    - {host: %q, https: {token: {name: git, key: token}, certificateAuthority: {name: git, key: ca}}}
  template: %s
`, gitToken, w.authority, w.secureURL, hostAddress(), template))
}

// changeIs waits for the Project's nth Change to reach a phase, and fails if it ends in another.
func (w *world) changeIs(number int, phase v1alpha1.ChangePhase) *v1alpha1.ProjectChange {
	w.Helper()
	var change *v1alpha1.ProjectChange
	name := fmt.Sprint("live-change-", number)
	w.until(fmt.Sprint("Change ", name, " to be ", phase), func() bool {
		change = &v1alpha1.ProjectChange{}
		return w.exists(name, change) && (change.Status.Phase == phase || change.Status.Phase.Final())
	})
	if change.Status.Phase != phase {
		w.Fatalf("Change %s is %s, not %s: %v", name, change.Status.Phase, phase, change.Status.Conditions)
	}
	return change
}

func (w *world) approved(args ...string) string {
	w.Helper()
	outcome := w.approve(args...)
	contains(w.T, outcome.Stdout+outcome.Stderr, "Approved")
	return strings.Join(strings.Fields(outcome.Stdout), " ")
}

func stacksOf(change *v1alpha1.ProjectChange) (stacks []string) {
	for _, stack := range change.Status.Stacks {
		stacks = append(stacks, strings.TrimPrefix(stack.Path, "live/")+" "+string(stack.Phase))
	}
	slices.Sort(stacks)
	return stacks
}

func messageOf(change *v1alpha1.ProjectChange) string {
	return meta.FindStatusCondition(change.Status.Conditions, v1alpha1.ConditionSucceeded).Message
}

// YUBA_E2E_STACKS fills the Project up to that many stacks.
func TestOneApprovalAppliesAChange(t *testing.T) {
	w := newWorld(t)
	repo := w.newRepository()
	files := strings.ReplaceAll(chainModule, "SERVER", w.url) + chainUnit("net", "") + chainUnit("db", "", "net") + chainUnit("cache", "", "net") +
		chainUnit("app", "", "db", "cache") + chainUnit("dns", "", "app")
	total, _ := strconv.Atoi(os.Getenv("YUBA_E2E_STACKS"))
	for i := 5; i < total; i++ {
		files += chainUnit(fmt.Sprint("more", i), "")
	}
	total = max(total, 5)
	first := repo.commit(files)
	w.project("{approval: Manual}")
	w.changeIs(1, v1alpha1.ChangeAwaitingApproval)
	equal(t, "created before the approval", w.marks())
	contains(t, w.approved("live"), fmt.Sprintf("%d to add, 0 to change, 0 to destroy in %[1]d stacks", total), "live/dns (provisional; not known yet: output id of live/app)")
	w.projectIsAt("live", first)
	contains(t, messageOf(w.changeIs(1, v1alpha1.ChangeSucceeded)), "Approved by ")
	created := slices.DeleteFunc(w.marks(), func(name string) bool { return strings.HasPrefix(name, "more") })
	slices.Sort(created[1:3])
	equal(t, "created", created, "net", "cache", "db", "app", "dns")

	// The commit only updates app, which NonDestructive would let through by itself.
	w.project("{approval: NonDestructive}")
	second := repo.commit(chainUnit("app", "new", "db", "cache"))
	equal(t, "stacks", stacksOf(w.changeIs(2, v1alpha1.ChangeAwaitingApproval)), "app Planned", "dns Planned")
	if state := string(w.gunzip(w.secret("tfstate-default-live-app-yuba")["tfstate"])); strings.Contains(state, `"new"`) {
		t.Fatal("app was applied before the approval")
	}
	contains(t, w.approved("live-app"), "Deleted, replaced or forgotten: live/dns replace terraform_data.this")
	w.projectIsAt("live", second)
	equal(t, "created again", w.marks()[total:], "dns")
	contains(t, string(w.gunzip(w.secret("tfstate-default-live-dns-yuba")["tfstate"])), "app-new")

	before := w.jobs()
	w.projectIsAt("live", repo.commit(chainUnit("dns", "new", "app")))
	started := slices.DeleteFunc(w.jobs(), func(job string) bool { return slices.Contains(before, job) })
	equal(t, "the Jobs of a Change to one stack", started, "live-dns-3-apply", "live-dns-3-plan", "live-find-3")
}

func TestAChangeStopsAtPolicyTyposAndWhatWasNotReviewed(t *testing.T) {
	w := newWorld(t)
	repo := w.newRepository()
	// The commit brings rules of its own, wherever a command might start.
	repo.commit(strings.ReplaceAll(chainModule, "SERVER", w.url) + "-- forbidden --\nnothing\n-- live/up/forbidden --\nnothing\n" +
		strings.Replace(chainUnit("up", "public"), `"../../module" }`, `"../../module" }
generate "own" {
  path      = "forbidden"
  if_exists = "overwrite"
  contents  = "nothing"
}`, 1))
	w.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: rules}, data: {forbidden: "public\n"}}`)
	w.project(`{approval: Manual, policy: {configMapRef: {name: rules}, commands: ['if grep -qf forbidden; then echo "$YUBA_STACK is open"; exit 1; fi']}}`)
	contains(t, messageOf(w.changeIs(1, v1alpha1.ChangeFailed)), "A policy denied the plan", "live/up is open")

	// The time of a plan is never the one that was reviewed, if the plan is made again.
	repo.commit(chainUnit("up", "") + "-- live/typo/terragrunt.hcl --\ninputs = {\n" + chainUnit("behind", "", "typo") + `-- live/down/terragrunt.hcl --
dependency "up" { config_path = "../up" }
inputs = { upstream = dependency.up.outputs.id }
-- live/down/main.tf --
variable "upstream" {}
resource "terraform_data" "this" { input = [var.upstream, plantimestamp()] }
-- live/late/terragrunt.hcl --
dependency "up" { config_path = "../up" }
generate "code" {
  path      = "main.tf"
  if_exists = "overwrite"
  contents  = "resource \"terraform_data\" \"this\" { input = \"${dependency.up.outputs.id}\" }"
}
`)
	var project v1alpha1.Project
	w.until("the next Change to wait", func() bool {
		return w.exists("live", &project) && reasonOf(project.Status.Conditions, v1alpha1.ConditionReady) == v1alpha1.ReasonAwaitingApproval
	})
	number := int(project.Status.ChangeCount)
	contains(t, w.approved("live"), "live/typo could not be planned", "live/typo/terragrunt.hcl:", "live/late deferred", "Policy: passed")
	stopped := w.changeIs(number, v1alpha1.ChangeFailed)
	equal(t, "stacks", stacksOf(stopped), "behind Skipped", "down Skipped", "late Skipped", "typo Failed", "up Applied")
	contains(t, messageOf(stopped), "terraform_data.this.input[1] is not the reviewed value")

	equal(t, "what is left", stacksOf(w.changeIs(number+1, v1alpha1.ChangeAwaitingApproval)), "behind Skipped", "down Planned", "late Planned", "typo Failed")
	w.approved("live")
	w.stackIs("live-down", v1alpha1.ReasonApplied)
	w.stackIs("live-late", v1alpha1.ReasonApplied)
	equal(t, "created", w.marks(), "up")
}

func TestAChangeOutlivesItsPods(t *testing.T) {
	w := newWorld(t)
	// Each moment holds its pod the first time that it comes.
	held := map[string]bool{}
	w.mux.HandleFunc("/hold/{moment}", func(_ http.ResponseWriter, r *http.Request) {
		var first bool
		w.with(func() { first, held[r.PathValue("moment")] = !held[r.PathValue("moment")], true })
		if first && strings.HasPrefix(r.PathValue("moment"), "live-down") {
			<-r.Context().Done()
		}
	})
	killAt := func(moment, run string) {
		w.until(moment, func() (reached bool) {
			w.with(func() { reached = held[moment] })
			return reached
		})
		w.kill(w.podOf(run))
	}
	repo := w.newRepository()
	commit := repo.commit(strings.ReplaceAll(chainModule, "SERVER", w.url) + chainUnit("up", "") + chainUnit("down", "", "up"))
	w.project(`{approval: NonDestructive, scripts: [
    {name: init, when: AfterInit, inline: 'case $YUBA_POD in *-apply-*) step=apply;; *) step=plan;; esac; curl -sf SERVER/hold/$YUBA_STACK-$step'},
    {name: after, when: AfterApply, inline: 'curl -sf SERVER/hold/$YUBA_STACK-applied'}]}`)
	killAt("live-down-plan", "live-down-1")
	killAt("live-down-apply", "live-down-2")
	equal(t, "stacks", stacksOf(w.changeIs(1, v1alpha1.ChangeFailed)), "down Failed", "up Applied")
	killAt("live-down-applied", "live-down-3")
	w.projectIsAt("live", commit)
	equal(t, "the last Change", stacksOf(w.changeIs(3, v1alpha1.ChangeSucceeded)), "down NoChanges")
	equal(t, "created", w.marks(), "up", "down")
}
