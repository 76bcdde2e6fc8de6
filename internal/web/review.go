package web

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
)

// A review is the page of a Change, or of a Run, which is shown as a Change of one stack.
type review struct {
	*row
	Pull                        *v1alpha1.ChangePullRequest
	Digest, Summary, CommitLink string
	// MergedFrom is the address of the pull request that made the commit.
	MergedFrom string
	// Parent is the Stack of a Run, and Change the Change with which that Run is decided.
	Parent, Change string
	Removed        []string
	Plans          []*stackPlan
	Shown          portion[*stackPlan]
	Graph          picture
	Log            *runLog

	v1alpha1.Decisions
	ForgeApprovals []v1alpha1.Decision
	Required       int
	// Open says that a decision is wanted, and Barred why this person is not offered the approval.
	Open      bool
	Barred    string
	MayReject bool
}

type stackPlan struct {
	v1alpha1.ChangeStack
	Namespace string
	// Text is nil if it has not been read. Missing says why it could not be.
	Text    *v1alpha1.PlanText
	Missing string
}

// planUrgency holds the classes of a Change's stacks, which are the HTML report's and two for work under way.
var planUrgency = []string{"destroys", failed, "deferred", running, "changes", pending, "applied", "skipped", "no-changes"}

func (p *stackPlan) Class() string {
	switch plan := cmp.Or(p.Plan, &v1alpha1.Plan{}); {
	case p.Phase == v1alpha1.StackFailed || p.Phase == v1alpha1.StackDenied:
		return failed
	case p.Phase == v1alpha1.StackPlanning || p.Phase == v1alpha1.StackApplying:
		return running
	case p.Phase == v1alpha1.StackPending:
		return pending
	case p.Phase == v1alpha1.StackApplied:
		return "applied"
	case p.Phase == v1alpha1.StackSkipped:
		return "skipped"
	case plan.Kind == v1alpha1.PlanDeferred:
		return "deferred"
	case p.destroys() > 0:
		return "destroys"
	case plan.HasChanges:
		return "changes"
	}
	return "no-changes"
}

func (p *stackPlan) destroys() int {
	if p.Plan == nil {
		return 0
	}
	return int(p.Plan.Destroy + p.Plan.Forget)
}

// rank is the same before and after an apply, so that plans stay where they are while someone reads them.
func (p *stackPlan) rank() int {
	switch {
	case p.destroys() > 0:
		return 0
	case p.Class() == failed:
		return 1
	case p.Plan != nil && (p.Plan.HasChanges || p.Plan.Kind != ""):
		return 2
	}
	return 3
}

// Notable plans start unfolded.
func (p *stackPlan) Notable() bool { return p.rank() < 3 }

// A loss is a resource instance that a plan deletes, replaces or forgets.
type loss struct{ Verb, Address string }

// Losses come from the plan's text. Without it, the status has the first few.
func (p *stackPlan) Losses() (losses []loss) {
	var listed []v1alpha1.Change
	if p.Text != nil {
		listed = p.Text.Destroys
	} else if p.Plan != nil {
		listed = p.Plan.Changes
	}
	for _, change := range listed {
		switch has := func(action string) bool { return slices.Contains(change.Actions, action) }; {
		case has("delete") && has("create"):
			losses = append(losses, loss{"replace", change.Address})
		case has("delete"):
			losses = append(losses, loss{"delete", change.Address})
		case has("forget"):
			losses = append(losses, loss{"forget", change.Address})
		}
	}
	return losses
}

// Unlisted counts the losses that Losses cannot name.
func (p *stackPlan) Unlisted() int { return max(0, p.destroys()-len(p.Losses())) }

func (r *review) plans(wanted func(*stackPlan) bool) []*stackPlan {
	return slices.DeleteFunc(slices.Clone(r.Plans), func(p *stackPlan) bool { return p.Plan == nil || !wanted(p) })
}

func (r *review) Destructive() []*stackPlan {
	return r.plans(func(p *stackPlan) bool { return p.destroys() > 0 })
}

func (r *review) Warned() []*stackPlan {
	return r.plans(func(p *stackPlan) bool { return p.Plan.Warning != "" })
}

func (r *review) Denied() []*stackPlan {
	return r.plans(func(p *stackPlan) bool { return p.Plan.Policy == v1alpha1.PolicyDenied })
}

func (r *review) Passed() []*stackPlan {
	return r.plans(func(p *stackPlan) bool { return p.Plan.Policy == v1alpha1.PolicyPassed })
}

func (r *review) Destroys() (total int) {
	for _, p := range r.Plans {
		total += p.destroys()
	}
	return total
}

// LeftOut counts the stacks that an approval would not apply.
func (r *review) LeftOut() (total int) {
	for _, p := range r.Plans {
		if p.Phase == v1alpha1.StackFailed || p.Phase == v1alpha1.StackSkipped {
			total++
		}
	}
	return total
}

// SummaryTold reports whether the message has the counts already.
func (r *review) SummaryTold() bool { return strings.Contains(r.Message, r.Summary) }

func (r *review) PullLink() string { return webLink(r.Pull.URL) }

// MergedNumber ends a pull request's address on every forge.
func (r *review) MergedNumber() string { return path.Base(r.MergedFrom) }

// webLink is empty unless an address leads to a web page.
func webLink(address string) string {
	if strings.HasPrefix(address, "https://") || strings.HasPrefix(address, "http://") {
		return address
	}
	return ""
}

