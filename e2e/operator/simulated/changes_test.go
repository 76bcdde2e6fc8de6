//go:build e2e

package simulated

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/testenv"
)

// Each case ends its own Jobs, so that it can change things in between.
func TestChangesBetweenJobs(t *testing.T) {
	shared := newCluster(t)
	for _, test := range []struct {
		name string
		run  func(*cluster)
	}{
		{"old secrets stay hidden", (*cluster).hidesOldSecrets},
		{"a destroy has the keys that were removed", (*cluster).destroysWithRemovedKeys},
		{"a destroy has what the last success had", (*cluster).destroysWithWhatWasApplied},
		{"a destroy has the items of a volume", (*cluster).destroysWithAVolumesItems},
		{"a destroy has rotated credentials", (*cluster).destroysWithRotatedCredentials},
		{"a revert undoes a commit that stalled", (*cluster).appliesARevert},
		{"a Project gets past a refused Stack", (*cluster).passesARefusedStack},
		{"a Stack gets past a refused plan", (*cluster).passesARefusedPlan},
		{"a backend may have labels", (*cluster).grantsALabelledState},
		{"a Project that stalled can be suspended", (*cluster).brakesPastATakenName},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := *shared
			c.TB, c.shell.T = t, t
			c.startController()
			test.run(&c)
		})
	}
}

func (c *cluster) kubectl(args ...string) string {
	c.Helper()
	return c.shell.Run("kubectl", args...)
}

func (c *cluster) apply(manifest string) {
	c.Helper()
	testenv.Write(c, c.shell.Dir, "-- manifest.yaml --\n"+manifest+"\n")
	c.kubectl("apply", "--filename", "manifest.yaml")
}

func (c *cluster) setSecret(name, data string) {
	c.Helper()
	testenv.Write(c, c.shell.Dir, "-- secret.yaml --\n{apiVersion: v1, kind: Secret, metadata: {name: "+name+"}, stringData: "+data+"}\n")
	// Applying would leave the keys that are no longer given.
	if c.shell.Try("kubectl", "replace", "--filename", "secret.yaml").Code != 0 {
		c.kubectl("create", "--filename", "secret.yaml")
	}
}

func (c *cluster) applyStack(name, settings string) {
	c.Helper()
	c.apply(`{apiVersion: yuba.dev/v1alpha1, kind: Stack, metadata: {name: ` + name + `}, spec: {source: {inline: {main.tf: ""}}, approval: Auto, ` + settings + `}}`)
}

// await waits for an object to exist, and reads it.
func (c *cluster) await(name string, into client.Object) {
	c.Helper()
	c.until(name, func() bool {
		return c.api.Get(c.Context(), client.ObjectKey{Namespace: "default", Name: name}, into) == nil
	})
}

// finish ends a Job with the report of an apply, after any edits.
func (c *cluster) finish(name string, edits ...func(*protocol.Report)) {
	c.Helper()
	var job batchv1.Job
	c.await(name, &job)
	report := appliedReport(&job)
	for _, edit := range edits {
		edit(&report)
	}
	must(c, c.endJob(c.Context(), &job, report))
}

func (c *cluster) hidesOldSecrets() {
	hides := func(job string, want ...string) {
		c.Helper()
		if got := slices.Compact(slices.Sorted(slices.Values(c.requestOf(job).Secrets))); !slices.Equal(got, want) {
			c.Errorf("Job %s hides %v, not %v", job, got, want)
		}
	}
	c.setSecret("password", "{value: one}")
	c.applyStack("hidden", "variables: [{name: password, valueFrom: {secretKeyRef: {name: password, key: value}}}]")
	c.finishUnseen("hidden-1-plan", func() { c.setSecret("password", "{value: two}") })
	hides("hidden-2-plan", "one", "two")

	c.finishUnseen("hidden-2-plan", func() { c.kubectl("delete", "secret", "password") })
	c.stackIs("hidden", v1alpha1.ReasonInputMissing)
	c.setSecret("password", "{value: three}")
	hides("hidden-3-plan", "one", "three", "two")

	c.finish("hidden-3-plan")
	c.stackIs("hidden", v1alpha1.ReasonApplied)
	c.setSecret("password", "{value: four}")
	hides("hidden-4-plan", "four", "three")
	c.finish("hidden-4-plan")
}

