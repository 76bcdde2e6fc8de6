package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/filter"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/project"
	"github.com/yuba/yuba/internal/removed"
	"github.com/yuba/yuba/internal/run"
)

const allowDestroyFlag = "filter-allow-destroy"

func reportsRemoved(command string) bool {
	return slices.Contains([]string{"plan", "apply", "destroy", "drift"}, command)
}

// findRemoved adds to a project's job the stacks that have left the code while their states hold resources.
func (f *runFlags) findRemoved(ctx context.Context, a *app, job *run.Job, choice chosen) (err error) {
	saved := job.OutDir != "" && (job.Command == "apply" || job.Command == "show")
	if !reportsRemoved(job.Command) && !saved {
		return nil
	}
	// A pipeline sets the variable for all its jobs, so that counts only where git chooses the stacks.
	destroy := !saved && job.Command != "drift" && f.allowDestroy && (choice.byGit || f.allowDestroyTyped)
	finder := a.removedFinder(job.Project, job.Command, destroy)
	var found []*removed.Stack
	if finder.RunsCode = destroy || choice.byGit; choice.byGit {
		found, err = finder.Deleted(ctx, f.picked.git.deleted, choice.admit)
	} else {
		found, err = finder.Recent(ctx, choice.admit)
	}
	if err != nil && (destroy || ctx.Err() != nil) {
		return err
	} else if err != nil {
		a.notice("Warning: cannot tell whether a removed stack has left resources behind.\n" + strings.TrimSpace(a.style().Error(err)))
	}
	for _, stack := range found {
		stack.Destroy = destroy && !stack.Excluded
		job.Removed = append(job.Removed, stack.Removed)
	}
	if saved {
		found, err = a.removedFinder(job.Project, job.Command, true).At(ctx, run.SavedRemovals(job.Project.Root, job.OutDir), choice.admit)
		for _, stack := range found {
			stack.Destroy = true
			job.Removed = append(slices.DeleteFunc(job.Removed, func(r run.Removed) bool { return r.Dir == stack.Dir }), stack.Removed)
		}
		return err
	}
	partial := job.Args.Only("target", "target-file", "exclude", "exclude-file", "refresh-only", "out", "").Parse()
	if destroy && len(found) > 0 && len(partial) > 0 {
		name, _, _ := strings.Cut(partial[0].Words[0], "=")
		return fmt.Errorf("--%s destroys whole stacks that have no folder, so it cannot go with %s. To save a plan, use --out-dir", allowDestroyFlag, name)
	}
	return nil
}

func (a *app) removedFinder(p *project.Project, command string, destroys bool) *removed.Finder {
	return &removed.Finder{
		Engine: a.engine(), Env: a.env, Project: p, RunsCode: destroys, Destroys: destroys, Flags: fmt.Sprint(a.options),
		Whole: func(ctx context.Context) (*project.Project, error) {
			// The unit that has taken a state over may be one that nobody has generated yet.
			if top := fsutil.RepoRoot(p.Root); top != "" && top != p.Root && destroys {
				if _, err := a.generateStacks(ctx, top, command, nil); err != nil {
					return nil, err
				}
			}
			return run.Surroundings(ctx, a.engine(), p, command), nil
		},
	}
}

// admitRemoved asks the queries about removed stacks, as if those were still in the project.
func (s *selection) admitRemoved(world filter.World, queries []filter.Query) func([]*removed.Stack) []*removed.Stack {
	return func(stacks []*removed.Stack) []*removed.Stack {
		if s.reach.graph || len(stacks) == 0 {
			return nil
		}
		wider, configs := world, map[string]*config.Stack{}
		wider.Inside, wider.Graph = slices.Clone(world.Inside), maps.Clone(world.Graph)
		for _, stack := range stacks {
			wider.Inside, wider.Graph[stack.Dir], configs[stack.Dir] = append(wider.Inside, stack.Dir), stack.Needs, stack.Config()
		}
		wider.Config = func(dir string) *config.Stack { return configs[dir] }
		// Both have answered these queries before.
		selected, _, _ := wider.Select(queries)
		wantedFile, _ := filter.StackFiles(world.Root, queries)
		return slices.DeleteFunc(slices.Clone(stacks), func(stack *removed.Stack) bool {
			home, _, generated := strings.Cut(stack.Dir, "/"+config.GeneratedDirName+"/")
			_, changed := s.git.deleted[stack.Dir]
			return !slices.Contains(selected, stack.Dir) || s.git.given() && !changed || generated && wantedFile != nil && !wantedFile(home)
		})
	}
}

// matchesDeleted reports whether a query names a stack that git has found deleted.
func (s *selection) matchesDeleted(root string, query filter.Query) bool {
	world := filter.World{Root: root, Inside: slices.Collect(maps.Keys(s.git.deleted)), Config: func(string) *config.Stack { return nil }}
	selected, _, _ := world.Select([]filter.Query{query})
	return len(selected) > 0
}
