package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/run"
	"github.com/yuba/yuba/internal/timing"
	"github.com/yuba/yuba/internal/tofu"
	"github.com/yuba/yuba/internal/view"
)

// runFlags is the flags of every command that runs tofu.
type runFlags struct {
	job                        run.Job
	picked                     selection
	reports                    []string
	timings                    optionalFile
	terragruntReport           view.TerragruntReport
	all, raw, noSummary        bool
	checkDependents, bootstrap bool
	// allowDestroyTyped tells --filter-allow-destroy from its variable.
	allowDestroy, allowDestroyTyped bool
	// log is set with --timings.
	log *timing.Log
}

// optionalFile is a switch that may name a file in place of true.
type optionalFile struct {
	on   bool
	path string
}

func (o *optionalFile) String() string { return cmp.Or(o.path, strconv.FormatBool(o.on)) }
func (o *optionalFile) Type() string   { return "bool" }

func (o *optionalFile) Set(text string) error {
	if *o = (optionalFile{on: text != "false"}); o.on && text != "true" {
		o.path = text
	}
	return nil
}

func (f *runFlags) add(a *app, flags *pflag.FlagSet) {
	flags.BoolVarP(&f.all, "all", "a", false, "run the project, even in a stack's folder")
	flags.IntVar(&f.job.Parallelism, "parallelism", 0, "run at most `N` stacks at once (default: by CPU and memory)")
	flags.StringArrayVar(&f.reports, "report", nil, "write a report to `FILE`: .json, .md or .html")
	flags.VarPF(&f.timings, "timings", "", "show where the time went; --timings=FILE also writes a trace").NoOptDefVal = "true"
	flags.StringVar(&f.job.OutDir, "out-dir", "", "save plans in `DIR`, or apply those saved there")
	flags.StringVar(&f.job.JSONOutDir, "json-out-dir", "", "save each plan's JSON in `DIR`")
	flags.IntVar(&f.job.MaxDestroy, "max-destroy", -1, "stop if more than `N` resources would be deleted or replaced")
	flags.Lookup("max-destroy").DefValue = "0"
	flags.StringArrayVar(&f.job.Policy.Commands, "policy", nil, "deny a plan with changes unless the shell `COMMAND` passes its JSON")
	flags.BoolVar(&f.allowDestroy, allowDestroyFlag, false, "also destroy the stacks that have left the code, from the last commit that has them")
	flags.BoolVar(&f.job.FailFast, "fail-fast", false, "start nothing new after a failure")
	flags.BoolVar(&f.job.IgnoreErrors, "queue-ignore-errors", false, "run a stack even if its dependency failed")
	flags.BoolVar(&f.job.IgnoreOrder, "queue-ignore-dag-order", false, "run stacks without waiting for their dependencies")
	flags.BoolVar(&f.job.NoPlanAhead, "no-plan-ahead", false, "plan a stack only once its dependencies have been planned")
	flags.BoolVar(&f.raw, "tf-forward-stdout", false, "keep standard output to tofu's own, also for a project")
	flags.BoolVar(&f.bootstrap, "backend-bootstrap", false, "first add what an S3 or GCS backend lacks, as backend bootstrap does")
	flags.BoolVar(&a.options.NoHooks, "no-hooks", false, "run no before, after or error hook")
	flags.BoolVar(&a.options.NoDependencyOutputs, "no-dependency-outputs", false, "read no dependency's outputs, and use mocks where they are allowed")
	flags.BoolVar(&a.options.NoAutoApprove, "no-auto-approve", false, "")
	flags.BoolVar(&f.noSummary, "summary-disable", false, "")
	flags.BoolVar(&f.checkDependents, "destroy-dependencies-check", false, "")
	flags.StringVar(&f.terragruntReport.Path, "report-file", "", "")
	flags.StringVar(&f.terragruntReport.Format, "report-format", "", "")
	for _, name := range []string{"no-auto-approve", "summary-disable", "destroy-dependencies-check", "report-file", "report-format"} {
		_ = flags.MarkHidden(name)
	}
	fromEnvironment(flags, "all", "parallelism", "out-dir", "json-out-dir", "fail-fast", "queue-ignore-errors",
		"queue-ignore-dag-order", "tf-forward-stdout", "no-auto-approve", "summary-disable", "destroy-dependencies-check", "backend-bootstrap",
		"report-file", "report-format", "no-hooks", "no-dependency-outputs", allowDestroyFlag)
	f.picked.addFlags(flags)
	f.picked.reach.addGraphFlags(flags)
	a.addEngineFlags(flags)
	refuseFlags(flags)
}

