//go:build e2e

package simulated

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/testenv"
)

var killEvery = flag.Int("kill-every", 12, "kill the controller after every nth write; `make e2e-operator-long` gives 1")

// cutter stands before the API server. After every nth write that it has not seen before, it lets nothing more
// through, not even that write's answer, so the controller is as good as killed at that very point.
type cutter struct {
	next http.RoundTripper

	mu   sync.Mutex
	seen map[[sha256.Size]byte]bool
	cut  bool
	// jobs counts those that were made.
	jobs int
}

func (c *cutter) with(action func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	action()
}

func (c *cutter) RoundTrip(request *http.Request) (*http.Response, error) {
	path := request.URL.Path
	if request.Method == http.MethodGet || strings.Contains(path, "/events") {
		return c.next.RoundTrip(request)
	}
	var body []byte
	if request.Body != nil {
		body, _ = io.ReadAll(request.Body)
		request.Body = io.NopCloser(bytes.NewReader(body))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.cut {
		return nil, http.ErrAbortHandler
	}
	response, err := c.next.RoundTrip(request)
	if err != nil || response.StatusCode/100 != 2 {
		return response, err
	}
	if request.Method == http.MethodPost && strings.HasSuffix(path, "/jobs") {
		c.jobs++
	}
	if id := sha256.Sum256(append([]byte(request.Method+path), body...)); !c.seen[id] {
		c.seen[id] = true
		if c.cut = len(c.seen)%*killEvery == 0; c.cut {
			response.Body.Close()
			return nil, http.ErrAbortHandler
		}
	}
	return response, nil
}

func (c *cluster) behindCutter() (kubeconfig string, cut *cutter) {
	config, err := clientcmd.BuildConfigFromFlags("", c.shell.Env["KUBECONFIG"])
	must(c, err)
	server, err := url.Parse(config.Host)
	must(c, err)
	cut = &cutter{seen: map[[sha256.Size]byte]bool{}}
	cut.next, err = rest.TransportFor(config)
	must(c, err)
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Transport: cut, FlushInterval: -1, Rewrite: func(request *httputil.ProxyRequest) { request.SetURL(server) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	c.Cleanup(proxy.Close)
	testenv.Write(c, c.shell.Dir, fmt.Sprintf(`-- cut.kubeconfig --
{"apiVersion": "v1", "kind": "Config", "current-context": "a", "clusters": [{"name": "a", "cluster": {"server": %q}}], "contexts": [{"name": "a", "context": {"cluster": "a"}}]}
`, proxy.URL))
	return "cut.kubeconfig", cut
}

func (c *cluster) survivesKillsAfterWrites() {
	kubeconfig, cut := c.behindCutter()
	restart := func() {
		must(c, c.controller.Process.Kill())
		cut.with(func() { cut.cut = false })
		c.startController("--kubeconfig", kubeconfig)
	}
	restart()
	c.apply(fmt.Sprintf(`{apiVersion: yuba.dev/v1alpha1, kind: Project, metadata: {name: cut}, spec: {source: {git: {url: "https://example.invalid/live", commit: %q}}}}`, commit(1)))
	var ended []string
	var project v1alpha1.Project
	approved, kills := false, 0
	for !strings.Contains(fmt.Sprint(project.Status.Conditions), "Every stack is applied") {
		c.until("the Change to go on", func() (moved bool) {
			if cut.with(func() { moved = cut.cut }); moved {
				kills++
				restart()
			}
			for _, job := range c.runningJobs() {
				switch moved, ended = true, append(ended, job.Name); {
				case strings.Contains(job.Name, "-find-"):
					c.endSearch(job.Name, upAndDown(true, true))
				case strings.HasSuffix(job.Name, string(protocol.StepPlan)):
					c.finish(job.Name, waits)
				case approved:
					c.finish(job.Name)
				default:
					c.Fatalf("Job %s came before the approval", job.Name)
				}
			}
			if change := (&v1alpha1.ProjectChange{}); !approved && c.exists("cut-change-1", change) && change.Status.Phase == v1alpha1.ChangeAwaitingApproval {
				c.says("ann", "Approved Change", "yuba", "approve", "change/cut-change-1", "-auto-approve")
				approved = true
			}
			c.await("cut", &project)
			return moved || project.Status.ReadyStacks == 2
		})
	}
	c.changeIs("cut-change-1", v1alpha1.ChangeSucceeded)
	cut.with(func() {
		c.Logf("%d kills in %d writes", kills, len(cut.seen))
		if got := strings.Join(ended, " "); got != "cut-find-1 cut-up-1-plan cut-down-1-plan cut-up-1-apply cut-down-1-apply" || cut.jobs != len(ended) || project.Status.ChangeCount != 1 || kills == 0 {
			c.Errorf("%d kills, %d Changes and %d Jobs: %s", kills, project.Status.ChangeCount, cut.jobs, got)
		}
	})
}
