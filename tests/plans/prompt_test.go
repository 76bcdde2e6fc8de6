package plans

import (
	"bufio"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/testenv"
)

// applyAfter does something while an apply waits at its question, and then says yes.
func applyAfter(shell testenv.Shell, meanwhile func(), args ...string) (said string, err error) {
	apply := shell.Command("yuba", append([]string{"apply"}, args...)...)
	answer, _ := apply.StdinPipe()
	log, _ := apply.StderrPipe()
	if err := apply.Start(); err != nil {
		return "", err
	}
	for lines := bufio.NewScanner(log); lines.Scan() && !strings.Contains(lines.Text(), "Apply these changes?"); {
	}
	meanwhile()
	_, _ = io.WriteString(answer, "yes\n")
	rest, _ := io.ReadAll(log)
	return string(rest), apply.Wait()
}

func TestWhatThePromptShowedIsAppliedWhateverBecomesOfTheFiles(t *testing.T) {
	t.Parallel()
	shell := testenv.NewShell(t, testenv.Files(t, `
-- app/terragrunt.hcl --
-- app/main.tf --
variable "v" {}
output "v" { value = var.v }
`))
	shell.Run("yuba", "plan", "--out-dir", "plans", "-var", "v=reviewed")
	if said, err := applyAfter(shell, func() { shell.Run("yuba", "plan", "--out-dir", "plans", "-var", "v=unseen") }, "--out-dir", "plans"); err != nil {
		t.Fatalf("%v\n%s", err, said)
	}
	if got := shell.In("app").Run("yuba", "output", "-raw", "v"); got != "reviewed" {
		t.Errorf("%s was applied", got)
	}
}

func TestAnEmptyPlanGoesStaleToo(t *testing.T) {
	t.Parallel()
	shell := testenv.NewShell(t, testenv.Files(t, `
-- a/terragrunt.hcl --
-- a/main.tf --
variable "v" { default = "old" }
output "v" { value = var.v }
-- b/terragrunt.hcl --
dependency "a" { config_path = "../a" }
inputs = dependency.a.outputs
-- b/main.tf --
variable "v" {}
resource "terraform_data" "b" { input = var.v }
`))
	shell.In("a").Run("yuba", "apply", "-auto-approve")
	shell.Run("yuba", "plan", "--out-dir", "plans")
	said, err := applyAfter(shell, func() { shell.In("a").Run("tofu", "apply", "-auto-approve", "-var", "v=new") }, "--out-dir", "plans")
	if err == nil || !strings.Contains(said, "stale") || fsutil.Exists(filepath.Join(shell.Dir, "b", "terraform.tfstate")) {
		t.Errorf("%v\n%s", err, said)
	}
}
