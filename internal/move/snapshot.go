package move

import (
	"cmp"
	"context"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"golang.org/x/sync/errgroup"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/dag"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/project"
	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/tofu"
)

// stack is what the files alone say of a stack. Whatever needs an output, a command or a key is unknown.
type stack struct {
	carve.Party
	problems hcl.Diagnostics
	needs    []string
	// found lists the modules and files that its code names, and that exist when it is first called. That takes time.
	found func() []module.Read
	// storedPaths is settled at its first call too.
	storedPaths func() []carve.StoredModulePath
}

// snapshot holds the stacks of a draft at one moment, by folder.
type snapshot map[string]*stack

// snapshot reads all stacks. Plain names folders that count as stacks without a Terragrunt file, if they have code.
func (m *mover) snapshot(ctx context.Context, plain ...string) (snapshot, error) {
	loader := config.NewLoader()
	p, err := project.Finder{Loader: loader, Host: m.host}.Discover(ctx, m.draft.root)
	if err != nil {
		return nil, err
	}
	all := snapshot{}
	for dir, found := range p.Stacks {
		all[dir] = &stack{problems: found.Problems, needs: found.Needs}
	}
	for _, dir := range plain {
		if all[dir] == nil && module.HasCode(dir) {
			all[dir] = &stack{}
		}
	}
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for dir, s := range all {
		group.Go(func() error {
			m.read(ctx, loader, dir, s)
			return ctx.Err()
		})
	}
	return all, group.Wait()
}

// readOne reads a stack without its place among the others.
func (m *mover) readOne(ctx context.Context, dir string) *stack {
	s := &stack{}
	m.read(ctx, config.NewLoader(), dir, s)
	return s
}

func (m *mover) read(ctx context.Context, loader *config.Loader, dir string, s *stack) {
	var diags hcl.Diagnostics
	if file := config.FindFile(dir); file != "" {
		s.Config, diags = loader.Evaluate(ctx, file, m.host)
	}
	if s.Config == nil {
		s.Config = &config.Stack{Links: config.Links{Dir: dir}}
	}
	code, more := m.reader.ReadStack(s.Config)
	s.Code, s.problems = code, slices.DeleteFunc(slices.Concat(s.problems, diags, more), func(d *hcl.Diagnostic) bool { return d.Severity != hcl.DiagError })
	s.Values = valuesOf(s.Config, code)
	variable := func(name string) (cty.Value, bool) {
		set, ok := s.Values[name]
		return set.Value, ok
	}
	s.storedPaths = sync.OnceValue(func() []carve.StoredModulePath { return carve.StoredModulePaths(m.reader, s.Party) })
	s.found = sync.OnceValue(func() (found []module.Read) {
		// What cannot be read is not found, which is all that matters here.
		reads, _ := module.Root{Module: code.Module, Variable: variable, Load: m.reader.Read, Overlay: code.Overlay, Top: m.draft.root, Home: dir}.Reads()
		for _, read := range reads[1:] {
			if read.Path = code.Overlay.Locate(read.Path); fsutil.Exists(read.Path) {
				found = append(found, read)
			}
		}
		return found
	})
}

// findAll settles what the stacks read, before any file moves.
func (all snapshot) findAll() {
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, s := range all {
		if len(s.problems) == 0 {
			group.Go(func() error { s.found(); return nil })
		}
	}
	_ = group.Wait()
}

// readsMoved reports whether any module or file that the stack's code names gets another place.
func (s *stack) readsMoved(place func(string) string) bool {
	return slices.ContainsFunc(s.found(), func(read module.Read) bool { return place(read.Path) != read.Path })
}

// valuesOf gives what a stack's files set its variables to.
func valuesOf(stack *config.Stack, code module.StackCode) map[string]module.Assignment {
	values := map[string]module.Assignment{}
	for name, value := range stack.Inputs {
		values[name] = module.Assignment{Value: value}
	}
	var args tofu.Args
	for _, extra := range stack.Terraform.ExtraArguments {
		if !slices.Contains(extra.Commands, "plan") {
			continue
		}
		args = append(args, extra.Arguments...)
		for _, file := range slices.Concat(extra.RequiredVarFiles, extra.OptionalVarFiles) {
			args = append(args, "-var-file="+file)
		}
		for name, text := range extra.Env {
			if variable, ok := strings.CutPrefix(name, "TF_VAR_"); ok {
				values[variable] = module.Assignment{Value: cty.StringVal(text)}
			}
		}
	}
	assigned, _ := module.Variables{Dir: code.Dir, Overlay: code.Overlay, Args: args}.Assignments()
	maps.Copy(values, assigned)
	return values
}

// sourceDir is the folder that terraform.source names, or its address if that is remote.
func (s *stack) sourceDir() string {
	if s.Config.Terraform.Source == "" {
		return ""
	}
	root, subdir := config.SplitSource(s.Config.Terraform.Source, s.Config.Dir)
	if s.Code.Remote {
		return root + "//" + subdir
	}
	return filepath.Join(root, subdir)
}

func (all snapshot) graph() dag.Graph[string] {
	graph := dag.Graph[string]{}
	for dir, s := range all {
		graph[dir] = s.needs
	}
	return graph
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }
