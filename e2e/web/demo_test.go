//go:build e2e

package web

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/testenv/browser"
)

var demo = flag.String("demo", "", "serve the example until interrupted: on `pods` if the machine allows, or on processes")

// listenerVariable names the descriptor through which the page is reached from outside the cluster's network.
const listenerVariable = "YUBA_DEMO_LISTENER"

// TestDemo is `make demo-ui`.
func TestDemo(t *testing.T) {
	if *demo == "" {
		t.Skip("`make demo-ui` runs it")
	}
	if *demo == "pods" && !hasPods() && os.Geteuid() == 0 && fsutil.IsDir("/sys/fs/cgroup/memory") {
		keepListener(t)
		startAgainInCluster(t)
	}
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if hasPods() {
		fmt.Println("The cluster runs real pods.")
		t.Setenv("TMPDIR", os.Getenv("CLUSTER_DIR")) // It goes with the cluster.
	} else {
		fmt.Println("The API server, the controller and tofu are real. Jobs run as processes; real pods need root and cgroup v1.")
	}
	w := newWorld(t)
	w.startOperator()
	fmt.Println("Applying examples/platform as the Project prod...")
	repo := w.startExample()
	fmt.Println("Planning a commit that gives the platform a new domain...")
	w.apply(w.testdata("demo.yaml"), "--namespace", live)
	repo.changeDomain("example.org")
	w.changeIs("prod-change-2", v1alpha1.ChangeAwaitingApproval)
	address := w.serve()
	if *pictures != "" {
		b := newTab(t, browser.Start(t, time.Hour), address)
		for name, path := range map[string]string{
			"overview": "/", "project": "/projects/platform/prod", "change": "/changes/platform/prod-change-2", "stack": "/stacks/platform/prod-platform",
		} {
			b.open(path)
			b.picture("demo-" + name)
		}
		return
	}
	if hasPods() {
		address = forward(t, address)
	}
	fmt.Printf("\nA Change waits for you at %s/\nThe Stack backups fails on purpose.\nCtrl-C stops the demo, and removes all of it.\n", address)
	<-ctx.Done()
}

// keepListener opens a port that outlasts the move into the cluster's network.
func keepListener(t *testing.T) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	file, err := listener.File()
	must(t, err)
	inherited, err := syscall.Dup(int(file.Fd()))
	must(t, err)
	t.Setenv(listenerVariable, strconv.Itoa(inherited))
}

// forward serves the page on the inherited listener, and returns that one's address.
func forward(t *testing.T, address string) string {
	descriptor, err := strconv.Atoi(os.Getenv(listenerVariable))
	must(t, err)
	listener, err := net.FileListener(os.NewFile(uintptr(descriptor), "listener"))
	must(t, err)
	page, err := url.Parse(address)
	must(t, err)
	proxy := httputil.NewSingleHostReverseProxy(page)
	proxy.ErrorLog = log.New(io.Discard, "", 0) // Leaving a page cuts its held request short.
	go func() { _ = http.Serve(listener, proxy) }()
	return "http://" + listener.Addr().String()
}
