package client

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"
	"golang.org/x/time/rate"

	"github.com/yuba/yuba/internal/forge"
)

type gitLab struct {
	api           *gitlab.Client
	project, self string
}

func newGitLab(config Config, base transport) (forge.Forge, error) {
	api, err := gitlab.NewClient("", gitlab.WithBaseURL(config.URL+"/api/v4"), gitlab.WithHTTPClient(base.client()),
		gitlab.WithoutRetries(), gitlab.WithCustomLimiter(rate.NewLimiter(rate.Inf, 0)), gitlab.WithURLWarningLogger(slog.New(slog.DiscardHandler)))
	return &gitLab{api: api, project: config.Repository}, err
}

func gitLabPage[T any](items []T, response *gitlab.Response, err error) ([]T, int, error) {
	return items, int(value(response).NextPage), err
}

func gitLabUser(user *gitlab.BasicUser) forge.User {
	return forge.User{ID: value(user).ID, Login: value(user).Username}
}

func gitLabPull(request *gitlab.BasicMergeRequest) (forge.PullRequest, bool) {
	converted := forge.PullRequest{
		Number: request.IID, URL: request.WebURL, Title: request.Title, Author: gitLabUser(request.Author),
		Head: request.SHA, Into: request.TargetBranch, Fork: request.SourceProjectID != request.TargetProjectID,
		// One is locked while it is being merged.
		Open: request.State == "opened" || request.State == "locked", Updated: value(request.UpdatedAt),
	}
	if request.State == "merged" {
		// A fast-forward makes no commit of its own.
		converted.Merged = cmp.Or(request.MergeCommitSHA, request.SquashCommitSHA, request.SHA)
	}
	// A new one has no head until GitLab has prepared it.
	return converted, request.SHA != ""
}

func (g *gitLab) Branch(ctx context.Context, name string) (forge.Branch, error) {
	if name == "" {
		project, _, err := g.api.Projects.GetProject(g.project, nil, gitlab.WithContext(ctx))
		if err != nil {
			return forge.Branch{}, err
		}
		name = project.DefaultBranch
	}
	branch, _, err := g.api.Branches.GetBranch(g.project, name, gitlab.WithContext(ctx))
	return forge.Branch{Name: name, Commit: value(value(branch).Commit).ID}, err
}

func (g *gitLab) Open(ctx context.Context, branch string) ([]forge.PullRequest, error) {
	return oldestFirst(all(func(page int) ([]*gitlab.BasicMergeRequest, int, error) {
		options := &gitlab.ListProjectMergeRequestsOptions{State: new("opened"), TargetBranch: &branch, ListOptions: gitlab.ListOptions{Page: int64(page), PerPage: pageSize}}
		return gitLabPage(g.api.MergeRequests.ListProjectMergeRequests(g.project, options, gitlab.WithContext(ctx)))
	}, gitLabPull))
}

func (g *gitLab) Get(ctx context.Context, number int64) (forge.PullRequest, error) {
	request, _, err := g.api.MergeRequests.GetMergeRequest(g.project, number, nil, gitlab.WithContext(ctx))
	if err != nil {
		return forge.PullRequest{}, err
	}
	converted, _ := gitLabPull(&request.BasicMergeRequest)
	return converted, nil
}

func (g *gitLab) MayWrite(ctx context.Context, user forge.User) (bool, error) {
	member, _, err := g.api.ProjectMembers.GetInheritedProjectMember(g.project, user.ID, gitlab.WithContext(ctx))
	if forge.Refused(err, http.StatusNotFound) {
		return false, nil
	}
	return err == nil && member.State == "active" && member.AccessLevel >= gitlab.DeveloperPermissions, err
}

func (g *gitLab) comment(note *gitlab.Note) (forge.Comment, bool) {
	return comment(note.ID, forge.User{ID: note.Author.ID, Login: note.Author.Username}, g.self, note.Body, value(note.UpdatedAt)), !note.System
}

