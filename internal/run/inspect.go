package run

import (
	"context"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2"

	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/project"
	"github.com/yuba/yuba/internal/tofu"
)

// inspect finds what can be known to be wrong before anything runs.
func (p *preparation) inspect(ctx context.Context) error {
	command := p.Command
	if command == "drift" {
		command = "plan"
	}
	excluded := p.Project.Excluded(command)
	declared, states := map[string][]string{}, map[string]string{}
	var problems hcl.Diagnostics
	var written engine.WrittenFiles
	unread := p.unread()
	for _, dir := range p.order {
		stack := p.stacks[dir]
		if by := excluded[dir]; by != "" && (!p.Single || p.Project.Stacks[dir].Links.Exclude.NoRun) {
			if stack.Skip = "it is excluded"; by != dir {
				stack.Skip += " with " + p.name(by)
			}
			continue
		}
		if p.Single && !tofu.NeedsInputs(command) && !tofu.WritesState(command, p.Args) {
			continue
		}
		found := p.Engine.Inspect(ctx, engine.Request{Dir: dir, Command: command, Args: p.Args}, func(dir string) []string { return declared[fsutil.Real(dir)] })
		switch {
		case unread[dir] != nil:
			stack.Problem = unread[dir]
		case found.MissingProgram != nil && found.OwnProgram && !p.allOrNothing():
			stack.Problem = found.MissingProgram
		case found.MissingProgram != nil:
			return found.MissingProgram
		case p.Single:
			p.remote = found.Remote // Of any fault, tofu or the engine will say more.
		case found.Problems.HasErrors():
			if problems = append(problems, found.Problems...); command != "plan" {
				stack.Problem = found.Problems
			}
		case found.NoCode:
			stack.Skip = "it has neither a source nor code"
			continue
		}
		stack.PlanOnlyReads, stack.HasApplyHooks = found.PlanOnlyReads, found.HasHooks
		stack.ReadsOutside = len(p.Conditional) > 0 && found.ReadsOutside(&written)
		// A destroy and a saved plan read the outputs that are there, not those in the code.
		if !tofu.Destroys(command, p.Args) && (command == "plan" || command == "apply" || command == "validate") {
			declared[dir] = found.Outputs
		}
		states[dir] = found.State
	}
	if len(problems) > 0 && p.allOrNothing() {
		return problems
	}
	return p.checkStates(ctx, command, states)
}

// unread gives the stacks that cannot be read their problems. A stack also takes those of a dependency
// that does not run, and so cannot fail in its own name.
func (p *preparation) unread() map[string]hcl.Diagnostics {
	unread := map[string]hcl.Diagnostics{}
	if p.Single || !p.Project.Problems(p.order...).HasErrors() {
		return unread
	}
	for _, dir := range p.order {
		stack := p.Project.Stacks[dir]
		outside := slices.DeleteFunc(slices.Clone(stack.Needs), func(need string) bool { return p.stacks[need] != nil })
		if problems := slices.Concat(stack.Problems, p.Project.Problems(outside...)); problems.HasErrors() {
			unread[dir] = problems
		}
	}
	return unread
}

// checkStates compares the stacks that run with each other and with the rest of the repository,
// since a copied folder is most often first run by itself.
func (p *preparation) checkStates(ctx context.Context, command string, states map[string]string) error {
	if command != "plan" && (!tofu.WritesState(command, p.Args) || command == "state") {
		return nil
	}
	owners := map[string]string{}
	for _, dir := range slices.Sorted(maps.Keys(states)) {
		if other := owners[states[dir]]; other != "" {
			return engine.SharedState(other, dir)
		} else if states[dir] != "" {
			owners[states[dir]] = dir
		}
	}
	if len(owners) == 0 {
		return nil
	}
	whole := Surroundings(ctx, p.Engine, p.Project, command)
	for _, dir := range whole.Inside() {
		if _, running := states[dir]; running || whole.Stacks[dir].Excludes(command) {
			continue
		}
		found := p.Engine.Inspect(ctx, engine.Request{Dir: dir, Command: command}, func(string) []string { return nil })
		if owner := owners[found.State]; owner != "" && !found.NoCode {
			return engine.SharedState(owner, dir)
		}
	}
	return nil
}

// Surroundings is the project of the whole repository, read without running anything. Outside a
// repository it reaches as far up as the included files.
func Surroundings(ctx context.Context, e *engine.Engine, p *project.Project, command string) *project.Project {
	top := fsutil.RepoRoot(p.Root)
	if top == "" {
		top = p.Top()
	}
	if top == p.Root {
		return p
	}
	whole, err := project.Finder{Loader: e.Loader, Host: e.StaticHost(command, nil), ConfigFile: e.ConfigFile}.Discover(ctx, top)
	if err != nil {
		return p
	}
	return whole
}
