package pulls

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/markdown"
)

// stackDestroys is what one stack's plan deletes, replaces or forgets.
type stackDestroys struct {
	path    string
	changes []v1alpha1.Change
	// count is the plan's own, which holds even if the list is short.
	count int
}

// destroysSection accounts for every destroy within room bytes. If their addresses do not fit, it
// counts them: by resource, then by stack, then all together.
func destroysSection(stacks []stackDestroys, room int) string {
	stacks = slices.DeleteFunc(slices.Clone(stacks), func(stack stackDestroys) bool { return stack.count+len(stack.changes) == 0 })
	if len(stacks) == 0 {
		return ""
	}
	const title = "#### Destroys\n\n"
	for _, group := range []func(address string) string{func(address string) string { return address }, withoutKeys, func(string) string { return "" }} {
		var text strings.Builder
		for _, stack := range stacks {
			stack.list(&text, group)
		}
		if text.Len() <= room {
			return title + text.String() + "\n"
		}
	}
	total := 0
	for _, stack := range stacks {
		total += max(stack.count, len(stack.changes))
	}
	return fmt.Sprintf("%s**%d resources in %d stacks** are deleted, replaced or forgotten.\n\n", title, total, len(stacks))
}

func (s stackDestroys) list(text *strings.Builder, group func(address string) string) {
	type key struct{ verb, name string }
	var order []key
	members := map[key][]string{}
	for _, change := range s.changes {
		k := key{verb(change.Actions), group(change.Address)}
		if members[k] == nil {
			order = append(order, k)
		}
		members[k] = append(members[k], change.Address)
	}
	fmt.Fprintf(text, "- In %s:\n", markdown.Code(s.path))
	for _, k := range order {
		switch count := len(members[k]); {
		case k.name == "":
			fmt.Fprintf(text, "  - %s **%d**\n", k.verb, count)
		case count == 1:
			fmt.Fprintf(text, "  - %s %s\n", k.verb, markdown.Code(members[k][0]))
		default:
			fmt.Fprintf(text, "  - %s **%d** of %s\n", k.verb, count, markdown.Code(k.name))
		}
	}
	if more := s.count - len(s.changes); more > 0 {
		fmt.Fprintf(text, "  - and **%d** more\n", more)
	}
}

func verb(actions []string) string {
	if slices.Contains(actions, "forget") {
		return "forget"
	} else if slices.Contains(actions, "create") {
		return "replace"
	}
	return "delete"
}

var instanceKey = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\[(\d+|"(?:[^"\\]|\\.)*")\]`) })

func withoutKeys(address string) string { return instanceKey().ReplaceAllString(address, "") }
