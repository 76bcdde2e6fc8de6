// Package markdown writes other people's text into a comment so that it stays text.
package markdown

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/yuba/yuba/internal/tofu"
)

const longestLine = 300

// Limited joins as many lines as fit in budget bytes, and then says how many are left out.
func Limited(lines []string, budget int) string {
	var text strings.Builder
	for i, line := range lines {
		if text.Len()+len(line) > budget {
			fmt.Fprintf(&text, "\nAnd %d more.\n", len(lines)-i)
			break
		}
		text.WriteString(line)
	}
	return text.String()
}

// Block is a code block of at most budget bytes.
func Block(text string, budget int) string { return fenced("", text, budget) }

// Diff is a Block for a plan. Each line's + or - moves to the first column, where forges colour by it.
func Diff(diff string, budget int) string {
	var text strings.Builder
	for _, line := range tofu.DiffLines(diff) {
		indent, after, _ := strings.Cut(line.Text, line.Marker)
		if first, ok := map[string]string{"+": "+", "-": "-", "~": "!", "-/+": "-/+"}[line.Marker]; ok {
			line.Text = first + indent + after
		}
		text.WriteString(line.Text)
	}
	return fenced("diff", text.String(), budget)
}

// fenced cuts lines only if not all fit, so that a huge one does not take the place of the rest.
func fenced(language, body string, budget int) string {
	// GitLab takes a line that starts with a slash for a command, and has misjudged where a block ends.
	body = strings.ReplaceAll("\n"+visible(body), "\n/", "\n /")[1:]
	lines := slices.Collect(strings.Lines(strings.TrimSuffix(body, "\n") + "\n"))
	if len(body)+2*len(backticks(body, 3))+40 >= budget {
		for i, line := range lines {
			if len(line) > longestLine {
				lines[i] = strings.ToValidUTF8(line[:longestLine], "") + fmt.Sprintf("… (%d more bytes)\n", len(line)-1-longestLine)
			}
		}
	}
	fence := backticks(strings.Join(lines, ""), 3)
	return fence + language + "\n" + Limited(lines, budget-2*len(fence)-40) + fence + "\n"
}

// backticks is a run that is longer than any in text, so that text cannot close it.
func backticks(text string, least int) string {
	run := 0
	for _, c := range []byte(text) {
		if run++; c != '`' {
			run = 0
		}
		least = max(least, run+1)
	}
	return strings.Repeat("`", least)
}

// visible replaces what a forge would drop, take for the end of a line, or show in another order.
func visible(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return unicode.ReplacementChar
		}
		return r
	}, strings.ReplaceAll(text, "\r\n", "\n"))
}

// OneLine joins text's lines. The result is not escaped.
func OneLine(text string) string { return visible(strings.Join(strings.Fields(text), " ")) }

// Code is a code span, in which no forge finds markup, a link or a mention.
func Code(text string) string {
	text = OneLine(text)
	fence := backticks(text, 1)
	if len(fence) > 1 || text == "" {
		text = " " + text + " "
	}
	return fence + text + fence
}

// Inline keeps text from becoming markup or a mention. A forge may still link an address in it.
func Inline(text string) string {
	var escaped strings.Builder
	for _, r := range OneLine(text) {
		if strings.ContainsRune("\\`*_[]<>|~&#!$", r) {
			escaped.WriteByte('\\')
		}
		if escaped.WriteRune(r); r == '@' {
			escaped.WriteString("&#8203;")
		}
	}
	return escaped.String()
}
