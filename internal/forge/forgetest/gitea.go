package forgetest

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"testing"
	"time"

	"github.com/yuba/yuba/internal/forge"
	"github.com/yuba/yuba/internal/testenv"
)

type object = map[string]any

const giteaPageSize = 3

// Gitea is a real server with the users, and the organisation acme. Its members have their rights through teams.
type Gitea struct {
	testenv.Gitea
	token string
}

// NewGitea starts a server on host, or with "" on loopback.
func NewGitea(t *testing.T, host string) Gitea {
	g := Gitea{Gitea: testenv.NewGitea(t, host, fmt.Sprintf("[api]\nMAX_RESPONSE_ITEMS = %d", giteaPageSize))}
	// These are the scopes that the manual asks for.
	g.token = g.AddUser(t, Bot, "write:repository", "write:issue", "read:user", "read:organization")
	for _, user := range []string{Author, Reviewer, Reader, Stranger} {
		g.AddUser(t, user)
	}
	g.Call(t, "root", "POST /orgs", object{"username": "acme"}, nil)
	for mode, members := range map[string][]string{"write": {Bot, Author, Reviewer}, "read": {Reader}} {
		var team struct{ ID int64 }
		units := object{"repo.code": mode, "repo.pulls": mode, "repo.issues": mode}
		g.Call(t, "root", "POST /orgs/acme/teams", object{"name": mode, "includes_all_repositories": true, "units_map": units}, &team)
		for _, member := range members {
			g.Call(t, "root", fmt.Sprintf("PUT /teams/%d/members/%s", team.ID, member), nil, nil)
		}
	}
	return g
}

// GiteaSite is a repository of acme.
type GiteaSite struct {
	Gitea
	t    *testing.T
	name string
}

// NewSite makes a repository.
func (g Gitea) NewSite(t *testing.T) *GiteaSite {
	s := &GiteaSite{g, t, "live-" + rand.Text()[:6]}
	g.Call(t, "root", "POST /orgs/acme/repos", object{"name": s.name, "auto_init": true, "default_branch": "main"}, nil)
	return s
}

// Do calls the API below the repository's path.
func (s *GiteaSite) Do(user, method, path string, body, answer any) {
	s.t.Helper()
	s.Call(s.t, user, method+" /repos/acme/"+s.name+path, body, answer)
}

// eventually is for what Gitea does in the background.
func (s *GiteaSite) eventually(try func() error) {
	s.t.Helper()
	for start := time.Now(); ; time.Sleep(100 * time.Millisecond) {
		if err := try(); err == nil {
			return
		} else if time.Since(start) > 4*time.Minute {
			s.t.Fatal(err)
		}
	}
}

func (s *GiteaSite) Access() (forge.Location, string) {
	return forge.Location{Kind: forge.Gitea, URL: s.URL, Repository: "acme/" + s.name}, s.token
}

func (s *GiteaSite) PageSize() int { return giteaPageSize }

func (s *GiteaSite) commit(repository, branch, newBranch string) string {
	var made struct{ Commit struct{ SHA string } }
	file := object{"branch": branch, "new_branch": newBranch, "content": base64.StdEncoding.EncodeToString([]byte("text"))}
	s.Call(s.t, "root", "POST /repos/"+repository+"/contents/"+rand.Text(), file, &made)
	return made.Commit.SHA
}

func (s *GiteaSite) Open(user string, fork bool, into string) (int64, string) {
	owner, branch := "acme", "work/"+rand.Text()
	if into != "main" {
		s.Do("root", "POST", "/branches", object{"new_branch_name": into}, nil)
	}
	if fork {
		owner = user
		s.Do(user, "POST", "/forks", object{}, nil)
	}
	head := s.commit(owner+"/"+s.name, "main", branch)
	if fork {
		branch = user + ":" + branch
	}
	return s.OpenFrom(user, branch, into), head
}

// OpenFrom makes a pull request of a branch that exists. A fork's is USER:BRANCH.
func (s *GiteaSite) OpenFrom(user, branch, into string) int64 {
	var pull struct{ Number int64 }
	s.eventually(func() error {
		return s.Try(user, "POST /repos/acme/"+s.name+"/pulls", object{"title": "A change", "head": branch, "base": into}, &pull)
	})
	return pull.Number
}

