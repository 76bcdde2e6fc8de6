package remote

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/testenv"
)

func TestResolveAndCheckout(t *testing.T) {
	shell := testenv.NewShell(t, testenv.Files(t, "-- repo/a.tf --\n# one\n")).In("repo")
	commit := func() string {
		shell.Run("git", "add", ".")
		shell.Run("git", "commit", "-qm", "change")
		return strings.TrimSpace(shell.Run("git", "rev-parse", "HEAD"))
	}
	shell.Run("git", "init", "-q", "-b", "main")
	first := commit()
	shell.Run("git", "tag", "-am", "note", "v1")
	shell.Run("git", "branch", "feature/main")
	testenv.Write(t, shell.Dir, "-- a.tf --\n# two\n")
	second := commit()
	backend := testenv.GitOverHTTP(t, filepath.Dir(shell.Dir))
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, token, _ := r.BasicAuth(); token != `a'b$c=\n` {
			w.Header().Set("WWW-Authenticate", "Basic")
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		backend.ServeHTTP(w, r)
	}))
	defer server.Close()
	open := func(source, host string) Repository {
		env, err := Environment(filepath.Join(t.TempDir(), "it's here"), source, []Credential{{Host: host, Token: `a'b$c=\n` + "\r\n"}}, proc.Env{})
		if err != nil {
			t.Fatal(err)
		}
		return Repository{server.URL + "/repo", shell.Env.With(env)}
	}

	repo := open(server.URL, "127.0.0.1")
	for ref, want := range map[string]string{"": second, "main": second, "v1": first, "refs/tags/v1": first, "feature/main": first, "nothing": ""} {
		if got, err := repo.Resolve(t.Context(), ref); got != want || (err == nil) != (want != "") {
			t.Errorf("%q: got %q, %v", ref, got, err)
		}
	}
	dir := t.TempDir()
	err := repo.Checkout(t.Context(), dir, first)
	if text, _ := os.ReadFile(filepath.Join(dir, "a.tf")); err != nil || string(text) != "# one\n" {
		t.Errorf("checked out %q, %v", text, err)
	}
	if _, err := open(strings.Replace(server.URL, "://", "://me@", 1), "127.0.0.1").Resolve(t.Context(), ""); err != nil {
		t.Errorf("with a user's name in the address: %v", err)
	}
	for want, refused := range map[string]Repository{
		"has no token for the host 127.0.0.1": open(server.URL, "other.invalid"),
		"is not sent over plain http://":      open("https://127.0.0.1/repo", "127.0.0.1"),
	} {
		if _, err := refused.Resolve(t.Context(), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if _, err := (Repository{shell.Dir, shell.Env}).Resolve(t.Context(), ""); err == nil {
		t.Error("a local path was read")
	}
}

func TestNamesStayNames(t *testing.T) {
	for _, credential := range []Credential{{Host: "a b"}, {Host: "a\nb"}, {Host: "-a"}, {Host: "../a"}, {Host: "a", Jump: &Jump{Host: "b", User: "%d"}}, {Host: "a", Token: "one\ntwo"}, {Host: "a:3000", Token: "t"}} {
		if _, err := Environment(t.TempDir(), "", []Credential{credential}, nil); err == nil {
			t.Errorf("%+v was accepted", credential)
		}
	}
}
