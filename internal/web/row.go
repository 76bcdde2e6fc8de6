package web

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
	"github.com/yuba/yuba/internal/operator/manage"
)

// The states, which are also CSS classes and the values of the overview's filter.
const (
	waiting   = "waiting"
	failed    = "failed"
	drifted   = "drifted"
	removed   = "removed"
	running   = "running"
	pending   = "pending"
	suspended = "suspended"
	ready     = "ready"
	// ended is a Change or Run that was given up, or was only ever a plan.
	ended = "ended"
)

// states are those of Stacks, the most urgent first. The first four need a person.
var states = []string{waiting, failed, drifted, removed, running, pending, suspended, ready}

// A row is what lists show of a Project, Stack, Change or Run. It is never changed once it is made.
type row struct {
	Resource, Namespace, Name, Project string
	// State is the colour, and Label the word on it.
	State, Label, Message, Revision string
	Since                           time.Time
	Suspended                       bool
	// Path is a Stack's folder, and needs are the Stacks that it waits for.
	Path  string
	needs []string
	// change is the Change with which a Project, Stack or Run waits.
	change  string
	created time.Time
}

func (r *row) Link() string { return linkTo(r.Resource, r.Namespace, r.Name) }

// Kind is Project, Stack, Change or Run.
func (r *row) Kind() string {
	return strings.ToUpper(r.Resource[:1]) + strings.TrimSuffix(r.Resource[1:], "s")
}

func (r *row) right() right { return right{"list", r.Resource, r.Namespace, ""} }

func (r *row) needsPerson() bool { return slices.Contains(states[:4], r.State) }

func byUrgency(a, b *row) int {
	if a.State != b.State {
		return cmp.Compare(uint(slices.Index(states, a.State)), uint(slices.Index(states, b.State)))
	}
	return cmp.Or(strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name), strings.Compare(a.Resource, b.Resource))
}

// newestFirst goes by the numbers that end the names, among those made in one second.
func newestFirst(a, b *row) int {
	return cmp.Or(b.created.Compare(a.created), cmp.Compare(len(b.Name), len(a.Name)), strings.Compare(b.Name, a.Name))
}

// rowOf clips the message, since the index holds every object's.
func rowOf(object any) (r *row) {
	switch object := object.(type) {
	case *v1alpha1.Project:
		r = projectRow(object)
	case *v1alpha1.Stack:
		r = stackRow(object)
	case *v1alpha1.ProjectChange:
		r = changeRow(object)
	case *v1alpha1.Run:
		r = runRow(object)
	}
	r.Message = fmt.Sprintf("%.300s", r.Message)
	return r
}

func itemRow(resource string, item manage.Item) *row {
	r := &row{
		Resource: resource, Namespace: item.Namespace, Name: item.Name, Project: item.Project,
		Label: words(item.Reason), Message: item.Message, Revision: item.Revision, Since: item.Since, Suspended: item.Suspended,
	}
	switch {
	case item.Need == manage.NeedApproval, item.Need == "" && item.Reason == v1alpha1.ReasonAwaitingApproval:
		r.State = waiting
	case item.Need == manage.NeedDrift:
		r.State, r.Label = drifted, "Drifted"
	case item.Need == manage.NeedVanished:
		r.State, r.Label = removed, "Removed from git"
	case item.Need == manage.NeedStateAtRisk:
		r.State, r.Label = failed, words(item.Need)
	case item.Need != "":
		r.State = failed
	case slices.Contains([]string{v1alpha1.ReasonPlanning, v1alpha1.ReasonApplying, v1alpha1.ReasonDiscovering}, item.Reason):
		r.State = running
	case item.Suspended:
		r.State, r.Label = suspended, "Suspended"
	case item.Ready:
		r.State, r.Label = ready, "Ready"
	case item.Reason == v1alpha1.ReasonApplied: // The controller has yet to see an edit.
		r.State, r.Label = pending, "Queued"
	default:
		r.State = pending
	}
	return r
}

func projectRow(project *v1alpha1.Project) *row {
	r := itemRow(projects, manage.OfProject(project))
	r.change = project.Status.CurrentChange
	return r
}

func stackRow(stack *v1alpha1.Stack) *row {
	r := itemRow(stacks, manage.OfStack(stack))
	r.needs = decide.Dependencies(&stack.Spec)
	if git := stack.Spec.Source.Git; git != nil {
		r.Path = string(git.Path)
	}
	if order := stack.Status.Order; order != nil {
		r.change = order.Change
	}
	return r
}