// finishUnseen has the controller find a Job's end and a change in the same pass.
func (c *cluster) finishUnseen(job string, change func(), edits ...func(*protocol.Report)) {
	c.await(job, &batchv1.Job{})
	must(c, c.controller.Process.Kill())
	c.finish(job, edits...)
	change()
	c.startController()
}

// environmentOf gives the Secret that a Job's runner takes its environment from.
func (c *cluster) environmentOf(name string) string {
	var job batchv1.Job
	var secret corev1.Secret
	c.await(name, &job)
	c.await(job.Spec.Template.Spec.Containers[0].EnvFrom[0].SecretRef.Name, &secret)
	return fmt.Sprintf("%s", secret.Data)
}

func (c *cluster) destroysWithRemovedKeys() {
	c.setSecret("named", "{key: a}")
	c.setSecret("whole", "{b: b}")
	c.setSecret("environment", "{TF_VAR_c: c, KEY: old, SESSION: old}")
	c.applyStack("giver", "")
	c.finish("giver-1-plan")
	c.applyStack("taker", `deletionPolicy: Destroy, dependsOn: [{name: giver, path: giver}], variablesFrom: [{secretRef: {name: whole}}],
variables: [{name: a, valueFrom: {secretKeyRef: {name: named, key: key}}}], podTemplate: {envFrom: [{secretRef: {name: environment}}]}`)
	c.finish("taker-1-plan")
	c.stackIs("taker", v1alpha1.ReasonApplied)
	c.patch("taker", `{"spec": {"suspend": true}}`)

	c.setSecret("named", "{}")
	c.setSecret("whole", "{}")
	c.setSecret("environment", "{KEY: new}")
	c.patch("giver", `{"spec": {"variables": [{"name": "size", "value": 2}]}}`)
	c.finish("giver-2-plan", func(report *protocol.Report) { report.Outputs = nil })
	c.stackIs("giver", v1alpha1.ReasonApplied)
	c.kubectl("delete", "stack", "taker", "--wait=false")
	// The second attempt has only what the first one kept.
	for _, job := range []string{"taker-2-plan", "taker-3-plan"} {
		inputs := c.requestOf(job).Inputs
		if inputs.Variables["a"].Text != "a" || inputs.Variables["b"].Text != "b" || len(inputs.Dependencies["giver"]) != 1 {
			c.Errorf("Job %s has the variables %v and the outputs %v", job, inputs.Variables, inputs.Dependencies)
		}
		if got := c.environmentOf(job); got != "map[KEY:new TF_VAR_c:c]" {
			c.Errorf("Job %s has the environment %s", job, got)
		}
		if job == "taker-2-plan" {
			c.patch("taker", `{"metadata": {"annotations": {"yuba.dev/rerun": "now"}}}`)
		}
	}
	c.finish("taker-3-plan")
	c.kubectl("wait", "--for=delete", "--timeout=5m", "stack/taker")
}

func (c *cluster) destroysWithWhatWasApplied() {
	c.setSecret("settings", "{dropped: a, region: b}")
	c.setSecret("extras", "{TF_VAR_zone: c}")
	c.applyStack("pruned", "deletionPolicy: Destroy, variablesFrom: [{secretRef: {name: settings}}], podTemplate: {envFrom: [{secretRef: {name: extras, optional: true}}]}")
	c.finish("pruned-1-plan")
	c.stackIs("pruned", v1alpha1.ReasonApplied)
	c.setSecret("settings", "{region: b}")
	c.finish("pruned-2-plan")
	c.stackIs("pruned", v1alpha1.ReasonApplied)

	// Each removal starts a Job, which never comes to apply.
	c.setSecret("settings", "{}")
	c.await("pruned-3-plan", &batchv1.Job{})
	c.kubectl("delete", "secret", "extras")
	c.await("pruned-4-plan", &batchv1.Job{})
	c.kubectl("delete", "stack", "pruned", "--wait=false")
	if request := c.requestOf("pruned-5-plan"); !request.Destroy || len(request.Inputs.Variables) != 1 || request.Inputs.Variables["region"].Text != "b" {
		c.Fatalf("the last Job has the variables %v, or is no destroy", request.Inputs.Variables)
	}
	if got := c.environmentOf("pruned-5-plan"); got != "map[TF_VAR_zone:c]" {
		c.Errorf("the destroy has the environment %s", got)
	}
	c.finish("pruned-5-plan")
}

