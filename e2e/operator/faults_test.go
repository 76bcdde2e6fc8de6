//go:build e2e

package operator

import (
	"fmt"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/api/v1alpha1"
)

const httpBackend = `backend: {type: http, config: {address: SERVER/state, lock_address: SERVER/state, unlock_address: SERVER/state, retry_max: 0}}`

// midApply returns once the Stack "slow" has created its first resource and is creating its second.
func (w *world) midApply(settings string) *corev1.Pod {
	w.apply(`
apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {name: slow}
spec:
  approval: Auto
  source:
    inline:
      main.tf: |
        resource "terraform_data" "first" {
          provisioner "local-exec" { command = "curl -sf SERVER/mark/first" }
        }
        resource "terraform_data" "second" {
          depends_on = [terraform_data.first]
          provisioner "local-exec" { command = "curl -sf SERVER/gate/second" }
        }
  ` + settings)
	w.until("the apply to be half done", w.marked("second"))
	return w.podOf("slow-1")
}

func (w *world) risk(stack *v1alpha1.Stack) string {
	if risk := meta.FindStatusCondition(stack.Status.Conditions, v1alpha1.ConditionStateAtRisk); risk != nil {
		return risk.Message
	}
	return ""
}

func (w *world) recovered() {
	w.Helper()
	if risk := w.risk(w.stackIs("slow", v1alpha1.ReasonApplied)); risk != "" {
		w.Fatalf("still at risk: %s", risk)
	}
}

// The other tests run meanwhile, so the controller dies at a different point in each of them too.
func TestControllerKilledMidApply(t *testing.T) {
	w := newWorld(t)
	w.midApply("")
	controller := w.pods("yuba-system", nil)[0]
	w.kill(&controller)
	w.openGate()
	w.runIs("slow-1", v1alpha1.PhaseSucceeded)
	w.recovered()
	if now := w.pods("yuba-system", nil)[0]; now.UID == controller.UID && now.Status.ContainerStatuses[0].RestartCount == controller.Status.ContainerStatuses[0].RestartCount {
		t.Fatal("the controller was not restarted")
	}
	equal(t, "Jobs", w.jobs(), "slow-1-plan")
	equal(t, "provisioners", w.marks(), "first", "second")
	equal(t, "state", w.resourcesOf("slow"), "first", "second")
}

func TestPodDeletedMidApply(t *testing.T) {
	w := newWorld(t)
	pod := w.midApply("")
	w.patchStack("slow", `{"spec": {"suspend": true}}`)
	must(t, w.api.Delete(t.Context(), pod))
	contains(t, reasonOf(w.runIs("slow-1", v1alpha1.PhaseFailed).Status.Conditions, v1alpha1.ConditionSucceeded), v1alpha1.ReasonInterrupted)
	equal(t, "state", w.resourcesOf("slow"), "first")
	if w.isLocked("slow") {
		t.Fatal("the lock is still held")
	}
	w.gone(pod.Name, pod)
	w.openGate()
	w.patchStack("slow", `{"spec": {"suspend": false}}`)
	w.runIs("slow-2", v1alpha1.PhaseSucceeded)
	w.recovered()
	equal(t, "provisioners", w.marks(), "first", "second", "second")
}

// Argo CD deletes in the foreground, which takes a Stack's Run and Job away at once.
func TestStackDeletedMidApply(t *testing.T) {
	w := newWorld(t)
	pod := w.midApply("")
	stack := &v1alpha1.Stack{ObjectMeta: w.named("slow")}
	must(t, w.api.Delete(t.Context(), stack, client.PropagationPolicy("Foreground")))
	w.gone("slow", stack)
	w.gone(pod.Name, pod)
	equal(t, "state", w.resourcesOf("slow"), "first")
	if w.isLocked("slow") {
		t.Fatal("the lock is still held")
	}
}

func TestNamespaceDeletedMidApply(t *testing.T) {
	w := newWorld(t)
	// It has finished no apply, so the admission policy lets the namespace go.
	w.midApply("deletionPolicy: Destroy\n  podTemplate: {terminationGracePeriodSeconds: 5}")
	namespace := &corev1.Namespace{ObjectMeta: w.named(w.namespace)}
	must(t, w.api.Delete(t.Context(), namespace))
	w.stackIs("slow", v1alpha1.ReasonNotDestroyed)
	w.patchStack("slow", `{"spec": {"deletionPolicy": "Orphan"}}`)
	w.gone(w.namespace, namespace)
}

