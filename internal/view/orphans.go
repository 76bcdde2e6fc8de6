package view

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/kballard/go-shellquote"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/removed"
)

type orphansDocument struct {
	FormatVersion int          `json:"format_version"`
	Orphans       []orphanItem `json:"orphans"`
	Searched      []string     `json:"searched"`
	NotSearched   []gapItem    `json:"not_searched"`
}

type orphanItem struct {
	Location  string `json:"location"`
	Backend   string `json:"backend"`
	Workspace string `json:"workspace"`
	// Resources is null for a state that could not be read.
	Resources *int `json:"resources"`
	// Stack had the state, last in Commit.
	Stack   string `json:"stack,omitempty"`
	Commit  string `json:"commit,omitempty"`
	Note    string `json:"note,omitempty"`
	Adopt   string `json:"adopt,omitempty"`
	Destroy string `json:"destroy,omitempty"`
}

type gapItem struct {
	Place  string   `json:"place"`
	Reason string   `json:"reason"`
	Stacks []string `json:"stacks"`
}

// Orphans prints a search of the repository at top. Its commands work from the folder in which yuba was started.
func (s Style) Orphans(to io.Writer, search *removed.Search, top string, asJSON bool) error {
	here, _ := os.Getwd()
	s.Base = fsutil.Real(here)
	doc := orphansDocument{FormatVersion: 1, Orphans: []orphanItem{}, Searched: []string{}, NotSearched: []gapItem{}}
	for _, o := range search.Orphans {
		doc.Orphans = append(doc.Orphans, s.orphan(o, top))
	}
	for _, place := range search.Searched {
		doc.Searched = append(doc.Searched, s.location(place))
	}
	for _, gap := range search.Gaps {
		item := gapItem{Place: s.hide(gap.Place), Reason: "yuba cannot list its states", Stacks: []string{}}
		if gap.Err != nil {
			item.Reason = s.clean(strings.Join(strings.Fields(gap.Err.Error()), " "))
		} else if gap.Place == "" {
			item.Place, item.Reason = "an unknown place", "the files do not say where the state is, so it may be among those listed"
		}
		for _, dir := range gap.Stacks {
			item.Stacks = append(item.Stacks, s.name(dir))
		}
		doc.NotSearched = append(doc.NotSearched, item)
	}
	if asJSON {
		encoder := json.NewEncoder(to)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		return encoder.Encode(doc)
	}
	_, err := io.WriteString(to, s.orphansText(doc))
	return err
}

func (s Style) location(location string) string {
	if filepath.IsAbs(location) {
		return s.name(location)
	}
	return s.hide(location)
}

var globSyntax = regexp.MustCompile(`[*?\[\]{}\\]`)

func (s Style) orphan(o *removed.Orphan, top string) orphanItem {
	item := orphanItem{Location: s.location(o.Location), Backend: o.Backend, Workspace: o.Workspace}
	command := func(dir string, words ...string) string {
		if dir != s.Base {
			words = append(words, "--working-dir", s.name(dir))
		}
		return shellquote.Join(words...)
	}
	// The operands start from the working folder.
	adopt := func(stack string) string {
		from := s
		from.Base = top
		if fsutil.Within(top, s.Base) {
			from.Base = s.Base
		}
		if filepath.IsAbs(stack) {
			stack = from.name(stack)
		}
		return command(from.Base, "yuba", "orphans", "adopt", from.location(o.Location), stack)
	}
	if o.Resources >= 0 {
		item.Resources = &o.Resources
	}
	if o.Stack != nil {
		item.Stack, item.Commit = s.name(o.Stack.Dir), o.Stack.Commit
	}
	switch {
	case o.Unread != nil:
		item.Note = "It cannot be read: " + s.clean(strings.Join(strings.Fields(o.Unread.Error()), " ")) + "."
	case o.IsCopy:
		item.Note = s.name(o.Manager) + " manages the same resources, so this is an old copy. Destroy nothing, and delete it when you need no backup."
	case o.Manager != "":
		item.Note = s.name(o.Manager) + " manages some of the same resources, so it cannot be adopted or destroyed as a whole."
	case o.Successor != "":
		item.Note, item.Adopt = s.name(o.Successor)+" has no state, and declares these resources.", adopt(o.Successor)
	case o.Stack == nil:
		item.Note = "Git knows no code for it. For STACK, name a new stack that configures its providers."
		item.Adopt = adopt("STACK")
		item.Destroy = item.Adopt + " && yuba destroy --working-dir STACK"
	default:
		if item.Adopt = adopt("STACK"); !strings.Contains(o.Stack.Dir, config.GeneratedDirName) {
			item.Adopt = shellquote.Join("git", "-C", s.name(top), "--literal-pathspecs", "restore", "--source", git.Short(item.Commit), "--", fsutil.Rel(top, o.Stack.Dir))
		}
		if o.Stack.Refusal != nil || o.Stack.Excluded {
			item.Note = s.remedy(o.Stack.Removed)
		} else {
			path := "{./" + globSyntax.ReplaceAllString(fsutil.Rel(top, o.Stack.Dir), `\$0`) + "}"
			if plain := "./" + fsutil.Rel(top, o.Stack.Dir); shellquote.Join(plain) == plain && !strings.ContainsAny(plain, "=^") && !strings.HasSuffix(plain, "...") {
				path = plain
			}
			item.Destroy = command(top, "yuba", "apply", "--changed", git.Short(item.Commit), "--filter", path, "--filter-allow-destroy")
		}
	}
	return item
}

func (s Style) orphansText(doc orphansDocument) string {
	var text strings.Builder
	for _, item := range doc.Orphans {
		text.WriteString(s.paint(bold, item.Location))
		if item.Resources != nil {
			text.WriteString(": " + counted(*item.Resources, "resource"))
		}
		if text.WriteString("\n"); item.Stack != "" {
			fmt.Fprintf(&text, "  It belonged to %s, last in commit %s.\n", item.Stack, git.Short(item.Commit))
		}
		for _, line := range [][2]string{{"", item.Note}, {"Adopt:    ", item.Adopt}, {"Destroy:  ", item.Destroy}} {
			if line[1] != "" {
				text.WriteString("  " + s.paint(dim, line[0]) + line[1] + "\n")
			}
		}
		text.WriteString("\n")
	}
	for _, gap := range doc.NotSearched {
		fmt.Fprintf(&text, "%s %s: %s.\n", s.paint(yellow, "Not searched:"), gap.Place, strings.TrimSuffix(gap.Reason, "."))
		if len(gap.Stacks) > 0 {
			text.WriteString("  Used by:" + strings.ReplaceAll(strings.TrimSuffix(wrap(gap.Stacks, 78), "\n"), "\n", "\n  ") + "\n")
		}
	}
	if len(doc.Searched) > 0 {
		found := counted(len(doc.Orphans), "state") + " that no stack owns."
		if len(doc.Orphans) == 0 {
			found = "No state with resources lacks a stack there."
		}
		fmt.Fprintf(&text, "Searched: %s\n%s\n", strings.Join(doc.Searched, ", "), s.paint(bold, found))
	}
	return text.String()
}
