//go:build e2e

package running

import (
	"net/http"
	"strings"
	"testing"

	"github.com/yuba/yuba/internal/testenv"
)

// The shortcuts for a remote state: outputs that are read without tofu, guessed types, and plans that are stopped.
func TestShortcutsOnS3(t *testing.T) {
	t.Parallel()
	testenv.Providers(t, "kubernetes")
	shell := testenv.NewShell(t, project(t, "ahead"))
	shell.Env = shell.Env.With(testenv.APIServer(t)).With(testenv.Moto(t, "state"))
	run := func(wantStatus int, args ...string) string {
		t.Helper()
		ran := shell.Try("yuba", append(args, "--timings", "--no-auto-retry", "--parallelism", "4")...)
		if ran.Code != wantStatus {
			t.Fatalf("%v gave exit status %d:\n%s%s", args, ran.Code, ran.Stdout, ran.Stderr)
		}
		return strings.Join(strings.Fields(ran.Stdout+ran.Stderr), " ")
	}
	expect := func(said string, wanted ...string) {
		t.Helper()
		for _, text := range wanted {
			if phrase, negated := strings.CutPrefix(text, "!"); strings.Contains(said, phrase) == negated {
				t.Errorf("want %q in:\n%s", text, said)
			}
		}
	}
	run(0, "apply", "-auto-approve")
	// The provider reads some values back differently.
	expect(run(0, "apply", "-auto-approve"), "tofu apply", "!tofu output")
	expect(run(0, "apply", "-auto-approve"), "tofu plan 2 ", "!tofu output", "!tofu apply")

	// The plan ahead is of no use, and must leave no lock in the way of the real one.
	shell.Env["WORD"] = "two"
	expect(run(2, "plan", "-detailed-exitcode"), `"one" -> "two"`, "2 with changes")
	delete(shell.Env, "WORD")

	// Types that only the state has are not guessed.
	testenv.Write(t, shell.Dir, "-- down/data.tf --\n")
	expect(run(0, "apply", "-auto-approve"), "2 unchanged")
	expect(shell.In("down").Run("yuba", "state", "list"), "!data.")
	testenv.Write(t, shell.Dir, "-- down/secret.tf --\n")
	expect(run(2, "plan", "-detailed-exitcode"), "kubernetes_secret_v1.old will be destroyed", "!schema")
	expect(run(0, "plan", "-detailed-exitcode", "-target=kubernetes_config_map_v1.word"), "2 unchanged", "!schema")

	lock, _ := http.NewRequest(http.MethodPut, shell.Env["AWS_ENDPOINT_URL"]+"/state/down.tfstate.tflock", strings.NewReader(`{"ID": "1", "Who": "someone@elsewhere"}`))
	lock.Header.Set("Content-Type", "application/json")
	stored, err := http.DefaultClient.Do(lock)
	if err != nil {
		t.Fatal(err)
	}
	stored.Body.Close()
	expect(run(1, "plan"), "someone@elsewhere")
}
