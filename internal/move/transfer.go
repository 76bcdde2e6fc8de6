package move

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/backend"
	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/tofu"
)

// transferring is a move of blocks, or a merge, under way.
type transferring struct {
	*mover
	before   snapshot
	from, to *stack
	request  carve.Transfer
	done     *carve.Transferred
	files    relocation
	// configs holds each terragrunt.hcl that changes, as it was.
	configs map[string][]byte
}

func (t *transferring) merges() bool { return len(t.request.Take) == 0 }

// transfer moves blocks to another stack, or all of them.
func (m *mover) transfer(ctx context.Context, from, to string, request Request) error {
	before, err := m.snapshot(ctx, from, to)
	if err != nil {
		return err
	}
	t := &transferring{mover: m, before: before, from: before[from], to: before[to], configs: map[string][]byte{}}
	if t.from == nil {
		return fmt.Errorf("there is no stack at %s", m.draft.name(from))
	}
	t.request = carve.Transfer{From: t.from.Party, Take: request.Take, As: request.As, Needs: before.graph(), Values: m.values}
	for _, dir := range sortedKeys(before) {
		if dir != from && dir != to {
			t.request.Others = append(t.request.Others, before[dir].Party)
		}
	}
	if err := t.checkEditable(t.from); err != nil {
		return err
	}
	if t.to == nil {
		err = t.createDestination(ctx, to)
	} else {
		err = t.checkEditable(t.to)
	}
	if err != nil {
		return err
	}
	t.request.To = t.to.Party
	t.from.found()
	t.from.storedPaths()
	for _, step := range []func(context.Context) error{t.moveCode, t.moveFiles, t.readDirectly, t.prune, t.check, t.recordBlocks} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// checkEditable refuses a stack whose code is not its own.
func (t *transferring) checkEditable(s *stack) error {
	const summary = "The stack's code is not its own"
	name, at := t.draft.name(s.Config.Dir), s.Config.Terraform.SourceRange
	if err := t.checkMovable(s); err != nil {
		return err
	}
	if s.Code.Remote || !fsutil.Within(t.draft.root, s.Code.Dir) {
		return refusal(at, summary, "%s takes it from outside the repository. Change the code there, and record the move in moves.hcl by hand.", name)
	}
	for _, dir := range sortedKeys(t.before) {
		other := t.before[dir]
		tree, _ := t.reader.ReadTreeOver(other.Code.Module, nil, other.Code.Overlay)
		isOurs := func(code *module.Module) bool { return fsutil.Real(code.Dir) == fsutil.Real(s.Code.Dir) }
		if other != s && slices.ContainsFunc(slices.Collect(maps.Values(tree.Modules)), isOurs) {
			return refusal(at, summary, "%s shares the module %s with %s, which would change too. Give it a copy first. "+
				"Or change the module for all, and record each stack's move in moves.hcl by hand.", name, t.draft.name(s.Code.Dir), t.draft.name(dir))
		}
	}
	return nil
}

func (t *transferring) createDestination(ctx context.Context, dir string) error {
	if config.FindFile(dir) != "" || fsutil.Present(dir) && !fsutil.IsDir(dir) {
		return fmt.Errorf("%s is not a stack, and is in the way of one. Choose another folder", t.draft.name(dir))
	}
	if err := t.draft.open(dir); err != nil {
		return err
	}
	t.request.To = t.readOne(ctx, dir).Party
	made, err := t.request.NewDestination(t.reader)
	if err != nil {
		return err
	}
	if ignore, _ := readFile(t.draft.real(filepath.Join(t.from.Config.Dir, ignoreFile))); ignore != nil && ignore.Link == "" && !fsutil.Present(filepath.Join(dir, ignoreFile)) {
		made.Changes[filepath.Join(dir, ignoreFile)] = ignore
	}
	t.noteAll(made)
	if err := t.apply(made.Changes); err != nil {
		return err
	}
	r := relocation{copied: map[string]string{}}
	for _, path := range made.Paths {
		if to := filepath.Join(dir, fsutil.Rel(t.from.Config.Dir, path)); fsutil.Exists(path) && !fsutil.Present(to) && !isStackFile(t.from, path) {
			r.copied[path] = to
		}
	}
	if err := t.relocate(r, t.before); err != nil {
		return err
	}
	t.to = t.readOne(ctx, dir)
	return t.checkNewDestination()
}

// checkNewDestination refuses a stack that its copied settings would not leave empty and apart.
func (t *transferring) checkNewDestination() error {
	const summary, remedy = "Cannot set up the new stack", "Create it first, with a terragrunt.hcl and no resources."
	name, model := t.draft.name(t.to.Config.Dir), t.draft.name(t.from.Config.Dir)
	if len(t.to.problems) > 0 {
		problem := t.to.problems[0]
		return refusal(hcl.Range{}, summary, "The settings of %s do not work in %s: %s. %s\n%s", model, name, problem.Summary, problem.Detail, remedy)
	}
	if t.to.Config.Terraform.Source != "" || t.to.Code.Remote || len(t.to.Code.All("resource"))+len(t.to.Code.All("module")) > 0 {
		return refusal(t.to.Config.Terraform.SourceRange, summary, "With the includes of %s, %s would get code that is not to move. %s", model, name, remedy)
	}
	if stateOf(t.from).RawEquals(stateOf(t.to)) {
		return refusal(hcl.Range{}, summary, "With the backend of %s, %s would have the same state. %s", model, name, remedy)
	}
	return nil
}

// stateOf is equal for two stacks whose files show no difference in where their state is.
func stateOf(s *stack) cty.Value {
	var args tofu.Args
	for _, extra := range s.Config.Terraform.ExtraArguments {
		if slices.Contains(extra.Commands, "init") {
			args = append(args, extra.Arguments...)
		}
	}
	b := backend.Read(s.Code.Module, module.Variables{Dir: s.Code.Dir, Overlay: s.Code.Overlay, Inputs: s.Config.Inputs}, s.Config.RemoteState, args)
	if b.Kind == "local" {
		return cty.StringVal(fsutil.Abs(s.Config.WorkingDir(), b.LocalPath(nil, "default")))
	}
	if block := s.Code.Backend(); b.Kind == "cloud" && block != nil {
		return cty.StringVal(b.Kind)
	}
	return cty.ObjectVal(b.Settings)
}

func (t *transferring) noteAll(done *carve.Transferred) {
	for _, note := range done.Notes {
		t.note("%s", note)
	}
	for _, difference := range done.Differences {
		t.change(difference.At, "%s", difference.Text)
	}
}

// apply writes changes into the draft. New files are as private as the most private one of the source's code.
func (t *transferring) apply(changes carve.Changes) error {
	mode := os.FileMode(0o644)
	for _, file := range t.from.Code.Files {
		if info, err := os.Stat(t.draft.real(file.Path)); err == nil && !strings.Contains(string(file.Source), config.Signature) {
			mode &= info.Mode().Perm() | 0o600
		}
	}
	for path, file := range changes {
		if _, seen := t.configs[path]; !seen && filepath.Base(path) == config.FileName {
			content, _ := os.ReadFile(path)
			t.configs[path] = fsutil.TrimBOM(content)
		}
		if file != nil && file.Mode == 0 {
			file.Mode = mode
		}
	}
	return t.draft.setAll(changes)
}

func (t *transferring) moveCode(context.Context) (err error) {
	if t.done, err = t.request.Work(t.reader); err != nil {
		return err
	}
	t.exports = t.done.Exports
	t.noteAll(t.done)
	for from, to := range t.done.VarFiles {
		t.copies[t.draft.real(from)] = t.draft.real(to)
		if info, err := os.Stat(t.draft.real(from)); err == nil && t.done.Changes[to] != nil {
			t.done.Changes[to].Mode = info.Mode().Perm()
		}
	}
	return t.apply(t.done.Changes)
}

func (t *transferring) readDirectly(ctx context.Context) error {
	if t.merges() {
		if _, err := t.settle(ctx, t.before, t.files.place); err != nil {
			return err
		}
	}
	to := t.readOne(ctx, t.to.Config.Dir)
	if diags := (comparison{mover: t.mover, after: to}).checkReadable(); diags.HasErrors() {
		return diags
	}
	changes, notes, err := carve.ReadDirectly(t.reader, to.Party)
	if err != nil {
		return err
	}
	t.noteAll(&carve.Transferred{Notes: notes})
	return t.apply(changes)
}

// prune removes the dependencies, locals and outputs that the move has left unused.
func (t *transferring) prune(ctx context.Context) error {
	now, err := t.snapshot(ctx, t.from.Config.Dir, t.to.Config.Dir)
	if err != nil {
		return err
	}
	for _, dir := range sortedKeys(now) {
		original, isEdited := t.configs[filepath.Join(dir, config.FileName)]
		var isRead func(string) bool
		if dir == t.from.Config.Dir || dir == t.to.Config.Dir {
			// An output that nothing here read before may have readers elsewhere.
			isRead = func(output string) bool {
				return now.reads(dir, output) || t.before[dir] != nil && t.before[dir].Code.Find("output", output) != nil && !t.before.reads(dir, output)
			}
		} else if !isEdited {
			continue
		}
		if !isEdited {
			original, _ = os.ReadFile(filepath.Join(dir, config.FileName))
		}
		changes, err := carve.Prune(t.reader, now[dir].Party, fsutil.TrimBOM(original), isRead)
		if err == nil {
			err = t.apply(changes)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// reads reports whether any stack may read an output.
func (all snapshot) reads(dir, output string) bool {
	for _, s := range all {
		if slices.ContainsFunc(s.Config.Dependencies, func(dep *config.Dependency) bool {
			return fsutil.Real(dep.Dir) == dir && (dep.UsesAll || slices.Contains(dep.Uses, output))
		}) {
			return true
		}
	}
	return false
}

func (t *transferring) check(ctx context.Context) error {
	from, to := t.from.Config.Dir, t.to.Config.Dir
	after, err := t.snapshot(ctx, from, to)
	if err != nil {
		return err
	}
	reasons := map[[2]string][]string{}
	for edge, all := range t.done.Reasons {
		for _, reason := range all {
			reasons[edge] = append(reasons[edge], t.line(reason.At)+": "+reason.Text)
		}
	}
	if err := t.checkCycle(t.before, after, reasons, from, to); err != nil {
		return err
	}
	var diags hcl.Diagnostics
	for _, dir := range sortedKeys(t.before) {
		if dir != from {
			diags = append(diags, t.checkKept(t.before[dir], after[dir], t.files.place, t.merges())...)
		}
	}
	diags = append(diags, t.checkMoved(after)...)
	if diags.HasErrors() {
		return diags
	}
	return nil
}

// checkMoved holds the source against the two stacks that now share its code.
func (t *transferring) checkMoved(after snapshot) hcl.Diagnostics {
	to := after[t.to.Config.Dir]
	moved, both := comparison{t.mover, t.from, to, t.along}, []*stack{to}
	diags := moved.checkReadable()
	if rest := after[t.from.Config.Dir]; !t.merges() {
		stays := comparison{t.mover, t.from, rest, t.files.place}
		diags, both = append(diags, stays.checkReadable()...), append(both, rest)
		stays.compareSettings()
	}
	if diags.HasErrors() {
		return diags
	}
	for _, name := range sortedKeys(t.done.Variables) {
		if newName := t.done.Variables[name]; to.Code.Find("variable", newName) != nil {
			moved.compareVariable(name, newName)
		}
	}
	moved.compareAccess()
	moved.compareStoredPaths(func(call hcl.Range) bool { return slices.Contains(t.done.Ranges, call) })
	for _, block := range t.from.Config.Blocks() {
		if module.IsCode(block.Text("path")) || slices.ContainsFunc(to.Config.Blocks(), func(other config.Written) bool { return other.Title == block.Title }) {
			continue
		}
		if text := fmt.Sprintf("%s lacks the %s of %s. Add it there, if what moves needs it.", t.draft.name(to.Config.Dir), block.Title, t.draft.name(t.from.Config.Dir)); t.merges() || block.Kind == "generate" && strings.Contains(block.Text("path"), ".tfvars") {
			t.change(block.Range, "%s", text)
		} else {
			t.note("%s", text)
		}
	}
	return t.checkReads(t.from, both, t.along, t.files.place, func(path string) string { return path })
}

// along is where a path in the source's folder is for the code that moves.
func (t *transferring) along(path string) string {
	path, _ = follow(t.files.homes, path)
	return path
}

func (t *transferring) recordBlocks(context.Context) error {
	from, to := t.draft.name(t.from.Config.Dir), t.draft.name(t.to.Config.Dir)
	for _, block := range t.done.Blocks {
		destination := to
		if block.From != block.To {
			destination += ":" + block.To.String()
		} else if t.merges() {
			continue
		}
		if err := t.record(from+":"+block.From.String(), destination); err != nil {
			return err
		}
	}
	if t.merges() {
		return t.record(from+":*", to)
	}
	return nil
}
