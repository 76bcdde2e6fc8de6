// Package pulls keeps a Project's pull requests planned, and tells them the results.
//
// It acts on what the forge and the cluster hold now, never on events, so a pass can be repeated,
// skipped or cut short at any point.
package pulls

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/forge"
)

// Cluster is one Project's part of the cluster.
type Cluster interface {
	// Changes lists the Project's, as they are now.
	Changes(ctx context.Context) ([]v1alpha1.ProjectChange, error)
	// Create makes a Change the Project's. Delete takes one that is gone for deleted.
	Create(ctx context.Context, change *v1alpha1.ProjectChange) error
	Delete(ctx context.Context, change *v1alpha1.ProjectChange) error
	Text(ctx context.Context, name string) (*v1alpha1.PlanText, error)
	// Beyond gives the folders of the stacks in which later would do what reviewed did not show.
	Beyond(ctx context.Context, later, reviewed *v1alpha1.ProjectChange) ([]string, error)
	// Approve records the approvals of people on the forge.
	Approve(ctx context.Context, change *v1alpha1.ProjectChange, users []string) error
	// Link notes the address of the pull request that a Change was merged from.
	Link(ctx context.Context, change *v1alpha1.ProjectChange, address string) error
}

// Memory is what must outlast the controller. Losing it costs the reviews that would have counted, and the results of merges.
type Memory struct {
	// Of identifies the Project, repository and branch that the records are for.
	Of    string
	Pulls map[int64]*record
}

// NewMemory is empty.
func NewMemory(of string) *Memory { return &Memory{of, map[int64]*record{}} }

type record struct {
	// Head is the commit that the next three are about. Command is the newest comment that had it planned.
	Head    string
	Allowed bool    `json:",omitempty"`
	Command int64   `json:",omitempty"`
	Shown   []shown `json:",omitempty"`
	// Sifted says that all but the last of Shown were reviewed.
	Sifted bool `json:",omitempty"`

	// Comment is the id of the Project's comment, and Text the digest of what was last written there.
	Comment int64  `json:",omitempty"`
	Text    string `json:",omitempty"`
	// Posted and Status identify what the comment and the commit status tell of.
	Posted, Status string `json:",omitempty"`

	// Merged is the merge's commit, and Since the number of the branch's first Change that has it.
	Merged string `json:",omitempty"`
	Since  int64  `json:",omitempty"`
	// URL is the merged pull request's address.
	URL string `json:",omitempty"`
	// Reviews stood at the merge. Judged is the last Change that they were held against, and Verdict what came of it.
	Reviews []review  `json:",omitempty"`
	Judged  types.UID `json:",omitempty"`
	Verdict verdict   `json:",omitzero"`
}

// shown is a Change whose plan the comment has shown from some time on.
type shown struct {
	Change types.UID
	At     time.Time
}

// Tracker follows the pull requests of one Project. It keeps the forge's last answers.
type Tracker struct {
	Forge   forge.Forge
	Cluster Cluster
	Memory  *Memory
	// WebURL is the address of the web page, or "".
	WebURL string
	Now    func() time.Time

	branch forge.Branch
	open   map[int64]forge.PullRequest
	looks  map[int64]look
	// polledAt is how the branch's Changes stood at the last poll, and nil until one has worked.
	polledAt *[2]string
	// problems are those since the last poll, by pull request, or 0 for the poll itself. Each is tried again after the next.
	problems map[int64]error
}

// pass is one Sync.
type pass struct {
	*Tracker
	project *v1alpha1.Project
	name    string
	// previews are the Changes of pull requests. The branch's are in history, oldest first.
	previews, history []*v1alpha1.ProjectChange
	// wanted names the Change of each head that may be planned.
	wanted map[int64]string
	// polled says that the forge was asked in this pass, and writers is what it has said of users.
	polled  bool
	writers map[forge.User]bool
	// limited is the rate limit that this pass has run into, or nil.
	limited *forge.Limited
}

// Sync brings Changes, comments and statuses up to date. It asks the forge for news if poll is set, or the branch has some.
// A problem with one pull request holds up no other.
func (t *Tracker) Sync(ctx context.Context, project *v1alpha1.Project, poll bool) error {
	p := &pass{Tracker: t, project: project, name: Name(project), wanted: map[int64]string{}, writers: map[forge.User]bool{}}
	if err := p.listChanges(ctx); err != nil {
		return err
	}
	at := [2]string{applied(p.history)}
	if len(p.history) > 0 {
		at[1] = p.history[len(p.history)-1].Name
	}
	if poll || t.problems == nil || t.polledAt != nil && *t.polledAt != at {
		t.polledAt, t.problems, p.polled = &at, map[int64]error{}, true
		if t.problems[0] = p.poll(ctx); t.problems[0] != nil {
			t.polledAt = nil
		}
	}
	if t.polledAt == nil {
		return t.problems[0]
	}
	var problems []error
	for _, number := range slices.Sorted(maps.Keys(t.Memory.Pulls)) {
		if t.problems[number] == nil {
			t.problems[number] = p.serve(ctx, number)
			if limit, ok := errors.AsType[*forge.Limited](t.problems[number]); ok {
				p.limited = limit
			}
		}
		if err := t.problems[number]; err != nil {
			problems = append(problems, fmt.Errorf("pull request %d: %w", number, err))
		}
	}
	return errors.Join(append(problems, p.prune(ctx))...)
}

