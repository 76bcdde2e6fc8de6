package move

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/split/carve"
)

// step is one change to the real files: a rename of from to path, or else path's new content, nil removing it.
type step struct {
	path, from string
	file       *carve.File
}

// transaction carries out steps, and can take them all back.
type transaction struct{ undo []func() error }

func (t *transaction) do(s step) error {
	if s.file != nil || s.from != "" {
		if err := t.makeDir(filepath.Dir(s.path)); err != nil {
			return err
		}
	}
	if s.from != "" {
		if fsutil.IsDir(s.path) && os.Remove(s.path) == nil {
			t.undo = append(t.undo, func() error { return os.Mkdir(s.path, 0o755) })
		}
		if err := os.Rename(s.from, s.path); err != nil {
			return err
		}
		t.undo = append(t.undo, func() error { return os.Rename(s.path, s.from) })
		return nil
	}
	before, err := readFile(s.path)
	if err != nil {
		return err
	}
	if s.file != nil && before != nil && before.Link == "" {
		s.file = &carve.File{Content: s.file.Content, Link: s.file.Link, Mode: before.Mode}
	}
	if err := writeFile(s.path, s.file); err != nil {
		return err
	}
	t.undo = append(t.undo, func() error { return writeFile(s.path, before) })
	return nil
}

func (t *transaction) makeDir(dir string) error {
	if fsutil.IsDir(dir) {
		return nil
	}
	if err := t.makeDir(filepath.Dir(dir)); err != nil {
		return err
	}
	if err := os.Mkdir(dir, 0o755); err != nil {
		return err
	}
	t.undo = append(t.undo, func() error { return os.Remove(dir) })
	return nil
}

// abandon takes back all that was done, because of an error.
func (t *transaction) abandon(cause error) error {
	var failed error
	for _, undo := range slices.Backward(t.undo) {
		failed = errors.Join(failed, undo())
	}
	if failed != nil {
		return fmt.Errorf("%w\nSome files could not be put back, so restore them from git: %w", cause, failed)
	}
	return fmt.Errorf("%w. No file has changed", cause)
}

// readFile gives nil if there is no such file.
func readFile(path string) (*carve.File, error) {
	info, err := os.Lstat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	file := &carve.File{Mode: info.Mode().Perm()}
	if info.Mode().Type() == fs.ModeSymlink {
		file.Link, err = os.Readlink(path)
	} else {
		file.Content, err = os.ReadFile(path)
	}
	return file, err
}

func writeFile(path string, file *carve.File) error {
	if file != nil && file.Link == "" {
		return fsutil.WriteAtomic(path, file.Content, file.Perm())
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if file == nil {
		return nil
	}
	return os.Symlink(file.Link, path)
}

// removeEmptyDirs removes the folders that the steps have emptied, as git would.
func removeEmptyDirs(root string, steps []step) {
	for _, s := range steps {
		left := s.from
		if left == "" && s.file == nil {
			left = s.path
		}
		for dir := filepath.Dir(left); left != "" && dir != root && os.Remove(dir) == nil; {
			dir = filepath.Dir(dir)
		}
	}
}
