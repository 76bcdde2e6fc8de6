package web

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/api/v1alpha1/client"
	"github.com/yuba/yuba/internal/operator/manage"
)

// The resources, as RBAC and the page's links name them.
const (
	projects = "projects"
	stacks   = "stacks"
	changes  = "changes"
	runs     = "runs"
)

const (
	// apiLimit is the time that the cluster gets for one page or action, and apiCalls how much it is asked at once.
	apiLimit = 60 * time.Second
	apiCalls = 8
	// answerLifetime is how long the cluster's word on a right is reused.
	answerLifetime = 10 * time.Second
)

// A person reaches the cluster in their own name.
type person struct {
	Name     string
	Groups   []string
	SignedIn bool

	cluster *rest.Config
	yuba    *client.Client
	core    *kubernetes.Clientset
	manage  *manage.Client

	mu      sync.Mutex
	answers map[right]bool
	asked   time.Time
}

// A right is to one of yuba's resources. An empty namespace or name means all.
type right struct{ verb, resource, namespace, name string }

func newPerson(cluster *rest.Config) (p *person, err error) {
	p = &person{cluster: rest.CopyConfig(cluster), answers: map[right]bool{}}
	p.cluster.QPS = -1 // The API server is fair to each user by itself.
	if p.yuba, err = client.NewForConfig(p.cluster); err != nil {
		return nil, err
	}
	if p.core, err = kubernetes.NewForConfig(p.cluster); err != nil {
		return nil, err
	}
	p.manage, err = manage.New(p.cluster)
	return p, err
}

func (p *person) identify(ctx context.Context) error {
	review, err := p.core.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err == nil {
		p.Name = review.Status.UserInfo.Username
	}
	return err
}

func (p *person) may(ctx context.Context, wanted right) (bool, error) {
	p.mu.Lock()
	if time.Since(p.asked) > answerLifetime {
		p.answers, p.asked = map[right]bool{}, time.Now()
	}
	// An answer that comes late goes to the map that it was asked for, and so does not live longer.
	answers := p.answers
	allowed, known := answers[wanted]
	p.mu.Unlock()
	if known {
		return allowed, nil
	}
	review, err := p.core.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Group: v1alpha1.GroupVersion.Group, Verb: wanted.verb, Resource: wanted.resource, Namespace: wanted.namespace, Name: wanted.name,
		}},
	}, metav1.CreateOptions{})
	if err != nil {
		return false, err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	answers[wanted] = review.Status.Allowed
	return review.Status.Allowed, nil
}

// mayEach answers several questions at once. A right in all namespaces settles those about one.
func (p *person) mayEach(ctx context.Context, wanted map[right]bool) (map[right]bool, error) {
	var mu sync.Mutex
	allowed := map[right]bool{}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(apiCalls)
	for each := range wanted {
		group.Go(func() error {
			answer, err := p.may(ctx, right{each.verb, each.resource, "", each.name})
			if err == nil && !answer {
				answer, err = p.may(ctx, each)
			}
			mu.Lock()
			defer mu.Unlock()
			allowed[each] = answer
			return err
		})
	}
	return allowed, group.Wait()
}
