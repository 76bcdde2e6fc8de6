package carve_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/split/splittest"
	"github.com/yuba/yuba/internal/testenv"
)

func propose(t *testing.T, dir string, each ...string) (*carve.Proposal, error) {
	t.Helper()
	source, err := carve.Load(&module.Reader{}, dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	patterns := make([]addr.Pattern, len(each))
	for i, text := range each {
		if patterns[i], err = addr.ParsePattern(text); err != nil {
			t.Fatal(err)
		}
	}
	proposal, err := source.Propose(patterns, carve.Options{})
	if err == nil {
		err = os.WriteFile(filepath.Join(dir, carve.MapFile), proposal.Text, 0o644)
	}
	return proposal, err
}

// stacksOf spells a split.hcl as "NAME: ADDRESS ADDRESS; NAME: ...", without the type terraform_data.
func stacksOf(t *testing.T, text []byte) string {
	t.Helper()
	plan, err := carve.ParseMap(text, carve.MapFile)
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	var stacks []string
	for _, stack := range plan.Stacks {
		line := stack.Name + ":"
		for _, take := range stack.Take {
			line += " " + strings.ReplaceAll(take.String(), "terraform_data.", "")
		}
		stacks = append(stacks, line)
	}
	return strings.Join(stacks, "; ")
}

func resource(name string, needs ...string) string {
	for i, need := range needs {
		if !strings.Contains(need, ".") {
			needs[i] = "terraform_data." + need + ".id"
		}
	}
	return fmt.Sprintf("resource \"terraform_data\" %q { input = [%s] }\n", name, strings.Join(needs, ", "))
}

func part(name, in string) string {
	return fmt.Sprintf("module %q {\n source = \"./part\"\n in = %s\n}\n", name, in)
}

const partModule = `
-- part/main.tf --
variable "in" {}
resource "terraform_data" "this" { input = var.in }
output "id" { value = terraform_data.this.id }
`

func TestProposals(t *testing.T) {
	const writesHere = "resource \"local_file\" \"here\" {\n filename = \"here.txt\"\n content = %s\n}\n"
	called := func(name, arguments string) string {
		return fmt.Sprintf("module %q {\n source = \"./%[1]s\"\n%s\n}\n", name, arguments)
	}
	for name, c := range map[string]struct{ code, each, stacks, says string }{
		"resources stay beside modules": {
			code: resource("net") + part("a", "terraform_data.net.id") + part("b", "module.a.id"), stacks: "a: module.a; b: module.b", says: "Comes after what stays",
		},
		"a module between two resources": {
			code:   resource("net") + part("a", "terraform_data.net.id") + resource("dns", "module.a.id") + part("b", "1"),
			stacks: "a: net module.a; b: module.b", says: "cannot stay: module.a needs it, and terraform_data.dns, which stays, needs that",
		},
		"what several need gets a stack, and outputs stay": {
			code:   resource("net") + part("a", "terraform_data.net.id") + part("b", "terraform_data.net.id") + `output "a" { value = module.a.id }`,
			stacks: "net: net; a: module.a; b: module.b",
		},
		"a cycle through a local": {
			code:   part("a", "local.b") + part("b", "module.a.id") + part("c", "1") + "locals { b = module.b.id }",
			stacks: "a: module.a module.b; c: module.c", says: "main.tf:3: module.a reads module.b",
		},
		"a cycle through a provider": {
			code: part("a", "1") + part("b", "1") + resource("cluster", "module.a.id") + `provider "random" { token = terraform_data.cluster.id }` + "\n" +
				called("app", "") + `output "app" { value = module.app }` + "\n-- app/main.tf --\n" + `resource "random_pet" "a" {}`,
			stacks: "a: module.a; b: module.b; app: cluster module.app",
		},
		"a cycle through a data source that waits": {
			code:   resource("net") + `data "http" "x" { depends_on = [terraform_data.net] }` + "\n" + part("a", "data.http.x.id") + part("b", "1") + resource("dns", "module.a.id"),
			stacks: "a: net module.a; b: module.b",
		},
		"a hub is no cycle": {
			code:   part("a", "1") + `resource "terraform_data" "ready" { depends_on = [module.a] }` + "\n" + part("b", "1\ndepends_on = [terraform_data.ready]"),
			stacks: "a: module.a; b: module.b", says: "Comes after a.",
		},
		"resources alone": {
			code: resource("ca_key") + resource("ca", "ca_key") + resource("key") + resource("cert", "key", "ca", "ca_key") + resource("lone") +
				resource("db") + resource("user", "db") + resource("queue") + resource("policy", "queue"),
			stacks: "ca-key: ca_key ca key cert; db: db user; queue: queue policy", says: "terraform_data.lone: no other resource has to do with it",
		},
		"never one stack for all": {code: resource("a") + resource("b", "a") + resource("c", "b"), stacks: "a: a b; c: c"},
		"replace_triggered_by": {
			code: resource("a") + resource("c") + "resource \"terraform_data\" \"b\" {\nlifecycle { replace_triggered_by = [terraform_data.a] }\n}",
			each: "terraform_data.*", stacks: "a: a b; c: c", says: "a change to terraform_data.a replaces terraform_data.b",
		},
		"create_before_destroy in shared code": {
			code: part("a", "1") + part("b", "1") + called("lb", "in = module.a.id") + called("off", "in = module.b.id") +
				"-- lb/main.tf --\nvariable \"in\" {}\nresource \"terraform_data\" \"lb\" {\ninput = var.in\nlifecycle { create_before_destroy = true }\n}\n" +
				"-- off/main.tf --\nvariable \"in\" {}\nresource \"terraform_data\" \"lb\" {\ncount = 0\ninput = var.in\nlifecycle { create_before_destroy = true }\n}\n",
			stacks: "b: module.b; a: module.a module.lb; off: module.off", says: "module.a.terraform_data.this inherits create_before_destroy from module.lb",
		},
		"a stored path": {
			code: called("zip", "") + called("read", "") + part("a", "1") + part("abs", "abspath(path.root)") +
				"-- zip/main.tf --\ndata \"archive_file\" \"z\" { output_path = \"${path.module}/z\" }\n" + resource("f", "data.archive_file.z.output_path") +
				"-- read/main.tf --\nlocals { f = \"${path.module}/main.tf\" }\n" + resource("f", "file(local.f)"),
			stacks: "read: module.read; a: module.a", says: "module.zip: module.zip.terraform_data.f holds a path",
		},
		"what is refused stays, with what lies between": {
			code: part("a", "local_file.here.id") + part("b", "1") + part("c", "1") + fmt.Sprintf(writesHere, "1") +
				"-- more.tf.json --\n" + `{"resource": {"random_pet": {"json": {"prefix": "${module.a.id}"}}}}`,
			stacks: "b: module.b; c: module.c", says: "local_file.here: main.tf:14: Cannot link to this file",
		},
		"an output leaves if what it reads needs what cannot": {
			code:   part("a", "local_file.here.id") + part("b", "1") + fmt.Sprintf(writesHere, "1") + `output "a" { value = module.a.id }`,
			stacks: "a: module.a output.a; b: module.b", says: "cannot stay: it needs module.a, which needs local_file.here, which stays",
		},
		"the folder's name": {
			code:   part("a", "basename(path.cwd)") + part("b", "1") + called("cwd", "") + "-- cwd/main.tf --\n" + resource("a", "basename(path.cwd)"),
			stacks: "a: module.a; b: module.b", says: "module.cwd.terraform_data.a holds a path",
		},
		"a module without resources": {
			code:   called("label", "") + part("a", "module.label.id") + `output "a" { value = module.a.id }` + "\n-- label/main.tf --\n" + `output "id" { value = 1 }`,
			stacks: "a: module.label module.a",
		},
		"a lone wrapper": {
			code:   called("all", "") + "-- all/main.tf --\n" + strings.ReplaceAll(part("a", "1")+part("b", "1"), "./part", "../part"),
			stacks: "a: module.all.module.a; b: module.all.module.b",
		},
		"a lone wrapper that is read as a whole": {
			code:   called("all", "") + `output "all" { value = module.all }` + "\n-- all/main.tf --\n" + strings.ReplaceAll(part("a", "1")+part("b", "1"), "./part", "../part"),
			stacks: "all: module.all",
		},
		"a lone module of resources": {
			code: called("all", "") + "-- all/main.tf --\n" + resource("a") + resource("b", "a"), stacks: "a: module.all.a; b: module.all.b",
		},
		"a module that is not installed": {
			code: part("a", "1") + `module "b" { source = "acme/b/aws" }`, stacks: "a: module.a; b: module.b", says: "The code of module.b is not on disk",
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := testenv.Files(t, "-- main.tf --\n"+c.code+partModule)
			proposal, err := propose(t, dir, strings.Fields(c.each)...)
			if err != nil {
				t.Fatal(splittest.Explain(err))
			}
			if got := stacksOf(t, proposal.Text); got != c.stacks || !strings.Contains(string(proposal.Text), c.says) {
				t.Errorf("got %q, want %q and %q in:\n%s", got, c.stacks, c.says, proposal.Text)
			}
			if _, err := carveIn(t, dir); err != nil {
				t.Error(splittest.Explain(err))
			}
		})
	}
}

