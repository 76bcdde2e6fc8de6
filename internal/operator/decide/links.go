package decide

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// AnnotationLinks holds the Links of a Project's Stack that moves.hcl names.
const AnnotationLinks = "yuba.dev/links"

// Links are the states, besides its own, that a Stack's moves need.
type Links struct {
	FormatVersion int `json:"format_version"`
	// Present are by folder, and Former by the key of a move whose source has left its folder or its state.
	Present map[string]Link `json:"present,omitempty"`
	Former  map[string]Link `json:"former,omitempty"`
}

// Link is one such state.
type Link struct {
	// Stack has or had it. It may be empty.
	Stack string `json:"stack,omitempty"`
	// Suffix names its Secret, and is empty if the state is in the code's own backend.
	Suffix string `json:"suffix,omitempty"`
	// Merged says that the move is a merge.
	Merged bool `json:"merged,omitempty"`
}

// LinksOf is nil for a Stack that no move names.
func LinksOf(stack *v1alpha1.Stack) *Links {
	links, text := &Links{}, stack.Annotations[AnnotationLinks]
	if text == "" || json.Unmarshal([]byte(text), links) != nil || links.FormatVersion != 1 {
		return nil
	}
	return links
}

// TakesFrom reports whether a Stack's moves take objects from another Stack that has left git, and whether by a merge.
func TakesFrom(stack *v1alpha1.Stack, other string) (takes, merges bool) {
	for _, link := range cmp.Or(LinksOf(stack), &Links{}).Former {
		if link.Stack == other {
			takes, merges = true, merges || link.Merged
		}
	}
	return takes, merges
}

// LinkedStacks names the Stacks in git with which one shares moves.
func LinkedStacks(stack *v1alpha1.Stack) (names []string) {
	present := cmp.Or(LinksOf(stack), &Links{}).Present
	for _, folder := range slices.Sorted(maps.Keys(present)) {
		names = append(names, present[folder].Stack)
	}
	return names
}

// FormerStacks names the Stacks that have left git, and from which one's moves take objects.
func FormerStacks(stack *v1alpha1.Stack) (names []string) {
	for _, link := range cmp.Or(LinksOf(stack), &Links{}).Former {
		if link.Stack != "" {
			names = append(names, link.Stack)
		}
	}
	return names
}

// DefaultSuffix names the Secret of a Stack that chooses no backend.
func DefaultSuffix(stack string) string { return Shorten(stack, 58) + "-yuba" }

// linker works out the Links of a Project's Stacks at one revision.
type linker struct {
	project *v1alpha1.Project
	found   map[string]protocol.FoundStack
	names   map[string]string
	// atBase and vanished name the existing Stacks by folder, and taken has all their names.
	atBase, vanished map[string]string
	taken            map[string]bool
	// sources are the Stacks that earlier revisions knew to be the sources of moves, by key.
	sources map[string]string
}

func newLinker(project *v1alpha1.Project, base, revision string, found map[string]protocol.FoundStack, names map[string]string, existing []v1alpha1.Stack) *linker {
	l := &linker{project, found, names, map[string]string{}, map[string]string{}, map[string]bool{}, map[string]string{}}
	for i := range existing {
		stack := &existing[i]
		if l.taken[stack.Name] = true; IsVanished(stack) {
			l.vanished[PathOf(stack)] = stack.Name
		} else if commitOf(stack) == base && base != revision {
			l.atBase[PathOf(stack)] = stack.Name
		}
		for key, link := range cmp.Or(LinksOf(stack), &Links{}).Former {
			if !IsVanished(stack) && link.Stack != "" {
				l.sources[key] = link.Stack
			}
		}
	}
	return l
}

func (l *linker) link(stack *v1alpha1.Stack, found protocol.FoundStack) {
	if delete(stack.Annotations, AnnotationLinks); len(found.Linked)+len(found.Departures) == 0 {
		return
	}
	links := Links{1, map[string]Link{}, map[string]Link{}}
	for _, folder := range found.Linked {
		other := l.found[folder]
		links.Present[folder] = Link{Stack: l.names[folder], Suffix: l.suffix(l.names[folder], other.SecretSuffix, other.OwnBackend)}
	}
	for _, departure := range found.Departures {
		name := cmp.Or(l.sources[departure.Key], l.atBase[departure.AtBase], l.vanished[departure.AtBase], l.vanished[departure.From])
		// An earlier Project of this name may have left the state, under the name that the folder gave its Stack.
		if plain := Shorten(plainName(l.project, departure.From), 63); name == "" && !l.taken[plain] {
			name = plain
		}
		links.Former[departure.Key] = Link{name, l.suffix(name, departure.SecretSuffix, departure.OwnBackend), departure.Merged}
	}
	encoded, _ := json.Marshal(links) // It holds only text.
	metav1.SetMetaDataAnnotation(&stack.ObjectMeta, AnnotationLinks, string(encoded))
}

func (l *linker) suffix(stack, given string, ownBackend bool) string {
	if given != "" || stack == "" || ownBackend && l.project.Spec.Template.Backend == nil {
		return given
	}
	return DefaultSuffix(stack)
}
