package move

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/yuba/yuba/internal/codepath"
	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/split/carve"
)

// relocation says where files and folders go. Each takes along all that is below it.
type relocation struct {
	moved map[string]string
	// copied also stay where they are, so only what goes with them follows the copy.
	copied map[string]string
	// merged holds a stack whose name passes to another, while its folder stays.
	merged map[string]string
	// homes holds the stack that things leave, with the one that runs them afterwards.
	homes map[string]string
}

func follow(places map[string]string, path string) (string, bool) {
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if to, ok := places[dir]; ok {
			return filepath.Join(to, fsutil.Rel(dir, path)), true
		}
	}
	return path, false
}

// place is where a path leads afterwards.
func (r relocation) place(path string) string {
	if to, ok := r.merged[path]; ok {
		return to
	}
	path, _ = follow(r.moved, path)
	return path
}

// placeOfCopy is place for what travels itself.
func (r relocation) placeOfCopy(path string) string {
	if to, ok := r.homes[path]; ok {
		return to
	}
	if to, ok := follow(r.copied, path); ok {
		return to
	}
	return r.place(path)
}

// relocate moves and copies files, and respells every path and link that would otherwise lead elsewhere.
func (m *mover) relocate(r relocation, stacks snapshot) error {
	if len(r.moved)+len(r.copied)+len(r.merged) == 0 {
		return nil
	}
	if len(r.moved)+len(r.merged) > 0 {
		stacks.findAll()
		m.relocated = true
		for _, s := range stacks {
			if len(s.problems) == 0 && s.readsMoved(r.place) {
				s.storedPaths()
			}
		}
	}
	users := usersOf(stacks)
	changes := carve.Changes{}
	err := walk(m.draft.root, func(path string, entry fs.DirEntry) error {
		place := r.place
		if _, travels := follow(r.moved, path); travels {
			place = r.placeOfCopy
		}
		file, err := m.respelled(path, entry.Type().IsRegular(), place, users)
		if file != nil {
			changes[path] = file
		}
		return err
	})
	for _, from := range sortedKeys(r.copied) {
		if err == nil {
			err = m.copy(from, r, users, changes)
		}
	}
	if err == nil {
		err = m.draft.setAll(changes)
	}
	for _, from := range sortedKeys(r.moved) {
		if err == nil {
			err = m.draft.rename(from, r.moved[from])
		}
	}
	return err
}

func (m *mover) copy(path string, r relocation, users map[string][]*stack, changes carve.Changes) error {
	to := r.placeOfCopy(path)
	if target, isLink := m.draft.links[path]; isLink {
		changes[to] = &carve.File{Link: relink(path, target, r.placeOfCopy)}
		return nil
	}
	if fsutil.IsDir(path) {
		entries, err := os.ReadDir(path)
		for _, entry := range entries {
			if err == nil && !carve.IsWorkingFile(entry.Name()) {
				err = m.copy(filepath.Join(path, entry.Name()), r, users, changes)
			}
		}
		return err
	}
	original, err := readFile(m.draft.real(path))
	if err != nil || original == nil {
		return err
	}
	respelled, err := m.respelled(path, true, r.placeOfCopy, users)
	if respelled != nil {
		original.Content = respelled.Content
	}
	changes[to], m.copies[m.draft.real(path)] = original, m.draft.real(to)
	return err
}

func relink(link, target string, place func(string) string) string {
	if filepath.IsAbs(target) {
		return target
	}
	dir, led := filepath.Dir(place(link)), place(filepath.Join(filepath.Dir(link), target))
	if filepath.Join(dir, target) == led {
		return target
	}
	return fsutil.Rel(dir, led)
}

// usersOf maps each included file, and each stack's folder, to the stacks that it is evaluated for.
func usersOf(stacks snapshot) map[string][]*stack {
	users := map[string][]*stack{}
	for _, dir := range sortedKeys(stacks) {
		for _, path := range append([]string{dir}, stacks[dir].Config.Includes...) {
			users[path] = append(users[path], stacks[dir])
		}
	}
	return users
}

