//go:build e2e

package web

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/chromedp/chromedp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/yuba/yuba/internal/operator/install"
	"github.com/yuba/yuba/internal/testenv"
	"github.com/yuba/yuba/internal/testenv/browser"
)

// team is the page as the chart runs it: in its pod or, without pods, with that one's arguments and rights.
type team struct {
	url     string
	gitea   testenv.Gitea
	browser context.Context
}

// startTeam makes the users at Gitea. The first is in its team acme:platform.
func (w *world) startTeam(users ...string) team {
	host, port := testenv.FreeAddress(w)
	if hasPods() {
		port = "8080"
	}
	// By another name than Gitea's, so that sign-in crosses sites.
	t := team{"http://localhost:" + port, testenv.NewGitea(w, "", ""), browser.Start(w, time.Hour)}
	for _, user := range users {
		t.gitea.AddUser(w, user)
	}
	var group struct{ ID int }
	t.gitea.Call(w, "root", "POST /orgs", map[string]any{"username": "acme"}, nil)
	t.gitea.Call(w, "root", "POST /orgs/acme/teams", map[string]any{"name": "platform", "permission": "read", "units": []string{"repo.code"}}, &group)
	t.gitea.Call(w, "root", fmt.Sprintf("PUT /teams/%d/members/%s", group.ID, users[0]), nil, nil)
	var app struct {
		ID     string `json:"client_id"`
		Secret string `json:"client_secret"`
	}
	t.gitea.Call(w, "root", "POST /user/applications/oauth2", map[string]any{"name": "yuba", "confidential_client": true, "redirect_uris": []string{t.url + "/auth/callback"}}, &app)

	manifests := w.shell.Run("helm", "template", "yuba", filepath.Join(testenv.Root(), "charts", "yuba"), "--namespace", "yuba-system", "--show-only", "templates/ui.yaml",
		"--set", fmt.Sprintf("ui.url=%s,ui.oidc.issuer=%s,ui.oidc.clientID=%s,ui.oidc.scopes={email,groups},ui.oidc.groups={acme:platform}", t.url, t.issuer(w), app.ID))
	w.apply(manifests)
	if hasPods() {
		w.kubectl("create", "secret", "generic", "yuba-ui", "--namespace", "yuba-system", "--from-literal", "clientSecret="+app.Secret)
		// The browser and Gitea are on the node's loopback, the one place where the page does without TLS.
		w.kubectl("patch", "deployment", "yuba-ui", "--namespace", "yuba-system", "--patch", `{"spec": {"template": {"spec": {"hostNetwork": true}}}}`)
		w.kubectl("rollout", "status", "deployment/yuba-ui", "--namespace", "yuba-system", "--timeout", patience.String())
		return t
	}
	objects, err := install.Objects([]byte(manifests))
	must(w, err)
	var deployment appsv1.Deployment
	for _, object := range objects {
		if object.GetKind() == "Deployment" {
			must(w, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &deployment))
		}
	}
	dir, pod := w.TempDir(), deployment.Spec.Template.Spec
	must(w, os.WriteFile(dir+"/secret", []byte(app.Secret+"\n"), 0o600))
	must(w, w.writeKubeconfig(dir+"/kubeconfig", "yuba-system", pod.ServiceAccountName))
	w.serveAt(net.JoinHostPort(host, port), append(pod.Containers[0].Args, "--kubeconfig", dir+"/kubeconfig", "--oidc-client-secret-file", dir+"/secret")...)
	return t
}

// issuer is as Gitea spells it, which has changed between its versions.
func (t team) issuer(w *world) string {
	if _, found := get(w, t.gitea.URL+"/.well-known/openid-configuration", nil); strings.Contains(found, `"`+t.gitea.URL+`/"`) {
		return t.gitea.URL + "/"
	}
	return t.gitea.URL
}

// signIn opens a page in a window with no cookies, and goes through Gitea's forms.
func (t team) signIn(w *world, user, path string) tab {
	w.Helper()
	b := newTab(w, t.browser, t.url)
	b.open(path)
	b.await(`document.querySelector("#user_name")`)
	b.do(chromedp.SetValue(chromedp.CSS("#user_name"), user), chromedp.SetValue(chromedp.CSS("#password"), testenv.GiteaPassword), chromedp.Submit(chromedp.CSS("#password")))
	b.await(`document.querySelector("#authorize-app")`)
	b.click("#authorize-app")
	b.await(`location.href === %q && document.querySelector(".who")`, t.url+path)
	b.shows(".who", "oidc:"+user+"@test.invalid")
	return b
}

func (w *world) bind(namespace, role, subject string) {
	w.kubectl("create", "rolebinding", strings.NewReplacer("=", "-", "--", "").Replace(role+"-"+subject), "--namespace", namespace, "--clusterrole", role, subject)
}
