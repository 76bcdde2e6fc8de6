//go:build e2e

package operator

import (
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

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

func TestOneApprovalAppliesAChange(t *testing.T) {
	w := newWorld(t)
	repo := w.newRepository()
	files := strings.ReplaceAll(chainModule, "SERVER", w.url) + chainUnit("net", "") + chainUnit("db", "", "net") + chainUnit("cache", "", "net") +
		chainUnit("app", "", "db", "cache") + chainUnit("dns", "", "app")
	first := repo.commit(files)
	w.project("{approval: Manual}")
	w.changeIs(1, v1alpha1.ChangeAwaitingApproval)
	equal(t, "created before the approval", w.marks())
	contains(t, w.approved("live"), "5 to add, 0 to change, 0 to destroy in 5 stacks", "live/dns (provisional; not known yet: output id of live/app)")
	w.projectIsAt("live", first)
	contains(t, messageOf(w.changeIs(1, v1alpha1.ChangeSucceeded)), "Approved by ")
	created := w.marks()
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
	equal(t, "created again", w.marks()[5:], "dns")
	contains(t, string(w.gunzip(w.secret("tfstate-default-live-dns-yuba")["tfstate"])), "app-new")
}

var stackCount = flag.Int("stacks", 2, "the size of the Project in which one stack changes; `make e2e-operator-long` gives 50")

func TestAChangeToOneStackStartsThreeJobs(t *testing.T) {
	w := newWorld(t)
	repo := w.newRepository()
	files := strings.ReplaceAll(chainModule, "SERVER", w.url) + chainUnit("up", "") + chainUnit("down", "", "up")
	for i := 2; i < *stackCount; i++ {
		files += chainUnit(fmt.Sprint("more", i), "")
	}
	first := repo.commit(files)
	w.project("{approval: Auto}")
	if project := w.projectIsAt("live", first); int(project.Status.ReadyStacks) != *stackCount {
		t.Fatalf("%d Stacks are Ready", project.Status.ReadyStacks)
	}
	w.project("{approval: Manual}")
	before := w.jobs()

	// The output that down reads stays as it is.
	second := repo.commit("-- live/up/more.tf --\nresource \"terraform_data\" \"more\" {}\n")
	equal(t, "stacks", stacksOf(w.changeIs(2, v1alpha1.ChangeAwaitingApproval)), "down Unaffected", "up Planned")
	w.approved("live")
	w.projectIsAt("live", second)
	equal(t, "up", w.resourcesOf("live-up"), "more", "this")
	started := slices.DeleteFunc(w.jobs(), func(job string) bool { return slices.Contains(before, job) })
	equal(t, "Jobs", started, "live-find-2", "live-up-2-apply", "live-up-2-plan")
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
		moment := r.PathValue("moment")
		w.with(func() { first, held[moment] = !held[moment], true })
		if first && !strings.HasPrefix(moment, "live-up") {
			<-r.Context().Done()
		}
	})
	killAt := func(moment, job string) {
		w.until(moment, func() (reached bool) {
			w.with(func() { reached = held[moment] })
			return reached
		})
		w.kill(w.runningPod(client.MatchingLabels{"yuba.dev/job": job}))
	}
	repo := w.newRepository()
	commit := repo.commit(strings.ReplaceAll(chainModule+chainUnit("up", "")+chainUnit("down", "", "up")+`exclude {
  if      = run_cmd("curl", "-sf", "SERVER/hold/search") != ""
  actions = ["apply"]
}
-- live/down/first.tf --
resource "terraform_data" "slow" {
  provisioner "local-exec" { command = "curl -sf SERVER/hold/creating" }
}
-- live/down/then_override.tf --
resource "terraform_data" "this" { input = terraform_data.slow.id }
`, "SERVER", w.url))
	w.project(`{approval: NonDestructive, scripts: [
    {name: init, when: AfterInit, inline: 'case $YUBA_POD in *-apply-*) step=apply;; *) step=plan;; esac; curl -sf SERVER/hold/$YUBA_STACK-$step'},
    {name: after, when: AfterApply, inline: 'curl -sf SERVER/hold/$YUBA_STACK-applied'}]}`)
	killAt("search", "live-find-1")
	killAt("live-down-plan", "live-down-1-plan")
	killAt("live-down-apply", "live-down-2-apply")
	equal(t, "stacks", stacksOf(w.changeIs(1, v1alpha1.ChangeFailed)), "down Failed", "up Applied")

	// After a kill in mid-apply, nothing is created again until a person has looked.
	killAt("creating", "live-down-3-apply")
	contains(t, messageOf(w.changeIs(3, v1alpha1.ChangeAwaitingApproval)), "ended in mid-apply", "terraform_data.slow (create)")
	w.approved("live")
	killAt("live-down-applied", "live-down-4-apply")
	w.projectIsAt("live", commit)
	equal(t, "the last Change", stacksOf(w.changeIs(4, v1alpha1.ChangeSucceeded)), "down NoChanges")
	equal(t, "created", w.marks(), "up", "down")
}
