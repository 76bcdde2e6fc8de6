package move

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/dag"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
)

// The edits follow only what is spelled plainly. So every stack is evaluated before and after, and must mean the same.

// change records a way in which the next plan would not be empty.
func (m *mover) change(at hcl.Range, format string, args ...any) {
	diag := &hcl.Diagnostic{Severity: hcl.DiagError, Summary: "The move would change more than the place", Detail: fmt.Sprintf(format, args...)}
	if at.Filename != "" {
		diag.Subject = &at
	}
	if !slices.ContainsFunc(m.changes, func(other *hcl.Diagnostic) bool { return other.Error() == diag.Error() }) {
		m.changes = append(m.changes, diag)
	}
}

func refusal(at hcl.Range, summary, format string, args ...any) hcl.Diagnostics {
	diag := &hcl.Diagnostic{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(format, args...)}
	if at.Filename != "" {
		diag.Subject = &at
	}
	return hcl.Diagnostics{diag}
}

// comparison holds a stack, or the part of it that moves, against what it becomes.
type comparison struct {
	*mover
	before, after *stack
	place         func(path string) string
}

// checkReadable refuses the errors that a stack did not have before.
func (c comparison) checkReadable() (diags hcl.Diagnostics) {
	for _, problem := range c.after.problems {
		if c.before == nil || !slices.ContainsFunc(c.before.problems, func(old *hcl.Diagnostic) bool { return old.Summary == problem.Summary }) {
			diags = append(diags, &hcl.Diagnostic{Severity: hcl.DiagError, Subject: problem.Subject,
				Summary: fmt.Sprintf("The move would break %s", c.draft.name(c.after.Config.Dir)),
				Detail:  problem.Summary + ". " + problem.Detail + "\nYuba cannot respell this. Write it as a plain path in the stack's own file first."})
		}
	}
	return diags
}

// checkLinks refuses a dependency or source that would lead elsewhere.
func (c comparison) checkLinks() (diags hcl.Diagnostics) {
	const summary, remedy = "A path would lead elsewhere", "Yuba cannot respell it. Write it as a plain path in the stack's own file first."
	name := c.draft.name(c.before.Config.Dir)
	for _, need := range c.before.needs {
		if to := c.place(need); !slices.Contains(c.after.needs, to) && to != c.after.Config.Dir {
			diags = append(diags, refusal(linkTo(c.before, need), summary, "%s would no longer come after %s. %s", name, c.draft.name(to), remedy)...)
		}
	}
	if source := c.before.sourceDir(); c.place(source) != c.after.sourceDir() {
		diags = append(diags, refusal(c.before.Config.Terraform.SourceRange, summary, "%s would have another terraform.source. %s", name, remedy)...)
	}
	return diags
}

func linkTo(s *stack, dir string) hcl.Range {
	links := slices.Clone(s.Config.After)
	for _, dep := range s.Config.Dependencies {
		links = append(links, dep.Link)
	}
	for _, link := range links {
		if fsutil.Real(link.Dir) == dir {
			return link.Range
		}
	}
	return hcl.Range{}
}

// checkReads refuses a module or file that the code finds today, and that none of the stacks would find.
func (m *mover) checkReads(before *stack, after []*stack, places ...func(string) string) (diags hcl.Diagnostics) {
	found := map[string]bool{}
	for _, s := range after {
		for _, read := range s.found() {
			found[m.draft.real(read.Path)] = true
		}
	}
	for _, read := range before.found() {
		path := m.draft.path(m.draft.real(read.Path))
		if !slices.ContainsFunc(places, func(place func(string) string) bool { return found[m.draft.real(place(path))] }) {
			diags = append(diags, refusal(read.Via.At, "A path would lead elsewhere", "%s would no longer find %s. Yuba cannot respell this path. "+
				"Write it as plain text after ${path.module} first.", read.Via.What, m.draft.name(path))...)
		}
	}
	return diags
}

// compareStoredPaths records the resources that hold the path to their module, where that changes. Goes picks the calls that move.
func (c comparison) compareStoredPaths(goes func(call hcl.Range) bool) {
	from, to := c.before.Code.Dir, c.after.Code.Dir
	if filepath.Dir(from) == filepath.Dir(to) && (!c.relocated || !c.before.readsMoved(c.place)) {
		return
	}
	for _, stored := range c.before.storedPaths() {
		if goes(stored.Call) && fsutil.Rel(from, stored.Dir) != fsutil.Rel(to, c.place(stored.Dir)) {
			c.change(stored.At, "This holds the path to its module, which would be another from %s.", c.draft.name(to))
		}
	}
}

// compareVariable records a value that would differ.
func (c comparison) compareVariable(name, newName string) {
	was, had := c.before.Values[name]
	now, has := c.after.Values[newName]
	if had == has && (!had || c.same(was.Value, now.Value)) {
		return
	}
	c.change(c.before.Config.InputRanges[name], "The variable %s would have another value in %s. Set it in the stack's own inputs, to the value that it has today.",
		name, c.draft.name(c.after.Config.Dir))
}

// compareSettings records what would differ in a stack that keeps its code.
func (c comparison) compareSettings() {
	names := maps.Clone(c.before.Values)
	maps.Copy(names, c.after.Values)
	for _, name := range sortedKeys(names) {
		if c.before.Code.Remote || c.before.Code.Find("variable", name) != nil && c.after.Code.Find("variable", name) != nil {
			c.compareVariable(name, name)
		}
	}
	for _, block := range c.before.Config.Generate {
		i := slices.IndexFunc(c.after.Config.Generate, func(other config.Generate) bool { return other.Name == block.Name })
		if !backendBlock.MatchString(block.Contents) && !block.Disable && (i < 0 || !c.sameText(block.Contents, c.after.Config.Generate[i].Contents)) {
			c.change(block.Range, "This block would write another %s in %s. Make it write what it does today.", block.Path, c.draft.name(c.after.Config.Dir))
		}
	}
	c.compareAccess()
}

