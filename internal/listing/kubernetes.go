package listing

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"strconv"

	"github.com/zclconf/go-cty/cty"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/clientcmd/api"

	"github.com/yuba/yuba/internal/backend"
	"github.com/yuba/yuba/internal/proc"
)

const secretPrefix = "tfstate-"

type namespace struct {
	secrets corev1.SecretInterface
	name    string
}

func openKubernetes(b backend.Backend, dir string, env proc.Env) (Store, error) {
	connection, err := connect(b, dir, env)
	if err != nil {
		return nil, err
	}
	connection.QPS = -1
	client, err := corev1.NewForConfig(connection)
	if err != nil {
		return nil, err
	}
	name := cmp.Or(setting(b, env, "namespace", "KUBE_NAMESPACE"), "default")
	return &namespace{client.Secrets(name), name}, nil
}

// connect never falls back on ~/.kube/config or the pod's own account, since the backend does not.
func connect(b backend.Backend, dir string, env proc.Env) (*rest.Config, error) {
	get := func(name, variable string) string { return setting(b, env, name, variable) }
	if get("in_cluster_config", "KUBE_IN_CLUSTER_CONFIG") == "true" {
		return rest.InClusterConfig()
	}
	if get("exec", "") != "" {
		return nil, errors.New("yuba does not run the exec block of a kubernetes backend. Put it in a kubeconfig, and name that with config_path")
	}
	file, err := (&clientcmd.ClientConfigLoadingRules{Precedence: b.Kubeconfigs(dir, env)}).Load()
	if err != nil {
		return nil, err
	}
	insecure, _ := strconv.ParseBool(get("insecure", "KUBE_INSECURE"))
	return clientcmd.NewDefaultClientConfig(*file, &clientcmd.ConfigOverrides{
		CurrentContext: get("config_context", "KUBE_CTX"),
		Context:        api.Context{Cluster: get("config_context_cluster", "KUBE_CTX_CLUSTER"), AuthInfo: get("config_context_auth_info", "KUBE_CTX_AUTH_INFO")},
		ClusterInfo: api.Cluster{
			Server: get("host", "KUBE_HOST"), InsecureSkipTLSVerify: insecure, CertificateAuthorityData: []byte(get("cluster_ca_certificate", "KUBE_CLUSTER_CA_CERT_DATA")),
		},
		AuthInfo: api.AuthInfo{
			Token: get("token", "KUBE_TOKEN"), Username: get("username", "KUBE_USER"), Password: get("password", "KUBE_PASSWORD"),
			ClientCertificateData: []byte(get("client_certificate", "KUBE_CLIENT_CERT_DATA")), ClientKeyData: []byte(get("client_key", "KUBE_CLIENT_KEY_DATA")),
		},
	}).ClientConfig()
}

func (n *namespace) List(ctx context.Context) (entries []Entry, err error) {
	for options := (metav1.ListOptions{LabelSelector: "tfstate=true", Limit: 100}); ; {
		page, err := n.secrets.List(ctx, options)
		if err != nil {
			return nil, err
		}
		for _, secret := range page.Items {
			workspace, suffix := secret.Labels["tfstateWorkspace"], secret.Labels["tfstateSecretSuffix"]
			if name := workspace + "-" + suffix; secret.Name == secretPrefix+name {
				entries = append(entries, Entry{
					Name: name, Default: "default-" + suffix, Workspace: workspace, Location: "kubernetes://" + n.name + "/" + secret.Name,
					Settings: map[string]cty.Value{"namespace": cty.StringVal(n.name), "secret_suffix": cty.StringVal(suffix)},
				})
			}
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return entries, nil
		}
	}
}

// Read joins the parts into which Terraform cuts a large state.
func (n *namespace) Read(ctx context.Context, name string) ([]byte, error) {
	var packed []byte
	for part, secretName := 1, secretPrefix+name; ; part, secretName = part+1, secretPrefix+name+"-part-"+strconv.Itoa(part) {
		secret, err := n.secrets.Get(ctx, secretName, metav1.GetOptions{})
		if part == 1 && (apierrors.IsNotFound(err) || err == nil && len(secret.Data["tfstate"]) == 0) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
		packed = append(packed, secret.Data["tfstate"]...)
		unpacked, err := gzip.NewReader(bytes.NewReader(packed))
		if err != nil {
			return nil, err
		}
		if data, err := readAll(unpacked); !errors.Is(err, io.ErrUnexpectedEOF) {
			return data, err
		}
	}
}
