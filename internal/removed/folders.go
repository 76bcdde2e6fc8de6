package removed

import (
	"context"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/workfile"
)

// searchFolders looks for local states in the checkout, and in the folders outside it where its stacks keep theirs.
func (f *Finder) searchFolders(ctx context.Context, search *Search) {
	top := f.owners.project.Root
	deep, extensions, stackDirs := map[string]bool{top: true}, map[string]bool{}, map[string]bool{}
	var neighbour placed
	for _, p := range f.owners.stacks {
		if stackDirs[p.dir] = true; p.Location == nil || p.Files == nil {
			continue
		}
		neighbour, extensions[filepath.Ext(p.Files[0])] = p, true
		if !fsutil.Within(top, p.Files[0]) {
			root, follows := stateRoot(p.Files[0], p.dir)
			deep[root] = deep[root] || follows
		}
	}
	wanted := func(path string) bool {
		return (filepath.Ext(path) == ".tfstate" || extensions[filepath.Ext(path)]) && filepath.Base(path) != "errored.tfstate" && !f.owners.owned[path] &&
			!stackDirs[folderOfRun(path)] && workfile.IsState(path)
	}
	var files []string
	for _, root := range slices.Sorted(maps.Keys(deep)) {
		if deep[root] {
			files = append(files, filesBelow(root, wanted)...)
		} else {
			entries, _ := os.ReadDir(root)
			for _, entry := range entries {
				if path := filepath.Join(root, entry.Name()); entry.Type().IsRegular() && wanted(path) {
					files = append(files, path)
				}
			}
		}
		if neighbour.Location != nil {
			search.Searched = append(search.Searched, root)
		}
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(files))) {
		search.add(f.decrypted(ctx, fileOrphan(path), neighbour))
	}
}

func fileOrphan(path string) *Orphan {
	o := &Orphan{Location: path, Backend: "local", Workspace: "default", identity: path, settings: map[string]cty.Value{"path": cty.StringVal(path)}}
	o.contents, o.Unread = readFile(path)
	return o
}

// stateRoot is the folder in which the states of other stacks would lie: the state's path, less the end that follows the stack's.
func stateRoot(file, stack string) (root string, follows bool) {
	root = filepath.Dir(file)
	if name := strings.TrimSuffix(file, filepath.Ext(file)); filepath.Base(name) == filepath.Base(stack) && filepath.Base(root) != filepath.Base(stack) {
		root = name
	}
	for filepath.Base(root) == filepath.Base(stack) && filepath.Dir(root) != "/" {
		root, stack, follows = filepath.Dir(root), filepath.Dir(stack), true
	}
	return root, follows
}

// folderOfRun is the stack for which tofu would have written a file: beside its code, in a copy of its source, or for a workspace.
func folderOfRun(file string) string {
	for _, name := range []string{workfile.CacheDir, workfile.WorkspacesDir} {
		if dir, _, inside := strings.Cut(file, "/"+name+"/"); inside {
			return dir
		}
	}
	if filepath.Base(file) == "terraform.tfstate" {
		return filepath.Dir(file)
	}
	return ""
}
