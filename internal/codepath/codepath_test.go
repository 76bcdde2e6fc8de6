package codepath

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
)

// respell moves code from top/app to top/deep/${web}. It reports false for code that does not parse.
func respell(top, name, code string) (string, bool) {
	file, diags := hclsyntax.ParseConfig([]byte(code), name, hcl.InitialPos)
	if diags.HasErrors() {
		return "", false
	}
	from, to := filepath.Join(top, "app"), filepath.Join(top, "deep/${web}")
	moved := func(path string) string {
		if fsutil.Within(from, path) {
			return filepath.Join(to, fsutil.Rel(from, path))
		}
		return path
	}
	var edits []module.Edit
	for _, found := range Find(file.Bytes, file.Body.(*hclsyntax.Body)) {
		start := map[bool]string{true: top, false: from}[found.Start == Repository]
		if path, ok := found.From(start); ok {
			if text := path.Respell(start, moved(start), moved); text != path.Text {
				edits = append(edits, path.Edit(text))
			}
		}
	}
	return module.ApplyEdits(file.Bytes, 0, len(code), edits), true
}

// An empty want says that the code stays as it is.
var cases = []struct{ file, code, want string }{
	{"a.tf", `module "m" { source = "../modules/m" }`, `module "m" { source = "../../modules/m" }`},
	{"a.tf", `module "m" { source = "./m" }`, ""},
	{"a.tf", `module "m" { source = "hashicorp/consul/aws" }`, ""},
	{"a.tf", `module "m" { source = "git::https://example.com/../m" }`, ""},
	{"a.tf", `a = file("${path.module}/../envs/${var.env}.yaml")`, `a = file("${path.module}/../../envs/${var.env}.yaml")`},
	{"a.tf", `a = "cat ${path.root}/../a b/c.txt"`, `a = "cat ${path.root}/../../a b/c.txt"`},
	{"a.tf", "a = <<EOT\nsh ${path.module}/../run.sh ../x\nEOT\n", "a = <<EOT\nsh ${path.module}/../../run.sh ../x\nEOT\n"},
	{"a.tf", `a = trimprefix(var.x, "../")`, ""},
	{"a.tf", `a = "${var.dir}/../x"`, ""},
	{"a.hcl", `terraform { source = "..//modules/m" }`, `terraform { source = "../..//modules/m" }`},
	{"a.hcl", `inputs = { from_the_cache = "../nothing" }`, ""},
	{"a.hcl", `dependency "d" { config_path = "../app/inner" }`, `dependency "d" { config_path = "./inner" }`},
	{"a.hcl", `a = "${get_repo_root()}/app/x"`, `a = "${get_repo_root()}/deep/$${web}/x"`},
	{"a.hcl", `a = "${get_repo_root()}/application"`, ""},
}

func TestRespell(t *testing.T) {
	top := t.TempDir()
	for _, dir := range []string{"app", "modules/m", "a b/c.txt"} {
		if err := os.MkdirAll(filepath.Join(top, dir), 0o755); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range cases {
		if got, _ := respell(top, c.file, c.code); c.want == "" && got != c.code || c.want != "" && got != c.want {
			t.Errorf("%s\nbecame %s", c.code, got)
		}
	}
}

func FuzzRespelledCodeParses(f *testing.F) {
	for _, c := range cases {
		f.Add(c.code)
	}
	top := f.TempDir()
	f.Fuzz(func(t *testing.T, code string) {
		if strings.Count(code, "(")+strings.Count(code, "[")+strings.Count(code, "{") > 200 {
			return // Callers apply limits first.
		}
		if got, ok := respell(top, "a.tf", code); ok {
			if _, ok := respell(top, "a.tf", got); !ok {
				t.Errorf("%q became %q", code, got)
			}
		}
	})
}
