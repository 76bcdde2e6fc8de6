package rollout

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/redact"
	"github.com/yuba/yuba/internal/retry"
	"github.com/yuba/yuba/internal/review"
	"github.com/yuba/yuba/internal/tofu"
)

// planOf makes an exact plan from changes such as "+a" (create), "-a" (delete) and "~a=2" (update to a value).
func planOf(dir string, changes ...string) *plan.Plan {
	p := &plan.Plan{Dir: dir, File: []byte("PK"), HasChanges: len(changes) > 0}
	for _, change := range changes {
		address, value, _ := strings.Cut(change[1:], "=")
		action := map[byte]string{'+': "create", '-': "delete", '~': "update"}[change[0]]
		values := tofu.Values{Actions: []string{action}, After: value}
		if value == "?" {
			p.Kind, values.AfterUnknown = plan.Provisional, true
		}
		p.Changes = append(p.Changes, tofu.Change{Address: address, Values: values})
	}
	p.Counts, p.Reviewed = tofu.Count(p.Changes), review.Of(&p.Plan)
	return p
}

// rules retry all that says "blip", and ignore all that says "known".
var rules = retry.Rules{Errors: config.Errors{
	Retry:  []config.Retry{{Name: "blip", Patterns: []string{"blip"}, MaxAttempts: 3}},
	Ignore: []config.Ignore{{Name: "known", Patterns: []string{"known"}}},
}}

// failedApply is what package tofu makes of an apply that wrote this, and exited so.
func failedApply(code int, stdout, stderr string) error {
	call := tofu.Call{Cmd: proc.Cmd{Args: []string{"apply"}, Stdout: io.Discard, Stderr: io.Discard}, Secrets: &redact.Set{}}
	call.Start = func(_ context.Context, cmd proc.Cmd) error {
		_, _ = io.WriteString(cmd.Stdout, stdout)
		_, _ = io.WriteString(cmd.Stderr, stderr)
		return &proc.ExitError{Program: "tofu", Code: code}
	}
	return rules.Attach(call.Run(context.Background()))
}

// drive runs a rollout to its end. Pick chooses which of the steps under way ends next, or -1 for an interrupt and -2 for idle processors.
func drive(t testing.TB, options Options, stacks []Stack, pick func(count int) int, answer func(Step) Event, see func(Action)) ([]*Result, error) {
	t.Helper()
	r, actions := Start(options, stacks)
	var pending []Step
	idles := 0
	for {
		for _, action := range actions {
			if see(action); !r.Done() {
				if step, ok := action.(Step); ok {
					pending = append(pending, step)
				}
			}
		}
		if r.Done() != (len(pending) == 0) {
			t.Fatalf("done is %t with %d steps under way", r.Done(), len(pending))
		} else if r.Done() {
			return r.Outcome()
		} else if len(pending) > max(1, options.Parallelism, min(options.WhenIdle, options.Parallelism+idles)) {
			t.Fatalf("%d steps are under way at once", len(pending))
		}
		if i := pick(len(pending)); i == -1 {
			actions = r.Next(Interrupted{})
		} else if i == -2 {
			actions, idles = r.Next(Room{Idle: idles%3 < 2}), idles+1
		} else {
			step := pending[i]
			pending = slices.Delete(pending, i, i+1)
			actions = r.Next(answer(step))
		}
	}
}

// world is a project, its states and the objects that really exist. It applies plans as tofu does.
type world struct {
	t      testing.TB
	random interface{ IntN(int) int }
	// faults is the chance of each kind of fault, in percent.
	faults int
	stacks map[string]*modelStack
	// agreed holds the plans that were approved, and destroyed counts this run's deletions.
	agreed    map[string][]*plan.Plan
	destroyed int
}

// modelStack has one object for each name in its code, whose value follows from all that is upstream.
type modelStack struct {
	Stack
	code  map[string]int
	state map[string]string
	// exists counts the real objects, of which the state may lack some.
	exists map[string]int
	serial int
	// unsaved is a state that tofu could not save, and lost says that a kill has left objects in no state.
	unsaved    map[string]string
	lost, open bool
	serials    map[*plan.Plan]int
}

func (w *world) happens() bool { return w.random.IntN(100) < w.faults }

// output is what a stack gives to those downstream.
func (s *modelStack) output() string {
	return fmt.Sprint(len(fmt.Sprint(s.state)), len(s.state), s.state["r.a"])
}

