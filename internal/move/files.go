package move

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"github.com/hashicorp/hcl/v2"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/tofu"
	"github.com/yuba/yuba/internal/workfile"
)

// The modules and files in the source's folder go along to the same path in the destination's, so that
// a path which a resource has stored stays as it is. What the source or another stack still needs is copied.

func (t *transferring) moveFiles(ctx context.Context) error {
	t.files = relocation{moved: map[string]string{}, copied: map[string]string{}, merged: map[string]string{}}
	t.files.homes = map[string]string{t.from.Config.Dir: t.to.Config.Dir, t.from.Code.Dir: t.to.Code.Dir}
	var err error
	if t.merges() {
		t.files.merged[t.from.Config.Dir] = t.to.Config.Dir
		for _, dir := range slices.Compact([]string{t.from.Config.Dir, t.from.Code.Dir}) {
			if err == nil {
				err = t.takeAll(dir)
			}
		}
	} else {
		err = t.takeNamed(ctx)
	}
	if err != nil {
		return err
	}
	stacks := maps.Clone(t.before)
	stacks[t.to.Config.Dir] = t.to
	return t.relocate(t.files, stacks)
}

// isStackFile reports whether a file is part of the stack itself, rather than something that its code reads.
func isStackFile(s *stack, path string) bool {
	name, dir := filepath.Base(path), filepath.Dir(path)
	isGenerated := slices.ContainsFunc(s.Config.Blocks(), func(b config.Written) bool {
		return b.Kind == "generate" && fsutil.Abs(s.Config.Dir, b.Text("path")) == path
	})
	return isGenerated || (dir == s.Config.Dir || dir == s.Code.Dir) &&
		(module.IsCode(name) || module.IsAutoVarFile(name) || name == tofu.LockFile || path == s.Config.Path)
}

// takeAll empties a folder of the stack that is merged away, but for its state and the stacks inside it.
func (t *transferring) takeAll(dir string) error {
	entries, err := os.ReadDir(dir)
	ignores, leftOver := filepath.Join(dir, ignoreFile), false
	for _, entry := range entries {
		switch path := filepath.Join(dir, entry.Name()); {
		case err != nil || path == ignores:
		case entry.Name() == config.StackFileName:
			leftOver = true
		case isStackFile(t.from, path):
			err = t.draft.set(path, nil)
		case carve.IsWorkingFile(entry.Name()) || workfile.IsState(path) || t.request.HoldsStack(path) || path == t.from.Code.Dir || dir == t.draft.root:
			leftOver = true
		default:
			err = t.take(path, false)
		}
	}
	if err == nil && !leftOver && fsutil.Present(ignores) {
		return t.draft.set(ignores, nil)
	}
	return err
}

// takeNamed takes the files and modules that the moved code names.
func (t *transferring) takeNamed(ctx context.Context) error {
	paths := slices.Clone(t.done.Paths)
	for _, read := range t.from.found() {
		outermost := read.Via
		for outermost.Next != nil {
			outermost = outermost.Next
		}
		if slices.ContainsFunc(t.done.Ranges, func(at hcl.Range) bool { return at.Overlaps(outermost.At) }) {
			paths = append(paths, t.filesOf(read)...)
		}
	}
	var kept []string
	rest := t.readOne(ctx, t.from.Config.Dir)
	for _, read := range rest.found() {
		kept = append(kept, t.filesOf(read)...)
	}
	kept = append(kept, rest.Config.Reads.Files...)
	if len(paths) > 0 {
		t.before.findAll()
		for _, other := range t.before {
			for _, read := range other.found() {
				if other != t.from && other != t.to && t.along(read.Path) != read.Path {
					kept = append(kept, t.filesOf(read)...)
				}
			}
		}
	}
	slices.Sort(paths)
	var taken []string
	for _, path := range paths {
		path = t.outermostLink(t.from.Code.Overlay.Locate(path))
		overlaps := func(other string) bool { return fsutil.Within(path, other) || fsutil.Within(other, path) }
		if t.along(path) == path || path == t.from.Config.Dir || path == t.from.Code.Dir || !fsutil.Present(path) || isStackFile(t.from, path) ||
			carve.IsWorkingFile(filepath.Base(path)) || t.request.HoldsStack(path) || slices.ContainsFunc(taken, overlaps) {
			continue
		}
		if err := t.take(path, slices.ContainsFunc(kept, overlaps)); err != nil {
			return err
		}
		taken = append(taken, path)
	}
	return nil
}

// filesOf lists what a read covers. The stack's own folder stands only for the files in it that may be meant.
func (t *transferring) filesOf(read module.Read) (paths []string) {
	if read.Path != t.from.Config.Dir && read.Path != t.from.Code.Dir {
		return []string{read.Path}
	}
	pattern := read.Pattern
	if read.Extent != module.Glob {
		pattern += "*"
	}
	matches, _ := doublestar.Glob(os.DirFS(read.Path), pattern)
	for _, match := range matches {
		paths = append(paths, filepath.Join(read.Path, match))
	}
	return paths
}

// outermostLink is the link through which a path leads, or else the path.
func (t *transferring) outermostLink(path string) string {
	for dir := path; t.along(dir) != dir; dir = filepath.Dir(dir) {
		if _, isLink := t.draft.links[dir]; isLink {
			path = dir
		}
	}
	return path
}

// take sends a file or folder along, unless the destination has the same.
func (t *transferring) take(path string, keep bool) error {
	to := t.along(path)
	_, isLink := t.draft.links[path]
	switch {
	case !fsutil.Present(to) && keep:
		t.files.copied[path] = to
		t.note("%s is still needed where it is, so %s gets a copy.", t.draft.name(path), t.draft.name(t.to.Config.Dir))
	case !fsutil.Present(to):
		t.files.moved[path] = to
	case !isLink && fsutil.IsDir(path) && fsutil.IsDir(to):
		entries, err := os.ReadDir(path)
		for _, entry := range entries {
			if err == nil {
				err = t.take(filepath.Join(path, entry.Name()), keep)
			}
		}
		return err
	case isSameFile(path, to) && keep:
	case isSameFile(path, to):
		t.files.merged[path] = to
		return t.draft.set(path, nil)
	case t.merges() && strings.HasPrefix(strings.ToUpper(filepath.Base(path)), "README"):
		t.files.moved[path] = filepath.Join(filepath.Dir(to), filepath.Base(t.from.Config.Dir)+"-"+filepath.Base(path))
	default:
		return fmt.Errorf("%s has to go along, and %s is something else. Rename one of them first", t.draft.name(path), t.draft.name(to))
	}
	return nil
}

func isSameFile(a, b string) bool {
	first, errA := os.ReadFile(a)
	second, errB := os.ReadFile(b)
	return fsutil.Real(a) == fsutil.Real(b) || errA == nil && errB == nil && bytes.Equal(first, second)
}
