package view

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/yuba/yuba/internal/dag"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/timing"
)

// Timings says where a run's time went: along its critical path, and by program.
func (s Style) Timings(log *timing.Log, graph dag.Graph[string]) string {
	spans, dependents := log.Spans(), graph.Reverse()
	path := timing.CriticalPath(spans, func(dir string) []string { return slices.Concat(graph[dir], dependents[dir]) })
	took, runs := map[string]time.Duration{}, map[string]int{}
	for _, span := range spans {
		if !span.Turn {
			took[span.Name] += span.Took()
			runs[span.Name]++
		}
	}
	along := [][3]string{{"Critical path", "Waited", "Took"}}
	since := log.Began
	for _, turn := range path {
		along = append(along, [3]string{turn.Name + " " + s.clean(s.name(turn.Dir)), seconds(turn.Began.Sub(since)), seconds(turn.Took())})
		since = turn.Ended
	}
	summed := [][3]string{{"All stacks together", "Runs", "Took"}}
	for _, name := range slices.SortedFunc(maps.Keys(took), func(a, b string) int { return cmp.Or(cmp.Compare(took[b], took[a]), cmp.Compare(a, b)) }) {
		summed = append(summed, [3]string{s.clean(name), fmt.Sprint(runs[name]), seconds(took[name])})
	}
	width := 0
	for _, row := range slices.Concat(along, summed) {
		width = max(width, len([]rune(row[0])))
	}
	var text strings.Builder
	for _, table := range [][][3]string{along, summed} {
		for i, row := range table {
			line := fmt.Sprintf("%s%8s%8s", pad(row[0], width), row[1], row[2])
			if i == 0 {
				line = "\n" + s.paint(dim, line)
			}
			text.WriteString(line + "\n")
		}
	}
	return text.String()
}

// WriteTrace writes the spans in the Trace Event Format, with a track for each stack.
func (s Style) WriteTrace(path string, log *timing.Log) error {
	type event struct {
		Name     string            `json:"name"`
		Kind     string            `json:"ph"`
		Process  int               `json:"pid"`
		Track    int               `json:"tid"`
		Began    int64             `json:"ts"`
		Duration int64             `json:"dur"`
		Args     map[string]string `json:"args,omitempty"`
	}
	events := []event{}
	for i, track := range timing.Tracks(log.Spans()) {
		events = append(events, event{Name: "thread_name", Kind: "M", Process: 1, Track: i + 1, Args: map[string]string{"name": s.clean(s.name(track[0].Dir))}})
		for _, span := range track {
			began, ended := span.Began.Sub(log.Began).Microseconds(), span.Ended.Sub(log.Began).Microseconds()
			events = append(events, event{s.clean(span.Name), "X", 1, i + 1, began, ended - began, nil})
		}
	}
	content, _ := json.Marshal(map[string]any{"format_version": 1, "traceEvents": events})
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return fsutil.WriteAtomic(path, content, 0o644)
}
