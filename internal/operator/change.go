package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
)

// keptChanges is how many finished Changes of a Project stay.
const keptChanges = 10

// roster is a Project's Stacks as they were just listed.
type roster struct {
	stacks map[string]*v1alpha1.Stack
	// candidates are those of the last search, in order. Current says that each has been looked at since it last changed.
	candidates []decide.Candidate
	current    bool
}

func (p *projectPass) roster(ctx context.Context, live bool) (*roster, error) {
	stacks, err := p.stacks(ctx, live)
	r, byPath := &roster{stacks: map[string]*v1alpha1.Stack{}, current: p.memory.Found != nil}, map[string]*v1alpha1.Stack{}
	for i := range stacks {
		r.stacks[stacks[i].Name], byPath[decide.PathOf(&stacks[i])] = &stacks[i], &stacks[i]
	}
	for _, found := range cmp.Or(p.memory.Found, &found{}).Stacks {
		stack := byPath[found.Path]
		inputs, known := inputsOf(stack)
		if r.current = r.current && known && (stack.DeletionTimestamp != nil || stack.Spec.Source.Git.Commit == p.memory.Found.Revision); known {
			r.candidates = append(r.candidates, decide.Candidate{Stack: stack, Inputs: inputs, ReadsOutside: found.ReadsOutside})
		}
	}
	return r, err
}

// currentChange reads the Change that is under way, or gives nil.
func (p *projectPass) currentChange(ctx context.Context) (*v1alpha1.ProjectChange, error) {
	if p.status.CurrentChange == "" {
		return nil, nil
	}
	change := &v1alpha1.ProjectChange{}
	exists, err := p.get(ctx, p.status.CurrentChange, change)
	if err != nil || exists && !change.Status.Phase.Final() {
		return change, err
	}
	return nil, p.recordChange(ctx, change)
}

// recordChange takes a Change that has ended, or is gone, into the Project's status.
func (p *projectPass) recordChange(ctx context.Context, change *v1alpha1.ProjectChange) error {
	if err := p.noteChangedUpstream(ctx, change); err != nil {
		return err
	}
	if p.status.Failures++; change.Status.Phase != v1alpha1.ChangeFailed {
		p.status.Failures = 0
	}
	p.status.LastChange, p.status.CurrentChange = p.status.CurrentChange, ""
	if expired := decide.RunNumber(p.status.LastChange) - keptChanges; expired > 0 {
		return p.discard(ctx, decide.ChangeName(p.name, expired), &v1alpha1.ProjectChange{})
	}
	return nil
}

