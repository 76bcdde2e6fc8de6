package decide

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// commits takes a Project through commits, each a list of FOLDER, FOLDER<MOVED-FROM or FOLDER=STATE. A Stack that
// has no reason to wait is applied. Each search is taken in twice, as the controller does.
func commits(t *testing.T, project *v1alpha1.Project, existing []v1alpha1.Stack, all ...string) []v1alpha1.Stack {
	base := ""
	for number, commit := range all {
		var found []protocol.FoundStack
		for _, word := range strings.Fields(commit) {
			var stack protocol.FoundStack
			word, stack.State, _ = strings.Cut(word, "=")
			stack.Path, stack.MovedFrom, _ = strings.Cut(word, "<")
			found = append(found, stack)
		}
		for range 2 {
			wanted, err := ProjectStacks(project, base, fmt.Sprint(number), found, existing)
			if err != nil {
				t.Fatal(err)
			}
			existing = nil
			for _, stack := range wanted {
				if stack.UID = types.UID(stack.Name); len(MayReplace(stack)) == 0 && !IsVanished(stack) {
					stack.Status.State = &v1alpha1.StateRecord{Lineage: stack.Name, Resources: 1}
				}
				existing = append(existing, *stack)
			}
		}
		base = fmt.Sprint(number)
	}
	return existing
}

func TestAStackFollowsItsFolderOrItsSuccessorWaits(t *testing.T) {
	project := &v1alpha1.Project{}
	project.Name = "p"
	for history, want := range map[string]string{
		"a, b":               "p-a a vanished, p-b b waits for p-a",
		"a, b<a":             "p-a b",
		"a=s, b=s":           "p-a b",
		"a=s, b=t":           "p-a a vanished, p-b b waits for p-a",
		"a c, c, b c":        "p-a a vanished, p-b b waits for p-a, p-c c",
		"a, b, b<a":          "p-a b, p-b .replaced/p-b vanished",
		"a, b, a b":          "p-a a, p-b b",
		"a b, a<b b<a":       "p-a b, p-b a",
		"a, a b<a":           "p-a b, p-a-ca978112 a",
		"a b, b<a":           "p-a a vanished, p-b b",
		"a b c, c<b b<a":     "p-a a vanished, p-b b, p-c c",
		"a, b<a, c<b, c<b d": "p-a c, p-d d",
	} {
		var got []string
		for _, stack := range commits(t, project, nil, strings.Split(history, ",")...) {
			line := stack.Name + " " + PathOf(&stack)
			if IsVanished(&stack) {
				line += " vanished"
			} else if names := MayReplace(&stack); len(names) > 0 {
				line += " waits for " + strings.Join(names, " ")
			}
			got = append(got, line)
		}
		if slices.Sort(got); strings.Join(got, ", ") != want {
			t.Errorf("%s: got %s, want %s", history, strings.Join(got, ", "), want)
		}
	}
}

func TestOnlyWhoSuspendedAStackResumesIt(t *testing.T) {
	project := &v1alpha1.Project{}
	project.Name = "p"
	stacks := commits(t, project, nil, "a b c")
	stacks[0].Spec.Suspend = true
	// The third is as an older yuba left it, in a suspended Project.
	stacks[2].Spec.Suspend, stacks[2].Annotations = true, nil
	for _, suspend := range []bool{false, true, false} {
		project.Spec.Suspend = suspend
		stacks = commits(t, project, stacks, "a b c")
		if !stacks[0].Spec.Suspend || stacks[1].Spec.Suspend != suspend || stacks[2].Spec.Suspend != suspend {
			t.Errorf("with the Project's suspend %t: %t, %t, %t", suspend, stacks[0].Spec.Suspend, stacks[1].Spec.Suspend, stacks[2].Spec.Suspend)
		}
	}
}
