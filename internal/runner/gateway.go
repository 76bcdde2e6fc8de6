package runner

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/yuba/yuba/internal/runner/gateway"
)

// gatewayURL has a path that only this Run's pods know, in case a mesh forwards to loopback ports.
func (r *runner) gatewayURL() string {
	sum := sha256.Sum256(append([]byte("gateway"), r.request.Key...))
	return "http://" + r.StateAddress + "/" + hex.EncodeToString(sum[:12])
}

// openGateway serves the state's Secret to the kubernetes backend, and returns that backend's settings.
func (r *runner) openGateway() (_ map[string]any, err error) {
	state, namespace := r.request.Inputs.StateSecret, r.request.Namespace
	if r.gateway, err = gateway.New(r.Cluster, namespace, *state, r.request.Preview != nil); err != nil {
		return nil, err
	}
	listener, err := net.Listen("tcp", r.StateAddress)
	if err != nil {
		return nil, err
	}
	address := r.gatewayURL()
	server := &http.Server{Handler: http.StripPrefix(address[strings.LastIndex(address, "/"):], r.gateway), ReadHeaderTimeout: time.Minute}
	r.closers = append(r.closers, server)
	go func() { _ = server.Serve(listener) }()

	// Settings that are left out would come from the KUBE_ variables, which are meant for providers.
	kubeconfig := filepath.Join(r.WorkDir, "state.kubeconfig")
	settings := map[string]any{
		"secret_suffix": state.Suffix, "namespace": namespace, "host": address, "insecure": false,
		"config_path": kubeconfig, "config_context": "state", "config_context_cluster": "state", "config_context_auth_info": "state",
	}
	return settings, os.WriteFile(kubeconfig, fmt.Appendf(nil, `{"apiVersion": "v1", "kind": "Config", "users": [{"name": "state", "user": {}}],
"clusters": [{"name": "state", "cluster": {"server": %q}}], "contexts": [{"name": "state", "context": {"cluster": "state", "user": "state"}}]}`, address), 0o600)
}
