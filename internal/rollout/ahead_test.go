package rollout

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/yuba/yuba/internal/plan"
)

// behaviour is what a stack does in its turn, whenever that comes.
type behaviour struct {
	Stack
	ancestors                    []string
	runsPrograms, fails, changes bool
}

// watcher answers steps, and fails the test if a plan ahead is left to be used after something upstream has had an effect.
type watcher struct {
	t      testing.TB
	goal   Goal
	stacks map[string]*behaviour
	// effects counts each beginning and end of a step that may change the world.
	effects map[string]int
	// seen holds the effects upstream when a plan ahead began, for as long as it may be used.
	seen            map[string]int
	busy            map[string]bool
	used, discarded int
}

func (w *watcher) upstream(dir string) (effects int) {
	for _, ancestor := range w.stacks[dir].ancestors {
		effects += w.effects[ancestor]
	}
	return effects
}

func (w *watcher) noteEffects(step Step) {
	s := w.stacks[step.Stack()]
	switch step.(type) {
	case Plan:
		if s.runsPrograms || s.fails {
			w.effects[s.Dir]++
		}
	case Open, Close:
		if s.HasApplyHooks {
			w.effects[s.Dir]++
		}
	case Apply:
		if s.changes {
			w.effects[s.Dir]++
		}
	}
}

func (w *watcher) see(action Action) {
	if discard, ok := action.(Discard); ok {
		delete(w.seen, discard.Dir)
		w.discarded++
	}
	step, ok := action.(Step)
	if !ok {
		return
	}
	dir := step.Stack()
	if w.busy[dir] {
		w.t.Fatalf("%s has two steps at once", dir)
	}
	w.busy[dir] = true
	switch step.(type) {
	case PlanAhead:
		if s := w.stacks[dir]; !s.PlanOnlyReads || w.goal == ToApply && s.HasApplyHooks {
			w.t.Fatalf("%s has hooks, and was planned ahead", dir)
		}
		w.seen[dir] = w.upstream(dir)
	case Plan:
		if seen, ahead := w.seen[dir]; ahead && seen != w.upstream(dir) {
			w.t.Fatalf("%s may use a plan from before an effect upstream", dir)
		} else if ahead {
			w.used++
		}
	}
	w.noteEffects(step)
}

func (w *watcher) answer(step Step) Event {
	on, s := On{step.Stack()}, w.stacks[step.Stack()]
	w.busy[on.Dir] = false
	w.noteEffects(step)
	switch step := step.(type) {
	case PlanAhead:
		if s.runsPrograms || s.fails {
			delete(w.seen, on.Dir)
		}
		return PlannedAhead{on, !s.runsPrograms && !s.fails, s.changes}
	case Plan:
		if s.fails {
			return Planned{On: on, Err: errors.New("a fault")}
		}
		p := planOf(on.Dir)
		if s.changes {
			p = changing("read", planOf(on.Dir, "+r"))
		}
		p.RanPrograms = s.runsPrograms
		return Planned{On: on, Plan: p}
	case Open:
		return Opened{On: on}
	case Apply:
		return Ran{On: on}
	case Close:
		return Closed{on, step.Err}
	}
	panic(step)
}

func randomBehaviours(random *rand.Rand) (map[string]*behaviour, []Stack) {
	all := map[string]*behaviour{}
	var stacks []Stack
	for i := range 2 + random.IntN(9) {
		s := &behaviour{runsPrograms: random.IntN(7) == 0, fails: random.IntN(12) == 0, changes: random.IntN(4) == 0}
		s.Stack = Stack{Dir: fmt.Sprint("s", i), Reads: map[string][]string{}, PlanOnlyReads: !s.runsPrograms || random.IntN(2) == 0, HasApplyHooks: random.IntN(9) == 0}
		for _, earlier := range stacks {
			if random.IntN(3) == 0 {
				s.Needs, s.Reads[earlier.Dir] = append(s.Needs, earlier.Dir), []string{[]string{"read", "other"}[random.IntN(2)]}
				s.ancestors = append(append(s.ancestors, earlier.Dir), all[earlier.Dir].ancestors...)
			}
		}
		all[s.Dir], stacks = s, append(stacks, s.Stack)
	}
	return all, stacks
}