func TestNoProposal(t *testing.T) {
	for want, c := range map[string]struct{ code, each string }{
		"terraform_data.a: terraform_data.a holds a path": {code: resource("a", "path.cwd")},
		"nothing in the code matches module.b":            {code: resource("a"), each: "module.b"},
		"is also called at":                               {code: part("a", "1") + part("b", "1"), each: "module.a.terraform_data.*"},
	} {
		if _, err := propose(t, testenv.Files(t, "-- main.tf --\n"+c.code+partModule), strings.Fields(c.each)...); err == nil || !strings.Contains(splittest.Explain(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestProposalNamesWhatRulesOutEverySplit(t *testing.T) {
	proposal, err := propose(t, testenv.Files(t, "-- main.tf --\nterraform {\nbackend \"http\" {}\n}\n"+part("a", "1")+part("b", "1")+partModule))
	if err != nil || proposal.Stacks != 2 || !strings.Contains(string(proposal.Text), "# Where do the new states go?") {
		t.Errorf("got %+v, %v", proposal, err)
	}
}

func TestProposalsForRandomMonolithsCanBeCarved(t *testing.T) {
	several := 0
	for seed := range uint64(80) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			dir := testenv.Files(t, splittest.Random(seed))
			var each []string
			if seed%4 == 0 {
				each = []string{"terraform_data.*"}
			}
			proposal, err := propose(t, dir, each...)
			if err != nil {
				t.Fatal(splittest.Explain(err))
			}
			if _, err := carveIn(t, dir); err != nil || strings.Contains(string(proposal.Text), "would close a cycle") {
				t.Errorf("%v:\n%s", err, proposal.Text)
			}
			if proposal.Stacks > 1 {
				several++
			}
		})
	}
	if several < 55 {
		t.Errorf("only %d have several stacks", several)
	}
}
