// Package gateway stands between tofu's kubernetes backend and the API server.
//
// That backend lists Secrets by label, and the right to do so is the right to read every Secret in the
// namespace. It also fails on a state that one Secret cannot hold, and Terraform's then writes several, one
// by one. The gateway shows it one Secret of any size, which is only ever replaced by a whole state.
package gateway

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/yuba/yuba/internal/runner/protocol"
)

// Gateway serves one state and its lock.
type Gateway struct {
	http.Handler
	store    store
	state    protocol.StateSecret
	readOnly bool

	mu sync.Mutex
	// pending is the start of a state that is being written in chunks, and chunks counts them.
	pending *corev1.Secret
	chunks  int
	size    int
	lease   []byte
	leaseAs string
}

// New makes the gateway to a state. One that is read-only takes no lock and no state, and shows an absent state as empty.
func New(cluster *rest.Config, namespace string, state protocol.StateSecret, readOnly bool) (*Gateway, error) {
	cluster = rest.CopyConfig(cluster)
	cluster.QPS = -1
	core, err := coreclient.NewForConfig(cluster)
	if err != nil {
		return nil, err
	}
	server, _, err := rest.DefaultServerUrlFor(cluster)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(cluster)
	if err != nil {
		return nil, err
	}
	g := &Gateway{store: store{core, namespace, state.Name()}, state: state, readOnly: readOnly}
	var lease http.Handler = &httputil.ReverseProxy{Transport: transport, Rewrite: func(request *httputil.ProxyRequest) {
		request.SetURL(server)
		request.Out.Header.Del("Authorization")
	}}
	if readOnly {
		lease = http.HandlerFunc(g.privateLease)
	}
	routes, secrets := http.NewServeMux(), "/api/v1/namespaces/"+namespace+"/secrets"
	routes.Handle("/apis/coordination.k8s.io/v1/namespaces/"+namespace+"/leases/", lease)
	routes.Handle("GET "+secrets, g.answer(g.list))
	routes.Handle(secrets+"/{name}", g.answer(g.secret))
	g.Handler = routes
	return g, nil
}

// Size is the compressed size of the state that was read last.
func (g *Gateway) Size() int {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.size
}

func (g *Gateway) answer(handle func(*http.Request) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		g.mu.Lock()
		defer g.mu.Unlock()
		// A write that has begun is finished, even if tofu is gone.
		body, err := handle(request.WithContext(context.WithoutCancel(request.Context())))
		w.Header().Set("Content-Type", "application/json")
		if err != nil {
			// Never "not found", which the backend would take for an empty state.
			body = metav1.Status{
				TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"}, Status: metav1.StatusFailure,
				Reason: metav1.StatusReasonBadRequest, Code: http.StatusBadRequest, Message: err.Error(),
			}
			w.WriteHeader(http.StatusBadRequest)
		}
		_ = json.NewEncoder(w).Encode(body) // Tofu reports an answer that it did not get.
	}
}

func (g *Gateway) blank(name string) *corev1.Secret {
	return &corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: g.store.namespace, Name: name, Labels: g.state.Labels()},
	}
}

func (g *Gateway) read(ctx context.Context) (*corev1.Secret, error) {
	secret := g.blank(g.state.Name())
	packed, version, err := g.store.read(ctx)
	if g.readOnly && apierrors.IsNotFound(err) {
		err = nil
	}
	if len(packed) == 0 && g.readOnly {
		// The backend writes an empty state where it finds none.
		packed = protocol.Gzip([]byte(`{"version": 4, "terraform_version": "1.0.0", "serial": 0, "lineage": "", "outputs": {}, "resources": []}`))
	}
	if secret.ResourceVersion, g.size = version, len(packed); len(packed) > 0 {
		secret.Data = map[string][]byte{stateKey: packed}
	}
	return secret, err
}

func (g *Gateway) list(request *http.Request) (any, error) {
	secret, err := g.read(request.Context())
	return corev1.SecretList{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "SecretList"}, Items: []corev1.Secret{*secret}}, err
}

func (g *Gateway) secret(request *http.Request) (any, error) {
	name, chunk := request.PathValue("name"), 0
	if name != g.state.Name() {
		number, isChunk := strings.CutPrefix(name, g.state.Name()+"-part-")
		if chunk, _ = strconv.Atoi(number); !isChunk || chunk < 1 {
			return nil, fmt.Errorf("a runner may use only the Secret %s, not %s", g.state.Name(), name)
		}
	}
	switch {
	case request.Method == http.MethodGet && chunk == 0:
		return g.read(request.Context())
	case request.Method == http.MethodPut:
		return g.blank(name), g.write(request, chunk)
	case chunk > 0:
		return g.blank(name), nil
	}
	return nil, fmt.Errorf("a runner may not delete the Secret %s", name)
}

// write takes one chunk, and stores the state once it is whole.
func (g *Gateway) write(request *http.Request, chunk int) error {
	var given corev1.Secret
	switch err := json.NewDecoder(request.Body).Decode(&given); {
	case err != nil:
		return err
	case g.readOnly:
		return errors.New("this Job only plans, and may not write the state")
	case chunk == 0:
		g.pending, g.chunks = &given, 1
	case g.pending == nil || chunk != g.chunks:
		return fmt.Errorf("part %d of the state came out of order", chunk)
	default:
		g.pending.Data[stateKey] = append(g.pending.Data[stateKey], given.Data[stateKey]...)
		g.chunks++
	}
	packed, version := g.pending.Data[stateKey], g.pending.ResourceVersion
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err == nil {
		_, err = io.Copy(io.Discard, reader)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) && len(given.Data[stateKey]) == corev1.MaxSecretSize {
		return nil // The next chunk follows.
	}
	if g.pending = nil; err != nil {
		return fmt.Errorf("the state is not whole, and was not stored: %w", err)
	}
	return g.store.write(request.Context(), packed, version)
}

// privateLease is a lock that holds up nobody else. It gives back what it was given last.
func (g *Gateway) privateLease(w http.ResponseWriter, request *http.Request) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if request.Method == http.MethodPut {
		g.lease, _ = io.ReadAll(request.Body) // Tofu reports a lease that it cannot read.
		g.leaseAs = request.Header.Get("Content-Type")
	}
	if g.lease == nil {
		g.lease = fmt.Appendf(nil, `{"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": %q}}`, g.state.LeaseName())
	}
	w.Header().Set("Content-Type", cmp.Or(g.leaseAs, "application/json"))
	_, _ = w.Write(g.lease)
}
