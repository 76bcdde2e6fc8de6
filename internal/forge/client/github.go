package client

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"github.com/google/go-github/v93/github"

	"github.com/yuba/yuba/internal/forge"
)

type gitHub struct {
	api         *github.Client
	owner, name string
	app         *gitHubApp
	self        string
}

func newGitHub(config Config, base transport) (forge.Forge, error) {
	g := &gitHub{}
	g.owner, g.name, _ = strings.Cut(config.Repository, "/")
	if config.AppID != "" {
		var err error
		if g.app, err = newGitHubApp(config, base); err != nil {
			return nil, err
		}
		base.token = g.app.installationToken
	}
	var err error
	g.api, err = gitHubAPI(config.URL, base)
	return g, err
}

func gitHubAPI(site string, through transport) (*github.Client, error) {
	return github.NewClient(github.WithHTTPClient(through.client()), github.WithURLs(new(gitHubAPIAddress(site)), nil), github.WithDisableRateLimitCheck())
}

// gitHubAPIAddress knows that GitHub's own sites have the API on a host of its own, and Enterprise Server under a path.
func gitHubAPIAddress(site string) string {
	if address, err := url.Parse(strings.ToLower(site)); err == nil && (address.Host == "github.com" || strings.HasSuffix(address.Host, ".ghe.com")) {
		return "https://api." + address.Host + "/"
	}
	return site + "/api/v3/"
}

func gitHubPage[T any](items []T, response *github.Response, err error) ([]T, int, error) {
	return items, value(response).NextPage, err
}

func gitHubUser(user *github.User) forge.User {
	return forge.User{ID: user.GetID(), Login: user.GetLogin()}
}

func gitHubPull(pull *github.PullRequest) (forge.PullRequest, bool) {
	converted := forge.PullRequest{
		Number: int64(pull.GetNumber()), URL: pull.GetHTMLURL(), Title: pull.GetTitle(), Author: gitHubUser(pull.User),
		Head: pull.GetHead().GetSHA(), Into: pull.GetBase().GetRef(),
		Fork: pull.GetHead().GetRepo() == nil || pull.GetHead().GetRepo().GetID() != pull.GetBase().GetRepo().GetID(),
		Open: pull.GetState() == "open", Updated: pull.GetUpdatedAt().Time,
	}
	// Before the merge, this is the commit of a trial merge. API versions after 2022-11-28, the library's default, lack it.
	if pull.MergedAt != nil {
		converted.Merged = pull.GetMergeCommitSHA()
	}
	return converted, true
}

func (g *gitHub) Branch(ctx context.Context, name string) (forge.Branch, error) {
	if name == "" {
		repository, _, err := g.api.Repositories.Get(ctx, g.owner, g.name)
		if err != nil {
			return forge.Branch{}, err
		}
		name = repository.GetDefaultBranch()
	}
	ref, _, err := g.api.Git.GetRef(ctx, g.owner, g.name, "heads/"+name)
	return forge.Branch{Name: name, Commit: ref.GetObject().GetSHA()}, err
}

func (g *gitHub) Open(ctx context.Context, branch string) ([]forge.PullRequest, error) {
	return oldestFirst(all(func(page int) ([]*github.PullRequest, int, error) {
		options := &github.PullRequestListOptions{State: "open", Base: branch, ListOptions: github.ListOptions{Page: page, PerPage: pageSize}}
		return gitHubPage(g.api.PullRequests.List(ctx, g.owner, g.name, options))
	}, gitHubPull))
}

func (g *gitHub) Get(ctx context.Context, number int64) (forge.PullRequest, error) {
	pull, _, err := g.api.PullRequests.Get(ctx, g.owner, g.name, int(number))
	if err != nil {
		return forge.PullRequest{}, err
	}
	converted, _ := gitHubPull(pull)
	return converted, nil
}

func (g *gitHub) MayWrite(ctx context.Context, user forge.User) (bool, error) {
	level, _, err := g.api.Repositories.GetPermissionLevel(ctx, g.owner, g.name, url.PathEscape(user.Login))
	if forge.Refused(err, http.StatusNotFound) {
		return false, nil
	}
	// The maintain role reads as write here, and triage as read.
	return level.GetPermission() == "admin" || level.GetPermission() == "write", err
}

func (g *gitHub) findSelf(ctx context.Context) error {
	if g.app != nil {
		_, err := g.app.installationToken(ctx)
		g.self = g.app.login
		return err
	}
	if g.self != "" {
		return nil
	}
	user, _, err := g.api.Users.Get(ctx, "")
	g.self = user.GetLogin()
	return err
}

func (g *gitHub) comment(c *github.IssueComment) (forge.Comment, bool) {
	return comment(c.GetID(), gitHubUser(c.GetUser()), g.self, c.GetBody(), c.GetUpdatedAt().Time), true
}

func (g *gitHub) Comments(ctx context.Context, number int64) ([]forge.Comment, error) {
	if err := g.findSelf(ctx); err != nil {
		return nil, err
	}
	return all(func(page int) ([]*github.IssueComment, int, error) {
		options := &github.IssueListCommentsOptions{ListOptions: github.ListOptions{Page: page, PerPage: pageSize}}
		return gitHubPage(g.api.Issues.ListComments(ctx, g.owner, g.name, int(number), options))
	}, g.comment)
}

func (g *gitHub) Approvals(ctx context.Context, number int64) ([]forge.Approval, error) {
	return standing(all(func(page int) ([]*github.PullRequestReview, int, error) {
		return gitHubPage(g.api.PullRequests.ListReviews(ctx, g.owner, g.name, int(number), &github.ListOptions{Page: page, PerPage: pageSize}))
	}, func(r *github.PullRequestReview) (review, bool) {
		approval := forge.Approval{By: gitHubUser(r.User), Commit: r.GetCommitID(), At: r.GetSubmittedAt().Time}
		return review{approval, r.GetState() == "APPROVED"}, r.GetState() != "COMMENTED" && r.GetState() != "PENDING"
	}))
}

func (g *gitHub) Post(ctx context.Context, number, id int64, text string) (_ forge.Comment, err error) {
	var posted *github.IssueComment
	if id == 0 {
		posted, _, err = g.api.Issues.CreateComment(ctx, g.owner, g.name, int(number), github.IssueCommentRequest{Body: text})
	} else {
		posted, _, err = g.api.Issues.UpdateComment(ctx, g.owner, g.name, id, github.IssueCommentRequest{Body: text})
	}
	converted, _ := g.comment(posted)
	return converted, err
}

func (g *gitHub) SetStatus(ctx context.Context, pull forge.PullRequest, status forge.Status) error {
	_, _, err := g.api.Repositories.CreateStatus(ctx, g.owner, g.name, pull.Head, github.RepoStatus{
		Context: &status.Name, State: new(string(status.State)), Description: new(description(status)), TargetURL: optional(status.URL),
	})
	return err
}