func (g *gitLab) Comments(ctx context.Context, number int64) ([]forge.Comment, error) {
	if g.self == "" {
		user, _, err := g.api.Users.CurrentUser(gitlab.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		g.self = user.Username
	}
	return all(func(page int) ([]*gitlab.Note, int, error) {
		options := &gitlab.ListMergeRequestNotesOptions{Sort: new("asc"), ListOptions: gitlab.ListOptions{Page: int64(page), PerPage: pageSize}}
		return gitLabPage(g.api.Notes.ListMergeRequestNotes(g.project, number, options, gitlab.WithContext(ctx)))
	}, g.comment)
}

// Approvals name no commit here. Each push makes a version of the diff, so an approval is of the last version before it.
func (g *gitLab) Approvals(ctx context.Context, number int64) ([]forge.Approval, error) {
	state, _, err := g.api.MergeRequestApprovals.GetConfiguration(g.project, number, gitlab.WithContext(ctx))
	if err != nil || len(state.ApprovedBy) == 0 {
		return nil, err
	}
	versions, err := all(func(page int) ([]*gitlab.MergeRequestDiffVersion, int, error) {
		options := &gitlab.GetMergeRequestDiffVersionsOptions{ListOptions: gitlab.ListOptions{Page: int64(page), PerPage: pageSize}}
		return gitLabPage(g.api.MergeRequests.GetMergeRequestDiffVersions(g.project, number, options, gitlab.WithContext(ctx)))
	}, func(version *gitlab.MergeRequestDiffVersion) (*gitlab.MergeRequestDiffVersion, bool) {
		return version, version.CreatedAt != nil
	})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(versions, func(a, b *gitlab.MergeRequestDiffVersion) int { return cmp.Compare(a.ID, b.ID) })
	var approvals []forge.Approval
	for _, approver := range state.ApprovedBy {
		approval := forge.Approval{By: gitLabUser(approver.User), At: value(approver.ApprovedAt)}
		for _, version := range versions {
			if version.CreatedAt.Before(approval.At) {
				approval.Commit = version.HeadCommitSHA
			}
		}
		approvals = append(approvals, approval)
	}
	return approvals, nil
}

func (g *gitLab) Post(ctx context.Context, number, id int64, text string) (_ forge.Comment, err error) {
	var note *gitlab.Note
	if id == 0 {
		note, _, err = g.api.Notes.CreateMergeRequestNote(g.project, number, &gitlab.CreateMergeRequestNoteOptions{Body: &text}, gitlab.WithContext(ctx))
	} else {
		note, _, err = g.api.Notes.UpdateMergeRequestNote(g.project, number, id, &gitlab.UpdateMergeRequestNoteOptions{Body: &text}, gitlab.WithContext(ctx))
	}
	if err != nil {
		return forge.Comment{}, err
	}
	converted, _ := g.comment(note)
	return converted, nil
}

func (g *gitLab) SetStatus(ctx context.Context, pull forge.PullRequest, status forge.Status) error {
	states := map[forge.State]gitlab.BuildStateValue{forge.Pending: gitlab.Pending, forge.Success: gitlab.Success, forge.Failure: gitlab.Failed}
	options := &gitlab.SetCommitStatusOptions{Name: &status.Name, State: states[status.State], Description: new(description(status)), TargetURL: optional(status.URL)}
	_, _, err := g.api.Commits.SetCommitStatus(g.project, pull.Head, options, gitlab.WithContext(ctx))
	if forge.Refused(err, http.StatusNotFound) {
		// With no ref, GitLab joins the commit's pipeline or finds its branch. A fork's head may have neither here.
		options.Ref = new(fmt.Sprintf("refs/merge-requests/%d/head", pull.Number))
		_, _, err = g.api.Commits.SetCommitStatus(g.project, pull.Head, options, gitlab.WithContext(ctx))
	}
	if status.State == forge.Pending && forge.Refused(err, http.StatusBadRequest) && strings.Contains(err.Error(), "Cannot transition status") {
		return nil // It is pending already.
	}
	return err
}
