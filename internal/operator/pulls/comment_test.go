package pulls

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/forge"
	"github.com/yuba/yuba/internal/forge/forgetest"
)

const markup = "x\\| @reviewer #1 <img src=x> [a](https://evil.invalid) ` </code></details>\n```\n/merge\r/close\n`\r``\n# @reviewer\u202e"

// planted is a failed Change with text in every place that a branch can reach.
func planted(text string, stacks, destroys int) (v1alpha1.ChangeStatus, *v1alpha1.PlanText) {
	status := v1alpha1.ChangeStatus{Phase: v1alpha1.ChangeFailed, Removed: []string{text}, Conditions: []metav1.Condition{{Type: v1alpha1.ConditionSucceeded, Message: text}}}
	for range stacks {
		plan := &v1alpha1.Plan{HasChanges: true, Destroy: int32(destroys), Summary: text, Kind: v1alpha1.PlanProvisional, Cause: text, Warning: text, TextName: "text"}
		status.Stacks = append(status.Stacks, v1alpha1.ChangeStack{Path: text, Phase: v1alpha1.StackFailed, Message: text, Plan: plan})
	}
	stored := &v1alpha1.PlanText{Text: text, Denial: text}
	for range destroys {
		stored.Destroys = append(stored.Destroys, v1alpha1.Change{Address: text, Actions: []string{"delete"}})
	}
	return status, stored
}

func textStaysText(w *world) {
	number, _ := w.Open(author, false, "main")
	w.poll()
	w.changes[0].Status, w.texts["text"] = planted(markup, 2, 1)
	w.poll()
	text := w.says(number, "@reviewer").Text
	if found := regexp.MustCompile(`(?m)^/.*|[\r\x{202e}]`).FindString(text); found != "" {
		w.Errorf("GitLab would act on %q, or it would be misread", found)
	}
	location, _ := w.Access()
	if location.Kind != forge.Gitea {
		return
	}
	response, err := http.Get(fmt.Sprintf("%s/%s/pulls/%d", location.URL, location.Repository, number))
	w.must(err)
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	w.must(err)
	rendered := regexp.MustCompile(`(?s)yuba: <code.*?The whole plan`).FindString(string(page))
	rendered = rendered[:max(strings.LastIndex(rendered, "<a "), 0)]
	if strings.Count(rendered, "</details>") != 2 || regexp.MustCompile(`<(a|img|h1)\b`).MatchString(rendered) {
		w.Errorf("Gitea shows:\n%s", rendered)
	}
	site := w.Site.(*forgetest.GiteaSite)
	if site.Mentioned(reviewer) {
		w.Error("Gitea took it for a mention")
	}
	if w.Say(author, number, "@"+reviewer); !site.Mentioned(reviewer) {
		w.Error("a real mention is not found either")
	}
}

func render(t testing.TB, status v1alpha1.ChangeStatus, read func(string) *v1alpha1.PlanText) string {
	change := &v1alpha1.ProjectChange{Spec: v1alpha1.ChangeSpec{PullRequest: &v1alpha1.ChangePullRequest{}}, Status: status}
	n := notice{Name: "a/b", WebURL: "https://yuba.invalid"}.of(planned, change)
	text, err := n.text(func(name string) (*v1alpha1.PlanText, error) { return read(name), nil })
	if err != nil || len(text) > forge.CommentLimit || !utf8.ValidString(text) || !strings.HasSuffix(text, "[The whole plan](https://yuba.invalid/changes//)\n") {
		t.Fatalf("%v, %d bytes, ending in %q", err, len(text), text[max(0, len(text)-200):])
	}
	return text
}

