package pulls

import (
	"cmp"
	"slices"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/forge"
)

// stage is how far a pull request has come.
type stage int

const (
	// held waits for someone to allow its head.
	held stage = iota
	planning
	planned
	// merged has a Change of the branch, and settled is applied without one that tells of it.
	merged
	settled
)

// notice is what a pull request is told.
type notice struct {
	Stage                    stage
	Name, Namespace, Project string
	Commit, Merged, WebURL   string
	Fork                     bool
	Verdict                  verdict
	change                   *v1alpha1.ProjectChange
}

func (p *pass) newNotice(commit string) notice {
	return notice{Name: p.name, Namespace: p.project.Namespace, Project: p.project.Name, Commit: commit, WebURL: p.WebURL}
}

func (n notice) of(stage stage, change *v1alpha1.ProjectChange) notice {
	n.Stage, n.change = stage, change
	return n
}

// id changes when the comment should. A Change that is being applied costs one write, not one for each stack.
func (n notice) id() string {
	if n.change == nil {
		return digest(n)
	}
	return digest(n, n.change.UID, n.change.Status.Phase, n.change.Status.ForgeApprovals)
}

// worthAComment keeps a Project quiet on the pull requests that do not concern it.
func (n notice) worthAComment() bool {
	return n.Stage == held || n.change != nil && (n.Stage == planned && n.concerns() || n.Stage == merged && n.change.Spec.Revision == n.Merged)
}

func (n notice) concerns() bool {
	return n.change.Status.Phase == v1alpha1.ChangeFailed || len(n.stacks()) > 0 || len(n.change.Status.Removed) > 0
}

func failed(stack v1alpha1.ChangeStack) bool {
	return stack.Phase == v1alpha1.StackFailed || stack.Phase == v1alpha1.StackDenied
}

// unchanged goes by the plan too, since one that is not applied stays Planned even if it is empty.
func unchanged(stack v1alpha1.ChangeStack) bool {
	return stack.Phase == v1alpha1.StackNoChanges ||
		stack.Phase == v1alpha1.StackPlanned && stack.Plan != nil && !stack.Plan.HasChanges && stack.Plan.Kind != v1alpha1.PlanDeferred
}

// stacks are those to show: what failed, then what destroys, then the rest in the order of their apply.
func (n notice) stacks() []v1alpha1.ChangeStack {
	stacks := slices.DeleteFunc(slices.Clone(n.change.Status.Stacks), func(stack v1alpha1.ChangeStack) bool { return stack.Phase == v1alpha1.StackUnaffected })
	rank := func(stack v1alpha1.ChangeStack) int {
		switch {
		case failed(stack):
			return 0
		case stack.Plan != nil && stack.Plan.Destroy+stack.Plan.Forget > 0:
			return 1
		case !unchanged(stack):
			return 2
		}
		return 3
	}
	slices.SortStableFunc(stacks, func(a, b v1alpha1.ChangeStack) int { return cmp.Compare(rank(a), rank(b)) })
	return stacks
}

func (n notice) link() string {
	if n.WebURL == "" || n.change == nil {
		return ""
	}
	return n.WebURL + "/changes/" + n.Namespace + "/" + n.change.Name
}

// status is for an open pull request. Its words are all yuba's own.
func (n notice) status() forge.Status {
	status := forge.Status{Name: "yuba/" + n.Name, State: forge.Pending, URL: n.link()}
	switch {
	case n.Stage == held:
		status.Description = "Waiting for a maintainer to allow a plan of this commit"
	case n.Stage == planning:
		status.Description = "Planning"
	case n.change.Status.Phase == v1alpha1.ChangePlanned && !n.concerns():
		status.State, status.Description = forge.Success, "No stack is affected"
	case n.change.Status.Phase == v1alpha1.ChangePlanned:
		status.State, status.Description = forge.Success, n.change.Status.Summary
	case slices.ContainsFunc(n.change.Status.Stacks, func(stack v1alpha1.ChangeStack) bool { return stack.Phase == v1alpha1.StackDenied }):
		status.State, status.Description = forge.Failure, "A policy denies the plan"
	default:
		status.State, status.Description = forge.Failure, "The plan failed"
	}
	return status
}
