package decide

import (
	"fmt"
	"strings"
	"testing"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/protocol"
)

func TestAMoveFindsTheStateOfItsSource(t *testing.T) {
	merge := protocol.Departure{Key: "k", From: "small", AtBase: "small", Merged: true}
	old := protocol.Departure{Key: "k", From: "small", Merged: true}
	for name, c := range map[string]struct {
		history   []string
		departure protocol.Departure
		want      Link
	}{
		"the Stack that had the folder":   {[]string{"big small"}, merge, Link{"p-small", "p-small-yuba", true}},
		"which keeps an earlier name":     {[]string{"big tiny", "big small<tiny"}, merge, Link{"p-tiny", "p-tiny-yuba", true}},
		"or has vanished already":         {[]string{"big tiny", "big small<tiny", "big"}, merge, Link{"p-tiny", "p-tiny-yuba", true}},
		"what an earlier Project left":    {nil, old, Link{"p-small", "p-small-yuba", true}},
		"not a Stack that has moved away": {[]string{"big small", "big other<small"}, old, Link{"", "", true}},
		"the repository's own Secret":     {[]string{"big small"}, protocol.Departure{Key: "k", From: "small", AtBase: "small", SecretSuffix: "s", OwnBackend: true}, Link{"p-small", "s", false}},
		"no Secret for another backend":   {[]string{"big small"}, protocol.Departure{Key: "k", From: "small", AtBase: "small", OwnBackend: true}, Link{"p-small", "", false}},
	} {
		project := &v1alpha1.Project{}
		project.Name = "p"
		existing, base := commits(t, project, nil, c.history...), fmt.Sprint(len(c.history)-1)
		// The link outlasts the commit that brought the block, and the Stack that was its source.
		for _, revision := range []string{"merge", "later", "last"} {
			found := []protocol.FoundStack{{Path: "big", Departures: []protocol.Departure{c.departure}}, {Path: "other"}}
			wanted, err := ProjectStacks(project, base, revision, found, existing)
			if err != nil {
				t.Fatal(err)
			}
			if got := LinksOf(wanted[0]).Former["k"]; got != c.want {
				t.Errorf("%s, at %s: got %+v, want %+v", name, revision, got, c.want)
			}
			if names := MayReplace(wanted[1]); c.want.Merged && len(names) > 0 {
				t.Errorf("%s: a new Stack waits for %v, which was merged", name, names)
			}
			existing, base, c.departure.AtBase = []v1alpha1.Stack{*wanted[0], *wanted[1]}, revision, ""
		}
	}
}

func TestTheSidesOfAMoveTakeTurns(t *testing.T) {
	for stacks, want := range map[string]string{"a* b* c*": "a b<a c", "a* b c*": "a c", "a* b*<a": "a b<a"} {
		candidates := candidatesOf(stacks)
		for i, other := range []string{"b", "a"} {
			candidates[i].Stack.Annotations = map[string]string{AnnotationLinks: fmt.Sprintf(`{"format_version": 1, "present": {%q: {"stack": %[1]q}}}`, other)}
		}
		composed, _ := Compose(candidates)
		var got []string
		for _, stack := range composed {
			for _, need := range stack.Needs {
				stack.Name += "<" + need.Name
			}
			got = append(got, stack.Name)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %v, want %s", stacks, got, want)
		}
	}
}
