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

// destroysSection accounts for every destroy within room bytes. If their addresses do not fit, it counts those of
// the longest list first: by resource, then for the stack. So a stack that loses thousands hides no other's one database.
func destroysSection(stacks []stackDestroys, room int) string {
	type list struct {
		text    string
		shorter []string
	}
	var lists []*list
	size, total := 0, 0
	for _, stack := range stacks {
		if count := max(stack.count, len(stack.changes)); count > 0 {
			whole := stack.list(func(address string) string { return address })
			lists = append(lists, &list{whole, []string{stack.list(withoutKeys), stack.list(func(string) string { return "" })}})
			size, total = size+len(whole), total+count
		}
	}
	if total == 0 {
		return ""
	}
	const title = "#### Destroys\n\n"
	for size > room {
		var longest *list
		for _, l := range lists {
			if len(l.shorter) > 0 && (longest == nil || len(l.text) > len(longest.text)) {
				longest = l
			}
		}
		if longest == nil {
			return fmt.Sprintf("%s**%d resources in %d stacks** are deleted, replaced or forgotten.\n\n", title, total, len(lists))
		}
		size += len(longest.shorter[0]) - len(longest.text)
		longest.text, longest.shorter = longest.shorter[0], longest.shorter[1:]
	}
	texts := []string{title}
	for _, l := range lists {
		texts = append(texts, l.text)
	}
	return strings.Join(texts, "") + "\n"
}

// list gives a line to each group of addresses.
func (s stackDestroys) list(group func(address string) string) string {
	text := &strings.Builder{}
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
	return text.String()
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
