package decide

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// Candidate is a Project's stack, as a Change may take it.
type Candidate struct {
	Stack  *v1alpha1.Stack
	Inputs v1alpha1.InputsStatus
	// ReadsOutside is as in v1alpha1.ChangeStack.
	ReadsOutside bool
}

// digest is empty for a stack that cannot run, so that being held and being let go both count as changes.
func (c Candidate) digest() string {
	if c.Inputs.Held != "" {
		return ""
	}
	return c.Inputs.Digest
}

// ChangeName names a Project's nth Change.
func ChangeName(project string, number int64) string {
	return Shorten(project, 42) + "-change-" + strconv.FormatInt(number, 10)
}

// Compose gives the stacks of a Change: those that are pending, and all that is downstream of them.
// Runnable is false if every pending one is held, or depends on one that is.
func Compose(candidates []Candidate) (stacks []v1alpha1.ChangeStack, runnable bool) {
	blocked := map[string]bool{}
	for _, c := range afterDependencies(candidates) {
		stack := v1alpha1.ChangeStack{Name: c.Stack.Name, Path: PathOf(c.Stack), Conditional: !c.Inputs.Pending, ReadsOutside: c.ReadsOutside, Phase: v1alpha1.StackPending}
		stopped := c.Inputs.Pending && c.Inputs.Held != ""
		if stopped {
			stack.Planning = &v1alpha1.StepResult{Reason: v1alpha1.ReasonNotStarted, Error: c.Inputs.Held}
		}
		for _, dependency := range c.Stack.Spec.DependsOn {
			upstreamStopped, taken := blocked[dependency.Name]
			if !taken {
				continue
			}
			need := v1alpha1.Need{Name: dependency.Name, Outputs: dependency.Outputs}
			if dependency.Path != "" && len(need.Outputs) == 0 {
				need.Outputs = []string{""}
			}
			stack.Needs, stopped = append(stack.Needs, need), stopped || upstreamStopped
		}
		// Each side of a move locks both states, so they take turns.
		for _, name := range LinkedStacks(c.Stack) {
			needed := slices.ContainsFunc(stack.Needs, func(need v1alpha1.Need) bool { return need.Name == name })
			if otherStopped, taken := blocked[name]; taken && c.Inputs.Pending && !needed {
				stack.Needs, stopped = append(stack.Needs, v1alpha1.Need{Name: name}), stopped || otherStopped
			}
		}
		if c.Inputs.Pending || len(stack.Needs) > 0 {
			stacks, blocked[stack.Name] = append(stacks, stack), stopped
			runnable = runnable || c.Inputs.Pending && !stopped
		}
	}
	return stacks, runnable
}

// afterDependencies keeps the order of a search, except for a Stack whose files cannot be read, which has the dependencies that it had.
func afterDependencies(candidates []Candidate) (ordered []Candidate) {
	left := map[string]Candidate{}
	for _, c := range candidates {
		left[c.Stack.Name] = c
	}
	var take func(name string)
	take = func(name string) {
		if c, isLeft := left[name]; isLeft {
			delete(left, name)
			for _, dependency := range c.Stack.Spec.DependsOn {
				take(dependency.Name)
			}
			ordered = append(ordered, c)
		}
	}
	for _, c := range candidates {
		take(c.Stack.Name)
	}
	return ordered
}

// Overtaken says why a Change no longer stands for what a Project wants at a revision, or "".
func Overtaken(change *v1alpha1.ProjectChange, project *v1alpha1.Project, revision string, candidates []Candidate) string {
	switch template := project.Spec.Template; {
	case change.Spec.Revision != revision:
		return fmt.Sprintf("The Project has moved on to commit %.12s", revision)
	case change.Spec.Approval != template.Approval || change.Spec.RequiredApprovals != max(1, template.RequiredApprovals):
		return "The Project's approval settings have changed"
	}
	taken := map[string]*v1alpha1.ChangeStack{}
	for i := range change.Status.Stacks {
		taken[change.Status.Stacks[i].Name] = &change.Status.Stacks[i]
	}
	for _, c := range candidates {
		switch stack := taken[c.Stack.Name]; {
		case c.Inputs.Pending && (stack == nil || stack.Phase == v1alpha1.StackUnaffected), stack != nil && stack.Planning != nil && stack.InputsDigest != c.digest():
			return "The inputs of Stack " + c.Stack.Name + " have changed"
		case stack != nil && !change.Status.Phase.Final() && Waits(stack) && c.Stack.Status.CurrentRun != stack.Run:
			return "The plan of Stack " + c.Stack.Name + " was given up"
		}
	}
	return ""
}

// Waits reports whether a stack has a plan that may yet be applied.
func Waits(stack *v1alpha1.ChangeStack) bool {
	return stack.Planning != nil && stack.Planning.Error == "" && !stack.Planning.Applied && stack.Applying == nil
}

// NeedsApproval judges a Change as a whole: if one plan must wait for a person, all do.
func NeedsApproval(change *v1alpha1.ProjectChange) bool {
	cautious := change.Spec.Approval == v1alpha1.ApprovalNonDestructive
	reached := reachedBy(change, func(stack *v1alpha1.ChangeStack) bool { return Waits(stack) && stack.Planning.Changes })
	return slices.ContainsFunc(change.Status.Stacks, func(stack v1alpha1.ChangeStack) bool {
		// A stack that cannot be planned, or not yet, may well lose resources.
		if stack.Planning == nil || stack.Planning.Error != "" {
			return cautious && reached[stack.Name]
		}
		return Waits(&stack) && (cautious && stack.Planning.Unforeseen || protocol.NeedsApproval(change.Spec.Approval, stack.Plan))
	})
}

