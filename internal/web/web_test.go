package web

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"pgregory.net/rapid"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/web/signin"
)

func TestUnsafeOrIncompleteOptionsAreRefused(t *testing.T) {
	team := func(url, issuer string) *signin.Options {
		return &signin.Options{URL: url, Issuer: issuer, ClientID: "yuba", ClientSecretFile: "absent"}
	}
	for want, options := range map[string]Options{
		"is not on loopback":         {Address: "0.0.0.0:0"},
		"example.test:80 is not on":  {Address: "example.test:80"},
		"is not an address":          {Address: "8420"},
		"is not a namespace's name":  {Namespaces: []string{"a/b"}},
		"sign-in needs all of":       {SignIn: team("https://yuba.test", "")},
		"--url must be":              {SignIn: team("http://yuba.test", "https://id.test")},
		"--oidc-issuer must be":      {SignIn: team("https://yuba.test", "http://id.test")},
		"needs a host of its own":    {SignIn: team("https://yuba.test/ui", "https://id.test")},
		"--oidc-client-secret-file:": {SignIn: team("https://yuba.test", "https://id.test")},
	} {
		if options.Cluster, options.Log = (&rest.Config{}), io.Discard; options.Address == "" {
			options.Address = "127.0.0.1:0"
		}
		if err := Serve(t.Context(), options, func(string) { t.Fatal("it serves") }); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestOtherSitesAreKeptOut(t *testing.T) {
	guarded := (&server{audience: &caller{}}).guard(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	for request, want := range map[string]int{
		"GET localhost:8420":     http.StatusOK,
		"GET [::1]:8420":         http.StatusOK,
		"GET localhost.bad.test": http.StatusForbidden,
		"GET 0.0.0.0:8420":       http.StatusForbidden,
		"GET localhost Sec-Fetch-Site=cross-site Sec-Fetch-Dest=document":  http.StatusOK,
		"GET localhost Sec-Fetch-Site=cross-site Sec-Fetch-Dest=image":     http.StatusForbidden,
		"GET localhost Sec-Fetch-Site=same-site Sec-Fetch-Dest=iframe":     http.StatusForbidden,
		"POST localhost Sec-Fetch-Site=same-origin":                        http.StatusOK,
		"POST localhost Sec-Fetch-Site=cross-site Sec-Fetch-Dest=document": http.StatusForbidden,
		"POST localhost:1 Origin=http://localhost:2":                       http.StatusForbidden,
		"POST localhost Origin=null":                                       http.StatusForbidden,
	} {
		parts := strings.Fields(request)
		r, w := httptest.NewRequest(parts[0], "http://"+parts[1]+"/", nil), httptest.NewRecorder()
		for _, header := range parts[2:] {
			name, value, _ := strings.Cut(header, "=")
			r.Header.Set(name, value)
		}
		if guarded.ServeHTTP(w, r); w.Code != want || w.Header().Get("Content-Security-Policy") == "" {
			t.Errorf("%s gives %d, with %v", request, w.Code, w.Header())
		}
	}
}

func TestTheKeyAdmitsTheCaller(t *testing.T) {
	c := &caller{person: &person{}, key: "right", cookie: "key"}
	visit := func(address string, cookies ...*http.Cookie) (*person, *http.Response) {
		r, w := httptest.NewRequest(http.MethodGet, address, nil), httptest.NewRecorder()
		for _, cookie := range cookies {
			r.AddCookie(cookie)
		}
		return c.admit(w, r), w.Result()
	}
	for _, address := range []string{"/", "/?key=", "/?key=wrong"} {
		if p, response := visit(address, &http.Cookie{Name: "key", Value: "wrong"}); p != nil || response.StatusCode != http.StatusForbidden {
			t.Errorf("%s gives %s", address, response.Status)
		}
	}
	_, first := visit(c.address(&net.TCPAddr{IP: net.IPv6loopback, Port: 1}))
	if p, _ := visit("/", first.Cookies()...); p == nil {
		t.Error("the printed address does not admit")
	}
}

// Another account could otherwise post, hang up, and be taken for root.
func TestAClosedConnectionHasNoOwner(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux tells")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	for _, hangsUp := range []bool{false, true} {
		client, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer client.Close()
		conn, err := listener.Accept()
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		if hangsUp {
			client.Close()
		}
		if isOwn := withConnection(t.Context(), conn).Value(connectionKey{}).(func() bool)(); isOwn == hangsUp {
			t.Errorf("hung up: %t, and the caller's: %t", hangsUp, isOwn)
		}
	}
}

func TestStatesOfAStack(t *testing.T) {
	for _, test := range []struct {
		reason, also string
		suspend      bool
		state, label string
	}{
		{v1alpha1.ReasonApplied, "", false, ready, "Ready"},
		{v1alpha1.ReasonApplied, "", true, suspended, "Suspended"},
		{v1alpha1.ReasonApplied, v1alpha1.ConditionDrifted, false, drifted, "Drifted"},
		{v1alpha1.ReasonApplying, "", true, running, "Applying"},
		{v1alpha1.ReasonAwaitingApproval, "", false, waiting, "Awaiting approval"},
		{v1alpha1.ReasonAwaitingApproval, v1alpha1.ConditionStateAtRisk, false, failed, "State at risk"},
		{v1alpha1.ReasonStateLocked, "", true, failed, "State locked"},
		{v1alpha1.ReasonStackVanished, "", true, removed, "Removed from git"},
		{v1alpha1.ReasonDependencyNotReady, "", false, pending, "Dependency not ready"},
	} {
		stack, status := &v1alpha1.Stack{}, metav1.ConditionFalse
		if test.reason == v1alpha1.ReasonApplied {
			status = metav1.ConditionTrue
		}
		stack.Spec.Suspend = test.suspend
		stack.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: status, Reason: test.reason}, {Type: test.also, Status: metav1.ConditionTrue}}
		if r := rowOf(stack); r.State != test.state || r.Label != test.label {
			t.Errorf("%+v is %s, %q", test, r.State, r.Label)
		}
	}
}