func (f *runFlags) check(cmd *cobra.Command, command string) error {
	for _, path := range f.reports {
		if err := view.CheckReportName(path); err != nil {
			return err
		}
	}
	given := cmd.Flags().Changed
	switch {
	case given("parallelism") && f.job.Parallelism < 1:
		return errors.New("--parallelism must be at least 1")
	case given("max-destroy") && f.job.MaxDestroy < 0:
		return errors.New("--max-destroy must be at least 0")
	case given("max-destroy") && !slices.Contains([]string{"plan", "apply", "destroy"}, command):
		return errors.New("--max-destroy works with plan, apply and destroy")
	case given("policy") && !slices.Contains([]string{"plan", "apply", "destroy"}, command):
		return errors.New("--policy works with plan, apply and destroy")
	case slices.ContainsFunc(f.job.Policy.Commands, func(command string) bool { return strings.TrimSpace(command) == "" }):
		return errors.New("--policy is empty, and would pass every plan. Give it a command")
	case command == "destroy" && f.job.OutDir != "":
		return errors.New("destroy does not use saved plans. Run `plan -destroy --out-dir DIR`, then `apply --out-dir DIR`")
	}
	return f.terragruntReport.Check()
}

func (f *runFlags) run(cmd *cobra.Command, a *app, command string, args tofu.Args) error {
	ctx := cmd.Context()
	if err := f.check(cmd, command); err != nil {
		return err
	}
	if f.timings.on {
		ctx, f.log = timing.Record(ctx)
	}
	flags, _ := tofu.Split(command, args)
	a.noColor = a.noColor || flags.Has("no-color")
	if flags.Has("help") || command == "version" || command == "login" || command == "logout" {
		return a.runBare(ctx, command, args)
	}
	job := f.job
	job.Engine, job.Command, job.Args, job.Stdin, job.AskVariable = a.engine(), command, args, a.stdin, a.askVariable
	job.Policy.Env, job.Reported = a.env, len(f.reports) > 0 || f.terragruntReport.Path != ""
	job.OutDir, job.JSONOutDir = a.path(job.OutDir), a.path(job.JSONOutDir)
	var err error
	if job.Project, err = a.discover(ctx, command, args); err != nil {
		return f.report(a, &run.Report{Command: command}, err)
	}
	f.allowDestroyTyped = f.allowDestroy && typed(cmd, allowDestroyFlag)
	job.Single = !f.all && !f.picked.given() && job.Project.Stacks[a.dir] != nil
	// Terragrunt lets tofu ask about one stack whatever TG_NON_INTERACTIVE says, and people rely on that.
	skipQuestion := args.Has("auto-approve") || a.unattended && !a.options.NoAutoApprove && (typed(cmd, "non-interactive") || !job.Single)
	if !skipQuestion && (!job.Single || args.Value("") == "" && job.OutDir == "") {
		job.Confirm = a.ask
	}
	if job.Single {
		err = f.chooseThisStack(ctx, a, &job)
	} else {
		err = f.chooseStacks(ctx, a, &job)
	}
	if err == nil && f.bootstrap && tofu.NeedsState(command) {
		err = a.bootstrapFirst(ctx, job)
	}
	if err != nil {
		return f.report(a, &run.Report{Command: command}, err)
	}
	return f.runJob(ctx, a, job)
}

func (f *runFlags) chooseThisStack(ctx context.Context, a *app, job *run.Job) error {
	if err := a.needConfigFile(); err != nil {
		return err
	}
	job.Stacks = []string{a.dir}
	if job.Project.Plain && tofu.NeedsInputs(job.Command) && !slices.Equal(job.Project.Inside(), job.Stacks) {
		a.notice("Running the code in this folder only. Pass --all for the stacks below it.")
	}
	return f.warnOfDependents(ctx, a, *job)
}

