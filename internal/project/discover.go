package project

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"golang.org/x/sync/errgroup"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/workfile"
)

// Finder finds stacks.
type Finder struct {
	Loader *config.Loader
	Host   config.Host
	// ConfigFile gives a folder's Terragrunt file, or "". Nil means config.FindFile.
	ConfigFile func(dir string) string
	// HostFor, if set, gives each stack a host of its own.
	HostFor func(dir string) (config.Host, error)
	// Prepare, if set, is called before a dependency outside the project is looked at.
	Prepare func(dir string) error
}

// Discover finds the stacks at and below root, which must be absolute and free of links, and those
// outside it that they depend on. A stack that cannot be read is there too, with its Problems.
func (f Finder) Discover(ctx context.Context, root string) (*Project, error) {
	if f.ConfigFile == nil {
		f.ConfigFile = config.FindFile
	}
	if prepare := f.Prepare; prepare != nil {
		var one sync.Mutex
		f.Host.Generate = func(dir string) error {
			if fsutil.Within(root, dir) {
				return nil
			}
			one.Lock()
			defer one.Unlock()
			return prepare(dir)
		}
	}
	p := &Project{Root: root, Stacks: map[string]*Stack{}}
	dirs, err := f.walk(root)
	if err != nil {
		return nil, err
	}
	found := f.read(ctx, dirs)
	included := map[string]bool{}
	for _, stack := range found {
		for _, file := range stack.Links.Includes {
			// Stacks in a loop of includes must stay, or nothing would report the loop.
			if len(stack.Problems) == 0 || filepath.Dir(file) != stack.Dir && fsutil.Within(filepath.Dir(file), stack.Dir) {
				included[file] = true
			}
		}
	}
	found = slices.DeleteFunc(found, func(stack *Stack) bool { return included[stack.File] })
	if f.ConfigFile(root) == "" && module.HasCode(root) && (len(found) == 0 || managesSomething(root)) {
		p.Plain = true
		found = append(found, f.readOne(ctx, root))
	}
	for len(found) > 0 {
		for _, stack := range found {
			p.Stacks[stack.Dir] = stack
		}
		found = f.read(ctx, f.link(p, found, included))
	}
	return p, ctx.Err()
}

// managesSomething tells a root module from .tf files that lie above stacks only to be shared.
func managesSomething(dir string) bool {
	code, diags := new(module.Reader).Read(dir)
	return diags.HasErrors() || fsutil.Exists(filepath.Join(dir, "terraform.tfstate")) || fsutil.Exists(filepath.Join(dir, workfile.DataDir, "terraform.tfstate")) ||
		len(code.All("resource"))+len(code.All("module"))+len(code.All("output")) > 0
}

// HasOwnCode tells a root module from the generated backend and provider files that a deleted stack leaves behind.
// To apply those would destroy all that the stack had.
func HasOwnCode(dir string) bool {
	if !module.HasCode(dir) {
		return false
	}
	code, diags := new(module.Reader).Read(dir)
	return diags.HasErrors() || len(code.All("resource"))+len(code.All("module"))+len(code.All("output")) > 0
}

func (f Finder) walk(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if os.IsPermission(err) {
		return nil, fmt.Errorf("%w. It may hold stacks: make it readable, or work in a folder that does not have it below", err)
	} else if err != nil {
		return nil, err
	}
	var found []string
	if f.ConfigFile(dir) != "" {
		found = append(found, dir)
	}
	for _, entry := range entries {
		name := entry.Name()
		if slices.Contains(workfile.CopyMarkers, name) {
			return nil, nil
		}
		if entry.IsDir() && (name[0] != '.' || name == ".terragrunt-stack") && name != "node_modules" {
			below, err := f.walk(filepath.Join(dir, name))
			if err != nil && !os.IsNotExist(err) {
				return nil, err
			}
			found = append(found, below...)
		}
	}
	return found, nil
}

func (f Finder) read(ctx context.Context, dirs []string) []*Stack {
	stacks := make([]*Stack, len(dirs))
	var group errgroup.Group
	group.SetLimit(2 * runtime.GOMAXPROCS(0))
	for i, dir := range dirs {
		group.Go(func() error {
			stacks[i] = f.readOne(ctx, dir)
			return nil
		})
	}
	_ = group.Wait()
	return stacks
}

func (f Finder) readOne(ctx context.Context, dir string) *Stack {
	stack := &Stack{Dir: dir, File: f.ConfigFile(dir)}
	if stack.File != "" {
		var diags hcl.Diagnostics
		if stack.Links, diags = f.links(ctx, stack); diags.HasErrors() {
			stack.Problems = diags
		}
	}
	if stack.Links == nil {
		stack.Links = &config.Links{Path: stack.File, Dir: dir}
	}
	return stack
}

func (f Finder) links(ctx context.Context, stack *Stack) (*config.Links, hcl.Diagnostics) {
	if f.HostFor == nil {
		return f.Loader.Links(ctx, stack.File, f.Host)
	}
	host, err := f.HostFor(stack.Dir)
	if err != nil {
		return nil, hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "Cannot sign in", Detail: err.Error() + "."}}
	}
	host.Generate = f.Host.Generate
	return f.Loader.Links(ctx, stack.File, host)
}

// link fills in what the stacks need, and returns the needed folders that are not read yet.
func (f Finder) link(p *Project, stacks []*Stack, included map[string]bool) (unread []string) {
	for _, stack := range stacks {
		links := slices.Clone(stack.Links.After)
		for _, dep := range stack.Links.Dependencies {
			// A file of another name is a state to read, but no stack that a project runs.
			if dep.Enabled && (dep.File == "" || dep.File == f.ConfigFile(dep.Dir) || !fsutil.Exists(dep.File)) {
				links = append(links, dep.Link)
			}
		}
		for _, link := range links {
			dir := link.Dir
			if p.Stacks[dir] == nil {
				dir = fsutil.Real(dir)
			}
			if p.Stacks[dir] == nil && !slices.Contains(unread, dir) {
				if f.Prepare != nil && !fsutil.Within(p.Root, dir) {
					if err := f.Prepare(dir); err != nil {
						stack.Problems = append(stack.Problems, &hcl.Diagnostic{Severity: hcl.DiagError, Summary: "Cannot generate dependency", Detail: err.Error(), Subject: link.Range.Ptr()})
						continue
					}
				}
				if file := f.ConfigFile(dir); included[file] || file == "" && !HasOwnCode(dir) {
					stack.Problems = append(stack.Problems, p.missing(stack, link))
					continue
				}
				unread = append(unread, dir)
			}
			if _, linked := stack.at[dir]; !linked {
				if stack.at == nil {
					stack.at = map[string]hcl.Range{}
				}
				stack.Needs, stack.at[dir] = append(stack.Needs, dir), link.Range
			}
		}
	}
	return unread
}
