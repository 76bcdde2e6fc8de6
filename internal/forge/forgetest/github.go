package forgetest

import (
	"cmp"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/golang-jwt/jwt/v5"

	"github.com/yuba/yuba/internal/forge"
)

// AppID is that of a GitHub App which is installed on the repository.
const AppID = "4242"

// AppLogin is the name under which the App comments.
const AppLogin = "yuba-plans[bot]"

var appKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, _ := rsa.GenerateKey(rand.Reader, 2048) // It fails only for a size that is too small.
	return key
})

// AppKey is the App's private key, as GitHub gives it out.
func AppKey() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(appKey())}))
}

type gitHub struct {
	*StandIn
	// expiries are those of the App's installation tokens.
	expiries map[string]time.Time
}

// NewGitHub stands in for GitHub's REST API, under Enterprise Server's path and with github.com's limits.
func NewGitHub(t *testing.T) *StandIn {
	g := gitHub{&StandIn{}, map[string]time.Time{}}
	const repo = " /api/v3/repos/acme/live"
	g.serve(t, forge.GitHub, "acme/live", g.admit, map[string]func(*call) answer{
		"GET /api/v3/user": g.self,
		"POST /api/v3/app/installations/7/access_tokens":  g.newToken,
		"GET" + repo + "/installation":                    func(*call) answer { return answer{http.StatusOK, object{"id": 7, "app_slug": "yuba-plans"}} },
		"GET" + repo:                                      func(*call) answer { return answer{http.StatusOK, object{"id": 1, "default_branch": "main"}} },
		"GET" + repo + "/git/ref/heads/main":              func(*call) answer { return answer{http.StatusOK, object{"object": object{"sha": g.main}}} },
		"GET" + repo + "/pulls":                           g.list,
		"GET" + repo + "/pulls/{number}":                  g.onPull(g.get),
		"GET" + repo + "/pulls/{number}/reviews":          g.onPull(g.reviews),
		"GET" + repo + "/collaborators/{user}/permission": g.permission,
		"GET" + repo + "/issues/{number}/comments":        g.onPull(g.comments),
		"POST" + repo + "/issues/{number}/comments":       g.onPull(g.addComment),
		"PATCH" + repo + "/issues/comments/{id}":          g.editComment,
		"POST" + repo + "/statuses/{sha}":                 g.setStatus,
	})
	return g.StandIn
}

func (g gitHub) admit(c *call) *answer {
	token, _ := strings.CutPrefix(c.Header.Get("Authorization"), "Bearer ")
	switch {
	case c.UserAgent() == "":
		return new(refuse(http.StatusForbidden, "Request forbidden by administrative rules. Please make sure your request has a User-Agent header"))
	case strings.HasSuffix(c.URL.Path, "/installation") || strings.HasPrefix(c.URL.Path, "/api/v3/app/"):
		return g.admitApp(token)
	case token == standInToken:
		c.user = Bot
	case g.now.Before(g.expiries[token]):
		c.user = AppLogin
	default:
		return new(refuse(http.StatusUnauthorized, "Bad credentials"))
	}
	if !g.spend(c, "X-", 5000, time.Hour) {
		g.counts.Limited++
		return new(refuse(http.StatusForbidden, "API rate limit exceeded for user ID 1."))
	}
	if c.Method != http.MethodGet && (g.wrote(80, time.Minute) || g.wrote(500, time.Hour)) {
		g.counts.Limited++
		return new(refuse(http.StatusForbidden, "You have exceeded a secondary rate limit."))
	}
	g.countWrite(c)
	return nil
}

func (g gitHub) admitApp(token string) *answer {
	var claims jwt.RegisteredClaims
	_, err := jwt.ParseWithClaims(token, &claims, func(*jwt.Token) (any, error) { return &appKey().PublicKey, nil },
		jwt.WithValidMethods([]string{"RS256"}), jwt.WithIssuer(AppID), jwt.WithIssuedAt(), jwt.WithExpirationRequired(), jwt.WithTimeFunc(func() time.Time { return g.now }))
	if err != nil || claims.IssuedAt == nil || claims.ExpiresAt.After(g.now.Add(10*time.Minute)) {
		return new(refuse(http.StatusUnauthorized, "A JSON web token could not be decoded"))
	}
	return nil
}

func (g gitHub) newToken(c *call) answer {
	var wanted struct{ Repositories []string }
	if json.NewDecoder(c.Body).Decode(&wanted) != nil || slices.ContainsFunc(wanted.Repositories, func(name string) bool { return name != "live" }) {
		return refuse(http.StatusUnprocessableEntity, "There is at least one repository that does not exist or is not accessible to the parent installation.")
	}
	token := "ghs_" + rand.Text()
	g.expiries[token] = g.now.Add(time.Hour)
	return answer{http.StatusCreated, object{"token": token, "expires_at": g.expiries[token]}}
}

