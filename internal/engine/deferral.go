package engine

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/hashicorp/hcl/v2"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/retry"
	"github.com/yuba/yuba/internal/tofu"
)

// asDeferral recognises a plan that failed only because of unknown inputs.
func (s *Session) asDeferral(err error) error {
	failure, ok := errors.AsType[*tofu.Failure](err)
	if !ok || len(s.inputs.unknown) == 0 || failure.WaitsForUnknown() == "" {
		return nil
	}
	unknown := slices.Sorted(maps.Keys(s.inputs.unknown))
	named := slices.DeleteFunc(slices.Clone(unknown), func(name string) bool { return !failure.Mentions(name) })
	if len(named) > 0 {
		unknown = named
	}
	return s.waitFor(failure.WaitsForUnknown(), unknown...)
}

// waitForReads recognises a plan that failed only for want of something that a stack upstream may yet make.
// A file that no planned stack names is more likely misspelt.
func (e *Engine) waitForReads(req Request, err error) (*waitError, bool) {
	var files []string
	var onlyAbsent bool
	if failure, ok := errors.AsType[*tofu.Failure](err); ok {
		files, onlyAbsent = failure.FoundAbsent()
	} else if diags, ok := errors.AsType[hcl.Diagnostics](err); ok {
		for _, diag := range diags {
			if before, _, found := strings.Cut(diag.Detail, ": "+syscall.ENOENT.Error()); found {
				files = append(files, before[strings.LastIndex(before, ": ")+1:])
			}
		}
		onlyAbsent = len(files) == len(diags)
	}
	if len(req.After) == 0 || !onlyAbsent || slices.ContainsFunc(files, func(file string) bool { return !e.written.has(filepath.Base(strings.TrimSpace(file))) }) {
		return nil, false
	}
	reason := fmt.Sprintf("it cannot read what it needs before %s is applied (%s)", strings.Join(req.After, " and "), retry.Summary(err))
	return &waitError{what: reason, explained: true}, true
}

func containsAny(text string, phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(text, phrase) })
}

// explain words the reason for a deferral.
func (d *dependencies) explain(wait *waitError) string {
	if wait.explained {
		return wait.what
	}
	if len(d.deferred) > 0 {
		var names []string
		for dir, outputs := range d.deferred {
			names = append(names, d.name(dir, outputs))
		}
		slices.Sort(names)
		return "it reads " + strings.Join(names, " and ") + ", which is deferred"
	}
	return fmt.Sprintf("%s depends on %s, known only after apply", wait.what, strings.Join(d.unknownOutputs(wait.origins), " and "))
}

// unknownOutputs names the unknown outputs among origins, or all of them if origins has none.
// An origin without a folder is a withheld variable.
func (d *dependencies) unknownOutputs(origins []config.OutputRef) []string {
	var names []string
	for _, origin := range origins {
		if origin.Dir == "" {
			names = append(names, "var."+origin.Output+" (withheld)")
		}
	}
	for dir, outputs := range d.planned {
		var unknown []string
		for name, output := range outputs {
			wanted := origins == nil || slices.Contains(origins, config.OutputRef{Dir: dir, Output: name}) || slices.Contains(origins, config.OutputRef{Dir: dir})
			if wanted && !output.Value.IsWhollyKnown() {
				unknown = append(unknown, name)
			}
		}
		if len(unknown) > 0 {
			names = append(names, d.name(dir, unknown))
		}
	}
	if len(names) == 0 && origins != nil {
		return d.unknownOutputs(nil)
	}
	slices.Sort(names)
	return names
}

func (d *dependencies) name(dir string, outputs []string) string {
	where := fsutil.Rel(d.engine.options.BaseDir, dir)
	switch len(outputs) {
	case 0:
		return "the outputs of " + where
	case 1:
		return "output " + outputs[0] + " of " + where
	}
	return "outputs " + strings.Join(slices.Sorted(slices.Values(outputs)), ", ") + " of " + where
}

// checkRemoteState defers a stack that may read changing outputs straight from another's state,
// where tofu would find the old ones and could call the stack unchanged.
func (s *Session) checkRemoteState() error {
	readsState := false
	for _, m := range s.Code.Modules {
		readsState = readsState || slices.ContainsFunc(m.All("data"), func(b *module.Block) bool { return strings.HasPrefix(b.Name(), "terraform_remote_state.") })
	}
	if !readsState || s.req.Planned == nil {
		return nil
	}
	links := slices.Clone(s.Config.After)
	for _, dep := range s.Config.Dependencies {
		if dep.Enabled && (dep.SkipOutputs || len(dep.Uses) == 0 && !dep.UsesAll) {
			links = append(links, dep.Link)
		}
	}
	for _, link := range links {
		if planned := s.req.Planned(link.Dir); planned != nil && len(planned.Changing) > 0 {
			return &waitError{what: "it uses terraform_remote_state, and " + s.deps.name(link.Dir, nil) + " change", explained: true}
		}
	}
	return nil
}
