package removed

import (
	"context"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/listing"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/project"
	"github.com/yuba/yuba/internal/store"
	"github.com/yuba/yuba/internal/tofu"
	"github.com/yuba/yuba/internal/workfile"
)

// placed is a stack with the location of its state, which is nil if its files do not tell.
type placed struct {
	dir string
	*store.Location
}

// identities are all that the stack's state is known by, with that of its default workspace.
func (p placed) identities() []string {
	if p.Location == nil || p.Identity() == "" {
		return nil
	}
	inDefault := *p.Location
	inDefault.Workspace = "default"
	return append([]string{p.Identity(), inDefault.Identity()}, p.Files...)
}

// store is the identity of the bucket or namespace that holds the state, and "" for a file.
func (p placed) store() string {
	if p.Location == nil {
		return ""
	}
	where, _ := listing.Split(p.Identity())
	return where
}

// owners is every stack of the checkout, with the states that it has.
type owners struct {
	project *project.Project
	stacks  []placed
	// owned has their states' identities, and those of the states that moves.hcl brings to them.
	owned map[string]bool
	// byStore gives a stack that can reach a store.
	byStore map[string]placed
	// stores and states hold a function each, which opens or reads once.
	stores, states sync.Map
}

// inParallel is for work that mostly waits for a server.
func inParallel[T any](items []T, work func(int, T)) {
	var group errgroup.Group
	group.SetLimit(16)
	for i, item := range items {
		group.Go(func() error {
			work(i, item)
			return nil
		})
	}
	_ = group.Wait()
}

func (f *Finder) findOwners(ctx context.Context) error {
	if f.owners != nil {
		return nil
	}
	whole, err := f.Whole(ctx)
	if err != nil {
		return err
	}
	dirs := slices.Concat(slices.Collect(maps.Keys(whole.Stacks)), plainRoots(whole))
	slices.Sort(dirs)
	o := &owners{project: whole, stacks: make([]placed, len(dirs)), owned: map[string]bool{}, byStore: map[string]placed{}}
	inParallel(dirs, func(i int, dir string) {
		l, _ := f.Engine.Place(ctx, dir, false)
		// A source that is yet to be fetched may have a backend block.
		if l == nil || l.Identity() == "" || !l.Backend.Declared && (f.RunsCode || f.Thorough) {
			if better, err := f.Engine.Place(ctx, dir, true); err == nil {
				l = better
			}
		}
		o.stacks[i] = placed{dir, l}
	})
	identities := f.Engine.MovedStates(ctx, f.moves, f.RunsCode || f.Thorough)
	for _, stack := range slices.Backward(o.stacks) {
		identities, o.byStore[stack.store()] = append(identities, stack.identities()...), stack
	}
	for _, identity := range identities {
		o.owned[identity] = identity != ""
	}
	delete(o.byStore, "")
	f.owners = o
	return ctx.Err()
}

func (o *owners) owns(p placed) bool {
	return p.Location != nil && (o.owned[p.Identity()] || slices.ContainsFunc(p.Files, func(file string) bool { return o.owned[file] }))
}

// plainRoots finds the root modules that have no Terragrunt file, and so belong to no project.
func plainRoots(whole *project.Project) (dirs []string) {
	_ = filepath.WalkDir(whole.Root, func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || !entry.IsDir():
		case path != whole.Root && (strings.HasPrefix(entry.Name(), ".") || entry.Name() == "node_modules"):
			return fs.SkipDir
		case whole.Stacks[path] == nil && isRoot(path):
			dirs = append(dirs, path)
		}
		return nil
	})
	return dirs
}

// isRoot tells a root module from a shared one.
func isRoot(dir string) bool {
	if !project.HasOwnCode(dir) {
		return false
	}
	code, _ := new(module.Reader).Read(dir)
	return code.Backend() != nil || fsutil.Exists(filepath.Join(dir, tofu.StateFile)) || fsutil.Exists(filepath.Join(dir, workfile.WorkspacesDir))
}
