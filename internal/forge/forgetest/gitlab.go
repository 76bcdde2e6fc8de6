package forgetest

import (
	"cmp"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/yuba/yuba/internal/forge"
)

type gitLab struct{ *StandIn }

// NewGitLab stands in for GitLab's REST API, with GitLab.com's limits. The project is in a group within a group.
func NewGitLab(t *testing.T) *StandIn {
	g := gitLab{&StandIn{}}
	const project = " /api/v4/projects/acme%2Fplatform%2Flive"
	const request = project + "/merge_requests/{number}"
	g.serve(t, forge.GitLab, "acme/platform/live", g.admit, map[string]func(*call) answer{
		"GET /api/v4/user": func(c *call) answer { return answer{http.StatusOK, gitLabUser(c.user)} },
		"GET" + project:    func(*call) answer { return answer{http.StatusOK, object{"id": 1, "default_branch": "main"}} },
		"GET" + project + "/repository/branches/main": func(*call) answer { return answer{http.StatusOK, object{"commit": object{"id": g.main}}} },
		"GET" + project + "/members/all/{id}":         g.member,
		"GET" + project + "/merge_requests":           g.list,
		"GET" + request:                               g.onPull(func(_ *call, p *pull) answer { return answer{http.StatusOK, g.pull(p)} }),
		"GET" + request + "/approvals":                g.onPull(g.approvals),
		"GET" + request + "/versions":                 g.onPull(g.versions),
		"GET" + request + "/notes":                    g.onPull(g.listNotes),
		"POST" + request + "/notes":                   g.onPull(g.writeNote),
		"PUT" + request + "/notes/{id}":               g.onPull(g.writeNote),
		"POST" + project + "/statuses/{sha}":          g.setStatus,
	})
	return g.StandIn
}

func (g gitLab) admit(c *call) *answer {
	if cmp.Or(c.Header.Get("Private-Token"), strings.TrimPrefix(c.Header.Get("Authorization"), "Bearer ")) != standInToken {
		return new(refuse(http.StatusUnauthorized, "401 Unauthorized"))
	}
	c.user = Bot
	if !g.spend(c, "", 2000, time.Minute) {
		g.counts.Limited++
		c.header.Set("Retry-After", fmt.Sprint(int(g.reset.Sub(g.now).Seconds())))
		return &answer{http.StatusTooManyRequests, "Retry later"}
	}
	// This limit gives no header.
	if c.Method == http.MethodPost && strings.HasSuffix(c.URL.Path, "/notes") && g.wrote(60, time.Minute) {
		g.counts.Limited++
		return &answer{http.StatusTooManyRequests, object{"message": object{"error": "This endpoint has been requested too many times. Try again later."}}}
	}
	g.countWrite(c)
	return nil
}

func gitLabUser(name string) object {
	return object{"id": slices.Index(users, name), "username": name, "state": "active"}
}

func (g gitLab) member(c *call) answer {
	for name, level := range map[string]int{Bot: 30, Author: 30, Reviewer: 40, Reader: 20} {
		if int64(slices.Index(users, name)) == c.number("id") {
			return answer{http.StatusOK, with(gitLabUser(name), object{"access_level": level})}
		}
	}
	return refuse(http.StatusNotFound, "404 Not found")
}

func (g gitLab) pull(p *pull) object {
	body := object{
		"id": 9000 + p.number, "iid": p.number, "state": "opened", "title": "A change", "author": gitLabUser(p.author), "updated_at": p.updated,
		"web_url": fmt.Sprintf("%s/acme/platform/live/-/merge_requests/%d", g.location.URL, p.number), "sha": p.head, "merge_commit_sha": nil,
		"source_branch": "work", "target_branch": p.into, "source_project_id": 1, "target_project_id": 1,
	}
	if p.fork {
		body["source_project_id"] = 2
	}
	if p.merged != "" {
		return with(body, object{"state": "merged", "merge_commit_sha": p.merged})
	} else if p.closed {
		body["state"] = "closed"
	}
	return body
}

