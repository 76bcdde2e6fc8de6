//go:build e2e

package simulated

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/protocol"
)

func TestSafeguardsHoldInEveryOrderOfEvents(t *testing.T) {
	shared := newCluster(t)
	shared.kubectl("create", "rolebinding", "approvers", "--clusterrole", "yuba-approver", "--user", "ann")
	shared.startController("--max-concurrent-runs", "50")
	for name, run := range map[string]func(*cluster){
		"suspending a dependent approves nothing":    (*cluster).asksPastASuspendedDependent,
		"a moved folder always waits":                (*cluster).holdsEveryMovedFolder,
		"a vanished Stack gets stricter settings":    (*cluster).restrictsAVanishedStack,
		"a Stack that is deleted holds up no other":  (*cluster).passesADeletedStack,
		"a reader outside its inputs stays due":      (*cluster).keepsAReaderDue,
		"a resumed Project looks before it applies":  (*cluster).pollsAfterAResume,
		"a typo in a stack file makes nothing leave": (*cluster).keepsUnitsPastATypo,
		"an ignored failure is not called applied":   (*cluster).tellsOfAnIgnoredFailure,
	} {
		t.Run(name, func(t *testing.T) {
			c := *shared
			c.TB, c.shell.T = t, t
			run(&c)
		})
	}
}

const nonDestructive = "{approval: NonDestructive}"

// applyFirstCommit makes a Project, and applies its stacks in the order given.
func (c *cluster) applyFirstCommit(project, template string, stacks ...protocol.FoundStack) {
	c.Helper()
	c.searchWith(project, 1, template, stacks...)
	for _, stack := range stacks {
		c.finish(project + "-" + strings.ReplaceAll(stack.Path, "/.terragrunt-stack/", "-") + "-1-plan")
	}
	c.projectSays(project, "applied at "+commit(1)[:12])
}

func (c *cluster) patchProject(name, spec string) {
	c.kubectl("patch", "project", name, "--type", "merge", "--patch", `{"spec": `+spec+`}`)
}

func (c *cluster) asksPastASuspendedDependent() {
	c.applyFirstCommit("brake", nonDestructive, upAndDown(true, true)...)
	c.searchWith("brake", 2, nonDestructive, upAndDown(true, false)...)
	c.finish("brake-up-2-plan", waits)
	c.finish("brake-down-2-plan", waits, func(report *protocol.Report) { report.Plan.Destroy = 1 })
	c.changeIs("brake-change-2", v1alpha1.ChangeAwaitingApproval)
	c.says("ann", "Rejected Change", "yuba", "reject", "brake", "-auto-approve")
	c.runIs("brake-down-2", v1alpha1.PhaseSuperseded)
	c.projectSays("brake", "Rejected by ann")
	c.shell.Run("yuba", "suspend", "brake-down")
	c.finish("brake-up-3-plan", waits)
	c.changeIs("brake-change-3", v1alpha1.ChangeAwaitingApproval)
}

func (c *cluster) holdsEveryMovedFolder() {
	app, web := protocol.FoundStack{Path: "app", Affected: true}, protocol.FoundStack{Path: "web", Affected: true}
	warned := func(job string) {
		c.Helper()
		warning := c.requestOf(job).Warning
		if !strings.Contains(warning, "moved-app left git") {
			c.Fatalf("Job %s has the warning %q", job, warning)
		}
		c.finish(job, waits, func(report *protocol.Report) { report.Plan.Warning = warning })
	}
	// The Project has taken over a state, and applied nothing.
	c.searchWith("moved", 1, nonDestructive, app)
	c.finish("moved-app-1-plan", waits, func(report *protocol.Report) {
		report.Plan.Destroy, report.Contents = 1, &protocol.Contents{Resources: 40}
	})
	c.changeIs("moved-change-1", v1alpha1.ChangeAwaitingApproval)
	c.patchProject("moved", fmt.Sprintf(`{"source": {"git": {"commit": %q}}}`, commit(2)))
	c.stackIs("moved-app", v1alpha1.ReasonChangePending)
	c.endSearch("moved-find-2", []protocol.FoundStack{web})
	warned("moved-web-1-plan")
	c.changeIs("moved-change-2", v1alpha1.ChangeAwaitingApproval)

	// The move is reverted, and made again.
	c.searchWith("moved", 3, nonDestructive, app)
	c.finish("moved-app-2-plan")
	c.projectSays("moved", "applied at "+commit(3)[:12])
	c.searchWith("moved", 4, nonDestructive, web)
	warned("moved-web-2-plan")
	c.changeIs("moved-change-4", v1alpha1.ChangeAwaitingApproval)

	c.kubectl("delete", "stack", "moved-app")
	c.searchWith("moved", 5, nonDestructive, web)
	warned("moved-web-3-plan")
}

