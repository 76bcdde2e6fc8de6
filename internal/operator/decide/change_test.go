package decide

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/yuba/yuba/api/v1alpha1"
)

// candidatesOf reads "a* b<a c!<a": a is pending, b reads it, and c is held. A stack reads the output "read".
func candidatesOf(text string) (candidates []Candidate) {
	for word := range strings.FieldsSeq(text) {
		name, needs, _ := strings.Cut(word, "<")
		c := Candidate{Stack: &v1alpha1.Stack{}, Inputs: v1alpha1.InputsStatus{Digest: "d", Pending: strings.Contains(name, "*")}}
		if c.Stack.Name = strings.TrimRight(name, "*!"); strings.Contains(name, "!") {
			c.Inputs.Held = "held"
		}
		for need := range strings.FieldsFuncSeq(needs, func(r rune) bool { return r == ',' }) {
			c.Stack.Spec.DependsOn = append(c.Stack.Spec.DependsOn, v1alpha1.Dependency{Name: need, Path: v1alpha1.RelativePath(need), Outputs: []string{"read"}})
		}
		candidates = append(candidates, c)
	}
	return candidates
}

// answer ends a step as a few words say.
func answer(step Step, words string) {
	has := func(word string) bool { return slices.Contains(strings.Fields(words), word) }
	result := &v1alpha1.StepResult{Changes: !has("empty"), Applied: has("empty") || step.Apply, Unforeseen: has("unforeseen")}
	plan := &v1alpha1.Plan{HasChanges: result.Changes, TextName: step.Stack.Name}
	for word, set := range map[string]func(){
		"read": func() { result.Outputs = []string{"read"} }, "destroy": func() { plan.Destroy = 1 }, "warning": func() { plan.Warning, result.Applied = "w", false },
		"provisional": func() { plan.Kind = v1alpha1.PlanProvisional }, "deferred": func() { plan.Kind = v1alpha1.PlanDeferred },
		"denied": func() { result.Reason, result.Error = v1alpha1.ReasonPolicyDenied, "no" },
		"beyond": func() { result.Reason, result.Error, result.Applied = v1alpha1.ReasonBeyondReview, "more", false },
		"fails": func() {
			result.Reason, result.Error, result.Applied, plan = v1alpha1.ReasonRunFailed, "bad", false, nil
		},
	} {
		if has(word) {
			set()
		}
	}
	if step.Apply {
		step.Stack.Applying = result
	} else {
		step.Stack.Planning, step.Stack.Plan = result, plan
	}
}

func nameOf(step Step) string {
	switch {
	case step.PlanAgain && step.Apply:
		return "replan " + step.Stack.Name
	case step.Apply:
		return "apply " + step.Stack.Name
	}
	return "plan " + step.Stack.Name
}

// play takes a Change to its end, one step at a time, and approves it when it asks.
func play(change *v1alpha1.ProjectChange, pick func(steps []Step) Step, reply func(Step) string) (log []string) {
	for {
		switch progress := Roll(change); {
		case progress.Done:
			_, reason, _ := Ending(change)
			return append(log, reason)
		case len(progress.Steps) > 0:
			step := pick(progress.Steps)
			log = append(log, nameOf(step))
			answer(step, reply(step))
		case NeedsApproval(change):
			log = append(log, "ask")
			fallthrough
		default:
			change.Status.ApprovedAt = &change.CreationTimestamp
		}
	}
}

