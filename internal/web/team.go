package web

import (
	"fmt"
	"log"
	"net"
	"net/http"
	"time"

	"k8s.io/client-go/rest"

	"github.com/yuba/yuba/internal/web/signin"
)

const sessionCookie = "yuba-session"

// team is the audience behind sign-in. The cluster is asked in each person's own name.
type team struct {
	provider *signin.Provider
	cluster  *rest.Config
	sessions signin.Sessions[*person]
	log      *log.Logger
}

func newTeam(provider *signin.Provider, cluster *rest.Config, log *log.Logger, mux *http.ServeMux) *team {
	t := &team{provider: provider, cluster: cluster, log: log}
	mux.HandleFunc("GET "+signin.CallbackPath, t.signIn)
	mux.HandleFunc("POST /auth/sign-out", t.signOut)
	mux.HandleFunc("GET /auth/sign-out", func(w http.ResponseWriter, r *http.Request) {
		if _, signedIn := t.sessions.Find(t.sessionOf(r)); signedIn {
			http.Redirect(w, r, "/", http.StatusSeeOther)
			return
		}
		refuse(w, nil, &problem{Status: http.StatusOK, Title: "You have signed out", Link: "Sign in again"})
	})
	return t
}

func (t *team) address(net.Addr) string { return t.provider.URL.String() + "/" }

func (t *team) serves(host string) bool { return t.provider.Serves(host) }

func (t *team) sessionOf(r *http.Request) string {
	if cookie, err := r.Cookie(t.provider.Cookie(sessionCookie, "", 0).Name); err == nil {
		return cookie.Value
	}
	return ""
}

func (t *team) admit(w http.ResponseWriter, r *http.Request) *person {
	p, signedIn := t.sessions.Find(t.sessionOf(r))
	switch {
	case signedIn:
	case r.Method == http.MethodGet && r.Header.Get(shownHeader) == "":
		t.provider.Begin(w, r)
	default:
		refuse(w, nil, &problem{Status: http.StatusUnauthorized, Title: "Your session has ended", Advice: "Nothing was done.", Link: "Sign in again", Target: r.URL.Path})
	}
	return p
}

func (t *team) signIn(w http.ResponseWriter, r *http.Request) {
	who, target, err := t.provider.Finish(w, r)
	var p *person
	if err == nil {
		p, err = t.actAs(r, who)
	}
	if err != nil {
		t.log.Printf("A sign-in failed: %q", err)
		refuse(w, nil, &problem{Status: http.StatusForbidden, Title: "You could not be signed in", Detail: err.Error(), Link: "Try again"})
		return
	}
	t.log.Printf("%q signed in, with the groups %q", who.User, who.Groups)
	t.sessions.End(t.sessionOf(r))
	http.SetCookie(w, t.provider.Cookie(sessionCookie, t.sessions.Start(who.User, p), signin.SessionLifetime))
	http.Redirect(w, r, target, http.StatusSeeOther)
}

func (t *team) actAs(r *http.Request, who signin.Identity) (*person, error) {
	cluster := rest.CopyConfig(t.cluster)
	cluster.Impersonate = rest.ImpersonationConfig{UserName: who.User, Groups: who.Groups}
	p, err := newPerson(cluster)
	if err != nil {
		return nil, err
	}
	if err := p.identify(r.Context()); err != nil {
		return nil, fmt.Errorf("the cluster does not let the page act as %s: %w", who.User, err)
	}
	// A proxy before the API server may drop the request's impersonation, and everyone would then be the page.
	if p.Name != who.User {
		return nil, fmt.Errorf("the cluster takes %s for %s", who.User, p.Name)
	}
	p.Groups, p.SignedIn = who.Groups, true
	return p, nil
}

func (t *team) signOut(w http.ResponseWriter, r *http.Request) {
	t.sessions.End(t.sessionOf(r))
	http.SetCookie(w, t.provider.Cookie(sessionCookie, "", -time.Second))
	http.Redirect(w, r, r.URL.Path, http.StatusSeeOther)
}
