// Package forge is what yuba needs of GitHub, GitLab and Gitea. Package client speaks their APIs.
package forge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// Kind is a forge's product.
type Kind string

// The forges.
const (
	GitHub Kind = "GitHub"
	GitLab Kind = "GitLab"
	Gitea  Kind = "Gitea"
)

// CommentLimit is the most bytes that a comment may have. It is GitHub's limit on characters, and the others take more.
const CommentLimit = 65536

// Forge is one repository on a forge. Lists are whole, or an error.
// A call that a rate limit holds back returns *Limited at once, and never waits.
type Forge interface {
	// Branch finds a branch, or with no name the default one.
	Branch(ctx context.Context, name string) (Branch, error)
	// Open lists the open pull requests into a branch, oldest first.
	Open(ctx context.Context, branch string) ([]PullRequest, error)
	// Get finds a pull request in any state.
	Get(ctx context.Context, number int64) (PullRequest, error)
	// MayWrite reports whether a user is known to have the right to push.
	MayWrite(ctx context.Context, user User) (bool, error)
	// Comments lists a pull request's comments, oldest first.
	Comments(ctx context.Context, number int64) ([]Comment, error)
	// Approvals lists the approving reviews that still stand, at most one for each user.
	Approvals(ctx context.Context, number int64) ([]Approval, error)
	// Post replaces the text of the comment with that id, or with 0 adds a comment.
	Post(ctx context.Context, number, id int64, text string) (Comment, error)
	// SetStatus gives a pull request's head a commit status. It may be repeated.
	SetStatus(ctx context.Context, pull PullRequest, status Status) error
}

// Branch is a branch and its newest commit.
type Branch struct{ Name, Commit string }

// User is an account on the forge.
type User struct {
	ID    int64
	Login string
}

// PullRequest is a pull request, or GitLab's merge request.
type PullRequest struct {
	Number     int64
	URL, Title string
	Author     User
	// Head is a commit, and Into the branch that it is to be merged into.
	Head, Into string
	// Fork says that the head's branch is in another repository, or in one that is gone.
	Fork bool
	Open bool
	// Merged is the commit that the merge left on Into, and empty without a merge.
	Merged  string
	Updated time.Time
}

// Comment is a comment on a pull request as a whole.
type Comment struct {
	ID     int64
	Author User
	// Own says that the token's account wrote it.
	Own bool
	// Start is the text's first StartLength bytes. Anyone can fill a pull request with long comments.
	Start string
	// Digest identifies the whole text.
	Digest string
	// Updated is by the forge's clock, like every time here.
	Updated time.Time
}

// StartLength is how much of a comment's text is kept.
const StartLength = 512

// Approval is an approving review.
type Approval struct {
	By User
	// Commit is the head that was approved. After a force push, GitHub may name the new head instead.
	Commit string
	// At is zero if the forge does not tell.
	At time.Time
}

// Status is a commit status.
type Status struct {
	Name             string
	State            State
	Description, URL string
}

// State is what a commit status says.
type State string

// The states.
const (
	Pending State = "pending"
	Success State = "success"
	Failure State = "failure"
)

// Limited says that a rate limit holds calls back.
type Limited struct{ Until time.Time }

func (l *Limited) Error() string {
	return "the forge's rate limit holds until " + l.Until.UTC().Format(time.RFC3339)
}

// Refusal is an answer other than success.
type Refusal struct {
	Method, Path string
	Code         int
	Message      string
}

func (r *Refusal) Error() string {
	return fmt.Sprintf("%s %s: the forge answered %d: %s", r.Method, r.Path, r.Code, r.Message)
}

// Refused reports whether err is a Refusal with one of the HTTP status codes.
func Refused(err error, codes ...int) bool {
	refusal, ok := errors.AsType[*Refusal](err)
	return ok && slices.Contains(codes, refusal.Code)
}
