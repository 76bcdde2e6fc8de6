package testenv

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"
)

// GiteaPassword signs in every user of a Gitea.
const GiteaPassword = "only-for-tests"

// Gitea is a real server with one user at first, the admin root.
type Gitea struct {
	URL string
}

// NewGitea starts a server on host, or with "" on loopback. Settings are more sections of its app.ini.
func NewGitea(t testing.TB, host, settings string) Gitea {
	t.Helper()
	loopback, port := FreeAddress(t)
	host = cmp.Or(host, loopback)
	g, dir := Gitea{"http://" + net.JoinHostPort(host, port)}, t.TempDir()
	Write(t, dir, fmt.Sprintf(`-- app.ini --
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true
[server]
HTTP_ADDR = %s
HTTP_PORT = %s
ROOT_URL = %s/
OFFLINE_MODE = true
DISABLE_SSH = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$16
[webhook]
ALLOWED_HOST_LIST = loopback,private
[cron.update_checker]
ENABLED = false
%s
`, host, port, g.URL, settings))
	program, shell := Tool(t, "gitea"), NewShell(t, dir)
	command := func(args ...string) *exec.Cmd {
		return shell.Command(program, append([]string{"--work-path", dir, "--custom-path", dir + "/custom", "--config", dir + "/app.ini"}, args...)...)
	}
	for _, args := range [][]string{{"migrate"}, {"admin", "user", "create", "--admin", "--username", "root", "--email", "root@test.invalid", "--password", GiteaPassword}} {
		if output, err := command(args...).CombinedOutput(); err != nil {
			t.Fatalf("gitea %s: %v\n%s", args[0], err, output)
		}
	}
	Serve(t, command("web"), func() error { return g.Try("root", "GET /user", nil, nil) })
	return g
}

// AddUser makes a user, and returns a token of theirs with those scopes, or else with all.
func (g Gitea) AddUser(t testing.TB, name string, scopes ...string) string {
	t.Helper()
	g.Call(t, "root", "POST /admin/users", map[string]any{"username": name, "email": name + "@test.invalid", "password": GiteaPassword, "must_change_password": false}, nil)
	if len(scopes) == 0 {
		scopes = []string{"all"}
	}
	var token struct{ SHA1 string }
	g.Call(t, name, "POST /users/"+name+"/tokens", map[string]any{"name": "test", "scopes": scopes}, &token)
	return token.SHA1
}

// Call makes a request such as "GET /user" of the API, as a user. Body and answer are JSON, and may be nil.
func (g Gitea) Call(t testing.TB, user, request string, body, answer any) {
	t.Helper()
	if err := g.Try(user, request, body, answer); err != nil {
		t.Fatal(err)
	}
}

// Try is Call for a request that may fail.
func (g Gitea) Try(user, request string, body, answer any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	method, path, _ := strings.Cut(request, " ")
	call, err := http.NewRequest(method, g.URL+"/api/v1"+path, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	call.SetBasicAuth(user, GiteaPassword)
	call.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(call)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = fmt.Errorf("%s as %s: %s: %s", request, user, response.Status, text)
	}
	if err != nil || answer == nil {
		return err
	}
	return json.Unmarshal(text, answer)
}
