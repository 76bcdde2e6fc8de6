package view

import (
	"fmt"
	"strings"
	"testing"

	md "github.com/yuba/yuba/internal/markdown"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/tofu"
)

func TestLargeReportFitsACommentWithDestroysFirst(t *testing.T) {
	doc := document{Command: "plan"}
	for i := range 400 {
		doc.Stacks = append(doc.Stacks, stackItem{Path: fmt.Sprint("stack", i), Status: rollout.Changes, Diff: strings.Repeat("  + a = \"é\"\n", 500)})
	}
	doc.Stacks[399].Counts, doc.Stacks[399].Changes = tofu.Counts{Destroy: 1}, []changeItem{{Address: "aws_db_instance.main", Actions: []string{"delete"}}}
	text := markdown(doc)
	if len(text) > 65536 || !strings.Contains(text, "left out, to fit a comment") {
		t.Errorf("%d bytes, ending in %q", len(text), text[len(text)-100:])
	}
	if at := strings.Index(text, "- delete `aws_db_instance.main` in `stack399`"); at < 0 || at > strings.Index(text, "stack0") {
		t.Errorf("the destroy is not first:\n%s", text[:400])
	}
	if strings.Count(text, "```")%2 != 0 || strings.Count(text, "<details>") != strings.Count(text, "</details>") {
		t.Error("trimming left a block open")
	}
}

func TestUsersTextStaysText(t *testing.T) {
	text := markdown(document{Command: "plan", Stacks: []stackItem{
		{Path: "a|`<b>", Status: rollout.Failed, Outcome: "failed", Reason: "<img> @team | [x](y)", Error: "```\n# heading"},
	}})
	for _, want := range []string{"| `` a\\|`<b> `` |", `\<img\> @&#8203;team \| \[x\](y)`, "<code>a|`&lt;b&gt;</code>", "````\n```\n# heading\n````"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is not in:\n%s", want, text)
		}
	}
}

func TestOnlyTofusMarkersCountInAHeredoc(t *testing.T) {
	const diff = `  ~ resource "terraform_data" "r" {
      ~ input = <<-EOT
            - kept
            # text
            EOT
            a = <<-EOT

          - - removed
          + + added
        EOT -> (known after apply)
      + list = [
          + <<-EOT
                - new
            EOT,
          - "gone",
        ]
`
	var markers []string
	for _, line := range tofu.DiffLines(diff) {
		markers = append(markers, line.Marker)
	}
	if got := strings.Join(markers, ","); got != "~,~,,,,,,-,+,,+,+,,,-," {
		t.Errorf("markers: %s", got)
	}
	if got := md.Diff(diff, 1000); !strings.Contains(got, "\n            - kept\n") || !strings.Contains(got, "\n-           - removed\n") {
		t.Errorf("got:\n%s", got)
	}
}

func TestHugeLineLeavesRoomForTheRestOfADiff(t *testing.T) {
	for _, filler := range []string{"é", "`"} {
		diff := "  + big = \"" + strings.Repeat(filler, 1<<20) + "\"\n  - last = 1\n"
		text := markdown(document{Command: "plan", Stacks: []stackItem{{Path: "a", Status: rollout.Changes, Diff: diff}}})
		if len(text) > 65536 || !strings.Contains(text, "more bytes)\n-   last = 1\n") {
			t.Errorf("%d bytes:\n%.900s", len(text), text)
		}
	}
}
