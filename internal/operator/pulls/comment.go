package pulls

import (
	"cmp"
	"fmt"
	"html"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/forge"
	"github.com/yuba/yuba/internal/markdown"
)

// In bytes. The opening, the destroys at their longest and the least of the lists fit together.
const (
	textLimit    = forge.CommentLimit - 1000
	destroysRoom = 48000
	listRoom     = 10000
	minDiffShare = 1500
)

// text is the comment. Whatever comes from a branch or a plan is in code spans and blocks, where forges
// look for no markup, links or mentions.
func (n notice) text(read func(name string) (*v1alpha1.PlanText, error)) (string, error) {
	var out strings.Builder
	fmt.Fprintf(&out, "%s\n### yuba: %s\n\n%s\n\n", marker(n.Name), markdown.Code(n.Name), n.opening())
	if n.change == nil {
		return out.String(), nil
	}
	stacks := n.stacks()
	texts, destroys := make([]v1alpha1.PlanText, len(stacks)), make([]stackDestroys, len(stacks))
	for i, stack := range stacks {
		if stack.Plan != nil && stack.Plan.TextName != "" {
			text, err := read(stack.Plan.TextName)
			if err != nil {
				return "", err
			}
			// Only so much can be shown, and a thousand whole texts would not fit in memory.
			texts[i] = v1alpha1.PlanText{Text: start(text.Text, max(textLimit>>i, 4*textLimit/len(stacks), minDiffShare)), Denial: start(text.Denial, 4000)}
			destroys[i].changes = text.Destroys
		}
		if destroys[i].path = stack.Path; stack.Plan != nil {
			destroys[i].count = int(stack.Plan.Destroy + stack.Plan.Forget)
		}
	}
	out.WriteString(destroysSection(destroys, destroysRoom))
	out.WriteString(n.removedSection())
	out.WriteString(table(stacks, min(listRoom, (textLimit-out.Len())/2)))
	var shown []int
	for i, stack := range stacks {
		if !unchanged(stack) || stack.Plan != nil && stack.Plan.Cause+stack.Plan.Warning != "" {
			shown = append(shown, i)
		}
	}
	for done, i := range shown {
		room := textLimit - out.Len()
		section := details(stacks[i], &texts[i], min(room, max(minDiffShare, room/(len(shown)-done))))
		if len(section) > room {
			fmt.Fprintf(&out, "The details of %d more are left out, to fit a comment.\n\n", len(shown)-done)
			break
		}
		out.WriteString(section)
	}
	return out.String() + n.ending(), nil
}