func (g gitLab) paged(c *call, items []object) answer {
	page, next := c.page(items, 20)
	c.header.Set("X-Next-Page", next)
	return page
}

func (g gitLab) list(c *call) answer {
	state := cmp.Or(c.FormValue("state"), "all")
	if !slices.Contains([]string{"opened", "closed", "locked", "merged", "all"}, state) {
		return answer{http.StatusBadRequest, object{"error": "state does not have a valid value"}}
	}
	var items []object
	for _, p := range slices.Backward(g.pulls) {
		if item := g.pull(p); (state == "all" || state == item["state"]) && cmp.Or(c.FormValue("target_branch"), p.into) == p.into {
			items = append(items, item)
		}
	}
	return g.paged(c, items)
}

// approvals outlast a push, as they do unless a project says otherwise.
func (g gitLab) approvals(_ *call, p *pull) answer {
	items := []object{}
	for i, r := range p.reviews {
		if r.approves && !slices.ContainsFunc(p.reviews[i+1:], func(later review) bool { return later.user == r.user }) {
			items = append(items, object{"user": gitLabUser(r.user), "approved_at": r.at})
		}
	}
	return answer{http.StatusOK, object{"approved_by": items}}
}

func (g gitLab) versions(c *call, p *pull) answer {
	var items []object
	for i, version := range slices.Backward(p.pushes) {
		items = append(items, object{"id": i + 1, "head_commit_sha": version.head, "created_at": version.at, "state": "collected"})
	}
	return g.paged(c, items)
}

func gitLabNote(n *note) object {
	return object{"id": n.id, "body": n.text, "author": gitLabUser(n.author), "system": n.system, "updated_at": n.updated}
}

func (g gitLab) listNotes(c *call, p *pull) answer {
	var items []object
	for _, n := range g.notes {
		if n.number == p.number {
			items = append(items, gitLabNote(n))
		}
	}
	if c.FormValue("sort") != "asc" {
		slices.Reverse(items)
	}
	return g.paged(c, items)
}

func (g gitLab) writeNote(c *call, p *pull) answer {
	text, n := c.fields()["body"], g.note(c.number("id"))
	switch {
	case text == "" || utf8.RuneCountInString(text) > 1_000_000:
		return refuse(http.StatusBadRequest, "400 Bad request - Note is blank or too long")
	case c.Method == http.MethodPost:
		return answer{http.StatusCreated, gitLabNote(g.addNote(c.user, p, text))}
	case n == nil || n.number != p.number:
		return refuse(http.StatusNotFound, "404 Not found")
	case n.author != c.user:
		return refuse(http.StatusForbidden, "403 Forbidden")
	}
	n.text, n.updated = text, g.now
	return answer{http.StatusOK, gitLabNote(n)}
}

func (g gitLab) setStatus(c *call) answer {
	fields, commit := c.fields(), c.PathValue("sha")
	key := [2]string{commit, cmp.Or(fields["name"], fields["context"], "default")}
	state := map[string]forge.State{"pending": forge.Pending, "success": forge.Success, "failed": forge.Failure}[fields["state"]]
	onNoBranch := slices.ContainsFunc(g.pulls, func(p *pull) bool { return p.fork && p.head == commit })
	switch {
	case state == "":
		return answer{http.StatusBadRequest, object{"error": "state does not have a valid value"}}
	case !g.commits[commit]:
		return refuse(http.StatusNotFound, "404 Commit Not Found")
	case onNoBranch && fields["ref"] == "" && g.statuses[key] == "":
		return refuse(http.StatusNotFound, "404 References for commit Not Found")
	case utf8.RuneCountInString(fields["description"]) > 255:
		return refuse(http.StatusBadRequest, "description is too long (maximum is 255 characters)")
	case state == forge.Pending && g.statuses[key] == forge.Pending:
		return refuse(http.StatusBadRequest, `Cannot transition status via :enqueue from :pending (Reason(s): Status cannot transition via "enqueue")`)
	}
	g.statuses[key] = state
	return answer{http.StatusCreated, object{"status": fields["state"]}}
}
