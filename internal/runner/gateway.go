package runner

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/runner/gateway"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// servedState is a state's Secret as the kubernetes backend reaches it, with that backend's settings.
type servedState struct {
	*gateway.Gateway
	settings map[string]cty.Value
}

// gatewayPath is one that only this Run's pods know, in case a mesh forwards to loopback ports.
func (r *runner) gatewayPath() string {
	sum := sha256.Sum256(append([]byte("gateway"), r.request.Key...))
	return "/" + hex.EncodeToString(sum[:12])
}

func (r *runner) gatewayURL() string { return "http://" + r.StateAddress + r.gatewayPath() }

func (r *runner) listen() error {
	listener, err := net.Listen("tcp", r.StateAddress)
	if err != nil {
		return err
	}
	r.routes, r.served = http.NewServeMux(), map[protocol.StateSecret]*servedState{}
	server := &http.Server{Handler: r.routes, ReadHeaderTimeout: time.Minute}
	r.closers = append(r.closers, server)
	go func() { _ = server.Serve(listener) }()
	return nil
}

// serve opens a gateway to a state, unless there is one. The Stack's own comes first, since a saved plan records its address.
func (r *runner) serve(state protocol.StateSecret, readOnly bool) (*servedState, error) {
	if r.routes == nil {
		if err := r.listen(); err != nil {
			return nil, err
		}
	}
	if served := r.served[state]; served != nil {
		return served, nil
	}
	handler, err := gateway.New(r.Cluster, r.request.Namespace, state, readOnly)
	if err != nil {
		return nil, err
	}
	number := ""
	if len(r.served) > 0 {
		number = fmt.Sprint("-", len(r.served))
	}
	path, address, kubeconfig := r.gatewayPath()+number, r.gatewayURL()+number, filepath.Join(r.WorkDir, "state"+number+".kubeconfig")
	r.routes.Handle(path+"/", http.StripPrefix(path, handler))

	// Settings that are left out would come from the KUBE_ variables, which are meant for providers.
	text := cty.StringVal
	r.served[state] = &servedState{handler, map[string]cty.Value{
		"secret_suffix": text(state.Suffix), "namespace": text(r.request.Namespace), "host": text(address), "insecure": cty.False,
		"config_path": text(kubeconfig), "config_context": text("state"), "config_context_cluster": text("state"), "config_context_auth_info": text("state"),
	}}
	return r.served[state], os.WriteFile(kubeconfig, fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "users": [{"name": "state", "user": {}}],
"clusters": [{"name": "state", "cluster": {"server": %q}}], "contexts": [{"name": "state", "context": {"cluster": "state", "user": "state"}}]}`, address), 0o600)
}
