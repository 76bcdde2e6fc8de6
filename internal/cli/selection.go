package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/filter"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/project"
	"github.com/yuba/yuba/internal/removed"
)

// selection is the flags that choose among a project's stacks.
type selection struct {
	filters, includeDirs, excludeDirs, reading []string
	filtersFile, excludesFile                  string
	noFiltersFile, external                    bool
	git                                        gitSelection
	reach                                      reach
}

// addFilterFlags adds --filter and its file, for the commands that choose among something other than stacks.
func (s *selection) addFilterFlags(flags *pflag.FlagSet, usage string) {
	flags.StringArrayVar(&s.filters, "filter", nil, usage)
	flags.StringVar(&s.filtersFile, "filters-file", ".terragrunt-filters", "")
	flags.BoolVar(&s.noFiltersFile, "no-filters-file", false, "")
	_, _ = flags.MarkHidden("filters-file"), flags.MarkHidden("no-filters-file")
	fromEnvironment(flags, "filter", "filters-file", "no-filters-file")
}

func (s *selection) addFlags(flags *pflag.FlagSet) {
	s.addFilterFlags(flags, "take the stacks that match `QUERY`: a name, ./path/**, !NOT, NAME... with dependencies, ...NAME with dependents")
	flags.StringArrayVar(&s.includeDirs, "queue-include-dir", nil, "take the stacks that match `GLOB`")
	flags.StringArrayVar(&s.excludeDirs, "queue-exclude-dir", nil, "leave out the stacks that match `GLOB`")
	flags.BoolVar(&s.external, "queue-include-external", false, "also take dependencies outside this folder")
	flags.StringArrayVar(&s.reading, "queue-include-units-reading", nil, "")
	flags.StringVar(&s.excludesFile, "queue-excludes-file", ".terragrunt-excludes", "")
	// Both say what is so anyway.
	flags.Bool("queue-exclude-external", false, "")
	flags.Bool("queue-strict-include", false, "")
	rare := []string{"queue-include-units-reading", "queue-excludes-file", "queue-exclude-external", "queue-strict-include"}
	for _, name := range rare {
		_ = flags.MarkHidden(name)
	}
	fromEnvironment(flags, append(rare, "queue-include-dir", "queue-exclude-dir", "queue-include-external")...)
	s.git.addFlags(flags)
	s.reach.addFlags(flags)
}

// given reports whether a flag asks for a choice of stacks, which makes a run one of the project.
func (s *selection) given() bool { return len(s.filters) > 0 || s.git.given() || s.reach.graph }

// queries turns all of the flags into filters.
func (s *selection) queries(a *app) ([]filter.Query, error) {
	texts, excluded := slices.Clone(s.filters), slices.Clone(s.excludeDirs)
	if !s.noFiltersFile {
		lines, err := readList(a.path(s.filtersFile), s.filtersFile == ".terragrunt-filters")
		if err != nil {
			return nil, err
		}
		texts = append(texts, lines...)
	}
	lines, err := readList(a.path(s.excludesFile), s.excludesFile == ".terragrunt-excludes" || s.excludesFile == "")
	if err != nil {
		return nil, err
	}
	for _, glob := range s.includeDirs {
		texts = append(texts, "{"+glob+"}")
	}
	for _, glob := range append(excluded, lines...) {
		texts = append(texts, "!{"+glob+"}")
	}
	for _, file := range s.reading {
		texts = append(texts, "reading="+file)
	}
	queries := make([]filter.Query, len(texts))
	for i, text := range texts {
		if queries[i], err = filter.Parse(text); err != nil {
			return nil, err
		}
	}
	return queries, nil
}

func readList(path string, optional bool) (entries []string, err error) {
	content, err := fsutil.ReadRegular(path, config.MaxFileSize)
	if optional && !fsutil.Present(path) {
		return nil, nil
	}
	for line := range strings.Lines(string(fsutil.TrimBOM(content))) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			entries = append(entries, line)
		}
	}
	return entries, err
}

// chosen is the outcome of a selection. Folders are absolute.
type chosen struct {
	// stacks may hold a folder that git knows but that is no stack any more.
	stacks []string
	// conditional are the dependents of changed stacks, which run only if an output that they read changes.
	conditional []string
	// byGit says that a comparison of commits took part, and admit narrows removed stacks to those that are chosen.
	byGit bool
	admit func([]*removed.Stack) []*removed.Stack
}

func (s *selection) choose(ctx context.Context, a *app, p *project.Project) (chosen, error) {
	queries, err := s.queries(a)
	if err != nil {
		return chosen{}, err
	}
	e := a.engine()
	world := filter.World{
		Root: p.Root, Inside: p.Inside(), Graph: p.Graph(),
		Changed: func(base, head string) ([]string, error) { return s.git.between(ctx, a, p, base, head) },
		Config: func(dir string) *config.Stack {
			stack, _ := e.Loader.Evaluate(ctx, p.Stacks[dir].File, e.StaticHost("", nil))
			return stack
		},
	}
	command, args := s.git.command()
	if err := s.reach.extend(ctx, a, p, &world, queries, command, args); err != nil {
		return chosen{}, err
	}
	graph := world.Graph
	selected, unmatched, err := world.Select(queries)
	if err != nil {
		return chosen{}, err
	}
	leftOut, err := a.unitsLeftOut(ctx, queries)
	if err != nil {
		return chosen{}, err
	}
	selected = slices.DeleteFunc(selected, func(dir string) bool { return leftOut[dir] })
	result := chosen{stacks: selected, byGit: s.git.given() || slices.ContainsFunc(queries, filter.Query.UsesGit), admit: s.admitRemoved(world, queries)}
	allowed := selected
	if s.git.given() {
		changed, err := s.git.stacks(ctx, a, p)
		if err != nil {
			return chosen{}, err
		}
		result.stacks = slices.DeleteFunc(changed, func(dir string) bool { return p.Stacks[dir] != nil && !slices.Contains(selected, dir) })
	} else if result.byGit {
		// The dependents that may follow are those that the other terms would have let through.
		world.Changed = func(string, string) ([]string, error) { return world.Inside, nil }
		allowed, _, _ = world.Select(queries)
	}
	for _, query := range unmatched {
		if s.matchesDeleted(p.Root, query) {
			continue
		}
		if !query.ChoosesStackFiles() {
			a.notice(fmt.Sprintf("Warning: no stack matches %q.", query.Text))
		} else if len(selected) == 0 {
			a.notice(fmt.Sprintf("Warning: %q only narrows which stack files count. Add a filter for their units, such as type=unit.", query.Text))
		}
	}
	downstream := graph.Reverse().Reachable(result.stacks...)
	for _, dir := range result.stacks {
		delete(downstream, dir)
	}
	result.conditional = slices.DeleteFunc(slices.Clone(allowed), func(dir string) bool { return !downstream[dir] || leftOut[dir] })
	if s.external {
		for dir := range graph.Reachable(result.stacks...) {
			if !fsutil.Within(p.Root, dir) && !slices.Contains(result.stacks, dir) {
				result.stacks = append(result.stacks, dir)
			}
		}
	}
	return result, nil
}
