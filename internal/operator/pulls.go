package operator

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/forge"
	forgeclient "github.com/yuba/yuba/internal/forge/client"
	"github.com/yuba/yuba/internal/operator/pulls"
	"github.com/yuba/yuba/internal/runner/protocol"
)

const (
	// signalGap is the least time between polls that webhooks ask for.
	signalGap   = 3 * time.Second
	syncTimeout = 5 * time.Minute
)

// pullsController gives each Project that has spec.pullRequests a pulls.Tracker. It is the only holder of forges' tokens.
type pullsController struct {
	*cluster
	commits *poller
	// trackings are by Project, and limits by forge and account.
	trackings, limits sync.Map
}

// tracking is what the controller keeps of one Project between passes.
type tracking struct {
	pulls.Tracker
	config forgeclient.Config
	stored *corev1.Secret
	// polled is when the forge was last asked, and signal the annotation's value then.
	polled time.Time
	signal string
}

func watchPulls(mgr manager.Manager, shared *cluster, commits *poller) error {
	projectNews := predicate.Or[client.Object](predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}, predicate.Funcs{
		UpdateFunc: func(e event.UpdateEvent) bool {
			return settledAt(e.ObjectOld.(*v1alpha1.Project)) != settledAt(e.ObjectNew.(*v1alpha1.Project))
		},
	})
	phaseNews := predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return e.ObjectOld.(*v1alpha1.ProjectChange).Status.Phase != e.ObjectNew.(*v1alpha1.ProjectChange).Status.Phase
	}}
	return errors.Join(
		serveForgeWebhooks(mgr, shared),
		builder.ControllerManagedBy(mgr).Named("pulls").For(&v1alpha1.Project{}, builder.WithPredicates(projectNews)).WithOptions(controllerOptions()).
			Watches(&v1alpha1.ProjectChange{}, byLabel(v1alpha1.LabelProject), builder.WithPredicates(phaseNews)).
			Complete(&pullsController{cluster: shared, commits: commits}),
	)
}

// settledAt is the commit at which all of a Project is applied, or "".
func settledAt(project *v1alpha1.Project) string {
	if meta.IsStatusConditionTrue(project.Status.Conditions, v1alpha1.ConditionReady) {
		return project.Status.Revision
	}
	return ""
}

func (c *cluster) pullsScope(namespace, name string) scope {
	return scope{c, namespace, v1alpha1.LabelProject, name, "yuba-pulls-"}
}

func (c *pullsController) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	var next alarm
	s, project := c.pullsScope(request.Namespace, request.Name), &v1alpha1.Project{}
	_, tracked := c.trackings.Load(request.NamespacedName)
	if c.cached.Get(ctx, request.NamespacedName, project) == nil && !tracked && project.Spec.PullRequests == nil &&
		meta.FindStatusCondition(project.Status.Conditions, v1alpha1.ConditionPullRequestsReady) == nil {
		return next.result(nil)
	}
	project = &v1alpha1.Project{}
	exists, err := s.get(ctx, s.name, project)
	switch {
	case err != nil:
		return next.result(err)
	case !exists:
		c.trackings.Delete(request.NamespacedName)
		return next.result(nil)
	case project.Spec.PullRequests == nil || project.DeletionTimestamp != nil:
		if err = (projectChanges{s, project}).deletePreviews(ctx); err == nil {
			err = errors.Join(s.discard(ctx, s.ownName(), &corev1.Secret{}), s.showPulls(ctx, project, nil))
		}
		if err == nil {
			c.trackings.Delete(request.NamespacedName)
		}
		return next.result(err)
	}
	interval := defaultPollInterval
	if given := cmp.Or(project.Spec.PullRequests.Interval, project.Spec.Source.Git.Interval); given != nil {
		interval = given.Duration
	}
	next.within(interval)
	current, err := triage(c.sync(ctx, s, project, interval, &next))
	if current != nil {
		err = errors.Join(err, s.showPulls(ctx, project, current))
	}
	return next.result(err)
}

func (c *pullsController) sync(ctx context.Context, s scope, project *v1alpha1.Project, interval time.Duration, next *alarm) (*standing, error) {
	if project.Spec.Suspend {
		return waiting(v1alpha1.ReasonSuspended, "spec.suspend holds back pull requests too"), nil
	}
	t, err := c.tracking(ctx, s, project)
	if err != nil {
		return nil, err
	}
	signal, due := project.Annotations[v1alpha1.AnnotationPoll], interval
	if signal != t.signal {
		due = min(interval, signalGap)
	}
	poll := time.Since(t.polled) >= due
	if poll {
		t.polled, t.signal, due = time.Now(), signal, interval
	}
	next.within(max(time.Until(t.polled.Add(due)), time.Millisecond))

	before, _ := t.Seen()
	limited, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	t.Cluster = projectChanges{s, project}
	problem := t.Sync(limited, project, poll)
	branch, open := t.Seen()
	if branch.Commit != before.Commit && branch.Commit != project.Status.Revision {
		c.commits.refresh(client.ObjectKeyFromObject(project))
	}
	if err := t.save(ctx, s, project); err != nil {
		return nil, err
	}
	if limit, ok := errors.AsType[*forge.Limited](problem); ok {
		return waiting(v1alpha1.ReasonRateLimited, "Some pull requests wait: %v", limit), nil
	} else if problem != nil {
		return waiting(v1alpha1.ReasonForgeFailed, "%s: %v", t.config.Repository, problem), nil
	}
	return &standing{ready: true, reason: v1alpha1.ReasonPolled, message: fmt.Sprintf("Open into %s of %s: %d", branch.Name, t.config.Repository, open)}, nil
}

