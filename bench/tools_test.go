package bench

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/yuba/yuba/bench/workload"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/testenv"
)

type tool struct {
	flag, name string
	// warmAfter is another tool that leaves the checkout warm for this one.
	warmAfter string
	// plan fails the benchmark unless every stack was planned, with the expected result.
	plan func(p project, fresh bool) sample
}

var tools = []tool{
	{"yuba", "yuba", "", func(p project, _ bool) sample { return p.yuba("yuba", "plan") }},
	{"limited", "yuba in 512 MB", "yuba", func(p project, _ bool) sample { return p.yuba(append(p.limited(512e6), testenv.Yuba(p.T), "plan")...) }},
	{"unproxied", "yuba --no-provider-proxy", "yuba", func(p project, _ bool) sample { return p.yuba("yuba", "plan", "--no-provider-proxy") }},
	{"terragrunt", "Terragrunt", "", func(p project, fresh bool) sample { return p.terragrunt(fresh) }},
	{"tuned", "Terragrunt, tuned", "terragrunt", project.tunedTerragrunt},
	{"tofu", "bare tofu", "yuba", project.bareTofu},
}

func (p project) expect(unchanged, changed int, output string) {
	p.T.Helper()
	wantChanged := 0
	if p.Kind == workload.AWS {
		wantChanged = p.Services
	}
	if changed != wantChanged || unchanged != len(p.Parts())-wantChanged {
		p.T.Fatalf("%d stacks were unchanged and %d had changes:\n%s", unchanged, changed, output)
	}
}

func (p project) yuba(command ...string) sample {
	path := filepath.Join(p.T.TempDir(), "report.json")
	s, output := measure(p.T, p.Command(command[0], append(command[1:], "--report", path)...))
	text, err := os.ReadFile(path)
	p.check(err)
	var report struct{ Stacks []struct{ Status string } }
	p.check(json.Unmarshal(text, &report))
	counts := map[string]int{}
	for _, stack := range report.Stacks {
		counts[stack.Status]++
	}
	p.expect(counts["no-changes"], counts["changes"], output)
	return s
}

func (p project) timed(program string, args ...string) sample {
	s, output := measure(p.T, p.Command(program, args...))
	p.expect(strings.Count(output, "No changes."), strings.Count(output, " to add, "), output)
	return s
}

func (p project) tunedTerragrunt(fresh bool) sample {
	p.Env = p.Env.With(proc.Env{"GOGC": "400"})
	args := []string{"--parallelism", strconv.Itoa(runtime.NumCPU())}
	if p.Kind == workload.Distant {
		args = []string{"--parallelism", "12", "--queue-ignore-dag-order"}
	}
	if !fresh {
		args = append(args, "--no-auto-init")
	}
	return p.terragrunt(fresh, args...)
}

func (p project) terragrunt(fresh bool, flags ...string) sample {
	if fresh && p.Kind != workload.Builtin {
		// Parallel inits can crash tofu 1.11.5 in the plugin cache that Terragrunt has them share.
		// The providers are links into a mirror either way.
		flags = append(flags, "--no-auto-provider-cache-dir")
	}
	return p.timed("terragrunt", slices.Concat([]string{"run", "--all"}, flags, []string{"--", "plan"})...)
}

// bareTofu is given its files and inputs for nothing, and keeps no order.
func (p project) bareTofu(fresh bool) sample {
	script := "tofu plan -input=false -var-file=../../terraform.tfvars -var secret_name=tls"
	if fresh {
		script = "tofu init -input=false && " + script
		files := workload.Files{}
		for _, part := range p.Parts() {
			state := filepath.Join(p.Dir, "state", "stacks", part.Name, "terraform.tfstate")
			files["stacks/"+part.Name+"/bare.tf"] = fmt.Sprintf("%sterraform {\n  backend \"local\" { path = %q }\n}\n", p.Providers(), state)
		}
		p.check(files.Write(p.Dir))
	}
	return p.timed("sh", "-c", fmt.Sprintf(`ls stacks | xargs -P %d -n 1 sh -c 'cd "stacks/$0" && %s'`, runtime.NumCPU(), script))
}