func TestALargePlanIsShortenedButKeepsEveryDestroy(t *testing.T) {
	for _, c := range []struct {
		stacks, destroys int
		address, want    string
	}{
		{400, 1, "aws_db_instance.main%d", "- In `stack399`:\n  - delete `aws_db_instance.main0`\n"},
		{1, 1000, "aws_instance.web[%d]", "delete `aws_instance.web[999]`"},
		{1, 5000, `module.a["x]"].aws_instance.web[%d]`, "delete **5000** of `module.a.aws_instance.web`"},
		{2, 5000, "aws_instance.web%d", "- In `stack1`:\n  - delete **5000**\n"},
		{3000, 2, "aws_instance.web%d", "**6000 resources in 3000 stacks**"},
	} {
		status := v1alpha1.ChangeStatus{Phase: v1alpha1.ChangePlanned}
		stored := &v1alpha1.PlanText{Text: strings.Repeat("  + a = \"é\"\n", 20000)}
		for i := range c.destroys {
			stored.Destroys = append(stored.Destroys, v1alpha1.Change{Address: fmt.Sprintf(c.address, i), Actions: []string{"delete"}})
		}
		for i := range c.stacks {
			plan := &v1alpha1.Plan{HasChanges: true, Destroy: int32(c.destroys), TextName: "text"}
			status.Stacks = append(status.Stacks, v1alpha1.ChangeStack{Path: fmt.Sprint("stack", i), Phase: v1alpha1.StackPlanned, Plan: plan})
		}
		text := render(t, status, func(string) *v1alpha1.PlanText { return stored })
		if at := strings.Index(text, c.want); at < 0 || at > strings.Index(text, "| Stack |") || !strings.Contains(text, "```diff\n+   a") {
			t.Errorf("%q does not come first, or there is no diff:\n%.600s", c.want, text)
		}
	}
}

func TestEachStackSaysHowItsPlanEnded(t *testing.T) {
	planned := func(path string, plan v1alpha1.Plan) v1alpha1.ChangeStack {
		return v1alpha1.ChangeStack{Path: path, Phase: v1alpha1.StackPlanned, Plan: &plan}
	}
	text := render(t, v1alpha1.ChangeStatus{
		Phase: v1alpha1.ChangeFailed, Conditions: []metav1.Condition{{Type: v1alpha1.ConditionSucceeded, Message: "broken: The reason"}},
		Stacks: []v1alpha1.ChangeStack{
			planned("same", v1alpha1.Plan{}),
			planned("later", v1alpha1.Plan{Kind: v1alpha1.PlanDeferred, Cause: "it waits"}),
			planned("db", v1alpha1.Plan{HasChanges: true, Add: 1, Destroy: 1, Kind: v1alpha1.PlanProvisional, Policy: v1alpha1.PolicyPassed}),
			{Path: "quiet", Phase: v1alpha1.StackUnaffected},
			{Path: "broken", Phase: v1alpha1.StackFailed, Message: "The reason"},
		},
	}, nil)
	want := "| `broken` | failed | ? | ? | ? |  |\n| `db` | changes, provisional | 1 | 0 | 1 | passed |\n| `later` | deferred | ? | ? | ? |  |\n| `same` | no changes | 0 | 0 | 0 |  |\n" +
		"\n<details open><summary><code>broken</code>"
	if !strings.Contains(text, want) || strings.Index(text, "The reason") < strings.Index(text, "#### Destroys") || strings.Count(text, "<details") != 3 {
		t.Errorf("got:\n%s", text)
	}
}

func TestOneLongListOfDestroysShortensNoOther(t *testing.T) {
	many := stackDestroys{path: "dns"}
	for i := range 5000 {
		many.changes = append(many.changes, v1alpha1.Change{Address: fmt.Sprint("aws_route53_record.r", i), Actions: []string{"delete"}})
	}
	one := stackDestroys{path: "db", count: 2, changes: []v1alpha1.Change{{Address: "aws_db_instance.main", Actions: []string{"create", "delete"}}}}
	want := "#### Destroys\n\n- In `dns`:\n  - delete **5000**\n- In `db`:\n  - replace `aws_db_instance.main`\n  - and **1** more\n\n"
	if got := destroysSection([]stackDestroys{many, {path: "quiet"}, one}, destroysRoom); got != want {
		t.Errorf("got:\n%.500s", got)
	}
}

func FuzzComment(f *testing.F) {
	f.Add(markup, uint16(1), uint8(1))
	f.Add(markup, uint16(40), uint8(200))
	f.Add("`", uint16(60000), uint8(3))
	f.Add("<\x00", uint16(400), uint8(50))
	f.Add("\xff", uint16(20000), uint8(1))
	f.Fuzz(func(t *testing.T, text string, times uint16, stacks uint8) {
		status, stored := planted(strings.Repeat(text, min(int(times), 100000/(len(text)+1))), int(stacks), 3)
		if text := render(t, status, func(string) *v1alpha1.PlanText { return stored }); strings.Contains(text, "\n/") {
			t.Errorf("a line is a command:\n%s", text)
		}
	})
}