func TestAChangeFromStartToEnd(t *testing.T) {
	type replies = map[string]string
	for name, c := range map[string]struct {
		stacks   string
		approval v1alpha1.Approval
		replies  replies
		want     string
	}{
		"one question for all":                   {"a* b*<a", "", nil, "plan a, plan b, ask, apply a, apply b, Applied"},
		"what reads no changed output is spared": {"a* b<a c", "", nil, "plan a, ask, apply a, Applied"},
		"no changes need no approval":            {"a* b<a", "", replies{"plan a": "empty"}, "plan a, NoChanges"},
		"a warning does":                         {"a*", v1alpha1.ApprovalAuto, replies{"plan a": "empty warning"}, "plan a, ask, apply a, Applied"},
		"a harmless Change goes through":         {"a* b<a", v1alpha1.ApprovalNonDestructive, replies{"plan a": "read"}, "plan a, plan b, apply a, apply b, Applied"},
		"a destroy downstream holds all back": {"a* b<a", v1alpha1.ApprovalNonDestructive, replies{"plan a": "read", "plan b": "provisional destroy"},
			"plan a, plan b, ask, apply a, replan b, Applied"},
		"so does what cannot be planned yet": {"a* b<a", v1alpha1.ApprovalNonDestructive, replies{"plan a": "read", "plan b": "deferred unforeseen"},
			"plan a, plan b, ask, apply a, BeyondReview"},
		"and what fails to plan":                           {"a* b<a", v1alpha1.ApprovalNonDestructive, replies{"plan a": "read", "plan b": "fails"}, "plan a, plan b, ask, apply a, RunFailed"},
		"in whatever order it was found":                   {"a*!<b b*", v1alpha1.ApprovalNonDestructive, replies{"plan b": "read"}, "plan b, ask, apply b, RunFailed"},
		"unless it reads nothing that changes":             {"a* b*!<a", v1alpha1.ApprovalNonDestructive, nil, "plan a, apply a, RunFailed"},
		"an unforeseen apply outdates the plans behind it": {"a* b*<a", "", replies{"apply a": "unforeseen"}, "plan a, plan b, ask, apply a, replan b, Applied"},
		"going beyond stops what is downstream":            {"a* b*<a c*<b", "", replies{"apply b": "beyond"}, "plan a, plan b, plan c, ask, apply a, apply b, BeyondReview"},
		"a failure stops only what depends on it":          {"a* b*<a c*", "", replies{"plan a": "fails"}, "plan a, plan c, ask, apply c, RunFailed"},
		"so does a held stack":                             {"a*! b*<a c*", "", nil, "plan c, ask, apply c, RunFailed"},
		"a denial stops all":                               {"a* b*<a", v1alpha1.ApprovalAuto, replies{"plan b": "denied"}, "plan a, plan b, PolicyDenied"},
	} {
		change := &v1alpha1.ProjectChange{Spec: v1alpha1.ChangeSpec{Approval: cmp.Or(c.approval, v1alpha1.ApprovalManual)}}
		change.Status.Stacks, _ = Compose(candidatesOf(c.stacks))
		first := func(steps []Step) Step {
			return slices.MinFunc(steps, func(a, b Step) int { return strings.Compare(a.Stack.Name, b.Stack.Name) })
		}
		if got := strings.Join(play(change, first, func(step Step) string { return c.replies[nameOf(step)] }), ", "); got != c.want {
			t.Errorf("%s:\n got %s\nwant %s", name, got, c.want)
		}
	}
}

func TestNoChangeIsMadeForWhatCannotRun(t *testing.T) {
	for stacks, want := range map[string]bool{"a b<a": false, "a*! b*<a": false, "a*! b<a c*<b": false, "a! b*<a": true, "a*! c*": true} {
		if _, runnable := Compose(candidatesOf(stacks)); runnable != want {
			t.Errorf("%s: runnable is %t", stacks, runnable)
		}
	}
}

func TestStepsMayEndInAnyOrder(t *testing.T) {
	for seed := range uint64(500) {
		random, text := rand.New(rand.NewPCG(seed, 0)), ""
		replies := map[string]string{}
		for i := range 2 + random.IntN(6) {
			text += fmt.Sprint(" s", i, []string{"", "*"}[random.IntN(2)], "<")
			for j := range i {
				if random.IntN(3) == 0 {
					text += fmt.Sprint("s", j, ",")
				}
			}
			replies[fmt.Sprint("s", i, false)] = []string{"", "read", "read provisional", "empty", "fails", "deferred"}[random.IntN(6)]
			replies[fmt.Sprint("s", i, true)] = []string{"", "", "read", "unforeseen", "fails", "beyond"}[random.IntN(6)]
		}
		var outcomes [2]string
		for i := range outcomes {
			change := &v1alpha1.ProjectChange{Spec: v1alpha1.ChangeSpec{Approval: v1alpha1.ApprovalManual}}
			change.Status.Stacks, _ = Compose(candidatesOf(text))
			log := play(change, func(steps []Step) Step { return steps[random.IntN(len(steps))] }, func(step Step) string {
				for _, other := range change.Status.Stacks {
					needed := slices.ContainsFunc(step.Stack.Needs, func(need v1alpha1.Need) bool { return need.Name == other.Name })
					if step.Apply && (change.Status.ApprovedAt == nil || needed && (Waits(&other) || other.Phase == v1alpha1.StackFailed)) {
						t.Fatalf("seed %d: %s is applied too early in%s", seed, step.Stack.Name, text)
					}
				}
				return replies[fmt.Sprint(step.Stack.Name, step.Apply)]
			})
			slices.Sort(log)
			if outcomes[i] = strings.Join(log, ", "); len(slices.Compact(log)) != strings.Count(outcomes[i], ",")+1 {
				t.Fatalf("seed %d: a step came twice: %s", seed, outcomes[i])
			}
		}
		if outcomes[0] != outcomes[1] {
			t.Fatalf("seed %d:%s gave\n%s\n%s", seed, text, outcomes[0], outcomes[1])
		}
	}
}
