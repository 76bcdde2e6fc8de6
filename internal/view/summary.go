package view

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/run"
	"github.com/yuba/yuba/internal/tofu"
)

// Review implements run.Observer.
func (t *Terminal) Review(results []*rollout.Result) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.Single {
		t.screen.print(t.screen.err, t.summary(results)+t.failures(results))
	}
	t.screen.print(t.screen.err, t.destroys(results)+t.earlyDestroys(results))
}

// destroys lists what is to be destroyed or replaced, by stack.
func (t *Terminal) destroys(results []*rollout.Result) string {
	var text strings.Builder
	for _, result := range results {
		heading := "  " + t.name(result.Dir) + "\n"
		for _, change := range result.Changes {
			if verb := destroyVerb(change.Actions); verb != "" && result.IsPending() {
				if !t.Single {
					text.WriteString(heading)
				}
				heading = ""
				fmt.Fprintf(&text, "    %s %s\n", t.paint(red, pad(verb, len("replace"))), t.address(change.Address))
			}
		}
	}
	if text.Len() == 0 {
		return ""
	}
	return "\n" + t.paint(bold, "To be destroyed or replaced:") + "\n" + text.String()
}

// Close ends a run with its table, and the failures last, where they are seen.
func (t *Terminal) Close(report *run.Report) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.Command == "drift" {
		t.screen.print(t.screen.out, t.causes(report.Results))
	}
	if width, _ := t.screen.size(); len(t.changedByInit) > 0 {
		t.screen.print(t.screen.out, grouped(t.changedByInit, width))
	}
	if t.Command == "plan" {
		t.screen.print(t.screen.err, t.earlyDestroys(report.Results))
	}
	if t.Single {
		for _, result := range report.Results {
			if failure, ok := errors.AsType[*tofu.Failure](result.Err); ok && failure.Output == "" && !failure.Crashed {
				continue // Tofu has said why.
			} else if result.Err != nil {
				t.screen.print(t.screen.err, t.failure(result))
			} else if result.Status == rollout.Skipped && !result.Ignored && !result.Withheld {
				t.screen.print(t.screen.err, "The stack did not run: "+result.Reason+".\n")
			}
		}
		return
	}
	if !t.Quiet {
		t.screen.print(t.screen.err, t.summary(report.Results))
	} else {
		t.screen.print(t.screen.err, t.removed())
	}
	t.screen.print(t.screen.err, t.failures(report.Results))
}

func (t *Terminal) summary(results []*rollout.Result) string {
	width, _ := t.screen.size()
	text := t.warnings(results, width) + t.table(results) + t.notRun(results, width) + t.removed()
	return text + "\n" + t.paint(bold, tally(withRemoved(results, t.Removed), t.Command)) + t.paint(dim, " in "+seconds(time.Since(t.began))) + "\n"
}

func (t *Terminal) table(results []*rollout.Result) string {
	rows := slices.DeleteFunc(slices.Clone(results), func(r *rollout.Result) bool {
		return r.Status == rollout.NoChanges || r.Status == rollout.Skipped && !r.Touched
	})
	if len(rows) == 0 {
		return ""
	}
	nameWidth, wordWidth := len("Stack"), len("Result")
	for _, result := range rows {
		nameWidth, wordWidth = max(nameWidth, len([]rune(t.name(result.Dir)))), max(wordWidth, len(outcome(result, t.Command)))
	}
	total := rollout.Total(rows)
	columns := func(cell func(column) (string, colour)) (text string) {
		for _, c := range columnsFor(total) {
			word, paint := cell(c)
			text += t.paint(paint, fmt.Sprintf("%*s", max(6, len(c.title)+2), word))
		}
		return text
	}
	numbers := func(counts tofu.Counts, known bool) string {
		return columns(func(c column) (string, colour) {
			if !known {
				return "-", dim
			} else if c.of(counts) == 0 {
				return "0", dim
			}
			return strconv.Itoa(c.of(counts)), c.colour
		})
	}
	var text strings.Builder
	text.WriteString("\n" + t.paint(dim, pad("Stack", nameWidth)+"  "+pad("Result", wordWidth)) + columns(func(c column) (string, colour) { return c.title, dim }) + t.paint(dim, "    Time") + "\n")
	for _, result := range rows {
		fmt.Fprintf(&text, "%s  %s%s%8s\n", pad(t.name(result.Dir), nameWidth), t.paint(statusColour(result.Status), pad(outcome(result, t.Command), wordWidth)),
			numbers(result.Counts, result.Touched || result.Denied || result.Plan != nil && result.Status == rollout.Changes), seconds(result.Duration))
	}
	if len(rows) > 1 {
		text.WriteString(t.paint(bold, pad("Total", nameWidth+2+wordWidth)) + numbers(total, true) + "\n")
	}
	return text.String()
}

