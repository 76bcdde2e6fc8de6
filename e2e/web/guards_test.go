//go:build e2e

package web

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/internal/testenv"
)

// testLoopback has a page that was started before the operator was installed.
func testLoopback(w *world, b tab, url string) {
	port := url[strings.LastIndex(url, ":")+1:]
	w.until("the caller to see every namespace", func() bool {
		_, text := get(w, url, nil)
		return strings.Contains(text, "salaries") && strings.Contains(text, "store-cache") && !strings.Contains(text, "not installed")
	})
	for host, want := range map[string]int{"localhost:9": http.StatusOK, "rebound.test:" + port: http.StatusForbidden, "127.0.0.1.rebound.test": http.StatusForbidden} {
		if status, _ := get(w, url, map[string]string{"Host": host}); status != want {
			w.Errorf("Host %s gives %d", host, status)
		}
	}

	// Another site's page posts a form as it loads. It has the same host, as another program on loopback would.
	other := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(response, `<!doctype html><form method="post" action="%s/stacks/shop/store-cache"><input name="action" value="suspend"></form><script>document.forms[0].submit()</script>`, url)
	}))
	defer other.Close()
	evaluate[string](b, `location.href = %q`, other.URL)
	b.shows("h1", "came from another site")
	if status, _ := send(w, http.MethodPost, url+"/stacks/shop/store-cache", "action=suspend", map[string]string{"Origin": other.URL}); status != http.StatusForbidden {
		w.Errorf("an older browser's post from another origin gives %d", status)
	}
	if stack, err := w.yuba.Stacks("shop").Get(w.Context(), "store-cache", metav1.GetOptions{}); err != nil || stack.Spec.Suspend {
		w.Errorf("another site has suspended the Stack: %v", err)
	}

	if os.Geteuid() == 0 {
		nobody := w.shell.In("/").Command("bash", "-c", `exec 3<>/dev/tcp/127.0.0.1/`+port+`; printf 'GET / HTTP/1.0\r\nHost: localhost\r\n\r\n' >&3; cat <&3`)
		nobody.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		if output, err := nobody.Output(); err != nil || !strings.Contains(string(output), "only for whoever started it") {
			w.Errorf("another account gets %v:\n%s", err, output)
		}
	}

	// Someone with rights in one namespace gets that one.
	kubeconfig := filepath.Join(w.TempDir(), "kubeconfig")
	w.kubectl("create", "serviceaccount", "viewer", "--namespace", "shop")
	w.kubectl("create", "rolebinding", "viewer", "--namespace", "shop", "--clusterrole", "view", "--serviceaccount", "shop:viewer")
	must(w, w.writeKubeconfig(kubeconfig, "shop", "viewer"))
	if _, text := get(w, w.serve("--kubeconfig", kubeconfig), nil); !strings.Contains(text, "store-cache") || strings.Contains(text, "salaries") || strings.Contains(text, "out of date") {
		w.Errorf("a viewer of one namespace gets:\n%s", text)
	}
}

func testRestart(w *world, p people) {
	address := net.JoinHostPort(testenv.FreeAddress(w))
	b, first := tab{w, p.bob.page, "http://" + address}, w.serveAt(address, "--namespace", "default")
	b.open("/")
	b.shows("h1", "No Projects or Stacks")
	b.picture("empty")
	defer b.stays()()
	must(w, first.Process.Signal(os.Interrupt))
	b.shows("#notice", "may be out of date")
	w.serveAt(address)
	b.shows("#stacks", "salaries")
	b.await(`document.querySelector("#notice:empty")`)
}

func testSessions(w *world, team team) {
	for _, path := range append(statePages, "/runs/platform/mail-1/log") {
		if status, text := get(w, team.url+path, map[string]string{"Cookie": "yuba-session=made-up"}); status != http.StatusSeeOther || !strings.Contains(text, team.gitea.URL) {
			w.Errorf("%s without a session gives %d:\n%s", path, status, text)
		}
	}
	if status, _ := send(w, http.MethodPost, team.url+"/stacks/shop/store-cache", "action=suspend", nil); status != http.StatusUnauthorized {
		w.Errorf("a post without a session gives %d", status)
	}
	if status, _ := get(w, team.url, map[string]string{"Host": "rebound.test"}); status != http.StatusForbidden {
		w.Errorf("another host gives %d", status)
	}

	b := team.signIn(w, "carol", "/")
	b.shows("h1", "nothing here for you yet")
	b.picture("no-rights")
	w.bind("shop", "view", "--user=oidc:carol@test.invalid")
	b.open("/stacks/shop/store-cache")
	b.shows("h1", "store-cache")
	w.kubectl("delete", "rolebinding", "view-user-oidc:carol@test.invalid", "--namespace", "shop")
	w.until("the open page to be taken away", func() bool {
		w.kubectl("annotate", "stack", "store-cache", "--namespace", "shop", "--overwrite", "touched="+metav1.NowMicro().String())
		return evaluate[bool](b, `document.querySelector("h1").textContent.includes("not allowed")`)
	})

	// As from another tab.
	b.fetch("/auth/sign-out", "now")
	w.setReason("shop", "store-cache", "StateLocked")
	b.shows("#notice", "Your session has ended")
	b.picture("forbidden")
}
