package engine

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/tofu"
)

// folderName holds the stack's path in its checkout, and is copied along with its folder.
const folderName = "folder"

// leaveCopiedState sets aside a local state that came with a copy of another stack's folder, which still
// has it. Otherwise the copy would change and destroy that stack's resources.
func (s *Session) leaveCopiedState() error {
	path := s.backend.LocalPath(s.dataDir().Backend(), "*")
	if path == "" || filepath.IsAbs(s.backend.LocalPath(s.dataDir().Backend(), "default")) {
		return nil
	}
	root := s.checkout()
	own, note := fsutil.Rel(root, s.Config.Dir), s.dir.Private(folderName)
	before, _ := os.ReadFile(note)
	if string(before) == own {
		return nil
	}
	file, stack, err := s.engine.movesFor(s.Config.Dir)
	if original := filepath.Join(root, string(before)); err == nil && len(before) > 0 && file.CameFrom(stack) == nil && s.engine.isStack(original) {
		if s.ahead {
			return errNotAhead
		}
		err = s.setAsideCopies(original, path)
	}
	if err != nil {
		return err
	}
	return os.WriteFile(note, []byte(own), 0o600)
}

// setAsideCopies goes through the states of all workspaces, whose paths match a pattern.
func (s *Session) setAsideCopies(original, pattern string) error {
	for _, folder := range s.dir.Folders(s.backend) {
		files, _ := fs.Glob(os.DirFS(folder), filepath.Clean(pattern))
		for _, name := range append(files, s.backend.LocalPath(s.dataDir().Backend(), "default")) {
			path := filepath.Join(folder, name)
			if !fsutil.Within(s.Config.Dir, fsutil.Real(path)) || !isCopyOf(path, filepath.Join(original, fsutil.Rel(s.Config.Dir, path))) {
				continue
			}
			aside := s.dir.Private(fmt.Sprintf("copied-%d.tfstate", time.Now().UnixNano()))
			if err := errors.Join(os.Rename(path, aside), os.Chmod(aside, 0o600)); err != nil {
				return err
			}
			s.req.notef("This folder is a copy of %s, so it starts with an empty state. The copy of that stack's is now %s. "+
				"If you meant to rename the stack, remove the old folder's code and add the move to %s.", original, aside, moves.FileName)
		}
	}
	return nil
}

// isCopyOf reports whether a state file has nothing that another lacks.
func isCopyOf(path, original string) bool {
	var states [2]*tofu.State
	for i, file := range []string{path, original} {
		content, err := fsutil.ReadRegular(file, tofu.MaxFileBytes)
		if states[i], _ = tofu.ParseState(content); err != nil || states[i] == nil {
			return false
		}
	}
	return states[0].Lineage != "" && states[0].Lineage == states[1].Lineage && states[0].Serial <= states[1].Serial && fsutil.Real(path) != fsutil.Real(original)
}
