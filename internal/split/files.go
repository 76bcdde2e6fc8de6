package split

import (
	"cmp"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/cutover"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/state"
	"github.com/yuba/yuba/internal/tofu"
	"github.com/yuba/yuba/internal/workfile"
)

// This file changes the user's folders. It deletes only what a round holds a copy of, and what init downloads.

func (s *Splitter) abs(path string) string { return fsutil.Abs(s.options.Dir, path) }

// rebased spells the paths of changes anew.
func rebased(changes carve.Changes, spell func(string) string) carve.Changes {
	result := make(carve.Changes, len(changes))
	for path, file := range changes {
		result[spell(path)] = file
	}
	return result
}

func readFile(path string) (*carve.File, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	content, err := os.ReadFile(path)
	return &carve.File{Content: content, Mode: info.Mode().Perm()}, err
}

// snapshot reads what the files that some changes touch hold now.
func snapshot(all ...carve.Changes) (carve.Changes, error) {
	now := carve.Changes{}
	for _, changes := range all {
		for path := range changes {
			if target, err := os.Readlink(path); err == nil {
				now[path] = &carve.File{Link: target}
			} else if now[path], err = readFile(path); err != nil && !os.IsNotExist(err) {
				return nil, err
			}
		}
	}
	return now, nil
}

func sameFile(a, b *carve.File) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Link == b.Link && cutover.SameText(a.Content, b.Content)
}

// isEdited is the opposite of sameFile, but for a lock file. Init rewrites that, so only another version of a provider counts.
func isEdited(path string, was, now *carve.File) bool {
	if filepath.Base(path) != tofu.LockFile {
		return !sameFile(was, now)
	} else if was == nil || now == nil {
		return false
	}
	locked := carve.LockedVersions(was.Content)
	for provider, version := range carve.LockedVersions(now.Content) {
		if before, has := locked[provider]; has && before != version {
			return true
		}
	}
	return false
}

// writeCode makes some of a round's changes in the real folders, and can be repeated. It first sets
// aside each file that is not as the round found or wrote it.
func (s *Splitter) writeCode(r *round, changes carve.Changes) error {
	now, err := snapshot(rebased(changes, s.abs))
	if err != nil {
		return err
	}
	aside := s.newBackup("edits")
	for _, rel := range slices.Sorted(maps.Keys(changes)) {
		current := now[s.abs(rel)]
		isKnown := slices.ContainsFunc([]*carve.File{r.Before[rel], r.Added[rel], r.Edited[rel]}, func(version *carve.File) bool {
			return version != nil && !isEdited(rel, version, current)
		})
		if current != nil && !isKnown {
			if err := s.setAside(aside, rel, current); err != nil {
				return err
			}
		}
		if err := replaceFile(s.abs(rel), current, changes[rel]); err != nil {
			return err
		}
	}
	return nil
}

// replaceFile keeps the mode of a file that exists.
func replaceFile(path string, current, next *carve.File) error {
	if next == nil {
		return removeIfThere(path)
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	switch {
	case next.Link != "":
		return errors.Join(removeIfThere(path), os.Symlink(next.Link, path))
	case current != nil && current.Link == "":
		return fsutil.WriteAtomic(path, next.Content, current.Perm())
	}
	return fsutil.WriteAtomic(path, next.Content, next.Perm())
}

// below keeps a path that leads out of the source's folder inside dir.
func below(dir, rel string) string { return filepath.Join(dir, strings.ReplaceAll(rel, "../", "up/")) }

func (s *Splitter) setAside(dir, rel string, file *carve.File) (err error) {
	path := below(dir, rel)
	if file.Link != "" {
		err = errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.Symlink(file.Link, path))
	} else {
		err = state.WriteDurably(path, file.Content)
	}
	if err == nil {
		s.report("Set %s aside as %s", rel, s.rel(path))
	}
	return err
}

// moveWorkingFiles moves what running a round's stacks has left in their folders to the backups
// folder. A cache may hold a state, and a manifest the only copy of a file.
func (s *Splitter) moveWorkingFiles(r *round) error {
	aside := s.newBackup("working-files")
	for _, stack := range r.Stacks {
		entries, _ := os.ReadDir(s.abs(stack.Dir))
		for _, entry := range entries {
			name, rel := entry.Name(), filepath.Join(stack.Dir, entry.Name())
			if isGenerated := module.IsCode(name) && isSigned(s.abs(rel)); !isGenerated && !workfile.IsToolDir(name) && name != tofu.LockFile {
				continue
			}
			target := below(aside, rel)
			if err := errors.Join(removeDownloads(s.abs(rel)), os.MkdirAll(filepath.Dir(target), 0o700)); err != nil {
				return err
			}
			// What is on another file system stays where it is.
			if err := os.Rename(s.abs(rel), target); err != nil && !errors.Is(err, syscall.EXDEV) {
				return err
			}
		}
	}
	if fsutil.Exists(aside) {
		s.report("Moved the stacks' working files to %s", s.rel(aside))
	}
	return nil
}

// removeDownloads deletes the providers and modules of each data folder at or below top.
func removeDownloads(top string) error {
	return filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || entry.Name() != workfile.DataDir {
			return err
		}
		return cmp.Or(os.RemoveAll(filepath.Join(path, "providers")), os.RemoveAll(filepath.Join(path, "modules")), fs.SkipDir)
	})
}

func isLink(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// isSigned reports whether a file says that it is generated.
func isSigned(path string) bool {
	content, _ := os.ReadFile(path)
	first, _, _ := strings.Cut(string(content), "\n")
	return strings.Contains(first, config.Signature)
}