var backendBlock = regexp.MustCompile(`\bbackend\s+"|"backend"\s*:`)

// compareAccess records a difference in how tofu is run, which may lead the providers to another account.
func (c comparison) compareAccess() {
	before, after, name := c.before.Config, c.after.Config, c.draft.name(c.after.Config.Dir)
	if before.Role.ARN != after.Role.ARN {
		c.change(hcl.Range{}, "What moves would be managed with another iam_role in %s.", name)
	}
	if before.PreventDestroy && !after.PreventDestroy {
		c.change(hcl.Range{}, "What moves would lose its prevent_destroy in %s. Set it there too.", name)
	}
	if len(c.before.Code.Settings("encryption")) > 0 && len(c.after.Code.Settings("encryption")) == 0 {
		c.change(hcl.Range{}, "What moves is encrypted today, and the state of %s is not. Encrypt that first.", name)
	}
	was, now := environmentOf(before), environmentOf(after)
	for _, variable := range sortedKeys(was) {
		if !strings.HasPrefix(variable, "TF_") && !c.sameText(was[variable], now[variable]) {
			c.change(hcl.Range{}, "In %s, extra_arguments would not give %s the value that it has today.", name, variable)
		}
	}
}

func environmentOf(s *config.Stack) map[string]string {
	env := map[string]string{}
	for _, extra := range s.Terraform.ExtraArguments {
		maps.Copy(env, extra.Env)
	}
	return env
}

// same takes two unknown values for equal, and two paths if they lead to the same thing.
func (c comparison) same(a, b cty.Value) bool {
	switch {
	case !a.IsKnown() || !b.IsKnown():
		return a.IsKnown() == b.IsKnown()
	case a.IsNull() || b.IsNull():
		return a.IsNull() == b.IsNull()
	case a.Type() == cty.String && b.Type() == cty.String:
		return c.sameText(a.AsString(), b.AsString())
	case !a.CanIterateElements() || !b.CanIterateElements() || a.LengthInt() != b.LengthInt():
		return a.RawEquals(b)
	}
	for i, j := a.ElementIterator(), b.ElementIterator(); i.Next() && j.Next(); {
		keyA, elementA := i.Element()
		keyB, elementB := j.Element()
		if !c.same(keyA, keyB) || !c.same(elementA, elementB) {
			return false
		}
	}
	return true
}

func (c comparison) sameText(a, b string) bool {
	from, to := c.before.Config.Dir, c.after.Config.Dir
	if module.IsLocalSource(a) && module.IsLocalSource(b) && c.place(filepath.Join(from, a)) == filepath.Join(to, b) {
		return true
	}
	// An absolute path differs from checkout to checkout anyway.
	absolute := regexp.MustCompile(regexp.QuoteMeta(c.draft.root) + `[^\s"']*`)
	return a == b || absolute.ReplaceAllStringFunc(a, func(path string) string { return c.place(filepath.Clean(path)) }) == absolute.ReplaceAllStringFunc(b, filepath.Clean)
}

// checkCycle refuses stacks that would need each other. Reasons holds the references behind the new dependencies.
func (m *mover) checkCycle(before, after snapshot, reasons map[[2]string][]string, dirs ...string) error {
	graph := after.graph()
	reached := graph.Reachable(dirs...)
	maps.DeleteFunc(graph, func(dir string, _ []string) bool { return !reached[dir] })
	_, err := graph.Order()
	cycle, ok := errors.AsType[*dag.CycleError[string]](err)
	if !ok {
		return err
	}
	var text strings.Builder
	for i, to := range cycle.Path[1:] {
		from := cycle.Path[i]
		fmt.Fprintf(&text, "  %s needs %s:\n", m.draft.name(from), m.draft.name(to))
		lines := reasons[[2]string{from, to}]
		if len(lines) == 0 {
			lines = m.whyNeeded(before[from], after[from], to)
		}
		for _, line := range lines[:min(len(lines), 5)] {
			fmt.Fprintf(&text, "    %s\n", line)
		}
		if len(lines) > 5 {
			fmt.Fprintf(&text, "    and %d more\n", len(lines)-5)
		}
	}
	return refusal(hcl.Range{}, "The stacks would depend on each other", "A cycle would have these references.\n%s\n"+
		"Move both ends of one of them, by naming several addresses at once. Or first move what both sides need to a third stack.", text.String())
}

// whyNeeded lists the inputs by which a stack reads another, at the lines that they have today.
func (m *mover) whyNeeded(before, after *stack, dir string) (lines []string) {
	for _, name := range sortedKeys(after.Config.InputOrigins) {
		for _, origin := range after.Config.InputOrigins[name] {
			if fsutil.Real(origin.Dir) != dir {
				continue
			}
			line := fmt.Sprintf("var.%s reads the output %s", name, origin.Output)
			if before != nil && before.Config.InputRanges[name].Filename != "" {
				line = m.line(before.Config.InputRanges[name]) + ": " + line
			}
			lines = append(lines, line)
		}
	}
	if len(lines) == 0 {
		lines = []string{m.draft.name(linkTo(after, dir).Filename) + " has it among its dependencies"}
	}
	return lines
}

func (m *mover) line(at hcl.Range) string {
	return fmt.Sprintf("%s:%d", m.draft.name(at.Filename), at.Start.Line)
}
