package moving

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/yuba/yuba/internal/testenv"
)

var (
	seeds     = flag.Int("seeds", 2, "how many random projects to rearrange")
	firstSeed = flag.Int("first-seed", 0, "the seed of the first")
)

const shared = `-- root.hcl --
remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_repo_root()}/.states/${path_relative_to_include()}/terraform.tfstate" }
}
inputs = { env = "test" }
-- .gitignore --
.states
.terraform
.yuba
backend.tf
`

const service = `variable "in" { default = null }
resource "terraform_data" "this" { triggers_replace = var.in }
output "id" { value = terraform_data.this.id }
output "echo" { value = var.in }
output "mixed" { value = { open = toset([1, 2]), hidden = sensitive("a secret"), list = tolist([{ a = 1 }]) } }
`

type generator struct{ *rand.Rand }

func (g generator) pick(from ...string) string { return from[g.IntN(len(from))] }

func (g generator) value(values []string) string {
	one := func() string { return values[max(g.IntN(len(values)), g.IntN(len(values)))] }
	return g.pick(one(), one(), one(), "["+one()+", "+one()+"]", "{ k = "+one()+" }", `"x-${jsonencode(`+one()+`)}"`, "try("+one()+", 1)", `"$${HOME}"`)
}

// project has three stacks that read earlier ones. All use the same names for different things.
func (g generator) project() string {
	archive := shared + "-- modules/svc/main.tf --\n" + service
	for i := range 3 {
		config := "include \"root\" { path = find_in_parent_folders(\"root.hcl\") }\n" + fmt.Sprintf("locals { size = %d }\n", g.IntN(2))
		code := "variable \"env\" {}\nvariable \"size\" { type = number }\nvariable \"zones\" { type = set(string) }\n"
		inputs, values := "  size = local.size\n", []string{"var.env", "var.zones", "var.size"}
		for j := range i {
			if g.IntN(3) > 0 {
				config += fmt.Sprintf("dependency \"s%d\" { config_path = \"../s%[1]d\" }\n", j)
				inputs += fmt.Sprintf("  id%d = dependency.s%[1]d.outputs.id\n  ids%[1]d = dependency.s%[1]d.outputs.ids\n", j)
				code += fmt.Sprintf("variable \"id%d\" { type = string }\nvariable \"ids%[1]d\" { type = %s }\n", j, g.pick("set(string)", "list(string)", "any"))
				values = append(values, fmt.Sprint("var.id", j), fmt.Sprint("var.ids", j))
			}
		}
		blocks, ids := g.blocks(i, values)
		code += blocks + fmt.Sprintf("output \"id\" { value = %s }\noutput \"ids\" { value = [%s, %s] }\n", g.pick(ids...), g.pick(ids...), g.pick(ids...))
		archive += fmt.Sprintf("-- s%d/terragrunt.hcl --\n%sinputs = {\n%s}\n-- s%[1]d/main.tf --\n%[4]s-- s%[1]d/terraform.tfvars --\nzones = [%[5]q]\n-- s%[1]d/svc/main.tf --\n%[6]s",
			i, config, inputs, code, g.pick("a", "b"), service)
	}
	return archive
}

func (g generator) blocks(stack int, values []string) (code string, ids []string) {
	var waitable []string
	for i := range 3 + g.IntN(3) {
		name, rest := fmt.Sprint("n", i), ""
		if len(waitable) > 0 && g.IntN(5) == 0 {
			rest = "  depends_on = [" + g.pick(waitable...) + "]\n"
		}
		comment := fmt.Sprintf("# About %d.%d\n", stack, i)
		switch kind := g.IntN(7); {
		case kind < 3 || i == 0:
			address := "terraform_data." + name
			waitable = append(waitable, address)
			if kind == 0 {
				rest, address = rest+"  for_each = { key = 1, other = 2 }\n", address+`["key"]`
			}
			code += fmt.Sprintf("%sresource \"terraform_data\" %q {\n  triggers_replace = %s\n%s}\n", comment, name, g.value(values), rest)
			values, ids = append(values, address+".id", address+".triggers_replace"), append(ids, address+".id")
		case kind < 6:
			call := "module." + name
			reads := []string{call + ".id", call + ".echo", call + ".mixed", call + ".mixed.open"}
			if kind == 3 {
				rest += fmt.Sprintf("  count = %d\n", g.IntN(2))
				reads = []string{"one(" + call + "[*].id)", call + "[*].echo", "try(" + call + "[0].id, var.env)"}
			}
			code += fmt.Sprintf("%smodule %q {\n  source = %q\n  in = %s\n%s}\n", comment, name, g.pick("./svc", "../modules/svc"), g.value(values), rest)
			values, waitable = append(values, reads...), append(waitable, call)
		default:
			code += fmt.Sprintf("locals {\n  %s  %s = %s\n}\n", comment, name, g.value(values))
			values = append(values, "local."+name)
		}
	}
	return code, ids
}

