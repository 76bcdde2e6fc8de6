//go:build e2e

package simulated

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/testenv"
)

func TestOperating(t *testing.T) {
	shared := newCluster(t)
	for _, test := range []struct {
		name string
		run  func(*cluster)
	}{
		{"Stacks that share an account share no rights", (*cluster).keepsRightsApart},
		{"a state that was taken over is destroyed", (*cluster).destroysAnAdoptedState},
		{"a state that another Stack applies is not destroyed", (*cluster).sparesASharedState},
		{"a namespace goes after its Stacks", (*cluster).holdsANamespace},
		{"a Stack of a Project stays suspended, and a vanished one is not Ready", (*cluster).keepsAStackSuspended},
		{"the text of an older plan leaves its ConfigMap", (*cluster).movesAnOldText},
		{"people are told once", (*cluster).tellsPeople},
		{"a command makes a waiting plan stale", (*cluster).replansAfterACommand},
		{"tofu and Terraform store a large state", (*cluster).storesALargeState},
	} {
		t.Run(test.name, func(t *testing.T) {
			c := *shared
			c.TB, c.shell.T = t, t
			c.startController()
			test.run(&c)
		})
	}
}

func (c *cluster) contains(text string, parts ...string) {
	c.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			c.Fatalf("%q is not in:\n%s", part, text)
		}
	}
}

func (c *cluster) exists(name string, into client.Object) bool {
	return c.api.Get(c.Context(), client.ObjectKey{Namespace: "default", Name: name}, into) == nil
}

func (c *cluster) keepsRightsApart() {
	c.kubectl("create", "serviceaccount", "cloud")
	for _, name := range []string{"left", "right"} {
		c.applyStack(name, "podTemplate: {serviceAccountName: cloud}")
		c.await(name+"-1-plan", &batchv1.Job{})
	}
	reads := func(stack, identity string) bool {
		return c.shell.Try("kubectl", "get", "secret", "tfstate-default-"+stack+"-yuba", identity).Code == 0
	}
	if reads("right", "--as=system:serviceaccount:default:cloud") {
		c.Fatal("the shared account can read a state")
	}
	token := "--token=" + c.requestOf("left-1-plan").Token
	c.until("the runner to reach its own state", func() bool { return reads("left", token) })
	if reads("right", token) {
		c.Error("a runner can read another Stack's state")
	}
	c.finish("left-1-plan")
	c.finish("right-1-plan")
	c.until("the runner's rights to end", func() bool { return !reads("left", token) })
}

func planOnly(report *protocol.Report) {
	report.Applying, report.State, report.PlanText = false, nil, "the plan's text"
}

func (c *cluster) destroysAnAdoptedState() {
	state := protocol.Gzip([]byte(`{"version": 4, "resources": [{"mode": "managed"}]}`))
	must(c, c.api.Create(c.Context(), &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "tfstate-default-adopted-yuba"}, Data: map[string][]byte{"tfstate": state},
	}))
	c.applyStack("adopted", "deletionPolicy: Destroy")
	c.finish("adopted-1-plan", planOnly)
	c.stackIs("adopted", v1alpha1.ReasonAwaitingApproval)
	c.kubectl("delete", "stack", "adopted", "--wait=false")
	c.until("the destroy", func() bool {
		if !c.exists("adopted", &v1alpha1.Stack{}) {
			c.Fatal("the Stack is gone, and its state has a resource")
		}
		return c.exists("adopted-2-plan", &batchv1.Job{})
	})
	c.finish("adopted-2-plan")
}

func (c *cluster) sparesASharedState() {
	for _, name := range []string{"before", "after"} {
		c.applyStack(name, "deletionPolicy: Destroy, backend: {type: s3, config: {key: same}}")
		c.finish(name+"-1-plan", func(report *protocol.Report) { report.State.Lineage = "same" })
		c.stackIs(name, v1alpha1.ReasonApplied)
	}
	c.idle(0)
	c.kubectl("delete", "stack", "before", "--wait=false")
	c.until("the refusal", func() bool {
		var stack v1alpha1.Stack
		if c.await("before", &stack); c.exists("before-2-plan", &batchv1.Job{}) {
			c.Fatal("the destroy has begun")
		}
		return strings.Contains(fmt.Sprint(stack.Status.Conditions), "Stack after has applied the same state")
	})
}

