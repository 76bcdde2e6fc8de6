package split_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/split/splittest"
	"github.com/yuba/yuba/internal/testenv"
)

func proposeAnew(m *monolith, stacks int) *monolith {
	m.T.Helper()
	m.Must(os.RemoveAll(filepath.Join(m.Dir, carve.MapFile)))
	s := m.Splitter()
	defer s.Close()
	proposal, err := s.Init(m.T.Context(), nil)
	m.Must(err)
	if proposal.Stacks != stacks {
		m.T.Errorf("wanted %d stacks in:\n%s", stacks, proposal.Text)
	}
	return m
}

// Each of these cases is refused with its own split.hcl.
func TestProposalsAreProven(t *testing.T) {
	t.Parallel()
	for name, stacks := range map[string]int{"cycle": 1, "paths": 5, "replace-trigger": 1} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			proposeAnew(splittest.Copy(t, "internal/split/testdata/cases/"+name).Create(), stacks).Split()
		})
	}
}

func TestExampleInsideItsLibrary(t *testing.T) {
	t.Parallel()
	m := splittest.New(t, `
-- main.tf --
variable "name" {}
module "inner" { source = "./modules/inner" }
resource "terraform_data" "this" { input = [var.name, file("${path.module}/text")] }
output "id" { value = terraform_data.this.id }
-- text --
-- modules/inner/main.tf --
resource "terraform_data" "this" {}
-- wrapper/main.tf --
variable "name" {}
module "library" {
  source = "../"
  name   = var.name
}
-- examples/complete/main.tf --
module "primary" {
  source = "../.."
  name   = "ex-${basename(path.cwd)}"
}
module "replica" {
  source = "../../wrapper"
  name   = [module.primary.id, basename(abspath(path.module))]
}
`)
	example := m.At("examples/complete")
	proposeAnew(example.Create(), 2).Split()
	example.TerragruntPlansEmpty(2)
	example.PlansEmpty("stacks/replica")
	testenv.Write(t, m.Dir, "-- later.tf --\nresource \"terraform_data\" \"later\" {}\n")
	if changes := example.Plan("stacks/primary").Changes; len(changes) != 1 {
		t.Errorf("a new file in the library gives %v", changes)
	}
}
