//go:build e2e

package running

import (
	"strings"
	"testing"

	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/testenv"
)

const twoStacks = `
-- .gitignore --
.terraform
backend.tf
encryption.tf
-- shop/terragrunt.hcl --
include { path = find_in_parent_folders("root.hcl") }
-- shop/main.tf --
resource "terraform_data" "server" {}
-- ledger/terragrunt.hcl --
include { path = find_in_parent_folders("root.hcl") }
-- ledger/main.tf --
resource "terraform_data" "database" { count = 2 }
`

// removesAStack finds a deleted stack's state on a server, destroys it, and migrates the other.
func removesAStack(t *testing.T, root string, env proc.Env, location, inPlan string) {
	shell := testenv.NewShell(t, testenv.Files(t, twoStacks+"-- root.hcl --\n"+root))
	shell.Env = shell.Env.With(env)
	says := func(want string, args ...string) {
		t.Helper()
		if got := shell.Try("yuba", args...); got.Code != 0 || !strings.Contains(got.Stdout+got.Stderr, want) {
			t.Fatalf("yuba %s does not say %q: %+v", args, want, got)
		}
	}
	shell.Run("sh", "-c", "git init -q && git add -A && git -c user.name=test -c user.email=test@example.invalid commit -qm one")
	shell.Run("yuba", "apply", "-auto-approve")
	shell.Run("sh", "-c", "rm -r ledger && mkdir market && cp shop/main.tf shop/terragrunt.hcl market")
	says("Moved the state", "backend", "migrate", "shop", "market")
	shell.Run("rm", "-r", "shop")

	says("2 stacks: 1 unchanged, 1 removed", "plan", "-detailed-exitcode")
	says("ledger: its state "+inPlan, "plan", "--filter", "ledger")
	says(location+": 2 resources\n  It belonged to ledger", "orphans")
	says("1 stack: 1 destroyed", "apply", "-auto-approve", "--changed", "HEAD", "--filter", "./ledger", "--filter-allow-destroy")
	says("No state with resources lacks a stack", "orphans")
	says("No stack needed to run", "plan", "--filter", "ledger")
}

func TestRemovedStackInEncryptedS3(t *testing.T) {
	t.Parallel()
	env := testenv.Moto(t, "state-123456789012").With(map[string]string{"TF_VAR_passphrase": "a-long-enough-passphrase"})
	root := strings.Replace(encryptedS3, `"state"`, `"state-${get_aws_account_id()}"`, 1)
	removesAStack(t, root, env, "s3://state-123456789012/ledger.tfstate", "is encrypted")
}

func TestRemovedStackInKubernetes(t *testing.T) {
	t.Parallel()
	removesAStack(t, `
remote_state {
  backend  = "kubernetes"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { secret_suffix = path_relative_to_include(), config_path = get_env("KUBECONFIG") }
}
`, testenv.APIServer(t), "kubernetes://default/tfstate-default-ledger", "holds 2 resources")
}
