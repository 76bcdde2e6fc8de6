//go:build e2e

// Package operator tests the operator with real pods, under the RBAC that it ships with.
//
// By default the tests start a cluster of their own with ./cluster, which needs root and cgroup v1.
// To use another, which must be disposable, since the operator is installed in it and killed:
//
//	YUBA_E2E_KUBECONFIG  the cluster's kubeconfig
//	YUBA_E2E_HOST        the address of this machine at which its pods reach the tests' servers
//	YUBA_E2E_IMAGE       the image of `make image` as that cluster knows it (yuba.local/yuba:dev)
//	YUBA_E2E_BUSYBOX     a busybox image (busybox:1.36)
package operator

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/operator"
	"github.com/yuba/yuba/internal/testenv"
)

// ownCluster is set inside ./cluster.
func ownCluster() bool { return os.Getenv("YUBA_THROWAWAY_CLUSTER") != "" }

func kubeconfig() string {
	if ownCluster() {
		return os.Getenv("KUBECONFIG")
	}
	return os.Getenv("YUBA_E2E_KUBECONFIG")
}

func hostAddress() string {
	if ownCluster() {
		return os.Getenv("NODE_IP")
	}
	return os.Getenv("YUBA_E2E_HOST")
}

func busybox() string {
	if ownCluster() {
		return "test.invalid/busybox:1"
	}
	return cmp.Or(os.Getenv("YUBA_E2E_BUSYBOX"), "busybox:1.36")
}

func TestMain(m *testing.M) {
	if kubeconfig() == "" && os.Geteuid() == 0 && fsutil.IsDir("/sys/fs/cgroup/memory") && fsutil.Exists(filepath.Join(testenv.ToolsDir(), "bin", "runc")) {
		os.Setenv("PATH", filepath.Join(testenv.ToolsDir(), "bin")+":"+os.Getenv("PATH"))
		fmt.Fprintln(os.Stderr, syscall.Exec("./cluster", append([]string{"./cluster"}, os.Args...), os.Environ()))
		os.Exit(1)
	}
	// The tests mostly wait.
	_ = flag.Set("test.parallel", "32")
	os.Exit(m.Run())
}

var installation struct {
	sync.Once
	api  client.Client
	core kubernetes.Interface
}

func install(t *testing.T, shell testenv.Shell) {
	installation.Do(func() {
		config, err := clientcmd.BuildConfigFromFlags("", kubeconfig())
		must(t, err)
		config.QPS = -1
		scheme, err := operator.Scheme()
		must(t, err)
		installFrom(t, shell, os.Getenv(releasedVariable))
		ctrllog.SetLogger(logr.Discard()) // Without one it prints a stack trace.
		installation.core = kubernetes.NewForConfigOrDie(config)
		installation.api, err = client.New(config, client.Options{Scheme: scheme})
		must(t, err)
	})
	if installation.api == nil {
		t.Fatal("the operator could not be installed")
	}
}

// releasedVariable names the binary of an earlier release, with which the tests then begin.
const releasedVariable = "YUBA_E2E_RELEASED"

// installFrom installs the operator of a released binary, or else of the one under test.
func installFrom(t *testing.T, shell testenv.Shell, released string) {
	program, image := testenv.Yuba(t), cmp.Or(os.Getenv("YUBA_E2E_IMAGE"), "yuba.local/yuba:dev")
	if released != "" {
		program, image = released, "yuba.local/yuba:released"
	}
	if ownCluster() && image != os.Getenv("YUBA_E2E_IMAGE") {
		archive := filepath.Join(t.TempDir(), "image.tar")
		build := exec.Command("go", "run", "./tools/image", "-yuba", program, "-name", image, "-tools", testenv.ToolsDir(), "-output", archive)
		build.Dir = testenv.Root()
		if output, err := build.CombinedOutput(); err != nil {
			t.Fatalf("building the image: %v\n%s", err, output)
		}
		shell.Run("ctr", "--namespace", "k8s.io", "images", "import", archive)
	}
	if ownCluster() {
		// It cannot pull, so yuba's own image stands in for OpenTofu's.
		shell.Run("ctr", "--namespace", "k8s.io", "images", "tag", "--force", image, "ghcr.io/opentofu/opentofu:1.11.5")
	}
	shell.Run(program, "operator", "install", "--wait", "--max-concurrent-runs", "20", "--image", image)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
