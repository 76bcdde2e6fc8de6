package decide

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/rollout"
)

// Step is a plan or an apply that a Change is waiting for.
type Step struct {
	Stack *v1alpha1.ChangeStack
	// Apply is false for a plan. PlanAgain, Upstream and After are as in v1alpha1.Order.
	Apply, PlanAgain bool
	Upstream         []v1alpha1.UpstreamPlan
	After            []string
}

// Progress is where a Change's rollout stands.
type Progress struct {
	Steps []Step
	// Planned says that all plans are in, and Done that nothing is left to do. With neither Steps nor Done, it awaits approval.
	Planned, Done bool
}

// maxAfter keeps a message short.
const maxAfter = 5

// replay takes a rollout through the results that a Change has on record.
type replay struct {
	Progress
	change *v1alpha1.ProjectChange
	stacks map[string]*v1alpha1.ChangeStack
	phase  rollout.Phase
	// behind names, for each stack, the nearest ones upstream whose changes are not applied yet.
	behind map[string][]string
}

// Roll runs the rollout of a Change from its start, as far as the recorded results take it, and gives each stack
// its phase. The Change is thus the only memory, and a controller that restarts has lost nothing.
func Roll(change *v1alpha1.ProjectChange) Progress {
	r := &replay{change: change, stacks: map[string]*v1alpha1.ChangeStack{}, behind: map[string][]string{}}
	var stacks []rollout.Stack
	for i := range change.Status.Stacks {
		stack := &change.Status.Stacks[i]
		r.stacks[stack.Name] = stack
		listed := rollout.Stack{Dir: stack.Name, Name: stack.Name, Conditional: stack.Conditional, ReadsOutside: stack.ReadsOutside, Reads: map[string][]string{}}
		for _, need := range stack.Needs {
			listed.Needs, listed.Reads[need.Name] = append(listed.Needs, need.Name), need.Outputs
			if earlier := r.stacks[need.Name]; earlier != nil && earlier.Planning != nil && earlier.Planning.Changes && !earlier.Planning.Applied {
				r.behind[stack.Name] = append(r.behind[stack.Name], need.Name)
			} else {
				r.behind[stack.Name] = append(r.behind[stack.Name], r.behind[need.Name]...)
			}
		}
		behind := slices.Compact(slices.Sorted(slices.Values(r.behind[stack.Name])))
		r.behind[stack.Name], stacks = behind[:min(len(behind), maxAfter)], append(stacks, listed)
		setStackPhase(stack)
	}
	// The cap on Jobs is the controller's, across all Projects.
	options := rollout.Options{Goal: rollout.ToApply, PlanFirst: true, Ask: true, MaxDestroy: -1, Parallelism: len(stacks)}
	if change.Spec.PullRequest != nil {
		options.Goal = rollout.ToPlan
	}
	progress, actions := rollout.Start(options, stacks)
	for ; len(actions) > 0; actions = actions[1:] {
		if event := r.answer(actions[0]); event != nil {
			actions = append(actions, progress.Next(event)...)
		}
	}
	r.Done = progress.Done()
	return r.Progress
}

// answer gives the recorded event for an action, or nil.
func (r *replay) answer(action rollout.Action) rollout.Event {
	switch action := action.(type) {
	case rollout.Begin:
		r.phase = action.Phase
	case rollout.End:
		r.Planned = true
	case rollout.Finish:
		r.finish(r.stacks[action.Result.Dir], action.Result)
	case rollout.Review:
		waiting := slices.ContainsFunc(r.change.Status.Stacks, func(stack v1alpha1.ChangeStack) bool { return Waits(&stack) })
		if r.change.Status.ApprovedAt != nil || !waiting {
			return rollout.Answered{}
		}
	case rollout.Step:
		_, again := action.(rollout.Plan)
		if r.phase == rollout.Applying {
			return r.apply(r.stacks[action.Stack()], again)
		}
		return r.plan(r.stacks[action.Stack()])
	}
	return nil
}

func (r *replay) plan(stack *v1alpha1.ChangeStack) rollout.Event {
	result := stack.Planning
	if result == nil {
		step := Step{Stack: stack, After: r.behind[stack.Name]}
		for _, need := range stack.Needs {
			if earlier := r.stacks[need.Name]; earlier.Plan != nil && earlier.Plan.HasChanges && !earlier.Planning.Applied {
				step.Upstream = append(step.Upstream, v1alpha1.UpstreamPlan{Path: earlier.Path, Name: earlier.Plan.TextName})
			}
		}
		stack.Phase, r.Steps = v1alpha1.StackPlanning, append(r.Steps, step)
		return nil
	}
	event := rollout.Planned{On: rollout.On{Dir: stack.Name}}
	if result.Error != "" && result.Reason != v1alpha1.ReasonPolicyDenied {
		event.Err = errors.New(result.Error)
		return event
	}
	// The rollout needs no more of a plan than this. The plan itself stays with its pod's parts.
	event.Plan = &plan.Plan{
		Dir: stack.Name, HasChanges: result.Changes || stack.Plan.Warning != "" || stack.Plan.FollowsMoves, Changing: result.Outputs, ReadsOutside: result.ReadsOutside, File: []byte{},
		Kind: map[v1alpha1.PlanKind]plan.Kind{v1alpha1.PlanProvisional: plan.Provisional, v1alpha1.PlanMocked: plan.Mocked, v1alpha1.PlanDeferred: plan.Deferred}[stack.Plan.Kind],
	}
	if result.Error != "" {
		event.Denial = errors.New(result.Error)
	}
	return event
}

