package plans

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/yuba/yuba/internal/testenv"
)

// A part is one stack's two files. Each gets the variables up and edition, and logs the programs that it runs to $LOG.
type part struct{ config, code string }

// note is a file that one stack writes and those downstream read, without an output.
const note = `"${dirname(path.cwd)}/note"`

var (
	changesOutput = part{code: `output "more" { value = var.edition }`}
	fails         = part{code: "output \"broken\" {\n  value = 1\n  precondition {\n    condition     = var.edition == \"1\"\n    error_message = \"Planted.\"\n  }\n}"}
	runsProgram   = part{code: "data \"external\" \"log\" { program = [\"sh\", \"-c\", \"echo external NAME ${var.up} >>$LOG; echo {}\"] }"}
	hasHook       = part{config: "terraform {\n  before_hook \"log\" {\n    commands = [\"plan\", \"apply\"]\n    execute  = [\"sh\", \"-c\", \"echo hook NAME $TF_VAR_up >>$LOG\"]\n  }\n}"}
)

var parts = []part{
	{}, {}, {}, {}, changesOutput, fails, runsProgram, hasHook,
	{code: `resource "terraform_data" "edited" { input = var.edition }`},
	{code: `output "more" { value = terraform_data.main.output }`},
	{code: "resource \"terraform_data\" \"replaced\" { triggers_replace = var.edition }\noutput \"more\" { value = length(terraform_data.replaced.id) }"},
	{config: `locals { ran = run_cmd("--terragrunt-quiet", "sh", "-c", "echo run_cmd NAME >>$LOG") }`},
}

// Writers change the note late in their turn, by each of the ways that there are.
var writers = []part{
	{config: "terraform {\n  after_hook \"note\" {\n    commands = [\"plan\", \"apply\"]\n    execute  = [\"sh\", \"-c\", \"sleep 0.3; echo $TF_VAR_edition >../note\"]\n  }\n}"},
	{code: `data "external" "note" { program = ["sh", "-c", "sleep 0.3; echo ${var.edition} >../note; echo {}"] }`},
	{code: "resource \"terraform_data\" \"note\" {\n  triggers_replace = var.edition\n  provisioner \"local-exec\" { command = \"sleep 0.3; echo ${var.edition} >../note\" }\n}"},
}

var reader = part{code: `data "local_file" "note" { filename = ` + note + " }\nresource \"terraform_data\" \"noted\" { input = data.local_file.note.content }"}

// randomProject has two chains, which more stacks join at random. In one the reader follows a writer. In the other, a
// plain stack reads a changed output, and so does one that takes turns at failing and at running programs.
func randomProject(seed int) string {
	random := rand.New(rand.NewPCG(uint64(seed), 3))
	type placed struct {
		part
		// need is -1 for none.
		need     int
		readsAll bool
	}
	stacks := []placed{
		{part{}, -1, false}, {writers[seed%len(writers)], 0, false}, {reader, 1, false},
		{changesOutput, -1, false}, {part{}, 3, true}, {[]part{fails, runsProgram, hasHook, fails}[seed%4], 3, true}, {part{}, 5, false},
	}
	for range 2 {
		stacks = append(stacks, placed{parts[random.IntN(len(parts))], random.IntN(len(stacks)), random.IntN(2) == 0})
	}
	var files strings.Builder
	files.WriteString("-- note --\n1\n")
	for i, chosen := range stacks {
		config, up := "", `"none"`
		if chosen.need >= 0 {
			config, up = fmt.Sprintf("dependency \"up\" { config_path = \"../s%d\" }\n", chosen.need), "dependency.up.outputs.name"
		}
		if chosen.readsAll {
			up = "md5(jsonencode(dependency.up.outputs))"
		}
		name := strings.NewReplacer("NAME", fmt.Sprint("s", i))
		fmt.Fprintf(&files, "-- s%d/terragrunt.hcl --\n%sinputs = { up = %s, edition = get_env(\"EDITION\") }\n%s\n", i, config, up, name.Replace(chosen.config))
		fmt.Fprintf(&files, "-- s%d/main.tf --\nvariable \"up\" {}\nvariable \"edition\" {}\nresource \"terraform_data\" \"main\" { input = var.up }\n"+
			"output \"name\" { value = \"s%[1]d\" }\n%s\n", i, name.Replace(chosen.code))
	}
	return files.String()
}

var varying = regexp.MustCompile(`"seconds": [\d.e-]+|[\da-f]{8}-[\da-f-]{27}`)

