//go:build e2e

package web

import (
	"cmp"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/yuba/yuba/api/v1alpha1"
)

// plantedCode puts a secret, and markup, in a stack's plan, log and outputs.
const plantedCode = `
variable "password" { type = string }
resource "terraform_data" "planted" { input = { password = var.password, note = "` + markup + `" } }
output "note" { value = "` + markup + `" }
output "echo" { value = nonsensitive(sensitive(var.password)) }
output "login" {
  value     = "admin:${var.password}"
  sensitive = true
}
`

// testStack follows a Stack of its own, whose apply waits at a gate.
func testStack(w *world, p people) {
	gate, err := net.Listen("tcp", net.JoinHostPort(cmp.Or(os.Getenv("NODE_IP"), "127.0.0.1"), "0"))
	must(w, err)
	defer gate.Close()
	_, port, _ := net.SplitHostPort(gate.Addr().String())
	code := plantedCode + `resource "terraform_data" "slow" {
  provisioner "local-exec" {
    interpreter = ["bash", "-c"]
    command     = "echo before-$((1+1)); cat </dev/tcp/` + gate.Addr().(*net.TCPAddr).IP.String() + "/" + port + `; echo after-$((1+2))"
  }
}`
	w.apply(`apiVersion: v1
kind: Secret
metadata: {name: mail}
stringData: {password: `+planted+`}
---
apiVersion: yuba.dev/v1alpha1
kind: Stack
metadata: {name: mail}
spec:
  variablesFrom: [{secretRef: {name: mail}}]
  source:
    inline:
      main.tf: |
        `+strings.ReplaceAll(strings.TrimSpace(code), "\n", "\n        "), "--namespace", live)

	b := p.alice
	b.open("/stacks/platform/mail")
	b.leave("#waiting a")
	b.shows("#plans", "terraform_data.planted will be created")
	b.checkPlanted()
	b.picture("run")
	b.leave("[value=approve]")
	b.shows("#approvers", "oidc:alice@test.invalid")

	b.open("/stacks/platform/mail")
	stayed := b.stays()
	b.shows(".log", "before-2")
	if strings.Contains(evaluate[string](b, `document.querySelector(".log").textContent`), "after-3") {
		w.Error("the apply did not wait at the gate")
	}
	waiting, err := gate.Accept()
	must(w, err)
	waiting.Close()
	b.shows(".log", "after-3")
	b.shows("#history", "Succeeded")
	b.shows("#outputs", "note", "login", "echo", "sensitive")
	b.picture("stack")
	b.checkPlanted()
	stayed()
	if log := b.fetch("/runs/platform/mail-1/log", ""); !strings.Contains(log.Text, "after-3") || strings.Contains(log.Text, planted) {
		w.Errorf("the whole log is %+v", log)
	}
	p.bob.open("/stacks/platform/mail")
	p.bob.shows("#outputs", "a Secret that you may not read")

	b.leave("[value=suspend]")
	b.shows("h1", "Suspended")
	if got := b.fetch("/stacks/platform/mail", "action=reconcile"); got.Status != http.StatusConflict || !strings.Contains(got.Text, "Resume it first") {
		w.Errorf("reconciling a suspended Stack gives %+v", got)
	}
	b.leave("[value=resume]")
	b.leave("[value=reconcile]")
	b.lists("#history", "mail-2", "mail-1")
}

// testChange follows a commit of the example from its push to its apply.
func testChange(w *world, p people) {
	repo := w.startExample()
	b := p.alice
	b.open("/projects/platform/prod")
	p.bob.open("/projects/platform/prod")
	p.bob.await(`document.querySelectorAll("svg .node.ready").length === 4`)
	stayed := p.bob.stays()

	repo.commit("stacks/shop/main.tf", `\z`, plantedCode)
	w.changeIs("prod-change-2", v1alpha1.ChangeAwaitingApproval)
	b.leave(".callout.waiting a")
	b.shows("#plans", "terraform_data.planted will be created")
	b.checkPlanted()

	// A newer commit takes the approval off the open page.
	repo.changeDomain("example.org")
	b.shows("#superseded", "out of date")
	b.lacks("#decision")
	b.leave("#superseded a")
	b.leave(`#changes a[href$="prod-change-3"]`)
	b.shows("#decision", "to destroy")
	b.shows("#destroys", "stacks/platform", "terraform_data.certificate", "stacks/blog", "replace module.service.terraform_data.route")
	b.shows("#plan-prod-blog", "Provisional", "platform", "must be replaced")
	b.shows("#facts", "Passed by 3 plans")
	p.bob.await(`document.querySelector('.node.waiting[data-id="blog"]')`)
	approval := "action=approve&digest=" + evaluate[string](b, `document.querySelector("[name=digest]").value`)
	if got := p.bob.fetch("/changes/platform/prod-change-3", approval); got.Status != http.StatusForbidden {
		w.Errorf("a viewer's approval gives %+v", got)
	}

	b.tabTo("#accept")
	b.do(chromedp.KeyEvent(" "))
	b.tabTo("[value=approve]")
	b.picture("keyboard")
	b.do(chromedp.KeyEvent(kb.Enter))
	b.shows("#approvers", "oidc:alice@test.invalid")
	approverStayed := b.stays()
	b.shows("h1", "Succeeded")
	b.shows("#plan-prod-blog summary", "Applied")
	b.checkPlanted()
	approverStayed()
	b.picture("applied")
	p.bob.await(`document.querySelectorAll("svg .node.ready").length === 4`)
	stayed()
	change := w.changeIs("prod-change-3", v1alpha1.ChangeSucceeded)
	if want := (v1alpha1.Decision{User: "oidc:alice@test.invalid", Digest: change.Status.Digest}); !slices.Equal(change.Spec.Approvals, []v1alpha1.Decision{want}) {
		w.Errorf("the approvals are %v", change.Spec.Approvals)
	}
	b.open("/stacks/platform/prod-shop")
	b.checkPlanted()
}
