package capacity

import (
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
)

// busyShare is the share of the processors' time above which more work would only queue.
const busyShare = 0.9

// Interval is how often to ask a Meter. A new stack shows in the next reading.
const Interval = 50 * time.Millisecond

// Meter measures how busy the processors are, by the time that the process's control group uses.
// That covers tofu and its providers while they still run. Time that the group leaves is spare only if the machine was idle in it.
type Meter struct {
	root         fs.FS
	file         string
	cpus         int
	at           time.Time
	used, unused time.Duration
	// free is the memory that was available at first.
	free int64
}

// NewMeter returns nil where processor time cannot be measured.
func NewMeter() *Meter { return newMeter(os.DirFS("/"), Here().CPUs, time.Now()) }

func newMeter(root fs.FS, cpus int, now time.Time) *Meter {
	for _, file := range groupFiles(root, "cpu.stat", "cpuacct", "cpuacct.usage") {
		if used, ok := timeUsed(root, file); ok {
			return &Meter{root, file, cpus, now, used, timeIdle(root), freeMemory(root)}
		}
	}
	return nil
}

// HasMemory reports whether there is enough for a large stack, even if those under way grow by half.
func (m *Meter) HasMemory() bool {
	free := freeMemory(m.root)
	return free >= memoryPerStack+max(0, m.free-free)/2
}

// Idle reports whether the processors had time to spare since it was last asked.
func (m *Meter) Idle(now time.Time) bool {
	used, ok := timeUsed(m.root, m.file)
	if !ok {
		return false
	}
	unused, all := timeIdle(m.root), float64(m.cpus)*now.Sub(m.at).Seconds()
	// Some sandboxes report no idle time at all.
	idle := (used-m.used).Seconds() < busyShare*all && (unused == 0 || (unused-m.unused).Seconds() >= (1-busyShare)*all)
	m.at, m.used, m.unused = now, used, unused
	return idle
}

// timeIdle is how long the machine's processors have had nothing to do but wait, or 0.
func timeIdle(root fs.FS) time.Duration {
	data, _ := fs.ReadFile(root, "proc/stat")
	var busy, idle, waiting int64
	_, _ = fmt.Sscanf(string(data), "cpu %d %d %d %d %d", &busy, &busy, &busy, &idle, &waiting)
	return time.Duration(idle+waiting) * 10 * time.Millisecond
}

func timeUsed(root fs.FS, file string) (time.Duration, bool) {
	data, _ := fs.ReadFile(root, file)
	text, _, _ := strings.Cut(string(data), "\n")
	unit := time.Nanosecond
	if micros, found := strings.CutPrefix(text, "usage_usec "); found {
		text, unit = micros, time.Microsecond
	}
	count, err := strconv.ParseInt(text, 10, 64)
	return time.Duration(count) * unit, err == nil
}

// freeMemory is the least that the machine and the process's control groups have left. Cached files that are not in use count as free.
func freeMemory(root fs.FS) int64 {
	free := field(root, "proc/meminfo", "MemAvailable:") << 10
	for _, file := range groupFiles(root, "memory.max", "memory", "memory.limit_in_bytes") {
		limit, dir := field(root, file, ""), path.Dir(file)
		if limit == 0 || limit > 1<<60 {
			continue
		}
		used := field(root, dir+"/memory.current", "") + field(root, dir+"/memory.usage_in_bytes", "")
		cached := max(field(root, dir+"/memory.stat", "inactive_file"), field(root, dir+"/memory.stat", "total_inactive_file"))
		free = min(free, limit-used+cached)
	}
	return free
}

// field is the number after a name in a file, or its first word if the name is "". It is 0 if there is none.
func field(root fs.FS, file, name string) int64 {
	data, _ := fs.ReadFile(root, file)
	words := append(strings.Fields(string(data)), "")
	at := slices.Index(words, name) + 1
	if name == "" {
		at = 0
	} else if at == 0 {
		return 0
	}
	number, _ := strconv.ParseInt(words[at], 10, 64)
	return number
}
