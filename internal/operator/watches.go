package operator

import (
	"context"
	"errors"
	"net/http"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
)

// Indexes of the cache.
const (
	// byReference finds Stacks and Projects by the objects that they name.
	byReference = "reference"
	// byOwner finds Runs by their Stack, and Stacks by their Project.
	byOwner = "owner"
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// waker is an event source through which goroutines ask for a reconciliation.
type waker struct{ queue queue }

func (w *waker) Start(_ context.Context, q queue) error {
	w.queue = q
	return nil
}

func (w *waker) wake(name types.NamespacedName) { w.queue.Add(reconcile.Request{NamespacedName: name}) }

func watchStacks(ctx context.Context, mgr manager.Manager, shared *cluster) error {
	wakes := &waker{}
	stacks := &stackController{cluster: shared, slots: newSlots(shared.MaxConcurrentRuns, wakes.wake), commits: newPoller(shared.Env, wakes.wake)}
	stacks.metrics = newMetrics(shared.cached, stacks.slots)
	indexer := mgr.GetFieldIndexer()
	return errors.Join(
		indexer.IndexField(ctx, &v1alpha1.Stack{}, byReference, func(o client.Object) []string { return references(&o.(*v1alpha1.Stack).Spec) }),
		indexer.IndexField(ctx, &v1alpha1.Stack{}, byOwner, labelValue(v1alpha1.LabelProject)),
		indexer.IndexField(ctx, &v1alpha1.Run{}, byOwner, labelValue(v1alpha1.LabelStack)),
		builder.ControllerManagedBy(mgr).For(&v1alpha1.Stack{}).WithOptions(controllerOptions()).WatchesRawSource(wakes).
			Watches(&v1alpha1.Stack{}, handler.EnqueueRequestsFromMapFunc(stacks.neighbours), builder.WithPredicates(mattersToOthers())).
			Watches(&v1alpha1.Run{}, byLabel(v1alpha1.LabelStack)).
			WatchesMetadata(&batchv1.Job{}, byLabel(v1alpha1.LabelStack)).
			WatchesMetadata(&corev1.Pod{}, byLabel(v1alpha1.LabelStack)).
			WatchesMetadata(&corev1.Secret{}, byLabel(v1alpha1.LabelStack), builder.WithPredicates(onlyUpdates())).
			WatchesMetadata(&corev1.Secret{}, stacks.readersOf(kindSecret)).
			WatchesMetadata(&corev1.ConfigMap{}, stacks.readersOf(kindConfigMap)).
			Complete(stacks),
	)
}

func watchProjects(ctx context.Context, mgr manager.Manager, shared *cluster) error {
	wakes := &waker{}
	projects := &projectController{cluster: shared, commits: newPoller(shared.Env, wakes.wake)}
	projects.commits.forgets = true
	// A Project looks at all its Stacks each time, so their changes are taken a second's worth at once.
	later := func(stack client.Object, q queue) {
		for _, request := range named(stack, labelValue(v1alpha1.LabelProject)(stack)...) {
			q.AddAfter(request, time.Second)
		}
	}
	return errors.Join(
		watchPulls(mgr, shared, projects.commits),
		mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.Project{}, byReference, func(o client.Object) []string { return references(discoverySpec(o.(*v1alpha1.Project))) }),
		builder.ControllerManagedBy(mgr).For(&v1alpha1.Project{}).WithOptions(controllerOptions()).WatchesRawSource(wakes).
			Watches(&v1alpha1.Stack{}, handler.Funcs{
				CreateFunc: func(_ context.Context, e event.CreateEvent, q queue) { later(e.Object, q) },
				UpdateFunc: func(_ context.Context, e event.UpdateEvent, q queue) { later(e.ObjectNew, q) },
				DeleteFunc: func(_ context.Context, e event.DeleteEvent, q queue) { later(e.Object, q) },
			}).
			Watches(&v1alpha1.ProjectChange{}, byLabel(v1alpha1.LabelProject)).
			WatchesMetadata(&batchv1.Job{}, byLabel(v1alpha1.LabelProject)).
			WatchesMetadata(&corev1.Pod{}, byLabel(v1alpha1.LabelProject)).
			WatchesMetadata(&corev1.Secret{}, projects.readersOf(kindSecret)).
			WatchesMetadata(&corev1.ConfigMap{}, projects.readersOf(kindConfigMap)).
			Complete(projects),
	)
}

func labelValue(label string) client.IndexerFunc {
	return func(object client.Object) []string {
		if value := object.GetLabels()[label]; value != "" {
			return []string{value}
		}
		return nil
	}
}

func named(beside client.Object, names ...string) []reconcile.Request {
	requests := make([]reconcile.Request, len(names))
	for i, name := range names {
		requests[i].Namespace, requests[i].Name = beside.GetNamespace(), name
	}
	return requests
}

func byLabel(label string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(_ context.Context, object client.Object) []reconcile.Request {
		return named(object, labelValue(label)(object)...)
	})
}

func onlyUpdates() predicate.Predicate {
	return predicate.Funcs{CreateFunc: func(event.CreateEvent) bool { return false }, DeleteFunc: func(event.DeleteEvent) bool { return false }}
}

func mattersToOthers() predicate.Predicate {
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		before, after := e.ObjectOld.(*v1alpha1.Stack), e.ObjectNew.(*v1alpha1.Stack)
		return isReady(before) != isReady(after) || hasCurrentOutputs(before) != hasCurrentOutputs(after) || before.Generation != after.Generation ||
			isReady(after) && before.Status.CurrentRun != after.Status.CurrentRun
	}}
}

// stacksBy lists cached Stacks through an index. They are shared, and must not be changed.
func (c *cluster) stacksBy(ctx context.Context, namespace, index, value string) ([]v1alpha1.Stack, error) {
	var list v1alpha1.StackList
	err := c.cached.List(ctx, &list, client.InNamespace(namespace), client.MatchingFields{index: value}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

func (c *stackController) readers(ctx context.Context, kind string, object client.Object) []reconcile.Request {
	// Listing the cache fails only when the controller is stopping.
	stacks, _ := c.stacksBy(ctx, object.GetNamespace(), byReference, reference(kind, object.GetName()))
	var requests []reconcile.Request
	for i := range stacks {
		requests = append(requests, named(object, stacks[i].Name)...)
	}
	return requests
}

func (c *stackController) readersOf(kind string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		return c.readers(ctx, kind, object)
	})
}

// neighbours are a Stack's dependents, and those whose deletion may be waiting for it: its dependencies and the sources of its moves.
func (c *stackController) neighbours(ctx context.Context, object client.Object) []reconcile.Request {
	stack := object.(*v1alpha1.Stack)
	return append(c.readers(ctx, kindStack, object), named(object, append(decide.Dependencies(&stack.Spec), decide.FormerStacks(stack)...)...)...)
}

func (c *projectController) readersOf(kind string) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []reconcile.Request {
		var list v1alpha1.ProjectList
		_ = c.cached.List(ctx, &list, client.InNamespace(object.GetNamespace()), client.MatchingFields{byReference: reference(kind, object.GetName())})
		var requests []reconcile.Request
		for _, project := range list.Items {
			requests = append(requests, named(object, project.Name)...)
		}
		return requests
	})
}

func cacheIsSynced(informers cache.Informers) func(*http.Request) error {
	return func(request *http.Request) error {
		ctx, cancel := context.WithTimeout(request.Context(), time.Second)
		defer cancel()
		if !informers.WaitForCacheSync(ctx) {
			return errors.New("the cache is still filling")
		}
		return nil
	}
}
