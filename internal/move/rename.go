package move

import (
	"context"
	"fmt"
	"io/fs"
	"os"

	"github.com/hashicorp/hcl/v2"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/moves"
)

// rename moves a folder, with all the stacks in it and whatever else it holds.
func (m *mover) rename(ctx context.Context, from, to string) error {
	before, err := m.snapshot(ctx, from)
	if err != nil {
		return err
	}
	var stacks []string
	for _, dir := range sortedKeys(before) {
		if fsutil.Within(from, dir) {
			stacks = append(stacks, dir)
		}
	}
	if err := m.checkRename(before, stacks, from, to); err != nil {
		return err
	}
	for _, dir := range stacks {
		before[dir].storedPaths()
	}
	r := relocation{moved: map[string]string{from: to}}
	if err := m.relocate(r, before); err != nil {
		return err
	}
	after, err := m.settle(ctx, before, r.place, to)
	if err != nil {
		return err
	}
	var diags hcl.Diagnostics
	for _, dir := range sortedKeys(before) {
		diags = append(diags, m.checkKept(before[dir], after[r.place(dir)], r.place, true)...)
	}
	if diags.HasErrors() {
		return diags
	}
	for _, dir := range stacks {
		if err := m.record(m.draft.name(dir), m.draft.name(r.place(dir))); err != nil {
			return err
		}
	}
	return nil
}

func (m *mover) checkRename(before snapshot, stacks []string, from, to string) error {
	name, newName := m.draft.name(from), m.draft.name(to)
	entries, _ := os.ReadDir(to)
	var stackFile string
	_ = walk(from, func(path string, entry fs.DirEntry) error { // The draft has been read whole.
		if entry.Name() == config.StackFileName {
			stackFile = path
		}
		return nil
	})
	switch {
	case stackFile != "":
		return fmt.Errorf("%s generates stacks, which yuba does not move. Move it yourself, and record each of them in %s", m.draft.name(stackFile), moves.FileName)
	case len(stacks) == 0:
		return fmt.Errorf("there is no stack in %s", name)
	case fsutil.Within(from, to):
		return fmt.Errorf("%s cannot move into itself. Move it to another name first", name)
	case before[to] != nil:
		return fmt.Errorf("%s is a stack already. To merge the two, run: yuba move '%s:*' %[1]s", newName, name)
	case len(entries) > 0 || fsutil.Present(to) && !fsutil.IsDir(to):
		return fmt.Errorf("%s exists already. Give the folder's whole new path, or move what is there out of the way", newName)
	}
	for _, dir := range stacks {
		if err := m.checkMovable(before[dir]); err != nil {
			return err
		}
		if s := before[dir].Config; s.Terraform.Source != "" && !fsutil.Within(from, s.DownloadDir) && s.RemoteState == nil && before[dir].Code.Backend() == nil {
			return fmt.Errorf("%s may keep a local state under its download_dir, which is named after the folder. Give it a backend first", m.draft.name(dir))
		}
	}
	return nil
}

// settle reads the stacks once files have moved, after mending the dependencies that did not follow.
func (m *mover) settle(ctx context.Context, before snapshot, place func(string) string, plain ...string) (snapshot, error) {
	after, err := m.snapshot(ctx, plain...)
	if err != nil {
		return nil, err
	}
	if changed, err := m.pinDependencies(before, after, place); err != nil || !changed {
		return after, err
	}
	return m.snapshot(ctx, plain...)
}

// checkKept holds a stack that keeps all its code against what it becomes.
func (m *mover) checkKept(before, after *stack, place func(string) string, keepsLinks bool) hcl.Diagnostics {
	if after == nil {
		return refusal(hcl.Range{}, "A stack would be lost", "%s would no longer be found. Choose a folder that is not hidden.", m.draft.name(before.Config.Dir))
	}
	c := comparison{m, before, after, place}
	if diags := c.checkReadable(); len(diags)+len(before.problems) > 0 {
		return diags
	}
	if c.compareSettings(); before.Config.Terraform.Source == "" {
		c.compareStoredPaths(func(hcl.Range) bool { return true })
	}
	var diags hcl.Diagnostics
	if m.relocated && (before.Config.Dir != after.Config.Dir || before.readsMoved(place)) {
		diags = m.checkReads(before, []*stack{after}, place)
	}
	if keepsLinks {
		diags = append(diags, c.checkLinks()...)
	}
	return diags
}
