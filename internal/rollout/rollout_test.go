package rollout

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/tofu"
)

// stacksOf reads "a b<a c?<a,b": b needs a, and c needs both and is conditional. A ! marks one that reads outside.
func stacksOf(text string) (stacks []Stack) {
	for word := range strings.FieldsSeq(text) {
		name, needs, _ := strings.Cut(word, "<")
		dir := strings.TrimRight(name, "?!")
		s := Stack{Dir: dir, Name: dir, Conditional: strings.Contains(name, "?"), ReadsOutside: strings.Contains(name, "!"), Reads: map[string][]string{}}
		for need := range strings.FieldsFuncSeq(needs, func(r rune) bool { return r == ',' }) {
			s.Needs, s.Reads[need] = append(s.Needs, need), []string{"read"}
		}
		stacks = append(stacks, s)
	}
	return stacks
}

func outside(p *plan.Plan) *plan.Plan {
	p.ReadsOutside = true
	return p
}

type denied struct{ *plan.Plan }

func changing(output string, p *plan.Plan) *plan.Plan {
	p.Changing = []string{output}
	return p
}

func TestDecisions(t *testing.T) {
	const created = "r1: Creating...\nr1: Creation complete after 1s\n"
	var (
		unreviewed = Options{Goal: ToApply, MaxDestroy: -1}
		reviewed   = Options{Goal: ToApply, MaxDestroy: -1, Ask: true, PlanFirst: true}
		single     = Options{Goal: ToApply, MaxDestroy: -1, Ask: true}
		saved      = Options{Goal: ToApply, MaxDestroy: -1, Saved: true}
		planning   = Options{Goal: ToPlan, MaxDestroy: -1}
		with       = func(o Options, change func(*Options)) Options { change(&o); return o }
		limit      = func(n int) Options { return Options{Goal: ToApply, MaxDestroy: n, PlanFirst: true} }
		fault      = errors.New("a fault")
	)
	type replies = map[string][]any
	for name, c := range map[string]struct {
		options Options
		stacks  string
		// replies answer steps such as "Plan a" in turn, with a plan or an error. Otherwise a plan is empty and all goes well.
		replies        replies
		steps, results string
	}{
		"without a review each stack is planned once, between its hooks": {unreviewed, "a b<a", replies{"Plan a": {planOf("a", "+r1")}},
			"Open a, Plan a, Apply a, Close a, Open b, Plan b, Apply b, Close b", "a applied +1, b no-changes"},
		"a destroy runs in reverse": {with(reviewed, func(o *Options) { o.Destroy = true }), "a b<a", replies{"Plan a": {planOf("a", "-r1")}, "Plan b": {planOf("b", "-r1")}},
			"Plan b, Plan a, Review, Open b, Apply b, Close b, Open a, Apply a, Close a", "b applied -1, a applied -1"},
		"a failure skips only what is downstream": {planning, "a b<a c<b d", replies{"Plan a": {fault}},
			"Plan a, Plan d", "a failed, d no-changes, b skipped (a failed), c skipped (a failed)"},
		"fail-fast starts nothing more": {with(planning, func(o *Options) { o.FailFast = true }), "a d", replies{"Plan a": {fault}},
			"Plan a", "a failed, d skipped (a failed, and --fail-fast is set)"},
		"errors may be passed over": {with(planning, func(o *Options) { o.IgnoreErrors = true }), "a b<a", replies{"Plan a": {fault}},
			"Plan a, Plan b", "a failed, b no-changes"},
		"the longest chain starts first": {with(planning, func(o *Options) {
			o.Parallelism, o.Timings = 2, map[Phase]map[string]time.Duration{Planning: {"a": 5, "b": 9, "c": 3, "d": 3}}
		}), "a b c d<c", nil, "Plan b, Plan c, Plan a, Plan d", "a no-changes, b no-changes, c no-changes, d no-changes"},
		"a review that is declined applies nothing": {reviewed, "a", replies{"Plan a": {planOf("a", "+r1")}, "Review": {ErrDeclined}},
			"Plan a, Review", "a skipped (the plan was not approved) +1; nothing was applied"},
		"an empty plan is applied unasked": {reviewed, "a", nil, "Plan a, Open a, Apply a, Close a", "a no-changes"},
		"a stack that could not be planned is left out": {reviewed, "a b<a c", replies{"Plan a": {fault}, "Plan c": {planOf("c", "+r1")}},
			"Plan a, Plan c, Review, Open c, Apply c, Close c", "a failed, c applied +1, b skipped (a failed)"},
		"a provisional plan is made again": {reviewed, "b", replies{"Plan b": {planOf("b", "+r1=?"), planOf("b", "+r1=x")}},
			"Plan b, Review, Plan b, Open b, Apply b, Close b", "b applied +1"},
		"so is one that reads outside, however far downstream of a change, and more needs a new answer": {reviewed, "a b<a c<b",
			replies{"Plan a": {planOf("a", "+r1")}, "Plan c": {outside(planOf("c")), planOf("c", "+r1")}, "Ask c": {ErrDeclined}},
			"Plan a, Plan b, Plan c, Review, Open a, Apply a, Close a, Open b, Apply b, Close b, Plan c, Ask c", "a applied +1, b no-changes, c failed"},
		"a deferred stack is asked about": {reviewed, "b", replies{"Plan b": {plan.Defer("b", "why", false), planOf("b", "+r1")}},
			"Plan b, Review, Plan b, Ask b, Open b, Apply b, Close b", "b applied +1"},
		"a plan that stays mocked is never applied": {unreviewed, "a", replies{"Plan a": {&plan.Plan{Kind: plan.Mocked, HasChanges: true}}},
			"Open a, Plan a, Close a", "a failed"},
		"one stack asks between its hooks": {single, "a", replies{"Plan a": {planOf("a", "+r1")}, "Ask a": {ErrDeclined}},
			"Open a, Plan a, Ask a, Close a", "a skipped (the plan was not approved) +1; nothing was applied"},
		"a hook that no plan saw has the stack planned again": {saved, "a", replies{"Saved a": {planOf("a", "~r1=1")}, "Open a": {true}, "Plan a": {planOf("a", "~r1=2")}},
			"Check a, Open a, Plan a, Close a", "a failed"},
		"one stale plan stops all": {saved, "a b", replies{"Saved a": {planOf("a", "+r1")}, "Saved b": {planOf("b")}, "Check b": {fault}},
			"Check a, Check b", "a skipped (not all of the saved plan can be used, so nothing was applied) +1, b failed; not all of the saved plan can be used, so nothing was applied"},
		"a saved plan is checked again after its dependency, and nobody can widen it": {with(saved, func(o *Options) { o.Ask = true }), "a b<a",
			replies{"Saved a": {planOf("a", "+r1")}, "Saved b": {outside(planOf("b"))}, "Plan b": {planOf("b", "+r1")}},
			"Check a, Check b, Review, Open a, Apply a, Close a, Check b, Plan b", "a applied +1, b failed"},
		"the limit counts the whole plan first": {limit(1), "a b", replies{"Plan a": {planOf("a", "-r1")}, "Plan b": {planOf("b", "-r1")}},
			"Plan a, Plan b", "a skipped (2 resources would be deleted or replaced, and --max-destroy allows 1) -1, b skipped (2 resources would be deleted or replaced, and --max-destroy allows 1) -1; 2 resources"},
		"and then each later plan": {limit(1), "a b<a", replies{"Plan a": {planOf("a", "-r1")}, "Plan b": {planOf("b"), planOf("b", "-r1")}},
			"Plan a, Plan b, Open a, Apply a, Close a, Plan b", "a applied -1, b failed"},
		"what passed the limit keeps its share": {limit(1), "a b", replies{"Plan a": {plan.Defer("a", "why", false), planOf("a", "-r1")}, "Plan b": {planOf("b", "-r1")}},
			"Plan a, Plan b, Plan a, Open b, Apply b, Close b", "a failed, b applied -1"},
		"a conditional stack runs for an output that it reads, or if it reads outside": {planning, "a b c?<a d?<b e?!<c",
			replies{"Plan a": {changing("other", planOf("a", "+r1"))}, "Plan b": {changing("read", planOf("b", "+r1"))}},
			"Plan a, Plan b, Plan d, Plan e", "a changes +1, b changes +1, d no-changes, e no-changes"},
		"a retry plans again, and the report adds the tries up": {unreviewed, "a",
			replies{"Plan a": {planOf("a", "+r1", "+r2"), planOf("a", "+r2")}, "Apply a": {failedApply(1, created, "Error: a blip")}},
			"Open a, Plan a, Apply a, Plan a, Apply a, Close a", "a applied +2"},
		"an output that the failed try wrote still counts as changed": {unreviewed, "a b?<a",
			replies{"Plan a": {changing("read", planOf("a", "+r1")), planOf("a")}, "Apply a": {failedApply(1, created, "Error: a blip")}},
			"Open a, Plan a, Apply a, Plan a, Apply a, Close a, Open b, Plan b, Apply b, Close b", "a applied +1, b no-changes"},
		"one review does not cover creating an object again": {reviewed, "a",
			replies{"Plan a": {planOf("a", "+r1", "+r2"), planOf("a", "+r1", "+r2")}, "Apply a": {failedApply(1, created, "Error: a blip")}, "Ask a": {ErrDeclined}},
			"Plan a, Review, Open a, Apply a, Plan a, Ask a, Close a", "a failed +1"},
		"a held lock leaves a reviewed plan usable": {reviewed, "a", replies{"Plan a": {planOf("a", "+r1")}, "Apply a": {failedApply(1, "", "Error: "+tofu.LockError)}},
			"Plan a, Review, Open a, Apply a, Apply a, Close a", "a applied +1"},
		"a failed apply counts what it did": {unreviewed, "a", replies{"Plan a": {planOf("a", "+r1", "-r2")}, "Apply a": {failedApply(1, created, "Error: a fault")}},
			"Open a, Plan a, Apply a, Close a", "a failed +1"},
		"a creation whose answer was lost is not repeated": {unreviewed, "a", replies{"Plan a": {planOf("a", "+r1")}, "Apply a": {failedApply(1, "r1: Creating...\n", "Error: connection reset by peer")}},
			"Open a, Plan a, Apply a, Close a", "a failed"},
		"nor is an apply that could not save": {unreviewed, "a", replies{"Plan a": {planOf("a", "+r1")}, "Apply a": {failedApply(1, created, "Error: Failed to save state\n\na blip")}},
			"Open a, Plan a, Apply a, Close a", "a failed +1"},
		"an ignored error lets the dependents go on": {unreviewed, "a b<a", replies{"Apply a": {failedApply(1, created, "Error: a known fault")}},
			"Open a, Plan a, Apply a, Close a, Open b, Plan b, Apply b, Close b", "a skipped (an error was ignored, as the errors block asks), b no-changes"},
		"a kill is never ignored": {unreviewed, "a b<a", replies{"Apply a": {failedApply(-1, created, "Error: a known fault")}},
			"Open a, Plan a, Apply a, Close a", "a failed, b skipped (a failed)"},
		"a policy's denial downstream stops the whole apply, and the rest is still planned": {limit(9), "a b<a c<b",
			replies{"Plan a": {planOf("a", "+r1")}, "Plan b": {denied{planOf("b", "-r1=?")}}},
			"Plan a, Plan b, Plan c", "a skipped (a policy denied the plan, so nothing was applied) +1, b failed (denied), c no-changes; a policy denied the plan, so nothing was applied"},
		"a denial of a later plan starts nothing more": {limit(9), "a b", replies{"Plan a": {plan.Defer("a", "why", false), denied{planOf("a", "-r1")}}},
			"Plan a, Plan b, Plan a", "a failed (denied), b skipped (a policy denied the plan of a)"},
		"an import that has begun runs once": {Options{Goal: ToRun, Writes: true, Once: true}, "a", replies{"Run a": {failedApply(1, created, "Error: a blip")}},
			"Open a, Run a, Close a", "a failed"},
	} {
		t.Run(name, func(t *testing.T) {
			stacks := stacksOf(c.stacks)
			next := func(key string) (reply any, err error) {
				if len(c.replies[key]) > 0 {
					reply, c.replies[key] = c.replies[key][0], c.replies[key][1:]
				}
				err, _ = reply.(error)
				return reply, err
			}
			for i := range stacks {
				reply, _ := next("Saved " + stacks[i].Dir)
				stacks[i].Saved, _ = reply.(*plan.Plan)
			}
			var steps, ended []string
			results, err := drive(t, c.options, stacks, func(int) int { return 0 }, func(step Step) Event {
				on, key := On{step.Stack()}, strings.TrimSpace(strings.TrimPrefix(fmt.Sprintf("%T %s", step, step.Stack()), "rollout."))
				steps = append(steps, key)
				reply, err := next(key)
				switch step := step.(type) {
				case Plan:
					if reply, ok := reply.(denied); ok {
						return Planned{On: on, Plan: reply.Plan, Denial: fault}
					}
					made, _ := reply.(*plan.Plan)
					if reply == nil {
						made = planOf(on.Dir)
					}
					return Planned{On: on, Plan: made, Err: err}
				case Check:
					return Planned{On: on, Plan: map[bool]*plan.Plan{true: step.Saved}[err == nil], Err: err}
				case Open:
					return Opened{On: on, Err: err, UnplannedHooks: reply == true}
				case Apply, Run:
					return Ran{On: on, Err: err}
				case Close:
					return Closed{on, step.Err}
				}
				return Answered{on, err}
			}, func(Action) {})
			for _, result := range results {
				text := result.Dir + " " + string(result.Status)
				if result.Status == Skipped {
					text += " (" + result.Reason + ")"
				} else if result.Denied {
					text += " (denied)"
				}
				ended = append(ended, strings.NewReplacer(" +0", "", " -0", "").Replace(fmt.Sprintf("%s +%d -%d", text, result.Counts.Add, result.Counts.Destroy)))
			}
			got := strings.Join(ended, ", ")
			if err != nil {
				got, _, _ = strings.Cut(err.Error(), " would be")
				got = strings.Join(ended, ", ") + "; " + got
			}
			if strings.Join(steps, ", ") != c.steps || got != c.results {
				t.Errorf("\nsteps:   %s\nresults: %s", strings.Join(steps, ", "), got)
			}
		})
	}
}