// tracking gives the Project's, and starts it afresh when the forge's settings or token have changed.
func (c *pullsController) tracking(ctx context.Context, s scope, project *v1alpha1.Project) (*tracking, error) {
	config, err := s.forgeConfig(ctx, project)
	if err != nil {
		return nil, err
	}
	account := cmp.Or(config.Token, config.AppID+config.AppKey+strings.Split(config.Repository, "/")[0])
	limits, _ := c.limits.LoadOrStore(sha256.Sum256([]byte(config.URL+" "+account)), forgeclient.NewLimits(config.Kind, time.Now))
	config.Limits = limits.(*forgeclient.Limits)
	key, ref := client.ObjectKeyFromObject(project), project.Spec.Source.Git.Ref
	of := fmt.Sprint(project.UID, " ", config.Location, " ", ref, " ", pulls.Name(project))
	if known, ok := c.trackings.Load(key); ok && known.(*tracking).config == config && known.(*tracking).Memory.Of == of {
		return known.(*tracking), nil
	}
	t := &tracking{Tracker: pulls.Tracker{WebURL: strings.TrimSuffix(c.PageURL, "/"), Now: time.Now}, config: config}
	if t.Forge, err = forgeclient.New(config); err != nil {
		return nil, stalled(v1alpha1.ReasonInvalidSpec, "%v", err)
	}
	if err := t.load(ctx, s, of); err != nil {
		return nil, err
	}
	c.trackings.Store(key, t)
	return t, nil
}

func (s scope) forgeConfig(ctx context.Context, project *v1alpha1.Project) (config forgeclient.Config, err error) {
	settings, git := project.Spec.PullRequests, project.Spec.Source.Git
	if git.Commit != "" {
		return config, stalled(v1alpha1.ReasonInvalidSpec, "spec.source.git.commit pins the Project, so no merge would be applied. Remove it, or spec.pullRequests")
	}
	if config.Location, err = forge.Locate(forge.Kind(settings.Forge), settings.URL, settings.Repository, git.URL); err != nil {
		return config, stalled(v1alpha1.ReasonInvalidSpec, "%v", err)
	}
	r := s.newReader(ctx)
	config.Token = strings.TrimSpace(r.key(kindSecret, settings.TokenSecretRef))
	if app := settings.GitHubApp; app != nil {
		config.AppID, config.AppKey = fmt.Sprint(app.ID), r.key(kindSecret, &app.PrivateKeySecretRef)
	} else if ref := settings.TokenSecretRef; config.Token == "" || strings.ContainsFunc(config.Token, func(c rune) bool { return c <= ' ' || c > '~' }) {
		r.fail(stalled(v1alpha1.ReasonInvalidSpec, "Key %s of Secret %s must hold the forge's token and nothing else", ref.Key, ref.Name))
	}
	site, _ := url.Parse(config.URL) // Locate has parsed it.
	if i := slices.IndexFunc(project.Spec.GitCredentials, func(c v1alpha1.GitCredential) bool { return string(c.Host) == site.Hostname() && c.HTTPS != nil }); i >= 0 {
		config.Authority = r.key(kindSecret, project.Spec.GitCredentials[i].HTTPS.CertificateAuthority)
	}
	return config, r.err
}

// newReader reads single objects and keys, where resolve reads all that a spec names.
func (s scope) newReader(ctx context.Context) *resolver {
	return &resolver{scope: s, ctx: ctx, resolved: resolved{objects: map[string]data{}}}
}

// load reads the memory. One that is of another repository, branch or name is dropped.
func (t *tracking) load(ctx context.Context, s scope, of string) error {
	t.stored, t.Memory = &corev1.Secret{}, &pulls.Memory{}
	exists, err := s.get(ctx, s.ownName(), t.stored)
	if exists {
		if err := s.decodeMemory(t.stored, t.Memory); err != nil {
			return err
		}
	}
	if t.Memory.Of != of {
		t.Memory = pulls.NewMemory(of)
	}
	return err
}

func (t *tracking) save(ctx context.Context, s scope, project *v1alpha1.Project) error {
	encoded, err := protocol.Encode(t.Memory)
	if err != nil || bytes.Equal(encoded, t.stored.Data[memoryKey]) {
		return err
	}
	// The controller is the only writer, so the update names no version.
	secret := &corev1.Secret{ObjectMeta: s.meta(s.ownName()), Data: data{memoryKey: encoded}}
	secret.OwnerReferences = ownerReference("Project", project)
	if err = s.api.Update(ctx, secret); apierrors.IsNotFound(err) {
		err = s.api.Create(ctx, secret)
	}
	if err == nil {
		t.stored = secret
	}
	return err
}

// showPulls sets the Project's condition for pull requests, or with nil removes it. The rest of the status is another controller's.
func (s scope) showPulls(ctx context.Context, project *v1alpha1.Project, current *standing) error {
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		before, isNews := project.Status.DeepCopy(), false
		if current == nil {
			meta.RemoveStatusCondition(&project.Status.Conditions, v1alpha1.ConditionPullRequestsReady)
		} else {
			isNews = setCondition(&project.Status.Conditions, project, v1alpha1.ConditionPullRequestsReady, current.ready, current.reason, current.message)
		}
		if equality.Semantic.DeepEqual(before, &project.Status) {
			return nil
		}
		err := s.api.Status().Update(ctx, project)
		if err == nil && isNews && !current.ready {
			s.events.Eventf(project, nil, corev1.EventTypeWarning, current.reason, "Poll", "%s", clip(current.message, 1000))
		} else if apierrors.IsConflict(err) {
			project = &v1alpha1.Project{}
			return cmp.Or(s.api.Get(ctx, client.ObjectKey{Namespace: s.namespace, Name: s.name}, project), err)
		}
		return err
	}))
}