type giteaPull struct {
	Head struct {
		Ref  string
		Repo struct {
			FullName string `json:"full_name"`
		}
	}
	Merged string `json:"merge_commit_sha"`
}

func (s *GiteaSite) pull(number int64) (pull giteaPull) {
	s.Do("root", "GET", fmt.Sprint("/pulls/", number), nil, &pull)
	return pull
}

func (s *GiteaSite) Push(number int64) string {
	from := s.pull(number).Head
	head := s.commit(from.Repo.FullName, from.Ref, "")
	s.AwaitHead(number, head)
	return head
}

// AwaitHead waits until Gitea has taken a push into the pull request, and so into this repository.
func (s *GiteaSite) AwaitHead(number int64, head string) {
	s.eventually(func() error {
		var refs []struct{ Object struct{ SHA string } }
		if s.Do("root", "GET", fmt.Sprintf("/git/refs/pull/%d/", number), nil, &refs); refs[0].Object.SHA != head {
			return fmt.Errorf("pull request %d has not moved to %s", number, head)
		}
		return nil
	})
}

func (s *GiteaSite) Say(user string, number int64, text string) {
	s.Do(user, "POST", fmt.Sprintf("/issues/%d/comments", number), object{"body": text}, nil)
}

func (s *GiteaSite) Review(user string, number int64, approve bool) {
	event := map[bool]string{true: "APPROVED", false: "REQUEST_CHANGES"}[approve]
	s.Do(user, "POST", fmt.Sprintf("/pulls/%d/reviews", number), object{"event": event, "body": "Read."}, nil)
}

func (s *GiteaSite) Merge(number int64) string {
	s.eventually(func() error {
		return s.Try("root", fmt.Sprintf("POST /repos/acme/%s/pulls/%d/merge", s.name, number), object{"Do": "merge", "delete_branch_after_merge": true}, nil)
	})
	return s.pull(number).Merged
}

func (s *GiteaSite) Close(number int64) {
	s.Do("root", "PATCH", fmt.Sprint("/pulls/", number), object{"state": "closed"}, nil)
}

func (s *GiteaSite) Notes(user string, number int64) (notes []Note) {
	var comments []struct {
		ID   int64
		Body string
		User struct{ Login string }
	}
	s.Do("root", "GET", fmt.Sprintf("/issues/%d/comments", number), nil, &comments)
	for _, comment := range comments {
		if comment.User.Login == user {
			notes = append(notes, Note{comment.ID, comment.Body})
		}
	}
	return notes
}

func (s *GiteaSite) EditNote(id int64, text string) {
	s.Do("root", "PATCH", fmt.Sprint("/issues/comments/", id), object{"body": text}, nil)
}

func (s *GiteaSite) NextSecond() {
	time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(time.Second)))
}

// Rendered is the HTML that Gitea makes of a comment's text.
func (s *GiteaSite) Rendered(text string) string {
	s.t.Helper()
	body, _ := json.Marshal(object{"Mode": "comment", "Context": "acme/" + s.name, "Text": text}) // Any text can be.
	request, err := http.NewRequest(http.MethodPost, s.URL+"/api/v1/markdown", bytes.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	request.SetBasicAuth("root", testenv.GiteaPassword)
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		s.t.Fatalf("%v, %s: %s", err, response.Status, page)
	}
	return string(page)
}

// Mentioned reports whether Gitea has found a mention of the user in any pull request.
func (s *GiteaSite) Mentioned(user string) bool {
	var found []struct{}
	s.Do("root", "GET", "/issues?state=all&mentioned_by="+user, nil, &found)
	return len(found) > 0
}

func (s *GiteaSite) DeleteNote(id int64) {
	s.Do("root", "DELETE", fmt.Sprint("/issues/comments/", id), nil, nil)
}

func (s *GiteaSite) Status(commit, name string) forge.State {
	var combined struct {
		Statuses []struct{ Context, Status string }
	}
	s.Do("root", "GET", "/commits/"+commit+"/status", nil, &combined)
	for _, status := range combined.Statuses {
		if status.Context == name {
			return forge.State(status.Status)
		}
	}
	return ""
}
