//go:build e2e

package web

import (
	"cmp"
	"flag"
	"net"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/api/v1alpha1/client"
	"github.com/yuba/yuba/internal/testenv"
)

var patience = flag.Duration("patience", 5*time.Minute, "how long to wait for one thing; generous, because a busy machine is no failure")

// live is the one namespace in which the controller works. Elsewhere, tests write the statuses.
const live = "platform"

// world is a cluster, as its administrator.
type world struct {
	testing.TB
	shell   testenv.Shell
	cluster *rest.Config
	core    *kubernetes.Clientset
	yuba    *client.Client
}

func newWorld(t testing.TB) *world {
	w := &world{TB: t, shell: testenv.NewShell(t, t.TempDir())}
	if hasPods() {
		w.shell.Env["KUBECONFIG"] = os.Getenv("KUBECONFIG")
	} else {
		w.shell.Env = w.shell.Env.With(testenv.APIServer(t))
	}
	var err error
	w.cluster, err = clientcmd.BuildConfigFromFlags("", w.shell.Env["KUBECONFIG"])
	must(t, err)
	w.cluster.QPS = -1
	w.core = kubernetes.NewForConfigOrDie(w.cluster)
	w.yuba, err = client.NewForConfig(w.cluster)
	must(t, err)
	w.kubectl("create", "namespace", live)
	return w
}

// in is the same world, for a subtest.
func (w world) in(t testing.TB) *world {
	w.TB, w.shell.T = t, t
	return &w
}

func (w *world) install() { w.shell.Run("yuba", "operator", "install", "--watch-namespace", live) }

func (w *world) startOperator() {
	if hasPods() {
		archive := filepath.Join(w.TempDir(), "image.tar")
		build := exec.Command("go", "run", "./tools/image", "-yuba", testenv.Yuba(w), "-tools", testenv.ToolsDir(), "-output", archive)
		build.Dir = testenv.Root()
		if output, err := build.CombinedOutput(); err != nil {
			w.Fatalf("building the image: %v\n%s", err, output)
		}
		w.shell.Run("ctr", "--namespace", "k8s.io", "images", "import", archive)
		w.install()
		return
	}
	w.install()
	started := func() error { return nil }
	testenv.Serve(w, w.shell.Command("kube-controller-manager", "--kubeconfig", w.shell.Env["KUBECONFIG"], "--leader-elect=false", "--secure-port", "0",
		"--controllers", "job,clusterrole-aggregation", "--kube-api-qps", "200"), started)
	testenv.Serve(w, w.shell.Command("yuba", "operator", "run", "--watch-namespace", live), started)
	w.startKubelet()
}

func (w *world) kubectl(args ...string) string {
	w.Helper()
	return w.shell.Run("kubectl", args...)
}

// apply creates or changes objects.
func (w *world) apply(manifests string, flags ...string) {
	w.Helper()
	path := filepath.Join(w.TempDir(), "manifests.yaml")
	must(w, os.WriteFile(path, []byte(manifests), 0o600))
	w.kubectl(append([]string{"apply", "--server-side", "--force-conflicts", "--filename", path}, flags...)...)
}

func (w *world) testdata(name string) string {
	content, err := os.ReadFile(filepath.Join("testdata", name))
	must(w, err)
	return string(content)
}

func (w *world) writeKubeconfig(path, namespace, account string) error {
	token, err := w.core.CoreV1().ServiceAccounts(namespace).CreateToken(w.Context(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	return clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:       map[string]*clientcmdapi.Cluster{"test": {Server: w.cluster.Host, CertificateAuthority: w.cluster.CAFile}},
		AuthInfos:      map[string]*clientcmdapi.AuthInfo{"test": {Token: token.Status.Token}},
		Contexts:       map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test", Namespace: namespace}},
		CurrentContext: "test",
	}, path)
}

func (w *world) until(what string, done func() bool) {
	w.Helper()
	for start := time.Now(); !done(); time.Sleep(100 * time.Millisecond) {
		if time.Since(start) > *patience {
			w.Fatalf("gave up waiting for %s\n%s", what, w.kubectl("get", "yuba,pods", "--namespace", live, "--output", "wide"))
		}
	}
}

// changeIs waits until a Change of the example has a phase.
func (w *world) changeIs(name string, phase v1alpha1.ChangePhase) (change *v1alpha1.ProjectChange) {
	w.Helper()
	w.until(name+" to be "+string(phase), func() bool {
		change, _ = w.yuba.Changes(live).Get(w.Context(), name, metav1.GetOptions{})
		return change.Status.Phase == phase || change.Status.Phase.Final()
	})
	if change.Status.Phase != phase {
		w.Fatalf("%s is %s: %+v", name, change.Status.Phase, change.Status)
	}
	return change
}

// serve starts `yuba ui` on a free port, and returns that address.
func (w *world) serve(flags ...string) string {
	address := net.JoinHostPort(testenv.FreeAddress(w))
	w.serveAt(address, flags...)
	return "http://" + address
}

func (w *world) serveAt(address string, flags ...string) *exec.Cmd {
	cmd := w.shell.Command("yuba", append(append([]string{"ui"}, flags...), "--listen", address)...)
	testenv.Serve(w, cmd, testenv.Listening(address))
	return cmd
}

// example is a git repository of examples/platform, which the Project prod follows.
type example struct{ testenv.Shell }

// startExample makes the objects of testdata/example.yaml, and applies the Project's first commit.
func (w *world) startExample() example {
	repo := example{w.shell.In(filepath.Join(w.TempDir(), "live"))}
	must(w, os.CopyFS(repo.Dir, os.DirFS(filepath.Join(testenv.Root(), "examples", "platform"))))
	repo.Run("git", "init", "--quiet", "--initial-branch=main")
	// Its state goes to Secrets instead of files.
	repo.commit("root.hcl", `(?s)remote_state \{.*?\n\}\n`, "")

	server := httptest.NewUnstartedServer(testenv.GitOverHTTP(w, filepath.Dir(repo.Dir)))
	server.Listener.Close()
	var err error
	server.Listener, err = net.Listen("tcp", net.JoinHostPort(cmp.Or(os.Getenv("NODE_IP"), "127.0.0.1"), "0"))
	must(w, err)
	server.Start()
	w.Cleanup(server.Close)

	w.apply(strings.ReplaceAll(w.testdata("example.yaml"), "SERVER", server.URL), "--namespace", live)
	w.changeIs("prod-change-1", v1alpha1.ChangeAwaitingApproval)
	w.shell.Run("yuba", "approve", "prod", "--namespace", live, "-auto-approve")
	w.changeIs("prod-change-1", v1alpha1.ChangeSucceeded)
	return repo
}

// commit replaces what matches a pattern in a file.
func (e example) commit(file, pattern, with string) {
	path := filepath.Join(e.Dir, file)
	content, err := os.ReadFile(path)
	must(e.T, err)
	must(e.T, os.WriteFile(path, regexp.MustCompile(pattern).ReplaceAllLiteral(content, []byte(with)), 0o644))
	e.Run("git", "add", "--all")
	e.Run("git", "commit", "--quiet", "--message", "Edit "+file)
}

// changeDomain replaces the platform's certificate, and so the routes of the services downstream.
func (e example) changeDomain(domain string) {
	e.commit("stacks/platform/terragrunt.hcl", `example\.\w+`, domain)
}
