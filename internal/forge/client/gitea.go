package client

import (
	"context"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/yuba/yuba/internal/forge"
)

type giteaForge struct {
	client            *gitea.Client
	owner, name, self string
}

func newGitea(config Config, base transport) forge.Forge {
	g := &giteaForge{}
	g.owner, g.name, _ = strings.Cut(config.Repository, "/")
	// Only asking for the server's version can fail, and these options skip that.
	g.client, _ = gitea.NewClient(config.URL, gitea.SetHTTPClient(base.client()), gitea.SetGiteaVersion(""))
	return g
}

func (g *giteaForge) api(ctx context.Context) *gitea.Client {
	g.client.SetContext(ctx)
	return g.client
}

// giteaPages counts, because only some of Gitea's lists link to their next page, and a server sets its own page size.
func giteaPages[T any](list func(gitea.ListOptions) ([]T, *gitea.Response, error)) func(int) ([]T, int, error) {
	seen := 0
	return func(page int) ([]T, int, error) {
		items, response, err := list(gitea.ListOptions{Page: page, PageSize: 50})
		if seen += len(items); err != nil || len(items) == 0 {
			return nil, 0, err
		}
		if total, err := strconv.Atoi(response.Header.Get("X-Total-Count")); err == nil && seen >= total {
			return items, 0, nil
		}
		return items, page + 1, nil
	}
}

func giteaUser(user *gitea.User) forge.User {
	return forge.User{ID: value(user).ID, Login: value(user).UserName}
}

func giteaPull(pull *gitea.PullRequest) forge.PullRequest {
	head, base := value(pull.Head), value(pull.Base)
	converted := forge.PullRequest{
		Number: pull.Index, URL: pull.HTMLURL, Title: pull.Title, Author: giteaUser(pull.Poster),
		Head: head.Sha, Into: base.Ref, Fork: head.RepoID != base.RepoID,
		Open: pull.State == gitea.StateOpen, Updated: value(pull.Updated),
	}
	if pull.HasMerged {
		converted.Merged = value(pull.MergedCommitID)
	}
	return converted
}

func (g *giteaForge) Branch(ctx context.Context, name string) (forge.Branch, error) {
	if name == "" {
		repository, _, err := g.api(ctx).GetRepo(g.owner, g.name)
		if err != nil {
			return forge.Branch{}, err
		}
		name = repository.DefaultBranch
	}
	branch, _, err := g.api(ctx).GetRepoBranch(g.owner, g.name, name)
	return forge.Branch{Name: name, Commit: value(value(branch).Commit).ID}, err
}

func (g *giteaForge) Open(ctx context.Context, branch string) ([]forge.PullRequest, error) {
	return oldestFirst(all(giteaPages(func(page gitea.ListOptions) ([]*gitea.PullRequest, *gitea.Response, error) {
		return g.api(ctx).ListRepoPullRequests(g.owner, g.name, gitea.ListPullRequestsOptions{State: gitea.StateOpen, ListOptions: page})
	}), func(pull *gitea.PullRequest) (forge.PullRequest, bool) {
		converted := giteaPull(pull)
		return converted, converted.Into == branch && converted.Head != ""
	}))
}

func (g *giteaForge) Get(ctx context.Context, number int64) (forge.PullRequest, error) {
	pull, _, err := g.api(ctx).GetPullRequest(g.owner, g.name, number)
	if err != nil {
		return forge.PullRequest{}, err
	}
	return giteaPull(pull), nil
}

// MayWrite has no one call to ask. The one for a collaborator's permission is for admins only, and
// overlooks teams. The assignees are all who may write, but also teams that only read.
func (g *giteaForge) MayWrite(ctx context.Context, user forge.User) (bool, error) {
	api := g.api(ctx)
	assignees, _, err := api.GetAssignees(g.owner, g.name)
	if err != nil || !slices.ContainsFunc(assignees, func(assignee *gitea.User) bool { return giteaUser(assignee) == user }) {
		return false, err
	}
	teams, _, err := api.GetRepoTeams(g.owner, g.name)
	if err != nil && !forge.Refused(err, http.StatusMethodNotAllowed) { // A person's repository has none.
		return false, err
	}
	if !slices.ContainsFunc(teams, func(team *gitea.Team) bool { return !teamWrites(team) }) {
		return true, nil
	}
	for _, team := range teams {
		if !teamWrites(team) {
			continue
		}
		if _, _, err := api.GetTeamMember(team.ID, user.Login); !forge.Refused(err, http.StatusNotFound, http.StatusForbidden) {
			return err == nil, err
		}
	}
	result, _, err := api.CollaboratorPermission(g.owner, g.name, user.Login)
	if forge.Refused(err, http.StatusNotFound, http.StatusForbidden) {
		return false, nil
	}
	return writes(string(value(result).Permission)), err
}

func writes(mode string) bool { return mode == "write" || mode == "admin" || mode == "owner" }

func teamWrites(team *gitea.Team) bool {
	return team.Permission == gitea.AccessModeOwner || team.Permission == gitea.AccessModeAdmin || writes(team.UnitsMap["repo.code"])
}

func (g *giteaForge) comment(c *gitea.Comment) forge.Comment {
	return comment(c.ID, giteaUser(c.Poster), g.self, c.Body, c.Updated)
}

func (g *giteaForge) Comments(ctx context.Context, number int64) ([]forge.Comment, error) {
	if g.self == "" {
		user, _, err := g.api(ctx).GetMyUserInfo()
		if err != nil {
			return nil, err
		}
		g.self = user.UserName
	}
	return all(giteaPages(func(page gitea.ListOptions) ([]*gitea.Comment, *gitea.Response, error) {
		return g.api(ctx).ListIssueComments(g.owner, g.name, number, gitea.ListIssueCommentOptions{ListOptions: page})
	}), func(c *gitea.Comment) (forge.Comment, bool) {
		// One that was imported from another forge is in the importer's name.
		return g.comment(c), c.OriginalAuthor == ""
	})
}

func (g *giteaForge) Approvals(ctx context.Context, number int64) ([]forge.Approval, error) {
	return standing(all(giteaPages(func(page gitea.ListOptions) ([]*gitea.PullReview, *gitea.Response, error) {
		return g.api(ctx).ListPullReviews(g.owner, g.name, number, gitea.ListPullReviewsOptions{ListOptions: page})
	}), func(r *gitea.PullReview) (review, bool) {
		approval := forge.Approval{By: giteaUser(r.Reviewer), Commit: r.CommitID, At: r.Submitted}
		return review{approval, r.State == gitea.ReviewStateApproved && !r.Dismissed}, r.State == gitea.ReviewStateApproved || r.State == gitea.ReviewStateRequestChanges
	}))
}

func (g *giteaForge) Post(ctx context.Context, number, id int64, text string) (_ forge.Comment, err error) {
	var posted *gitea.Comment
	if id == 0 {
		posted, _, err = g.api(ctx).CreateIssueComment(g.owner, g.name, number, gitea.CreateIssueCommentOption{Body: text})
	} else {
		posted, _, err = g.api(ctx).EditIssueComment(g.owner, g.name, id, gitea.EditIssueCommentOption{Body: text})
	}
	if err != nil {
		return forge.Comment{}, err
	}
	return g.comment(posted), nil
}

func (g *giteaForge) SetStatus(ctx context.Context, pull forge.PullRequest, status forge.Status) error {
	_, _, err := g.api(ctx).CreateStatus(g.owner, g.name, pull.Head, gitea.CreateStatusOption{
		Context: status.Name, State: gitea.StatusState(status.State), Description: description(status), TargetURL: status.URL,
	})
	return err
}
