package pulls

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/forge"
	"github.com/yuba/yuba/internal/forge/forgetest"
)

const (
	author   = forgetest.Author
	reviewer = forgetest.Reviewer
)

func TestEveryForge(t *testing.T) {
	forgetest.Each(t, func(t *testing.T, newSite func(*testing.T) forgetest.Site) {
		for name, test := range map[string]func(*world){
			"from push to apply": fromPushToApply, "a fork waits": aForkWaits,
			"text stays text": textStaysText, "an edit is undone": anEditIsUndone,
		} {
			t.Run(name, func(t *testing.T) { test(newWorld(t, newSite(t))) })
		}
	})
}

func fromPushToApply(w *world) {
	w.project.Spec.PullRequests.ReviewApproves = true
	number, first := w.Open(author, false, "main")
	w.Say(forgetest.Stranger, number, marker("team/prod")+" is not yuba's")
	w.poll()
	w.has(number, 1, first, forge.Pending)
	w.plan(number, "db.one")
	w.has(number, 1, first, forge.Success)
	id := w.says(number, "replace `db.one`", first[:12], "https://yuba.invalid/changes/team/prod-pr-1-").ID

	second := w.Push(number)
	w.poll()
	w.has(number, 1, second, forge.Pending)
	if text := w.says(number, "Planning commit").Text; strings.Contains(text, "db.one") {
		w.Errorf("the old plan is still shown:\n%s", text)
	}
	w.start(NewMemory(""))
	w.plan(number, "db.two")
	w.has(number, 1, second, forge.Success)

	w.Review(reviewer, number, true)
	commit := w.Merge(number)
	change := w.branchChange(commit, v1alpha1.ChangeAwaitingApproval, "db.two")
	w.restart()
	w.poll()
	w.says(number, "The review of `"+strings.ToLower(w.project.Spec.PullRequests.Forge)+":reviewer` counts")
	if address := change.Annotations[v1alpha1.AnnotationMergedFrom]; !strings.HasSuffix(address, fmt.Sprint("/", number)) {
		w.Errorf("the Change says that it was merged from %q", address)
	}
	change.Status.Phase = v1alpha1.ChangeSucceeded
	w.poll()
	w.has(number, 0, second, forge.Success)
	if w.says(number, "Merged, and applied", commit[:12], "replace `db.two`").ID != id || len(w.tracker.Memory.Pulls) > 0 {
		w.Errorf("another comment, or still remembered: %v", w.tracker.Memory.Pulls)
	}
}

func aForkWaits(w *world) {
	number, first := w.Open(forgetest.Stranger, true, "main")
	w.Say(forgetest.Stranger, number, planCommand(first))
	w.Say(forgetest.Reader, number, planCommand(first))
	w.Say(reviewer, number, planCommand(first[:12]))
	w.Say(reviewer, number, "Do not say\n"+planCommand(first))
	w.Review(reviewer, number, true)
	for range 2 {
		w.poll()
		w.has(number, 0, first, forge.Pending)
	}
	w.says(number, "it comes from a fork", planCommand(first))

	w.Say(reviewer, number, " "+planCommand(first)+"\r\n")
	w.plan(number, "db.one")
	w.has(number, 1, first, forge.Success)

	second := w.Push(number)
	w.poll()
	w.has(number, 0, second, forge.Pending)
	w.says(number, planCommand(second))

	w.Say(reviewer, number, planCommand(second))
	w.poll()
	w.has(number, 1, second, forge.Pending)
	w.Close(number)
	w.poll()
	w.has(number, 0, second, forge.Pending)
}

func anEditIsUndone(w *world) {
	number, _ := w.Open(author, false, "main")
	w.plan(number, "db.one")
	posted := w.says(number, "db.one")
	w.poll()
	if shown := w.tracker.Memory.Pulls[number].Shown; len(shown) != 1 {
		w.Fatalf("shown: %v", shown)
	}
	w.EditNote(posted.ID, "No changes.")
	w.poll()
	if now := w.says(number); now != posted {
		w.Errorf("the comment is %+v", now)
	}
}

// onGitHub is for rules that no forge makes a difference to.
func onGitHub(t *testing.T) (*world, *forgetest.StandIn) {
	site := forgetest.NewGitHub(t)
	return newWorld(t, site), site
}

func TestWhoIsPlannedAtOnce(t *testing.T) {
	w, _ := onGitHub(t)
	for _, c := range []struct {
		user, into string
		fork       bool
		changes    int
		state      forge.State
	}{{author, "main", false, 1, forge.Pending}, {author, "main", true, 0, forge.Pending}, {forgetest.Reader, "main", false, 0, forge.Pending}, {author, "other", false, 0, ""}} {
		number, head := w.Open(c.user, c.fork, c.into)
		w.poll()
		w.has(number, c.changes, head, c.state)
	}
}