// grouped prints each title once, with the stacks that it holds for.
func grouped(groups map[string][]string, width int) string {
	var text strings.Builder
	for _, title := range slices.Sorted(maps.Keys(groups)) {
		text.WriteString("\n" + title + ":" + wrap(groups[title], min(width, 100)))
	}
	return text.String()
}

func (t *Terminal) notRun(results []*rollout.Result, width int) string {
	groups := map[string][]string{}
	for _, result := range results {
		if title := map[rollout.Status]string{rollout.Skipped: "Not run", rollout.Deferred: "Deferred"}[result.Status]; title != "" {
			title += ", because " + t.clean(result.Reason)
			groups[title] = append(groups[title], t.name(result.Dir))
		} else if title := mayChange(result); title != "" {
			title = "M" + title[1:] + ", through a data source, file or command"
			groups[title] = append(groups[title], t.name(result.Dir))
		}
	}
	return grouped(groups, width)
}

// warnings keeps those of the stacks that were folded away from being lost.
func (t *Terminal) warnings(results []*rollout.Result, width int) string {
	groups := map[string][]string{}
	for _, result := range results {
		if result.Status == rollout.NoChanges && result.Plan != nil && !t.Raw {
			for _, title := range tofu.Titles(result.Plan.Text, "Warning") {
				title = t.paint(yellow, "Warning: ") + t.hide(title)
				groups[title] = append(groups[title], t.name(result.Dir))
			}
		}
	}
	return grouped(groups, width)
}

// failures prints each distinct error once, since one fault often fails many stacks.
func (t *Terminal) failures(results []*rollout.Result) string {
	var messages []string
	sufferers := map[string][]string{}
	for _, result := range results {
		if result.Err != nil {
			message := t.failure(result)
			if sufferers[message] = append(sufferers[message], t.name(result.Dir)); len(sufferers[message]) == 1 {
				messages = append(messages, message)
			}
		}
	}
	var text strings.Builder
	for _, message := range messages {
		title := sufferers[message][0]
		if others := len(sufferers[message]) - 1; others > 0 {
			title += fmt.Sprintf(" and %d more", others)
		}
		text.WriteString(t.heading(title+" failed", red) + message)
	}
	return text.String()
}

// causes tells what changed outside tofu from what the code asks for.
func (t *Terminal) causes(results []*rollout.Result) string {
	var outside, tolerated, unapplied strings.Builder
	for _, result := range results {
		for _, change := range result.Drift.Outside {
			list, verb := &outside, "changed"
			if !result.Plan.HasChanges {
				list = &tolerated
			}
			if change.Action() == "delete" {
				verb = "deleted"
			}
			fmt.Fprintf(list, "  %s: %s was %s\n", t.name(result.Dir), t.address(change.Address), verb)
		}
		for _, address := range result.Drift.Unapplied {
			fmt.Fprintf(&unapplied, "  %s: %s\n", t.name(result.Dir), t.address(address))
		}
		if result.Status == rollout.Changes && len(result.Drift.Outside)+len(result.Drift.Unapplied) == 0 {
			fmt.Fprintf(&unapplied, "  %s: outputs\n", t.name(result.Dir))
		}
	}
	section := func(title string, list *strings.Builder) string {
		if list.Len() == 0 {
			return ""
		}
		return "\n" + t.paint(bold, title) + "\n" + list.String()
	}
	return section("Changed outside tofu:", &outside) + section("Changed outside tofu, in ways that the code leaves alone:", &tolerated) +
		section("In the code, but not applied yet:", &unapplied)
}
