package bench

import (
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"
)

// row is one tool on one workload.
type row struct {
	workload    string
	tool        tool
	fresh, warm []sample
	// changed and applied are the plan and the apply of a new output.
	changed, applied []sample
}

func median[T ~int64](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

func typical(samples []sample) sample {
	var wall, cpu []time.Duration
	var tree, own []int64
	for _, s := range samples {
		wall, cpu, tree, own = append(wall, s.wall), append(cpu, s.cpu), append(tree, s.tree), append(own, s.own)
	}
	return sample{median(wall), median(cpu), median(tree), median(own)}
}

func table(rows []*row) string {
	var text strings.Builder
	text.WriteString("| Workload | Tool | Run | Wall | Speed-up | CPU | Peak memory | Own process |\n|---|---|---|--:|--:|--:|--:|--:|\n")
	for _, group := range slices.CompactFunc(slices.Clone(rows), func(a, b *row) bool { return a.workload == b.workload }) {
		writeRows(&text, rows, group.workload, "warm", func(r *row) []sample { return r.warm })
		writeRows(&text, rows, group.workload, "fresh", func(r *row) []sample { return r.fresh })
		writeRows(&text, rows, group.workload, "changed output", func(r *row) []sample { return r.changed })
		writeRows(&text, rows, group.workload, "its apply", func(r *row) []sample { return r.applied })
	}
	return text.String()
}

func writeRows(text *strings.Builder, rows []*row, workload, run string, samples func(*row) []sample) {
	rows = slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return r.workload != workload || len(samples(r)) == 0 })
	baseline := slices.IndexFunc(rows, func(r *row) bool { return r.tool.flag == "terragrunt" })
	for _, r := range rows {
		s, speedUp, own := typical(samples(r)), "", ""
		if baseline >= 0 {
			speedUp = fmt.Sprintf("%.1f×", typical(samples(rows[baseline])).wall.Seconds()/s.wall.Seconds())
		}
		if r.tool.flag != "tofu" {
			own = fmt.Sprintf("%d MB", s.own/1e6)
		}
		fmt.Fprintf(text, "| %s | %s | %s | %.1f s | %s | %.1f s | %d MB | %s |\n",
			workload, r.tool.name, run, s.wall.Seconds(), speedUp, s.cpu.Seconds(), s.tree/1e6, own)
	}
}

func machine() string {
	return fmt.Sprintf("Measured on %d cores (%s) with %d GiB; repeats: %d.",
		runtime.NumCPU(), procField("/proc/cpuinfo", "model name"), (kilobytesIn("/proc/meminfo", "MemTotal")+1<<19)>>20, *repeatsFlag)
}
