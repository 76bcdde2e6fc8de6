//go:build e2e

package simulated

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/protocol"
)

func TestApprovingChanges(t *testing.T) {
	shared := newCluster(t)
	shared.kubectl("create", "rolebinding", "approvers", "--clusterrole", "yuba-approver", "--user", "ann", "--user", "bob")
	for _, test := range []struct {
		name string
		run  func(*cluster)
	}{
		{"the controller may die at any step", (*cluster).survivesKills},
		{"or just after a write", (*cluster).survivesKillsAfterWrites},
		{"an outdated or rejected plan stays unapplied", (*cluster).refusesOutdatedChanges},
		{"drift upstream holds no hotfix up", (*cluster).passesWaitingDrift},
		{"a plan is outdated once its dependency moves", (*cluster).outdatesAStacksPlan},
		{"a drift plan gives way to later changes", (*cluster).outdatesADriftPlan},
		{"only the apply of a move writes the other side", (*cluster).grantsLinkedStates},
		{"a pull request is only planned", (*cluster).previewsAPullRequest},
		{"two people are two", (*cluster).needsTwoPeople},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := *shared
			c.TB, c.shell.T = t, t
			c.startController()
			test.run(&c)
		})
	}
}

func upAndDown(up, down bool) []protocol.FoundStack {
	return []protocol.FoundStack{{Path: "up", Affected: up}, {Path: "down", Reads: []string{"up"}, Affected: down}}
}

// waits turns a report into that of a plan which is stored and not applied.
func waits(report *protocol.Report) {
	report.Plan.Digest = fmt.Sprintf("sha256:%x", sha256.Sum256([]byte(report.Pod)))
	*report = protocol.Report{Pod: report.Pod, Finished: true, Plan: report.Plan, PlanText: "the plan of " + report.Pod, Planned: &protocol.Planned{Changing: []string{"greeting"}}}
}

func (c *cluster) changeIs(name string, phase v1alpha1.ChangePhase) *v1alpha1.ProjectChange {
	c.Helper()
	change := &v1alpha1.ProjectChange{}
	c.until(fmt.Sprint("Change ", name, " to be ", phase), func() bool {
		c.await(name, change)
		return change.Status.Phase == phase || change.Status.Phase.Final()
	})
	if change.Status.Phase != phase {
		c.Fatalf("Change %s is %s, not %s: %v", name, change.Status.Phase, phase, change.Status.Conditions)
	}
	return change
}

func (c *cluster) runIs(name string, phase v1alpha1.Phase) {
	c.Helper()
	c.until(fmt.Sprint("Run ", name, " to be ", phase), func() bool {
		var run v1alpha1.Run
		c.await(name, &run)
		return run.Status.Phase == phase
	})
}

// says runs a program as a user, and expects a text among what it prints.
func (c *cluster) says(user, want, program string, args ...string) {
	c.Helper()
	config, err := clientcmd.LoadFromFile(c.shell.Env["KUBECONFIG"])
	must(c, err)
	for _, identity := range config.AuthInfos {
		identity.Impersonate = user
	}
	path := c.shell.Dir + "/impersonating"
	must(c, clientcmd.WriteToFile(*config, path))
	if outcome := c.shell.Try(program, append(args, "--kubeconfig", path)...); !strings.Contains(outcome.Stdout+outcome.Stderr, want) {
		c.Fatalf("%s %v did not say %q:\n%s%s", program, args, want, outcome.Stdout, outcome.Stderr)
	}
}