// reachedBy gives the stacks that may read what the changing ones alter, through an output or outside their inputs.
func reachedBy(change *v1alpha1.ProjectChange, changing func(*v1alpha1.ChangeStack) bool) map[string]bool {
	reached, downstream, sources := map[string]bool{}, map[string]bool{}, map[string]*v1alpha1.ChangeStack{}
	for i := range change.Status.Stacks {
		stack := &change.Status.Stacks[i]
		for _, need := range stack.Needs {
			source := sources[need.Name]
			downstream[stack.Name] = downstream[stack.Name] || source != nil || downstream[need.Name]
			reached[stack.Name] = reached[stack.Name] || stack.ReadsOutside && downstream[stack.Name] ||
				source != nil && source.Planning != nil && rollout.ReadsAny(need.Outputs, source.Planning.Outputs)
		}
		if changing(stack) {
			sources[stack.Name] = stack
		}
	}
	return reached
}

// LeftDue names the stacks that an ended Change has not applied, although they read outside their inputs and something
// upstream may have changed. Their inputs do not show that.
func LeftDue(change *v1alpha1.ProjectChange) (names []string) {
	reached := reachedBy(change, func(stack *v1alpha1.ChangeStack) bool {
		result := cmp.Or(stack.Applying, stack.Planning)
		if result != nil && result.Applied {
			return result.Changes
		}
		// Under Auto, the Job that plans goes on to apply.
		mayHaveBegun := stack.Applying != nil || change.Spec.Approval == v1alpha1.ApprovalAuto && stack.Phase != v1alpha1.StackUnaffected && !Waits(stack)
		return mayHaveBegun && (result == nil || result.Reason != v1alpha1.ReasonNotStarted)
	})
	for _, stack := range change.Status.Stacks {
		if result := cmp.Or(stack.Applying, stack.Planning); stack.ReadsOutside && reached[stack.Name] && (result == nil || !result.Applied) {
			names = append(names, stack.Name)
		}
	}
	return names
}

// Approvers names the different people who have approved the plan with a digest.
func Approvers(decisions []v1alpha1.Decision, digest string) []string {
	var users []string
	for _, decision := range decisions {
		if decision.Digest == digest && digest != "" && !slices.Contains(users, decision.User) {
			users = append(users, decision.User)
		}
	}
	return users
}

// Digest covers all that an approver is shown of a Change.
func Digest(change *v1alpha1.ProjectChange) string {
	sum := sha256.New()
	encoder := json.NewEncoder(sum)
	_ = encoder.Encode([]any{change.UID, change.Spec.Revision}) // A hash takes any write.
	for _, stack := range change.Status.Stacks {
		_ = encoder.Encode([]any{stack.Name, stack.Path, stack.Plan, stack.Planning})
	}
	return fmt.Sprintf("sha256:%x", sum.Sum(nil))
}

// Summary puts the plans of a Change in a few words.
func Summary(stacks []v1alpha1.ChangeStack) string {
	var total v1alpha1.Plan
	var changing, deferred, failed int
	for _, stack := range stacks {
		switch plan := stack.Plan; {
		case plan == nil && stack.Planning != nil:
			failed++
		case plan == nil:
		case plan.Kind == v1alpha1.PlanDeferred:
			deferred++
		case plan.HasChanges:
			changing++
			total.Add, total.Change, total.Destroy, total.Forget = total.Add+plan.Add, total.Change+plan.Change, total.Destroy+plan.Destroy, total.Forget+plan.Forget
		}
	}
	var parts []string
	if changing > 0 {
		counts := fmt.Sprintf("%d to add, %d to change, %d to destroy", total.Add, total.Change, total.Destroy)
		if total.Forget > 0 {
			counts += fmt.Sprintf(", %d to forget", total.Forget)
		}
		parts = append(parts, counts+" in "+countStacks(changing))
	}
	if deferred > 0 {
		parts = append(parts, countStacks(deferred)+" deferred")
	}
	if failed > 0 {
		parts = append(parts, countStacks(failed)+" could not be planned")
	}
	if len(parts) == 0 {
		return "no changes"
	}
	return strings.Join(parts, "; ")
}

func countStacks(n int) string {
	if n == 1 {
		return "1 stack"
	}
	return strconv.Itoa(n) + " stacks"
}

// Brief is a plan as a Change lists it, with at most that many destructive changes and no others.
func Brief(plan *v1alpha1.Plan, limit int) *v1alpha1.Plan {
	if plan == nil {
		return nil
	}
	brief := plan.DeepCopy()
	brief.Changes = slices.DeleteFunc(brief.Changes, func(change v1alpha1.Change) bool { return !protocol.Destroys(change.Actions) })
	brief.Changes = brief.Changes[:min(len(brief.Changes), limit)]
	brief.ChangesOmitted += int32(len(plan.Changes) - len(brief.Changes))
	return brief
}
