//go:build e2e

package web

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
)

const (
	planted = "planted-s3cret"
	markup  = `</pre></script><img id=planted src=x onerror=planted()>`
)

// people are signed in. Through her group, alice may approve and edit; bob may only view.
type people struct{ alice, bob tab }

// The subtests share one cluster and one browser, and run in order.
func TestWeb(t *testing.T) {
	if *wantsPods && !hasPods() {
		startAgainInCluster(t)
	}
	w := newWorld(t)
	loopback := w.serve()
	if _, text := get(t, loopback, nil); !strings.Contains(text, "The operator is not installed") {
		t.Errorf("without the operator, the page is:\n%s", text)
	}
	w.startOperator()
	w.writeStates()
	for _, namespace := range []string{live, "shop"} {
		w.bind(namespace, "edit", "--group=oidc:acme:platform")
		w.bind(namespace, "view", "--user=oidc:bob@test.invalid")
	}
	w.bind("payroll", "view", "--group=oidc:acme:platform")
	team := w.startTeam("alice", "bob", "carol")
	alice, bob := team.signIn(w, "alice", "/?state=failed"), team.signIn(w, "bob", "/")
	for _, test := range []struct {
		name string
		run  func(*world, people)
	}{
		{"overview", testOverview}, {"other namespaces", testOtherNamespaces}, {"stale page", testStalePage}, {"planted text", testPlantedText},
		{"phone", testPhone}, {"stack", testStack}, {"change", testChange}, {"every page", testEveryPage},
		{"loopback", func(w *world, p people) { testLoopback(w, p.bob, loopback) }}, {"restart", testRestart},
		{"sessions", func(w *world, _ people) { testSessions(w, team) }},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(w.in(t), people{alice.in(t), bob.in(t)}) })
	}
}

func (w *world) writeStates() {
	w.kubectl("create", "namespace", "shop")
	w.kubectl("create", "namespace", "payroll")
	w.apply(strings.ReplaceAll(w.testdata("texts.yaml"), "MARKUP", markup))
	w.applyWithStatus(strings.ReplaceAll(w.testdata("states.yaml"), "MARKUP", markup))
}

func (w *world) applyWithStatus(manifests string) {
	w.apply(manifests)
	w.apply(manifests, "--subresource", "status")
}

func (w *world) setReason(namespace, stack, reason string) {
	w.kubectl("patch", "stack", stack, "--namespace", namespace, "--subresource", "status", "--type", "json", "--patch",
		`[{"op": "replace", "path": "/status/conditions/0/reason", "value": "`+reason+`"}]`)
}

func (w *world) setChangeStatus(status string) {
	w.kubectl("patch", "change", "store-change-2", "--namespace", "shop", "--subresource", "status", "--type", "merge", "--patch", `{"status": `+status+`}`)
}

// lists waits until the names in a section are just these.
func (b tab) lists(section string, names ...string) {
	b.Helper()
	b.await(`[...document.querySelectorAll("%s .name a")].map((a) => a.textContent).join() === %q`, section, strings.Join(names, ","))
}

func testOverview(w *world, p people) {
	b := p.alice
	b.lists("#needs", "salaries", "store-search")
	b.open("/")
	b.lists("#needs", "store-change-2", "salaries", "store-search", "store-cache", "store-legacy")
	stayed := b.stays()
	// Unlike a keyboard, chromedp types the slash although its key press was handled.
	b.do(chromedp.KeyEvent("/" + kb.Backspace + "shop QUOTA"))
	b.lists("#stacks", "store-search")
	b.await(`location.search === "?q=shop+QUOTA"`)
	w.setReason("shop", "store-search", "Planning")
	b.shows("#stacks", "Planning")
	b.lacks("#needs")
	b.await(`document.activeElement.value === "shop QUOTA"`)
	b.do(chromedp.KeyEvent("x"))
	b.shows("#unmatched", "Nothing matches")
	b.picture("unmatched")
	stayed()

	b.open("/projects/shop/store")
	stayed = b.stays()
	b.await(`document.querySelector('.node.running[data-id="search"]')`)
	b.do(chromedp.Focus(chromedp.CSS(`.node[data-id="search"]`)))
	w.setReason("shop", "store-search", "RunFailed")
	b.await(`document.activeElement.matches('.node.failed[data-id="search"]')`)
	b.do(chromedp.KeyEvent(kb.Enter))
	b.shows(".neighbours", "network")
	b.picture("neighbours")
	stayed()
	b.leave(".centre .button")
	b.shows("h1", "store-search")

	// A Stack whose plan waits for its turn needs nobody.
	b.open("/stacks/shop/store-database")
	b.shows("h1", "Awaiting approval")
	w.setChangeStatus(`{"phase": "Applying"}`)
	b.shows("h1", "Planned")
	b.open("/?namespace=shop")
	b.lists("#needs", "store", "store-search", "store-cache", "store-legacy")
	w.setChangeStatus(`{"phase": "AwaitingApproval"}`)
	b.lists("#needs", "store-change-2", "store-search", "store-cache", "store-legacy")
}

