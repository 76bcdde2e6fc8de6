//go:build e2e && linux

package aws

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"

	"github.com/yuba/yuba/internal/cluster/aws/fleet"
	"github.com/yuba/yuba/internal/testenv"
)

const webRole = "arn:aws:iam::123456789012:role/apps/web"

// provider is an OpenID Connect provider with an authority of its own.
type provider struct {
	url, ca string
	key     *ecdsa.PrivateKey
}

func newProvider(t *testing.T) *provider {
	p := &provider{key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
	template := &x509.Certificate{IPAddresses: []net.IP{net.ParseIP(gateway)}, NotAfter: time.Now().AddDate(1, 0, 0)}
	der := must(x509.CreateCertificate(rand.Reader, template, template, p.key.Public(), p.key))
	listener := must(net.Listen("tcp", gateway+":0"))
	p.url, p.ca = "https://"+listener.Addr().String(), string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	// One document serves as both the discovery and the keys.
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(object{"issuer": p.url, "jwks_uri": p.url + "/keys", "keys": []jose.JSONWebKey{{Key: p.key.Public()}}})
	})}, TLS: &tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: p.key}}}}
	server.StartTLS()
	t.Cleanup(server.Close)
	return p
}

func (p *provider) token(domain string) string {
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: p.key}, nil))
	return must(jwt.Signed(signer).Claims(object{
		"iss": p.url, "aud": "lab", "sub": "ada", "hd": domain, "groups": []string{"system:masters"}, "exp": time.Now().Add(time.Hour).Unix(),
	}).Serialize())
}

// whoIs is the user and the groups that the API server takes a token for, or nothing.
func (l *life) whoIs(token string) string {
	var review struct {
		Status struct {
			User struct {
				Username string
				Groups   []string
			}
		}
	}
	check(l.api.call(http.MethodPost, "/apis/authentication.k8s.io/v1/tokenreviews", object{"spec": object{"token": token}}, &review))
	return strings.Join(append([]string{review.Status.User.Username}, review.Status.User.Groups...), " ")
}

func (l *life) webToken(t *testing.T, audiences ...string) string {
	const accounts = "/api/v1/namespaces/default/serviceaccounts"
	l.create(t, accounts, object{"metadata": object{"name": "web"}})
	var request struct{ Status struct{ Token string } }
	eventually(t, "a token", func() error {
		return l.api.call(http.MethodPost, accounts+"/web/token", object{"spec": object{"audiences": audiences}}, &request)
	})
	return request.Status.Token
}

func (l *life) checkAPI(t *testing.T) {
	eventually(t, "signing in", func() error {
		if who := l.whoIs(l.provider.token("lab.test")); who != "oidc:ada oidc:system:masters system:authenticated" {
			return fmt.Errorf("the user is %q", who)
		}
		return nil
	})
	same(t, "a user without the required claim", l.whoIs(l.provider.token("elsewhere.test")), "")

	var audit string
	for _, m := range l.running(fleet.ControlPlane) {
		audit += m.read("log/kubernetes/audit.log")
	}
	same(t, "a write is in the audit log", strings.Contains(audit, `"resource":"configmaps","namespace":"default","name":"first"`), true)
	same(t, "a body is in the audit log", strings.Contains(audit, "requestObject"), false)

	err := l.api.call(http.MethodPost, "/api/v1/namespaces/default/services", object{
		"metadata": object{"name": "a"}, "spec": object{"type": "NodePort", "ports": []object{{"port": 80, "nodePort": 30000}}},
	}, nil)
	same(t, "node ports follow api.flags", strings.Contains(fmt.Sprint(err), "20000-20100"), true)

	var coreDNS struct{ Data map[string]string }
	check(l.api.call(http.MethodGet, "/api/v1/namespaces/kube-system/configmaps/coredns", nil, &coreDNS))
	same(t, "CoreDNS has the cluster domain", strings.Contains(coreDNS.Data["Corefile"], "kubernetes lab.internal "), true)
	for _, m := range l.running("") {
		same(t, "a kubelet has it", strings.Contains(m.read("lib/kubelet/config.yaml"), "clusterDomain: lab.internal"), true)
	}
	l.earlyToken = l.webToken(t)
}

