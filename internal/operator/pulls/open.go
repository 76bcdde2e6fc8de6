package pulls

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/forge"
	"github.com/yuba/yuba/internal/operator/decide"
)

// serveOpen has a pull request's head planned if it may be, and says how that stands.
func (p *pass) serveOpen(ctx context.Context, pull forge.PullRequest, r *record) error {
	if r.Head != pull.Head {
		r.Head, r.Allowed, r.Command, r.Shown = pull.Head, false, 0, nil
		delete(p.looks, pull.Number)
	}
	if last := p.looks[pull.Number]; p.polled && last.due(pull.Updated, p.Now()) {
		if err := p.checkAllowed(ctx, pull, r); err != nil {
			return err
		}
	}
	n := p.newNotice(pull.Head)
	if !r.Allowed {
		n.Stage, n.Fork = held, pull.Fork
		return p.tell(ctx, pull, r, n)
	}
	name := p.changeName(pull, r)
	p.wanted[pull.Number] = name
	change := p.preview(func(change *v1alpha1.ProjectChange) bool { return change.Name == name })
	if change == nil {
		if err := p.Cluster.Create(ctx, p.newChange(name, pull)); err != nil {
			return err
		}
	}
	if change != nil && change.DeletionTimestamp == nil && change.Status.Phase.Final() {
		return p.tell(ctx, pull, r, n.of(planned, change))
	}
	if len(r.Shown) > 0 {
		return nil // The head's last plan stays until the next is there.
	}
	n.Stage = planning
	return p.tell(ctx, pull, r, n)
}

// comments lists a pull request's, and finds the Project's. If that is not as it was left, nobody can tell what reviewers saw.
func (p *pass) comments(ctx context.Context, number int64, r *record) ([]forge.Comment, error) {
	comments, err := p.Forge.Comments(ctx, number)
	if own := ownComment(comments, p.name, r.Comment); err == nil && (own.ID != r.Comment || own.Digest != r.Text) {
		r.Comment, r.Text, r.Posted, r.Shown = own.ID, own.Digest, "", nil
	}
	return comments, err
}

// checkAllowed finds out whether the head may be planned.
func (p *pass) checkAllowed(ctx context.Context, pull forge.PullRequest, r *record) error {
	comments, err := p.comments(ctx, pull.Number, r)
	if err != nil {
		return err
	}
	for _, command := range commands(comments, pull.Head) {
		if command.ID <= r.Command {
			break
		}
		if may, err := p.mayWrite(ctx, command.Author); err != nil {
			return err
		} else if may {
			r.Allowed, r.Command = true, command.ID
		}
	}
	if !r.Allowed && !pull.Fork {
		if r.Allowed, err = p.mayWrite(ctx, pull.Author); err != nil {
			return err
		}
	}
	if p.looks == nil {
		p.looks = map[int64]look{}
	}
	p.looks[pull.Number] = p.looks[pull.Number].again(pull.Updated, p.Now())
	return nil
}

// changeName covers all that calls for a new plan, so that each is made once.
func (p *pass) changeName(pull forge.PullRequest, r *record) string {
	spec := p.project.Spec
	id := digest(p.project.UID, pull.Number, pull.Head, r.Command, applied(p.history), p.project.Annotations[v1alpha1.AnnotationRerun],
		spec.Source, spec.GitCredentials, spec.Template, spec.PullRequests)
	return decide.Shorten(fmt.Sprintf("%s-pr-%d", decide.Shorten(p.project.Name, 20), pull.Number), 30) + "-" + id[:8]
}

func digest(parts ...any) string {
	encoded, _ := json.Marshal(parts) // They are all plain data.
	return fmt.Sprintf("%.12x", sha256.Sum256(encoded))
}