func (c *cluster) holdsANamespace() {
	c.kubectl("create", "namespace", "doomed")
	c.kubectl("create", "namespace", "empty")
	stack := newStack("doomed", "costly")
	stack.Spec.DeletionPolicy = v1alpha1.DeletionDestroy
	must(c, c.api.Create(c.Context(), stack))
	var job batchv1.Job
	c.until("its Job", func() bool {
		return c.api.Get(c.Context(), client.ObjectKey{Namespace: "doomed", Name: "costly-1-plan"}, &job) == nil
	})
	must(c, c.complete(c.Context(), &job))
	c.kubectl("wait", "--namespace", "doomed", "--timeout=5m", "--for=condition=Ready", "stack/costly")
	c.kubectl("get", "validatingadmissionpolicybinding", "yuba-destroy-before-namespace")
	c.until("the refusal", func() bool {
		return strings.Contains(c.shell.Try("kubectl", "delete", "--dry-run=server", "namespace", "doomed").Stderr, "Stack costly has deletionPolicy Destroy")
	})
	c.kubectl("delete", "--wait=false", "namespace", "empty")

	// Without the policy, the Stack stays until someone gives its resources up.
	c.kubectl("delete", "validatingadmissionpolicybinding", "yuba-destroy-before-namespace")
	c.until("the deletion", func() bool { return c.shell.Try("kubectl", "delete", "--wait=false", "namespace", "doomed").Code == 0 })
	must(c, c.api.Delete(c.Context(), stack))
	c.until("the Stack to stall", func() bool {
		must(c, c.api.Get(c.Context(), client.ObjectKeyFromObject(stack), stack))
		return strings.Contains(fmt.Sprint(stack.Status.Conditions), v1alpha1.ReasonNotDestroyed)
	})
	c.kubectl("patch", "--namespace", "doomed", "stack", "costly", "--type", "merge", "--patch", `{"spec": {"deletionPolicy": "Orphan"}}`)
	c.kubectl("wait", "--namespace", "doomed", "--timeout=5m", "--for=delete", "stack/costly")
}

func (c *cluster) keepsAStackSuspended() {
	c.search("calm", 1, protocol.FoundStack{Path: "a", Affected: true}, protocol.FoundStack{Path: "b", Affected: true})
	c.finish("calm-a-1-plan")
	c.finish("calm-b-1-plan")
	c.projectSays("calm", "applied at "+commit(1)[:12])
	c.patch("calm-a", `{"spec": {"suspend": true}}`)
	c.search("calm", 2, protocol.FoundStack{Path: "a"})
	c.projectSays("calm", "applied at "+commit(2)[:12])
	c.idle(0)
	var kept, vanished v1alpha1.Stack
	if c.await("calm-a", &kept); !kept.Spec.Suspend {
		c.Error("the Project has resumed its Stack")
	}
	if c.await("calm-b", &vanished); meta.IsStatusConditionTrue(vanished.Status.Conditions, v1alpha1.ConditionReady) {
		c.Fatal("a vanished Stack is Ready")
	}
	c.contains(c.shell.Run("yuba", "status", "calm"), "project/calm", "Applied (suspended)", "Vanished", "b is no longer in git")
	c.contains(c.shell.Try("yuba", "reconcile", "calm-a").Stderr, "is suspended")
	c.contains(c.shell.Try("yuba", "resume", "calm-b").Stderr, "no longer in git")
	c.contains(c.shell.Try("yuba", "suspend", "nothing").Stderr, `no Project or Stack called "nothing"`)
	c.shell.Run("yuba", "resume", "stack/calm-a")
	c.shell.Run("yuba", "reconcile", "calm-a")
	c.finish("calm-a-2-plan")
}

func (c *cluster) movesAnOldText() {
	c.applyStack("older", "")
	c.finish("older-1-plan", planOnly)
	c.stackIs("older", v1alpha1.ReasonAwaitingApproval)
	c.kubectl("delete", "plantext", "older-1")
	c.kubectl("create", "configmap", "older-1-plan", "--from-literal", "plan.txt=as it was stored")
	c.kubectl("patch", "run", "older-1", "--subresource", "status", "--type", "merge", "--patch", `{"status": {"plan": {"textName": null, "configMapName": "older-1-plan"}}}`)
	c.kubectl("wait", "--timeout=5m", "--for=jsonpath={.status.plan.textName}", "run/older-1")
	if c.contains(c.shell.Run("yuba", "logs", "--plan", "older"), "as it was stored"); c.exists("older-1-plan", &corev1.ConfigMap{}) {
		c.Error("the ConfigMap is still there")
	}
}

