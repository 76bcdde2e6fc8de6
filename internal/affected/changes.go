package affected

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sort"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/workfile"
)

// changeSet is a diff, laid over the files of its newer side.
type changeSet struct {
	links *links
	// paths are absolute and sorted.
	paths  []string
	byPath map[string]git.Change
	// older is the other side, where that had to be read. Its files are gone.
	older *tree
	// moved has the folders that new blocks in moves.hcl name.
	moved map[string]bool
}

func newChangeSet(links *links, changes []git.Change) *changeSet {
	set := &changeSet{links: links, byPath: map[string]git.Change{}}
	for _, change := range changes {
		if !slices.ContainsFunc(strings.Split(change.Path, "/"), isCache) {
			path := filepath.Join(links.top, change.Path)
			set.paths, set.byPath[path] = append(set.paths, path), change
		}
	}
	slices.Sort(set.paths)
	return set
}

// isCache names the folders that belong to a tool.
func isCache(name string) bool {
	return workfile.IsToolDir(name) || name == ".git" || name == config.GeneratedDirName
}

func (c *changeSet) below(dir string) []string {
	start := sort.SearchStrings(c.paths, dir+"/")
	return c.paths[start:sort.SearchStrings(c.paths, dir+"0")] // 0 follows / in ASCII.
}

// hit is a changed file, as one read sees it.
type hit struct {
	path string
	// name leads to the file from the read's path. It is empty for that path itself, or a link or folder on the way there.
	name string
	// link is the symbolic link through which the file is seen, if any.
	link string
}

// Two more extents of a read.
const (
	// varFiles is the var files that tofu loads from a folder unasked.
	varFiles module.Extent = -1 - iota
	// ownFiles is what counts just by lying in a stack's folder.
	ownFiles
)

// hits lists the changes that a read covers.
func (c *changeSet) hits(read module.Read) []hit {
	var wanted func(name string) bool
	switch read.Extent {
	case module.OneFile:
		return c.at(read.Path)
	case ownFiles:
		var found []hit
		for _, path := range c.below(read.Path) {
			if !isMarkdown(path) && !isState(path) && !isLeftover(path, c.byPath[path].Status) {
				found = append(found, hit{path: path})
			}
		}
		return found
	case module.Code:
		wanted = func(name string) bool { return !strings.Contains(name, "/") && module.IsCode(name) }
	case varFiles:
		wanted = func(name string) bool { return !strings.Contains(name, "/") && module.IsAutoVarFile(name) }
	case module.Glob:
		wanted = func(name string) bool { return matchesOrLeadsTo(read.Pattern, name) }
	default:
		wanted = func(name string) bool { return strings.HasPrefix(name, read.Pattern) && !isState(name) }
	}
	return slices.DeleteFunc(c.visible(read.Path, read.Extent != module.Code && read.Extent != varFiles, nil), func(h hit) bool { return h.name != "" && !wanted(h.name) })
}

// matchesOrLeadsTo also accepts a link or submodule that stands where the pattern has a folder.
func matchesOrLeadsTo(pattern, name string) bool {
	if doublestar.MatchUnvalidated(pattern, name) {
		return true
	}
	for i, c := range pattern {
		if c == '/' && filepath.Ext(name) == "" && doublestar.MatchUnvalidated(pattern[:i], name) {
			return true
		}
	}
	return false
}

// at lists the changes to a path, to what it leads to, and to the links and submodules on the way.
func (c *changeSet) at(path string) []hit {
	var found []hit
	for _, spelling := range c.links.spellings(path) {
		for step := spelling.path; len(step) > len(c.links.top); step = filepath.Dir(step) {
			if _, changed := c.byPath[step]; changed {
				found = append(found, hit{path: step, link: spelling.link})
			}
		}
	}
	return found
}

// visible lists the changes at and below a path, also those behind the links that are there.
func (c *changeSet) visible(path string, deep bool, entered []string) []hit {
	found := c.at(path)
	spellings := c.links.spellings(path)
	real := spellings[len(spellings)-1]
	if slices.Contains(entered, real.path) || !fsutil.Within(c.links.top, real.path) {
		return found
	}
	for _, changed := range c.below(real.path) {
		found = append(found, hit{changed, changed[len(real.path)+1:], real.link})
	}
	for _, link := range c.links.inside(real.path, deep) {
		var behind []hit
		if deep {
			behind = c.visible(link, true, append(entered, real.path))
		} else {
			behind = c.at(link)
		}
		for _, h := range behind {
			h.name = filepath.Join(link[len(real.path)+1:], h.name)
			found = append(found, h)
		}
	}
	return found
}

// links remembers where the symbolic links of one tree are. It is safe for concurrent use.
type links struct {
	top            string
	targets, below sync.Map
}

type spelling struct{ path, link string }

const maxLinks = 40

// spellings lists a path, and what it becomes as each link in it is resolved.
func (l *links) spellings(path string) []spelling {
	all := []spelling{{path: path}}
	for len(all) <= maxLinks && fsutil.Within(l.top, path) {
		link, target := l.firstLink(path)
		if link == "" {
			break
		}
		path = filepath.Join(fsutil.Abs(filepath.Dir(link), target), path[len(link):])
		all = append(all, spelling{path, link})
	}
	return all
}

func (l *links) firstLink(path string) (link, target string) {
	for end := len(l.top) + 1; end <= len(path); end++ {
		if end < len(path) && path[end] != '/' {
			continue
		}
		known, ok := l.targets.Load(path[:end])
		if !ok {
			known, _ = os.Readlink(path[:end])
			l.targets.Store(path[:end], known)
		}
		if known != "" {
			return path[:end], known.(string)
		}
	}
	return "", ""
}

// inside lists the links in a folder, and with deep those in the folders below.
func (l *links) inside(dir string, deep bool) []string {
	type key struct {
		dir  string
		deep bool
	}
	if known, ok := l.below.Load(key{dir, deep}); ok {
		return known.([]string)
	}
	var found []string
	_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || path == dir:
		case entry.IsDir() && (!deep || isCache(entry.Name())):
			return fs.SkipDir
		case entry.Type() == fs.ModeSymlink:
			found = append(found, path)
		}
		return nil
	})
	l.below.Store(key{dir, deep}, found)
	return found
}
