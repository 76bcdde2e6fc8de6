//go:build e2e

package simulated

import (
	"cmp"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// BenchmarkConvergeWithSimulatedJobs creates 10,000 Stacks, or YUBA_BENCH_STACKS, in 20 namespaces and
// in chains of four. It fails if the controller takes 500 MB, or writes anything once they are Ready.
func BenchmarkConvergeWithSimulatedJobs(b *testing.B) {
	const namespaces, quietFor = 20, 30 * time.Second
	count, err := strconv.Atoi(cmp.Or(os.Getenv("YUBA_BENCH_STACKS"), "10000"))
	must(b, err)
	c := newCluster(b)
	for i := range namespaces {
		must(b, c.api.Create(b.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("team-", i)}}))
	}
	c.startController()
	defer c.completeJobs()()
	c.idle(0)
	empty := c.peakMegabytes()
	start := time.Now()
	for i := range count {
		var needs []string
		if i%4 > 0 {
			needs = []string{fmt.Sprint("stack-", i-1)}
		}
		must(b, c.api.Create(b.Context(), newStack(fmt.Sprint("team-", i/4%namespaces), fmt.Sprint("stack-", i), needs...)))
	}
	var told time.Time
	c.until("all Stacks to be Ready", func() bool {
		time.Sleep(time.Second + time.Duration(count)*time.Millisecond/2) // A scrape looks at every Stack.
		ready := c.metric("yuba_stacks", `condition="Ready"`, `status="True"`)
		if time.Since(told) > time.Minute {
			told = time.Now()
			fmt.Fprintf(os.Stderr, "Jobs are simulated. After %.0f s, %.0f Stacks are Ready, with at most %.0f MB\n", time.Since(start).Seconds(), ready, c.peakMegabytes())
		}
		return ready == float64(count)
	})
	converged := time.Since(start)
	c.idle(count)
	cpu, runs, writes := c.metric("process_cpu_seconds_total"), c.metric("yuba_runs_total"), c.writes()
	reads, passes := c.metric("rest_client_requests_total", `method="GET"`), c.metric("controller_runtime_reconcile_total")
	time.Sleep(quietFor)
	idleWrites, peak := c.writes()-writes, c.peakMegabytes()

	// A restart looks at every Stack again, and must find nothing to write.
	must(b, c.controller.Process.Kill())
	c.startController()
	c.idle(count)
	restartWrites, peak := c.writes(), max(peak, c.peakMegabytes())

	b.ReportMetric(0, "ns/op")
	b.ReportMetric(converged.Seconds(), "s-to-converge")
	b.ReportMetric(cpu, "controller-cpu-s")
	b.ReportMetric(peak, "peak-MB")
	b.ReportMetric(writes/float64(count), "writes/stack")
	b.ReportMetric(reads/float64(count), "reads/stack")
	b.ReportMetric(passes/float64(count), "passes/stack")
	b.ReportMetric((peak-empty)*1000/float64(count), "kB/stack")
	b.ReportMetric(idleWrites, "idle-writes")
	b.ReportMetric(restartWrites, "restart-writes")
	if peak >= 500 || idleWrites+restartWrites > 0 || runs != float64(count) {
		b.Errorf("%d Stacks took %v Runs and %.0f MB, with %v writes when idle and %v after a restart", count, runs, peak, idleWrites, restartWrites)
	}
}

// peakMegabytes is the most resident memory that the controller has had, its program's pages included.
func (c *cluster) peakMegabytes() float64 {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", c.controller.Process.Pid))
	must(c, err)
	_, rest, _ := strings.Cut(string(status), "VmHWM:")
	kibibytes, err := strconv.ParseFloat(strings.Fields(rest)[0], 64)
	must(c, err)
	return kibibytes * 1024 / 1e6
}