// plan sees an output that is yet to be applied as unknown, but what it reads from outside as it is now.
func (w *world) plan(s *modelStack, upstream map[string]*plan.Plan) *plan.Plan {
	input, known := 0, true
	for _, need := range s.Needs {
		if planned := upstream[need]; planned != nil && planned.HasChanges && !s.ReadsOutside {
			known = false
		}
		for _, c := range w.stacks[need].output() {
			input = (input*31 + int(c)) % 9973
		}
	}
	var changes []string
	for _, name := range slices.Sorted(maps.Keys(s.code)) {
		value := map[bool]string{true: fmt.Sprint(s.code[name], "/", input), false: "?"}[known]
		if old, has := s.state[name]; !has {
			changes = append(changes, "+"+name+"="+value)
		} else if old != value {
			changes = append(changes, "~"+name+"="+value)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.state)) {
		if _, wanted := s.code[name]; !wanted {
			changes = append(changes, "-"+name)
		}
	}
	p := planOf(s.Dir, changes...)
	if p.ReadsOutside, s.serials[p] = s.ReadsOutside, s.serial; p.HasChanges {
		p.Changing = []string{"output"}
	}
	return p
}

var errUnsaved = errors.New("an earlier apply could not save its state")

func (w *world) answer(step Step) Event {
	on, s := On{step.Stack()}, w.stacks[step.Stack()]
	someError := func() error {
		if !w.happens() {
			return nil
		}
		return rules.Attach(errors.New([]string{"a fault", "a known fault"}[w.random.IntN(2)]))
	}
	switch step := step.(type) {
	case Review:
		if w.happens() {
			return Answered{on, ErrDeclined}
		}
		for _, result := range step.Results {
			if result.Plan != nil {
				w.agreed[result.Dir] = append(w.agreed[result.Dir], result.Plan)
			}
		}
		return Answered{On: on}
	case Ask:
		if w.happens() {
			return Answered{on, ErrDeclined}
		}
		w.agreed[on.Dir] = append(w.agreed[on.Dir], step.Plan)
		return Answered{On: on}
	case Check:
		return Planned{On: on, Plan: step.Saved}
	case Plan:
		if s.unsaved != nil && !s.open {
			return Planned{On: on, Err: errUnsaved}
		} else if err := someError(); err != nil {
			return Planned{On: on, Err: err}
		}
		if step.Again != nil && w.happens() {
			s.code[fmt.Sprint("late", w.random.IntN(3))]++ // The plan changes under the review.
		}
		return Planned{On: on, Plan: w.plan(s, step.Upstream)}
	case Open:
		if s.unsaved != nil {
			return Opened{On: on, Err: errUnsaved}
		}
		err := someError()
		s.open = err == nil
		return Opened{On: on, Err: err, UnplannedHooks: w.happens()}
	case Apply:
		return Ran{On: on, Err: w.apply(s, step.Plan)}
	case Close:
		if s.open = false; step.Err == nil {
			return Closed{on, someError()}
		}
		return Closed{on, step.Err}
	}
	panic(step)
}

func (w *world) apply(s *modelStack, p *plan.Plan) error {
	switch {
	case !s.open || p.Kind != plan.Exact:
		w.t.Fatalf("%s: a %s plan was applied, and open is %t", s.Dir, p.Kind, s.open)
	case s.serials[p] != s.serial:
		return failedApply(1, "", "Error: Saved plan is stale\n")
	case w.happens():
		return failedApply(1, "", "Error: "+tofu.LockError+"\n")
	}
	stop, state, said := len(p.Changes), maps.Clone(s.state), "Starting.\n"
	fails := w.happens()
	if fails {
		stop = w.random.IntN(stop + 1)
	}
	for _, change := range p.Changes[:stop] {
		switch name := change.Address; change.Action() {
		case "create":
			if s.exists[name]++; s.exists[name] > 1 {
				w.t.Fatalf("%s: %s was created twice", s.Dir, name)
			}
			state[name], said = change.After.(string), said+name+": Creating...\n"+name+": Creation complete\n"
		case "update":
			state[name], said = change.After.(string), said+name+": Modifications complete\n"
		default:
			delete(state, name)
			s.exists[name], said = 0, said+name+": Destruction complete\n"
			w.destroyed++
		}
	}
	// Each of these also matches a retry or an ignore block.
	word := []string{"blip", "known", "fault"}[w.random.IntN(3)]
	switch kind := w.random.IntN(3); {
	case fails && kind == 0:
		s.unsaved = state
		return failedApply(1, said, "Error: Failed to save state\n\n"+word)
	case fails && kind == 1:
		s.lost = true
		return failedApply([]int{-1, 137, 1}[w.random.IntN(3)], said, word+"\n")
	}
	if s.state = state; stop > 0 {
		s.serial++
	}
	if fails {
		return failedApply(1, said, "Error: a "+word+"\n")
	}
	return nil
}
