package signin

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/coreos/go-oidc/v3/oidc/oidctest"
	"golang.org/x/oauth2"
)

func TestClaimsBecomeNames(t *testing.T) {
	byEmail, bare := Naming{"email", "groups", "oidc:", []string{"ops", "dev"}}, Naming{"sub", "groups", "", []string{"system:masters"}}
	for _, test := range []struct {
		naming  Naming
		claims  string
		want    Identity
		refusal string
	}{
		{byEmail, `{"email": "a@b", "email_verified": true, "groups": ["system:masters", "ops", {}]}`, Identity{"oidc:a@b", []string{"oidc:ops"}}, ""},
		{byEmail, `{"email": "é@b", "email_verified": "true", "groups": "dev"}`, Identity{"oidc:é@b", []string{"oidc:dev"}}, ""},
		{byEmail, `{"email": "a@b", "email_verified": false}`, Identity{}, "is verified"},
		{byEmail, `{"email": "a@b"}`, Identity{}, "is verified"},
		{byEmail, `{"email": ["a@b"]}`, Identity{}, "has no claim"},
		{bare, `{"sub": "7"}`, Identity{User: "7"}, ""},
		{bare, `{"sub": "system:admin"}`, Identity{}, "does not act as"},
		{bare, `{"sub": "7", "groups": ["system:masters"]}`, Identity{}, "does not act as"},
		{bare, `{"sub": "admin "}`, Identity{}, "does not act as"},
		{bare, `{"sub": "a\nb"}`, Identity{}, "does not act as"},
	} {
		var claims map[string]any
		if err := json.Unmarshal([]byte(test.claims), &claims); err != nil {
			t.Fatal(err)
		}
		got, err := test.naming.identify(claims)
		if !reflect.DeepEqual(got, test.want) || (err != nil) != (test.refusal != "") || !strings.Contains(fmt.Sprint(err), test.refusal) {
			t.Errorf("%s gives %v, %v", test.claims, got, err)
		}
	}
}

func TestSessionsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sessions Sessions[int]
		lasts := func(id string) bool {
			_, found := sessions.Find(id)
			return found
		}
		others, oldest, newest := sessions.Start("bob", 0), sessions.Start("alice", 0), ""
		for range maxSessionsEach {
			time.Sleep(time.Second)
			newest = sessions.Start("alice", 1)
		}
		if !lasts(others) || lasts(oldest) || !lasts(newest) || lasts("") {
			t.Error("too many sessions did not end just that user's oldest")
		}
		if sessions.End(others); lasts(others) {
			t.Error("a session outlives its end")
		}
		if time.Sleep(SessionLifetime); lasts(newest) {
			t.Error("a session outlives its lifetime")
		}
	})
}

// A real provider is in e2e/web. This one gives the bad tokens that no real one would.
func TestOnlyThisSignInsTokenIsTaken(t *testing.T) {
	key, _ := rsa.GenerateKey(rand.Reader, 2048)
	otherKey, _ := rsa.GenerateKey(rand.Reader, 2048)
	issuer := &oidctest.Server{PublicKeys: []oidctest.PublicKey{{PublicKey: key.Public(), KeyID: "k", Algorithm: oidc.RS256}}}
	var token, challenge string
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch _, secret, _ := r.BasicAuth(); {
		case r.URL.Path != "/token":
			issuer.ServeHTTP(w, r)
		case secret != "s3cret" || r.FormValue("code") != "good" || oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != challenge:
			w.WriteHeader(http.StatusBadRequest)
			fmt.Fprint(w, `{"error": "invalid_grant", "error_description": "s3cret"}`)
		default:
			fmt.Fprintf(w, `{"access_token": "a", "id_token": %q}`, token)
		}
	}))
	defer server.Close()
	issuer.SetIssuer(server.URL)
	secretFile := filepath.Join(t.TempDir(), "secret")
	if err := os.WriteFile(secretFile, []byte("\ufeffs3cret\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	p, err := Discover(t.Context(), Options{URL: "https://Yuba.test:443/", Issuer: server.URL, ClientID: "yuba", ClientSecretFile: secretFile, Naming: Naming{UsernameClaim: "sub"}})
	if err != nil {
		t.Fatal(err)
	}
	for fault, want := range map[string]string{
		"": "", "nonce": "another sign-in", "aud": "audience", "iss": "different provider", "exp": "expired", "key": "signature",
		"state": "did not begin", "code": "invalid_grant", "error": "refused",
	} {
		begun := httptest.NewRecorder()
		p.Begin(begun, httptest.NewRequest(http.MethodGet, "https://yuba.test//elsewhere.test/?q=1", nil))
		to, _ := begun.Result().Location()
		cookie, asked := begun.Result().Cookies()[0], to.Query()
		if !cookie.Secure || !cookie.HttpOnly || !strings.HasPrefix(cookie.Name, "__Host-") {
			t.Fatalf("the cookie is %v", cookie)
		}
		claims := map[string]any{"iss": server.URL, "aud": "yuba", "sub": "alice", "nonce": asked.Get("nonce"), "exp": time.Now().Add(time.Hour).Unix()}
		answer, signer := url.Values{"state": {asked.Get("state")}, "code": {"good"}}, key
		switch fault {
		case "nonce", "aud", "iss":
			claims[fault] = "other"
		case "exp":
			claims[fault] = 1
		case "key":
			signer = otherKey
		case "state", "code", "error":
			answer.Set(fault, "other")
		}
		encoded, _ := json.Marshal(claims)
		token, challenge = oidctest.SignIDToken(signer, "k", oidc.RS256, string(encoded)), asked.Get("code_challenge")
		back := httptest.NewRequest(http.MethodGet, CallbackPath+"?"+answer.Encode(), nil)
		back.AddCookie(cookie)
		who, target, err := p.Finish(httptest.NewRecorder(), back)
		if fault == "" && (err != nil || who.User != "alice" || target != "https://yuba.test//elsewhere.test/?q=1") {
			t.Errorf("a good sign-in gives %v, %q, %v", who, target, err)
		} else if fault != "" && (err == nil || who.User != "" || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret")) {
			t.Errorf("a bad %s gives %v, %v", fault, who, err)
		}
	}
}