// noteChangedUpstream makes the stacks pending that only the ended Change knows to be due.
func (p *projectPass) noteChangedUpstream(ctx context.Context, change *v1alpha1.ProjectChange) error {
	names := decide.LeftDue(change)
	if change.UID == "" && p.memory != nil {
		// It was deleted, and with it the record of how far it came.
		seen, err := p.roster(ctx, false)
		if err != nil {
			return err
		}
		for _, c := range seen.candidates {
			if c.ReadsOutside && len(c.Stack.Spec.DependsOn) > 0 {
				names = append(names, c.Stack.Name)
			}
		}
	}
	for _, name := range names {
		stack := &v1alpha1.Stack{}
		exists, err := p.get(ctx, name, stack)
		// New inputs for one that is pending anyway would cut short the pause after a failure.
		if inputs, _ := inputsOf(stack); exists && (!inputs.Pending || inputs.Digest == "") {
			before := stack.DeepCopy()
			metav1.SetMetaDataAnnotation(&stack.ObjectMeta, v1alpha1.AnnotationChangedUpstream, p.status.CurrentChange)
			err = client.IgnoreNotFound(p.api.Patch(ctx, stack, client.MergeFrom(before)))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// keepChanging takes the current Change a step further, or makes one if Stacks are pending. Settled says that the
// Stacks are at the newest commit. The standing is nil when no Change is under way or in the way.
func (p *projectPass) keepChanging(ctx context.Context, change *v1alpha1.ProjectChange, settled bool) (*standing, error) {
	if change == nil {
		return p.openChange(ctx, settled, false)
	}
	seen, err := p.roster(ctx, true)
	if err != nil {
		return nil, err
	}
	before := change.Status.DeepCopy()
	progress, err := p.advanceChange(ctx, change, seen, settled && seen.current)
	if err != nil {
		return nil, err
	}
	// Orders follow from the saved status alone, so that a crash in between can neither lose nor repeat one.
	if err := p.saveChange(ctx, change, before); err != nil {
		return nil, err
	}
	if change.Status.Phase.Final() {
		return &standing{reason: v1alpha1.ReasonQueued, message: "Change " + change.Name + " has ended", tentative: true}, errors.Join(p.giveOrders(ctx, nil, nil, seen), p.recordChange(ctx, change))
	}
	outcome := outcomeOf(change)
	return waiting(outcome.Reason, "Change %s: %s", change.Name, outcome.Message), p.giveOrders(ctx, change, progress.Steps, seen)
}

// openChange makes the next Change if one is due. Its plans start in a later pass, once the status names it.
func (p *projectPass) openChange(ctx context.Context, settled, live bool) (*standing, error) {
	seen, err := p.roster(ctx, live)
	if err != nil {
		return nil, err
	}
	_, due := decide.Compose(seen.candidates)
	due = due && settled && seen.current
	if !live {
		for _, stack := range seen.stacks {
			if due || stack.Status.Order != nil {
				return p.openChange(ctx, settled, true)
			}
		}
		return nil, nil
	}
	if err := p.giveOrders(ctx, nil, nil, seen); err != nil || !due {
		return nil, err
	}
	if pause, err := p.pauseAfterLastChange(ctx, seen); pause != nil || err != nil {
		return pause, err
	}
	template := p.project.Spec.Template
	for number := p.status.ChangeCount + 1; ; number++ {
		change := &v1alpha1.ProjectChange{
			ObjectMeta: p.meta(decide.ChangeName(p.name, number)),
			Spec:       v1alpha1.ChangeSpec{Project: p.name, Revision: p.status.Revision, Approval: template.Approval, RequiredApprovals: max(1, template.RequiredApprovals)},
		}
		change.OwnerReferences = ownerReference("Project", p.project)
		if err = p.api.Create(ctx, change); apierrors.IsAlreadyExists(err) {
			// Either a pass that could not save the status made it, or it is an earlier Project's.
			if _, err = p.get(ctx, change.Name, change); err == nil && (!metav1.IsControlledBy(change, p.project) || change.Status.Phase != "" || change.Spec.PullRequest != nil) {
				continue
			}
		}
		if err != nil {
			return nil, err
		}
		p.status.ChangeCount, p.status.CurrentChange = number, change.Name
		return waiting(v1alpha1.ReasonQueued, "Change %s is about to be planned", change.Name), nil
	}
}

// pauseAfterLastChange keeps a Change that was rejected from coming back, and one that failed from coming back at once.
func (p *projectPass) pauseAfterLastChange(ctx context.Context, seen *roster) (*standing, error) {
	last := &v1alpha1.ProjectChange{}
	if p.status.LastChange == "" {
		return nil, nil
	} else if _, err := p.get(ctx, p.status.LastChange, last); err != nil {
		return nil, err
	}
	if decide.Overtaken(last, p.project, p.status.Revision, seen.candidates) != "" {
		p.status.Failures = 0
		return nil, nil
	}
	switch outcome, pause := outcomeOf(last), decide.Backoff(p.status.Failures); last.Status.Phase {
	case v1alpha1.ChangeRejected:
		return stalled(v1alpha1.ReasonRejected, "Change %s: %s. A new commit, new inputs or `yuba reconcile` bring another", last.Name, outcome.Message), nil
	case v1alpha1.ChangeFailed:
		if wait := time.Until(last.Status.FinishedAt.Add(pause)); wait > 0 {
			p.next.within(wait)
			return waiting(outcome.Reason, "Change %s failed, and is tried again after %v. %s", last.Name, pause, outcome.Message), nil
		}
	}
	return nil, nil
}

// advanceChange works out a Change's next status. Only with known Stacks can it begin, or be approved.
func (p *projectPass) advanceChange(ctx context.Context, change *v1alpha1.ProjectChange, seen *roster, known bool) (decide.Progress, error) {
	status := &change.Status
	if status.Phase == "" && known {
		status.Stacks, _ = decide.Compose(seen.candidates)
		for _, name := range p.status.Vanished {
			if stack := seen.stacks[name]; stack != nil {
				status.Removed = append(status.Removed, decide.PathOf(stack))
			}
		}
		status.Phase = v1alpha1.ChangePlanning
	}
	var progress decide.Progress
	if status.Phase != "" {
		var err error
		progress, err = roll(change, func(step decide.Step) (bool, error) {
			return p.observe(ctx, change, step, seen.stacks[step.Stack.Name])
		})
		if err != nil || progress.Done {
			return progress, err
		}
	}
	if status.ApprovedAt != nil {
		return progress, nil
	}
	if rejection := change.Spec.Rejection; rejection != nil {
		setChangePhase(change, v1alpha1.ChangeRejected, v1alpha1.ReasonRejected, "Rejected by "+rejection.User)
		return progress, nil
	}
	if why := p.overtaken(change, seen, known); why != "" {
		setChangePhase(change, v1alpha1.ChangeSuperseded, v1alpha1.ReasonSuperseded, why)
		return progress, nil
	}
	if !progress.Planned {
		return progress, nil
	}
	if approved, err := p.isApproved(ctx, change, known); !approved {
		return progress, err
	}
	status.ApprovedAt = new(metav1.Now())
	return roll(change, func(decide.Step) (bool, error) { return false, nil })
}

func (p *projectPass) overtaken(change *v1alpha1.ProjectChange, seen *roster, known bool) string {
	if !known {
		// A new commit outdates a plan as soon as it is seen, however long the search of it takes.
		seen = &roster{}
	}
	return decide.Overtaken(change, p.project, cmp.Or(p.status.Discovery, &v1alpha1.Discovery{}).Revision, seen.candidates)
}

// isApproved reports whether a planned Change may be applied, and otherwise says what it waits for.
func (p *projectPass) isApproved(ctx context.Context, change *v1alpha1.ProjectChange, known bool) (bool, error) {
	if !decide.NeedsApproval(change) {
		return known, nil
	}
	required, digest := int(change.Spec.RequiredApprovals), change.Status.Digest
	if known && len(decide.Approvers(change.Status.ForgeApprovals, digest)) >= required {
		return true, nil
	}
	approved, missing, err := p.countApprovals(ctx, change, change.Spec.Decisions, digest, required)
	if approved && known || err != nil {
		return err == nil, err
	}
	message := fmt.Sprintf("Plan: %s. Review it with: yuba approve --namespace %s project/%s", change.Status.Summary, p.namespace, p.name)
	if approved {
		message = "It is approved, and waits until the Project is known to be up to date"
	}
	for _, stack := range change.Status.Stacks {
		if decide.Waits(&stack) && stack.Plan.Warning != "" {
			missing += "\n" + stack.Name + ": " + stack.Plan.Warning
		}
	}
	setChangePhase(change, v1alpha1.ChangeAwaitingApproval, v1alpha1.ReasonAwaitingApproval, message+missing)
	return false, nil
}

// roll takes in every step that has ended, which observe reports, and sets the phase of a Change that is at work or done.
func roll(change *v1alpha1.ProjectChange, observe func(decide.Step) (ended bool, err error)) (decide.Progress, error) {
	var progress decide.Progress
	for moved := true; moved; {
		progress, moved = decide.Roll(change), false
		for _, step := range progress.Steps {
			ended, err := observe(step)
			if err != nil {
				return progress, err
			}
			moved = moved || ended
		}
	}
	status := &change.Status
	if progress.Planned && status.Digest == "" {
		status.Digest, status.Summary = decide.Digest(change), decide.Summary(status.Stacks)
	}
	var names []string
	for _, step := range progress.Steps {
		names = append(names, step.Stack.Name)
	}
	slices.Sort(names)
	switch {
	case progress.Done:
		phase, reason, message := decide.Ending(change)
		setChangePhase(change, phase, reason, message+approvedBy(change))
	case status.ApprovedAt != nil:
		setChangePhase(change, v1alpha1.ChangeApplying, v1alpha1.ReasonApplying, "Applying "+decide.Some(names, 0)+approvedBy(change))
	case !progress.Planned:
		setChangePhase(change, v1alpha1.ChangePlanning, v1alpha1.ReasonPlanning, "Planning "+decide.Some(names, 0))
	}
	return progress, nil
}

func approvedBy(change *v1alpha1.ProjectChange) string {
	users := decide.Approvers(slices.Concat(change.Spec.Approvals, change.Status.ForgeApprovals), change.Status.Digest)
	if len(users) == 0 {
		return ""
	}
	return "\nApproved by " + strings.Join(users, " and ")
}

// endStep records how a step has ended. All stacks share the room in one object.
func endStep(change *v1alpha1.ProjectChange, step decide.Step, result v1alpha1.StepResult, plan *v1alpha1.Plan) {
	stacks := len(change.Status.Stacks)
	result.Error = clip(result.Error, min(max(200_000/stacks, 100), 3000))
	if step.Apply {
		step.Stack.Applying = &result
	} else {
		step.Stack.Planning, step.Stack.Plan = &result, decide.Brief(plan, min(1000/stacks, 20))
	}
}

func outcomeOf(change *v1alpha1.ProjectChange) *metav1.Condition {
	return cmp.Or(meta.FindStatusCondition(change.Status.Conditions, v1alpha1.ConditionSucceeded), &metav1.Condition{Reason: v1alpha1.ReasonQueued, Message: "It is about to be planned"})
}

func setChangePhase(change *v1alpha1.ProjectChange, phase v1alpha1.ChangePhase, reason, message string) {
	status := metav1.ConditionUnknown
	if change.Status.Phase = phase; phase.Final() {
		status, change.Status.FinishedAt = metav1.ConditionFalse, new(metav1.NewTime(time.Now().Truncate(time.Second)))
		for i := range change.Status.Stacks {
			if stack := &change.Status.Stacks[i]; stack.Phase == v1alpha1.StackPending || stack.Phase == v1alpha1.StackPlanning || stack.Phase == v1alpha1.StackApplying {
				stack.Phase, stack.Message = v1alpha1.StackSkipped, "The Change ended first"
				if stack.Run != "" {
					stack.Message += ". Run " + stack.Run + " was under way, and tells what came of it"
				}
			}
		}
	}
	if phase == v1alpha1.ChangeSucceeded || phase == v1alpha1.ChangePlanned {
		status = metav1.ConditionTrue
	}
	meta.SetStatusCondition(&change.Status.Conditions, metav1.Condition{Type: v1alpha1.ConditionSucceeded, Status: status, Reason: reason, Message: clip(message, 6000)})
}

func (s scope) saveChange(ctx context.Context, change *v1alpha1.ProjectChange, before *v1alpha1.ChangeStatus) error {
	if equality.Semantic.DeepEqual(before, &change.Status) {
		return nil
	}
	return s.api.Status().Update(ctx, change)
}

// abandonChange ends the current Change of a Project that is being deleted.
func (p *projectPass) abandonChange(ctx context.Context) error {
	change, err := p.currentChange(ctx)
	if change == nil || err != nil {
		return err
	}
	setChangePhase(change, v1alpha1.ChangeSuperseded, v1alpha1.ReasonSuperseded, "The Project is being deleted")
	return client.IgnoreNotFound(p.api.Status().Update(ctx, change))
}
