//go:build e2e

package movedstate

import (
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/moves/movestest"
	"github.com/yuba/yuba/internal/state"
	"github.com/yuba/yuba/internal/testenv"
)

var (
	seeds     = flag.Uint64("seeds", 2, "how many random projects to rearrange")
	firstSeed = flag.Uint64("first-seed", 1, "the seed of the first")
)

// writeCommit replaces the code in dir.
func writeCommit(t *testing.T, dir string, commit movestest.Commit) {
	must(t, os.RemoveAll(dir))
	text, err := moves.Append(nil, commit.Moves...)
	must(t, err)
	archive := "-- moves.hcl --\n" + string(text) + `
-- module/main.tf --
resource "terraform_data" "x" {}
-- root.hcl --
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_env("STATES")}/${path_relative_to_include()}/terraform.tfstate" }
}
`
	for stack, blocks := range commit.Stacks {
		archive += fmt.Sprintf("-- %s/terragrunt.hcl --\ninclude { path = find_in_parent_folders(\"root.hcl\") }\n-- %[1]s/main.tf --\n", stack)
		for address, thing := range blocks {
			if kind, name, _ := strings.Cut(address, "."); kind == "module" {
				archive += fmt.Sprintf("module %q {\n  source = %q\n  count = 2\n}\n", name, strings.Repeat("../", strings.Count(stack, "/")+1)+"module")
			} else {
				archive += fmt.Sprintf("resource %q %q {\n  for_each = toset([\"a\", \"b\"])\n  triggers_replace = %q\n}\n", kind, name, thing)
			}
		}
	}
	testenv.Write(t, dir, archive)
}

func statesIn(t *testing.T, dir string) map[string]string {
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "terraform.tfstate" {
			content, _ := os.ReadFile(path)
			files[path] = string(content)
		}
		return err
	}))
	return files
}

// killer is a tofu that kills yuba at the step with the number KILL_AT. Each plan, lock, write and apply is a step.
// WHEN is before, after or cut, which leaves a state's file empty, as a full disk would.
const killer = `#!/bin/sh
case "$1 $2 $3" in
"plan -no-color -input=true") WHEN=before ;; # It holds a lock until yuba ends.
"state push"*) file=$(sed -n 's/^ *path *= "\(.*\)"/\1/p' yuba_store.tf) ;;
plan* | apply*) ;;
*) exec tofu "$@" ;;
esac
echo "$1 $2" >>"$0.steps"
[ "$(wc -l <"$0.steps")" -eq "$KILL_AT" ] || exec tofu "$@"
[ "$WHEN" = before ] || tofu "$@"
[ "$WHEN" != cut ] || [ -z "$file" ] || : >"$file"
kill -9 "$YUBA_PID"
exit 1
`

func TestRandomMovesSurviveAKillAtEveryStep(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(seed, 0))
			history, states := movestest.History(random, 2), t.TempDir()
			last, sh := history[len(history)-1], testenv.NewShell(t, filepath.Join(t.TempDir(), "repo"))
			sh.Env["STATES"] = states
			writeCommit(t, sh.Dir, history[0])
			sh.Run("yuba", "apply", "-auto-approve")
			objects := objectsIn(t, statesIn(t, states))

			before := statesIn(t, states)
			for kill := 1; ; kill++ {
				writeCommit(t, sh.Dir, last)
				must(t, os.RemoveAll(states))
				for path, content := range before {
					must(t, state.WriteDurably(path, []byte(content)))
				}
				tofu, killed := filepath.Join(t.TempDir(), "tofu"), sh
				must(t, os.WriteFile(tofu, []byte(killer), 0o755))
				killed.Env = sh.Env.With(map[string]string{"KILL_AT": fmt.Sprint(kill), "WHEN": []string{"before", "after", "cut"}[random.IntN(3)]})
				outcome := killed.Try("sh", "-c", `YUBA_PID=$$ exec "$@"`, "sh", testenv.Yuba(t), "apply", "-auto-approve", "--parallelism=1", "--tf-path", tofu)
				steps, _ := os.ReadFile(tofu + ".steps")
				writes := strings.Count(string(steps), "state push")
				if outcome.Code > 0 || outcome.Code == 0 && writes < 3 {
					t.Fatalf("step %d of %v:\n%s%s", kill, last.Moves, outcome.Stdout, outcome.Stderr)
				} else if outcome.Code < 0 {
					sh.Run("yuba", "apply", "-auto-approve", "-lock-timeout=4m")
				}
				now := objectsIn(t, statesIn(t, states))
				unexpected := len(now)
				for _, blocks := range last.Stacks {
					unexpected -= 2 * len(blocks)
				}
				maps.DeleteFunc(now, func(object string, _ int) bool { return objects[object] == 0 }) // A new stack may have taken a path.
				if !maps.Equal(objects, now) || unexpected != 0 {
					t.Fatalf("after a kill at step %d of %v, an object is lost, doubled or replaced:\n%s\n%v", kill, last.Moves, steps, statesIn(t, states))
				}
				if outcome.Code == 0 {
					sh.Run("yuba", "plan", "-detailed-exitcode")
					t.Logf("killed at each of %d steps, %d of them writes, of %v", kill-1, writes, last.Moves)
					return
				}
			}
		})
	}
}
