// Package bench times a plan of a whole project under yuba, Terragrunt and bare tofu.
// `make bench` runs it, and docs/performance.md gives the method.
package bench

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/yuba/yuba/bench/workload"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/testenv"
)

var (
	workloadsFlag = flag.String("workloads", "distant,kubernetes,aws,builtin", "the workloads to plan")
	toolsFlag     = flag.String("tools", "yuba,tofu,terragrunt,tuned", "the tools to time; also: unproxied, limited")
	freshFlag     = flag.String("fresh", "yuba,terragrunt", "the tools to time on a fresh checkout as well, or all")
	repeatsFlag   = flag.Int("repeats", 1, "how often to time each; the table gives medians")
	servicesFlag  = flag.Int("services", 0, "the number of services, instead of 65, or 4 for aws, or 8 in each environment for distant")
)

func BenchmarkPlan(b *testing.B) {
	if !fsutil.Exists("/proc/self/status") {
		b.Fatal("the benchmark measures memory through Linux's /proc")
	}
	if *repeatsFlag < 1 {
		b.Fatal("-repeats must be at least 1")
	}
	chosen, workloads := chooseTools(b), chooseWorkloads(b)
	var rows []*row
	for _, w := range workloads {
		b.Run(string(w.Kind), func(b *testing.B) { rows = append(rows, timeWorkload(b, w, chosen)...) })
	}
	if !b.Failed() {
		fmt.Printf("\n%s\n`yuba --version` takes %.0f ms. %s\n\n", table(rows), startUp(b).Seconds()*1000, machine())
	}
}

func chooseWorkloads(b *testing.B) []workload.Workload {
	var workloads []workload.Workload
	for name := range strings.SplitSeq(*workloadsFlag, ",") {
		kind, err := workload.ParseKind(name)
		if err != nil {
			b.Fatal(err)
		}
		w := workload.Workload{Kind: kind, Services: 65}
		if *servicesFlag > 0 {
			w.Services = *servicesFlag
		} else if kind == workload.AWS {
			w.Services = 4
		} else if kind == workload.Distant {
			w.Services = 8
		}
		workloads = append(workloads, w)
	}
	return workloads
}

func chooseTools(b *testing.B) []tool {
	var chosen []tool
	for name := range strings.SplitSeq(*toolsFlag, ",") {
		i := slices.IndexFunc(tools, func(t tool) bool { return t.flag == name })
		if i < 0 {
			b.Fatalf("there is no tool %q. Use yuba, unproxied, limited, terragrunt, tuned or tofu", name)
		}
		chosen = append(chosen, tools[i])
	}
	return chosen
}

// project is a workload that has been applied.
type project struct {
	testenv.Shell
	workload.Workload
}

func newProject(b *testing.B, w workload.Workload) project {
	p := project{testenv.NewShell(b, fsutil.Real(b.TempDir())), w}
	p.Env["YUBA_CACHE_DIR"] = b.TempDir()
	p.check(w.Stacks().Commit(p.Dir))
	switch w.Kind {
	case workload.AWS:
		testenv.Providers(b, "aws")
		p.In("stacks/infra").Run("yuba", "apply", "-auto-approve")
		p.In("stacks/platform").Run("yuba", "apply", "-auto-approve")
		return p
	case workload.Distant:
		testenv.Providers(b, "kubernetes")
		p.Env = p.Env.With(testenv.APIServer(b)).With(testenv.Moto(b, workload.Bucket))
		p.Run("yuba", "apply", "-auto-approve")
		p.moveAway()
		return p
	case workload.Kubernetes:
		testenv.Providers(b, "kubernetes", "helm")
		p.Env = p.Env.With(testenv.APIServer(b))
	}
	p.Run("yuba", "apply", "-auto-approve")
	return p
}

func (p project) check(err error) {
	p.T.Helper()
	if err != nil {
		p.T.Fatal(err)
	}
}

// freshen leaves what a new CI runner would have: the committed files, the state, and no cache.
func (p project) freshen() {
	p.Run("git", "clean", "-xfdq", "-e", "/state")
	p.check(os.RemoveAll(p.Env["YUBA_CACHE_DIR"]))
}

func timeWorkload(b *testing.B, w workload.Workload, chosen []tool) []*row {
	p := newProject(b, w)
	// Bare tofu cannot be given inputs that are only known from state.
	chosen = slices.DeleteFunc(slices.Clone(chosen), func(t tool) bool { return t.flag == "tofu" && w.Kind == workload.Distant })
	rows := make([]*row, len(chosen))
	for i, t := range chosen {
		rows[i] = &row{workload: fmt.Sprintf("%s, %d stacks", w.Kind, len(w.Parts())), tool: t}
	}
	for range *repeatsFlag {
		previous := ""
		for _, r := range rows {
			timeFresh := *freshFlag == "all" || slices.Contains(strings.Split(*freshFlag, ","), r.tool.flag)
			if timeFresh || previous == "" || previous != r.tool.warmAfter {
				p.freshen()
				r.fresh = append(r.fresh, r.tool.plan(p, true))
				fmt.Printf("%s, %s, fresh: %s\n", r.workload, r.tool.name, r.fresh[len(r.fresh)-1])
			}
			r.warm, previous = append(r.warm, r.tool.plan(p, false)), r.tool.flag
			fmt.Printf("%s, %s, warm: %s\n", r.workload, r.tool.name, r.warm[len(r.warm)-1])
			if w.Kind == workload.Distant && (r.tool.flag == "yuba" || r.tool.flag == "terragrunt") {
				plan, apply := p.changeOutput(r.tool)
				r.changed, r.applied = append(r.changed, plan), append(r.applied, apply)
				fmt.Printf("%s, %s, changed output: %s; its apply: %s\n", r.workload, r.tool.name, plan, apply)
			}
		}
	}
	return rows
}

func startUp(b *testing.B) time.Duration {
	shell := testenv.NewShell(b, b.TempDir())
	var times []time.Duration
	for range 21 {
		start := time.Now()
		shell.Run("yuba", "--version")
		times = append(times, time.Since(start))
	}
	return median(times)
}
