// Package project finds the stacks below a folder and links them by their dependencies.
package project

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/dag"
	"github.com/yuba/yuba/internal/fsutil"
)

// Stack is a folder with its own state.
type Stack struct {
	Dir string
	// File is the Terragrunt file, or "" for a plain OpenTofu root.
	File  string
	Links *config.Links
	// Needs are the folders of the stacks that come first.
	Needs []string
	// Problems are the reasons why Links and Needs may be incomplete.
	Problems hcl.Diagnostics
	at       map[string]hcl.Range
}

// Project is the stacks at and below a folder, with their dependencies.
type Project struct {
	Root string
	// Stacks is keyed by folder, and also has the dependencies outside Root.
	Stacks map[string]*Stack
	// Plain says that Root is itself a plain OpenTofu root.
	Plain bool
}

// Inside lists the stacks that running the project runs, by name. A plain root is among them only
// when it is alone or needed, since Terragrunt would never run it.
func (p *Project) Inside() []string {
	var dirs []string
	rootNeeded := false
	for dir, stack := range p.Stacks {
		rootNeeded = rootNeeded || slices.Contains(stack.Needs, p.Root)
		if fsutil.Within(p.Root, dir) {
			dirs = append(dirs, dir)
		}
	}
	slices.Sort(dirs)
	if p.Plain && !rootNeeded && len(dirs) > 1 {
		return dirs[1:]
	}
	return dirs
}

// Graph maps every stack to those it needs.
func (p *Project) Graph() dag.Graph[string] {
	graph := make(dag.Graph[string], len(p.Stacks))
	for dir, stack := range p.Stacks {
		graph[dir] = stack.Needs
	}
	return graph
}

// FailStackFile makes a stack file that could not be generated a broken stack. What it generated earlier is stale, and broken too.
func (p *Project) FailStackFile(home string, failure error, ownerOf func(dir string) string) {
	problems, ok := errors.AsType[hcl.Diagnostics](failure)
	if !ok {
		problems = hcl.Diagnostics{{Severity: hcl.DiagError, Summary: "Cannot generate stacks", Detail: failure.Error()}}
	}
	if p.Stacks[home] == nil {
		p.Stacks[home] = &Stack{Dir: home, Links: &config.Links{Dir: home}}
	}
	for dir, stack := range p.Stacks {
		if fsutil.Within(home, dir) || ownerOf(dir) == home {
			stack.Problems = slices.Concat(problems, stack.Problems)
		}
	}
}

// Problems are those of the stacks, and of all that they need.
func (p *Project) Problems(dirs ...string) (problems hcl.Diagnostics) {
	for _, dir := range slices.Sorted(maps.Keys(p.Graph().Reachable(dirs...))) {
		if stack := p.Stacks[dir]; stack != nil {
			problems = append(problems, stack.Problems...)
		}
	}
	return problems
}

// FailCycles makes the stacks of each cycle broken ones that need nothing, so that the others can be ordered.
func (p *Project) FailCycles() {
	for {
		_, err := p.Graph().Order()
		cycle, found := errors.AsType[*dag.CycleError[string]](err)
		if !found {
			return
		}
		problem := p.describeCycle(cycle.Path)
		for _, dir := range cycle.Path[1:] {
			p.Stacks[dir].Problems, p.Stacks[dir].Needs = slices.Concat(problem, p.Stacks[dir].Problems), nil
		}
	}
}

// Order sorts stacks into run order. It fails if they, or what they need, cannot be read or form a cycle.
func (p *Project) Order(dirs []string) ([]string, error) {
	if problems := p.Problems(dirs...); problems.HasErrors() {
		return nil, problems
	}
	return p.OrderAsRead(dirs)
}

// OrderAsRead is Order by the dependencies that could be read. Only a cycle fails it.
func (p *Project) OrderAsRead(dirs []string) ([]string, error) {
	graph := dag.Graph[string]{}
	for dir := range p.Graph().Reachable(dirs...) {
		if stack := p.Stacks[dir]; stack != nil {
			graph[dir] = stack.Needs
		}
	}
	order, err := graph.Order()
	if cycle, ok := errors.AsType[*dag.CycleError[string]](err); ok {
		return nil, p.describeCycle(cycle.Path)
	}
	wanted := make(map[string]bool, len(dirs))
	for _, dir := range dirs {
		wanted[dir] = true
	}
	return slices.DeleteFunc(order, func(dir string) bool { return !wanted[dir] }), err
}

