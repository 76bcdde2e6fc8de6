package web

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/api/v1alpha1/client"
)

// index keeps a row for each Project, Stack and Change, from one watch that serves everybody.
// It is read with the server's own rights, so rows leave it only through visibleTo.
type index struct {
	mu      sync.Mutex
	sources []*source
	// versions counts the events in each namespace, and under "" in all. Any event closes moved.
	versions map[string]int
	moved    chan struct{}
}

// source is the watch of one resource, in one namespace or in all.
type source struct {
	*index
	resource, namespace string
	rows                map[string]*row
	loaded              bool
	failure             error
}

func watchCluster(ctx context.Context, yuba *client.Client, namespaces []string) *index {
	x := &index{versions: map[string]int{}, moved: make(chan struct{})}
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	// A watch that fails says so on the page.
	ctx = logr.NewContext(ctx, logr.Discard())
	for _, namespace := range slices.Compact(slices.Sorted(slices.Values(namespaces))) {
		follow(ctx, x.add(projects, namespace), yuba.Projects(namespace), &v1alpha1.Project{})
		follow(ctx, x.add(stacks, namespace), yuba.Stacks(namespace), &v1alpha1.Stack{})
		follow(ctx, x.add(changes, namespace), yuba.Changes(namespace), &v1alpha1.ProjectChange{})
	}
	return x
}

func (x *index) add(resource, namespace string) *source {
	x.sources = append(x.sources, &source{index: x, resource: resource, namespace: namespace, rows: map[string]*row{}})
	return x.sources[len(x.sources)-1]
}

type watchable[List runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (List, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// listFirst keeps a reflector from asking for a streamed list, which older versions of etcd cannot serve.
type listFirst struct{ *cache.ListWatch }

func (listFirst) IsWatchListSemanticsUnSupported() bool { return true }

func follow[List runtime.Object](ctx context.Context, s *source, api watchable[List], kind runtime.Object) {
	go cache.NewReflector(listFirst{&cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list, err := api.List(ctx, options)
			if err != nil {
				s.note(err)
			}
			return list, err
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := api.Watch(ctx, options)
			s.note(err)
			return events, err
		},
	}}, kind, s, 0).RunWithContext(ctx)
}

// change makes an edit, and wakes the pages of the namespaces that it returns.
func (x *index) change(edit func() (namespaces []string)) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, namespace := range append(edit(), "") {
		x.versions[namespace]++
	}
	close(x.moved)
	x.moved = make(chan struct{})
	return nil
}

func (s *source) note(failure error) {
	_ = s.change(func() []string {
		s.failure = failure
		return nil
	})
}

// Add, Update, Delete, Replace and Resync make a source a reflector's store.
func (s *source) Add(object any) error { return s.Update(object) }

func (s *source) Update(object any) error {
	r := rowOf(object)
	return s.change(func() []string {
		s.rows[r.Link()] = r
		return []string{r.Namespace}
	})
}

func (s *source) Delete(object any) error {
	r := rowOf(object)
	return s.change(func() []string {
		delete(s.rows, r.Link())
		return []string{r.Namespace}
	})
}

func (s *source) Replace(objects []any, _ string) error {
	rows := map[string]*row{}
	for _, object := range objects {
		r := rowOf(object)
		rows[r.Link()] = r
	}
	return s.change(func() (namespaces []string) {
		for _, either := range []map[string]*row{s.rows, rows} {
			for _, r := range either {
				namespaces = append(namespaces, r.Namespace)
			}
		}
		s.rows, s.loaded = rows, true
		return namespaces
	})
}

func (s *source) Resync() error { return nil }

// await returns when done, which is called with the lock held, is true, or when ctx ends.
func (x *index) await(ctx context.Context, done func() bool) {
	for ctx.Err() == nil {
		x.mu.Lock()
		isDone, moved := done(), x.moved
		x.mu.Unlock()
		if isDone {
			return
		}
		select {
		case <-moved:
		case <-ctx.Done():
		}
	}
}

func (x *index) awaitLoaded(ctx context.Context) {
	x.await(ctx, func() bool {
		return !slices.ContainsFunc(x.sources, func(s *source) bool { return !s.loaded && s.failure == nil })
	})
}

// A watcher returns a function that waits until a page may have changed since now.
type watcher func(namespace, name string) func(context.Context)

// watchNamespace is for a page that lists a namespace, or with "" all.
func (x *index) watchNamespace(namespace, _ string) func(context.Context) {
	x.mu.Lock()
	defer x.mu.Unlock()
	version := x.versions[namespace]
	return func(ctx context.Context) { x.await(ctx, func() bool { return x.versions[namespace] != version }) }
}

// watchObject is for a page that costs the cluster several requests, and so must not follow a busy namespace.
// It follows the object, and the Change that it waits with. Where no watch covers them, it waits for a while instead.
func (x *index) watchObject(resource string) watcher {
	return func(namespace, name string) func(context.Context) {
		x.mu.Lock()
		defer x.mu.Unlock()
		for _, s := range x.sources {
			if s.resource == resource && (s.namespace == "" || s.namespace == namespace) && s.trouble() == "" {
				link := linkTo(resource, namespace, name)
				before := x.withChange(link)
				return func(ctx context.Context) { x.await(ctx, func() bool { return x.withChange(link) != before }) }
			}
		}
		return func(ctx context.Context) { sleep(ctx, idlePause) }
	}
}

// withChange finds an object's row, and that of the Change that it waits with. It needs the lock.
func (x *index) withChange(link string) [2]*row {
	find := func(link string) (found *row) {
		for _, s := range x.sources {
			found = cmp.Or(found, s.rows[link])
		}
		return found
	}
	r := find(link)
	if r == nil || r.waitsWith() == "" {
		return [2]*row{r}
	}
	return [2]*row{r, find(linkTo(changes, r.Namespace, r.waitsWith()))}
}

// visibleTo returns the wanted rows that a person may list, by urgency, and what may be wrong with that list.
func (x *index) visibleTo(ctx context.Context, p *person, wanted func(*row) bool) (rows []*row, warnings []string, err error) {
	rights, troubles := map[right]bool{}, map[right]string{}
	x.mu.Lock()
	for _, s := range x.sources {
		for _, r := range s.rows {
			if wanted(r) {
				rows, rights[r.right()] = append(rows, r), true
			}
		}
		if needed, trouble := (right{"list", s.resource, s.namespace, ""}), s.trouble(); trouble != "" {
			troubles[needed], rights[needed] = trouble, true
		}
	}
	x.mu.Unlock()
	allowed, err := p.mayEach(ctx, rights)
	if err != nil {
		return nil, nil, err
	}
	for needed, trouble := range troubles {
		// A team's member must not learn the names of others' namespaces.
		if allowed[needed] || needed.namespace == "" || !p.SignedIn {
			warnings = append(warnings, trouble)
		}
	}
	slices.Sort(warnings)
	rows = slices.DeleteFunc(rows, func(r *row) bool { return !allowed[r.right()] })
	withinChanges(rows)
	slices.SortFunc(rows, byUrgency)
	return rows, slices.Compact(warnings), nil
}

func (s *source) trouble() string {
	switch {
	case apierrors.IsNotFound(s.failure):
		return "The operator is not installed in this cluster, or is older than this page. To install or upgrade it, run: yuba operator install"
	case s.failure != nil:
		return fmt.Sprintf("The list of %s may be out of date: %v", s.resource, s.failure)
	case !s.loaded:
		return fmt.Sprintf("The list of %s is still loading.", s.resource)
	}
	return ""
}
