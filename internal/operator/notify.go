package operator

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/operator/manage"
)

// annotationNotified holds the last need that the webhook took, so that neither a retry nor a restart repeats it.
const annotationNotified = "yuba.dev/notified"

// notifier tells a webhook when an object of one kind comes to need a person.
type notifier[T client.Object] struct {
	*cluster
	empty func() T
	// describe gives an object's standing, and what tells one such need from the next.
	describe func(T) (item manage.Item, occasion string)
}

func watchNeeds(mgr manager.Manager, shared *cluster) error {
	if shared.WebhookFile == "" {
		return nil
	}
	return errors.Join(
		notifier[*v1alpha1.Stack]{shared, func() *v1alpha1.Stack { return &v1alpha1.Stack{} }, stackNeed}.watch(mgr, "notify-stack"),
		notifier[*v1alpha1.Project]{shared, func() *v1alpha1.Project { return &v1alpha1.Project{} }, projectNeed}.watch(mgr, "notify-project"),
	)
}

func stackNeed(stack *v1alpha1.Stack) (manage.Item, string) {
	item := manage.OfStack(stack)
	if item.Need == manage.NeedApproval {
		return item, stack.Status.CurrentRun
	}
	return item, ""
}

func projectNeed(project *v1alpha1.Project) (manage.Item, string) {
	item := manage.OfProject(project)
	if item.Need == manage.NeedApproval {
		return item, project.Status.CurrentChange
	}
	return item, project.Status.Revision
}

func (n notifier[T]) watch(mgr manager.Manager, name string) error {
	// One message at a time, since receivers limit their rate.
	retries := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](time.Second, 10*time.Minute)
	return builder.ControllerManagedBy(mgr).Named(name).For(n.empty()).WithOptions(controller.Options{RateLimiter: retries}).Complete(n)
}

// due gives the annotation that an object should have.
func (n notifier[T]) due(object T) (manage.Item, string) {
	item, occasion := n.describe(object)
	switch {
	case item.Need != "":
		return item, strings.TrimSpace(string(item.Need) + " " + occasion)
	case item.Ready:
		return item, ""
	}
	// A failure that is being tried again is not over.
	return item, object.GetAnnotations()[annotationNotified]
}

func (n notifier[T]) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	// The kubelet brings the file up to date when its Secret is made or changed.
	address, err := os.ReadFile(n.WebhookFile)
	if errors.Is(err, fs.ErrNotExist) {
		return reconcile.Result{}, nil
	} else if err != nil {
		return reconcile.Result{}, err
	}
	var object T
	var item manage.Item
	var due string
	// The cache spares most reads, but may not yet show the last message.
	for _, reader := range []client.Reader{n.cached, n.api} {
		object = n.empty()
		if err := reader.Get(ctx, request.NamespacedName, object); err != nil {
			return reconcile.Result{}, client.IgnoreNotFound(err)
		}
		if item, due = n.due(object); due == object.GetAnnotations()[annotationNotified] {
			return reconcile.Result{}, nil
		}
	}
	var value any
	if due != "" {
		if err := post(ctx, strings.TrimSpace(string(fsutil.TrimBOM(address))), message(item, n.PageURL)); err != nil {
			return reconcile.Result{}, err
		}
		value = due
	}
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": map[string]any{annotationNotified: value}}})
	return reconcile.Result{}, client.IgnoreNotFound(n.api.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch)))
}

var headlines = map[manage.Need]string{
	manage.NeedApproval: "awaits approval", manage.NeedFailure: "has failed", manage.NeedDrift: "has drifted",
	manage.NeedStateAtRisk: "may lack what an apply did", manage.NeedVanished: "is no longer in git",
}

// message is what Slack, Mattermost and their like take. Other receivers have the fields.
func message(item manage.Item, page string) []byte {
	// What a pod wrote stays in a code block, where it can neither mention people nor make links.
	quoted := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "```", "'''").Replace(clip(item.Message, 2000))
	text := fmt.Sprintf("%s %s/%s %s\n```\n%s\n```", item.Kind, item.Namespace, item.Name, headlines[item.Need], quoted)
	if page != "" {
		page = fmt.Sprintf("%s/%ss/%s/%s", strings.TrimSuffix(page, "/"), strings.ToLower(item.Kind), item.Namespace, item.Name)
		text += "\n" + page
	}
	body, _ := json.Marshal(struct {
		FormatVersion int         `json:"format_version"`
		Text          string      `json:"text"`
		Item          manage.Item `json:"yuba"`
	}{1, text, item})
	return body
}

func post(ctx context.Context, address string, body []byte) error {
	ctx, cancel := context.WithTimeout(ctx, 20*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil {
		return errors.New("the webhook's address is not a URL")
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if failure, ok := errors.AsType[*url.Error](err); ok {
		// The address is the credential, so it stays out of the log.
		return fmt.Errorf("reaching the webhook: %w", failure.Err)
	} else if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return fmt.Errorf("the webhook answered %s", response.Status)
	}
	return nil
}