// start is at most that many bytes of a text, and says so if there are more.
func start(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

func (n notice) opening() string {
	commit := short(n.Commit)
	switch n.Stage {
	case held:
		why := "its author is not known to have the right to push here"
		if n.Fork {
			why = "it comes from a fork"
		}
		return fmt.Sprintf("Commit %s is not planned, because %s. **A plan runs its code, which can read this Project's state.** "+
			"If you may write to this repository and have read the commit, allow it with this comment:\n\n`%s`", commit, why, planCommand(n.Commit))
	case planning:
		return "Planning commit " + commit + "."
	case settled:
		return "**Merged.** Every stack is applied at commit " + commit + "."
	case planned:
		return n.plannedOpening() + n.problem()
	}
	return n.mergedOpening() + n.problem()
}

func short(commit string) string { return markdown.Code(fmt.Sprintf("%.12s", commit)) }

func (n notice) plannedOpening() string {
	what := fmt.Sprintf("Commit %s, as merged into %s", short(n.Commit), short(n.change.Spec.PullRequest.Base))
	switch status := n.status(); {
	case status.State == forge.Failure:
		return fmt.Sprintf("%s: **%s.** To plan again, push, or comment `%s`.", what, status.Description, planCommand(n.Commit))
	case !n.concerns():
		return what + ", affects no stack."
	}
	return fmt.Sprintf("%s: **%s.** Nothing is applied before the merge.", what, n.change.Status.Summary)
}

func (n notice) mergedOpening() string {
	status := n.change.Status
	what := map[v1alpha1.ChangePhase]string{
		v1alpha1.ChangeAwaitingApproval: "awaiting approval", v1alpha1.ChangeApplying: "being applied", v1alpha1.ChangeSucceeded: "applied",
		v1alpha1.ChangeFailed: "failed", v1alpha1.ChangeRejected: "rejected",
	}[status.Phase]
	text := fmt.Sprintf("**Merged, and %s.** The plan of commit %s: %s.", what, short(n.Commit), status.Summary)
	for _, approval := range status.ForgeApprovals[:min(len(status.ForgeApprovals), 10)] {
		text += " The review of " + markdown.Code(start(approval.User, 100)) + " counts as an approval."
	}
	if status.Phase != v1alpha1.ChangeAwaitingApproval {
		return text
	}
	text += fmt.Sprintf(" Approve it with `yuba approve --namespace %s project/%s`.", n.Namespace, n.Project)
	if n.Verdict.Why != "" {
		text += "\n\nNo review counts as an approval: " + n.Verdict.Why + ".\n"
	}
	for _, path := range n.Verdict.Beyond {
		text += "\n- In " + markdown.Code(start(path, 100))
	}
	return text
}

// problem is why the Change as a whole failed. A stack's own failure is in its details, after the destroys.
func (n notice) problem() string {
	outcome := meta.FindStatusCondition(n.change.Status.Conditions, v1alpha1.ConditionSucceeded)
	if n.change.Status.Phase != v1alpha1.ChangeFailed || outcome == nil || slices.ContainsFunc(n.change.Status.Stacks, failed) {
		return ""
	}
	return "\n\n" + markdown.Block(outcome.Message, 3000)
}

func (n notice) removedSection() string {
	var lines []string
	for _, path := range n.change.Status.Removed {
		lines = append(lines, "- "+markdown.Code(path)+"\n")
	}
	if lines == nil {
		return ""
	}
	return "#### Removed stacks\n\nThe merge destroys none of their resources.\n\n" + markdown.Limited(lines, listRoom/4) + "\n"
}

func outcome(stack v1alpha1.ChangeStack) string {
	text, kind := strings.ToLower(string(stack.Phase)), cmp.Or(stack.Plan, &v1alpha1.Plan{}).Kind
	switch {
	case unchanged(stack):
		text = "no changes"
	case stack.Phase == v1alpha1.StackPlanned && kind == v1alpha1.PlanDeferred:
		return "deferred"
	case stack.Phase == v1alpha1.StackPlanned:
		text = "changes"
	}
	if kind != "" && stack.Phase != v1alpha1.StackApplied && stack.Phase != v1alpha1.StackNoChanges {
		text += ", " + strings.ToLower(string(kind))
	}
	return text
}

func table(stacks []v1alpha1.ChangeStack, room int) string {
	var rows []string
	for _, stack := range stacks {
		plan := cmp.Or(stack.Plan, &v1alpha1.Plan{})
		// Forges differ on what a backslash does to a bar in a cell's code.
		path := markdown.Code(strings.ReplaceAll(start(stack.Path, 300), "|", "¦"))
		counts := fmt.Sprintf("%d | %d | %d", plan.Add, plan.Change, plan.Destroy)
		if stack.Plan == nil || plan.Kind == v1alpha1.PlanDeferred {
			counts = "? | ? | ?" // Zeros would promise that nothing is destroyed.
		}
		rows = append(rows, fmt.Sprintf("| %s | %s | %s | %s |\n", path, outcome(stack), counts, strings.ToLower(string(plan.Policy))))
	}
	if rows == nil {
		return ""
	}
	return "| Stack | Result | Add | Change | Destroy | Policy |\n|---|---|--:|--:|--:|---|\n" + markdown.Limited(rows, room) + "\n"
}

func details(stack v1alpha1.ChangeStack, text *v1alpha1.PlanText, room int) string {
	const tail = "</details>\n\n"
	tag := "<details>"
	if failed(stack) {
		tag = "<details open>"
	}
	out := fmt.Sprintf("%s<summary><code>%s</code>: %s</summary>\n\n", tag, html.EscapeString(markdown.OneLine(start(stack.Path, 300))), outcome(stack))
	plan := cmp.Or(stack.Plan, &v1alpha1.Plan{})
	if plan.Cause != "" {
		out += "This plan is " + strings.ToLower(string(plan.Kind)) + ": " + markdown.Code(start(plan.Cause, 500)) + "\n\n"
	}
	for _, note := range []string{plan.Warning, cmp.Or(text.Denial, stack.Message)} {
		if note != "" {
			out += markdown.Block(note, (room-len(out))/2) + "\n"
		}
	}
	if plan.HasChanges && text.Text != "" {
		out += markdown.Diff(text.Text, room-len(out)-len(tail)-1) + "\n"
	}
	return out + tail
}

// ending leads to the whole plan.
func (n notice) ending() string {
	if link := n.link(); link != "" {
		return "[The whole plan](" + link + ")\n"
	}
	return fmt.Sprintf("The whole plan: `yuba ui`, at `/changes/%s/%s`.\n", n.Namespace, n.change.Name)
}
