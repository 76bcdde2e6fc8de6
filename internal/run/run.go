// Package run turns a command into a rollout of a project's stacks, and drives that with goroutines.
package run

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/yuba/yuba/internal/capacity"
	"github.com/yuba/yuba/internal/dag"
	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/project"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/tofu"
)

// Job is one command for some of a project's stacks.
type Job struct {
	Engine  *engine.Engine
	Project *project.Project
	// Command is tofu's, or "drift".
	Command string
	Args    tofu.Args
	// Stacks always run. Conditional ones run only if something that they read may change.
	Stacks, Conditional []string
	Removed             []Removed
	// Single marks a run of the one stack in whose folder the user is. Only then does tofu get Stdin, and is
	// a variable asked for.
	Single      bool
	Stdin       io.Reader
	AskVariable func(ctx context.Context, name, description string, secret bool) (text string, answered bool)

	// Parallelism is 0 for the default.
	Parallelism                         int
	IgnoreErrors, IgnoreOrder, FailFast bool
	NoPlanAhead                         bool
	// MaxDestroy is negative for no limit.
	MaxDestroy         int
	OutDir, JSONOutDir string
	Policy             Policy
	// Reported says that a report needs the plans, and Raw that standard output is to be tofu's own.
	Reported, Raw bool

	// Confirm asks a question. It is nil when the user has said to ask none.
	Confirm  func(ctx context.Context, question string) (bool, error)
	Observer Observer
}

// Report is the outcome of a job.
type Report struct {
	Command string
	// Root is the folder that paths are spelt from.
	Root string
	// Results are in run order, without the stacks that did not need to run.
	Results []*rollout.Result
	Graph   dag.Graph[string]
	// Removed is the job's, and EarlyDestroys is filled in if a report needs it.
	Removed       []Removed
	EarlyDestroys []EarlyDestroy
}

// Failed reports whether any stack failed, or was skipped because of a failure.
func (r *Report) Failed() bool { return slices.ContainsFunc(r.Results, (*rollout.Result).IsFailure) }

// WantsDetailedExitCode reports whether the arguments of a stack ask for one, wherever they come from.
func (r *Report) WantsDetailedExitCode() bool {
	return slices.ContainsFunc(r.Results, func(r *rollout.Result) bool {
		return r.Plan != nil && r.Plan.DetailedExitCode || r.Plan == nil && r.Status == rollout.Changes
	})
}

// preparation is a job on its way to becoming a rollout.
type preparation struct {
	Job
	// order is the stacks in run order, and graph the order between them.
	order   []string
	graph   dag.Graph[string]
	stacks  map[string]*rollout.Stack
	options rollout.Options
	// planName is the operand of `apply FILE`, and remote says that a single stack's backend plans by itself.
	planName string
	remote   bool
	// unordered says that the command needs nothing of a stack's dependencies to come first.
	unordered bool
}

// Execute runs the job. The report is nil if the job was refused before any stack ran.
func Execute(ctx context.Context, job Job) (*Report, error) {
	p := &preparation{Job: job, stacks: map[string]*rollout.Stack{}}
	if err := p.findStacks(ctx); err != nil {
		return nil, err
	}
	p.addRemoved()
	if err := p.chooseGoal(ctx); err != nil {
		return nil, err
	}
	results, err := p.drive(ctx)
	if p.Command == "plan" && p.OutDir != "" {
		err = cmp.Or(p.writeIndex(results), err)
	}
	report := &Report{Command: job.Command, Root: job.Project.Root, Results: results, Graph: p.graph, Removed: job.Removed}
	if job.Reported {
		report.EarlyDestroys = job.EarlyDestroys(ctx, results)
	}
	return report, err
}

func (p *preparation) findStacks(ctx context.Context) (err error) {
	order := p.Project.OrderAsRead
	if p.allOrNothing() {
		order = p.Project.Order
	}
	p.order, err = order(slices.Concat(p.Stacks, p.Conditional))
	if p.Single && !tofu.NeedsInputs(p.Command) && p.Command != "validate" && p.Command != "drift" {
		p.order, err = p.Stacks, nil // Its state can be looked at and mended whatever has become of its dependencies.
	}
	if err != nil {
		return err
	}
	p.graph = p.Project.Graph().Only(p.order)
	for _, dir := range p.order {
		p.stacks[dir] = &rollout.Stack{Dir: dir, Name: p.name(dir), Reads: p.Project.Stacks[dir].OutputsRead()}
	}
	for _, dir := range p.Conditional {
		p.stacks[dir].Conditional = true
	}
	return p.inspect(ctx)
}

