//go:build e2e

package web

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/testenv"
)

// kubelet stands in for a scheduler and a node. It runs one pod's runner at a time, as a process with the rights of
// the pod's service account, and serves its log to the API server.
type kubelet struct {
	*world
	// dir and stateAddress are the same for every pod, since a saved plan records them.
	dir, logs, stateAddress string
}

func (w *world) startKubelet() {
	k := kubelet{w, filepath.Join(w.TempDir(), "pod"), w.TempDir(), net.JoinHostPort(testenv.FreeAddress(w))}
	mux := http.NewServeMux()
	mux.HandleFunc("/containerLogs/{namespace}/{pod}/{container}", func(response http.ResponseWriter, r *http.Request) {
		http.ServeFileFS(response, r, os.DirFS(k.logs), r.PathValue("pod"))
	})
	server := httptest.NewTLSServer(mux)
	w.Cleanup(server.Close)
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}}
	node.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
	node.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(server.Listener.Addr().(*net.TCPAddr).Port)
	_, err := w.core.CoreV1().Nodes().Create(w.Context(), node, metav1.CreateOptions{})
	must(w, err)

	var running sync.WaitGroup
	w.Cleanup(running.Wait)
	running.Go(func() {
		for ctx := w.Context(); ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			pods, err := w.core.CoreV1().Pods("").List(ctx, metav1.ListOptions{FieldSelector: "status.phase=Pending"})
			if err == nil && len(pods.Items) > 0 {
				err = k.run(ctx, &pods.Items[0])
			}
			if client.IgnoreNotFound(err) != nil && ctx.Err() == nil {
				w.Log("the stand-in kubelet:", err)
			}
		}
	})
}

func (k kubelet) run(ctx context.Context, pod *corev1.Pod) error {
	pods := k.core.CoreV1().Pods(pod.Namespace)
	report := func(phase corev1.PodPhase, state corev1.ContainerState) error {
		return retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
			if pod, err = pods.Get(ctx, pod.Name, metav1.GetOptions{}); err == nil {
				pod.Status.Phase = phase
				pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: protocol.Container, ContainerID: "process://" + pod.Name, State: state}}
				_, err = pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
			}
			return err
		})
	}
	log, err := os.Create(filepath.Join(k.logs, pod.Name))
	if err != nil {
		return err
	}
	defer log.Close()
	self, _ := os.Executable()
	cmd := exec.CommandContext(ctx, self, runnerCommand, k.dir, k.stateAddress)
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = log, log, &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.Env = k.shell.Env.With(map[string]string{"HOME": k.dir + "/work/home", "KUBECONFIG": "", "KUBE_CONFIG_PATH": "", protocol.PodVariable: pod.Name}).List()
	err = errors.Join(
		pods.Bind(ctx, &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}, Target: corev1.ObjectReference{Name: "node"}}, metav1.CreateOptions{}),
		report(corev1.PodRunning, corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}), k.mount(ctx, pod),
	)
	phase, ended := corev1.PodSucceeded, &corev1.ContainerStateTerminated{FinishedAt: metav1.Now()}
	if err != nil || cmd.Run() != nil {
		phase, ended.ExitCode = corev1.PodFailed, 1
	}
	return errors.Join(err, report(phase, corev1.ContainerState{Terminated: ended}))
}

func (k kubelet) mount(ctx context.Context, pod *corev1.Pod) error {
	err := errors.Join(os.RemoveAll(k.dir), os.MkdirAll(k.dir+"/request", 0o700), os.Mkdir(k.dir+"/work", 0o700))
	request, failure := k.core.CoreV1().Secrets(pod.Namespace).Get(ctx, pod.Labels["job-name"]+"-request", metav1.GetOptions{})
	for key, content := range request.Data {
		err = errors.Join(err, os.WriteFile(filepath.Join(k.dir, "request", key), content, 0o600))
	}
	return errors.Join(err, failure, k.writeKubeconfig(k.dir+"/kubeconfig", pod.Namespace, pod.Spec.ServiceAccountName))
}