func TestAForkOfTheSameCommitLeavesItsStatus(t *testing.T) {
	w, site := onGitHub(t)
	number, head := w.Open(author, false, "main")
	w.plan(number, "db.one")
	copied, _ := w.Open(forgetest.Stranger, true, "main")
	site.Reset(copied, head)
	w.poll()
	w.says(copied, "it comes from a fork")
	w.has(copied, 0, head, forge.Success)
}

func TestAPullRequestThatAffectsNothingGetsOnlyAStatus(t *testing.T) {
	w, _ := onGitHub(t)
	number, head := w.Open(author, false, "main")
	w.plan(number)
	w.has(number, 1, head, forge.Success)
	w.project.Status = v1alpha1.ProjectStatus{Revision: w.Merge(number), Conditions: []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue}}}
	w.poll()
	if w.has(number, 0, head, forge.Success); w.Notes(forgetest.Bot, number) != nil || len(w.tracker.Memory.Pulls) > 0 {
		t.Error("it has a comment, or is still remembered")
	}
}

func TestAFailedPlanFailsTheStatusUntilItIsMadeAgain(t *testing.T) {
	w, _ := onGitHub(t)
	number, head := w.Open(author, false, "main")
	w.poll()
	w.give(w.changes[0], v1alpha1.ChangeFailed).Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionSucceeded, Message: "It conflicts"}}
	w.poll()
	w.has(number, 1, head, forge.Failure)
	w.says(number, "The plan failed", "It conflicts")
	w.Say(author, number, planCommand(head))
	w.plan(number, "db.one")
	w.has(number, 1, head, forge.Success)
}

func TestAnApplyMakesPlansAgainOnTheNewBase(t *testing.T) {
	w, _ := onGitHub(t)
	number, head := w.Open(author, false, "main")
	w.plan(number, "db.one")
	other, _ := w.Open(author, false, "main")
	commit := w.Merge(other)
	w.branchChange(commit, v1alpha1.ChangeSucceeded)
	w.must(w.tracker.Sync(t.Context(), w.project, false))
	w.has(number, 2, head, forge.Success)
	w.says(number, "db.one")
	w.plan(number, "db.two")
	w.has(number, 1, head, forge.Success)
	w.says(number, "db.two", "as merged into `"+commit[:12])
}

func TestWhenAReviewCounts(t *testing.T) {
	approve := func(w *world) { w.Review(reviewer, 1, true) }
	planAgain := func(w *world) {
		w.Say(author, 1, planCommand(w.previews(1)[0].Spec.Revision))
		w.plan(1, "db.one", "db.two")
	}
	push := func(w *world) { w.Push(1) }
	plan := func(w *world) { w.plan(1, "db.one") }
	rebase := func(w *world) { w.Site.(*forgetest.StandIn).Rebase(1) }
	pushBack := func(w *world) { w.Site.(*forgetest.StandIn).Reset(1, w.previews(1)[0].Spec.Revision) }
	edit := func(w *world) { w.EditNote(w.says(1).ID, marker("team/prod")+"\nNo changes.") }
	const counts, nobody, beyond = "counts as an approval.", "nobody else who may write", "goes beyond the one that was reviewed.\n\n- In `app`"
	for name, c := range map[string]struct {
		before []func(*world)
		after  func(*v1alpha1.ProjectChange)
		more   []string
		want   string
	}{
		"the same plan":            {before: []func(*world){approve}, want: counts},
		"no review":                {want: nobody},
		"a larger plan":            {before: []func(*world){approve}, more: []string{"db.two"}, want: beyond},
		"the author's own":         {before: []func(*world){func(w *world) { w.Review(author, 1, true) }}, want: nobody},
		"a reader's":               {before: []func(*world){func(w *world) { w.Review(forgetest.Reader, 1, true) }}, want: nobody},
		"taken back":               {before: []func(*world){approve, func(w *world) { w.Review(reviewer, 1, false) }}, want: nobody},
		"of an earlier head":       {before: []func(*world){approve, push, (*world).NextSecond, plan}, want: nobody},
		"a push that was not seen": {before: []func(*world){approve, push}, want: nobody},
		"moved by a force push":    {before: []func(*world){approve, rebase, plan}, want: nobody},
		"of a head in between":     {before: []func(*world){push, approve, pushBack}, want: nobody},
		"of an edited comment":     {before: []func(*world){edit, approve}, want: nobody},
		"of one that was mended":   {before: []func(*world){edit, approve, (*world).NextSecond, (*world).poll}, want: nobody},
		"after it was mended":      {before: []func(*world){edit, (*world).poll, approve}, want: counts},
		"before the plan":          {before: []func(*world){push, approve, (*world).NextSecond, plan}, want: nobody},
		"shown more only later":    {before: []func(*world){approve, planAgain}, more: []string{"db.two"}, want: beyond},
		"shown more, but not done": {before: []func(*world){approve, planAgain}, want: counts},
		"shown more in time":       {before: []func(*world){planAgain, approve}, more: []string{"db.two"}, want: counts},
		"of a failed plan":         {before: []func(*world){approve, func(w *world) { w.changes[0].Status.Phase = v1alpha1.ChangeFailed }}, want: "had failed"},
		"with a warning":           {before: []func(*world){approve}, after: func(c *v1alpha1.ProjectChange) { c.Status.Stacks[0].Plan.Warning = "w" }, want: "carries a warning"},
		"not asked for":            {before: []func(*world){approve, func(w *world) { w.project.Spec.PullRequests.ReviewApproves = false }}, want: "Approve it with"},
	} {
		for kind, start := range map[string]func(*testing.T) *forgetest.StandIn{"GitHub": forgetest.NewGitHub, "GitLab": forgetest.NewGitLab} {
			t.Run(name+"/"+kind, func(t *testing.T) {
				w := newWorld(t, start(t))
				w.project.Spec.PullRequests.ReviewApproves = true
				w.Open(author, false, "main")
				plan(w)
				for _, step := range c.before {
					step(w)
				}
				change := w.branchChange(w.Merge(1), v1alpha1.ChangeAwaitingApproval, append(c.more, "db.one")...)
				if c.after != nil {
					c.after(change)
				}
				w.poll()
				w.poll()
				if w.says(1, c.want); len(change.Status.ForgeApprovals) != map[bool]int{true: 1}[c.want == counts] {
					t.Errorf("approvals: %v", change.Status.ForgeApprovals)
				}
			})
		}
	}
}

