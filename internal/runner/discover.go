package runner

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/affected"
	"github.com/yuba/yuba/internal/dag"
	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/project"
	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/stackfile"
)

// discover finds a Project's stacks, their order, and those that the new commit affects.
func (r *runner) discover(ctx context.Context) error {
	if err := r.checkout(ctx); err != nil {
		return err
	}
	broken := map[string]error{}
	if err := r.generateUnits(ctx, r.dir, broken); err != nil {
		return err
	}
	host := r.engine.Host(r.command("apply"))
	prepare := func(dir string) error { return r.generateIfMissing(ctx, dir) }
	found, err := project.Finder{Loader: r.engine.Loader, Host: host, Prepare: prepare}.Discover(ctx, r.dir)
	if err != nil {
		return err
	}
	r.report.BrokenStackFiles = map[string]string{}
	for home, failure := range broken {
		found.FailStackFile(home, failure, stackfile.OwnerOf)
		r.report.BrokenStackFiles[fsutil.Rel(r.root, home)] = r.brief(failure)
	}
	found.FailCycles()
	excluded := found.Excluded("apply")
	dirs, err := found.OrderAsRead(slices.DeleteFunc(found.Inside(), func(dir string) bool { return excluded[dir] != "" }))
	if err != nil {
		return err
	}
	states, outside := map[string]string{}, map[string]bool{}
	if dirs, err = r.runnable(ctx, dirs, states, outside); err != nil {
		return err
	}
	if len(dirs)+len(broken) == 0 {
		return fmt.Errorf("there is no stack at or below %s. Check spec.source.git.path", r.request.Inputs.Git.Path)
	}
	changed, err := r.changed(ctx, affected.Project{Dir: r.dir, Host: host, Found: found})
	if err != nil {
		return err
	}
	r.report.Source, r.report.Base = *r.request.Inputs.Git, r.request.Base
	// A stack that is not run still orders those on either side of it.
	needs := found.Graph().Only(dirs)
	var stacks []protocol.FoundStack
	for _, dir := range dirs {
		stack := protocol.FoundStack{Path: fsutil.Rel(r.root, dir), Affected: changed == nil || changed[dir], SecretSuffix: r.secretSuffix(ctx, found.Stacks[dir])}
		stack.State = states[dir]
		stack.ReadsOutside, stack.Problem, stack.Outputs = outside[dir], r.problemOf(found, dir, needs), map[string][]string{}
		stack.Affected = stack.Affected || stack.Problem != ""
		read := found.Stacks[dir].OutputsRead()
		for _, need := range needs[dir] {
			if found.Stacks[dir].Reads(need, "") {
				stack.Reads = append(stack.Reads, fsutil.Rel(r.root, need))
				if !slices.Contains(read[need], "") {
					stack.Outputs[fsutil.Rel(r.root, need)] = slices.Compact(slices.Sorted(slices.Values(read[need])))
				}
			} else {
				stack.After = append(stack.After, fsutil.Rel(r.root, need))
			}
		}
		r.say("Found %s (affected: %t)", stack.Path, stack.Affected)
		stacks = append(stacks, stack)
	}
	r.report.Stacks = stacks
	return r.noteMoves(ctx, stacks)
}

// problemOf says why a stack cannot be read. It also takes the problems of a dependency that is not run, and so cannot fail in its own name.
func (r *runner) problemOf(found *project.Project, dir string, running dag.Graph[string]) string {
	stack := found.Stacks[dir]
	outside := slices.DeleteFunc(slices.Clone(stack.Needs), func(need string) bool {
		_, runs := running[need]
		return runs
	})
	problems := slices.Concat(stack.Problems, found.Problems(outside...))
	if !problems.HasErrors() {
		return ""
	}
	return r.brief(problems)
}

func (r *runner) brief(problem error) string {
	text := r.describe(problem)
	return strings.ToValidUTF8(text[:min(len(text), maxError/3)], "")
}

// runnable leaves out files with nothing to run. It refuses two stacks with one state, which no
// single runner could notice, and notes a digest of where each state is, and which stacks read more than their inputs.
func (r *runner) runnable(ctx context.Context, dirs []string, states map[string]string, outside map[string]bool) ([]string, error) {
	var written engine.WrittenFiles
	var kept []string
	owners := map[string]string{}
	for _, dir := range dirs {
		seen := r.engine.Inspect(ctx, engine.Request{Dir: dir, Command: "apply"}, func(string) []string { return nil })
		if other := owners[seen.State]; other != "" && seen.State != "" {
			return nil, engine.SharedState(other, dir)
		}
		if owners[seen.State] = dir; !seen.NoCode {
			kept, outside[dir] = append(kept, dir), seen.ReadsOutside(&written)
		}
		if seen.State != "" {
			states[dir] = fmt.Sprintf("%.16x", sha256.Sum256([]byte(seen.State)))
		}
	}
	return kept, nil
}

// changed gives the folders of the affected stacks, or nil when there is no telling.
func (r *runner) changed(ctx context.Context, stacks affected.Project) (map[string]bool, error) {
	base := r.request.Base
	if base == "" {
		return nil, nil
	}
	dirs := map[string]bool{}
	if base == r.request.Revision {
		return dirs, nil
	}
	err := r.repository().Fetch(ctx, r.root, base)
	var result *affected.Result
	if err == nil {
		result, err = stacks.Changed(ctx, affected.Range{Base: base, Direct: true})
	}
	if err != nil {
		r.say("Cannot compare with %s, so every stack counts as affected: %v", base, err)
		return nil, ctx.Err()
	}
	for _, stack := range result.Stacks {
		dirs[stack.Dir] = true
	}
	return dirs, nil
}

// secretSuffix recognises a remote_state that is a Secret of this namespace, which the controller
// must know of to grant the runner that Secret.
func (r *runner) secretSuffix(ctx context.Context, stack *project.Stack) string {
	if stack.File == "" {
		return ""
	}
	// Whatever is wrong with the file, the stack's own Run reports.
	evaluated, _ := r.engine.Loader.Evaluate(ctx, stack.File, r.engine.Host(r.command("apply")))
	if evaluated == nil || evaluated.RemoteState == nil {
		return ""
	}
	return r.suffixOf(evaluated.RemoteState.Backend, evaluated.RemoteState.Config)
}

// suffixOf is empty unless a backend is a Secret of this namespace.
func (r *runner) suffixOf(kind string, settings map[string]cty.Value) string {
	if kind != "kubernetes" {
		return ""
	}
	suffix, namespace := "", "default"
	for name, value := range settings {
		switch isText := value.Type() == cty.String && value.IsKnown() && !value.IsNull(); {
		case name == "secret_suffix" && isText:
			suffix = value.AsString()
		case name == "namespace" && isText:
			namespace = value.AsString()
		case name != "in_cluster_config" && name != "labels":
			return ""
		}
	}
	if namespace != r.request.Namespace {
		return ""
	}
	return suffix
}