// allOrNothing reports whether one broken stack stops the whole job, and not only what depends on it.
// A destroy must not take away what such a stack may still use.
func (p *preparation) allOrNothing() bool {
	return p.Single || tofu.Destroys(p.Command, p.Args) && tofu.WritesState(p.Command, p.Args)
}

// chooseGoal is the one place where the command decides what kind of rollout this is.
func (p *preparation) chooseGoal(ctx context.Context) error {
	p.options = rollout.Options{
		Goal: rollout.ToRun, Ask: p.Confirm != nil, Destroy: tofu.Destroys(p.Command, p.Args), MaxDestroy: p.MaxDestroy,
		Parallelism: cmp.Or(p.Parallelism, capacity.Here().Parallelism()), IgnoreErrors: p.IgnoreErrors, IgnoreOrder: p.IgnoreOrder, FailFast: p.FailFast,
		Writes: tofu.WritesState(p.Command, p.Args), Once: p.Command == "state" || p.Command == "import",
	}
	o := &p.options
	o.WhenIdle, o.Ahead = cmp.Or(p.Parallelism, capacity.WhenIdle()), !p.NoPlanAhead
	flags, operands := tofu.Split(p.Command, p.Args)
	guarded := p.MaxDestroy >= 0 || len(p.Policy.Commands) > 0
	if p.remote && !p.Reported && !guarded && p.OutDir+p.JSONOutDir+flags.Value("out") == "" && len(operands) == 0 && p.Command != "drift" {
		// Such a backend may refuse plan files, so tofu plans, asks and applies by itself.
		if p.Confirm == nil && (p.Command == "apply" || p.Command == "destroy") {
			p.Args = append(p.Args.Without("auto-approve"), "-auto-approve")
		}
		return nil
	}
	switch p.Command {
	case "plan":
		o.Goal = rollout.ToPlan
		return p.clearSaved()
	case "drift":
		o.Goal, p.unordered = rollout.ToPlan, true
	case "apply", "destroy":
		o.Goal, o.PlanFirst = rollout.ToApply, guarded || p.destroysRemoved() || o.Ask && !p.Single
		if p.Command == "apply" && len(operands) == 1 {
			p.Args, p.planName = flags, operands[0]
		}
		if p.planName != "" || p.OutDir != "" {
			return p.loadSaved(ctx)
		}
	case "show":
		if p.OutDir != "" && len(operands) == 0 {
			p.unordered, p.planName = true, savedName
			return p.followIndex()
		}
	case "force-unlock":
		// Some backends drop whatever lock there is, whatever its ID.
		if len(p.order) > 1 {
			return errors.New("force-unlock would run in several stacks, and could break a lock that is in use. Name the locked stack with --working-dir")
		}
	case "validate", "fmt":
		p.unordered = true
	}
	return nil
}

func (p *preparation) listed() []rollout.Stack {
	stacks := make([]rollout.Stack, len(p.order))
	for i, dir := range p.order {
		if stacks[i] = *p.stacks[dir]; !p.unordered {
			stacks[i].Needs = p.graph[dir]
		}
	}
	return stacks
}

func (p *preparation) request(dir string) engine.Request {
	req := engine.Request{Dir: dir, Command: p.Command, Args: p.Args, Keep: p.Command == "plan", PlanFile: p.planName}
	if p.Single {
		req.Stdin, req.AskVariable, req.Live = p.Stdin, p.AskVariable, true
	} else if !p.Raw {
		req.Label = p.name(dir)
	}
	switch {
	case p.Command == "show" && p.planName != "":
		req.Args, req.Label = append(slices.Clone(req.Args), p.savedPath(p.OutDir, dir, savedName)), p.name(dir)
	case p.OutDir != "" && p.planName == "" && p.Command != "drift":
		req.PlanFile = p.savedPath(p.OutDir, dir, savedName)
	}
	if req.Keep && p.JSONOutDir != "" {
		req.JSONFile = p.savedPath(p.JSONOutDir, dir, jsonName)
	}
	return p.forRemoved(req)
}

func (p *preparation) name(dir string) string { return fsutil.Rel(p.Project.Root, dir) }
