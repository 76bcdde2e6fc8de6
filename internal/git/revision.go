package git

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/workfile"
)

// Revision is a commit's files in a scratch folder, laid out so that its stacks can run. The rest of the
// file system is linked around it, so a path that leaves the repository leads where it does from the checkout.
type Revision struct {
	Commit string
	// Scratch stands for /, and Top is the repository in it.
	Scratch, Top string
}

// Checkout makes a Revision. Files that git ignores, such as private var files, are linked into it.
func (r *Repo) Checkout(ctx context.Context, commit string) (rev *Revision, err error) {
	scratch, err := fsutil.TempDir("revision-")
	if err != nil {
		return nil, err
	}
	rev = &Revision{Commit: commit, Scratch: scratch, Top: filepath.Join(scratch, r.Root)}
	defer func() {
		if err != nil {
			os.RemoveAll(scratch)
		}
	}()
	common, err := r.line(ctx, "rev-parse", "--git-common-dir")
	if err != nil {
		return nil, err
	}
	// These two files make it a work tree, for configurations that ask git, without git keeping a record of it.
	gitDir := filepath.Join(rev.Top, ".git")
	if err := errors.Join(fsutil.Mirror(scratch, map[string][]byte{r.Root: nil}), os.Remove(rev.Top), os.MkdirAll(gitDir, 0o700),
		os.WriteFile(filepath.Join(gitDir, "HEAD"), []byte(commit+"\n"), 0o600),
		os.WriteFile(filepath.Join(gitDir, "commondir"), []byte(fsutil.Abs(r.Root, common)+"\n"), 0o600)); err != nil {
		return nil, err
	}
	if err := r.Export(ctx, commit, rev.Top); err != nil {
		return nil, err
	}
	ignored, err := r.fields(ctx, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
	for _, path := range ignored {
		rev.linkIgnored(filepath.Join(r.Root, path))
	}
	return rev, err
}

// linkIgnored leaves out what a run writes, which must not reach the checkout through a link.
func (v *Revision) linkIgnored(path string) {
	name := filepath.Base(path)
	switch {
	case workfile.IsToolDir(name) || name == config.GeneratedDirName || name == config.FileName || module.IsCode(name) || name == ".terraform.lock.hcl":
	case !fsutil.Within(v.Top, fsutil.Real(v.Path(path))):
	case fsutil.IsDir(v.Path(path)):
		entries, _ := os.ReadDir(path)
		for _, entry := range entries {
			v.linkIgnored(filepath.Join(path, entry.Name()))
		}
	default:
		_ = os.Symlink(path, v.Path(path)) // The revision may have a file of that name, or lack the folder.
	}
}

// Path is where the revision has a path of the checkout.
func (v *Revision) Path(path string) string { return filepath.Join(v.Scratch, path) }

// Back respells the revision's paths in a text as the checkout's.
func (v *Revision) Back(text string) string { return strings.ReplaceAll(text, v.Scratch, "") }

// Share makes a file of the revision stand for the checkout's, which need not exist. A local state must be
// shared before tofu uses it: the one in a commit is out of date, and a write to it would be lost.
func (v *Revision) Share(path string) error {
	link := v.Path(path)
	if !fsutil.Within(v.Scratch, fsutil.Real(filepath.Dir(link))) {
		return nil // A folder on the way is a link already.
	}
	_ = os.Remove(link)
	return errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(path, link))
}

// Close removes the scratch folder.
func (v *Revision) Close() { os.RemoveAll(v.Scratch) }
