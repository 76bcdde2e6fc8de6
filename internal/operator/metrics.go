package operator

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/manage"
)

// metrics counts Runs as they end, and reads the rest when it is scraped.
type metrics struct {
	finished                          *prometheus.CounterVec
	duration                          *prometheus.HistogramVec
	active, queued, conditions, needs *prometheus.Desc
	cached                            client.Reader
	slots                             *slots
}

func newMetrics(cached client.Reader, slots *slots) *metrics {
	m := &metrics{
		finished: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "yuba_runs_total", Help: "Runs that have ended."}, []string{"operation", "phase", "reason"}),
		duration: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: "yuba_run_duration_seconds", Help: "Time from a Run's first Job to its end, with any wait for approval.",
			Buckets: prometheus.ExponentialBuckets(5, 3, 9),
		}, []string{"operation"}),
		active:     prometheus.NewDesc("yuba_runs_active", "Runs that have a Job under way.", nil, nil),
		queued:     prometheus.NewDesc("yuba_runs_queued", "Runs that wait for room under the cap.", nil, nil),
		conditions: prometheus.NewDesc("yuba_stacks", "Stacks by their conditions.", []string{"namespace", "condition", "status", "reason"}, nil),
		needs:      prometheus.NewDesc("yuba_needs", "Stacks and Projects that wait for a person.", []string{"kind", "namespace", "name", "need"}, nil),
		cached:     cached, slots: slots,
	}
	ctrlmetrics.Registry.MustRegister(m.finished, m.duration, m)
	return m
}

func (m *metrics) ended(run *v1alpha1.Run, reason string) {
	m.finished.WithLabelValues(string(run.Spec.Operation), string(run.Status.Phase), reason).Inc()
	if started := run.Status.StartedAt; started != nil {
		m.duration.WithLabelValues(string(run.Spec.Operation)).Observe(time.Since(started.Time).Seconds())
	}
}

func (m *metrics) Describe(to chan<- *prometheus.Desc) {
	to <- m.active
	to <- m.queued
	to <- m.conditions
	to <- m.needs
}

func (m *metrics) Collect(to chan<- prometheus.Metric) {
	active, queued := m.slots.counts()
	to <- prometheus.MustNewConstMetric(m.active, prometheus.GaugeValue, float64(active))
	to <- prometheus.MustNewConstMetric(m.queued, prometheus.GaugeValue, float64(queued))
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	var stacks v1alpha1.StackList
	var projects v1alpha1.ProjectList
	if m.cached.List(ctx, &stacks, client.UnsafeDisableDeepCopy) != nil || m.cached.List(ctx, &projects, client.UnsafeDisableDeepCopy) != nil {
		return // The cache is still filling.
	}
	need := func(item manage.Item, _ string) {
		if item.Need != "" {
			to <- prometheus.MustNewConstMetric(m.needs, prometheus.GaugeValue, 1, item.Kind, item.Namespace, item.Name, string(item.Need))
		}
	}
	for i := range projects.Items {
		need(projectNeed(&projects.Items[i]))
	}
	counts := map[[4]string]int{}
	for i := range stacks.Items {
		need(stackNeed(&stacks.Items[i]))
		for _, kind := range []string{v1alpha1.ConditionReady, v1alpha1.ConditionDrifted, v1alpha1.ConditionStateAtRisk} {
			if condition := meta.FindStatusCondition(stacks.Items[i].Status.Conditions, kind); condition != nil {
				counts[[4]string{stacks.Items[i].Namespace, kind, string(condition.Status), condition.Reason}]++
			}
		}
	}
	for labels, count := range counts {
		to <- prometheus.MustNewConstMetric(m.conditions, prometheus.GaugeValue, float64(count), labels[:]...)
	}
}
