package run

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/yuba/yuba/internal/project"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/tofu"
)

// EarlyDestroy is an object that its stack's apply destroys while other stacks still use it. In one state, tofu would
// destroy what is built on it first or, with create_before_destroy, update that first.
type EarlyDestroy struct {
	Dir, Address string
	Replaced     bool
	// Readers are the stacks that get one of its values through Outputs, from this stack or through others.
	Outputs, Readers []string
}

// EarlyDestroys finds them in the plans that are yet to be applied.
func (j *Job) EarlyDestroys(ctx context.Context, results []*rollout.Result) []EarlyDestroy {
	return earlyDestroys(results, sync.OnceValue(func() *project.Project { return Surroundings(ctx, j.Engine, j.Project, j.Command) }))
}

func earlyDestroys(results []*rollout.Result, whole func() *project.Project) (found []EarlyDestroy) {
	changes := map[string]map[string]tofu.Values{}
	for _, result := range results {
		if p := result.Plan; p != nil && !p.Destroy && !result.Touched && (result.IsPending() || result.Withheld || result.Denied) {
			changes[result.Dir] = p.OutputChanges
		}
	}
	dependents := sync.OnceValue(func() map[string][]string { return whole().Graph().Reverse() })
	lost := map[string]map[string][]string{}
	// carrying names a stack's outputs that lose one of the values.
	carrying := func(dir string, values []string) (outputs []string) {
		if lost[dir] == nil {
			lost[dir] = map[string][]string{}
			for name, change := range changes[dir] {
				if !change.IsNoOp() {
					lost[dir][name] = lostValues(change.Before, change.After)
				}
			}
		}
		for name, texts := range lost[dir] {
			if slices.ContainsFunc(texts, func(text string) bool {
				return slices.ContainsFunc(values, func(value string) bool { return holds(text, value) })
			}) {
				outputs = append(outputs, name)
			}
		}
		return outputs
	}
	for _, result := range results {
		for _, change := range result.Changes {
			if changes[result.Dir] == nil || !slices.Contains(change.Actions, "delete") {
				continue
			}
			values, early := lostValues(change.Before, change.After), EarlyDestroy{Dir: result.Dir, Address: change.Address, Replaced: len(change.Actions) > 1}
			readers := map[string]bool{}
			for front := []string{result.Dir}; len(front) > 0; front = front[1:] {
				for _, output := range carrying(front[0], values) {
					for _, reader := range dependents()[front[0]] {
						if !whole().Stacks[reader].Reads(front[0], output) {
							continue
						}
						if front[0] == result.Dir {
							early.Outputs = append(early.Outputs, output)
						}
						if !readers[reader] {
							readers[reader], front = true, append(front, reader)
						}
					}
				}
			}
			if len(readers) > 0 {
				early.Outputs, early.Readers = slices.Compact(slices.Sorted(slices.Values(early.Outputs))), slices.Sorted(maps.Keys(readers))
				found = append(found, early)
			}
		}
	}
	return found
}

// holds takes a short value only as the whole of a text, since it may be part of any.
func holds(text, value string) bool {
	return text == value || len(value) >= 6 && strings.Contains(text, value)
}

// lostValues lists the strings and numbers in before that after is not known to have.
func lostValues(before, after any) []string {
	kept := map[string]bool{"": true, "0": true, "1": true}
	for _, text := range leaves(after, nil) {
		kept[text] = true
	}
	return slices.DeleteFunc(leaves(before, nil), func(text string) bool { return kept[text] })
}

func leaves(value any, texts []string) []string {
	switch value := value.(type) {
	case string:
		return append(texts, value)
	case json.Number:
		return append(texts, value.String())
	case []any:
		for _, element := range value {
			texts = leaves(element, texts)
		}
	case map[string]any:
		for _, element := range value {
			texts = leaves(element, texts)
		}
	}
	return texts
}
