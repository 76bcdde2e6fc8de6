package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/yuba/yuba/internal/runner/protocol"
)

const (
	// An outage of the API server must not cost a result, let alone a state.
	outageLimit = 10 * time.Minute
	// A new Role takes a moment to reach every API server.
	refusalLimit = 30 * time.Second
)

var (
	errCancelled = errors.New("the controller has cancelled this Job")
	errClaimed   = errors.New("another pod has claimed this Job")
	errTooLarge  = errors.New("the outputs take more than a Secret can hold. Return less from the module")
)

// api is the little that a runner may do in the cluster.
type api struct {
	request    *protocol.Request
	secrets    coreclient.SecretInterface
	configMaps coreclient.ConfigMapsGetter
	leases     coordinationclient.LeaseInterface
}

func newAPI(cluster *rest.Config, request *protocol.Request) (*api, error) {
	cluster = rest.CopyConfig(cluster)
	cluster.Timeout, cluster.QPS = time.Minute, -1
	core, err := coreclient.NewForConfig(cluster)
	if err != nil {
		return nil, err
	}
	coordination, err := coordinationclient.NewForConfig(cluster)
	if err != nil {
		return nil, err
	}
	return &api{request, core.Secrets(request.Namespace), core, coordination.Leases(request.Namespace)}, nil
}

func persist(ctx context.Context, attempt func() error) error {
	for start, pause := time.Now(), 100*time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		err, limit := attempt(), outageLimit
		if apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) {
			limit = refusalLimit
		}
		hopeless := apierrors.IsNotFound(err) || apierrors.IsInvalid(err) ||
			slices.ContainsFunc([]error{errCancelled, errClaimed, protocol.ErrTooLarge, protocol.ErrAltered}, func(final error) bool { return errors.Is(err, final) })
		if err == nil || hopeless || time.Since(start) > limit {
			return err
		}
		select {
		case <-ctx.Done():
			return err
		case <-time.After(pause):
		}
	}
}

// send writes the report. With unlessCancelled, success is the permission to go on.
func (a *api) send(ctx context.Context, report *protocol.Report, unlessCancelled bool) error {
	encoded, err := protocol.Encode(report)
	if err != nil {
		return err
	}
	if len(encoded) > protocol.PartSize && report.Outputs != nil {
		report.Outputs, report.Error = nil, errTooLarge.Error()
		return errors.Join(errTooLarge, a.send(ctx, report, unlessCancelled))
	}
	return persist(ctx, func() error {
		secret, err := a.secrets.Get(ctx, protocol.ReportName(a.request.Job), metav1.GetOptions{})
		if err != nil {
			return err
		}
		var earlier protocol.Report
		if protocol.Decode(secret.Data[protocol.ReportKey], &earlier) == nil && earlier.Pod != report.Pod {
			return errClaimed
		}
		if secret.Data[protocol.CancelKey] != nil && unlessCancelled {
			return errCancelled
		}
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[protocol.ReportKey] = encoded
		_, err = a.secrets.Update(ctx, secret, metav1.UpdateOptions{})
		return err
	})
}

func (a *api) parts(kind string) protocol.Parts {
	return protocol.Parts{Namespace: a.request.Namespace, Run: a.request.Run, Kind: kind, Key: a.request.Key, Owner: a.request.PartsOwner}
}

func (a *api) store(ctx context.Context, kind string, data []byte) error {
	if err := persist(ctx, func() error { return a.parts(kind).Store(ctx, a.configMaps, data) }); err != nil {
		return fmt.Errorf("storing the %s: %w", kind, err)
	}
	return nil
}

func (a *api) load(ctx context.Context, kind string) (data []byte, err error) {
	err = persist(ctx, func() (err error) {
		data, err = a.parts(kind).Load(ctx, a.configMaps)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read the %s: %w", kind, err)
	}
	return data, nil
}
