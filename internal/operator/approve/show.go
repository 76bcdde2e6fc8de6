package approve

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/manage"
)

// Show prints the plans, and then what they add up to, which so stands just above the question.
func (r *Review) Show(to io.Writer) {
	var page strings.Builder
	if r.change != nil {
		r.showChange(&page)
	} else {
		r.showRun(&page)
	}
	fmt.Fprint(to, manage.Printable(page.String()))
}

func (r *Review) showRun(to io.Writer) {
	spec, plan := r.run.Spec, r.run.Status.Plan
	if text := r.texts[plan.TextName]; text != nil {
		fmt.Fprintf(to, "%s\n\n", text.Text)
	}
	showFacts(to, [][2]string{
		{"Stack", r.Namespace + "/" + spec.Stack}, {"Run", fmt.Sprintf("%s (%s, after a %s)", r.Name, spec.Operation, strings.ToLower(string(spec.Trigger)))},
		{"Revision", spec.Revision}, {"Plan", plan.Summary}, {"Digest", plan.Digest}, {"Approvals", approvals(spec.Approvals, spec.RequiredApprovals)}, {"Warning", plan.Warning},
	})
}

func (r *Review) showChange(to io.Writer) {
	spec, status := r.change.Spec, r.change.Status
	stacks := slices.DeleteFunc(slices.Clone(status.Stacks), func(stack v1alpha1.ChangeStack) bool { return stack.Phase == v1alpha1.StackUnaffected })
	var destroys, notes []string
	for _, stack := range stacks {
		if stack.Phase == v1alpha1.StackFailed {
			fmt.Fprintf(to, "== %s could not be planned\n\n%s\n\n", stack.Path, stack.Message)
		}
		if stack.Plan == nil || r.texts[stack.Plan.TextName] == nil {
			continue
		}
		text := r.texts[stack.Plan.TextName]
		if text.Text != "" {
			fmt.Fprintf(to, "== %s%s\n\n%s\n\n", stack.Path, remark(stack), strings.Trim(text.Text, "\n"))
		}
		for _, change := range text.Destroys {
			destroys = append(destroys, fmt.Sprintf("  %s\t%s\t%s\n", stack.Path, verb(change.Actions), change.Address))
		}
		if stack.Plan.Warning != "" {
			notes = append(notes, fmt.Sprintf("Warning for %s: %s\n", stack.Path, stack.Plan.Warning))
		}
	}
	table := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	for _, stack := range stacks {
		fmt.Fprintf(table, "%s\t%s\n", stack.Path, outline(stack))
	}
	if len(destroys) > 0 {
		fmt.Fprintf(table, "\nDeleted, replaced or forgotten:\n%s", strings.Join(destroys, ""))
	}
	_ = table.Flush() // It writes to memory.
	fmt.Fprintf(to, "\n%s", strings.Join(notes, ""))
	policy := ""
	if slices.ContainsFunc(stacks, func(stack v1alpha1.ChangeStack) bool {
		return stack.Plan != nil && stack.Plan.Policy == v1alpha1.PolicyPassed
	}) {
		policy = "passed"
	}
	showFacts(to, [][2]string{
		{"Project", r.Namespace + "/" + spec.Project}, {"Change", r.Name}, {"Revision", spec.Revision}, {"Plan", status.Summary}, {"Policy", policy},
		{"Not in git", strings.Join(status.Removed, ", ")}, {"Digest", status.Digest}, {"Approvals", approvals(spec.Approvals, spec.RequiredApprovals)},
	})
}

func outline(stack v1alpha1.ChangeStack) string {
	switch {
	case stack.Phase == v1alpha1.StackFailed:
		return "left out: it could not be planned"
	case stack.Plan == nil:
		return "left out. " + stack.Message
	case stack.Plan.Kind == v1alpha1.PlanDeferred:
		return "deferred, and asked about later: " + stack.Plan.Cause
	}
	return stack.Plan.Summary + remark(stack)
}

func remark(stack v1alpha1.ChangeStack) string {
	switch {
	case stack.Phase == v1alpha1.StackApplied:
		return " (applied already)"
	case stack.Plan.Kind != "":
		return fmt.Sprintf(" (%s; %s)", strings.ToLower(string(stack.Plan.Kind)), stack.Plan.Cause)
	}
	return ""
}

func verb(actions []string) string {
	if len(actions) > 1 && slices.Contains(actions, "create") {
		return "replace"
	}
	return strings.Join(actions, ", ")
}

func approvals(given []v1alpha1.Decision, required int32) string {
	if required < 2 {
		return ""
	}
	text := fmt.Sprintf("%d of %d", len(given), required)
	for _, decision := range given {
		text += ", by " + decision.User
	}
	return text
}

func showFacts(to io.Writer, rows [][2]string) {
	for _, row := range rows {
		if row[1] != "" {
			fmt.Fprintf(to, "%-11s %s\n", row[0]+":", row[1])
		}
	}
}
