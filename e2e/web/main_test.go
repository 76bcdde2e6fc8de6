//go:build e2e

// Package web tests the web page in Chromium, with a real API server, controller, runner, tofu, git and Gitea.
//
// Only the kubelet is a stand-in, which runs each pod's runner as a process. With -pods the same tests
// use real pods, for the page too.
package web

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/provider"
	"github.com/yuba/yuba/internal/runner"
	"github.com/yuba/yuba/internal/testenv"
)

var wantsPods = flag.Bool("pods", false, "run in ../operator/cluster, which needs root and cgroup v1")

// startAgainInCluster does not return.
func startAgainInCluster(t *testing.T) {
	t.Setenv("PATH", filepath.Join(testenv.ToolsDir(), "bin")+":"+os.Getenv("PATH"))
	must(t, syscall.Exec("../operator/cluster", append([]string{"../operator/cluster"}, os.Args...), os.Environ()))
}

// hasPods is true inside ../operator/cluster.
func hasPods() bool { return os.Getenv("YUBA_THROWAWAY_CLUSTER") != "" }

func TestMain(m *testing.M) {
	proc.ServeSupervisor(provider.RunSupervised)
	if len(os.Args) == 4 && os.Args[1] == runnerCommand {
		if err := runAsRunner(os.Args[2], os.Args[3]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

const runnerCommand = "runner"

// runAsRunner is `yuba operator pod run`, with a folder in place of the pod's mounts.
func runAsRunner(dir, stateAddress string) error {
	cluster, err := clientcmd.BuildConfigFromFlags("", dir+"/kubeconfig")
	if err != nil {
		return err
	}
	return runner.Run(context.Background(), runner.Options{
		Cluster: cluster, RequestDir: dir + "/request", WorkDir: dir + "/work", StateAddress: stateAddress, Env: proc.ParseEnv(os.Environ()), Log: os.Stdout,
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
