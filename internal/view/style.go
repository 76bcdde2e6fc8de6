// Package view shows runs to people: on a terminal, in a CI log, and as reports.
package view

import (
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/redact"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/tofu"
)

// Style is how text is made fit to show.
type Style struct {
	// Base is the folder that paths are spelt from.
	Base  string
	Color bool
	// Secrets may be nil.
	Secrets *redact.Set
	// InCheckout, if set, respells the paths of an earlier commit's files.
	InCheckout func(string) string
}

type colour string

const (
	bold   colour = "1"
	dim    colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
	purple colour = "35"
)

func (s Style) paint(c colour, text string) string {
	if !s.Color || text == "" {
		return text
	}
	return "\x1b[" + string(c) + "m" + text + "\x1b[0m"
}

func (s Style) name(dir string) string { return fsutil.Rel(s.Base, s.inCheckout(dir)) }

func (s Style) inCheckout(text string) string {
	if s.InCheckout == nil {
		return text
	}
	return s.InCheckout(text)
}

func (s Style) hide(text string) string {
	if s.Secrets == nil {
		return redact.URLs(text)
	}
	return s.Secrets.Diff(text)
}

// clean hides secrets in a message, and spells the paths of the checkout from Base.
func (s Style) clean(text string) string {
	text, top := s.inCheckout(text), fsutil.RepoRoot(s.Base)
	if top == "" {
		top = filepath.Dir(s.Base)
	}
	if len(top) > 1 && strings.Contains(text, top) {
		// Base may hold spaces, so it is matched as a whole before anything shorter.
		paths := regexp.MustCompile(`(^|[\s"(:])((?:` + regexp.QuoteMeta(s.Base) + `|` + regexp.QuoteMeta(top) + `)(?:/[^\s:,")]*|\b))`)
		text = paths.ReplaceAllStringFunc(text, func(match string) string {
			start := strings.Index(match, "/")
			path := strings.TrimSuffix(match[start:], ".")
			return match[:start] + s.name(path) + match[start+len(path):]
		})
	}
	return s.hide(text)
}

// address hides a secret that is an instance key. The rest of an address is in the code anyway.
func (s Style) address(address string) string {
	name, keys, keyed := strings.Cut(address, "[")
	if !keyed {
		return address
	}
	return name + s.hide("["+keys)
}

func statusColour(status rollout.Status) colour {
	switch status {
	case rollout.Failed:
		return red
	case rollout.Applied:
		return green
	case rollout.Changes, rollout.Removed:
		return yellow
	case rollout.Deferred:
		return purple
	}
	return dim
}

// qualifier is the word for a plan that is not exact, or "".
func qualifier(p *plan.Plan) string {
	if p != nil && (p.Kind == plan.Mocked || p.Kind == plan.Provisional) {
		return p.Kind.String()
	}
	return ""
}

// mayChange words Result.MayChangeAfter, or is "".
func mayChange(result *rollout.Result) string {
	if len(result.MayChangeAfter) == 0 {
		return ""
	} else if len(result.MayChangeAfter) == 1 {
		return "may change once " + result.MayChangeAfter[0] + " is applied"
	}
	return "may change once " + strings.Join(result.MayChangeAfter, ", ") + " are applied"
}

// outcome words a result's status.
func outcome(result *rollout.Result, command string) string {
	word := strings.ReplaceAll(string(result.Status), "-", " ")
	switch {
	case result.Status == rollout.NoChanges && result.Plan == nil:
		return "ok"
	case result.Status == rollout.NoChanges && mayChange(result) != "":
		return "may change"
	case result.Denied:
		return "denied"
	case result.Status == rollout.Applied && result.Plan != nil && result.Plan.Destroy:
		return "destroyed"
	case result.Status == rollout.Changes && result.Removed:
		return string(rollout.Removed)
	case result.Status == rollout.Changes && command == "drift":
		return driftWord(result)
	case result.Status == rollout.Changes && qualifier(result.Plan) != "":
		return qualifier(result.Plan)
	}
	return word
}

func driftWord(result *rollout.Result) string {
	switch {
	case len(result.Drift.Outside) == 0:
		return "not applied"
	case len(result.Drift.Unapplied) > 0:
		return "drifted, not applied"
	}
	return "drifted"
}

// destroyVerb is "delete", "replace" or "".
func destroyVerb(actions []string) string {
	if !slices.Contains(actions, "delete") {
		return ""
	}
	return map[bool]string{true: "delete", false: "replace"}[len(actions) == 1]
}

// column is one of the counts.
type column struct {
	title, planned, done string
	of                   func(tofu.Counts) int
	colour               colour
}

var allColumns = []column{
	{"Add", "to add", "added", func(c tofu.Counts) int { return c.Add }, green},
	{"Change", "to change", "changed", func(c tofu.Counts) int { return c.Change }, yellow},
	{"Destroy", "to destroy", "destroyed", func(c tofu.Counts) int { return c.Destroy }, red},
	{"Import", "to import", "imported", func(c tofu.Counts) int { return c.Import }, green},
	{"Move", "to move", "moved", func(c tofu.Counts) int { return c.Move }, yellow},
	{"Forget", "to forget", "forgotten", func(c tofu.Counts) int { return c.Forget }, red},
	{"Invoke", "to invoke", "invoked", func(c tofu.Counts) int { return c.Invoke }, purple},
}

// columnsFor gives the first three, and each other that is not zero throughout.
func columnsFor(counts ...tofu.Counts) []column {
	return append(allColumns[:3:3], slices.DeleteFunc(slices.Clone(allColumns[3:]), func(c column) bool {
		return !slices.ContainsFunc(counts, func(counts tofu.Counts) bool { return c.of(counts) > 0 })
	})...)
}

func countsText(counts tofu.Counts, done bool) string {
	var parts []string
	for _, c := range columnsFor(counts) {
		parts = append(parts, fmt.Sprintf("%d %s", c.of(counts), map[bool]string{false: c.planned, true: c.done}[done]))
	}
	return strings.Join(parts, ", ")
}

func seconds(d time.Duration) string {
	if d >= time.Minute {
		return d.Round(time.Second).String()
	}
	return fmt.Sprintf("%.1fs", d.Seconds())
}

func stacks(count int) string { return counted(count, "stack") }

// tally counts results by their outcome, in order of first appearance: "2 changes, 65 no changes".
func tally(results []*rollout.Result, command string) string {
	counts, words := map[string]int{}, []string{}
	for _, result := range results {
		word := outcome(result, command)
		switch word {
		case "no changes":
			word = "unchanged"
		case "changes":
			word = "with changes"
		}
		if counts[word]++; counts[word] == 1 {
			words = append(words, word)
		}
	}
	for i, word := range words {
		words[i] = fmt.Sprintf("%d %s", counts[word], word)
	}
	if len(results) == 0 {
		return "No stack needed to run"
	}
	return stacks(len(results)) + ": " + strings.Join(words, ", ")
}

// List spells stacks on indented lines.
func (s Style) List(dirs []string) string {
	names := make([]string, len(dirs))
	for i, dir := range dirs {
		names[i] = s.name(dir)
	}
	return wrap(names, 80)
}
