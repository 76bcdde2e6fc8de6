package affected

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"sync"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/project"
)

// SinceApplied compares each stack with the commit at which it was last applied. It refuses a
// checkout that is older than the record, and with toApply one from another line of history too.
func (p Project) SinceApplied(ctx context.Context, toApply bool) (*Result, *Ledger, error) {
	repo, err := git.Open(ctx, p.Dir, p.Host.Env)
	if err != nil {
		return nil, nil, err
	}
	l := &Ledger{repo: repo, unrecordable: map[string]string{}, current: map[string]bool{}}
	if l.head, err = repo.Commit(ctx, "HEAD"); err != nil {
		return nil, nil, err
	}
	if l.before, l.tip, err = readRecord(ctx, repo); err != nil {
		return nil, nil, err
	}
	t, err := p.read(ctx, repo, repo.Root)
	if err != nil {
		return nil, nil, err
	}
	if t.ungenerated != nil {
		return nil, nil, t.ungenerated
	}
	changes, deleted, err := l.changesSince(ctx, p, t, toApply)
	if err != nil {
		return nil, nil, err
	}
	l.findLastUpstream(t)
	var mu sync.Mutex
	result, err := t.choose(ctx, func(f *footprint) Stack {
		verdict := l.judge(t, f, changes)
		dirty := len(t.reasons(f, changes[l.head])) > 0
		mu.Lock()
		defer mu.Unlock()
		if dirty {
			l.unrecordable[f.stack.Dir] = "uncommitted changes"
		} else if flag := configuredInPart(f.stack); flag != "" {
			l.unrecordable[f.stack.Dir] = flag + " in its extra_arguments"
		} else if len(verdict.Reasons) == 0 && verdict.Note == "" && !f.diags.HasErrors() {
			l.current[f.stack.Dir] = true
		}
		return verdict
	})
	if err != nil {
		return nil, nil, err
	}
	l.followUnrecorded(ctx, p, result)
	result.Stacks, result.warnings = append(result.Stacks, deleted...), l.warnings(t, toApply)
	return result, l, nil
}

// changesSince diffs the files on disk with each commit that the record names for the project, and with HEAD.
func (l *Ledger) changesSince(ctx context.Context, p Project, t *tree, toApply bool) (changes map[string]*changeSet, deleted []Stack, err error) {
	commits := map[string]string{l.head: ""}
	for _, key := range slices.Sorted(maps.Keys(l.before.Stacks)) {
		dir, e := filepath.Join(l.repo.Root, key), l.before.Stacks[key]
		// A plain OpenTofu folder is a stack only to a run that starts there.
		if !fsutil.Within(t.dir, dir) || t.stacks[dir] == nil && project.HasOwnCode(dir) {
			continue
		}
		commits[e.Commit], commits[e.Unfinished] = t.spell(dir), t.spell(dir)
		if t.stacks[dir] == nil {
			deleted, l.deleted = append(deleted, t.bury(t.spell(dir), cmp.Or(e.Unfinished, e.Commit, l.head))), append(l.deleted, dir)
		}
	}
	delete(commits, "")
	changes = map[string]*changeSet{}
	for _, commit := range slices.Sorted(maps.Keys(commits)) {
		if err := l.refuseRollback(ctx, commit, commits[commit], toApply); err != nil {
			return nil, nil, err
		}
		diff, err := l.repo.Diff(ctx, commit, git.WorkingTree)
		if err != nil {
			return nil, nil, err
		}
		if changes[commit], err = p.compare(ctx, l.repo, t, commit, diff); err != nil {
			return nil, nil, err
		}
	}
	return changes, deleted, nil
}

func (l *Ledger) refuseRollback(ctx context.Context, applied, stack string, toApply bool) error {
	if applied == l.head {
		return nil
	}
	if found, err := l.repo.Lookup(ctx, applied); err != nil {
		return err
	} else if found != applied {
		return fmt.Errorf("%s was applied at commit %s, which this clone lacks. Fetch %s with its history", stack, git.Short(applied), RecordRef)
	}
	if follows, err := l.repo.IsAncestor(ctx, applied, l.head); follows || err != nil {
		return err
	}
	precedes, err := l.repo.IsAncestor(ctx, l.head, applied)
	switch {
	case err != nil:
		return err
	case precedes:
		return fmt.Errorf("this is commit %s, but %s has been applied at the later commit %s. Going on would roll it back. "+
			"Run the pipeline of the newest commit. To undo a change, revert it in a new one", git.Short(l.head), stack, git.Short(applied))
	case l.repo.Shallow(ctx):
		return fmt.Errorf("this shallow clone cannot tell whether it follows commit %s, at which %s was applied. %s", git.Short(applied), stack, git.Unshallow)
	case toApply:
		return fmt.Errorf("%s has been applied at commit %s, which is not in the history of this one. Going on could roll it back. "+
			"Merge that commit first.\n%s", stack, git.Short(applied), startAfresh)
	}
	return nil
}

// findLastUpstream notes for each stack which of those upstream, at any depth, was applied last.
func (l *Ledger) findLastUpstream(t *tree) {
	l.lastUpstream = map[string]string{}
	changed := func(dir string) int { return l.before.Stacks[l.key(dir)].Changed }
	for _, path := range t.order {
		dir := filepath.Join(t.dir, path)
		for _, need := range t.stacks[dir].Needs {
			for _, upstream := range []string{need, l.lastUpstream[need]} {
				if last := l.lastUpstream[dir]; upstream != "" && (last == "" || changed(upstream) > changed(last)) {
					l.lastUpstream[dir] = upstream
				}
			}
		}
	}
}

func (l *Ledger) judge(t *tree, f *footprint, changes map[string]*changeSet) Stack {
	e := l.before.Stacks[l.key(f.stack.Dir)]
	verdict := Stack{Status: Pending}
	if e.Commit != "" {
		if verdict.Reasons = t.reasons(f, changes[e.Commit]); len(verdict.Reasons) > 0 {
			verdict.Status = Changed
		}
	}
	switch {
	case e.Unfinished != "":
		verdict.Note = "was not applied in full at " + git.Short(e.Unfinished)
	case e.Commit == "":
		verdict.Note = "has no apply on record"
	default:
		for _, need := range t.stacks[f.stack.Dir].Needs {
			if l.before.Stacks[l.key(need)].Changed > e.Checked && t.stacks[f.stack.Dir].Reads(need, "") {
				verdict.Note = "has not run since " + t.spell(need) + " was applied"
			}
		}
		if last := l.lastUpstream[f.stack.Dir]; verdict.Note == "" && last != "" && l.before.Stacks[l.key(last)].Changed > e.Checked && f.readsOutside() {
			verdict.Note = "has not run since " + t.spell(last) + " was applied"
		}
	}
	return verdict
}

func (l *Ledger) warnings(t *tree, toApply bool) (warnings []string) {
	if l.tip == "" {
		warnings = append(warnings, "No apply is on record, so every stack is selected. If the record is on the server, fetch it first: "+
			"git fetch origin '+refs/yuba/*:refs/yuba/*'")
	}
	if toApply {
		for _, dir := range slices.Sorted(maps.Keys(l.unrecordable)) {
			warnings = append(warnings, t.spell(dir)+" has "+l.unrecordable[dir]+", so it is not recorded as applied.")
		}
	}
	return warnings
}
