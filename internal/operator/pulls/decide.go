package pulls

import (
	"slices"
	"strings"
	"time"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/forge"
	"github.com/yuba/yuba/internal/operator/decide"
)

// planCommand is the comment with which someone who may write has a commit planned.
// It takes the whole id, since an author can make a second commit that starts like the first.
func planCommand(commit string) string { return "/yuba plan " + commit }

// commands gives the comments that ask for a plan of head, newest first. One that says more is talk about the command.
func commands(comments []forge.Comment, head string) []forge.Comment {
	var found []forge.Comment
	for _, comment := range slices.Backward(comments) {
		if len(comment.Start) < forge.StartLength && strings.EqualFold(strings.Join(strings.Fields(comment.Start), " "), planCommand(head)) {
			found = append(found, comment)
		}
	}
	return found
}

// marker starts a Project's comment, unseen.
func marker(name string) string { return "<!-- yuba " + name + " -->" }

// ownComment finds a Project's comment, by its id or its marker. Anyone can write the marker, so the author counts too.
func ownComment(comments []forge.Comment, name string, id int64) forge.Comment {
	for _, comment := range comments {
		if comment.Own && (comment.ID == id || strings.HasPrefix(comment.Start, marker(name))) {
			return comment
		}
	}
	return forge.Comment{}
}

// look is when a pull request's comments were last read.
type look struct {
	// updated is the forge's time for the pull request, and since is when that value was first seen.
	updated, since, at time.Time
}

// due spares the rate limit. A comment moves a pull request's time, but GitLab moves it only once a minute.
func (l look) due(updated, now time.Time) bool {
	return !updated.Equal(l.updated) || l.at.Sub(l.since) < 2*time.Minute || now.Sub(l.at) > 30*time.Minute
}

// again is the look that was just taken. A time that is old by anyone's clock needs no second one.
func (l look) again(updated, now time.Time) look {
	if l.at = now; !updated.Equal(l.updated) {
		l.updated, l.since = updated, now
		if now.Sub(updated) > 15*time.Minute {
			l.since = updated
		}
	}
	return l
}

// review is an approval, and the plan that the comment showed when it was given.
type review struct {
	By   forge.User
	Plan shown
}

// reviews keeps the approvals of a head that someone other than its author gave while a plan of it was shown.
func reviews(pull forge.PullRequest, approvals []forge.Approval, plans []shown) []review {
	var kept []review
	for _, approval := range approvals {
		if approval.By.ID == pull.Author.ID || approval.Commit != pull.Head {
			continue
		}
		// Times are in seconds, and nobody reads a new version within one.
		for i, plan := range slices.Backward(plans) {
			if plan.At.Before(approval.At) || i == 0 && plan.At.Equal(approval.At) {
				kept = append(kept, review{approval.By, plan})
				break
			}
		}
	}
	return kept
}

// obstacle says why no review can approve a Change of the branch, or "".
func obstacle(change *v1alpha1.ProjectChange, merged string) string {
	switch {
	case change.Spec.Revision != merged:
		return "the branch has moved on to a commit that was not reviewed here"
	case slices.ContainsFunc(change.Status.Stacks, func(stack v1alpha1.ChangeStack) bool { return stack.Plan != nil && stack.Plan.Warning != "" }):
		return "a plan carries a warning"
	}
	return ""
}

// ordinal is the number that ends the name of a branch's Change.
func ordinal(change *v1alpha1.ProjectChange) int64 { return decide.RunNumber(change.Name) }

// firstWith gives the number of the branch's first Change at one of the commits, or 0. Changes are oldest first.
func firstWith(changes []*v1alpha1.ProjectChange, commits ...string) int64 {
	for _, change := range changes {
		if slices.Contains(commits, change.Spec.Revision) {
			return ordinal(change)
		}
	}
	return 0
}

// result gives the Change that tells best what became of a merge which is in all Changes from the number since on, or nil.
func result(changes []*v1alpha1.ProjectChange, since int64) (best *v1alpha1.ProjectChange) {
	for _, change := range changes {
		switch phase := change.Status.Phase; {
		case since == 0 || ordinal(change) < since:
		case phase == v1alpha1.ChangeSucceeded || phase == v1alpha1.ChangeRejected:
			return change
		case phase == v1alpha1.ChangeAwaitingApproval || phase == v1alpha1.ChangeApplying || phase == v1alpha1.ChangeFailed:
			best = change
		}
	}
	return best
}

// applied stands for the state that the branch's Changes have left. When it changes, plans are out of date.
// One that fails again and again at a commit changes it once.
func applied(changes []*v1alpha1.ProjectChange) string {
	for _, change := range slices.Backward(changes) {
		switch change.Status.Phase {
		case v1alpha1.ChangeSucceeded:
			return string(change.UID)
		case v1alpha1.ChangeFailed:
			return change.Spec.Revision
		}
	}
	return ""
}
