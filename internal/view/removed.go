package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/run"
)

type removedItem struct {
	// Commit is the last that has the stack.
	Commit string `json:"commit"`
	// Resources is null for a state that could not be read.
	Resources *int `json:"resources"`
}

// withRemoved adds a result for each removed stack that was no part of the run.
func withRemoved(results []*rollout.Result, removed []run.Removed) []*rollout.Result {
	results = slices.Clone(results)
	for _, r := range removed {
		if !r.Destroy {
			results = append(results, &rollout.Result{Dir: r.Dir, Status: rollout.Removed, Reason: "it has left the code, and its state " + holding(r)})
		}
	}
	return results
}

func holding(r run.Removed) string {
	switch {
	case r.Unread != nil:
		return "cannot be read"
	case r.Resources < 0:
		return "is encrypted, and too long to be empty"
	}
	return "holds " + counted(r.Resources, "resource")
}

func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

// remedy says what can be done about a removed stack that the run leaves alone.
func (s Style) remedy(r run.Removed) string {
	switch {
	case r.Unread != nil:
		return strings.Join(strings.Fields(s.Error(r.Unread)), " ")
	case r.Refusal != nil:
		return "It cannot be destroyed: " + s.clean(r.Refusal.Error()) + "."
	case r.Excluded:
		return "Its exclude block keeps it from being destroyed."
	}
	return "--filter-allow-destroy destroys it, with the code of commit " + git.Short(r.Commit) + "."
}

func (s Style) addRemoved(item *stackItem, r run.Removed) {
	item.Removed = &removedItem{Commit: r.Commit}
	if r.Resources >= 0 {
		item.Removed.Resources = &r.Resources
	}
	if !r.Destroy {
		item.Note = s.remedy(r)
	} else if item.Note = "It has left the code, and is destroyed with that of commit " + git.Short(r.Commit) + "."; item.Status == rollout.Changes {
		item.Status = rollout.Removed
	}
}

// removed lists the removed stacks that the run leaves alone.
func (t *Terminal) removed() string {
	var text strings.Builder
	for _, r := range t.Removed {
		if !r.Destroy {
			fmt.Fprintf(&text, "  %s: its state %s. %s\n", t.name(r.Dir), holding(r), t.remedy(r))
		}
	}
	if text.Len() == 0 {
		return ""
	}
	return "\n" + t.paint(yellow, "Removed from the code, but not destroyed:") + "\n" + text.String()
}

type earlyItem struct {
	Address string   `json:"address"`
	Outputs []string `json:"outputs"`
	Readers []string `json:"readers"`
	Text    string   `json:"-"`
}

// earlyAdvice follows a list of early destroys.
const earlyAdvice = "In one state, tofu would first destroy what is built on the old object or, with create_before_destroy, update what uses it. " +
	"To avoid the gap, add the new object beside the old, apply, and remove the old one afterwards."

func (s Style) early(e run.EarlyDestroy) earlyItem {
	item := earlyItem{Address: s.address(e.Address), Outputs: e.Outputs}
	for _, dir := range e.Readers {
		item.Readers = append(item.Readers, s.name(dir))
	}
	const maxNamed = 5
	readers, what, output := strings.Join(item.Readers, ", ")+" are", "is deleted", "output"
	if len(item.Readers) == 1 {
		readers = item.Readers[0] + " is"
	} else if len(item.Readers) > maxNamed {
		readers = fmt.Sprintf("%s and %d more are", strings.Join(item.Readers[:maxNamed], ", "), len(item.Readers)-maxNamed)
	}
	if e.Replaced {
		what = "is replaced, and the old one is destroyed"
	}
	if len(e.Outputs) > 1 {
		output += "s"
	}
	item.Text = fmt.Sprintf("%s before %s updated (%s %s)", what, readers, output, strings.Join(e.Outputs, ", "))
	return item
}

// earlyDestroys lists what goes while other stacks still use it.
func (t *Terminal) earlyDestroys(results []*rollout.Result) string {
	if t.EarlyDestroys == nil {
		return ""
	}
	var text strings.Builder
	for _, e := range t.EarlyDestroys(results) {
		item := t.early(e)
		if text.WriteString("  "); !t.Single {
			text.WriteString(t.name(e.Dir) + ": ")
		}
		text.WriteString(item.Address + " " + item.Text + "\n")
	}
	if text.Len() == 0 {
		return ""
	}
	return "\n" + t.paint(yellow, "Destroyed while other stacks still use it:") + "\n" + text.String() + t.paint(dim, earlyAdvice) + "\n"
}