func gitHubUser(login string) object { return object{"id": slices.Index(users, login), "login": login} }

func (g gitHub) self(c *call) answer {
	if c.user == AppLogin {
		return refuse(http.StatusForbidden, "Resource not accessible by integration")
	}
	return answer{http.StatusOK, gitHubUser(c.user)}
}

func (g gitHub) pull(p *pull) object {
	from, state := 1, "open"
	if p.fork {
		from = 2
	}
	if p.closed {
		state = "closed"
	}
	body := object{
		"number": p.number, "state": state, "title": "A change", "user": gitHubUser(p.author), "updated_at": p.updated,
		"html_url": fmt.Sprintf("%s/acme/live/pull/%d", g.location.URL, p.number), "merged_at": nil, "merge_commit_sha": strings.Repeat("f", 40),
		"head": object{"sha": p.head, "ref": "work", "repo": object{"id": from}}, "base": object{"ref": p.into, "repo": object{"id": 1}},
	}
	if p.merged != "" {
		return with(body, object{"merged_at": p.updated, "merge_commit_sha": p.merged})
	}
	return body
}

func (g gitHub) get(c *call, p *pull) answer {
	body := g.pull(p)
	if c.Header.Get("X-GitHub-Api-Version") >= "2026-03-10" {
		delete(body, "merge_commit_sha")
	}
	return answer{http.StatusOK, body}
}

func (g gitHub) paged(c *call, items []object) answer {
	page, _ := c.page(items, 30)
	return page
}

func (g gitHub) list(c *call) answer {
	var items []object
	for _, p := range slices.Backward(g.pulls) {
		state := cmp.Or(c.FormValue("state"), "open")
		if item := g.pull(p); (state == "all" || state == item["state"]) && cmp.Or(c.FormValue("base"), p.into) == p.into {
			items = append(items, item)
		}
	}
	return g.paged(c, items)
}

func (g gitHub) reviews(c *call, p *pull) answer {
	var items []object
	for _, r := range p.reviews {
		state := map[bool]string{true: "APPROVED", false: "CHANGES_REQUESTED"}[r.approves]
		items = append(items, object{"user": gitHubUser(r.user), "state": state, "commit_id": r.commit, "submitted_at": r.at})
	}
	return g.paged(c, items)
}

func (g gitHub) permission(c *call) answer {
	level := map[string]string{Bot: "write", Author: "write", Reviewer: "admin", Reader: "read", Stranger: "none"}[c.PathValue("user")]
	if level == "" {
		return refuse(http.StatusNotFound, c.PathValue("user")+" is not a user")
	}
	return answer{http.StatusOK, object{"permission": level}}
}

func gitHubComment(n *note) object {
	return object{"id": n.id, "body": n.text, "user": gitHubUser(n.author), "updated_at": n.updated}
}

func (g gitHub) comments(c *call, p *pull) answer {
	var items []object
	for _, n := range g.notes {
		if n.number == p.number && !n.system {
			items = append(items, gitHubComment(n))
		}
	}
	return g.paged(c, items)
}

func invalid(message string) answer {
	return answer{http.StatusUnprocessableEntity, object{"message": "Validation Failed", "errors": []object{{"code": "custom", "message": message}}}}
}

func withBody(c *call, store func(text string) answer) answer {
	switch text := c.fields()["body"]; {
	case text == "":
		return invalid("Body cannot be blank")
	case utf8.RuneCountInString(text) > 65536:
		return invalid("Body is too long (maximum is 65536 characters)")
	default:
		return store(text)
	}
}

func (g gitHub) addComment(c *call, p *pull) answer {
	return withBody(c, func(text string) answer { return answer{http.StatusCreated, gitHubComment(g.addNote(c.user, p, text))} })
}

func (g gitHub) editComment(c *call) answer {
	n := g.note(c.number("id"))
	if n == nil {
		return refuse(http.StatusNotFound, "Not Found")
	}
	return withBody(c, func(text string) answer {
		n.text, n.updated = text, g.now
		return answer{http.StatusOK, gitHubComment(n)}
	})
}

func (g gitHub) setStatus(c *call) answer {
	fields, commit := c.fields(), c.PathValue("sha")
	target, hasTarget := fields["target_url"]
	switch {
	case !g.commits[commit]:
		return refuse(http.StatusUnprocessableEntity, "No commit found for SHA: "+commit)
	case !slices.Contains([]string{"error", "failure", "pending", "success"}, fields["state"]):
		return invalid("state is not included in the list")
	case utf8.RuneCountInString(fields["description"]) > 140:
		return invalid("description is too long (maximum is 140 characters)")
	case hasTarget && !strings.HasPrefix(target, "http"):
		return invalid("target_url must use http(s) scheme")
	}
	g.statuses[[2]string{commit, cmp.Or(fields["context"], "default")}] = forge.State(fields["state"])
	return answer{http.StatusCreated, object{"state": fields["state"]}}
}