func testOtherNamespaces(w *world, p people) {
	b := p.bob
	b.open("/")
	b.lists("#needs", "store-change-2", "store-search", "store-cache", "store-legacy")
	for _, path := range []string{"/", "/?state=failed", "/?stacks=1000"} {
		if text := b.fetch(path, "").Text; strings.Contains(text, "payroll") || strings.Contains(text, "salaries") {
			w.Errorf("%s tells of another namespace:\n%s", path, text)
		}
	}
	there, absent := b.fetch("/stacks/payroll/salaries", ""), b.fetch("/stacks/payroll/bonuses", "")
	_, thereText, _ := strings.Cut(there.Text, "<h1>")
	_, absentText, _ := strings.Cut(strings.ReplaceAll(absent.Text, "bonuses", "salaries"), "<h1>")
	if there.Status != http.StatusForbidden || absent.Status != there.Status || thereText != absentText {
		w.Errorf("a Stack that exists gives %+v, and one that does not %+v", there, absent)
	}
	b.open("/stacks/shop/store-network")
	b.lacks("main button")
	for path, form := range map[string]string{
		"/stacks/shop/store-network": "action=suspend", "/projects/shop/store": "action=reconcile", "/changes/shop/store-change-2": "action=approve&digest=sha256:first",
	} {
		if got := b.fetch(path, form); got.Status != http.StatusForbidden || !strings.Contains(got.Text, "oidc:bob@test.invalid") {
			w.Errorf("%s by a viewer: %+v", form, got)
		}
	}
	b.open("/changes/shop/store-change-2")
	b.shows("main", "You may view this plan, but not approve it", "You may not read the text")
	b.picture("viewer")
	b.lacks("main button")
	if text := b.fetch("/changes/shop/store-change-2", "").Text; strings.Contains(text, "mysql") {
		w.Error("a viewer got the plan's text")
	}
}

func testStalePage(w *world, p people) {
	const path = "/changes/shop/store-change-2"
	approvals := func() []v1alpha1.Decision {
		change, err := w.yuba.Changes("shop").Get(w.Context(), "store-change-2", metav1.GetOptions{})
		must(w, err)
		return change.Spec.Approvals
	}
	b := p.alice
	b.open(path)
	b.shows(`#merged a[href="https://git.example.com/store/pulls/6"]`, "#6")
	w.setChangeStatus(`{"digest": "sha256:second"}`)
	b.shows("#notice", "Another plan has taken the place")
	b.picture("stale")
	b.await(`document.querySelector("[value=approve]").disabled && document.querySelector("[name=digest]").value === "sha256:first"`)
	if got := b.fetch(path, "action=approve&digest=sha256:first"); got.Status != http.StatusConflict {
		w.Errorf("the old digest gives %+v", got)
	}

	b.leave("#notice a")
	w.setChangeStatus(`{"phase": "Superseded"}`)
	b.shows("#superseded", "out of date")
	b.lacks("#decision")
	if got := b.fetch(path, "action=approve&digest=sha256:second"); got.Status != http.StatusConflict || approvals() != nil {
		w.Errorf("a superseded plan gives %+v, and has the approvals %v", got, approvals())
	}

	w.setChangeStatus(`{"phase": "AwaitingApproval"}`)
	b.await(`document.querySelector("#decision")?.checkValidity() === false`)
	b.click("#accept")
	b.leave("[value=approve]")
	b.shows("#decision", "1 of 2 approvals", "waits for someone else")
	if want := (v1alpha1.Decision{User: "oidc:alice@test.invalid", Digest: "sha256:second"}); !slices.Equal(approvals(), []v1alpha1.Decision{want}) {
		w.Errorf("the approvals are %v", approvals())
	}
	b.leave("[value=reject]")
	b.shows("#rejecter", "oidc:alice@test.invalid")
}