func (c *cluster) restrictsAVanishedStack() {
	const loose = "{approval: Auto, deletionPolicy: Destroy}"
	c.applyFirstCommit("van", loose, protocol.FoundStack{Path: "a"}, protocol.FoundStack{Path: "b"})
	c.searchWith("van", 2, loose, protocol.FoundStack{Path: "a"})
	c.stackIs("van-b", v1alpha1.ReasonStackVanished)
	c.patchProject("van", `{"template": {"approval": "Manual", "requiredApprovals": 2, "deletionPolicy": "Orphan"}}`)
	c.until("the settings to reach the vanished Stack", func() bool {
		spec := c.stackIs("van-b", v1alpha1.ReasonStackVanished).Spec
		return spec.DeletionPolicy == v1alpha1.DeletionOrphan && spec.Approval == v1alpha1.ApprovalManual && spec.RequiredApprovals == 2
	})

	// Its own deletionPolicy outlasts a commit.
	c.patch("van-b", `{"spec": {"deletionPolicy": "Destroy"}}`)
	c.searchWith("van", 3, "{requiredApprovals: 2}", protocol.FoundStack{Path: "a"})
	c.projectSays("van", "applied at "+commit(3)[:12])
	c.kubectl("delete", "stack", "van-b", "--wait=false")
	if request := c.requestOf("van-b-2-plan"); !request.Destroy || request.Approval != v1alpha1.ApprovalManual {
		c.Errorf("destroy is %t, under %s", request.Destroy, request.Approval)
	}
}

func (c *cluster) passesADeletedStack() {
	const template = "{approval: Auto, deletionPolicy: Destroy}"
	aside := protocol.FoundStack{Path: "aside", Affected: true}
	c.applyFirstCommit("term", template, append(upAndDown(true, true), aside)...)
	c.kubectl("delete", "stack", "term-up", "--wait=false")
	deleted := c.stackIs("term-up", v1alpha1.ReasonDependentsRemain)
	c.searchWith("term", 2, template, append(upAndDown(false, false), aside)...)
	c.finish("term-aside-2-plan")
	c.patchProject("term", `{"template": {"deletionPolicy": "Orphan"}}`)
	c.until("the Stack to be orphaned, and made again", func() bool {
		var stack v1alpha1.Stack
		c.await("term-up", &stack)
		return stack.UID != deleted.UID
	})

	c.applyFirstCommit("ending", template, upAndDown(true, true)...)
	c.kubectl("delete", "project", "ending", "--wait=false")
	c.stackIs("ending-up", v1alpha1.ReasonDependentsRemain)
	c.patchProject("ending", `{"template": {"approval": "Manual"}}`)
	c.until("the Stack to need approval", func() bool {
		return c.stackIs("ending-up", v1alpha1.ReasonDependentsRemain).Spec.Approval == v1alpha1.ApprovalManual
	})
}

func (c *cluster) keepsAReaderDue() {
	stacks := func(affected bool) []protocol.FoundStack {
		return []protocol.FoundStack{{Path: "up", Affected: affected}, {Path: "down", After: []string{"up"}, ReadsOutside: true}}
	}
	c.applyFirstCommit("sus", "{}", stacks(true)...)
	c.shell.Run("yuba", "suspend", "sus-down")
	c.searchWith("sus", 2, "{}", stacks(true)...)
	c.finish("sus-up-2-plan", waits)
	c.changeIs("sus-change-2", v1alpha1.ChangeAwaitingApproval)
	c.says("ann", "Approved Change", "yuba", "approve", "sus", "-auto-approve")
	c.finish("sus-up-2-apply")
	c.changeIs("sus-change-2", v1alpha1.ChangeFailed)
	c.shell.Run("yuba", "resume", "sus-down")
	c.finish("sus-down-2-plan")
	c.projectSays("sus", "applied at "+commit(2)[:12])

	c.searchWith("sus", 3, "{}", stacks(true)...)
	c.finish("sus-up-3-plan", waits)
	c.finish("sus-down-3-plan", waits)
	c.changeIs("sus-change-4", v1alpha1.ChangeAwaitingApproval)
	c.says("ann", "Approved Change", "yuba", "approve", "sus", "-auto-approve")
	c.await("sus-up-3-apply", &batchv1.Job{})
	c.kubectl("delete", "changes.yuba.dev", "sus-change-4")
	c.until("the reader to be due", func() bool {
		var stack v1alpha1.Stack
		c.await("sus-down", &stack)
		return stack.Annotations[v1alpha1.AnnotationChangedUpstream] == "sus-change-4"
	})

	// Under Auto, a commit supersedes a Change whose Job may be applying.
	c.applyFirstCommit("out", "{approval: Auto}", stacks(true)...)
	c.search("out", 2, stacks(true)...)
	c.await("out-up-2-plan", &batchv1.Job{})
	c.finishUnseenBy("out-up-2-plan", "out-change-2", func() { c.patchProject("out", fmt.Sprintf(`{"source": {"git": {"commit": %q}}}`, commit(3))) })
	c.endSearch("out-find-3", stacks(false))
	c.finish("out-down-2-plan")
	c.projectSays("out", "applied at "+commit(3)[:12])
}