func (r *replay) apply(stack *v1alpha1.ChangeStack, again bool) rollout.Event {
	turn := rollout.Turn{On: rollout.On{Dir: stack.Name}}
	switch {
	case stack.Applying != nil:
	case stack.Planning != nil && stack.Planning.Applied:
		return turn // All that is downstream was planned after it.
	case stack.Plan == nil || stack.Plan.Kind == v1alpha1.PlanDeferred:
		stack.Applying = &v1alpha1.StepResult{Reason: v1alpha1.ReasonBeyondReview, Error: "It could not be planned before its dependencies were applied, so none of its changes were reviewed"}
		setStackPhase(stack)
	default:
		stack.Phase, r.Steps = v1alpha1.StackApplying, append(r.Steps, Step{Stack: stack, Apply: true, PlanAgain: again})
		return nil
	}
	result := stack.Applying
	if turn.Changes, turn.Changing, turn.Unforeseen = result.Changes, result.Outputs, result.Unforeseen; result.Error != "" {
		turn.Err = errors.New(result.Error)
	}
	return turn
}

func (r *replay) finish(stack *v1alpha1.ChangeStack, result *rollout.Result) {
	switch {
	case result.Status == rollout.Skipped && (stack.Planning == nil || Waits(stack)):
		name, _, _ := strings.Cut(result.Reason, " ")
		stack.Phase, stack.Message = v1alpha1.StackSkipped, fmt.Sprintf("It depends on %s, which did not go ahead", name)
	case result.Status == rollout.NoChanges && stack.Planning == nil:
		stack.Phase = v1alpha1.StackUnaffected
	}
}

// setStackPhase goes by the stack's own results alone.
func setStackPhase(stack *v1alpha1.ChangeStack) {
	result := stack.Applying
	if result == nil {
		result = stack.Planning
	}
	stack.Message = ""
	switch {
	case result == nil:
		stack.Phase = v1alpha1.StackPending
	case result.Reason == v1alpha1.ReasonPolicyDenied:
		stack.Phase, stack.Message = v1alpha1.StackDenied, result.Error
	case result.Reason == v1alpha1.ReasonBeyondReview:
		stack.Phase, stack.Message = v1alpha1.StackSkipped, result.Error
	case result.Error != "":
		stack.Phase, stack.Message = v1alpha1.StackFailed, result.Error
	case result.Reason == v1alpha1.ReasonErrorIgnored:
		stack.Phase, stack.Message = v1alpha1.StackApplied, "Its apply failed, and an errors block ignores that"
	case result.Applied && result.Changes:
		stack.Phase = v1alpha1.StackApplied
	case result.Applied:
		stack.Phase = v1alpha1.StackNoChanges
	default:
		stack.Phase = v1alpha1.StackPlanned
	}
}

// Ending is how a Change whose rollout is done has ended.
func Ending(change *v1alpha1.ProjectChange) (phase v1alpha1.ChangePhase, reason, message string) {
	var denied, failed, beyond, ignored []string
	for _, stack := range change.Status.Stacks {
		said := stack.Name + ": " + stack.Message
		switch {
		case stack.Phase == v1alpha1.StackDenied:
			denied = append(denied, said)
		case stack.Phase == v1alpha1.StackFailed:
			failed = append(failed, said)
		case stack.Applying != nil && stack.Applying.Reason == v1alpha1.ReasonBeyondReview:
			beyond = append(beyond, said)
		case cmp.Or(stack.Applying, stack.Planning, &v1alpha1.StepResult{}).Reason == v1alpha1.ReasonErrorIgnored:
			ignored = append(ignored, said)
		}
	}
	list := func(lines []string) string { return "\n" + strings.Join(lines[:min(len(lines), maxNamed)], "\n") }
	switch {
	case len(denied) > 0:
		return v1alpha1.ChangeFailed, v1alpha1.ReasonPolicyDenied, "A policy denied the plan, so nothing was applied." + list(denied)
	case len(failed) > 0:
		return v1alpha1.ChangeFailed, v1alpha1.ReasonRunFailed, countStacks(len(failed)) + " failed." + list(append(failed, beyond...))
	case len(beyond) > 0:
		return v1alpha1.ChangeSuperseded, v1alpha1.ReasonBeyondReview, "It stopped at what was not reviewed, and the next Change has the rest." + list(beyond)
	case len(ignored) > 0:
		return v1alpha1.ChangeSucceeded, v1alpha1.ReasonErrorIgnored, "Some of this may not be applied: " + change.Status.Summary + list(ignored)
	case change.Spec.PullRequest != nil:
		return v1alpha1.ChangePlanned, v1alpha1.ReasonPlanned, "Plan: " + change.Status.Summary
	case slices.ContainsFunc(change.Status.Stacks, func(stack v1alpha1.ChangeStack) bool { return stack.Phase == v1alpha1.StackApplied }):
		return v1alpha1.ChangeSucceeded, v1alpha1.ReasonApplied, "Applied: " + change.Status.Summary
	}
	return v1alpha1.ChangeSucceeded, v1alpha1.ReasonNoChanges, "No changes were needed"
}