func (c *cluster) destroysWithAVolumesItems() {
	c.apply(`{apiVersion: v1, kind: Secret, metadata: {name: files}, stringData: {key.json: old}, data: {binary: "/w=="}}`)
	c.applyStack("mounted", `deletionPolicy: Destroy,
podTemplate: {volumes: [{name: files, secret: {secretName: files, items: [{key: key.json, path: key}, {key: binary, path: binary}]}}]}`)
	c.finish("mounted-1-plan")
	c.stackIs("mounted", v1alpha1.ReasonApplied)
	c.setSecret("files", "{key.json: new}")
	c.kubectl("delete", "stack", "mounted", "--wait=false")
	var job batchv1.Job
	var secret corev1.Secret
	c.await("mounted-2-plan", &job)
	volumes := job.Spec.Template.Spec.Volumes
	c.await(volumes[len(volumes)-1].Secret.SecretName, &secret)
	if got := fmt.Sprintf("%s", secret.Data); got != "map[binary:\xff key.json:new]" {
		c.Errorf("the destroy mounts %q", got)
	}
	c.finish("mounted-2-plan")
}

func (c *cluster) destroysWithRotatedCredentials() {
	c.setSecret("cloud", "{KEY: revoked}")
	c.applyStack("rotated", "deletionPolicy: Destroy, podTemplate: {envFrom: [{secretRef: {name: cloud, optional: true}}]}")
	c.finish("rotated-1-plan")
	c.stackIs("rotated", v1alpha1.ReasonApplied)
	var before, after corev1.Secret
	c.await("yuba-stack-rotated", &before)
	c.setSecret("cloud", "{KEY: valid}")
	c.until("the copy to change", func() bool {
		c.await(before.Name, &after)
		return after.ResourceVersion != before.ResourceVersion
	})
	c.kubectl("delete", "secret", "cloud")
	c.idle(0)
	c.kubectl("delete", "stack", "rotated", "--wait=false")
	if got := c.environmentOf("rotated-2-plan"); got != "map[KEY:valid]" || !c.requestOf("rotated-2-plan").Destroy {
		c.Errorf("the second Job has the environment %s, or is no destroy", got)
	}
	c.finish("rotated-2-plan")
}

// search moves a Project to a commit, which is pinned so that no git server is asked, and ends the Job that finds its stacks.
func (c *cluster) search(project string, number int, stacks ...protocol.FoundStack) {
	c.Helper()
	c.searchWith(project, number, "{approval: Auto}", stacks...)
}

func (c *cluster) searchWith(project string, number int, template string, stacks ...protocol.FoundStack) {
	c.Helper()
	c.apply(fmt.Sprintf(`{apiVersion: yuba.dev/v1alpha1, kind: Project, metadata: {name: %s},
spec: {source: {git: {url: "https://example.invalid/live", commit: %q}}, template: %s}}`, project, commit(number), template))
	c.endSearch(fmt.Sprint(project, "-find-", number), stacks)
}

func (c *cluster) endSearch(job string, stacks []protocol.FoundStack) {
	c.Helper()
	request := c.requestOf(job)
	c.finish(job, func(report *protocol.Report) {
		*report = protocol.Report{Pod: report.Pod, Finished: true, Source: *request.Inputs.Git, Base: request.Base, Stacks: stacks}
	})
}

func commit(number int) string { return strings.Repeat(fmt.Sprint(number), 40) }

func (c *cluster) projectSays(name, text string) {
	c.Helper()
	c.until("Project "+name+" to say "+text, func() bool {
		var project v1alpha1.Project
		c.await(name, &project)
		return strings.Contains(fmt.Sprint(project.Status.Conditions), text)
	})
}

func (c *cluster) appliesARevert() {
	c.applyStack("live-taken", "suspend: true")
	c.search("live", 1, protocol.FoundStack{Path: "a", Affected: true})
	c.finish("live-a-1-plan")
	c.stackIs("live-a", v1alpha1.ReasonApplied)
	c.search("live", 2, protocol.FoundStack{Path: "a", Affected: true}, protocol.FoundStack{Path: "taken", After: []string{"a"}, Affected: true})
	c.projectSays("live", "is taken")
	// The third commit is the same as the first, with which it is compared.
	c.search("live", 3, protocol.FoundStack{Path: "a"})
	c.finish("live-a-2-plan")
	c.projectSays("live", "applied at "+commit(3)[:12])

	c.search("live", 4, protocol.FoundStack{Path: "a"})
	c.projectSays("live", "applied at "+commit(4)[:12])
	if status := c.stackIs("live-a", v1alpha1.ReasonApplied).Status; status.RunCount != 2 || status.AppliedRevision != commit(3) {
		c.Errorf("%d Runs, and the last applied %s", status.RunCount, status.AppliedRevision)
	}
}

