package engine

import (
	"context"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/store"
	"github.com/yuba/yuba/internal/workfile"
)

// findInFolders looks for a local state that lies in a folder without code. Such a state moves with its
// folder and leaves no record behind, so this is all that a commit from before the rename can go by.
func (h *history) findInFolders(ctx context.Context, stack *config.Stack, own *store.Location, creates []addr.Block) (best *abandoned) {
	if own.Files == nil || filepath.IsAbs(own.Backend.LocalPath(nil, own.Workspace)) {
		return nil
	}
	if h.leftFolders == nil {
		h.leftFolders = h.engine.foldersWithoutCode(h.root)
	}
	bestScore := 0
	for _, dir := range h.leftFolders {
		there, l := *stack, *own
		there.Dir, there.DownloadDir, l.Dir, l.Files = dir, filepath.Join(dir, workfile.CacheDir), dir, nil
		if findLocalFiles(&l, &there) != nil || l.Identity() == own.Identity() {
			continue
		}
		read, _ := h.read(ctx, &l) // One that this stack's keys cannot open is not its own.
		found := &abandoned{earlierStack{stack: fsutil.Rel(h.root, dir)}, &l, len(read.Managed()), nil}
		if score := likeness(found, read, fsutil.Rel(h.root, stack.Dir), creates); score > bestScore && h.ownedBy(ctx, &l, stack.Dir) == "" {
			best, bestScore = found, score
		}
	}
	return best
}

// foldersWithoutCode lists the folders in which tofu has run, and that are no stack now. It is never nil.
func (e *Engine) foldersWithoutCode(root string) []string {
	dirs, seen := []string{}, map[string]bool{}
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == root {
			return nil //nolint:nilerr // A folder that cannot be read holds no state that tofu could.
		}
		name, dir := entry.Name(), filepath.Dir(path)
		if (workfile.IsToolDir(name) || workfile.HasStateName(name) || name == workfile.WorkspacesDir) && !seen[dir] {
			if seen[dir] = true; !e.isStack(dir) {
				dirs = append(dirs, dir)
			}
		}
		if entry.IsDir() && (strings.HasPrefix(name, ".") || name == "node_modules" || name == workfile.WorkspacesDir) {
			return fs.SkipDir
		}
		return nil
	})
	return dirs
}