func (f *runFlags) chooseStacks(ctx context.Context, a *app, job *run.Job) error {
	routine := job.Command == "apply" || job.Command == "refresh"
	empty := len(job.Project.Inside()) == 0 && !f.picked.given()
	if !f.all && !f.picked.reach.graph && !empty && tofu.WritesState(job.Command, job.Args) && (!routine || tofu.Destroys(job.Command, job.Args)) {
		return fmt.Errorf("this is not a stack's folder, so %s would run in every stack below. Pass --all if you mean that", job.Command)
	}
	job.Engine.RunsProject()
	choice, err := f.picked.choose(ctx, a, job.Project)
	job.Stacks = slices.DeleteFunc(choice.stacks, func(dir string) bool { return job.Project.Stacks[dir] == nil })
	if !tofu.Destroys(job.Command, job.Args) && (job.Command == "plan" || job.Command == "apply") {
		job.Conditional = choice.conditional
	}
	if err == nil {
		err = f.findRemoved(ctx, a, job, choice)
	}
	if err == nil && empty && len(job.Removed) == 0 {
		return errors.New("there is no stack here or below. Run yuba in a folder with .tf files, or above folders with a terragrunt.hcl")
	}
	return err
}

func (f *runFlags) warnOfDependents(ctx context.Context, a *app, job run.Job) error {
	if !f.checkDependents || job.Command == "plan" || !tofu.Destroys(job.Command, job.Args) {
		return nil
	}
	dependents := run.Surroundings(ctx, job.Engine, job.Project, job.Command).Graph().Reverse()[a.dir]
	if len(dependents) == 0 {
		return nil
	}
	a.notice("These stacks depend on this one:" + a.style().List(dependents))
	agreed, err := a.confirm(ctx, "Destroy it all the same?")
	if err == nil && !agreed {
		err = rollout.ErrDeclined
	}
	return err
}

// runBare runs a command that concerns no stack.
func (a *app) runBare(ctx context.Context, command string, args tofu.Args) error {
	if command == "version" && !args.Has("json") {
		fmt.Fprintln(a.stdout, "yuba version", version)
	}
	executable, err := tofu.Find(a.tofuPath, a.dir, a.env)
	if err != nil {
		return err
	}
	return proc.Cmd{Path: string(executable), Args: append([]string{command}, args...), Dir: a.dir, Stdin: a.stdin, Stdout: a.stdout.Unwrap(), Stderr: a.stderr}.Run(ctx)
}

func (f *runFlags) runJob(ctx context.Context, a *app, job run.Job) error {
	job.Raw = f.raw || job.Args.Has("json") || job.Args.Has("raw") || job.Command == "state" && tofu.GivesValues(job.Command, job.Args)
	terminal := &view.Terminal{Style: a.style(), Command: job.Command, Single: job.Single, Raw: job.Raw, Quiet: a.quiet() || f.noSummary}
	terminal.Removed, terminal.EarlyDestroys = job.Removed, func(results []*rollout.Result) []run.EarlyDestroy { return job.EarlyDestroys(ctx, results) }
	terminal.Attach(a.stdout, a.stderr, isTerminal(a.stderr) && a.env["TERM"] != "dumb" && a.env["CI"] == "")
	a.terminal.Store(terminal)
	job.Observer = terminal
	report, err := run.Execute(ctx, job)
	if report == nil {
		return f.report(a, &run.Report{Command: job.Command}, err)
	}
	terminal.Close(report)
	if err = f.report(a, report, errors.Join(err, f.picked.git.finish(context.WithoutCancel(ctx), a, job, report))); err != nil {
		return err
	}
	switch {
	case report.Failed():
		return exitStatus(1)
	case rollout.HasChanges(report.Results) && (job.Command == "drift" || job.Args.Has("detailed-exitcode") || report.WantsDetailedExitCode()):
		return exitStatus(2)
	}
	return nil
}

// report writes the reports, also of a run that was refused, so that none from an earlier run is taken for this one's.
func (f *runFlags) report(a *app, report *run.Report, problem error) error {
	err := problem
	note := func(writeErr error) {
		if writeErr != nil {
			a.printError(writeErr)
			if err == nil {
				err = exitStatus(1)
			}
		}
	}
	for _, path := range f.reports {
		note(a.style().WriteReport(a.path(path), report, problem))
	}
	if f.log != nil && len(report.Results) > 0 {
		fmt.Fprint(a.stderr, a.style().Timings(f.log, report.Graph))
	}
	if f.log != nil && f.timings.path != "" {
		note(a.style().WriteTrace(a.path(f.timings.path), f.log))
	}
	if to := f.terragruntReport; to.Path != "" {
		to.Path = a.path(to.Path)
		note(a.style().WriteTerragruntReport(to, report))
	}
	return err
}