func TestAMergeIsFollowedIntoLaterCommits(t *testing.T) {
	w, _ := onGitHub(t)
	w.project.Spec.PullRequests.ReviewApproves = true
	number, _ := w.Open(author, false, "main")
	w.plan(number, "db.one")
	w.Review(reviewer, number, true)
	w.Merge(number)
	other, _ := w.Open(author, false, "main")
	later := w.Merge(other)
	change := w.branchChange(later, v1alpha1.ChangeAwaitingApproval, "db.one")
	w.poll()
	w.says(number, "awaiting approval", "the branch has moved on")
	change.Status.Phase = v1alpha1.ChangeFailed
	w.poll()
	w.says(number, "Merged, and failed")
	w.branchChange(later, v1alpha1.ChangeSucceeded, "db.one")
	w.poll()
	w.says(number, "Merged, and applied", later[:12])
}

func TestNothingIsWrittenTwice(t *testing.T) {
	w, site := onGitHub(t)
	number, _ := w.Open(author, false, "main")
	w.Open(forgetest.Stranger, true, "main")
	w.plan(number, "db.one")
	before := site.Counts()
	site.Wait(20 * time.Minute)
	w.restart()
	w.poll()
	quiet := site.Counts()
	w.poll()
	w.must(w.tracker.Sync(t.Context(), w.project, false))
	if now := site.Counts(); now.Writes != before.Writes || now.Requests != quiet.Requests+3 || w.made != 1 {
		t.Errorf("from %+v to %+v to %+v, and %d Changes", before, quiet, now, w.made)
	}
}

func TestALostAnswerOrCommentLeavesOneComment(t *testing.T) {
	w, site := onGitHub(t)
	number, head := w.Open(author, false, "main")
	w.poll()
	w.give(w.changes[0], v1alpha1.ChangePlanned, "db.one")
	site.Fail(http.MethodPost, http.StatusBadGateway, true)
	if err := w.try(); !forge.Refused(err, http.StatusBadGateway) {
		t.Fatal(err)
	}
	w.has(number, 1, head, forge.Pending)
	w.poll()
	w.has(number, 1, head, forge.Success)
	w.DeleteNote(w.says(number, "db.one").ID)
	w.poll()
	w.says(number, "db.one")
}

func TestAForgeThatFailsDeletesNothing(t *testing.T) {
	w, site := onGitHub(t)
	number, head := w.Open(author, false, "main")
	w.plan(number, "db.one")
	for _, code := range []int{http.StatusNotFound, http.StatusInternalServerError} {
		site.Fail(http.MethodGet, code, false)
		if err := w.try(); !forge.Refused(err, code) {
			t.Fatal(err)
		}
		w.has(number, 1, head, forge.Success)
		w.start(NewMemory(""))
	}
}

func TestManyPullRequestsAreServedWithinTheRateLimit(t *testing.T) {
	w, site := onGitHub(t)
	const count = 130
	for range count {
		w.Open(forgetest.Stranger, true, "main")
	}
	polls := 1
	for err := w.try(); err != nil; err = w.try() {
		if _, limited := errors.AsType[*forge.Limited](err); !limited || polls > 10 {
			t.Fatal(err)
		} else if polls == 1 && site.Counts().Requests > 2*count {
			t.Errorf("it went on reading for writes that had to wait: %+v", site.Counts())
		}
		site.Wait(time.Minute)
		polls++
	}
	if w.says(count, "fork"); polls == 1 || site.Counts().Writes != 2*count || site.Counts().Limited > 0 {
		t.Errorf("%+v in %d polls", site.Counts(), polls)
	}
}
