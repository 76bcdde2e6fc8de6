// Package operator keeps Stacks and Projects applied. It reads manifests and starts Jobs, and never
// evaluates users' code; package decide holds its decisions.
//
// Watches only say when to look. What a step depends on is read from the API server, so a stale
// cache or a restart cannot start anything twice.
package operator

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/go-logr/logr"
	authenticationv1 "k8s.io/api/authentication/v1"
	batchv1 "k8s.io/api/batch/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/proc"
)

// Options are the controller's settings.
type Options struct {
	// RunnerImage holds yuba, and TofuImage is the repository whose tags podTemplate.tofuVersion picks.
	RunnerImage, TofuImage string
	MaxConcurrentRuns      int
	// Namespaces limits the controller to these. None means all.
	Namespaces []string
	// LeaderNamespace holds the lease, and is empty for no leader election.
	LeaderNamespace string
	// The addresses are "0" for no server.
	MetricsAddress, HealthAddress, ForgeWebhookAddress string
	// MirrorURL is a network mirror of providers that runners install from, or empty.
	MirrorURL string
	// WebhookFile holds the address that is told when something needs a person, and PageURL is where the web page is. Both may be empty.
	WebhookFile, PageURL string
	// Env is the environment in which git looks for new commits.
	Env proc.Env
	Log io.Writer
}

const workers = 8

// cluster is what the two controllers share.
type cluster struct {
	Options
	// api reads and writes at the API server. cached may lag, and holds little of most objects.
	api    client.Client
	cached client.Reader
	events events.EventRecorder
}

// Scheme knows the types that the controller uses.
func Scheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(v1alpha1.AddToScheme(scheme), corev1.AddToScheme(scheme), batchv1.AddToScheme(scheme),
		rbacv1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), authenticationv1.AddToScheme(scheme))
}

// Run runs the controllers until ctx ends.
func Run(ctx context.Context, config *rest.Config, options Options) error {
	if options.MaxConcurrentRuns < 1 {
		return errors.New("--max-concurrent-runs must be at least 1")
	}
	if options.Env["GOGC"] == "" {
		// The heap is mostly the cache, and the default would let it double between collections.
		debug.SetGCPercent(40)
	}
	logger := logr.FromSlogHandler(slog.NewJSONHandler(options.Log, nil))
	log.SetLogger(logger)
	klog.SetLogger(logger)
	scheme, err := Scheme()
	if err != nil {
		return err
	}
	config = rest.CopyConfig(config)
	config.QPS = -1 // The server's own fairness rules hold instead.
	mgr, err := manager.New(config, manager.Options{
		Scheme: scheme, Cache: cacheOptions(options.Namespaces),
		Metrics: metricsserver.Options{BindAddress: options.MetricsAddress}, HealthProbeBindAddress: options.HealthAddress,
		LeaderElection: options.LeaderNamespace != "", LeaderElectionNamespace: options.LeaderNamespace,
		LeaderElectionID: "yuba-operator", LeaderElectionReleaseOnCancel: true,
		LeaseDuration: new(30 * time.Second), RenewDeadline: new(25 * time.Second),
	})
	if err != nil {
		return err
	}
	if _, err := mgr.GetRESTMapper().RESTMapping(v1alpha1.GroupVersion.WithKind("Stack").GroupKind()); meta.IsNoMatchError(err) {
		return errors.New("the cluster does not know yuba's resources. Run `yuba operator install`")
	} else if err != nil {
		return fmt.Errorf("reaching the cluster: %w", err)
	}
	api, err := client.New(config, client.Options{Scheme: scheme, Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return err
	}
	shared := &cluster{options, api, mgr.GetCache(), mgr.GetEventRecorder("yuba-operator")}
	err = errors.Join(watchStacks(ctx, mgr, shared), watchProjects(ctx, mgr, shared), watchPreviews(mgr, shared), watchNeeds(mgr, shared),
		mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("cache", cacheIsSynced(mgr.GetCache())))
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func cacheOptions(namespaces []string) cache.Options {
	ours := cache.ByObject{Label: labels.SelectorFromSet(labels.Set{labelManagedBy: managedBy})}
	options := cache.Options{
		DefaultTransform: slim,
		ByObject:         map[client.Object]cache.ByObject{&batchv1.Job{}: ours, &corev1.Pod{}: ours},
	}
	if len(namespaces) > 0 {
		options.DefaultNamespaces = map[string]cache.Config{}
		for _, namespace := range namespaces {
			options.DefaultNamespaces[namespace] = cache.Config{}
		}
	}
	return options
}

// slim drops what the cache is never asked for. Annotations can hold a whole Secret, as kubectl applied it.
func slim(item any) (any, error) {
	switch object := item.(type) {
	case *metav1.PartialObjectMetadata:
		object.Annotations, object.OwnerReferences = nil, nil
		if object.Labels[labelManagedBy] != managedBy {
			object.Labels = nil
		}
	case *v1alpha1.Stack:
		delete(object.Annotations, corev1.LastAppliedConfigAnnotation)
		object.Spec.Source.Inline, object.Status.Outputs = nil, nil
	case *v1alpha1.ProjectChange:
		object.Status.Stacks = nil
	case *v1alpha1.Run:
		object.Status.Plan, object.Status.Conditions, object.OwnerReferences = nil, nil, nil
	}
	if object, ok := item.(metav1.Object); ok {
		object.SetManagedFields(nil)
	}
	return item, nil
}

func controllerOptions() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		// With priorities, all that a restart finds would wait for as long as anything else keeps the workers busy.
		UsePriorityQueue: new(false),
		RateLimiter:      workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, time.Minute),
	}
}
