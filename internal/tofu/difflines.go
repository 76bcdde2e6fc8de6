package tofu

import (
	"regexp"
	"strings"
	"sync"
)

// DiffLine is a line of a plan.
type DiffLine struct {
	Text string
	// Marker is the symbol that tofu put before the line, or "". A dash of the user's text is none.
	Marker string
}

// Class is the line's colour on a page.
func (l DiffLine) Class() string {
	switch l.Marker {
	case "+":
		return "add"
	case "-", "-/+", "+/-":
		return "delete"
	case "~":
		return "change"
	case "#":
		return "comment"
	case "<=":
		return "read"
	}
	return ""
}

var heredocStart = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`<<-?EOT( # forces replacement)?\n?$`) })

// DiffLines finds the markers of a plan. In a heredoc they stand in one column, two to the right of
// the name that it belongs to. What is further right is the text itself.
func DiffLines(diff string) (lines []DiffLine) {
	const outside = -1
	nameColumn := outside
	for line := range strings.Lines(diff) {
		rest := strings.TrimLeft(line, " ")
		column := len(line) - len(rest)
		marker, _, _ := strings.Cut(strings.TrimSuffix(rest, "\n"), " ")
		found := DiffLine{line, marker}
		if column <= nameColumn && marker != "" {
			nameColumn = outside
		}
		if found.Class() == "" || nameColumn != outside && column != nameColumn+2 {
			found.Marker = ""
		}
		if nameColumn == outside && heredocStart().MatchString(rest[max(0, len(rest)-40):]) {
			if nameColumn = column; found.Marker != "" {
				nameColumn += len(marker) + 1
			}
		}
		lines = append(lines, found)
	}
	return lines
}
