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

var parts = []part{
	{}, {}, {}, {},
	{code: `resource "terraform_data" "edited" { input = var.edition }`},
	{code: `output "more" { value = var.edition }`},
	{code: `output "more" { value = terraform_data.main.output }`},
	{code: "resource \"terraform_data\" \"replaced\" { triggers_replace = var.edition }\noutput \"more\" { value = length(terraform_data.replaced.id) }"},
	{code: "output \"broken\" {\n  value = 1\n  precondition {\n    condition     = var.edition == \"1\"\n    error_message = \"Planted.\"\n  }\n}"},
	{code: "data \"external\" \"log\" { program = [\"sh\", \"-c\", \"echo external NAME ${var.up} >>$LOG; echo {}\"] }"},
	{config: "terraform {\n  before_hook \"log\" {\n    commands = [\"plan\", \"apply\"]\n    execute  = [\"sh\", \"-c\", \"echo hook NAME $TF_VAR_up >>$LOG\"]\n  }\n}"},
	{config: `locals { ran = run_cmd("--terragrunt-quiet", "sh", "-c", "echo run_cmd NAME >>$LOG") }`},
}

// Writers change the note late in their turn, by each of the ways that there are.
var writers = []part{
	{config: "terraform {\n  after_hook \"note\" {\n    commands = [\"plan\", \"apply\"]\n    execute  = [\"sh\", \"-c\", \"sleep 0.3; echo $TF_VAR_edition >../note\"]\n  }\n}"},
	{code: `data "external" "note" { program = ["sh", "-c", "sleep 0.3; echo ${var.edition} >../note; echo {}"] }`},
	{code: "resource \"terraform_data\" \"note\" {\n  triggers_replace = var.edition\n  provisioner \"local-exec\" { command = \"sleep 0.3; echo ${var.edition} >../note\" }\n}"},
}

var reader = part{code: `data "local_file" "note" { filename = ` + note + " }\nresource \"terraform_data\" \"noted\" { input = data.local_file.note.content }"}

// randomProject has the writer first and the reader last, in a chain that the other stacks join at random.
func randomProject(random *rand.Rand, writer part) string {
	const stacks = 7
	var files strings.Builder
	files.WriteString("-- note --\n1\n")
	for i := range stacks {
		chosen, needs := parts[random.IntN(len(parts))], []int{random.IntN(max(1, i))}
		switch i {
		case 0:
			chosen, needs = part{}, nil
		case 1:
			chosen = writer
		case stacks - 1:
			chosen, needs = reader, []int{1}
		}
		config, up := "", `"none"`
		for _, need := range needs {
			config = fmt.Sprintf("dependency \"up\" { config_path = \"../s%d\" }\n", need)
			up = []string{"dependency.up.outputs.name", "md5(jsonencode(dependency.up.outputs))"}[random.IntN(2)]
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
func outcome(t *testing.T, shell testenv.Shell, args ...string) (told string, plannedAhead int) {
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
	return varying.ReplaceAllString(strings.ReplaceAll(told, shell.Dir, ""), ""), strings.Count(read("trace"), "Planning ahead")
}

func TestPlanningAheadChangesNoResult(t *testing.T) {
	t.Parallel()
	testenv.Providers(t, "local", "external")
	var plannedAhead atomic.Int32
	t.Cleanup(func() {
		if plannedAhead.Load() == 0 && !t.Failed() {
			t.Error("nothing was planned ahead")
		}
	})
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			archive := randomProject(rand.New(rand.NewPCG(uint64(seed), 3)), writers[seed%len(writers)])
			var told [2][]string
			for i, flags := range [][]string{{"--no-plan-ahead"}, nil} {
				shell := testenv.NewShell(t, testenv.Files(t, archive))
				shell.Env["EDITION"], shell.Env["LOG"] = "1", os.DevNull
				shell.Run("yuba", "apply", "-auto-approve")
				for _, command := range [][]string{{"plan", "-detailed-exitcode"}, {"apply", "-auto-approve"}} {
					testenv.Write(t, shell.Dir, "-- note --\n1\n")
					text, ahead := outcome(t, shell, append(command, flags...)...)
					if told[i] = append(told[i], text); flags != nil && ahead > 0 {
						t.Errorf("%d stacks were planned ahead under --no-plan-ahead", ahead)
					}
					plannedAhead.Add(int32(ahead))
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