// phaseStates holds the phases of Changes and of Runs.
var phaseStates = map[string]string{
	"Pending": pending, "Planning": running, "AwaitingApproval": waiting, "Applying": running, "Succeeded": ready, "Failed": failed,
}

func phaseRow(resource string, object *metav1.ObjectMeta, phase string, conditions []metav1.Condition, finished *metav1.Time) *row {
	phase = cmp.Or(phase, "Pending")
	r := &row{
		Resource: resource, Namespace: object.Namespace, Name: object.Name, State: cmp.Or(phaseStates[phase], ended), Label: words(phase),
		Since: cmp.Or(finished, &object.CreationTimestamp).Time, created: object.CreationTimestamp.Time,
	}
	if outcome := meta.FindStatusCondition(conditions, v1alpha1.ConditionSucceeded); outcome != nil {
		r.Message = outcome.Message
	}
	return r
}

func changeRow(change *v1alpha1.ProjectChange) *row {
	r := phaseRow(changes, &change.ObjectMeta, string(change.Status.Phase), change.Status.Conditions, change.Status.FinishedAt)
	r.Project, r.Revision = change.Spec.Project, change.Spec.Revision
	if r.State == waiting {
		r.Message = cmp.Or(change.Status.Summary, r.Message)
	}
	if pull := change.Spec.PullRequest; pull != nil {
		r.Path = fmt.Sprintf("pull request %d", pull.Number)
	}
	return r
}

func runRow(run *v1alpha1.Run) *row {
	r := phaseRow(runs, &run.ObjectMeta, string(run.Status.Phase), run.Status.Conditions, run.Status.FinishedAt)
	r.Revision, r.change = run.Spec.Revision, run.Spec.Change
	r.Path = strings.ToLower(fmt.Sprintf("%s, after a %s", run.Spec.Operation, run.Spec.Trigger))
	if r.State == waiting && run.Status.Plan != nil {
		r.Message = run.Status.Plan.Summary
	}
	return r
}

// waitsWith names the Change that decides on a Stack's or Run's plan, while that plan waits.
func (r *row) waitsWith() string {
	if r.State != waiting || r.Resource == projects {
		return ""
	}
	return r.change
}

// within corrects a row by the Change that it waits with, which is nil if unknown. A Stack says that it awaits approval
// from its own plan to its own apply, but nobody is wanted while its Change plans or applies the others.
func (r *row) within(change *row) *row {
	if change == nil || change.State == waiting {
		return r
	}
	planned := *r
	planned.State, planned.Label = pending, "Planned"
	planned.Message = fmt.Sprintf("It is part of Change %s: %s", change.Name, strings.ToLower(change.Label))
	return &planned
}

// withinChanges corrects rows by the Changes among them.
func withinChanges(rows []*row) {
	found := map[[2]string]*row{}
	for _, r := range rows {
		if r.Resource == changes {
			found[[2]string{r.Namespace, r.Name}] = r
		}
	}
	for i, r := range rows {
		rows[i] = r.within(found[[2]string{r.Namespace, r.waitsWith()}])
	}
}

// trail is the way from the overview to a row's page.
func (r *row) trail() []link {
	trail := []link{{r.Namespace, "/?namespace=" + r.Namespace}}
	if r.Project != "" {
		trail = append(trail, link{r.Project, linkTo(projects, r.Namespace, r.Project)})
	}
	return trail
}

// A tally counts Stacks in one state. Start and Width place it in a bar, in hundredths.
type tally struct {
	State, Link  string
	Count        int
	Start, Width float64
	Chosen       bool
}

// tallies leaves out the states that no row has.
func tallies(rows []*row) (found []tally) {
	counts, before := map[string]int{}, 0
	for _, r := range rows {
		counts[r.State]++
	}
	for _, state := range states {
		if n := counts[state]; n > 0 {
			found = append(found, tally{State: state, Count: n, Start: float64(100*before) / float64(len(rows)), Width: float64(100*n) / float64(len(rows))})
			before += n
		}
	}
	return found
}

func only(rows []*row, wanted func(*row) bool) []*row {
	return slices.DeleteFunc(slices.Clone(rows), func(r *row) bool { return !wanted(r) })
}
