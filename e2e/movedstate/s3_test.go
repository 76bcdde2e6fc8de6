//go:build e2e

// Package movedstate tests that states follow moves on real servers, and after a kill.
package movedstate

import (
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/yuba/yuba/internal/state"
	"github.com/yuba/yuba/internal/testenv"
)

const project = `
-- .gitignore --
backend.tf
.terraform*
-- root.hcl --
remote_state {
  backend  = "s3"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config = {
    bucket                      = "states"
    key                         = "${path_relative_to_include()}/terraform.tfstate"
    region                      = "us-east-1"
    use_lockfile                = true
    use_path_style              = true
    skip_credentials_validation = true
    skip_requesting_account_id  = true
  }
}
-- live/app/terragrunt.hcl --
include "root" { path = find_in_parent_folders("root.hcl") }
-- live/app/main.tf --
resource "random_password" "user" {
  for_each = toset(["ann", "bob"])
  length   = 24
}

resource "terraform_data" "server" {
  triggers_replace = random_password.user["ann"].result
}
-- live/db/terragrunt.hcl --
include "root" { path = find_in_parent_folders("root.hcl") }
-- live/db/main.tf --
resource "terraform_data" "database" {}
-- live/small/terragrunt.hcl --
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_env("STATES")}/small.tfstate" }
}
-- live/small/main.tf --
resource "terraform_data" "queue" {}
`

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// bucket asks the emulator for an object, or with no key for the list of them.
func bucket(sh testenv.Shell, method, key, body string) string {
	request, _ := http.NewRequest(method, sh.Env["AWS_ENDPOINT_URL"]+"/states/"+key, strings.NewReader(body))
	// The emulator wants a signature, and does not check it.
	request.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=made-up/20260101/us-east-1/s3/aws4_request, SignedHeaders=host, Signature=0")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		sh.T.Fatal(err)
	}
	defer response.Body.Close()
	content, _ := io.ReadAll(response.Body)
	return string(content)
}

// stored gives all that the backends hold, by key.
func stored(sh testenv.Shell) map[string]string {
	local, _ := os.ReadFile(filepath.Join(sh.Env["STATES"], "small.tfstate"))
	files := map[string]string{"small.tfstate": string(local)}
	for _, match := range regexp.MustCompile(`<Key>(.*?)</Key>`).FindAllStringSubmatch(bucket(sh, http.MethodGet, "", ""), -1) {
		files[match[1]] = bucket(sh, http.MethodGet, match[1], "")
	}
	return files
}

// objectsIn counts the states that hold each object, as it is known by its content.
func objectsIn(t *testing.T, files map[string]string) map[string]int {
	t.Helper()
	counts := map[string]int{}
	for name, content := range files {
		if content == "" {
			continue
		}
		read, err := state.Parse([]byte(content))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		for _, o := range read.Managed() {
			counts[o.Digest()]++
		}
	}
	return counts
}

func TestMoveRenameAndMergeOnS3(t *testing.T) {
	t.Parallel()
	testenv.Providers(t, "random")
	sh := testenv.NewShell(t, testenv.Files(t, project))
	sh.Env = sh.Env.With(testenv.Moto(t, "states")).With(map[string]string{"STATES": t.TempDir()})
	sh.Run("git", "init", "-q")
	clone := func() testenv.Shell {
		sh.Run("git", "add", "-A")
		sh.Run("git", "commit", "-qm", "step")
		dir := t.TempDir()
		sh.Run("git", "clone", "-q", "--depth=1", "file://"+sh.Dir, dir)
		return sh.In(dir)
	}
	first := clone()
	first.Run("yuba", "apply", "-auto-approve")
	objects := objectsIn(t, stored(sh))
	password := regexp.MustCompile(`"result": ?(".*?[^\\]")`).FindStringSubmatch(stored(sh)["live/app/terraform.tfstate"])
	var secret string
	must(t, json.Unmarshal([]byte(password[1]), &secret))

	const lock = "live/app/terraform.tfstate.tflock"
	for i, step := range []struct {
		from, to string
		moves    int
	}{{"live/app:random_password.user", "live/db", 2}, {"live/app", "live/web", 1}, {"live/small:*", "live/db", 1}} {
		sh.Run("yuba", "move", step.from, step.to)
		ci, before, reportFile := clone(), stored(sh), filepath.Join(t.TempDir(), "plan.json")
		planned := ci.Try("yuba", "plan", "--report", reportFile)
		var report struct {
			Total struct{ Add, Change, Destroy, Move int }
		}
		content, _ := os.ReadFile(reportFile)
		_ = json.Unmarshal(content, &report)
		if total := report.Total; planned.Code != 0 || total.Add+total.Change+total.Destroy != 0 || total.Move != step.moves || !maps.Equal(before, stored(sh)) {
			t.Fatalf("the plan of %s has %+v, or has written state:\n%s%s", step.from, total, planned.Stdout, planned.Stderr)
		}
		if i == 0 {
			// While another run has the source, the destination is not written either.
			bucket(sh, http.MethodPut, lock, `{"ID": "someone"}`)
			refused := ci.Try("yuba", "apply", "-auto-approve", "--working-dir", "live/db", "--no-auto-retry")
			if bucket(sh, http.MethodDelete, lock, ""); !strings.Contains(refused.Stderr, "cannot lock the state") || !maps.Equal(before, stored(sh)) {
				t.Fatalf("applied beside a lock:\n%s", refused.Stderr)
			}
		}
		if i == 1 {
			// A killed pipeline has left its lock on the old state, where there is no stack any more.
			bucket(sh, http.MethodPut, lock, `{"ID": "killed"}`)
			web := ci.In(filepath.Join(ci.Dir, "live/web"))
			if refused := web.Try("yuba", "apply", "-auto-approve", "--no-auto-retry"); !strings.Contains(refused.Stderr, "yuba force-unlock -force killed") {
				t.Fatalf("no way out of the lock is given:\n%s", refused.Stderr)
			}
			web.Run("yuba", "force-unlock", "-force", "killed")
		}
		applied := ci.Try("yuba", "apply", "-auto-approve")
		if applied.Code != 0 || !maps.Equal(objects, objectsIn(t, stored(sh))) {
			t.Fatalf("the objects are not the same after %s:\n%s%s", step.from, applied.Stdout, applied.Stderr)
		}
		if strings.Contains(planned.Stdout+planned.Stderr+string(content)+applied.Stdout+applied.Stderr, secret) {
			t.Error("the password was shown")
		}
		ci.Run("yuba", "plan", "-detailed-exitcode")
	}

	before := stored(sh)
	if old := first.Try("yuba", "apply", "-auto-approve"); strings.Count(old.Stderr, "this code is from before that") < 3 || !maps.Equal(before, stored(sh)) {
		t.Errorf("the first commit was not refused in all three stacks:\n%s%s", old.Stdout, old.Stderr)
	}
}