func (c *cluster) jobsOf(prefix string) string {
	var jobs batchv1.JobList
	must(c, c.api.List(c.Context(), &jobs))
	var names []string
	for _, job := range jobs.Items {
		if name, has := strings.CutPrefix(job.Name, prefix+"-"); has && !strings.HasPrefix(name, "find") {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

func (c *cluster) survivesKills() {
	restart := func(between func()) {
		must(c, c.controller.Process.Kill())
		between()
		c.startController()
	}
	c.searchWith("kill", 1, "{}", upAndDown(true, true)...)
	c.await("kill-change-1", &v1alpha1.ProjectChange{})
	restart(func() {})
	c.finishUnseen("kill-up-1-plan", func() {}, waits)
	if request := c.requestOf("kill-down-1-plan"); request.Upstream["up"] == nil || !slices.Equal(request.After, []string{"kill-up"}) {
		c.Errorf("down is planned on %v, after %v", request.Upstream, request.After)
	}
	c.finishUnseen("kill-down-1-plan", func() {}, waits, func(report *protocol.Report) { report.Plan.Kind = v1alpha1.PlanProvisional })
	c.changeIs("kill-change-1", v1alpha1.ChangeAwaitingApproval)
	c.projectSays("kill", "Review it")
	if listed := c.shell.Run("yuba", "status", "--json", "kill"); strings.Count(listed, `"Approval"`) != 1 {
		c.Errorf("one Change must ask once:\n%s", listed)
	}
	restart(func() { c.says("ann", "the plan of kill-down-1-plan", "yuba", "approve", "kill", "-auto-approve") })
	c.finishUnseen("kill-up-1-apply", func() {
		if jobs := c.jobsOf("kill"); strings.Contains(jobs, "down-1-apply") {
			c.Errorf("down did not wait for up: %s", jobs)
		}
	})
	if request := c.requestOf("kill-down-1-apply"); !request.PlanAgain || request.Inputs.Dependencies["up"]["greeting"].Value == nil {
		c.Errorf("down is applied with %v, planning again: %t", request.Inputs.Dependencies, request.PlanAgain)
	}
	c.finishUnseen("kill-down-1-apply", func() {})
	c.changeIs("kill-change-1", v1alpha1.ChangeSucceeded)
	restart(func() {})
	c.projectSays("kill", "applied at "+commit(1)[:12])
	c.idle(3)
	if jobs := c.jobsOf("kill"); jobs != "down-1-apply down-1-plan up-1-apply up-1-plan" {
		c.Errorf("the Jobs are %s", jobs)
	}
	restart(func() {})
	if c.idle(3); c.writes() > 0 {
		c.Errorf("a restart made %v writes", c.writes())
	}
}

func (c *cluster) refusesOutdatedChanges() {
	one := protocol.FoundStack{Path: "a", Affected: true}
	c.searchWith("old", 1, "{}", one)
	c.finish("old-a-1-plan", waits)
	digest := c.changeIs("old-change-1", v1alpha1.ChangeAwaitingApproval).Status.Digest
	var run v1alpha1.Run
	c.await("old-a-1", &run)
	c.says("ann", "is part of a Change", "kubectl", "patch", "run", "old-a-1", "--type", "merge", "--patch", fmt.Sprintf(`{"spec": {"approvedDigest": %q}}`, run.Status.Plan.Digest))

	// The search of the new commit has not even ended.
	c.kubectl("patch", "project", "old", "--type", "merge", "--patch", fmt.Sprintf(`{"spec": {"source": {"git": {"commit": %q}}}}`, commit(2)))
	c.changeIs("old-change-1", v1alpha1.ChangeSuperseded)
	c.says("ann", "is stale", "yuba", "approve", "old-change-1", "-auto-approve")
	c.says("ann", "not awaiting approval", "kubectl", "patch", "change", "old-change-1", "--type", "merge", "--patch", fmt.Sprintf(`{"spec": {"approvals": [{"user": "ann", "digest": %q}]}}`, digest))
	c.searchWith("old", 2, "{}", protocol.FoundStack{Path: "a"})
	c.finish("old-a-2-plan", waits)
	c.changeIs("old-change-2", v1alpha1.ChangeAwaitingApproval)
	c.says("ann", "Review it again", "yuba", "approve", "old", "--digest", digest, "-auto-approve")

	c.kubectl("patch", "project", "old", "--type", "merge", "--patch", `{"spec": {"template": {"variables": [{"name": "size", "value": 2}]}}}`)
	c.changeIs("old-change-2", v1alpha1.ChangeSuperseded)
	var project v1alpha1.Project
	c.until("the next Change to wait", func() bool {
		for _, job := range c.runningJobs() {
			c.finish(job.Name, waits)
		}
		c.await("old", &project)
		return strings.Contains(fmt.Sprint(project.Status.Conditions), "Review it") && project.Status.ChangeCount > 2
	})
	c.says("bob", "Rejected Change", "yuba", "reject", "old", "-auto-approve")
	c.projectSays("old", "Rejected by bob")
	c.idle(1)
	rejected := project.Status.ChangeCount
	if c.await("old", &project); project.Status.ChangeCount != rejected || strings.Contains(c.jobsOf("old"), "apply") {
		c.Errorf("after the rejection there are %d Changes, and the Jobs %s", project.Status.ChangeCount, c.jobsOf("old"))
	}
	c.kubectl("annotate", "stack", "old-a", v1alpha1.AnnotationRerun+"=now")
	c.changeIs(fmt.Sprint("old-change-", rejected+1), v1alpha1.ChangePlanning)
	c.until("its Job", func() bool { return len(c.runningJobs()) == 1 })
	c.finish(c.runningJobs()[0].Name)
}

func (c *cluster) passesWaitingDrift() {
	c.searchWith("drift", 1, "{}", upAndDown(true, true)...)
	c.finish("drift-up-1-plan")
	c.finish("drift-down-1-plan")
	c.projectSays("drift", "applied at "+commit(1)[:12])
	// Only up is overdue for its check.
	c.kubectl("patch", "stack", "drift-up", "--subresource", "status", "--type", "merge", "--patch", `{"status": {"lastRun": {"finishedAt": "2020-01-01T00:00:00Z"}}}`)
	c.kubectl("patch", "project", "drift", "--type", "merge", "--patch", `{"spec": {"template": {"driftInterval": "6h"}}}`)
	c.finish("drift-up-2-plan", waits)
	c.runIs("drift-up-2", v1alpha1.PhaseAwaitingApproval)

	c.applyStack("drift-alone", "dependsOn: [{name: drift-up}]")
	c.finish("drift-alone-1-plan")
	c.searchWith("drift", 2, "{driftInterval: 6h}", upAndDown(false, true)...)
	c.finish("drift-down-2-plan", waits)
	c.changeIs("drift-change-2", v1alpha1.ChangeAwaitingApproval)
	c.says("ann", "Approved Change", "yuba", "approve", "drift", "-auto-approve")
	c.finish("drift-down-2-apply")
	c.changeIs("drift-change-2", v1alpha1.ChangeSucceeded)

	// The drift itself may have changed meanwhile, so its plan is made again.
	c.says("ann", "Approved Run", "yuba", "approve", "drift-up", "-auto-approve")
	if !c.requestOf("drift-up-2-apply").PlanAgain {
		c.Error("the plan of a drift check is applied as it is")
	}
	c.finish("drift-up-2-apply")
	c.stackIs("drift-up", v1alpha1.ReasonApplied)
}

func (c *cluster) outdatesAStacksPlan() {
	c.applyStack("base", "")
	c.finish("base-1-plan")
	c.applyStack("leaf", "dependsOn: [{name: base}]")
	c.finishUnseen("leaf-1-plan", func() {}, waits)
	c.runIs("leaf-1", v1alpha1.PhaseAwaitingApproval)
	c.patch("base", `{"spec": {"variables": [{"name": "size", "value": 2}]}}`)
	c.runIs("leaf-1", v1alpha1.PhaseSuperseded)
	c.says("ann", "is stale", "yuba", "approve", "leaf-1", "-auto-approve")
	c.finish("base-2-plan")
	c.finish("leaf-2-plan", waits)
	c.runIs("leaf-2", v1alpha1.PhaseAwaitingApproval)
	c.says("ann", "Rejected Run", "yuba", "reject", "leaf", "-auto-approve")
	if status := c.stackIs("leaf", v1alpha1.ReasonRejected).Status; status.RunCount != 2 || status.CurrentRun != "" {
		c.Errorf("a rejected plan was made again: %+v", status)
	}
}

func (c *cluster) outdatesADriftPlan() {
	c.applyStack("root", "")
	c.finish("root-1-plan")
	c.applyStack("twig", "dependsOn: [{name: root}], driftInterval: 1s")
	c.finish("twig-1-plan")
	c.finish("twig-2-plan", waits)
	c.runIs("twig-2", v1alpha1.PhaseAwaitingApproval)
	c.patch("twig", `{"spec": {"driftInterval": "6h"}}`)
	c.patch("root", `{"spec": {"variables": [{"name": "size", "value": 2}]}}`)
	c.runIs("twig-2", v1alpha1.PhaseSuperseded)
	c.says("ann", "is stale", "yuba", "approve", "twig-2", "-auto-approve")
	c.finish("root-2-plan")
	c.finish("twig-3-plan")
}

func (c *cluster) grantsLinkedStates() {
	c.applyStack("move-alone", "")
	c.finish("move-alone-1-plan")
	// The second block names the state of a Stack outside the Project.
	c.search("move", 1, protocol.FoundStack{Path: "from", Affected: true, Linked: []string{"to"}},
		protocol.FoundStack{Path: "to", Affected: true, Linked: []string{"from"}, Departures: []protocol.Departure{{Key: "k", From: "alone"}}})
	moves := func(report *protocol.Report) { report.Plan.FollowsMoves = true }
	may := func(job, verb, stack string) bool {
		c.await(job, &batchv1.Job{})
		return c.shell.Try("kubectl", "auth", "can-i", verb, "secret/tfstate-default-"+stack+"-yuba", "--as", "system:serviceaccount:default:yuba-job-"+job).Code == 0
	}
	c.finish("move-from-1-plan", waits)
	c.until("the plan to read the other side", func() bool { return may("move-to-1-plan", "get", "move-from") })
	if may("move-to-1-plan", "update", "move-from") || may("move-to-1-plan", "get", "move-alone") {
		c.Error("a plan may write the other side, or read a state that is not its Project's")
	}
	c.finish("move-to-1-plan", waits, moves)
	if may("move-from-1-apply", "update", "move-to") {
		c.Error("a plan that showed no move may write the other side")
	}
	c.finish("move-from-1-apply")
	c.until("the apply to write the other side", func() bool { return may("move-to-1-apply", "update", "move-from") })
	if may("move-to-1-apply", "update", "move-alone") {
		c.Error("an apply may write a state that is not its Project's")
	}
	c.finish("move-to-1-apply")
	c.changeIs("move-change-1", v1alpha1.ChangeSucceeded)
}

func (c *cluster) previewsAPullRequest() {
	c.searchWith("pull", 1, "{deletionPolicy: Destroy, podTemplate: {env: [{name: ONLY_FOR_APPLY, value: a}]}}", upAndDown(true, true)...)
	c.finish("pull-up-1-plan")
	c.finish("pull-down-1-plan")
	c.projectSays("pull", "applied at "+commit(1)[:12])
	c.kubectl("delete", "stack", "pull-up", "--wait=false")
	c.stackIs("pull-up", v1alpha1.ReasonDependentsRemain)
	// The forge is down, so the only pull request is the one made here.
	forge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	defer forge.Close()
	c.setSecret("forge", "{token: for-the-forge}")
	c.kubectl("patch", "project", "pull", "--type", "merge", "--patch", fmt.Sprintf(`{"spec": {"pullRequests":
{"forge": "Gitea", "url": %q, "repository": "a/b", "tokenSecretRef": {"name": "forge", "key": "token"}, "podTemplate": {}}}}`, forge.URL))
	defer c.kubectl("patch", "project", "pull", "--type", "merge", "--patch", `{"spec": {"pullRequests": null}}`)
	c.apply(fmt.Sprintf(`{apiVersion: yuba.dev/v1alpha1, kind: Change, metadata: {name: pr}, spec: {project: pull, revision: %q, pullRequest: {number: 7, base: %q}}}`, commit(2), commit(1)))
	c.endSearch("pr-find", append(upAndDown(true, false), protocol.FoundStack{Path: "new", Affected: true}))
	stacks := map[string]protocol.Request{}
	c.until("the plans", func() bool {
		for _, job := range c.runningJobs() {
			request := c.requestOf(job.Name)
			if stacks[request.Stack] = request; strings.Contains(fmt.Sprint(job.Spec.Template.Spec.Containers), "ONLY_FOR_APPLY") {
				c.Errorf("Job %s has the pod template of the Project", job.Name)
			}
			c.finish(job.Name, waits)
		}
		return len(stacks) == 3
	})
	if change := c.changeIs("pr", v1alpha1.ChangePlanned); change.Status.Summary != "3 to add, 0 to change, 0 to destroy in 3 stacks" {
		c.Error(change.Status.Summary)
	}
	if down := stacks["pull-down"]; down.Preview == nil || down.Upstream["up"] == nil || down.Revision != commit(2) {
		c.Errorf("down was planned with %+v", down)
	}
	var secrets corev1.SecretList
	c.until("the Jobs' Secrets to go", func() bool {
		must(c, c.api.List(c.Context(), &secrets, client.HasLabels{v1alpha1.LabelChange, "yuba.dev/job"}))
		return len(secrets.Items) == 0
	})
	if made := c.kubectl("get", "stacks,runs,secrets,leases", "--output", "name"); strings.Contains(made, "pull-new") || strings.Contains(made, "pull-up-2") {
		c.Errorf("the pull request has left its mark among:\n%s", made)
	}
}

func (c *cluster) needsTwoPeople() {
	c.searchWith("two", 1, "{requiredApprovals: 2}", protocol.FoundStack{Path: "a", Affected: true})
	c.finish("two-a-1-plan", waits)
	digest := c.changeIs("two-change-1", v1alpha1.ChangeAwaitingApproval).Status.Digest
	patch := func(want string, users ...string) {
		c.Helper()
		var approvals []string
		for _, user := range users {
			approvals = append(approvals, fmt.Sprintf(`{"user": %q, "digest": %q}`, user, digest))
		}
		c.says("ann", want, "kubectl", "patch", "change", "two-change-1", "--type", "merge", "--patch", `{"spec": {"approvals": [`+strings.Join(approvals, ", ")+`]}}`)
	}
	patch("your own name, which is ann", "bob")
	c.says("ann", "It waits for 1 more", "yuba", "approve", "two", "-auto-approve")
	c.says("ann", "needs 2 different people", "yuba", "approve", "two", "-auto-approve")
	patch("your own name", "ann", "bob")
	patch("Duplicate value", "ann", "ann")
	patch("cannot be changed or taken back")
	c.says("ann", "only approvals and rejection", "kubectl", "patch", "change", "two-change-1", "--type", "merge", "--patch", `{"spec": {"requiredApprovals": 1}}`)
	c.says("ann", "Forbidden", "kubectl", "patch", "change", "two-change-1", "--subresource", "status", "--type", "merge", "--patch", `{"status": {"approvedAt": "2020-01-01T00:00:00Z"}}`)
	c.projectSays("two", "Approved by ann. It needs 2")
	if jobs := c.jobsOf("two"); jobs != "a-1-plan" {
		c.Fatalf("one approval has started %s", jobs)
	}
	c.says("bob", "Follow it", "yuba", "approve", "two", "-auto-approve")
	c.finish("two-a-1-apply")
	if outcome := fmt.Sprint(c.changeIs("two-change-1", v1alpha1.ChangeSucceeded).Status.Conditions); !strings.Contains(outcome, "Approved by ann and bob") {
		c.Error(outcome)
	}

	// Without the admission policy, names count for nothing.
	c.searchWith("two", 2, "{requiredApprovals: 2}", protocol.FoundStack{Path: "a", Affected: true})
	c.finish("two-a-2-plan", waits)
	digest = c.changeIs("two-change-2", v1alpha1.ChangeAwaitingApproval).Status.Digest
	c.kubectl("delete", "validatingadmissionpolicybinding", "yuba-own-name")
	c.until("the policy to go", func() bool {
		return c.shell.Try("kubectl", "patch", "change", "two-change-2", "--type", "merge", "--patch",
			fmt.Sprintf(`{"spec": {"approvals": [{"user": "x", "digest": %q}, {"user": "y", "digest": %[1]q}]}}`, digest)).Code == 0
	})
	c.projectSays("two", "admission policy yuba-own-name is missing")
}
