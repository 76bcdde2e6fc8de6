package move

import (
	"context"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/workfile"
)

// A rule may ignore a state or a var file by a path that the move ends. The next commit would then publish it.

const ignoreFile = ".gitignore"

// ignoredOrigins lists where the files that git ignores today will be.
func (m *Move) ignoredOrigins(ctx context.Context) (places []string) {
	repo, err := git.Open(ctx, m.Root, m.options.Env)
	if err != nil {
		return nil
	}
	goes := maps.Clone(m.copies)
	for _, s := range m.steps {
		_ = filepath.WalkDir(s.from, func(path string, entry fs.DirEntry, err error) error {
			if err != nil {
				return nil // Most steps move nothing.
			}
			if isTools := workfile.IsToolDir(entry.Name()); isTools || !entry.IsDir() {
				if goes[path] = filepath.Join(s.path, fsutil.Rel(s.from, path)); entry.IsDir() {
					return filepath.SkipDir
				}
			}
			return nil
		})
	}
	exposed, err := repo.Unignored(ctx, sortedKeys(goes))
	if err != nil {
		return nil
	}
	for _, path := range exposed {
		delete(goes, path)
	}
	return slices.Compact(slices.Sorted(maps.Values(goes)))
}

// keepIgnored adds a rule beside each of the files that git would now take.
func (m *Move) keepIgnored(ctx context.Context, t *transaction, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	repo, err := git.Open(ctx, m.Root, m.options.Env)
	if err != nil {
		return err
	}
	for _, path := range paths {
		if module.IsAutoVarFile(filepath.Base(path)) {
			m.Notes = append(m.Notes, "No commit carries "+fsutil.Rel(m.Root, path)+", so other checkouts need their own.")
		}
	}
	exposed, err := repo.Unignored(ctx, paths)
	for _, path := range exposed {
		rules := filepath.Join(filepath.Dir(path), ignoreFile)
		text, _ := os.ReadFile(rules)
		if len(text) > 0 && text[len(text)-1] != '\n' {
			text = append(text, '\n')
		}
		name := strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, " ", `\ `).Replace(filepath.Base(path))
		if err := t.do(step{path: rules, file: &carve.File{Content: append(text, "/"+name+"\n"...)}}); err != nil {
			return err
		}
		m.Notes = append(m.Notes, fsutil.Rel(m.Root, path)+" holds what git ignored, so "+fsutil.Rel(m.Root, rules)+" now names it. If git tracks it, do not commit it.")
	}
	return err
}