func (c *cluster) brakesPastATakenName() {
	c.applyStack("held-taken", "suspend: true")
	c.search("held", 1, protocol.FoundStack{Path: "a", Affected: true})
	c.finish("held-a-1-plan")
	c.projectSays("held", "applied at")
	c.search("held", 2, protocol.FoundStack{Path: "taken", Affected: true}, protocol.FoundStack{Path: "a", After: []string{"taken"}})
	c.projectSays("held", "is taken")
	c.kubectl("patch", "project", "held", "--type", "merge", "--patch", `{"spec": {"suspend": true, "template": {"approval": "Manual"}}}`)
	var stack v1alpha1.Stack
	c.until("the Stack behind the taken name to be held back", func() bool {
		c.await("held-a", &stack)
		return stack.Spec.Suspend && stack.Spec.Approval == v1alpha1.ApprovalManual
	})
	if stack.Spec.Source.Git.Commit != commit(1) {
		c.Errorf("it moved to %s without its dependency", stack.Spec.Source.Git.Commit)
	}
}

// exhaustQuota has the API server refuse to create objects like the sample, until the test ends.
func (c *cluster) exhaustQuota(resource string, sample client.Object) {
	refuses := func() bool {
		return apierrors.IsForbidden(c.api.Create(context.Background(), sample.DeepCopyObject().(client.Object), client.DryRunAll))
	}
	c.kubectl("create", "quota", "full", "--hard", resource+"=0")
	// No controller runs that would count.
	c.kubectl("patch", "quota", "full", "--subresource", "status", "--patch", fmt.Sprintf(`{"status": {"hard": {%q: "0"}, "used": {%[1]q: "0"}}}`, resource))
	c.until("the quota to hold", refuses)
	c.Cleanup(func() {
		c.kubectl("delete", "quota", "full")
		c.until("the quota to go", func() bool { return !refuses() })
	})
}

func (c *cluster) passesARefusedStack() {
	c.search("tight", 1, protocol.FoundStack{Path: "a", Affected: true})
	c.finish("tight-a-1-plan")
	c.exhaustQuota("count/stacks.yuba.dev", newStack("default", "sample"))
	c.search("tight", 2, protocol.FoundStack{Path: "a"}, protocol.FoundStack{Path: "b", Affected: true, After: []string{"a"}})
	c.projectSays("tight", "exceeded quota")
	c.search("tight", 3, protocol.FoundStack{Path: "a"})
	c.finish("tight-a-2-plan")
	c.projectSays("tight", "applied at "+commit(3)[:12])
}

func (c *cluster) passesARefusedPlan() {
	planOnly := func(report *protocol.Report) { report.Applying = false }
	c.exhaustQuota("count/plantexts.yuba.dev", &v1alpha1.PlanText{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "sample"}})
	c.applyStack("refused", "")
	c.finishUnseen("refused-1-plan", func() { c.patch("refused", `{"spec": {"approval": "Manual"}}`) }, planOnly)
	c.finish("refused-2-plan", planOnly)
	var first v1alpha1.Run
	if c.await("refused-1", &first); first.Status.Phase != v1alpha1.PhaseSuperseded {
		c.Errorf("the Run that was no longer wanted is %s", first.Status.Phase)
	}
	if last := c.stackIs("refused", v1alpha1.ReasonRunFailed).Status.LastRun; !strings.Contains(last.Message, "exceeded quota") {
		c.Error(last.Message)
	}
	c.kubectl("delete", "--timeout=5m", "stack", "refused")
}

func (c *cluster) grantsALabelledState() {
	c.applyStack("labelled", "backend: {type: kubernetes, config: {secret_suffix: net, namespace: default, labels: {team: net, tier: 1}}}")
	c.await("labelled-1-plan", &batchv1.Job{})
	c.kubectl("auth", "can-i", "update", "secret/tfstate-default-net", "--as", "system:serviceaccount:default:yuba-job-labelled-1-plan")
	if got := c.kubectl("get", "secrets,leases", "--selector", "team=net,tier=1,tfstate=true", "--output", "name"); len(strings.Fields(got)) != 2 {
		c.Errorf("these have the labels: %s", got)
	}
	c.finish("labelled-1-plan")
}