var declaration = regexp.MustCompile(`(?m)^(?:resource "(\w+)"|(module)) "([\w-]+)"`)

// move picks the arguments of a move that suits the project as it is.
func (g generator) move(sh testenv.Shell, step int) []string {
	var stacks, addresses []string
	for file := range strings.FieldsSeq(sh.Run("git", "ls-files", "*/terragrunt.hcl")) {
		stacks = append(stacks, filepath.Dir(file))
	}
	from, fresh := g.pick(stacks...), fmt.Sprint(g.pick("new", "deep/new"), step)
	files, _ := filepath.Glob(filepath.Join(sh.Dir, from, "*.tf"))
	for _, file := range files {
		code, _ := os.ReadFile(file)
		for _, match := range declaration.FindAllStringSubmatch(string(code), -1) {
			addresses = append(addresses, match[1]+match[2]+"."+match[3])
		}
	}
	others := append(slices.DeleteFunc(stacks, func(stack string) bool { return stack == from }), fresh)
	switch kind := g.IntN(8); {
	case kind == 0 || len(addresses) == 0:
		return []string{from, fresh}
	case kind < 3:
		return []string{from + ":*", g.pick(others...)}
	case kind == 3:
		return []string{from + ":" + g.pick(addresses...), from + ":" + g.pick(addresses...), fresh}
	}
	address := g.pick(addresses...)
	return []string{from + ":" + address, g.pick(others...) + ":" + address + fmt.Sprint("_", step)}
}

// identities lists the id of every object in every state.
func identities(sh testenv.Shell) (ids []string) {
	for file := range strings.FieldsSeq(sh.Run("git", "ls-files", "--others", ".states/*/terraform.tfstate")) {
		var state struct {
			Resources []struct {
				Instances []struct{ Attributes struct{ ID string } }
			}
		}
		if data, err := os.ReadFile(filepath.Join(sh.Dir, file)); err != nil || json.Unmarshal(data, &state) != nil {
			sh.T.Fatalf("cannot read %s: %v", file, err)
		}
		for _, resource := range state.Resources {
			for _, instance := range resource.Instances {
				ids = append(ids, instance.Attributes.ID)
			}
		}
	}
	return slices.Sorted(slices.Values(ids))
}

func comments(sh testenv.Shell) []string {
	found := regexp.MustCompile(`# About \S+`).FindAllString(sh.Run("git", "grep", "-h", "# About"), -1)
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

func TestRandomMovesChangeNothing(t *testing.T) {
	t.Parallel()
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			g := generator{rand.New(rand.NewPCG(uint64(seed), 2))}
			sh := testenv.NewShell(t, testenv.Files(t, g.project()))
			sh.Run("git", "init", "-q")
			sh.Run("yuba", "apply", "-auto-approve")
			sh.Run("git", "add", "-A")
			ids, written, report := identities(sh), comments(sh), filepath.Join(t.TempDir(), "apply.json")
			// Some moves come on top of one that is not applied yet.
			for step, made := 0, 0; made < 4; step++ {
				args := g.move(sh, step)
				outcome := sh.Try("yuba", append([]string{"move"}, args...)...)
				t.Logf("yuba move %s\n%s%s", strings.Join(args, " "), outcome.Stdout, outcome.Stderr)
				if outcome.Code != 0 {
					if changed := sh.Run("git", "ls-files", "--modified", "--others", "--exclude-standard"); changed != "" || !strings.Contains(outcome.Stderr, "would depend on each other") {
						t.Fatalf("only a cycle may be refused, and with no change to a file. Changed: %s", changed)
					}
					continue
				}
				sh.Run("git", "add", "-A")
				if made++; made%2 == 1 {
					continue
				}
				if applied := sh.Try("yuba", "apply", "--non-interactive", "--report", report); applied.Code != 0 || changesIn(t, report) > 0 {
					t.Fatalf("the apply changed something:\n%s%s\n%s", applied.Stdout, applied.Stderr, sh.Run("git", "grep", "-h", "", "--", "*.hcl", "*.tf", "*.tfvars", ":!*svc*"))
				}
			}
			if now := identities(sh); len(ids) == 0 || !slices.Equal(now, ids) {
				t.Errorf("the objects were %v, and are %v", ids, now)
			}
			if now := comments(sh); !slices.Equal(now, written) {
				t.Errorf("the comments were %v, and are %v", written, now)
			}
		})
	}
}

func changesIn(t *testing.T, reportFile string) int {
	var report struct {
		Total *struct{ Add, Change, Destroy int }
	}
	if data, err := os.ReadFile(reportFile); err != nil || json.Unmarshal(data, &report) != nil || report.Total == nil {
		t.Fatalf("the report has no total: %s, %v", data, err)
	}
	return report.Total.Add + report.Total.Change + report.Total.Destroy
}
