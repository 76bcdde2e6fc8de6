//go:build e2e

package running

import (
	"fmt"
	"strings"
	"testing"

	"github.com/yuba/yuba/internal/testenv"
)

func stackOnS3(name, bucket, key, code string) string {
	return fmt.Sprintf(`-- %[1]s/terragrunt.hcl --
-- %[1]s/main.tf --
terraform {
  backend "s3" {
    bucket                      = %[2]q
    key                         = %[3]q
    use_path_style              = "true"
    skip_credentials_validation = true
    skip_requesting_account_id  = true
  }
}
resource "terraform_data" "%[1]s" {}
%[4]s
`, name, bucket, key, code)
}

func TestAFreshCheckoutInitialisesABucketOnce(t *testing.T) {
	t.Parallel()
	testenv.Providers(t, "random")
	for _, program := range []string{"tofu", "terraform"} {
		shell := testenv.NewShell(t, testenv.Files(t, "-- .gitignore --\n.terraform*\n.yuba\n"+
			stackOnS3("a", "state", "a", "")+stackOnS3("b", "state", "é/b", "")+stackOnS3("c", "state", "c", `resource "random_pet" "gone" {}`)))
		shell.Env = shell.Env.With(testenv.Moto(t, "state"))
		shell.Run("git", "init", "-q")
		run := func(wantStatus, wantInits int, wantText string, args ...string) {
			t.Helper()
			ran := shell.Try("yuba", append(args, "--tf-path", testenv.Tool(t, program), "--log-level", "debug", "--parallelism", "1", "-no-color")...)
			said := ran.Stdout + ran.Stderr
			if ran.Code != wantStatus || strings.Count(said, "Initializing the backend") != wantInits || !strings.Contains(said, wantText) {
				t.Fatalf("%s %v: want status %d, %d inits and %q. Got status %d:\n%s", program, args, wantStatus, wantInits, wantText, ran.Code, said)
			}
		}
		run(0, 2, "", "apply", "-auto-approve")
		if listed := shell.In("b").Run(program, "state", "list"); listed != "terraform_data.b\n" {
			t.Fatalf("%s finds in b: %q", program, listed)
		}

		// Only its state now tells that c needs a provider.
		shell.Run("git", "clean", "-Xfdq")
		testenv.Write(t, shell.Dir, stackOnS3("c", "state", "c", ""))
		run(2, 2, "random_pet.gone will be destroyed", "plan", "-detailed-exitcode")

		// The record guards the state as tofu's own does.
		testenv.Write(t, shell.Dir, stackOnS3("b", "state", "elsewhere", ""))
		if ran := shell.Try("yuba", "plan", "--tf-path", testenv.Tool(t, program)); ran.Code != 1 || !strings.Contains(ran.Stdout+ran.Stderr, "-migrate-state") {
			t.Fatalf("%s, with another key: %+v", program, ran)
		}

		// A mistake leaves no record in the way of its correction.
		for _, wrong := range [][2]string{{"stale", "é/b"}, {"state", "/é/b"}} {
			shell.Run("git", "clean", "-Xfdq")
			testenv.Write(t, shell.Dir, stackOnS3("b", wrong[0], wrong[1], ""))
			if ran := shell.Try("yuba", "plan", "--tf-path", testenv.Tool(t, program), "--parallelism", "1"); ran.Code != 1 {
				t.Fatalf("%s, with %v: %+v", program, wrong, ran)
			}
			testenv.Write(t, shell.Dir, stackOnS3("b", "state", "é/b", ""))
			run(0, 1, "2 unchanged", "plan")
		}
	}
}
