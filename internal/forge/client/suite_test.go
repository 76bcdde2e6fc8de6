package client

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/yuba/yuba/internal/forge"
	"github.com/yuba/yuba/internal/forge/forgetest"
)

func configOf(site forgetest.Site) Config {
	location, token := site.Access()
	now := time.Now
	if standIn, ok := site.(*forgetest.StandIn); ok {
		now = standIn.Now
	}
	return Config{Location: location, Token: token, Limits: NewLimits(location.Kind, now)}
}

// got panics on an error, so that a call with two results can stand in an expression.
func got[T any](result T, err error) T {
	if err != nil {
		panic(err)
	}
	return result
}

func TestEveryForge(t *testing.T) {
	forgetest.Each(t, func(t *testing.T, newSite func(*testing.T) forgetest.Site) {
		for name, test := range map[string]func(*testing.T, forgetest.Site, forge.Forge){
			"pull requests": pullRequests, "rights": rights, "comments": comments, "statuses": statuses, "approvals": approvals, "refusals": refusals,
		} {
			t.Run(name, func(t *testing.T) {
				defer func() {
					if failure := recover(); failure != nil {
						t.Fatal(failure)
					}
				}()
				site := newSite(t)
				test(t, site, got(New(configOf(site))))
			})
		}
	})
}

func pullRequests(t *testing.T, site forgetest.Site, f forge.Forge) {
	ctx := t.Context()
	site.Open(forgetest.Author, false, "other")
	forked, forkHead := site.Open(forgetest.Stranger, true, "main")
	var own int64
	for range site.PageSize() {
		own, _ = site.Open(forgetest.Author, false, "main")
	}
	head := site.Push(own)
	open := got(f.Open(ctx, "main"))
	if len(open) != site.PageSize()+1 {
		t.Fatalf("%d are open, not %d", len(open), site.PageSize()+1)
	}
	if p := open[0]; p.Number != forked || p.Head != forkHead || !p.Fork || p.Author.Login != forgetest.Stranger || !p.Open || p.Merged != "" {
		t.Errorf("the fork's: %+v", p)
	}
	if p := open[len(open)-1]; p.Number != own || p.Head != head || p.Fork || p.Into != "main" || p.URL == "" || p.Updated.IsZero() {
		t.Errorf("the last: %+v", p)
	}
	site.Close(forked)
	merged := site.Merge(own)
	if p := got(f.Get(ctx, forked)); p.Open || p.Merged != "" {
		t.Errorf("closed: %+v", p)
	}
	if p := got(f.Get(ctx, own)); p.Open || p.Merged != merged || p.Head != head || p.Into != "main" {
		t.Errorf("merged as %s: %+v", merged, p)
	}
	if branch := got(f.Branch(ctx, "")); branch != (forge.Branch{Name: "main", Commit: merged}) {
		t.Errorf("the default branch: %+v", branch)
	}
	if left := len(got(f.Open(ctx, "main"))); left != len(open)-2 {
		t.Errorf("%d are left open", left)
	}
}

func rights(t *testing.T, site forgetest.Site, f forge.Forge) {
	number, _ := site.Open(forgetest.Author, false, "main")
	want := map[string]bool{forgetest.Author: true, forgetest.Reviewer: true, forgetest.Reader: false, forgetest.Stranger: false}
	for user := range want {
		site.Say(user, number, "Hello")
	}
	for _, comment := range got(f.Comments(t.Context(), number)) {
		if may := got(f.MayWrite(t.Context(), comment.Author)); may != want[comment.Author.Login] {
			t.Errorf("%s may write: %t", comment.Author.Login, may)
		}
		delete(want, comment.Author.Login)
	}
	if len(want) > 0 || got(f.MayWrite(t.Context(), forge.User{ID: -1, Login: "dependabot[bot]"})) {
		t.Errorf("no comment of %v, or an unknown user may write", want)
	}
}

func comments(t *testing.T, site forgetest.Site, f forge.Forge) {
	ctx := t.Context()
	number, _ := site.Open(forgetest.Author, false, "main")
	site.Push(number)
	for range site.PageSize() {
		site.Say(forgetest.Stranger, number, "Hello")
	}
	first := got(f.Post(ctx, number, 0, "First"))
	longest := strings.Repeat("x", forge.CommentLimit)
	site.NextSecond()
	var edited forge.Comment
	for range 2 {
		if edited = got(f.Post(ctx, number, first.ID, longest)); edited.ID != first.ID || !edited.Updated.After(first.Updated) || first.Updated.IsZero() || edited.Digest == first.Digest {
			t.Errorf("%+v became %+v", first, edited)
		}
	}
	if notes := site.Notes(forgetest.Bot, number); len(notes) != 1 || notes[0].Text != longest {
		t.Errorf("%d comments, or another text", len(notes))
	}
	listed := got(f.Comments(ctx, number))
	if last := listed[len(listed)-1]; len(listed) != site.PageSize()+1 || listed[0].Own || !last.Own || last.ID != first.ID || last.Digest != edited.Digest || last.Start != longest[:forge.StartLength] {
		t.Errorf("%d comments, from %+v to %+v", len(listed), listed[0], last)
	}
	site.DeleteNote(first.ID)
	if _, err := f.Post(ctx, number, first.ID, "Again"); !forge.Refused(err, http.StatusNotFound) {
		t.Errorf("editing a deleted comment: %v", err)
	}
}

func statuses(t *testing.T, site forgetest.Site, f forge.Forge) {
	for user, fork := range map[string]bool{forgetest.Author: false, forgetest.Stranger: true} {
		number, head := site.Open(user, fork, "main")
		pull := got(f.Get(t.Context(), number))
		for i, state := range []forge.State{forge.Pending, forge.Pending, forge.Failure, forge.Pending, forge.Success, forge.Success} {
			status := forge.Status{Name: "yuba/a", State: state, Description: strings.Repeat("é", 300), URL: strings.Repeat("https://yuba.invalid", i%2)}
			if err := f.SetStatus(t.Context(), pull, status); err != nil || site.Status(head, "yuba/a") != state {
				t.Fatalf("%s for %s: %v, and it is %q", state, user, err, site.Status(head, "yuba/a"))
			}
		}
	}
}

func approvals(t *testing.T, site forgetest.Site, f forge.Forge) {
	number, head := site.Open(forgetest.Author, false, "main")
	before := got(f.Post(t.Context(), number, 0, "A plan")).Updated
	site.Review(forgetest.Reader, number, true)
	site.Review(forgetest.Reviewer, number, false)
	site.Review(forgetest.Reviewer, number, true)
	site.Review(forgetest.Reader, number, false)
	site.Push(number)
	standing := got(f.Approvals(t.Context(), number))
	if len(standing) != 1 || standing[0].By.Login != forgetest.Reviewer || standing[0].Commit != head || standing[0].At.Before(before) {
		t.Errorf("got %+v", standing)
	}
}

func refusals(t *testing.T, site forgetest.Site, f forge.Forge) {
	if _, err := f.Get(t.Context(), 99); !forge.Refused(err, http.StatusNotFound) {
		t.Errorf("no such pull request: %v", err)
	}
	if _, err := f.Branch(t.Context(), "no/such"); !forge.Refused(err, http.StatusNotFound) {
		t.Errorf("no such branch: %v", err)
	}
	config := configOf(site)
	config.Token = "wrong-token"
	_, err := got(New(config)).Open(t.Context(), "main")
	if !forge.Refused(err, http.StatusUnauthorized) || strings.Contains(err.Error(), config.Token) || !strings.Contains(err.Error(), "token is wrong") {
		t.Errorf("a wrong token: %v", err)
	}
}