func TestPodHardKilled(t *testing.T) { hardKill(t, "") }

func TestPodHardKilledWithAnotherBackend(t *testing.T) { hardKill(t, httpBackend) }

func hardKill(t *testing.T, backend string) {
	w := newWorld(t)
	if !ownCluster() {
		t.Skip("only a cluster of the tests' own can kill a container with no signal first")
	}
	pod := w.midApply(backend)
	w.kill(pod)
	contains(t, reasonOf(w.runIs("slow-1", v1alpha1.PhaseFailed).Status.Conditions, v1alpha1.ConditionSucceeded), v1alpha1.ReasonRunnerLost)
	w.openGate()
	// The policy is Auto, and yet it waits.
	next := w.runIs("slow-2", v1alpha1.PhaseAwaitingApproval)
	contains(t, w.risk(w.stackIs("slow", v1alpha1.ReasonAwaitingApproval)), "terraform_data.first (create), terraform_data.second (create)")
	contains(t, w.logs(w.namespace, 100), "Breaking the lock of", pod.Name)
	contains(t, w.approve(next.Name).Stdout, "ended in mid-apply", "Approved")
	w.runIs("slow-2", v1alpha1.PhaseSucceeded)
	w.recovered()
}

func TestStateThatTheBackendRefusesIsRescued(t *testing.T) {
	w := newWorld(t)
	w.midApply(httpBackend)
	w.patchStack("slow", `{"spec": {"suspend": true}}`)
	w.with(func() { w.refuse = true })
	w.openGate()
	w.runIs("slow-1", v1alpha1.PhaseFailed)
	var stack v1alpha1.Stack
	w.until("the rescue", func() bool { return w.exists("slow", &stack) && stack.Status.Recovery != nil })
	rescued := stack.Status.Recovery.RescuedSecrets[0]
	contains(t, w.risk(&stack), rescued)
	equal(t, "rescued", resourcesIn(t, w.gunzip(w.secret(rescued)["tfstate.gz"])), "first", "second")

	w.with(func() { w.refuse = false })
	w.patchStack("slow", `{"spec": {"suspend": false}}`)
	w.runIs("slow-2", v1alpha1.PhaseSucceeded)
	w.recovered()
	w.with(func() { equal(t, "state", resourcesIn(t, w.state), "first", "second") })
	equal(t, "provisioners", w.marks(), "first", "second")
	w.gone(rescued, &corev1.Secret{})

	// A state that has vanished is not started afresh unasked.
	w.with(func() { w.state = nil })
	w.patchStack("slow", `{"metadata": {"annotations": {"yuba.dev/rerun": "now"}}}`)
	contains(t, w.runIs("slow-3", v1alpha1.PhaseAwaitingApproval).Status.Plan.Warning, "which had 2 resources")
}

func TestAnotherHoldersLockStandsAndOrphanUnblocks(t *testing.T) {
	w := newWorld(t)
	w.openGate()
	w.apply(`{apiVersion: yuba.dev/v1alpha1, kind: Stack, metadata: {name: held}, spec: {approval: Auto, deletionPolicy: Destroy, ` + httpBackend + `,
  source: {inline: {main.tf: 'resource "terraform_data" "a" {}'}}}}`)
	stack := w.stackIs("held", v1alpha1.ReasonApplied)
	lock := []byte(`{"ID": "1234", "Who": "someone@laptop"}`)
	w.with(func() { w.lock = lock })
	must(t, w.api.Delete(t.Context(), stack))
	contains(t, fmt.Sprint(w.runIs("held-2", v1alpha1.PhaseFailed).Status.Conditions), v1alpha1.ReasonStateLocked, "someone@laptop", v1alpha1.AnnotationHolderEnded)
	w.exists("held", stack)
	contains(t, fmt.Sprint(stack.Status.Conditions), "set spec.deletionPolicy to Orphan")
	w.patchStack("held", `{"spec": {"deletionPolicy": "Orphan"}}`)
	w.gone("held", stack)
	w.with(func() {
		if !slices.Equal(w.lock, lock) {
			t.Error("the lock was broken")
		}
		equal(t, "state", resourcesIn(t, w.state), "a")
	})
}
