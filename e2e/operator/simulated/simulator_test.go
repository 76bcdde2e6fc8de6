//go:build e2e

// Package simulated runs the real controller against a real API server with no nodes. Jobs are
// simulated: no pod and no tofu runs, and a stand-in writes the report that a runner would.
package simulated

import (
	"context"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/yuba/yuba/api/v1alpha1"
	typed "github.com/yuba/yuba/api/v1alpha1/client"
	"github.com/yuba/yuba/internal/operator"
	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/testenv"
)

var patience = flag.Duration("patience", 5*time.Minute, "how long a test waits for any one thing")

type cluster struct {
	testing.TB
	shell      testenv.Shell
	api        client.WithWatch
	yuba       *typed.Client
	controller *exec.Cmd
	metrics    string
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newCluster(t testing.TB) *cluster {
	c := &cluster{TB: t, shell: testenv.NewShell(t, t.TempDir())}
	c.shell.Env = c.shell.Env.With(testenv.APIServer(t))
	c.shell.Run("yuba", "operator", "install")
	config, err := clientcmd.BuildConfigFromFlags("", c.shell.Env["KUBECONFIG"])
	must(t, err)
	config.QPS = -1
	scheme, err := operator.Scheme()
	must(t, err)
	ctrllog.SetLogger(logr.Discard()) // Without one it prints a stack trace.
	c.api, err = client.NewWithWatch(config, client.Options{Scheme: scheme})
	must(t, err)
	c.yuba, err = typed.NewForConfig(config)
	must(t, err)
	return c
}

func (c *cluster) startController(flags ...string) {
	c.metrics = net.JoinHostPort(testenv.FreeAddress(c))
	c.controller = c.shell.Command("yuba", append([]string{"operator", "run", "--metrics-address", c.metrics}, flags...)...)
	testenv.Serve(c, c.controller, testenv.Listening(c.metrics))
}

// metric sums the samples whose lines hold all the given texts.
func (c *cluster) metric(name string, labels ...string) (sum float64) {
	response, err := http.Get("http://" + c.metrics + "/metrics")
	must(c, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(c, err)
	for line := range strings.Lines(string(body)) {
		matches := strings.HasPrefix(line, name+"{") || strings.HasPrefix(line, name+" ")
		for _, label := range labels {
			matches = matches && strings.Contains(line, label)
		}
		if matches {
			value, _ := strconv.ParseFloat(strings.TrimSpace(line[strings.LastIndex(line, " "):]), 64)
			sum += value
		}
	}
	return sum
}

// writes counts all the controller's requests to the API server that are not reads.
func (c *cluster) writes() float64 {
	const requests = "rest_client_requests_total"
	return c.metric(requests, `method="P`) + c.metric(requests, `method="DELETE"`)
}

func (c *cluster) until(what string, done func() bool) {
	c.Helper()
	for start := time.Now(); !done(); time.Sleep(200 * time.Millisecond) {
		if _, isTest := c.TB.(*testing.T); isTest && time.Since(start) > *patience {
			c.Fatalf("gave up waiting for %s", what)
		}
	}
}

// idle waits until the controller has looked at that many Stacks, and has nothing left to do.
func (c *cluster) idle(passes int) {
	c.until("the controller to be idle", func() bool {
		before := c.metric("controller_runtime_reconcile_total")
		time.Sleep(time.Second)
		return before >= float64(passes) && c.metric("workqueue_depth")+c.metric("controller_runtime_active_workers") == 0 && c.metric("controller_runtime_reconcile_total") == before
	})
}

func newStack(namespace, name string, dependsOn ...string) *v1alpha1.Stack {
	stack := &v1alpha1.Stack{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	stack.Spec.Source.Inline = map[string]string{"main.tf": `output "greeting" { value = "hello" }`}
	stack.Spec.Approval, stack.Spec.Outputs = v1alpha1.ApprovalAuto, &v1alpha1.Outputs{SecretName: name, ToStatus: true}
	for _, other := range dependsOn {
		stack.Spec.DependsOn = append(stack.Spec.DependsOn, v1alpha1.Dependency{Name: other})
	}
	return stack
}

func (c *cluster) stackIs(name, reason string) (stack *v1alpha1.Stack) {
	c.Helper()
	c.until(fmt.Sprint("Stack ", name, " to be ", reason), func() bool {
		var err error
		stack, err = c.yuba.Stacks("default").Get(c.Context(), name, metav1.GetOptions{})
		must(c, err)
		ready := meta.FindStatusCondition(stack.Status.Conditions, v1alpha1.ConditionReady)
		return ready != nil && ready.Reason == reason && ready.ObservedGeneration == stack.Generation
	})
	return stack
}

func (c *cluster) report(ctx context.Context, namespace, job string, report protocol.Report) error {
	encoded, err := protocol.Encode(report)
	if err != nil {
		return err
	}
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: protocol.ReportName(job)}}
	before := secret.DeepCopy()
	secret.Data = map[string][]byte{protocol.ReportKey: encoded}
	return c.api.Patch(ctx, secret, client.MergeFrom(before))
}

// complete ends a Job as a runner that applied its plan would.
func (c *cluster) complete(ctx context.Context, job *batchv1.Job) error {
	return c.endJob(ctx, job, appliedReport(job))
}

func appliedReport(job *batchv1.Job) protocol.Report {
	return protocol.Report{
		Pod: job.Name + "-simul", Applying: true, StateSaved: true, Finished: true,
		Plan:  &v1alpha1.Plan{Digest: "sha256:" + strings.Repeat("0", 64), Summary: "1 to add, 0 to change, 0 to destroy", Add: 1, HasChanges: true},
		State: &v1alpha1.StateRecord{Lineage: string(job.UID), Serial: 1, Resources: 1},
		// Spelt as the API server would not spell it.
		Outputs: protocol.Outputs{"greeting": {Value: []byte(`{"to": "<you>", "count": 1.0}`), Type: []byte(`"dynamic"`)}},
	}
}

func (c *cluster) endJob(ctx context.Context, job *batchv1.Job, report protocol.Report) error {
	if err := c.report(ctx, job.Namespace, job.Name, report); err != nil {
		return err
	}
	before, now := job.DeepCopy(), metav1.Now()
	job.Status = batchv1.JobStatus{StartTime: &now, CompletionTime: &now, Succeeded: 1, Conditions: []batchv1.JobCondition{
		{Type: batchv1.JobSuccessCriteriaMet, Status: corev1.ConditionTrue}, {Type: batchv1.JobComplete, Status: corev1.ConditionTrue},
	}}
	return c.api.Status().Patch(ctx, job, client.MergeFrom(before))
}

// completeJobs completes every Job as it appears, until the returned function is called.
func (c *cluster) completeJobs() (stop func()) {
	ctx, cancel := context.WithCancel(c.Context())
	var running sync.WaitGroup
	running.Go(func() {
		// The API server ends a watch now and then.
		for ctx.Err() == nil {
			jobs, err := c.api.Watch(ctx, &batchv1.JobList{}, &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
			if err != nil {
				time.Sleep(time.Second)
				continue
			}
			for event := range jobs.ResultChan() {
				if job, ok := event.Object.(*batchv1.Job); ok && event.Type == watch.Added && job.Status.Succeeded == 0 {
					running.Go(func() {
						if err := client.IgnoreNotFound(c.complete(ctx, job)); err != nil && ctx.Err() == nil {
							c.Error(err)
						}
					})
				}
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}
