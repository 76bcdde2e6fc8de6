package affected

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/run"
)

// Ledger records one apply. SinceApplied makes it.
type Ledger struct {
	repo *git.Repo
	// head is the commit that is being applied, and tip where RecordRef points.
	head, tip string
	before    record
	// unrecordable says why applying a stack would not leave it as head describes it, and current
	// holds the stacks that need no apply, by folder.
	unrecordable map[string]string
	current      map[string]bool
	lastUpstream map[string]string
	// stateVersion may be nil.
	stateVersion  func(context.Context, string) string
	hasDependents map[string]bool
	deleted       []string
	written       bool
}

// Begin notes, before anything is applied, all that the run may touch. If it then dies, the next
// run takes those stacks up, whatever the files say.
func (l *Ledger) Begin(ctx context.Context, selected *Result) error {
	next, all := l.next(), *selected
	all.Stacks = slices.Clone(all.Stacks)
	all.AddDependents()
	for _, stack := range all.Stacks {
		if stack.Status == Deleted {
			continue
		}
		e := next.Stacks[l.key(stack.Dir)]
		if e.Changed = next.Run; stack.Status != Dependent {
			e.Unfinished = l.head
		}
		next.Stacks[l.key(stack.Dir)] = e
	}
	return l.write(ctx, next, "Begin to apply")
}

// Finish replaces what Begin feared with what happened.
func (l *Ledger) Finish(ctx context.Context, job run.Job, report *run.Report) error {
	next := l.next()
	if !slices.ContainsFunc(report.Results, touched) && slices.ContainsFunc(report.Results, withheld) {
		return l.write(ctx, next, "Apply nothing of")
	}
	results := map[string]*rollout.Result{}
	for _, dir := range job.Conditional {
		results[dir] = &rollout.Result{Status: rollout.NoChanges} // The report leaves out those that were not needed.
	}
	var applied []string
	for _, result := range report.Results {
		if result.Removed {
			continue
		}
		if results[result.Dir] = result; result.Touched {
			applied = append(applied, result.Dir)
		}
	}
	versions := l.stateVersions(ctx, applied)
	for dir := range l.current {
		e := next.Stacks[l.key(dir)]
		e.Commit = l.head
		next.Stacks[l.key(dir)] = e
	}
	for dir, result := range results {
		e := next.Stacks[l.key(dir)]
		if version, read := versions[dir]; read {
			e.State = version
		}
		if touched(result) {
			e.Changed = next.Run
		}
		switch {
		case !fsutil.Within(job.Project.Root, dir) && !touched(result):
			continue
		// The files of a dependency outside the project were not compared with head.
		case succeeded(result) && l.unrecordable[dir] == "" && fsutil.Within(job.Project.Root, dir) && !savedInPart(result):
			e.Commit, e.Unfinished = l.head, ""
			if inStep(job, results, dir) {
				e.Checked = next.Run
			}
		case result.Status != rollout.Skipped || touched(result):
			e.Unfinished = l.head
		}
		next.Stacks[l.key(dir)] = e
	}
	for _, dir := range l.deleted {
		// It stays on record, and so in every report, for as long as its state holds resources.
		left := slices.ContainsFunc(job.Removed, func(r run.Removed) bool { return r.Dir == dir })
		if !left || slices.ContainsFunc(report.Results, func(r *rollout.Result) bool { return r.Dir == dir && succeeded(r) }) {
			delete(next.Stacks, l.key(dir))
		}
	}
	return l.write(ctx, next, "Apply")
}

// inStep reports whether a stack that succeeded, or was not needed, was judged on the outputs that its dependencies have now.
func inStep(job run.Job, results map[string]*rollout.Result, dir string) bool {
	stack := job.Project.Stacks[dir]
	// A saved plan settles which stacks are needed before any is applied.
	settledEarly := results[dir].Plan == nil && (job.OutDir != "" || job.Args.Value("") != "")
	return !slices.ContainsFunc(stack.Needs, func(need string) bool {
		switch result := results[need]; {
		case result == nil:
			return false
		// --queue-ignore-errors and an ignore block both go on past a dependency that is left half done.
		case result.IsFailure() || touched(result) && !succeeded(result):
			return true
		default:
			return (settledEarly || job.IgnoreOrder) && result.Plan != nil &&
				slices.ContainsFunc(result.Plan.Changing, func(name string) bool { return stack.Reads(need, name) })
		}
	})
}

func succeeded(r *rollout.Result) bool {
	return r.Status == rollout.Applied || r.Status == rollout.NoChanges
}

func withheld(r *rollout.Result) bool {
	return r.Withheld && !strings.Contains(r.Reason, "interrupted")
}

// touched reports whether the stack's state may have changed.
func touched(r *rollout.Result) bool { return r.Touched && r.Status != rollout.NoChanges }

func (l *Ledger) key(dir string) string { return fsutil.Rel(l.repo.Root, dir) }

func (l *Ledger) next() record {
	return record{recordVersion, l.before.Run + 1, maps.Clone(l.before.Stacks)}
}

func (l *Ledger) write(ctx context.Context, next record, verb string) error {
	if !l.written && maps.Equal(next.Stacks, l.before.Stacks) {
		return nil
	}
	content, _ := json.MarshalIndent(next, "", "  ")
	note := git.Note{Ref: RecordRef, Previous: l.tip, Name: recordFile, Message: verb + " " + l.head, Content: append(content, '\n')}
	if !l.written {
		note.Keeps = l.head
	}
	tip, err := l.repo.Write(ctx, note)
	if err != nil {
		return fmt.Errorf("cannot write %s, which another apply may be using: %w", RecordRef, err)
	}
	l.tip, l.written = tip, true
	return nil
}
