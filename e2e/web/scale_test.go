//go:build e2e

package web

import (
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/yuba/yuba/api/v1alpha1"
)

// BenchmarkOverview opens the overview of 2,000 Stacks in 20 namespaces, as someone with a role binding in each.
// No controller runs: the benchmark writes the statuses, and changes ten a second while it measures.
func BenchmarkOverview(b *testing.B) {
	const stacks, namespaces, samples = 2000, 20, 7
	w := newWorld(b)
	w.install()
	namespaceOf := func(i int) string { return fmt.Sprint("team-", i%namespaces) }
	setStatus := func(i int, reason, message string) error {
		status := map[bool]string{true: "True", false: "False"}[reason == v1alpha1.ReasonApplied]
		_, err := w.yuba.Stacks(namespaceOf(i)).Patch(b.Context(), fmt.Sprint("stack-", i), types.MergePatchType, fmt.Appendf(nil,
			`{"status": {"conditions": [{"type": "Ready", "status": %q, "reason": %q, "message": %q, "observedGeneration": 1, "lastTransitionTime": %q}]}}`,
			status, reason, message, time.Now().UTC().Format(time.RFC3339)), metav1.PatchOptions{}, "status")
		return err
	}
	for i := range namespaces {
		w.kubectl("create", "namespace", namespaceOf(i))
		w.bind(namespaceOf(i), "yuba-viewer", "--group=oidc:acme:platform")
		w.apply(`{apiVersion: yuba.dev/v1alpha1, kind: Project, metadata: {name: prod}, spec: {source: {git: {url: "https://git.example.com/live"}}}}`, "--namespace", namespaceOf(i))
	}
	var making errgroup.Group
	making.SetLimit(8)
	for i := range stacks {
		making.Go(func() error {
			stack := &v1alpha1.Stack{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("stack-", i), Labels: map[string]string{v1alpha1.LabelProject: "prod"}}}
			stack.Spec.Source.Git = &v1alpha1.GitSource{URL: "https://git.example.com/live", Path: v1alpha1.RelativePath(fmt.Sprintf("env%d/stack-%d", i%7, i))}
			if _, err := w.yuba.Stacks(namespaceOf(i)).Create(b.Context(), stack, metav1.CreateOptions{}); err != nil {
				return err
			}
			return setStatus(i, v1alpha1.ReasonApplied, "Applied 3 changes")
		})
	}
	must(b, making.Wait())
	tab := w.startTeam("alice").signIn(w, "alice", "/")

	var churn sync.WaitGroup
	var over atomic.Bool
	defer churn.Wait()
	defer over.Store(true)
	churn.Go(func() {
		for i := 0; !over.Load(); i++ {
			if err := setStatus(100+i%1000, v1alpha1.ReasonPlanning, fmt.Sprint("Planning ", i)); err != nil {
				b.Error(err)
			}
			time.Sleep(100 * time.Millisecond)
		}
	})
	measure := func(name string, took func(i int) time.Duration) {
		var times []time.Duration
		for i := range samples {
			times = append(times, took(i))
		}
		slices.Sort(times)
		b.ReportMetric(float64(times[samples/2].Milliseconds()), name+"-median-ms")
		b.ReportMetric(float64(times[samples-1].Milliseconds()), name+"-worst-ms")
		b.Logf("%s takes %v", name, times)
		if times[samples/2] > time.Second {
			b.Errorf("the median of %s is over a second", name)
		}
	}
	b.ReportMetric(0, "ns/op")
	measure("open", func(int) time.Duration {
		// Away for long enough that the cluster is asked for each right again.
		tab.open("/healthz")
		time.Sleep(11 * time.Second)
		start := time.Now()
		tab.open("/")
		tab.shows("#head", "2000 Stacks")
		return time.Since(start)
	})
	defer tab.stays()()
	measure("update", func(i int) time.Duration {
		start, message := time.Now(), fmt.Sprint("Failure number ", i)
		must(b, setStatus(i, v1alpha1.ReasonRunFailed, message))
		tab.shows("#needs", message)
		return time.Since(start)
	})
	measure("search", func(i int) time.Duration {
		start, name := time.Now(), fmt.Sprint("stack-", 1990+i)
		evaluate[bool](tab, `Object.assign(document.getElementById("search"), {value: %q}).dispatchEvent(new Event("input", {bubbles: true}))`, name)
		tab.lists("#stacks", name)
		return time.Since(start)
	})
}