func TestAStackWaitsOnlyWhileItsChangeDoes(t *testing.T) {
	for phase, want := range map[v1alpha1.ChangePhase]string{
		v1alpha1.ChangePlanning: "", v1alpha1.ChangeAwaitingApproval: "/changes/shop/c", v1alpha1.ChangeApplying: "", "hidden": "/stacks/shop/db",
	} {
		stack := &row{Resource: stacks, Namespace: "shop", Name: "db", State: waiting, change: "c"}
		rows := []*row{stack, {Resource: changes, Namespace: "other", Name: "c", State: running}}
		if phase != "hidden" {
			rows = append(rows, rowOf(&v1alpha1.ProjectChange{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "c"}, Status: v1alpha1.ChangeStatus{Phase: phase}}))
		}
		withinChanges(rows)
		got := ""
		for _, r := range needingPerson(rows) {
			got += r.Link()
		}
		if got != want || stack.State != waiting {
			t.Errorf("when the Change is %s, %q needs a person, and the shared row is %s", phase, got, stack.State)
		}
	}
}

func TestCommitsLinkOnlyToForges(t *testing.T) {
	for repository, want := range map[string]string{
		"https://token@github.com/acme/live.git": "https://github.com/acme/live/commit/abc",
		"https://git.example.com/live":           "",
		"https://git.example.com/acme/live":      "",
		"ssh://git@gitlab.com:22/acme/ops/live":  "https://gitlab.com/acme/ops/live/commit/abc",
		"git@github.com:acme/live":               "https://github.com/acme/live/commit/abc",
	} {
		var project v1alpha1.Project
		if project.Spec.Source.Git.URL = repository; commitLink(&project, "abc") != want {
			t.Errorf("%s links to %q", repository, commitLink(&project, "abc"))
		}
	}
}

func TestAnAddressLosesItsToken(t *testing.T) {
	for given, want := range map[string]string{
		"https://token@host/a@b.git":   "https://host/a@b.git",
		"https://to%zz@ken@host/a?t=1": "https://host/a",
		"git@host:acme/live":           "git@host:acme/live",
	} {
		if got := withoutUser(v1alpha1.GitSource{URL: given}).URL; got != want {
			t.Errorf("%s is shown as %s", given, got)
		}
	}
}

func TestAnObjectsPageWakesOnlyForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := &index{versions: map[string]int{}, moved: make(chan struct{})}
		s := x.add(stacks, "shop")
		_ = s.Replace(nil, "")
		for _, test := range []struct {
			page, touched string
			waits         time.Duration
		}{{"shop/db", "db", 0}, {"shop/db", "cache", holdLimit}, {"unwatched/db", "db", idlePause}} {
			namespace, name, _ := strings.Cut(test.page, "/")
			wait, began := x.watchObject(stacks)(namespace, name), time.Now()
			_ = s.Update(&v1alpha1.Stack{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: test.touched}})
			ctx, cancel := context.WithTimeout(t.Context(), holdLimit)
			wait(ctx)
			if cancel(); time.Since(began) != test.waits {
				t.Errorf("%+v waited for %v", test, time.Since(began))
			}
		}
	})
}

func TestALongLogKeepsItsEnd(t *testing.T) {
	var log runLog
	for i := range 50000 {
		fmt.Fprintf(&log, "line %d\n", i)
	}
	if text := log.Text(); !log.Cut || len(text) > maxShownLog || !strings.HasPrefix(text, "line ") || !strings.HasSuffix(text, "line 49999\n") {
		t.Errorf("it has %d bytes, from %.20q", len(text), text)
	}
}

func TestTextInAPlanStaysText(t *testing.T) {
	pieces := rapid.SliceOfN(rapid.SampledFrom([]string{"<x ", "</script><x ", `"><x `, "\n  + ", "\u202e", "\x1b[8m", "\r", "\x00", "\xff", "/", "..", "<<EOT\n", "é"}), 1, 8)
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(pieces.Draw(t, "text"), "")
		lost := []v1alpha1.Change{{Address: text, Actions: []string{"delete"}}}
		plan := &stackPlan{Text: &v1alpha1.PlanText{Text: text, Denial: text, Destroys: lost}, ChangeStack: v1alpha1.ChangeStack{
			Name: "a", Path: text, Message: text,
			Plan: &v1alpha1.Plan{Summary: text, Warning: text, Cause: text, Kind: v1alpha1.PlanProvisional, Policy: v1alpha1.PolicyDenied, Destroy: 1},
		}}
		r := &review{
			row: &row{Resource: changes, Message: text}, Pull: &v1alpha1.ChangePullRequest{Title: text, Author: text, URL: "https://" + text},
			Summary: text, Removed: []string{text}, Plans: []*stackPlan{plan}, Shown: portion[*stackPlan]{Items: []*stackPlan{plan}}, Open: true,
		}
		shown, err := page{template: "review", Data: r}.draw()
		if html := string(shown.html); err != nil || strings.Contains(html, "<x ") || strings.ContainsAny(html, "\u202e\x1b\r\x00") {
			t.Fatalf("%v\n%s", err, html)
		}
	})
}