// BenchmarkEveryStackFails shows that the cost of a stack does not grow with the project.
func BenchmarkEveryStackFails(b *testing.B) {
	for _, count := range []int{1000, 10000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			stacks := make([]Stack, count)
			for i := range stacks {
				stacks[i].Dir = fmt.Sprint(i)
			}
			for b.Loop() {
				_, _ = drive(b, Options{Goal: ToPlan, MaxDestroy: -1, Parallelism: 8}, stacks, func(int) int { return 0 },
					func(step Step) Event { return Planned{On: On{step.Stack()}, Err: errors.New("a fault")} }, func(Action) {})
			}
		})
	}
}

func TestIdleProcessorsLetMoreStacksStart(t *testing.T) {
	stacks := []Stack{{Dir: "a"}, {Dir: "b"}, {Dir: "c"}, {Dir: "d"}, {Dir: "e"}, {Dir: "f", Needs: []string{"e"}}}
	r, _ := Start(Options{Goal: ToPlan, MaxDestroy: -1, Parallelism: 1, WhenIdle: 3}, stacks)
	planned := func(dir string) Event { return Planned{On: On{dir}, Plan: planOf(dir)} }
	for i, c := range []struct {
		event  Event
		starts string
	}{
		{Room{Idle: true}, "b"}, {Room{Idle: true}, "c"}, {Room{Idle: true}, ""},
		// Room that was lent is taken back.
		{planned("a"), ""}, {planned("b"), ""}, {planned("c"), "d"},
		{Room{Idle: true}, "e"}, {Room{Idle: true}, ""}, {planned("e"), ""},
		{Interrupted{}, ""}, {Room{Idle: true}, ""},
	} {
		started := ""
		for _, action := range r.Next(c.event) {
			if step, ok := action.(Step); ok {
				started += step.Stack()
			}
		}
		if started != c.starts {
			t.Fatalf("event %d, %T, started %q and not %q", i, c.event, started, c.starts)
		}
	}
}
