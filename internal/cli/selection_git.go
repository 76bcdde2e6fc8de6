package cli

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/spf13/pflag"

	"github.com/yuba/yuba/internal/affected"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/project"
	"github.com/yuba/yuba/internal/run"
	"github.com/yuba/yuba/internal/tofu"
)

// gitSelection is the flags that choose stacks by what changed.
type gitSelection struct {
	flags                  *pflag.FlagSet
	base                   string
	affected, sinceApplied bool
	// ledger is set while an apply is being recorded.
	ledger *affected.Ledger
	// compared holds the answer for each range, and deleted a commit that has each stack which was found deleted.
	compared map[affected.Range][]string
	deleted  map[string]string
}

func (g *gitSelection) addFlags(flags *pflag.FlagSet) {
	g.flags, g.compared, g.deleted = flags, map[affected.Range][]string{}, map[string]string{}
	flags.StringVar(&g.base, "changed", "", "take the stacks that changed since the merge base with `REF`, uncommitted files included")
	flags.BoolVar(&g.affected, "filter-affected", false, "take the stacks that changed between the default branch and HEAD")
	flags.BoolVar(&g.sinceApplied, "since-applied", false, "take the stacks that changed since each was last applied with this flag")
	fromEnvironment(flags, "filter-affected")
}

// given reports whether one of the flags is set. An empty --changed counts, since a variable that CI
// failed to set must not select everything.
func (g *gitSelection) given() bool {
	return g.flags.Changed("changed") || g.affected || g.sinceApplied
}

// command is the tofu command that is being run, and "" for list.
func (g *gitSelection) command() (string, tofu.Args) {
	switch name, args := g.flags.Name(), g.flags.Args(); {
	case name == "list" || name == "changed" || name == "graph":
		return "", nil
	case (name == "run" || name == "run-all") && len(args) > 0:
		return args[0], args[1:]
	default:
		return name, args
	}
}

// stacks lists the folders of the stacks that the flags find changed, deleted ones included.
func (g *gitSelection) stacks(ctx context.Context, a *app, p *project.Project) ([]string, error) {
	switch set := []bool{g.flags.Changed("changed"), g.affected, g.sinceApplied}; {
	case len(slices.DeleteFunc(set, func(on bool) bool { return !on })) > 1:
		return nil, errors.New("pass only one of --changed, --filter-affected and --since-applied")
	case g.sinceApplied:
		return g.unapplied(ctx, a, p)
	case g.affected:
		repo, err := git.Open(ctx, a.dir, a.env)
		if err != nil {
			return nil, err
		}
		branch, err := repo.DefaultBranch(ctx)
		if err != nil {
			return nil, err
		}
		return g.between(ctx, a, p, branch, "")
	}
	return g.compare(ctx, a, p, affected.Range{Base: g.base})
}

// between answers --filter '[BASE...HEAD]'. Head is "" for '[BASE]'.
func (g *gitSelection) between(ctx context.Context, a *app, p *project.Project, base, head string) ([]string, error) {
	return g.compare(ctx, a, p, affected.Range{Base: base, Head: cmp.Or(head, "HEAD")})
}

func (g *gitSelection) compare(ctx context.Context, a *app, p *project.Project, between affected.Range) ([]string, error) {
	if dirs, known := g.compared[between]; known {
		return slices.Clone(dirs), nil
	}
	command, args := g.command()
	result, err := a.affectedProject(p, command, args).Changed(ctx, between)
	if err != nil {
		return nil, err
	}
	if result.NotOnDisk && command != "" {
		a.notice("Warning: the files on disk differ from " + between.Head + ". The stacks are chosen by the commits, but run as they are on disk. " +
			"--changed REF chooses by the files on disk.")
	}
	g.compared[between] = g.folders(a, p, result)
	return slices.Clone(g.compared[between]), nil
}

func (g *gitSelection) unapplied(ctx context.Context, a *app, p *project.Project) ([]string, error) {
	command, args := g.command()
	records := command == "apply"
	if err := affected.CheckRecordable(args, a.env); err != nil && records {
		return nil, err
	}
	if !records && tofu.WritesState(command, args) {
		return nil, errors.New("--since-applied cannot go with " + command + ", which would leave its record untrue")
	}
	stacks := a.affectedProject(p, command, args)
	if command == "plan" || command == "apply" {
		stacks.StateVersion = a.engine().StateVersion
	}
	result, ledger, err := stacks.SinceApplied(ctx, records)
	if err == nil && records {
		g.ledger, err = ledger, ledger.Begin(ctx, result)
	}
	if err != nil {
		return nil, err
	}
	return g.folders(a, p, result), nil
}

func (g *gitSelection) folders(a *app, p *project.Project, result *affected.Result) []string {
	command, _ := g.command()
	result.StatesAreRead = reportsRemoved(command)
	if a.warnAbout(result); command == "" {
		// A list holds a stack that cannot be read, of which the user has just been warned.
		for _, stack := range p.Stacks {
			stack.Problems = nil
		}
	}
	var dirs []string
	for _, stack := range result.Stacks {
		if dirs = append(dirs, stack.Dir); stack.Status == affected.Deleted {
			g.deleted[stack.Dir] = stack.Commit
		}
	}
	return dirs
}

// finish is called after every run of a project, with the job and its report.
func (g *gitSelection) finish(ctx context.Context, _ *app, job run.Job, report *run.Report) error {
	if g.ledger == nil {
		return nil
	}
	return g.ledger.Finish(ctx, job, report)
}
