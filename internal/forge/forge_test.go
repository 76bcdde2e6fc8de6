package forge

import (
	"net/http"
	"strings"
	"testing"
)

func TestLocate(t *testing.T) {
	for _, c := range []struct {
		kind                           Kind
		address, repository, git, want string
	}{
		{GitHub, "", "", "https://github.com/acme/live.git", "https://github.com acme/live"},
		{GitHub, "", "", "git@github.com:acme/live.git", "https://github.com acme/live"},
		{GitHub, "", "", "https://someone@github.com/acme/live/", "https://github.com acme/live"},
		{GitLab, "", "", "ssh://git@git.example.com:2222/a/b/live.git", "https://git.example.com a/b/live"},
		{Gitea, "", "", "http://10.0.0.1:3000/acme/live", "http://10.0.0.1:3000 acme/live"},
		{Gitea, "https://example.com/git/", "", "https://example.com/git/acme/live.git", "https://example.com/git acme/live"},
		{Gitea, "https://example.com", "acme/live", "git://mirror/x", "https://example.com acme/live"},
		{Gitea, "", "", "https://example.com/git/acme/live.git", "Set pullRequests.repository"},
		{GitLab, "", "a/../b", "https://example.com/a/b", "Set pullRequests.repository"},
		{GitHub, "", "a/b?c", "https://example.com/a/b", "Set pullRequests.repository"},
		{GitHub, "example.com", "", "https://example.com/a/b", "pullRequests.url must be"},
		{GitHub, "https://a:b@example.com", "", "https://example.com/a/b", "pullRequests.url must be"},
	} {
		found, err := Locate(c.kind, c.address, c.repository, c.git)
		if err == nil && found.URL+" "+found.Repository != c.want || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%v: got %v, %v", c, found, err)
		}
	}
}

func FuzzLocate(f *testing.F) {
	f.Add("https://example.com/git", "", "git@example.com:a/b.git")
	f.Fuzz(func(t *testing.T, address, repository, git string) {
		found, err := Locate(GitHub, address, repository, git)
		if err == nil && (!strings.HasPrefix(found.URL, "http") || strings.Count(found.Repository, "/") != 1 || strings.ContainsAny(found.Repository, "?#% ")) {
			t.Errorf("accepted %v", found)
		}
	})
}

func TestSigned(t *testing.T) {
	// The example in GitHub's documentation, and the signature of the same body under an empty key.
	const secret, body = "It's a Secret to Everybody", "Hello, World!"
	const signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
	const keyless = "sha256=2bbcfa9524f3218c7a34b30e6936f8b1a4516cb097f1a85a1c7d98b5977ec769"
	for _, c := range []struct {
		kind                        Kind
		secret, header, value, body string
		want                        bool
	}{
		{GitHub, secret, "X-Hub-Signature-256", signature, body, true},
		{Gitea, secret, "X-Hub-Signature-256", signature, body, true},
		{GitHub, secret, "X-Hub-Signature-256", signature, body + " ", false},
		{GitHub, secret, "X-Hub-Signature-256", "", body, false},
		{GitHub, secret, "X-Gitlab-Token", secret, body, false},
		{GitHub, "", "X-Hub-Signature-256", keyless, body, false},
		{GitLab, secret, "X-Gitlab-Token", secret, body, true},
		{GitLab, secret, "X-Gitlab-Token", secret[1:], body, false},
		{GitLab, "", "X-Gitlab-Token", "", body, false},
	} {
		if Signed(c.kind, c.secret, http.Header{c.header: {c.value}}, strings.NewReader(c.body)) != c.want {
			t.Errorf("%+v", c)
		}
	}
}

func TestGitLabsSigningToken(t *testing.T) {
	// The signatures are the HMAC-SHA256 of "id.1.{}", with this key and with an empty one.
	const token, signature = "whsec_YSBrZXkgb2YgdGhpcnR5LXR3byBieXRlcyBmb3IgaXQ=", "v1,DY0/osGc/JFkMfWPP+wkK0lzywaazjSu7GCbeRdeFOk="
	for _, c := range []struct {
		secret, signature, body string
		want                    bool
	}{
		{token, signature, "{}", true},
		{token, "v1,other " + signature, "{}", true},
		{token, signature, "[]", false},
		{token, "", "{}", false},
		{"whsec_", "v1,N4fbcxeXySTqgU5jBARZYZ9FtZCU8v2kuXqbrIx+RWg=", "{}", false},
	} {
		header := http.Header{"Webhook-Id": {"id"}, "Webhook-Timestamp": {"1"}, "Webhook-Signature": {c.signature}, "X-Gitlab-Token": {c.secret}}
		if Signed(GitLab, c.secret, header, strings.NewReader(c.body)) != c.want {
			t.Errorf("%+v", c)
		}
	}
}
