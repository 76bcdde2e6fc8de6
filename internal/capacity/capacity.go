// Package capacity says how much work this machine, or this container, has room for.
package capacity

import (
	"cmp"
	"io/fs"
	"os"
	"path"
	"runtime"
	"strings"
	"sync"
)

// Limits are the processors and the bytes of memory that yuba may use.
type Limits struct {
	CPUs int
	// Memory is 0 if it is not known.
	Memory int64
}

// Here gives the limits of this process. The Go runtime knows a container's CPU quota.
var Here = sync.OnceValue(func() Limits { return Limits{runtime.GOMAXPROCS(0), memory()} })

const (
	// A stack mostly waits for an API, so each processor can keep several going.
	stacksPerCPU = 3
	// Even a stack that only waits needs a processor to start and to end, so more than this cost memory and save no time.
	waitingStacksPerCPU = 14
	// More at once mostly meet rate limits.
	mostStacks = 32
	// Enough for tofu and one large provider.
	memoryPerStack = 768 << 20
)

// Parallelism is how many stacks to run at once, however busy the processors are.
func (l Limits) Parallelism() int {
	stacks := min(stacksPerCPU*l.CPUs, mostStacks)
	if l.Memory > 0 {
		stacks = min(stacks, int(l.Memory/memoryPerStack))
	}
	return max(1, stacks)
}

// WhenIdle is how many stacks to run at once while a Meter finds room.
func WhenIdle() int {
	return Limits{Here().CPUs, cmp.Or(freeMemory(os.DirFS("/")), Here().Memory)}.whenIdle()
}

// A Meter sees a stack's memory only once it is used. Many may wait for one download and then grow
// all at once, so each has a share set aside.
func (l Limits) whenIdle() int {
	return min(waitingStacksPerCPU*l.CPUs, mostStacks, int(l.Memory/(memoryPerStack/2)))
}

// linuxMemory is the least of the machine's memory and the limits of the process's control
// group and those above it, in either version of control groups.
func linuxMemory(root fs.FS) int64 {
	least := field(root, "proc/meminfo", "MemTotal:") << 10
	for _, file := range groupFiles(root, "memory.max", "memory", "memory.limit_in_bytes") {
		if limit := field(root, file, ""); limit > 0 && (least == 0 || limit < least) {
			least = limit
		}
	}
	return least
}

// groupFiles lists a file of the process's control group, and of each group above it.
// Version 1 of control groups has another name for the file, in a tree for each controller.
func groupFiles(root fs.FS, name, controller, nameInV1 string) (files []string) {
	groups, _ := fs.ReadFile(root, "proc/self/cgroup")
	for line := range strings.Lines(string(groups)) {
		parts := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(parts) < 3 || parts[1] != "" && !strings.Contains(parts[1], controller) {
			continue
		}
		mount, file := "sys/fs/cgroup", name
		if parts[1] != "" {
			mount, file = path.Join(mount, controller), nameInV1
		}
		// A container may see its own group at the top, under the host's name for it.
		for group := path.Join("/", parts[2]); ; group = path.Dir(group) {
			if files = append(files, path.Join(mount, group, file)); group == "/" {
				break
			}
		}
	}
	return files
}