func TestPlanningAheadChangesNoResult(t *testing.T) {
	used, discarded := 0, 0
	for seed := range *seeds {
		random := rand.New(rand.NewPCG(uint64(seed), 2))
		all, stacks := randomBehaviours(random)
		options := Options{Goal: Goal(random.IntN(2)), MaxDestroy: -1, Parallelism: 1 + random.IntN(5), WhenIdle: random.IntN(9), IgnoreErrors: random.IntN(4) == 0}
		outcome := func(ahead bool) map[string]Status {
			w := &watcher{t: seeded{t, seed}, goal: options.Goal, stacks: all, effects: map[string]int{}, seen: map[string]int{}, busy: map[string]bool{}}
			options.Ahead = ahead
			results, _ := drive(w.t, options, stacks, func(count int) int { return []int{-2, random.IntN(count), random.IntN(count)}[random.IntN(3)] }, w.answer, w.see)
			used, discarded = used+w.used, discarded+w.discarded
			statuses := map[string]Status{}
			for _, result := range results {
				statuses[result.Dir] = result.Status
			}
			return statuses
		}
		if plain, ahead := outcome(false), outcome(true); !maps.Equal(plain, ahead) {
			t.Fatalf("seed %d: %v became %v", seed, plain, ahead)
		}
	}
	if used < *seeds/2 || discarded < *seeds/2 {
		t.Errorf("%d plans ahead were used and %d discarded, which is too few to tell", used, discarded)
	}
}

func onlyReading(text string) []Stack {
	stacks := stacksOf(text)
	for i := range stacks {
		stacks[i].PlanOnlyReads = true
	}
	return stacks
}

func stepsIn(actions []Action) (steps []string) {
	for _, action := range actions {
		switch action := action.(type) {
		case Discard:
			steps = append(steps, "discard "+action.Dir)
		case PlanAhead:
			steps = append(steps, "ahead "+action.Dir)
		case Plan:
			steps = append(steps, "plan "+action.Dir)
		}
	}
	return steps
}

func TestWhatIsPlannedAhead(t *testing.T) {
	r, first := Start(Options{Goal: ToPlan, Ahead: true, Parallelism: 9, MaxDestroy: -1}, onlyReading("a b<a c<b d?<c"))
	for _, step := range []struct {
		actions []Action
		want    []string
	}{
		{first, []string{"plan a", "ahead b", "ahead c"}},
		{r.Next(PlannedAhead{On{"c"}, true, false}), nil},
		// Only the reader of a changed output loses its plan, and its turn waits until that has stopped.
		{r.Next(Planned{On: On{"a"}, Plan: changing("read", planOf("a", "+r"))}), []string{"discard b"}},
		{r.Next(PlannedAhead{On: On{"b"}}), []string{"plan b"}},
		{r.Next(Planned{On: On{"b"}, Plan: planOf("b", "+r")}), []string{"plan c"}},
	} {
		if got := stepsIn(step.actions); !slices.Equal(got, step.want) {
			t.Fatalf("%q, want %q", got, step.want)
		}
	}
}

func TestThrottlingHalvesTheWorkUnderWay(t *testing.T) {
	r, _ := Start(Options{Goal: ToPlan, Ahead: true, Parallelism: 4, WhenIdle: 9, MaxDestroy: -1}, onlyReading("a b c d e f g h i j k<a"))
	finish := func(dir string) int { return len(stepsIn(r.Next(Planned{On: On{dir}, Plan: &plan.Plan{Dir: dir}}))) }
	r.Next(Throttled{})
	if got := []int{len(r.Next(Room{Idle: true})), finish("b"), finish("c"), finish("d")}; !slices.Equal(got, []int{0, 0, 1, 1}) {
		t.Errorf("%v started, where the limit of 2 should hold at first and then ease to 3", got)
	}
}

func TestBusyProcessorsKeepAsManyGoingUnlessAChainRunsInTurn(t *testing.T) {
	for _, held := range []bool{false, true} {
		stacks := onlyReading("a b c d e f g h i<a")
		stacks[0].PlanOnlyReads = !held
		r, _ := Start(Options{Goal: ToPlan, Ahead: true, Parallelism: 3, WhenIdle: 9, MaxDestroy: -1}, stacks)
		var got []int
		for _, idle := range []bool{false, true, false, false} {
			got = append(got, len(r.Next(Room{Idle: idle})))
		}
		if want := map[bool][]int{false: {0, 1, 1, 0}, true: {0, 1, 0, 0}}[held]; !slices.Equal(got, want) {
			t.Errorf("held: %t, started %v and not %v", held, got, want)
		}
	}
}