// outcome runs a command on the second edition of a project, and gives all that must not depend on when stacks are planned.
func outcome(t *testing.T, shell testenv.Shell, args ...string) (told string, plans int, plannedAhead bool) {
	scratch := t.TempDir()
	read := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(scratch, name))
		return string(text)
	}
	shell.Env = shell.Env.With(map[string]string{"EDITION": "2", "LOG": filepath.Join(scratch, "log")})
	ran := shell.Try("yuba", append(args, "--parallelism", "8", "--report", filepath.Join(scratch, "report.json"), "--timings="+filepath.Join(scratch, "trace"))...)
	sorted := func(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }
	if args[0] != "plan" {
		ran.Stdout = "" // It tells how long things took.
	}
	locks, _ := filepath.Glob(filepath.Join(shell.Dir, "*", ".terraform.tfstate.lock.info"))
	told = fmt.Sprintf("status %d\nlocks %v\n%s\n%s%s", ran.Code, locks, read("report.json"), sorted(read("log")), sorted(ran.Stdout))
	return varying.ReplaceAllString(strings.ReplaceAll(told, shell.Dir, ""), ""), strings.Count(read("trace"), `"tofu plan"`), strings.Contains(read("trace"), "Planning ahead")
}

func TestPlanningAheadChangesNoResult(t *testing.T) {
	t.Parallel()
	testenv.Providers(t, "local", "external")
	var discarded atomic.Int32
	t.Cleanup(func() {
		if discarded.Load() <= 0 && !t.Failed() {
			t.Error("no plan was made ahead and then discarded")
		}
	})
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			archive := randomProject(seed)
			var told [2][]string
			for i, flags := range [][]string{{"--no-plan-ahead"}, nil} {
				shell := testenv.NewShell(t, testenv.Files(t, archive))
				shell.Env["EDITION"], shell.Env["LOG"] = "1", os.DevNull
				shell.Run("yuba", "apply", "-auto-approve")
				for _, command := range [][]string{{"plan", "-detailed-exitcode"}, {"apply", "-auto-approve"}} {
					testenv.Write(t, shell.Dir, "-- note --\n1\n")
					text, plans, ahead := outcome(t, shell, append(command, flags...)...)
					if told[i] = append(told[i], text); ahead != (flags == nil) {
						t.Errorf("with %v, planned ahead: %t", flags, ahead)
					}
					discarded.Add(int32(plans * (2*i - 1))) // Those beyond the plans that are made in order.
				}
			}
			for i := range told[0] {
				if told[0][i] != told[1][i] {
					t.Fatalf("in order:\n%s\nahead:\n%s\nof:\n%s", told[0][i], told[1][i], archive)
				}
			}
		})
	}
}

// whileAheadOfItsTurn saves the plans of a and b. It acts once b's early plan has read its state and files, and before a's plan ends.
func whileAheadOfItsTurn(t *testing.T, shell testenv.Shell, act func()) string {
	for _, pipe := range []string{"a/pipe", "b/pipe"} {
		shell.Run("sh", "-c", `rm "$0" && mkfifo "$0"`, pipe)
	}
	plan := shell.Command("yuba", "plan", "--out-dir", "plans", "--parallelism", "4")
	var said strings.Builder
	plan.Stdout, plan.Stderr = &said, &said
	if err := plan.Start(); err != nil {
		t.Fatal(err)
	}
	// Opening a pipe waits for its reader. Later ones find a file.
	const release = `exec 3>"$0" && : >"$0.new" && mv "$0.new" "$0"`
	shell.Run("sh", "-c", release, "b/pipe")
	act()
	shell.Run("sh", "-c", release, "a/pipe")
	if err := plan.Wait(); err != nil {
		t.Fatalf("%v\n%s", err, &said)
	}
	return said.String()
}

func TestAnEarlyPlanIsNotKeptPastAChangeToWhatItRead(t *testing.T) {
	t.Parallel()
	testenv.Providers(t, "local")
	shell := testenv.NewShell(t, testenv.Files(t, `
-- a/terragrunt.hcl --
-- a/pipe --
-- a/main.tf --
data "local_file" "pipe" { filename = "pipe" }
output "word" { value = "one" }
-- writer/terragrunt.hcl --
dependency "a" { config_path = "../a" }
generate "note" {
  path              = "note"
  if_exists         = "overwrite"
  disable_signature = true
  contents          = dependency.a.outputs.word
}
-- writer/main.tf --
output "name" { value = "writer" }
-- b/terragrunt.hcl --
dependencies { paths = ["../writer"] }
-- b/pipe --
-- b/main.tf --
variable "v" { default = "code" }
data "local_file" "note" { filename = "../writer/note" }
data "local_file" "pipe" { filename = "${substr(data.local_file.note.id, 0, 0)}pipe" }
resource "terraform_data" "b" { input = "${var.v} ${data.local_file.note.content}" }
`))
	shell.Run("yuba", "apply", "-auto-approve")
	said := whileAheadOfItsTurn(t, shell, func() { shell.In("b").Run("tofu", "apply", "-auto-approve", "-lock-timeout=5m", "-var", "v=other") })
	if !strings.Contains(said, `"other one" -> "code one"`) {
		t.Errorf("after another apply:\n%s", said)
	}
	shell.Run("sh", "-c", "sed s/one/two/ a/main.tf >edited && mv edited a/main.tf")
	if said := whileAheadOfItsTurn(t, shell, func() {}); !strings.Contains(said, `-> "code two"`) {
		t.Errorf("after a generated file has changed:\n%s", said)
	}
}