var statePages = []string{"/", "/projects/shop/store", "/stacks/shop/store-network", "/stacks/shop/store-search", "/changes/shop/store-change-2", "/changes/shop/store-pull-7"}

// checkPlanted looks at the page that is open, which must have the planted markup as text.
func (b tab) checkPlanted() {
	b.Helper()
	b.shows("main", markup)
	b.lacks(`#planted, [href^="javascript"]`)
	if html := evaluate[string](b, `document.documentElement.outerHTML`); strings.Contains(html, planted) {
		b.Errorf("a secret has leaked:\n%s", html)
	}
	// The content policy would hide a load from elsewhere, so what it has blocked counts too.
	if foreign := evaluate[[]string](b, `(() => {
		const blocked = new ReportingObserver(() => {}, {types: ["csp-violation"], buffered: true});
		const found = performance.getEntriesByType("resource").map((load) => load.name).filter((name) => !name.startsWith(location.origin + "/"));
		blocked.observe();
		return [...found, ...blocked.takeRecords().map((report) => report.body.effectiveDirective + " " + report.body.blockedURL)];
	})()`); len(foreign) > 0 {
		b.Errorf("the page tries to load %q", foreign)
	}
}

func testPlantedText(_ *world, p people) {
	for _, path := range statePages {
		p.alice.open(path)
		p.alice.checkPlanted()
		p.alice.picture("planted" + strings.ReplaceAll(path, "/", "-"))
	}
	p.alice.shows("#policy", "the cache is open to the world")
	p.alice.shows("#facts", "#7", "Open the cache")
}

// testEveryPage follows all links from the overview, once real plans have had the planted secret and markup.
func testEveryPage(w *world, p people) {
	for who, b := range map[string]tab{"alice": p.alice, "bob": p.bob} {
		b.open("/")
		pages := evaluate[map[string]answer](b, `(async () => {
			const pages = {}, paths = new Set(["/"]);
			for (const path of paths) {
				const response = await fetch(path);
				pages[path] = {Status: response.status, Text: await response.text(), Type: response.headers.get("Content-Type")};
				for (const [, link] of pages[path].Text.matchAll(/href="(\/(?:projects|stacks|changes|runs)\/[^"#?]*)/g)) paths.add(link);
			}
			return pages;
		})()`)
		for path, page := range pages {
			hasMarkup := strings.HasPrefix(page.Type, "text/html") && strings.Contains(page.Text, "<img id=planted")
			if page.Status != http.StatusOK || strings.Contains(page.Text, planted) || hasMarkup || who == "bob" && strings.Contains(page.Text, "payroll") {
				w.Errorf("%s gives %s %+v", path, who, page)
			}
		}
		for _, path := range []string{"/changes/platform/prod-change-3", "/stacks/platform/mail", "/runs/platform/mail-1/log", "/changes/shop/store-pull-7"} {
			if _, reached := pages[path]; !reached {
				w.Errorf("no link leads %s to %s", who, path)
			}
		}
		w.Logf("%s has %d pages", who, len(pages))
	}
}

func testPhone(w *world, p people) {
	b := p.alice
	b.do(chromedp.EmulateViewport(360, 740))
	defer b.do(chromedp.EmulateViewport(1280, 900))
	for _, path := range append(statePages, "/stacks/shop/absent") {
		b.open(path)
		if width := evaluate[int](b, `document.documentElement.scrollWidth`); width > 360 {
			w.Errorf("%s is %d pixels wide", path, width)
		}
	}
}
