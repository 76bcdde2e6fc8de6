package runner

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/yuba/yuba/internal/runner/protocol"
)

// renewInterval is well within the hour that is the shortest life that an API server gives tokens.
const renewInterval = 10 * time.Minute

// jobToken signs requests as the Job's own account.
type jobToken struct {
	current *atomic.Value
	next    http.RoundTripper
}

func (t jobToken) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.Header.Set("Authorization", fmt.Sprint("Bearer ", t.current.Load()))
	return t.next.RoundTrip(request)
}

// signIn makes r.Cluster act as the Job's own account, and keeps its token fresh until stop is called.
// The pod's account, which other Stacks may share, has none of the runner's rights.
func (r *runner) signIn() (stop func(), err error) {
	if r.request.Token == "" {
		return func() {}, nil // A controller that was older than this image started the Job.
	}
	var current atomic.Value
	current.Store(r.request.Token)
	r.Cluster = rest.AnonymousClientConfig(r.Cluster)
	r.Cluster.Wrap(func(next http.RoundTripper) http.RoundTripper { return jobToken{&current, next} })
	core, err := coreclient.NewForConfig(r.Cluster)
	if err != nil {
		return nil, err
	}
	// It outlives an interrupt, after which the state has yet to be saved.
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-time.After(renewInterval):
			}
			wanted := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(protocol.TokenLife.Seconds()))}}
			if given, err := core.ServiceAccounts(r.request.Namespace).CreateToken(ctx, protocol.AccountName(r.request.Job), wanted, metav1.CreateOptions{}); err == nil {
				current.Store(given.Status.Token)
			} else if ctx.Err() == nil {
				fmt.Fprintln(r.Log, "yuba: Cannot renew the Job's token, and will try again:", err)
			}
		}
	}()
	return stop, nil
}