// Seen gives the branch, and the number of open pull requests into it, at the last poll.
func (t *Tracker) Seen() (forge.Branch, int) { return t.branch, len(t.open) }

// Name tells a Project's comment and commit status from those of others.
func Name(project *v1alpha1.Project) string {
	return cmp.Or(project.Spec.PullRequests.Name, project.Namespace+"/"+project.Name)
}

func (p *pass) listChanges(ctx context.Context) error {
	changes, err := p.Cluster.Changes(ctx)
	for i := range changes {
		if change := &changes[i]; change.Spec.PullRequest != nil {
			p.previews = append(p.previews, change)
		} else {
			p.history = append(p.history, change)
		}
	}
	slices.SortFunc(p.history, func(a, b *v1alpha1.ProjectChange) int { return cmp.Compare(ordinal(a), ordinal(b)) })
	return err
}

// poll reads the branch last, so that its commit has every merge that was seen.
func (p *pass) poll(ctx context.Context) (err error) {
	branch := strings.TrimPrefix(p.project.Spec.Source.Git.Ref, "refs/heads/")
	if branch == "HEAD" {
		branch = ""
	}
	if p.branch.Name == "" {
		if p.branch, err = p.Forge.Branch(ctx, branch); err != nil {
			return fmt.Errorf("finding the branch of source.git.ref: %w", err)
		}
	}
	open, err := p.Forge.Open(ctx, p.branch.Name)
	if err != nil {
		return err
	}
	p.open = map[int64]forge.PullRequest{}
	for _, pull := range open {
		if p.open[pull.Number] = pull; p.Memory.Pulls[pull.Number] == nil {
			p.Memory.Pulls[pull.Number] = &record{}
		}
	}
	for number, r := range p.Memory.Pulls {
		if _, listed := p.open[number]; !listed && r.Merged == "" {
			p.problems[number] = p.findUnlisted(ctx, number, r)
		}
	}
	maps.DeleteFunc(p.looks, func(number int64, _ look) bool { return !p.open[number].Open })
	p.branch, err = p.Forge.Branch(ctx, branch)
	return err
}

// findUnlisted asks what became of a pull request. A list that changes between its pages can miss an open one.
func (p *pass) findUnlisted(ctx context.Context, number int64, r *record) error {
	pull, err := p.Forge.Get(ctx, number)
	switch {
	case err != nil && !forge.Refused(err, http.StatusNotFound):
		return err
	case pull.Into == p.branch.Name && pull.Open:
		p.open[number] = pull
	case pull.Into == p.branch.Name && pull.Merged != "":
		return p.noteMerge(ctx, pull, r)
	default:
		delete(p.Memory.Pulls, number)
	}
	return nil
}

func (p *pass) serve(ctx context.Context, number int64) error {
	if r := p.Memory.Pulls[number]; r.Merged != "" {
		return p.serveMerged(ctx, number, r)
	}
	return p.serveOpen(ctx, p.open[number], p.Memory.Pulls[number])
}

// prune deletes the Changes that nothing needs. Those of a pull request with a problem stay until it is known.
func (p *pass) prune(ctx context.Context) (err error) {
	for _, change := range p.previews {
		number := change.Spec.PullRequest.Number
		r := p.Memory.Pulls[number]
		needed := r != nil && (p.wanted[number] == change.Name || p.wanted[number] == "" && p.problems[number] != nil ||
			slices.ContainsFunc(r.Shown, func(plan shown) bool { return plan.Change == change.UID }))
		if !needed && change.DeletionTimestamp == nil {
			err = errors.Join(err, p.Cluster.Delete(ctx, change))
		}
	}
	return err
}

func (p *pass) preview(matches func(*v1alpha1.ProjectChange) bool) *v1alpha1.ProjectChange {
	if i := slices.IndexFunc(p.previews, matches); i >= 0 {
		return p.previews[i]
	}
	return nil
}

func (p *pass) mayWrite(ctx context.Context, user forge.User) (bool, error) {
	if may, known := p.writers[user]; known {
		return may, nil
	}
	may, err := p.Forge.MayWrite(ctx, user)
	if err == nil {
		p.writers[user] = may
	}
	return may, err
}
