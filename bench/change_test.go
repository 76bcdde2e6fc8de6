package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/yuba/yuba/bench/workload"
)

// changeOutput times the plan and the apply of a new output in one root stack, which one other stack reads.
func (p project) changeOutput(t tool) (plan, apply sample) {
	p.check(workload.NewOutput(fmt.Sprint(time.Now().UnixNano())).Write(p.Dir))
	// Terragrunt plans the reader on the old output, and so misses its change.
	planning, applying, changing := []string{"run", "--all", "--", "plan"}, []string{"run", "--all", "--non-interactive", "--", "apply"}, 1
	if t.flag == "yuba" {
		planning, applying, changing = []string{"plan"}, []string{"apply", "-auto-approve"}, 2
	}
	plan, planned := measure(p.T, p.Command(t.flag, planning...))
	apply, applied := measure(p.T, p.Command(t.flag, applying...))
	if strings.Count(planned, "Changes to Outputs:")+strings.Count(planned, " to add, ") != changing ||
		strings.Count(applied, "Modifications complete") != workload.ConfigMaps {
		p.T.Fatalf("the new output did not change just its reader:\n%s\n%s", planned, applied)
	}
	return plan, apply
}

// limited is the words before a command that put it in a new control group, below this one, with so much memory.
func (p project) limited(bytes int) []string {
	groups, err := os.ReadFile("/proc/self/cgroup")
	p.check(err)
	parent, file := "/sys/fs/cgroup/memory", "memory.limit_in_bytes"
	own := regexp.MustCompile(`(?m):memory:(.*)$`).FindSubmatch(groups)
	if own == nil {
		parent, file, own = "/sys/fs/cgroup", "memory.max", regexp.MustCompile(`(?m)^0::(.*)$`).FindSubmatch(groups)
	}
	group, err := os.MkdirTemp(filepath.Join(parent, string(own[1])), "yuba-bench-")
	if err == nil {
		p.T.Cleanup(func() { os.Remove(group) })
		err = os.WriteFile(filepath.Join(group, file), []byte(strconv.Itoa(bytes)), 0o644)
	}
	if err != nil {
		p.T.Fatalf("%v. A memory limit needs root, and a control group that may have limits below it. Otherwise leave `limited` out of -tools", err)
	}
	return []string{"/bin/sh", "-c", `echo $$ >"$0" && exec "$@"`, filepath.Join(group, "cgroup.procs")}
}
