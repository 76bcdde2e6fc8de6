// Package forgetest gives tests a repository on each forge: on a real Gitea, and on stand-ins for
// GitHub and GitLab that follow their API documentation.
package forgetest

import (
	"testing"

	"github.com/yuba/yuba/internal/forge"
)

// The users. Bot, Author and Reviewer may write, Reader is a member who may only read, and Stranger is no member.
const (
	Bot      = "bot"
	Author   = "author"
	Reviewer = "reviewer"
	Reader   = "reader"
	Stranger = "stranger"
)

// Site is a repository whose default branch is main, and what people do there.
type Site interface {
	// Access gives the repository's place and Bot's token.
	Access() (forge.Location, string)
	// PageSize is the most items that a page of a list can have.
	PageSize() int
	// Open makes a pull request, from a branch of Author's or from the user's fork. Into is made if it is not main.
	Open(user string, fork bool, into string) (number int64, head string)
	Push(number int64) (head string)
	Say(user string, number int64, text string)
	// Review approves the head, or objects to it.
	Review(user string, number int64, approve bool)
	Merge(number int64) (commit string)
	Close(number int64)
	// Notes are the comments of one user.
	Notes(user string, number int64) []Note
	EditNote(id int64, text string)
	DeleteNote(id int64)
	// NextSecond parts two events on the forge's clock.
	NextSecond()
	// Status is a commit's latest status of that name, and empty without one.
	Status(commit, name string) forge.State
}

// Note is a comment.
type Note struct {
	ID   int64
	Text string
}

// Each runs tests on each forge. Every call of newSite makes another repository.
func Each(t *testing.T, tests func(t *testing.T, newSite func(*testing.T) Site)) {
	t.Run("GitHub", func(t *testing.T) { tests(t, func(t *testing.T) Site { return NewGitHub(t) }) })
	t.Run("GitLab", func(t *testing.T) { tests(t, func(t *testing.T) Site { return NewGitLab(t) }) })
	t.Run("Gitea", func(t *testing.T) {
		server := NewGitea(t, "")
		tests(t, func(t *testing.T) Site { return server.NewSite(t) })
	})
}