// finishUnseenBy has a Job begin to apply, and end only after its Change was superseded.
func (c *cluster) finishUnseenBy(name, change string, supersede func()) {
	var job batchv1.Job
	c.await(name, &job)
	report := appliedReport(&job)
	report.Finished, report.StateSaved = false, false
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: report.Pod, Labels: job.Labels}}
	pod.Spec.ServiceAccountName, pod.Spec.Containers = job.Spec.Template.Spec.ServiceAccountName, []corev1.Container{{Name: "runner", Image: "none"}}
	must(c, c.api.Create(c.Context(), pod))
	must(c, c.report(c.Context(), "default", name, report))
	run := strings.TrimSuffix(name, "-plan")
	c.runIs(run, v1alpha1.PhaseApplying)
	supersede()
	c.changeIs(change, v1alpha1.ChangeSuperseded)
	c.finish(name)
	must(c, c.api.Delete(c.Context(), pod))
	c.runIs(run, v1alpha1.PhaseSucceeded)
}

func (c *cluster) pollsAfterAResume() {
	var head atomic.Int32
	var slow atomic.Bool
	head.Store(1)
	git := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for slow.Load() && r.Context().Err() == nil {
			time.Sleep(50 * time.Millisecond)
		}
		if strings.HasSuffix(r.URL.Path, "/HEAD") {
			fmt.Fprintln(w, "ref: refs/heads/main")
		} else {
			fmt.Fprintf(w, "%s\trefs/heads/main\n", commit(int(head.Load())))
		}
	}))
	defer git.Close()
	defer slow.Store(false)
	const interval = 5 * time.Second
	c.apply(fmt.Sprintf(`{apiVersion: yuba.dev/v1alpha1, kind: Project, metadata: {name: frozen}, spec: {source: {git: {url: "%s/live", ref: main, interval: %v}}}}`, git.URL, interval))
	c.endSearch("frozen-find-1", []protocol.FoundStack{{Path: "a", Affected: true}})
	c.finish("frozen-a-1-plan", waits)
	c.changeIs("frozen-change-1", v1alpha1.ChangeAwaitingApproval)
	c.shell.Run("yuba", "suspend", "project/frozen")
	c.projectSays("frozen", "spec.suspend")
	time.Sleep(2*interval + time.Second)
	slow.Store(true)
	head.Store(2)
	c.says("ann", "Approved Change", "yuba", "approve", "frozen", "-auto-approve")
	c.shell.Run("yuba", "resume", "project/frozen")
	c.stackIs("frozen-a", v1alpha1.ReasonAwaitingApproval)
	c.idle(0)
	slow.Store(false)
	c.changeIs("frozen-change-1", v1alpha1.ChangeSuperseded)
	if jobs := c.jobsOf("frozen-a"); strings.Contains(jobs, "apply") {
		c.Errorf("the old commit is applied by one of %s", jobs)
	}
}

func (c *cluster) keepsUnitsPastATypo() {
	plain, unit := protocol.FoundStack{Path: "a", Affected: true}, protocol.FoundStack{Path: "b/.terragrunt-stack/x", Affected: true}
	c.applyFirstCommit("typo", "{approval: Auto}", plain, unit)
	c.patchProject("typo", fmt.Sprintf(`{"source": {"git": {"commit": %q}}}`, commit(2)))
	request := c.requestOf("typo-find-2")
	c.finish("typo-find-2", func(report *protocol.Report) {
		*report = protocol.Report{Pod: report.Pod, Finished: true, Source: *request.Inputs.Git, Base: request.Base, Stacks: []protocol.FoundStack{plain}}
		report.BrokenStackFiles = map[string]string{"b": "Unclosed block"}
	})
	c.finish("typo-a-2-plan")
	c.stackIs("typo-b-x", v1alpha1.ReasonInvalidSpec)
	c.projectSays("typo", "Cannot read the stack file in b. Unclosed block")
	c.search("typo", 3, protocol.FoundStack{Path: "a"}, unit)
	c.finish("typo-b-x-2-plan")
	c.projectSays("typo", "applied at "+commit(3)[:12])
}

func (c *cluster) tellsOfAnIgnoredFailure() {
	c.search("lax", 1, protocol.FoundStack{Path: "a"})
	c.finish("lax-a-1-plan", func(report *protocol.Report) { report.Ignored = "all" })
	said := fmt.Sprint(c.changeIs("lax-change-1", v1alpha1.ChangeSucceeded).Status.Conditions, c.stackIs("lax-a", v1alpha1.ReasonApplied).Status.Conditions)
	if strings.Count(said, "may not be applied") != 2 {
		c.Error(said)
	}
}