func (c *cluster) tellsPeople() {
	var mu sync.Mutex
	var messages []string
	refused := false
	receiver := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		var body struct{ Text string }
		switch err := json.NewDecoder(r.Body).Decode(&body); {
		case err != nil:
			c.Error(err)
		case !strings.Contains(body.Text, "default/noisy"):
		case !refused:
			refused = true
			w.WriteHeader(http.StatusTooManyRequests)
		default:
			messages = append(messages, body.Text)
		}
	}))
	c.Cleanup(receiver.Close)
	testenv.Write(c, c.shell.Dir, "-- webhook --\n"+receiver.URL+"\n")
	restart := func() {
		must(c, c.controller.Process.Kill())
		c.startController("--webhook-file", "webhook", "--page-url", "https://yuba.example.invalid")
	}
	told := func(count int, need string) (all []string) {
		c.until("a message", func() bool {
			var stack v1alpha1.Stack
			c.await("noisy", &stack)
			return strings.HasPrefix(stack.Annotations["yuba.dev/notified"], need)
		})
		mu.Lock()
		defer mu.Unlock()
		if len(messages) != count {
			c.Fatalf("got %q, want %d messages", messages, count)
		}
		return slices.Clone(messages)
	}
	restart()
	c.applyStack("noisy", "driftInterval: 1s")
	fail := func(report *protocol.Report) { report.Applying, report.Error = false, "no quota <!channel>" }
	c.finish("noisy-1-plan", fail)
	c.contains(told(1, "Failure")[0], "Stack default/noisy has failed", "no quota &lt;!channel&gt;", "https://yuba.example.invalid/stacks/default/noisy")
	restart()
	c.shell.Run("yuba", "reconcile", "noisy")
	c.finish("noisy-2-plan", fail)
	c.stackIs("noisy", v1alpha1.ReasonRunFailed)
	c.shell.Run("yuba", "reconcile", "noisy")
	c.finish("noisy-3-plan", planOnly)
	c.contains(told(2, "Approval")[1], "awaits approval", "yuba approve")
	c.shell.Run("yuba", "approve", "-auto-approve", "noisy")
	c.finish("noisy-3-apply")
	c.finish("noisy-4-plan", planOnly)
	c.contains(told(3, "Drift")[2], "has drifted")
	if c.metric("yuba_needs", `name="noisy"`, `need="Drift"`) != 1 {
		c.Error("the metrics lack the drift")
	}
}

func (c *cluster) replansAfterACommand() {
	c.applyStack("edited", "")
	c.finish("edited-1-plan", planOnly)
	c.stackIs("edited", v1alpha1.ReasonAwaitingApproval)
	for line, want := range map[string]string{
		"state rm --stack edited -lock=false a.b": "always takes the lock", "state rm --stack edited -state=x a.b": "names a file",
		"output --stack edited --all": "works only without --stack", "state list --namespace default": "works only with --stack", "state --stack edited": "cannot run on a Stack",
	} {
		c.contains(c.shell.Try("yuba", strings.Fields(line)...).Stderr, want)
	}
	command := c.shell.Command("yuba", "state", "rm", "--stack", "edited", "a.b")
	must(c, command.Start())
	var stack v1alpha1.Stack
	c.until("the command", func() bool { return c.exists("edited", &stack) && stack.Status.Command != nil })
	job := stack.Status.Command.Name
	c.contains(c.shell.Try("yuba", "state", "list", "--stack", "edited").Stderr, "another command under way")
	c.finishUnseen(job, func() {}, func(report *protocol.Report) { report.Applying, report.Error = false, "it broke halfway" })
	if command.Wait() == nil {
		c.Error("a command that failed gave the status 0")
	}
	c.await("edited-2-plan", &batchv1.Job{})
	if c.exists(job, &batchv1.Job{}) || c.exists(job+"-request", &corev1.Secret{}) {
		c.Error("the command's Job or request is left")
	}
}
