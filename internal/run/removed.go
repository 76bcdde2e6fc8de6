package run

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/tofu"
)

// Removed is a stack that has left the code while its state holds resources.
type Removed struct {
	// Dir is the folder that it had, and Code that folder as it is in Commit, the last that has it.
	Dir, Code, Commit string
	// Resources is negative if the state is encrypted, or if Unread says why it could not be read.
	Resources int
	Unread    error
	// Needs and Dependents are the stacks that it was linked with, by the folders that they have now.
	Needs, Dependents []string
	// Destroy makes the job plan its destruction, which fails if there is a Refusal.
	Destroy bool
	Refusal error
	// Excluded says that its exclude block keeps it from being destroyed.
	Excluded bool
}

// destroyed finds the removed stack that the job destroys in a folder, or gives nil.
func (j *Job) destroyed(dir string) *Removed {
	if at := slices.IndexFunc(j.Removed, func(r Removed) bool { return r.Destroy && r.Dir == dir }); at >= 0 {
		return &j.Removed[at]
	}
	return nil
}

func (j *Job) destroysRemoved() bool {
	return slices.ContainsFunc(j.Removed, func(r Removed) bool { return r.Destroy })
}

// addRemoved puts the removed stacks that are to be destroyed into the run: each after those that depended on it,
// and before those that it depended on. The second gives way where the two would make a cycle.
func (p *preparation) addRemoved() {
	if !p.destroysRemoved() {
		return
	}
	var destroyed []Removed
	for _, r := range p.Removed {
		if r.Destroy {
			destroyed, p.graph[r.Dir], p.stacks[r.Dir] = append(destroyed, r), nil, &rollout.Stack{Dir: r.Dir, Name: p.name(r.Dir)}
			if r.Refusal != nil {
				p.stacks[r.Dir].Problem = fmt.Errorf("the removed stack %s cannot be destroyed: %w", p.name(r.Dir), r.Refusal)
			}
		}
	}
	link := func(dependent, dependency string) {
		first, second := dependent, dependency
		if tofu.Destroys(p.Command, p.Args) {
			first, second = second, first // The rollout turns the whole order round.
		}
		if p.stacks[first] != nil && p.stacks[second] != nil && !p.graph.Reachable(first)[second] && !slices.Contains(p.graph[second], first) {
			p.graph[second] = append(slices.Clone(p.graph[second]), first)
		}
	}
	for _, r := range destroyed {
		for _, dependent := range r.Dependents {
			link(dependent, r.Dir)
		}
		for _, need := range r.Needs {
			if p.destroyed(need) != nil {
				link(r.Dir, need)
			}
		}
	}
	for _, r := range destroyed {
		for _, need := range r.Needs {
			link(r.Dir, need)
		}
	}
	p.order, _ = p.graph.Order()
}

// forRemoved turns the request for a removed stack into one that destroys it with its last code.
func (p *preparation) forRemoved(req engine.Request) engine.Request {
	if r := p.destroyed(req.Dir); r != nil {
		if req.Dir = r.Code; req.Command != "show" && !tofu.Destroys(req.Command, req.Args) {
			req.Args = append(req.Args.Without("replace"), "-destroy")
		}
	}
	return req
}

// refuseImported keeps a removed stack from being opened to destroy what another plan of the run imports.
func (d *driver) refuseImported(step rollout.Step) error {
	open, opening := step.(rollout.Open)
	if !opening || open.Plan == nil || d.destroyed(open.Dir) == nil {
		return nil
	}
	key := func(change tofu.Change) string { return fmt.Sprint(change.Type, " ", tofu.Child(change.Before, "id")) }
	importers := map[string]string{}
	for _, result := range d.reviewed {
		for _, change := range result.Changes {
			if change.Importing != nil {
				importers[key(change)] = result.Dir
			}
		}
	}
	for _, change := range open.Plan.Changes {
		if dir := importers[key(change)]; dir != "" {
			return fmt.Errorf("the removed stack %s cannot be destroyed: %s imports its %s.%s. Bring the stack back, and run `yuba state rm` there for what it no longer owns",
				d.name(open.Dir), d.name(dir), change.Type, change.Name)
		}
	}
	return nil
}

// removedCommits is the part of an index that says from which commit each removed stack was planned.
func (p *preparation) removedCommits() map[string]string {
	commits := map[string]string{}
	for _, r := range p.Removed {
		if r.Destroy {
			commits[p.name(r.Dir)] = r.Commit
		}
	}
	return commits
}

// SavedRemovals gives, by folder, the commit of each removed stack that the plans in outDir destroy. Execute reports any fault in them.
func SavedRemovals(root, outDir string) map[string]string {
	var saved index
	content, _ := fsutil.ReadRegular(filepath.Join(outDir, indexName), tofu.MaxFileBytes)
	_ = json.Unmarshal(content, &saved)
	commits := map[string]string{}
	for name, commit := range saved.Removed {
		commits[filepath.Join(root, name)] = commit
	}
	return commits
}