func (p *Project) describeCycle(path []string) hcl.Diagnostics {
	var names []string
	var places strings.Builder
	for i, dir := range path {
		names = append(names, fsutil.Rel(p.Root, dir))
		if i > 0 {
			at := p.Stacks[path[i-1]].at[dir]
			fmt.Fprintf(&places, "  %s:%d needs %s\n", fsutil.Rel(p.Root, at.Filename), at.Start.Line, names[i])
		}
	}
	return hcl.Diagnostics{{
		Severity: hcl.DiagError, Summary: "Dependency cycle", Subject: p.Stacks[path[0]].at[path[1]].Ptr(),
		Detail: strings.Join(names, " -> ") + "\n" + places.String() + "Remove one of these dependencies, or move what the stacks share into one of its own.",
	}}
}

func (p *Project) missing(stack *Stack, link config.Link) *hcl.Diagnostic {
	detail := fmt.Sprintf("There is no stack at %s.", fsutil.Rel(stack.Dir, link.Dir))
	nearest, distance := "", 4
	for _, dir := range slices.Sorted(maps.Keys(p.Stacks)) {
		if d := levenshtein.Distance(fsutil.Rel(stack.Dir, link.Dir), fsutil.Rel(stack.Dir, dir), nil); d < distance && dir != stack.Dir {
			nearest, distance = dir, d
		}
	}
	if nearest != "" {
		detail += fmt.Sprintf(" Did you mean %q?", fsutil.Rel(stack.Dir, nearest))
	}
	detail += " Correct the path, or remove the dependency."
	return &hcl.Diagnostic{Severity: hcl.DiagError, Summary: "Missing dependency", Detail: detail, Subject: link.Range.Ptr()}
}

// Excludes reports whether the stack's exclude block covers a command.
func (s *Stack) Excludes(command string) bool {
	exclude := s.Links.Exclude
	return exclude != nil && exclude.If && slices.ContainsFunc(exclude.Actions, func(action string) bool {
		return action == "all" || action == command || action == "all_except_output" && command != "output"
	})
}

// Excluded maps each stack that a command passes over to the stack whose exclude block says so.
func (p *Project) Excluded(command string) map[string]string {
	excluded := map[string]string{}
	for _, dir := range slices.Sorted(maps.Keys(p.Stacks)) {
		if stack := p.Stacks[dir]; stack.Excludes(command) {
			excluded[dir] = dir
			for _, need := range stack.Needs {
				if stack.Links.Exclude.ExcludeDependencies && excluded[need] == "" {
					excluded[need] = dir
				}
			}
		}
	}
	return excluded
}

// Reads reports whether the stack reads one of a dependency's outputs.
func (s *Stack) Reads(dir, output string) bool {
	return slices.ContainsFunc(s.Links.Dependencies, func(dep *config.Dependency) bool {
		return dep.Enabled && !dep.SkipOutputs && fsutil.Real(dep.Dir) == dir && (dep.UsesAll || slices.Contains(dep.Uses, output) || output == "" && len(dep.Uses) > 0)
	})
}

// OutputsRead names the outputs that the stack reads, by the dependency's folder. "" stands for all of them.
func (s *Stack) OutputsRead() map[string][]string {
	read := map[string][]string{}
	for _, dep := range s.Links.Dependencies {
		if dir := fsutil.Real(dep.Dir); dep.Enabled && !dep.SkipOutputs {
			if read[dir] = append(read[dir], dep.Uses...); dep.UsesAll {
				read[dir] = append(read[dir], "")
			}
		}
	}
	return read
}

// Top is the highest folder above Root that holds a file which a stack includes, or else Root.
func (p *Project) Top() string {
	top := p.Root
	for _, stack := range p.Stacks {
		for _, file := range stack.Links.Includes {
			if dir := filepath.Dir(file); fsutil.Within(dir, top) {
				top = dir
			}
		}
	}
	return top
}