func (p *pass) newChange(name string, pull forge.PullRequest) *v1alpha1.ProjectChange {
	return &v1alpha1.ProjectChange{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1alpha1.LabelPullRequest: fmt.Sprint(pull.Number)}},
		Spec: v1alpha1.ChangeSpec{Project: p.project.Name, Revision: pull.Head, PullRequest: &v1alpha1.ChangePullRequest{
			Number: pull.Number, Base: p.branch.Commit, URL: pull.URL, Title: fmt.Sprintf("%.250s", pull.Title), Author: pull.Author.Login,
		}},
	}
}

// tell sets the status after the comment, so that nothing can be merged on a plan that is not shown.
func (p *pass) tell(ctx context.Context, pull forge.PullRequest, r *record, n notice) error {
	if err := p.post(ctx, pull.Number, r, n); err != nil {
		return err
	}
	status := n.status()
	if id := digest(pull.Head, status); id != r.Status && (r.Allowed || !p.allowedElsewhere(pull.Head)) {
		if err := p.Forge.SetStatus(ctx, pull, status); err != nil {
			return err
		}
		r.Status = id
	}
	return p.forgetUnreviewed(ctx, pull, r)
}

// allowedElsewhere keeps a stranger from undoing a commit's status, by a pull request of the same commit from a fork.
func (p *pass) allowedElsewhere(commit string) bool {
	for _, r := range p.Memory.Pulls {
		if r.Allowed && r.Head == commit {
			return true
		}
	}
	return false
}

// post brings the comment up to date. It adds one only for a notice that is worth it.
func (p *pass) post(ctx context.Context, number int64, r *record, n notice) error {
	id := n.id()
	needed := func() bool { return id != r.Posted && (r.Comment != 0 || n.worthAComment()) }
	if !needed() {
		return nil
	} else if p.limited != nil {
		return p.limited // Reading for a write that must wait would only use up more.
	}
	// An earlier attempt may have worked without our hearing of it, and someone's edit must not go unnoticed.
	if _, err := p.comments(ctx, number, r); err != nil || !needed() {
		return err
	}
	text, err := n.text(func(name string) (*v1alpha1.PlanText, error) { return p.Cluster.Text(ctx, name) })
	if err != nil {
		return err
	}
	comment, err := p.Forge.Post(ctx, number, r.Comment, text)
	if err != nil {
		return err
	}
	r.Comment, r.Text, r.Posted = comment.ID, comment.Digest, id
	if n.Stage == planned && (len(r.Shown) == 0 || r.Shown[len(r.Shown)-1].Change != n.change.UID) {
		r.Shown, r.Sifted = append(r.Shown, shown{n.change.UID, comment.Updated}), false
	}
	return nil
}

// forgetUnreviewed keeps, of the plans that the comment no longer shows, those that someone approved.
func (p *pass) forgetUnreviewed(ctx context.Context, pull forge.PullRequest, r *record) error {
	if len(r.Shown) < 2 || r.Sifted {
		return nil
	}
	given, err := p.reviews(ctx, pull, r)
	if err != nil {
		return err
	}
	newest := r.Shown[len(r.Shown)-1]
	r.Shown, r.Sifted = slices.DeleteFunc(r.Shown, func(plan shown) bool {
		return plan.Change != newest.Change && !slices.ContainsFunc(given, func(one review) bool { return one.Plan.Change == plan.Change })
	}), true
	return nil
}

// reviews gives those that may count.
func (p *pass) reviews(ctx context.Context, pull forge.PullRequest, r *record) ([]review, error) {
	if !p.project.Spec.PullRequests.ReviewApproves || pull.Head != r.Head {
		return nil, nil
	}
	approvals, err := p.Forge.Approvals(ctx, pull.Number)
	if err != nil {
		return nil, err
	}
	var kept []review
	for _, one := range reviews(pull, approvals, r.Shown) {
		if may, err := p.mayWrite(ctx, one.By); err != nil {
			return nil, err
		} else if may {
			kept = append(kept, one)
		}
	}
	return kept, nil
}
