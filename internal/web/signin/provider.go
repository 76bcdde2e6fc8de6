// Package signin finds out who someone is from an OpenID Connect provider, and remembers it for a session.
package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// CallbackPath is where the provider sends people back to.
const CallbackPath = "/auth/callback"

// Options are the --url and --oidc flags.
type Options struct {
	// URL is where people open the page.
	URL                                string
	Issuer, ClientID, ClientSecretFile string
	Scopes                             []string
	Naming
}

// Provider signs people in with the authorization code flow, PKCE and a nonce.
type Provider struct {
	// URL is where people open the page. It has no path, and no port if that is the scheme's own.
	URL      *url.URL
	options  Options
	provider *oidc.Provider
	client   *http.Client
}

// IsLoopback reports whether a host without a port can only be this machine.
func IsLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return err == nil && address.IsLoopback() || strings.EqualFold(host, "localhost")
}

func secureURL(flag, given string) (*url.URL, error) {
	parsed, err := url.Parse(given)
	if err != nil || parsed.Hostname() == "" || parsed.User != nil || parsed.Scheme != "https" && (parsed.Scheme != "http" || !IsLoopback(parsed.Hostname())) {
		return nil, fmt.Errorf("%s must be an address that starts with https://, without a password. Plain http is only for loopback", flag)
	}
	return parsed, nil
}

// Discover checks the options, and reads the provider's configuration.
func Discover(ctx context.Context, options Options) (*Provider, error) {
	if options.URL == "" || options.Issuer == "" || options.ClientID == "" || options.ClientSecretFile == "" {
		return nil, errors.New("sign-in needs all of --url, --oidc-issuer, --oidc-client-id and --oidc-client-secret-file")
	}
	page, err := secureURL("--url", options.URL)
	if err != nil {
		return nil, err
	}
	if strings.Trim(page.Path, "/")+page.RawQuery+page.Fragment != "" {
		return nil, fmt.Errorf("--url %s has a path. The page needs a host of its own", options.URL)
	}
	if _, err := secureURL("--oidc-issuer", options.Issuer); err != nil {
		return nil, err
	}
	p := &Provider{URL: &url.URL{Scheme: page.Scheme}, options: options, client: &http.Client{Timeout: 30 * time.Second}}
	p.URL.Host = p.plainHost(page.Host)
	if _, err := p.secret(); err != nil {
		return nil, err
	}
	if p.provider, err = oidc.NewProvider(oidc.ClientContext(ctx, p.client), options.Issuer); err != nil {
		return nil, fmt.Errorf("cannot use --oidc-issuer %s: %.500s", options.Issuer, err.Error())
	}
	return p, nil
}

func (p *Provider) plainHost(host string) string {
	return strings.TrimSuffix(strings.ToLower(host), map[string]string{"http": ":80", "https": ":443"}[p.URL.Scheme])
}

// Serves reports whether a Host header names the page.
func (p *Provider) Serves(host string) bool { return p.plainHost(host) == p.URL.Host }

// secret is read each time, so that a new one needs no restart.
func (p *Provider) secret() (string, error) {
	content, err := os.ReadFile(p.options.ClientSecretFile)
	if err != nil {
		return "", fmt.Errorf("--oidc-client-secret-file: %w", err)
	}
	secret := strings.TrimSpace(strings.TrimPrefix(string(content), "\ufeff"))
	if secret == "" {
		return "", fmt.Errorf("--oidc-client-secret-file %s is empty", p.options.ClientSecretFile)
	}
	return secret, nil
}

func (p *Provider) oauth(secret string) *oauth2.Config {
	return &oauth2.Config{
		ClientID: p.options.ClientID, ClientSecret: secret, Endpoint: p.provider.Endpoint(),
		RedirectURL: p.URL.String() + CallbackPath, Scopes: append([]string{oidc.ScopeOpenID}, p.options.Scopes...),
	}
}

// Cookie is one that no script reads, and that no other host can set. A lifetime below 0 deletes it.
func (p *Provider) Cookie(name, value string, lifetime time.Duration) *http.Cookie {
	cookie := &http.Cookie{Name: name, Value: value, Path: "/", MaxAge: int(lifetime.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode}
	if p.URL.Scheme == "https" {
		cookie.Name, cookie.Secure = "__Host-"+name, true
	}
	return cookie
}

// attemptCookie has a name for each attempt, so that several tabs can sign in at once.
func (p *Provider) attemptCookie(state, value string, lifetime time.Duration) *http.Cookie {
	return p.Cookie("yuba-signin-"+state, value, lifetime)
}

// Begin sends the browser to the provider, and has it remember the page that it asked for.
func (p *Provider) Begin(w http.ResponseWriter, r *http.Request) {
	const maxTarget = 1024
	state, nonce, verifier, target := rand.Text(), rand.Text(), oauth2.GenerateVerifier(), r.URL.RequestURI()
	if len(target) > maxTarget {
		target = "/"
	}
	http.SetCookie(w, p.attemptCookie(state, nonce+"."+verifier+"."+base64.RawURLEncoding.EncodeToString([]byte(target)), 15*time.Minute))
	http.Redirect(w, r, p.oauth("").AuthCodeURL(state, oidc.Nonce(nonce), oauth2.S256ChallengeOption(verifier)), http.StatusSeeOther)
}

// Finish takes the provider's answer, and returns who has signed in and the address of the page that they asked for.
func (p *Provider) Finish(w http.ResponseWriter, r *http.Request) (who Identity, target string, err error) {
	answer := r.URL.Query()
	spent := p.attemptCookie(answer.Get("state"), "", -time.Second)
	var attempt []string
	if cookie, err := r.Cookie(spent.Name); err == nil {
		attempt = strings.Split(cookie.Value, ".")
	}
	if len(attempt) != 3 {
		return who, "", errors.New("this sign-in did not begin in this browser, or took too long")
	}
	http.SetCookie(w, spent)
	if answer.Has("error") {
		return who, "", fmt.Errorf("the provider refused: %.300s", cmp.Or(answer.Get("error_description"), answer.Get("error")))
	}
	claims, err := p.claims(oidc.ClientContext(r.Context(), p.client), answer.Get("code"), attempt[0], attempt[1])
	if err != nil {
		return who, "", err
	}
	who, err = p.options.identify(claims)
	path, _ := base64.RawURLEncoding.DecodeString(attempt[2])
	return who, p.URL.String() + "/" + strings.TrimPrefix(string(path), "/"), err
}

func (p *Provider) claims(ctx context.Context, code, nonce, verifier string) (claims map[string]any, err error) {
	secret, err := p.secret()
	if err != nil {
		return nil, err
	}
	tokens, err := p.oauth(secret).Exchange(ctx, code, oauth2.VerifierOption(verifier))
	if refusal, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		// The rest of its answer may repeat the request, with the client's secret.
		return nil, fmt.Errorf("the provider gave no token: %s %s", refusal.Response.Status, refusal.ErrorCode)
	} else if err != nil {
		return nil, err
	}
	signed, _ := tokens.Extra("id_token").(string)
	token, err := p.provider.Verifier(&oidc.Config{ClientID: p.options.ClientID}).Verify(ctx, signed)
	if err != nil {
		return nil, err
	}
	if token.Nonce != nonce {
		return nil, errors.New("the provider's token belongs to another sign-in")
	}
	err = token.Claims(&claims)
	return claims, err
}
