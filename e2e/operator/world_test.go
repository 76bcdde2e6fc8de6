//go:build e2e

package operator

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/testenv"
)

// planted starts every secret of the tests. No test ends with it in a status, an event or a log.
const planted = "planted-s3cret"

// patience is generous, because a busy machine is no failure.
var patience = flag.Duration("patience", 10*time.Minute, "how long to wait for any one thing")

// world is one test's namespace, which enforces the restricted Pod Security level, and its servers.
type world struct {
	*testing.T
	namespace string
	shell     testenv.Shell
	api       client.Client
	*server
}

func newWorld(t *testing.T) *world {
	if kubeconfig() == "" {
		testenv.Unavailable(t, "root with cgroup v1, or a cluster in YUBA_E2E_KUBECONFIG,")
	}
	t.Parallel()
	w := &world{T: t, shell: testenv.NewShell(t, t.TempDir())}
	w.shell.Env["KUBECONFIG"] = kubeconfig()
	install(t, w.shell)
	w.api, w.server = installation.api, newServer(t)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "e2e-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}}}
	must(t, w.api.Create(t.Context(), namespace))
	w.namespace = namespace.Name
	t.Cleanup(func() {
		w.checkNoLeak()
		if t.Failed() {
			t.Log(w.everything(40))
		}
		// A namespace with something to destroy cannot be deleted, and goes with the cluster.
		if err := w.api.Delete(context.Background(), namespace); !apierrors.IsForbidden(err) {
			must(t, client.IgnoreNotFound(err))
		}
	})
	return w
}

// apply creates or changes objects. SERVER stands for the test's HTTP server.
func (w *world) apply(manifests string) {
	w.Helper()
	path := filepath.Join(w.shell.Dir, "manifests.yaml")
	must(w.T, os.WriteFile(path, []byte(strings.ReplaceAll(manifests, "SERVER", w.url)), 0o600))
	w.shell.Run("kubectl", "apply", "--namespace", w.namespace, "--filename", path)
}

func (w *world) named(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: w.namespace, Name: name}
}

func (w *world) exists(name string, into client.Object) bool {
	w.Helper()
	err := w.api.Get(w.Context(), client.ObjectKey{Namespace: w.namespace, Name: name}, into)
	if !apierrors.IsNotFound(err) {
		must(w.T, err)
	}
	return err == nil
}

func (w *world) patchStack(name, patch string) {
	w.Helper()
	must(w.T, w.api.Patch(w.Context(), &v1alpha1.Stack{ObjectMeta: w.named(name)}, client.RawPatch(types.MergePatchType, []byte(patch))))
}

func (w *world) until(what string, done func() bool) {
	w.Helper()
	for start := time.Now(); !done(); time.Sleep(400 * time.Millisecond) {
		if time.Since(start) > *patience {
			w.Fatalf("gave up waiting for %s", what)
		}
	}
}

func reasonOf(conditions []metav1.Condition, kind string) string {
	if condition := meta.FindStatusCondition(conditions, kind); condition != nil {
		return condition.Reason
	}
	return ""
}

// stackIs waits for a Stack's Ready condition to have a reason.
func (w *world) stackIs(name, reason string) *v1alpha1.Stack {
	w.Helper()
	var stack *v1alpha1.Stack
	w.until("Stack "+name+" to be "+reason, func() bool {
		stack = &v1alpha1.Stack{}
		if !w.exists(name, stack) || stack.Status.ObservedGeneration != stack.Generation {
			return false
		}
		if stack.Status.Failures > 3 && reason == v1alpha1.ReasonApplied {
			w.Fatalf("Stack %s keeps failing", name)
		}
		return reasonOf(stack.Status.Conditions, v1alpha1.ConditionReady) == reason
	})
	return stack
}

// runIs waits for a Run to reach a phase, and fails if it ends in another.
func (w *world) runIs(name string, phase v1alpha1.Phase) *v1alpha1.Run {
	w.Helper()
	var run *v1alpha1.Run
	w.until(fmt.Sprint("Run ", name, " to be ", phase), func() bool {
		run = &v1alpha1.Run{}
		return w.exists(name, run) && (run.Status.Phase == phase || run.Status.Phase.Final())
	})
	if run.Status.Phase != phase {
		w.Fatalf("Run %s is %s, not %s: %v", name, run.Status.Phase, phase, run.Status.Conditions)
	}
	return run
}

func (w *world) gone(name string, kind client.Object) {
	w.Helper()
	w.until(name+" to go", func() bool { return !w.exists(name, kind) })
}

func (w *world) approve(args ...string) testenv.Outcome {
	return w.shell.Try("yuba", append([]string{"approve", "--namespace", w.namespace, "-auto-approve"}, args...)...)
}

func (w *world) jobs() []string {
	var list batchv1.JobList
	must(w.T, w.api.List(w.Context(), &list, client.InNamespace(w.namespace)))
	var names []string
	for _, job := range list.Items {
		names = append(names, job.Name)
	}
	return names
}

