package pulls

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/forge"
)

// verdict is why the reviews did not count.
type verdict struct {
	Why string
	// Beyond are the folders of some stacks whose plans have what the reviewed ones lacked.
	Beyond []string `json:",omitempty"`
}

func (p *pass) noteMerge(ctx context.Context, pull forge.PullRequest, r *record) (err error) {
	if _, err := p.comments(ctx, pull.Number, r); err != nil {
		return err
	}
	if r.Reviews, err = p.reviews(ctx, pull, r); err == nil {
		r.Merged, r.URL = pull.Merged, pull.URL
	}
	return err
}

// serveMerged follows a merge until it is applied or rejected.
func (p *pass) serveMerged(ctx context.Context, number int64, r *record) error {
	// The Project may have skipped the merge's own commit for a later one.
	commits := []string{r.Merged, p.branch.Commit}
	if r.Since == 0 {
		r.Since = firstWith(p.history, commits...)
	}
	change, status := result(p.history, r.Since), p.project.Status
	done := change != nil && (change.Status.Phase == v1alpha1.ChangeSucceeded || change.Status.Phase == v1alpha1.ChangeRejected)
	var n notice
	switch {
	case !done && slices.Contains(commits, status.Revision) && meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReady):
		n, done = p.newNotice(status.Revision), true
		n.Stage = settled
	case change == nil:
		return nil
	default:
		if change.Spec.Revision == r.Merged && change.Annotations[v1alpha1.AnnotationMergedFrom] == "" && r.URL != "" {
			if err := p.Cluster.Link(ctx, change, r.URL); err != nil {
				return err
			}
		}
		if err := p.judge(ctx, change, r); err != nil {
			return err
		}
		n = p.newNotice(change.Spec.Revision).of(merged, change)
		if n.Merged = r.Merged; r.Judged == change.UID {
			n.Verdict = r.Verdict
		}
	}
	err := p.post(ctx, number, r, n)
	// A pull request may have been locked or deleted since, and would refuse for ever.
	if done && (err == nil || forge.Refused(err, http.StatusForbidden, http.StatusNotFound)) {
		delete(p.Memory.Pulls, number)
	}
	return err
}

// judge has the reviews count as approvals of a Change that stays within what each reviewer was shown.
func (p *pass) judge(ctx context.Context, change *v1alpha1.ProjectChange, r *record) error {
	settings := p.project.Spec.PullRequests
	if !settings.ReviewApproves || change.Status.Phase != v1alpha1.ChangeAwaitingApproval || r.Judged == change.UID {
		return nil
	}
	if why := obstacle(change, r.Merged); why != "" {
		r.Judged, r.Verdict = change.UID, verdict{Why: why}
		return nil
	}
	var users []string
	outcome := verdict{Why: "nobody else who may write approved the last head while its plan was shown"}
	for _, one := range r.Reviews {
		reviewed := p.preview(func(preview *v1alpha1.ProjectChange) bool { return preview.UID == one.Plan.Change })
		if reviewed == nil || reviewed.Status.Phase != v1alpha1.ChangePlanned {
			outcome = verdict{Why: "the plan that was reviewed had failed, or is gone"}
			continue
		}
		beyond, err := p.Cluster.Beyond(ctx, change, reviewed)
		if err != nil {
			return err
		}
		if len(beyond) > 0 {
			outcome = verdict{"this plan goes beyond the one that was reviewed", beyond[:min(len(beyond), 10)]}
			continue
		}
		users = append(users, strings.ToLower(settings.Forge)+":"+one.By.Login)
	}
	if len(users) > 0 {
		if err := p.Cluster.Approve(ctx, change, users); err != nil {
			return err
		}
		outcome = verdict{}
	}
	r.Judged, r.Verdict = change.UID, outcome
	return nil
}