// respelled is a file or link with its paths as they must be, or nil if it needs no change.
// What it cannot respell is left for the check that follows.
func (m *mover) respelled(path string, regular bool, place func(string) string, users map[string][]*stack) (*carve.File, error) {
	name := filepath.Base(path)
	if strings.Contains(path, "/"+generatedStacks+"/") {
		return nil, nil
	}
	if target, isLink := m.draft.links[path]; isLink && relink(path, target, place) != target {
		return &carve.File{Link: relink(path, target, place)}, nil
	}
	if !regular || !isCode(name) || strings.HasSuffix(name, ".json") || name == moves.FileName {
		return nil, nil
	}
	content, err := os.ReadFile(path)
	source := fsutil.TrimBOM(content)
	if err != nil || bytes.Contains(source, []byte(config.Signature)) || config.CheckLimits(source, path).HasErrors() {
		return nil, err
	}
	parsed, diags := hclsyntax.ParseConfig(source, path, hcl.InitialPos)
	if diags.HasErrors() {
		return nil, nil
	}
	var edits []module.Edit
	for _, found := range codepath.Find(source, parsed.Body.(*hclsyntax.Body)) {
		var spellings []module.Edit
		changed := false
		for _, start := range m.starts(path, found, users) {
			if found, ok := found.From(start); ok {
				text := found.Respell(start, place(start), place)
				spellings, changed = append(spellings, found.Edit(text)), changed || text != found.Text
			}
		}
		if changed && len(slices.Compact(spellings)) == 1 {
			edits = append(edits, spellings[0])
			if found.Stored {
				m.change(found.At, carve.StoredPath)
			}
		}
	}
	if len(edits) == 0 {
		return nil, nil
	}
	return &carve.File{Content: append(content[:len(content)-len(source):len(content)-len(source)], module.ApplyEdits(source, 0, len(source), edits)...)}, nil
}

// starts lists the folders from which a path in a file may start: one for each stack that includes the file.
func (m *mover) starts(file string, path codepath.Path, users map[string][]*stack) []string {
	dir := filepath.Dir(file)
	var stackDirs []string
	for _, s := range users[file] {
		stackDirs = append(stackDirs, s.Config.Dir)
	}
	isIncluded := len(stackDirs) > 0
	if !isIncluded {
		stackDirs = []string{dir}
		// A called module's bare paths start where tofu runs.
		for above := dir; module.IsCode(filepath.Base(file)) && fsutil.Within(m.draft.root, above); above = filepath.Dir(above) {
			if len(users[above]) > 0 {
				stackDirs = []string{above}
				break
			}
		}
	}
	switch path.Start {
	case codepath.Module:
		return []string{dir}
	case codepath.Repository:
		return []string{m.draft.root}
	case codepath.Included:
		if own := users[dir]; !isIncluded && len(own) > 0 && len(own[0].Config.Includes) > 0 {
			return []string{filepath.Dir(own[0].Config.Includes[0])}
		}
		return []string{dir}
	case codepath.Above:
		for i := range stackDirs {
			for stackDirs[i] = filepath.Dir(stackDirs[i]); fsutil.Within(m.draft.root, stackDirs[i]) && !fsutil.Exists(filepath.Join(stackDirs[i], path.Marker)); {
				stackDirs[i] = filepath.Dir(stackDirs[i])
			}
		}
	}
	return stackDirs
}

// pinDependencies spells out each computed config_path that no longer leads to its stack.
func (m *mover) pinDependencies(before, after snapshot, place func(string) string) (changed bool, err error) {
	for _, dir := range sortedKeys(before) {
		now := after[place(dir)]
		if now == nil || dir != place(dir) && before[place(dir)] != nil {
			continue
		}
		wanted := map[string]string{}
		for _, dep := range before[dir].Config.Dependencies {
			leads := func(other *config.Dependency) bool { return other.Name == dep.Name && other.Dir == place(dep.Dir) }
			if dep.Range.Filename == before[dir].Config.Path && dep.File == "" && !slices.ContainsFunc(now.Config.Dependencies, leads) {
				wanted[dep.Name] = place(dep.Dir)
			}
		}
		changes, err := carve.PointDependencies(now.Config.Dir, wanted)
		if err == nil {
			err = m.draft.setAll(changes)
		}
		if err != nil {
			return false, fmt.Errorf("%s: %w", m.draft.name(dir), err)
		}
		changed = changed || len(changes) > 0
	}
	return changed, nil
}
