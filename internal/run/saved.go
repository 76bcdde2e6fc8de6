package run

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/tofu"
)

// The files in --out-dir and --json-out-dir. The first two are named as Terragrunt names them.
const (
	savedName = "tfplan.tfplan"
	jsonName  = "tfplan.json"
	indexName = "yuba-plan.json"
)

const indexVersion = 1

// index says which stacks a saved plan covers, so that apply needs none of plan's filters.
type index struct {
	FormatVersion int      `json:"format_version"`
	Stacks        []string `json:"stacks"`
	LeftOut       []string `json:"left_out"`
	// Removed gives the commit of each of Stacks that has left the code.
	Removed map[string]string `json:"removed,omitempty"`
}

// savedPath keeps the files of a stack outside the project inside dir too.
func (p *preparation) savedPath(dir, stack, name string) string {
	return filepath.Join(dir, strings.ReplaceAll(p.name(stack)+"/", "../", "_parent/"), name)
}

// clearSaved sees to it that a stack which fails now leaves no older plan to be applied.
func (p *preparation) clearSaved() error {
	if out := p.Args.Value("out"); filepath.IsAbs(out) && len(p.order) > 1 {
		return fmt.Errorf("every stack would overwrite -out=%s. Use a relative path, or --out-dir", out)
	}
	for name, dir := range map[string]string{savedName: p.OutDir, jsonName: p.JSONOutDir} {
		if dir == "" {
			continue
		}
		for _, stack := range slices.Concat(p.Project.Inside(), p.order) {
			if err := os.Remove(p.savedPath(dir, stack, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
	}
	return nil
}

func (p *preparation) writeIndex(results []*rollout.Result) error {
	saved := index{FormatVersion: indexVersion, Stacks: []string{}, LeftOut: []string{}, Removed: p.removedCommits()}
	planned := map[string]bool{}
	for _, result := range results {
		if planned[result.Dir] = !result.Harmless; !result.Harmless {
			saved.Stacks = append(saved.Stacks, p.name(result.Dir))
		}
	}
	for _, dir := range p.Project.Inside() {
		if !planned[dir] {
			saved.LeftOut = append(saved.LeftOut, p.name(dir))
		}
	}
	content, _ := json.MarshalIndent(saved, "", "  ")
	if err := os.MkdirAll(p.OutDir, 0o700); err != nil {
		return err
	}
	return fsutil.WriteAtomic(filepath.Join(p.OutDir, indexName), append(content, '\n'), 0o600)
}

// followIndex narrows the run to the stacks that were planned.
func (p *preparation) followIndex() error {
	path := filepath.Join(p.OutDir, indexName)
	content, err := fsutil.ReadRegular(path, tofu.MaxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s holds no finished plan of yuba's. Run `yuba plan --out-dir` first, from the same folder of the repository", p.OutDir)
	}
	var saved index
	if err = errors.Join(err, json.Unmarshal(content, &saved)); err != nil {
		return fmt.Errorf("%s: %w. Make a new plan", path, err)
	}
	if saved.FormatVersion > indexVersion {
		return fmt.Errorf("%s has format version %d, and this yuba reads up to %d. Upgrade yuba", path, saved.FormatVersion, indexVersion)
	}
	for _, name := range saved.Stacks {
		if exists := p.Project.Stacks[filepath.Join(p.Project.Root, name)] != nil; exists && saved.Removed[name] != "" {
			return &plan.StaleError{Reasons: []string{"the code changed (the removed stack " + name + " is back)"}}
		} else if !exists && saved.Removed[name] == "" {
			return &plan.StaleError{Reasons: []string{"the code changed (there is no stack " + name + " here)"}}
		}
	}
	has := func(sorted []string, dir string) bool {
		_, found := slices.BinarySearch(sorted, p.name(dir))
		return found
	}
	slices.Sort(saved.Stacks)
	slices.Sort(saved.LeftOut)
	p.order = slices.DeleteFunc(p.order, func(dir string) bool { return has(saved.LeftOut, dir) })
	for _, dir := range p.order {
		if !has(saved.Stacks, dir) && p.stacks[dir].Skip == "" {
			return &plan.StaleError{Reasons: []string{"the code changed (the stack " + p.name(dir) + " is new)"}}
		}
	}
	if len(p.order) == 0 && len(saved.Stacks) > len(saved.Removed) && len(p.Stacks) > 0 {
		return fmt.Errorf("the saved plan has none of the chosen stacks. It covers %s", strings.Join(saved.Stacks, ", "))
	}
	p.graph = p.graph.Only(p.order)
	return nil
}

// loadSaved reads the plans of an earlier run, so that nothing that happens to their files can change what is applied.
func (p *preparation) loadSaved(ctx context.Context) error {
	if p.planName == "" {
		if err := p.followIndex(); err != nil {
			return err
		}
	}
	for _, arg := range p.Args.Without("auto-approve", "input", "var", "var-file", "destroy").Parse() {
		if len(tofu.Args(arg.Words).ForSavedPlan()) == 0 {
			return fmt.Errorf("%s cannot change a saved plan. Give it to plan instead", strings.SplitN(arg.Words[0], "=", 2)[0])
		}
	}
	destroy := false
	for _, dir := range p.order {
		stack := p.stacks[dir]
		if stack.Skip != "" {
			continue
		}
		saved, err := p.load(ctx, dir)
		switch {
		case errors.Is(err, fs.ErrNotExist) && stack.Conditional && p.planName != "":
		case err != nil:
			stack.Problem = err
		case p.options.Destroy && !saved.Destroy && !saved.Foreign:
			stack.Problem = errors.New("-destroy was given, but the saved plan is not one that destroys. Run `plan -destroy` first")
		default:
			stack.Saved, destroy = saved, destroy || saved.Destroy && p.destroyed(dir) == nil
		}
	}
	for _, dir := range p.order {
		if saved := p.stacks[dir].Saved; saved != nil && saved.Destroy != (destroy || p.destroyed(dir) != nil) {
			return fmt.Errorf("some of the saved plans destroy and that of %s does not, so they are not from one run. Make a new plan, or pass the filters that it was made with", p.name(dir))
		}
	}
	p.options.Saved, p.options.Destroy = true, destroy
	return nil
}

func (p *preparation) load(ctx context.Context, dir string) (*plan.Plan, error) {
	req := p.request(dir)
	path, err := req.PlanFile, error(nil)
	if p.planName != "" {
		if path, err = p.Engine.PlanPath(ctx, req, p.planName); err != nil {
			return nil, err
		}
	}
	return plan.Load(dir, path)
}
