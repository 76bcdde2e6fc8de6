package move

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/workfile"
)

const generatedStacks = ".terragrunt-stack"

// draft is a private copy of the repository, in which a move is made and checked before any real file changes.
// Code is copied, and all else is a link to the real thing. Its methods take paths in the copy.
type draft struct {
	// base stands for the top of the file system, and root for that of the repository.
	base, root string
	// links holds the repository's own links, with their targets.
	links map[string]string
	// steps are what has been done, in real paths.
	steps []step
}

func newDraft(root string) (*draft, error) {
	base, err := fsutil.TempDir("move-")
	if err != nil {
		return nil, err
	}
	d := &draft{base: fsutil.Real(base), links: map[string]string{}}
	d.root = d.path(root)
	// Mirror makes a folder of what holds a file.
	placeholder := filepath.Join(root, ".yuba-draft")
	files := map[string][]byte{placeholder: nil}
	err = walk(root, func(path string, entry fs.DirEntry) (err error) {
		if entry.Type() == fs.ModeSymlink {
			files[path] = nil
			d.links[d.path(path)], err = os.Readlink(path)
		} else if entry.Type().IsRegular() && isCode(entry.Name()) {
			files[path], err = fsutil.ReadRegular(path, config.MaxFileSize)
		}
		return err
	})
	if err == nil {
		err = errors.Join(fsutil.Mirror(d.base, files), os.Remove(d.path(placeholder)))
	}
	for path, target := range d.links {
		if err == nil {
			err = errors.Join(os.Remove(path), os.Symlink(target, path))
		}
	}
	if err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *draft) close() { _ = os.RemoveAll(d.base) }

// walk visits the files and links below dir, but not those of tools, or in hidden folders.
func walk(dir string, visit func(path string, entry fs.DirEntry) error) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case !entry.IsDir():
			return visit(path, entry)
		case path != dir && (entry.Name()[0] == '.' && entry.Name() != generatedStacks || entry.Name() == "node_modules"),
			slices.ContainsFunc(append([]string{carve.PreviewMarker}, workfile.CopyMarkers...), func(name string) bool { return fsutil.Exists(filepath.Join(path, name)) }):
			return filepath.SkipDir
		}
		return nil
	})
}

func isCode(name string) bool {
	name = strings.TrimSuffix(name, ".json")
	return module.IsCode(name) || strings.HasSuffix(name, ".hcl") || strings.HasSuffix(name, ".tfvars")
}

func (d *draft) path(real string) string { return filepath.Join(d.base, real) }

// real puts the real paths in a text.
func (d *draft) real(text string) string { return strings.ReplaceAll(text, d.base, "") }

// name spells a path for a message.
func (d *draft) name(path string) string { return fsutil.Rel(d.real(d.root), d.real(path)) }

// inRealTerms spells an error with the real files. A line is kept only where the real file has it.
func (d *draft) inRealTerms(err error) error {
	diags, ok := errors.AsType[hcl.Diagnostics](err)
	if !ok {
		return errors.New(d.real(err.Error()))
	}
	var respelled hcl.Diagnostics
	for _, diag := range diags {
		own := &hcl.Diagnostic{Severity: diag.Severity, Summary: diag.Summary, Detail: d.real(diag.Detail)}
		if at := diag.Subject; at != nil && d.hasLine(*at) {
			own.Subject = &hcl.Range{Filename: d.real(at.Filename), Start: at.Start, End: at.End}
		} else if at != nil {
			own.Detail = fmt.Sprintf("In %s, as it would be: %s", d.name(at.Filename), own.Detail)
		}
		respelled = append(respelled, own)
	}
	return respelled
}

func (d *draft) hasLine(at hcl.Range) bool {
	drafted, _ := os.ReadFile(at.Filename)
	real, err := os.ReadFile(d.real(at.Filename))
	end := min(at.End.Byte, len(drafted))
	return err == nil && end <= len(real) && string(real[:end]) == string(drafted[:end])
}

// open makes dir a folder of the draft's own, so that nothing is written through a link.
func (d *draft) open(dir string) error {
	if dir == d.root {
		return nil
	}
	if _, isLink := d.links[dir]; isLink || !fsutil.Within(d.root, dir) {
		return fmt.Errorf("%s has to change, but it is a link or lies outside the repository", d.name(dir))
	}
	if err := d.open(filepath.Dir(dir)); err != nil {
		return err
	}
	target, err := os.Readlink(dir)
	if err != nil {
		return os.MkdirAll(dir, 0o700)
	}
	entries, err := os.ReadDir(target)
	if err != nil {
		return err
	}
	err = errors.Join(os.Remove(dir), os.Mkdir(dir, 0o700))
	for _, entry := range entries {
		err = errors.Join(err, os.Symlink(filepath.Join(target, entry.Name()), filepath.Join(dir, entry.Name())))
	}
	return err
}

// set replaces a file or link. Nil removes it.
func (d *draft) set(path string, file *carve.File) error {
	if err := d.open(filepath.Dir(path)); err != nil {
		return err
	}
	if err := os.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	delete(d.links, path)
	d.steps = append(d.steps, step{path: d.real(path), file: file})
	switch {
	case file == nil:
		return nil
	case file.Link != "":
		d.links[path] = file.Link
		return os.Symlink(file.Link, path)
	}
	return os.WriteFile(path, file.Content, 0o600)
}

func (d *draft) setAll(changes carve.Changes) error {
	for _, path := range sortedKeys(changes) {
		if err := d.set(path, changes[path]); err != nil {
			return err
		}
	}
	return nil
}

func (d *draft) rename(from, to string) error {
	if err := errors.Join(d.open(filepath.Dir(from)), d.open(filepath.Dir(to))); err != nil {
		return err
	}
	for _, path := range sortedKeys(d.links) {
		if fsutil.Within(from, path) {
			d.links[filepath.Join(to, fsutil.Rel(from, path))] = d.links[path]
			delete(d.links, path)
		}
	}
	d.steps = append(d.steps, step{path: d.real(to), from: d.real(from)})
	_ = os.Remove(to) // It may be an empty folder.
	return os.Rename(from, to)
}
