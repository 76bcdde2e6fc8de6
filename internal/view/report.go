package view

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/run"
	"github.com/yuba/yuba/internal/tofu"
)

// document is a report, with secrets hidden. Its JSON is the .json format.
type document struct {
	FormatVersion int    `json:"format_version"`
	Command       string `json:"command"`
	// Error is why the run as a whole was refused or stopped.
	Error  string      `json:"error,omitempty"`
	Total  tofu.Counts `json:"total"`
	Stacks []stackItem `json:"stacks"`
	Tally  string      `json:"-"`
}

type stackItem struct {
	Path        string         `json:"path"`
	Status      rollout.Status `json:"status"`
	Reason      string         `json:"reason,omitempty"`
	Provisional bool           `json:"provisional"`
	Denied      bool           `json:"denied,omitempty"`
	Mocked      bool           `json:"mocked,omitempty"`
	// MayChangeAfter names the stacks whose apply may change what this one reads.
	MayChangeAfter []string     `json:"may_change_after,omitempty"`
	Changes        []changeItem `json:"changes"`
	Drift          []changeItem `json:"drift,omitempty"`
	// Outputs names those that change.
	Outputs []string    `json:"outputs,omitempty"`
	Counts  tofu.Counts `json:"counts"`
	Needs   []string    `json:"needs,omitempty"`
	Seconds float64     `json:"seconds"`
	Error   string      `json:"error,omitempty"`
	// Removed is set for a stack that has left the code.
	Removed *removedItem `json:"removed,omitempty"`
	// Early is what the stack destroys while others still use it.
	Early []earlyItem `json:"destroyed_in_use,omitempty"`

	Outcome    string `json:"-"`
	CountsText string `json:"-"`
	Note       string `json:"-"`
	Diff       string `json:"-"`
}

type changeItem struct {
	Address   string   `json:"address"`
	Actions   []string `json:"actions"`
	MovedFrom string   `json:"moved_from,omitempty"`
	Imported  bool     `json:"imported,omitempty"`
	// Cause is "drift" or "code", in a drift report.
	Cause string `json:"cause,omitempty"`
}

// Destroys lists the stack's deletions and replacements, for the page.
func (item stackItem) Destroys() (lines []string) {
	for _, change := range item.Changes {
		if verb := destroyVerb(change.Actions); verb != "" {
			lines = append(lines, verb+" "+change.Address)
		}
	}
	return lines
}

// Destroys reports whether any stack has some.
func (d document) Destroys() bool {
	return slices.ContainsFunc(d.Stacks, func(item stackItem) bool { return item.Destroys() != nil })
}

// EarlyAdvice is "" unless a stack destroys what others still use.
func (d document) EarlyAdvice() string {
	if slices.ContainsFunc(d.Stacks, func(item stackItem) bool { return item.Early != nil }) {
		return earlyAdvice
	}
	return ""
}

// CheckReportName refuses a report's name before the run, rather than after it.
func CheckReportName(path string) error {
	if !slices.Contains([]string{".json", ".md", ".html"}, strings.ToLower(filepath.Ext(path))) {
		return fmt.Errorf("--report %s: the name must end in .json, .md or .html", path)
	}
	return nil
}

// WriteReport writes the format that path's extension names. Problem is the error of the run as a whole, or nil.
func (s Style) WriteReport(path string, report *run.Report, problem error) (err error) {
	s.Color = false
	doc := s.document(report, problem)
	var content []byte
	switch strings.ToLower(filepath.Ext(path)) {
	case ".md":
		content = []byte(markdown(doc))
	case ".html":
		content, err = page(doc)
	default:
		content, err = json.MarshalIndent(doc, "", "  ")
		content = append(content, '\n')
	}
	if err != nil {
		return err
	}
	return writeReportFile(path, content)
}

func writeReportFile(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return fsutil.WriteAtomic(path, content, 0o644)
}

func (s Style) document(report *run.Report, problem error) document {
	results := withRemoved(report.Results, report.Removed)
	doc := document{FormatVersion: 1, Command: report.Command, Total: rollout.Total(report.Results), Stacks: []stackItem{}, Tally: tally(results, report.Command)}
	if problem != nil {
		doc.Error = strings.TrimSpace(s.Error(problem))
		if len(report.Results) == 0 {
			doc.Tally = "Nothing ran"
		}
	}
	for _, result := range results {
		item := stackItem{
			Path: s.name(result.Dir), Status: result.Status, Reason: s.clean(result.Reason), Changes: []changeItem{},
			Counts: result.Counts, Seconds: float64(result.Duration.Milliseconds()) / 1000, Outcome: outcome(result, report.Command),
		}
		item.Denied, item.CountsText = result.Denied, countsText(result.Counts, result.Touched)
		for _, need := range report.Graph[result.Dir] {
			item.Needs = append(item.Needs, s.name(need))
		}
		if result.Err != nil {
			item.Error = strings.TrimSpace(s.failure(result))
		}
		if result.Plan != nil {
			s.addPlan(&item, result, report.Command)
		}
		if at := slices.IndexFunc(report.Removed, func(r run.Removed) bool { return r.Dir == result.Dir }); at >= 0 {
			s.addRemoved(&item, report.Removed[at])
		}
		for _, early := range report.EarlyDestroys {
			if early.Dir == result.Dir {
				item.Early = append(item.Early, s.early(early))
			}
		}
		doc.Stacks = append(doc.Stacks, item)
	}
	return doc
}

func (s Style) addPlan(item *stackItem, result *rollout.Result, command string) {
	p := result.Plan
	item.Provisional, item.Mocked, item.MayChangeAfter = qualifier(p) != "" || mayChange(result) != "", p.Kind == plan.Mocked, result.MayChangeAfter
	if word := qualifier(p); word != "" {
		item.Note = fmt.Sprintf("This plan is %s (%s). ", word, s.clean(p.Note))
	}
	if text := mayChange(result); text != "" {
		if item.Note += "It " + text + "."; result.Status == rollout.NoChanges {
			item.Reason = "it " + text
		}
	}
	item.Note = strings.TrimSpace(item.Note)
	if p.HasChanges {
		item.Diff = s.hide(tofu.Plain(tofu.Diff(p.Text)))
	}
	for _, change := range result.Changes {
		entry := changeItem{Address: s.address(change.Address), Actions: change.Verbs(), MovedFrom: s.address(change.PreviousAddress), Imported: change.Importing != nil}
		if command == "drift" {
			if entry.Cause = "drift"; slices.Contains(result.Drift.Unapplied, change.Address) || len(result.Drift.Outside) == 0 {
				entry.Cause = "code"
			}
		}
		item.Changes = append(item.Changes, entry)
	}
	for _, change := range result.Drift.Outside {
		item.Drift = append(item.Drift, changeItem{Address: s.address(change.Address), Actions: change.Actions})
	}
	if result.Status != rollout.Failed || command == "plan" {
		item.Outputs = p.ChangedOutputs()
	}
}

// byUrgency puts what destroys first, then what failed, then the rest that is not unchanged.
func byUrgency(items []stackItem) []stackItem {
	rank := func(item stackItem) int {
		if item.Counts.Destroy+item.Counts.Forget > 0 {
			return -1
		}
		return slices.Index([]rollout.Status{rollout.Failed, rollout.Removed, rollout.Deferred, rollout.Changes, rollout.Applied, rollout.Skipped, rollout.NoChanges}, item.Status)
	}
	return slices.SortedStableFunc(slices.Values(items), func(a, b stackItem) int { return rank(a) - rank(b) })
}
