package testenv

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"path/filepath"
	"testing"

	"github.com/yuba/yuba/internal/proc"
)

const apiServerFiles = `-- tokens.csv --
%[1]s,admin,admin,system:masters
-- kubeconfig --
apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://%[2]s", certificate-authority: "%[3]s/certs/apiserver.crt"}}]
users: [{name: test, user: {token: "%[1]s"}}]
contexts: [{name: test, context: {cluster: test, user: test}}]
-- accounts.key --
%[4]s`

// APIServer starts etcd and kube-apiserver, and returns KUBECONFIG and KUBE_CONFIG_PATH.
// No controller runs, so a deleted namespace stays until NamespaceController is started.
func APIServer(t testing.TB) proc.Env {
	t.Helper()
	dir := t.TempDir()
	shell := NewShell(t, dir)
	shell.Env = shell.Env.With(proc.Env{"GOGC": "400", "GOMEMLIMIT": "4GiB"}) // Both servers allocate much, and keep little.
	client, peer := net.JoinHostPort(FreeAddress(t)), net.JoinHostPort(FreeAddress(t))
	Serve(t, shell.Command("etcd", "--data-dir", "etcd", "--unsafe-no-fsync", "--listen-peer-urls", "http://"+peer,
		"--listen-client-urls", "http://"+client, "--advertise-client-urls", "http://"+client), Listening(client))

	host, port := FreeAddress(t)
	Write(t, dir, fmt.Sprintf(apiServerFiles, rand.Text(), net.JoinHostPort(host, port), dir, signingKey(t)))
	kubeconfig := filepath.Join(dir, "kubeconfig")
	Serve(t, shell.Command("kube-apiserver", "--etcd-servers", "http://"+client, "--cert-dir", "certs",
		"--bind-address", host, "--advertise-address", host, "--secure-port", port, "--endpoint-reconciler-type", "none",
		"--token-auth-file", "tokens.csv", "--authorization-mode", "RBAC", "--service-cluster-ip-range", "10.96.0.0/16",
		"--service-account-issuer", "https://"+host, "--service-account-key-file", "accounts.key",
		"--service-account-signing-key-file", "accounts.key", "--disable-admission-plugins", "ServiceAccount",
	), func() error {
		if err := Listening(net.JoinHostPort(host, port))(); err != nil {
			return err
		}
		return shell.Command("kubectl", "--kubeconfig", kubeconfig, "get", "--raw", "/readyz").Run()
	})
	return proc.Env{"KUBECONFIG": kubeconfig, "KUBE_CONFIG_PATH": kubeconfig}
}

// NamespaceController runs the controller that empties and removes deleted namespaces.
func NamespaceController(t testing.TB, apiServer proc.Env) {
	t.Helper()
	Serve(t, NewShell(t, t.TempDir()).Command("kube-controller-manager", "--kubeconfig", apiServer["KUBECONFIG"],
		"--controllers", "namespace", "--leader-elect=false", "--secure-port", "0"), func() error { return nil })
}

func signingKey(t testing.TB) []byte {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		t.Fatal(err)
	}
	der, err := x509.MarshalECPrivateKey(key)
	if err != nil {
		t.Fatal(err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})
}