// sessionManager stands in for the AWS CLI. It takes only a port forwarding, and names its target.
const sessionManager = `#!/bin/sh
case "$*" in
"ssm start-session --region us-east-1 --target i-"*" --document-name AWS-StartPortForwardingSession --parameters portNumber=6443,localPortNumber=16443")
  printf %s "$6" >target ;;
*) echo "unexpected arguments: $*" >&2; exit 2 ;;
esac
`

func (l *life) tunnel(t *testing.T) {
	sh := l.shell
	sh.T, sh.Env = t, maps.Clone(sh.Env)
	bin := t.TempDir()
	sh.Env["PATH"] = bin
	wantFailure(t, sh.Try(testenv.Yuba(t), "cluster", "tunnel", "--out", "tunnel.conf"), "aws is not on PATH")
	for _, name := range []string{"aws", "session-manager-plugin"} {
		check(os.WriteFile(filepath.Join(bin, name), []byte(sessionManager), 0o755))
	}
	sh.Run(testenv.Yuba(t), "cluster", "tunnel", "--out", "tunnel.conf")
	target := string(must(os.ReadFile(filepath.Join(sh.Dir, "target"))))
	address := must(l.fleet.Lookup(t.Context(), target))[target].Address

	listener := must(net.Listen("tcp", "127.0.0.1:16443"))
	defer listener.Close()
	go func() {
		if client, err := listener.Accept(); err == nil {
			defer client.Close()
			splice(client, address+":6443")
		}
	}()
	names := must(must(openAPI(filepath.Join(sh.Dir, "tunnel.conf"))).names("/api/v1/nodes"))
	same(t, "the nodes, through the tunnel", names, ids(l.running("")))
}

// checkRoles verifies a token as STS would, from nothing but what is in the issuer's bucket.
func (l *life) checkRoles(t *testing.T) {
	const pods = "/api/v1/namespaces/default/pods?dryRun=All"
	admit := func(account string) (string, error) {
		var pod json.RawMessage
		err := l.api.call(http.MethodPost, pods, object{"metadata": object{"name": "a"}, "spec": object{"serviceAccountName": account,
			"initContainers": []object{{"name": "a", "image": "a"}},
			"containers":     []object{{"name": "b", "image": "b", "env": []object{{"name": "AWS_REGION", "value": "eu-west-1"}}}},
		}}, &pod)
		return string(pod), err
	}
	var pod string
	eventually(t, "the webhook", func() (err error) {
		if pod, err = admit("web"); err == nil && !strings.Contains(pod, "AWS_ROLE_ARN") {
			err = fmt.Errorf("the pod is %s", pod)
		}
		return err
	})
	for text, want := range map[string]int{
		`{"name":"AWS_ROLE_ARN","value":"` + webRole + `"}`: 2, `"mountPath":"/var/run/secrets/eks.amazonaws.com/serviceaccount"`: 2,
		`"audience":"sts.amazonaws.com"`: 1, `{"name":"AWS_REGION","value":"us-east-1"}`: 1, `{"name":"AWS_REGION","value":"eu-west-1"}`: 1,
	} {
		same(t, "times that the pod has "+text, strings.Count(pod, text), want)
	}
	same(t, "another account's pod has a role", strings.Contains(must(admit("default")), "AWS_ROLE_ARN"), false)

	var published bytes.Buffer
	must(l.store.Sibling("issuer").Download(t.Context(), fleet.KeysKey, &published))
	var keys jose.JSONWebKeySet
	check(json.Unmarshal(published.Bytes(), &keys))
	var claims jwt.Claims
	check(must(jwt.ParseSigned(l.webToken(t, "sts.amazonaws.com"), []jose.SignatureAlgorithm{jose.RS256, jose.ES256})).Claims(keys, &claims))
	check(claims.Validate(jwt.Expected{Issuer: issuer, Subject: "system:serviceaccount:default:web", AnyAudience: []string{"sts.amazonaws.com"}}))
	same(t, "a token from before the upgrade", strings.HasPrefix(l.whoIs(l.earlyToken), "system:serviceaccount:default:web "), true)
}
