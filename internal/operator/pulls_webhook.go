package operator

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/forge"
)

// maxWebhook is the largest that GitHub sends.
const maxWebhook = 25 << 20

// forgeWebhooks takes forges' signals to poll now. It passes them on in an annotation, so any replica can take them.
type forgeWebhooks struct {
	*cluster
	// limit keeps strangers from loading the API server. A signal that it drops is made up for by the next poll.
	limit *rate.Limiter
}

func serveForgeWebhooks(mgr manager.Manager, shared *cluster) error {
	if address := shared.ForgeWebhookAddress; address == "" || address == "0" {
		return nil
	}
	mux := http.NewServeMux()
	mux.Handle("POST /hooks/{namespace}/{project}", forgeWebhooks{shared, rate.NewLimiter(10, 50)})
	server := &http.Server{Addr: shared.ForgeWebhookAddress, Handler: mux, ReadTimeout: 30 * time.Second, MaxHeaderBytes: 64 << 10}
	return mgr.Add(&manager.Server{Name: "forge webhooks", Server: server, ShutdownTimeout: new(time.Second)})
}

func (w forgeWebhooks) ServeHTTP(response http.ResponseWriter, request *http.Request) {
	if !w.limit.Allow() {
		http.Error(response, "Too many webhooks. The next poll makes up for this one.", http.StatusTooManyRequests)
		return
	}
	ctx, project := request.Context(), &v1alpha1.Project{}
	secret := w.secret(ctx, client.ObjectKey{Namespace: request.PathValue("namespace"), Name: request.PathValue("project")}, project)
	// One answer for all, so that it tells a stranger nothing of the cluster.
	if secret == "" || !forge.Signed(forge.Kind(project.Spec.PullRequests.Forge), secret, request.Header, http.MaxBytesReader(response, request.Body, maxWebhook)) {
		http.Error(response, "Refused. The Project must exist, its pullRequests.webhookSecretRef must name a secret that is not empty, and the webhook must be signed with that.", http.StatusForbidden)
		return
	}
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: %q}}}`, v1alpha1.AnnotationPoll, time.Now().UTC().Format(time.RFC3339Nano))
	if err := w.api.Patch(ctx, project, client.RawPatch(types.MergePatchType, patch)); err != nil {
		http.Error(response, "The cluster did not take the signal. The next poll makes up for it.", http.StatusServiceUnavailable)
		return
	}
	response.WriteHeader(http.StatusAccepted)
}

// secret is empty if anything is missing.
func (w forgeWebhooks) secret(ctx context.Context, key client.ObjectKey, project *v1alpha1.Project) string {
	if w.cached.Get(ctx, key, project) != nil || project.Spec.PullRequests == nil {
		return ""
	}
	return strings.TrimSpace(w.pullsScope(key.Namespace, key.Name).newReader(ctx).key(kindSecret, project.Spec.PullRequests.WebhookSecretRef))
}