func changePage(ctx context.Context, v visit) (page, error) {
	change, err := v.yuba.Changes(v.namespace).Get(ctx, v.name, metav1.GetOptions{})
	if err != nil {
		return page{}, err
	}
	spec, status := change.Spec, change.Status
	r := &review{
		row: changeRow(change), Pull: spec.PullRequest, Digest: status.Digest, Summary: status.Summary, Removed: status.Removed,
		Decisions: spec.Decisions, ForgeApprovals: status.ForgeApprovals, Required: int(spec.RequiredApprovals),
	}
	r.Open, r.MergedFrom = r.State == waiting, webLink(change.Annotations[v1alpha1.AnnotationMergedFrom])
	// The Project only adds to the page, and may be gone or hidden from this person.
	root := ""
	if project, err := v.yuba.Projects(v.namespace).Get(ctx, spec.Project, metav1.GetOptions{}); err == nil {
		root, r.CommitLink = string(project.Spec.Source.Git.Path), commitLink(project, spec.Revision)
	}
	var boxes []box
	for _, stack := range status.Stacks {
		if stack.Phase == v1alpha1.StackUnaffected {
			continue
		}
		plan := &stackPlan{ChangeStack: stack, Namespace: v.namespace}
		b := box{stack.Name, stack.Path, plan.Class(), "#plan-" + stack.Name, nil}
		for _, need := range stack.Needs {
			b.needs = append(b.needs, need.Name)
		}
		r.Plans, boxes = append(r.Plans, plan), append(boxes, b)
	}
	if len(boxes) > 1 {
		if r.Graph, err = draw(boxes, root, planUrgency); err != nil {
			return page{}, err
		}
	}
	return r.finish(ctx, v, r.trail())
}

// runPhases are how a Run's phase reads for its one stack. In any other, it has a plan and no more.
var runPhases = map[v1alpha1.Phase]v1alpha1.StackPhase{
	v1alpha1.PhaseApplying: v1alpha1.StackApplying, v1alpha1.PhaseSucceeded: v1alpha1.StackApplied,
}

func runPage(ctx context.Context, v visit) (page, error) {
	run, err := v.yuba.Runs(v.namespace).Get(ctx, v.name, metav1.GetOptions{})
	if err != nil {
		return page{}, err
	}
	spec := run.Spec
	r := &review{row: v.withinChange(ctx, runRow(run)), Parent: spec.Stack, Change: spec.Change, Decisions: spec.Decisions, Required: int(spec.RequiredApprovals)}
	r.Open, r.Log = r.State == waiting && spec.Change == "" && spec.ApprovedDigest == "", v.logOf(ctx, r.row)
	if plan := run.Status.Plan; plan != nil {
		r.Digest, r.Summary = plan.Digest, plan.Summary
		stack := v1alpha1.ChangeStack{Name: spec.Stack, Path: spec.Stack, Phase: cmp.Or(runPhases[run.Status.Phase], v1alpha1.StackPlanned), Plan: plan}
		if !plan.HasChanges && stack.Phase == v1alpha1.StackApplied {
			stack.Phase = v1alpha1.StackNoChanges
		}
		r.Plans = []*stackPlan{{ChangeStack: stack, Namespace: v.namespace}}
	}
	shown, err := r.finish(ctx, v, append(r.trail(), link{spec.Stack, linkTo(stacks, v.namespace, spec.Stack)}))
	if shown.poll = underWay(r.row); spec.Change != "" {
		shown.Digest = "" // Nothing is decided here, and a provisional plan is rightly followed by another.
	}
	return shown, err
}

func (r *review) finish(ctx context.Context, v visit, trail []link) (page, error) {
	slices.SortStableFunc(r.Plans, func(a, b *stackPlan) int { return a.rank() - b.rank() })
	r.Shown, r.Required = portionOf(v, "plans", 40, r.Plans), max(1, r.Required)
	err := r.readTexts(ctx, v)
	if r.Open = r.Open && r.Rejection == nil && len(r.Approvals) < r.Required; r.Open && err == nil {
		err = r.offer(ctx, v)
	}
	return page{template: "review", Title: r.Name, Trail: trail, Digest: r.Digest, Data: r}, err
}

// readTexts reads the plans that are shown, and any other that destroys or was denied.
func (r *review) readTexts(ctx context.Context, v visit) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(apiCalls)
	for i, p := range r.Plans {
		if p.Plan == nil || i >= len(r.Shown.Items) && p.rank() > 1 {
			continue
		}
		if p.Plan.TextName == "" {
			if p.Plan.HasChanges {
				p.Missing = "The text of this plan is not kept."
			}
			continue
		}
		group.Go(func() error {
			text, err := v.yuba.PlanTexts(v.namespace).Get(ctx, p.Plan.TextName, metav1.GetOptions{})
			switch {
			case apierrors.IsForbidden(err):
				p.Missing = "You may not read the text of plans. The role yuba-approver may."
			case apierrors.IsNotFound(err):
				p.Missing = "The text of this plan is no longer kept."
			case err != nil:
				return err
			default:
				p.Text = text
			}
			return nil
		})
	}
	return group.Wait()
}

// offer only spares people a refusal. The API server decides when they act.
func (r *review) offer(ctx context.Context, v visit) (err error) {
	switch r.MayReject, err = v.may(ctx, right{"patch", r.Resource, r.Namespace, r.Name}); {
	case !r.MayReject:
		r.Barred = "You may view this plan, but not approve it."
	case slices.ContainsFunc(r.Approvals, func(d v1alpha1.Decision) bool { return d.User == v.Name }):
		r.Barred = "You have approved. It waits for someone else."
	case slices.ContainsFunc(r.Plans, func(p *stackPlan) bool { return p.Missing != "" }):
		r.Barred = "Part of this plan cannot be shown to you, so it cannot be approved here."
	}
	return err
}
