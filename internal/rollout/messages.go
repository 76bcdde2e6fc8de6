package rollout

import (
	"time"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/tofu"
)

// Action is something for the driver to do. A Step is answered by one Event, and the rest only inform.
type Action interface{ action() }

// Step is work on one stack, or a question. Steps of different stacks may run at once.
type Step interface {
	Action
	// Stack is the stack's folder, or "" for a Review.
	Stack() string
}

// Event is what came of a step, or Interrupted, Room or Throttled.
type Event interface{ Stack() string }

// On names the stack of a step or event.
type On struct{ Dir string }

// Stack implements Step and Event.
func (o On) Stack() string { return o.Dir }

// Plan asks for a plan, and is answered by Planned. In a stack that is open it runs no hooks.
type Plan struct {
	On
	// Upstream holds the plans of the dependencies that are yet to be applied, and After names
	// the nearest stacks upstream whose plans have changes.
	Upstream map[string]*plan.Plan
	After    []string
	// Again is the reviewed plan that this one is to replace, or nil.
	Again *plan.Plan
	// Done is what earlier tries of the apply did, which this plan must not be made to do again.
	Done []tofu.Change
	// Pause comes first.
	Pause time.Duration
	// ShareOutputs has the outputs in its state read first, for plans ahead.
	ShareOutputs bool
}

// Check asks whether a saved plan still fits its stack, and is answered by Planned.
type Check struct {
	On
	Saved    *plan.Plan
	Upstream map[string]*plan.Plan
}

// Planned has a plan and an error if an after-hook turned the plan down.
type Planned struct {
	On
	Plan  *plan.Plan
	Drift Drift
	// Denial is what a policy has against the plan.
	Denial error
	Err    error
}

// Open prepares a stack for the command and runs its before-hooks. It is answered by Opened.
type Open struct {
	On
	// Plan is the one to be applied, if there is one yet.
	Plan         *plan.Plan
	ShareOutputs bool
}

// Opened leaves the stack open, unless it has Err or NothingToDo.
type Opened struct {
	On
	NothingToDo bool
	// UnplannedHooks says that a hook has run which does not run for a plan.
	UnplannedHooks bool
	Err            error
}

// Apply applies an exact plan in an open stack, and is answered by Ran.
type Apply struct {
	On
	Plan  *plan.Plan
	Pause time.Duration
}

// Run hands the command to tofu in an open stack, and is answered by Ran.
type Run struct {
	On
	Pause time.Duration
}

// Ran ends an Apply or a Run.
type Ran struct {
	On
	// Unchanged names outputs that were unknown in the plan, and came out as they were.
	Unchanged []string
	Err       error
}

// Close runs an open stack's after-hooks and leaves it. It is answered by Closed.
type Close struct {
	On
	Err error
}

// Closed has the Err of the Close, or else that of a hook.
type Closed struct {
	On
	Err error
}

// Review asks about the whole plan, and is answered by Answered.
type Review struct {
	On
	Results  []*Result
	Question string
}

// Ask asks about one plan, and is answered by Answered.
type Ask struct {
	On
	Plan     *plan.Plan
	Question string
	// Beyond is how it exceeds a reviewed plan, if there was one.
	Beyond []string
}

// Answered agrees, unless it has an Err such as ErrDeclined.
type Answered struct {
	On
	Err error
}

// Interrupted stops all that has not started.
type Interrupted struct{ On }

// Throttled says that an API wants fewer requests.
type Throttled struct{ On }

// Room says that there is memory for one more stack. With Idle, there is processor time too, so it may start beyond Parallelism.
// Without, it may start while fewer run than have left the processors idle before.
type Room struct {
	On
	Idle bool
}

// Begin starts a pass over stacks, and End closes it.
type (
	Begin struct {
		Phase Phase
		Dirs  []string
	}
	End struct{ Results []*Result }
)

// Show shows a plan that nobody is asked about.
type Show struct {
	Plan   *plan.Plan
	Beyond []string
}

// Retry announces that a failure will be tried again.
type Retry struct{ Dir, Notice string }

// Ignore announces that a failure is passed over, as a block asks.
type Ignore struct {
	Dir   string
	Err   error
	Block *config.Ignore
}

// Finish gives a stack's result for the phase.
type Finish struct{ Result *Result }

// Drift is what a drift check finds beside its plan.
type Drift struct {
	// Outside is what changed outside tofu, and Unapplied the addresses whose changes come from the code.
	Outside   []tofu.Change
	Unapplied []string
}

func (Plan) action()   {}
func (Check) action()  {}
func (Open) action()   {}
func (Apply) action()  {}
func (Run) action()    {}
func (Close) action()  {}
func (Review) action() {}
func (Ask) action()    {}
func (Begin) action()  {}
func (End) action()    {}
func (Show) action()   {}
func (Retry) action()  {}
func (Ignore) action() {}
func (Finish) action() {}
