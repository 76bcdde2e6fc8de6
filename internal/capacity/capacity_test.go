package capacity

import (
	"fmt"
	"testing"
	"testing/fstest"
	"time"
)

func TestMemoryIsTheLeastLimit(t *testing.T) {
	for name, c := range map[string]struct {
		files map[string]string
		want  int64
	}{
		"no limit": {map[string]string{"proc/self/cgroup": "0::/user\n", "sys/fs/cgroup/user/memory.max": "max\n"}, 16 << 30},
		"a parent's limit": {map[string]string{
			"proc/self/cgroup": "0::/pod/app\n", "sys/fs/cgroup/pod/app/memory.max": "max\n", "sys/fs/cgroup/pod/memory.max": "2147483648\n",
		}, 2 << 30},
		"a container under version 1": {map[string]string{
			"proc/self/cgroup": "5:cpu:/docker/a\n4:memory:/docker/a\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "1073741824\n",
		}, 1 << 30},
		"no limit under version 1": {map[string]string{
			"proc/self/cgroup": "4:memory:/\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "9223372036854771712\n",
		}, 16 << 30},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal:       16777216 kB\nMemFree: 1 kB\n")}}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := linuxMemory(root); got != c.want {
			t.Errorf("%s: %d, want %d", name, got, c.want)
		}
	}
}

func TestParallelism(t *testing.T) {
	for limits, want := range map[Limits]int{{2, 24 << 30}: 6, {64, 2 << 30}: 2, {64, 256 << 30}: 32, {2, 256 << 20}: 1, {4, 0}: 12} {
		if got := limits.Parallelism(); got != want {
			t.Errorf("%+v: %d, want %d", limits, got, want)
		}
	}
}

func TestWaitingStacksHaveMemorySetAside(t *testing.T) {
	for limits, want := range map[Limits]int{{2, 24 << 30}: 28, {64, 256 << 30}: 32, {8, 3 << 30}: 8, {2, 512e6}: 1} {
		if got := limits.whenIdle(); got != want {
			t.Errorf("%+v: %d, want %d", limits, got, want)
		}
	}
}

func TestMemoryIsLeftForALargeStack(t *testing.T) {
	for name, c := range map[string]struct {
		groups, dir, limit, usage, cached string
	}{
		"version 2": {"0::/pod\n", "sys/fs/cgroup/pod/", "memory.max", "memory.current", "inactive_file"},
		"version 1": {"4:memory:/pod\n0::/pod\n", "sys/fs/cgroup/memory/pod/", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}, "sys/fs/cgroup/pod/cpu.stat": {Data: []byte("usage_usec 1\n")}}
		set := func(machine, used, cached int64) {
			root["proc/meminfo"] = &fstest.MapFile{Data: fmt.Appendf(nil, "MemTotal: 99999999 kB\nMemAvailable: %d kB\n", machine<<10)}
			root[c.dir+c.limit] = &fstest.MapFile{Data: fmt.Appendln(nil, 2048<<20)}
			root[c.dir+c.usage] = &fstest.MapFile{Data: fmt.Appendln(nil, used<<20)}
			root[c.dir+"memory.stat"] = &fstest.MapFile{Data: fmt.Appendf(nil, "anon 5\n%s %d\n", c.cached, cached<<20)}
		}
		set(9000, 0, 0)
		meter := newMeter(root, 2, time.Unix(0, 0))
		for _, step := range []struct {
			machine, used, cached int64
			room                  bool
		}{{9000, 800, 0, true}, {9000, 900, 0, false}, {9000, 2000, 1500, true}, {700, 0, 0, false}} {
			set(step.machine, step.used, step.cached)
			if meter.HasMemory() != step.room {
				t.Errorf("%s: %+v", name, step)
			}
		}
	}
}

func TestTheMeterTellsIdleFromBusy(t *testing.T) {
	for name, c := range map[string]struct {
		groups, file, format string
	}{
		"version 2":                   {"0::/pod/app\n", "sys/fs/cgroup/pod/app/cpu.stat", "usage_usec %d000\nuser_usec 1\n"},
		"a container under version 1": {"4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n0::/\n", "sys/fs/cgroup/cpuacct/cpuacct.usage", "%d000000\n"},
	} {
		root, now := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}}, time.Unix(0, 0)
		if newMeter(root, 2, now) != nil {
			t.Errorf("%s: there is a meter with nothing to read", name)
		}
		use := func(millis int) { root[c.file] = &fstest.MapFile{Data: fmt.Appendf(nil, c.format, millis)} }
		rest := func(millis int) {
			root["proc/stat"] = &fstest.MapFile{Data: fmt.Appendf(nil, "cpu  7 7 7 %d 1 0\n", millis/10)}
		}
		use(5000)
		rest(1000)
		meter := newMeter(root, 2, now)
		for _, step := range []struct {
			used, unused int
			idle         bool
		}{{5190, 1500, false}, {5290, 1600, true}, {5490, 1600, false}, {5490, 1800, true}, {5500, 1810, false}} {
			use(step.used)
			rest(step.unused)
			if now = now.Add(100 * time.Millisecond); meter.Idle(now) != step.idle {
				t.Errorf("%s: at %d ms, idle is not %t", name, step.used, step.idle)
			}
		}
	}
}