func (w *world) pods(namespace string, labels client.MatchingLabels) []corev1.Pod {
	var list corev1.PodList
	must(w.T, w.api.List(context.Background(), &list, client.InNamespace(namespace), labels))
	return list.Items
}

func (w *world) podOf(run string) *corev1.Pod {
	w.Helper()
	return w.runningPod(client.MatchingLabels{v1alpha1.LabelRun: run})
}

func (w *world) runningPod(labels client.MatchingLabels) *corev1.Pod {
	w.Helper()
	var pod *corev1.Pod
	w.until(fmt.Sprint("a pod with ", labels), func() bool {
		for _, found := range w.pods(w.namespace, labels) {
			if found.Status.Phase == corev1.PodRunning {
				pod = &found
			}
		}
		return pod != nil
	})
	return pod
}

// kill ends a pod's first container with no warning. In a cluster of the user's, the nearest thing is a deletion without grace.
func (w *world) kill(pod *corev1.Pod) {
	if !ownCluster() {
		must(w.T, w.api.Delete(w.Context(), pod, client.GracePeriodSeconds(0)))
		return
	}
	id := strings.TrimPrefix(pod.Status.ContainerStatuses[0].ContainerID, "containerd://")
	w.shell.Run("ctr", "--namespace", "k8s.io", "tasks", "kill", "--all", "--signal", "KILL", id)
}

func (w *world) secret(name string) map[string]string {
	w.Helper()
	var secret corev1.Secret
	if !w.exists(name, &secret) {
		w.Fatalf("there is no Secret %s", name)
	}
	content := map[string]string{}
	for key, value := range secret.Data {
		content[key] = string(value)
	}
	return content
}

func (w *world) gunzip(data string) []byte {
	reader, err := gzip.NewReader(strings.NewReader(data))
	must(w.T, err)
	plain, err := io.ReadAll(reader)
	must(w.T, err)
	return plain
}

// resourcesIn names the resources of a state that have an instance which is not tainted.
func resourcesIn(t *testing.T, state []byte) []string {
	var parsed struct {
		Resources []struct {
			Name      string
			Instances []struct{ Status string }
		}
	}
	must(t, json.Unmarshal(state, &parsed))
	var names []string
	for _, resource := range parsed.Resources {
		if len(resource.Instances) > 0 && resource.Instances[0].Status == "" {
			names = append(names, resource.Name)
		}
	}
	return names
}

func (w *world) resourcesOf(stack string) []string {
	return resourcesIn(w.T, w.gunzip(w.secret("tfstate-default-" + stack + "-yuba")["tfstate"]))
}

func (w *world) isLocked(stack string) bool {
	var lease coordinationv1.Lease
	return w.exists("lock-tfstate-default-"+stack+"-yuba", &lease) && lease.Spec.HolderIdentity != nil
}

func (w *world) logs(namespace string, tail int64) string {
	var text bytes.Buffer
	for _, pod := range w.pods(namespace, nil) {
		for _, container := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
			// A container that has not started has no log.
			log, _ := installation.core.CoreV1().Pods(namespace).GetLogs(pod.Name, &corev1.PodLogOptions{Container: container.Name, TailLines: &tail}).DoRaw(context.Background())
			fmt.Fprintf(&text, "== %s/%s\n%s", pod.Name, container.Name, log)
		}
	}
	return text.String()
}

// everything is what someone without the right to read Secrets can see.
func (w *world) everything(logLines int64) string {
	var text strings.Builder
	for _, list := range []client.ObjectList{&v1alpha1.StackList{}, &v1alpha1.RunList{}, &v1alpha1.ProjectList{}, &v1alpha1.ProjectChangeList{}, &corev1.EventList{}, &corev1.ConfigMapList{}, &corev1.PodList{}} {
		// An earlier release has no Changes.
		if err := w.api.List(context.Background(), list, client.InNamespace(w.namespace)); !meta.IsNoMatchError(err) {
			must(w.T, err)
		}
		items, _ := meta.ExtractList(list)
		for _, item := range items {
			item.(client.Object).SetManagedFields(nil)
			encoded, _ := json.Marshal(item)
			if status := bytes.LastIndex(encoded, []byte(`"status":{`)); logLines < 100 {
				encoded = fmt.Appendf(nil, "%s %.1500s", item.(client.Object).GetName(), encoded[max(status, 0):])
				if _, isPod := item.(*corev1.Pod); status < 0 || isPod {
					continue
				}
			}
			fmt.Fprintf(&text, "%s\n", encoded)
		}
	}
	return text.String() + w.logs(w.namespace, logLines) + w.logs("yuba-system", logLines)
}

func (w *world) checkNoLeak() {
	w.Helper()
	for line := range strings.Lines(w.everything(1 << 30)) {
		if strings.Contains(line, planted) || strings.Contains(line, base64.StdEncoding.EncodeToString([]byte(planted[:12]))) {
			w.Errorf("a secret has leaked: %.2000s", line)
		}
	}
}

func equal[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Fatalf("%q is not in:\n%.3000s", part, text)
		}
	}
}
