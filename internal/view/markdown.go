package view

import (
	"fmt"
	"html"
	"slices"
	"strings"

	md "github.com/yuba/yuba/internal/markdown"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/tofu"
)

// GitHub takes 65,536 characters in a comment. The rest is left for what a pipeline adds.
const (
	commentLimit = 64000
	listBudget   = commentLimit / 4
	minDiffShare = 1500
)

// markdown is a report for a pull request. What must be cut is cut from the least urgent end.
func markdown(doc document) string {
	var text strings.Builder
	fmt.Fprintf(&text, "### yuba %s\n\n%s. **%s**\n\n", md.Inline(doc.Command), doc.Tally, totalText(doc))
	if doc.Error != "" {
		text.WriteString(md.Block(doc.Error, 2000) + "\n")
	}
	items := slices.DeleteFunc(byUrgency(doc.Stacks), func(item stackItem) bool { return item.Status == rollout.NoChanges && item.Reason == "" })
	var destroys, forgets, early, left, rows []string
	var counts []tofu.Counts
	for _, item := range items {
		counts = append(counts, item.Counts)
	}
	columns := columnsFor(counts...)
	cells := func(cell func(column) string) (row string) {
		for _, c := range columns {
			row += cell(c) + "|"
		}
		return row + "\n"
	}
	for _, item := range items {
		for _, change := range item.Changes {
			if verb := destroyVerb(change.Actions); verb != "" {
				destroys = append(destroys, fmt.Sprintf("- %s %s in %s\n", verb, md.Code(change.Address), md.Code(item.Path)))
			} else if slices.Contains(change.Actions, "forget") {
				forgets = append(forgets, fmt.Sprintf("- %s in %s\n", md.Code(change.Address), md.Code(item.Path)))
			}
		}
		for _, e := range item.Early {
			early = append(early, fmt.Sprintf("- %s in %s %s\n", md.Code(e.Address), md.Code(item.Path), md.Inline(e.Text)))
		}
		if item.Removed != nil && item.Diff == "" && item.Error == "" {
			left = append(left, fmt.Sprintf("- %s: %s\n", md.Code(item.Path), md.Inline(item.Note)))
		}
		result := item.Outcome
		if item.Reason != "" {
			result += ": " + md.Inline(item.Reason)
		}
		rows = append(rows, fmt.Sprintf("| %s | %s |", strings.ReplaceAll(md.Code(item.Path), "|", `\|`), result)+cells(func(c column) string { return fmt.Sprintf(" %d ", c.of(item.Counts)) }))
	}
	if len(destroys) > 0 {
		text.WriteString("#### Destroys\n\n" + md.Limited(destroys, listBudget) + "\n")
	}
	if len(early) > 0 {
		text.WriteString("#### Destroyed while other stacks still use it\n\n" + md.Limited(early, listBudget/4) + "\n" + md.Inline(earlyAdvice) + "\n\n")
	}
	if len(left) > 0 {
		text.WriteString("#### Removed from the code, but not destroyed\n\n" + md.Limited(left, listBudget/4) + "\n")
	}
	if len(forgets) > 0 {
		text.WriteString("#### No longer managed\n\n" + md.Limited(forgets, listBudget/2) + "\n")
	}
	if len(rows) > 0 {
		text.WriteString("| Stack | Result |" + cells(func(c column) string { return " " + c.title + " " }) + "|---|---|" + cells(func(column) string { return "--:" }) + md.Limited(rows, listBudget) + "\n")
	}
	items = slices.DeleteFunc(items, func(item stackItem) bool { return item.Diff == "" && item.Error == "" })
	for i, item := range items {
		room := commentLimit - text.Len() - 200
		section := details(item, min(room, max(minDiffShare, room/(len(items)-i))))
		if len(section) > room {
			fmt.Fprintf(&text, "The details of %s are left out, to fit a comment.\n", stacks(len(items)-i))
			break
		}
		text.WriteString(section)
	}
	return text.String()
}

func totalText(doc document) string {
	return countsText(doc.Total, doc.Command == "apply" || doc.Command == "destroy") + "."
}

func details(item stackItem, budget int) string {
	head := fmt.Sprintf("<details><summary><code>%s</code>: %s</summary>\n\n", html.EscapeString(strings.Join(strings.Fields(item.Path), " ")), item.Outcome)
	if item.Note != "" {
		head += md.Inline(item.Note) + "\n\n"
	}
	const tail = "\n</details>\n\n"
	if item.Error != "" && item.Diff == "" {
		return head + md.Block(item.Error, budget-len(head)-len(tail)) + tail
	} else if item.Error != "" {
		head += md.Block(item.Error, (budget-len(head))/2) + "\n"
	}
	return head + md.Diff(item.Diff, budget-len(head)-len(tail)) + tail
}

var diffLines = tofu.DiffLines
