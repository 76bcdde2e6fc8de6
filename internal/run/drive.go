package run

import (
	"context"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/yuba/yuba/internal/cache"
	"github.com/yuba/yuba/internal/capacity"
	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/retry"
	"github.com/yuba/yuba/internal/rollout"
	"github.com/yuba/yuba/internal/timing"
)

// Observer is told what happens. Its streams, and Exceeded, are used from other goroutines.
type Observer interface {
	// Begin starts a phase for stacks in run order, and End closes it.
	Begin(phase rollout.Phase, dirs []string)
	End()
	// Start gives the streams for one stack's work, which Finish ends. A stack that does not
	// run is finished without being started.
	Start(dir string) (stdout, stderr io.Writer)
	Finish(result *rollout.Result)
	// Planned shows a plan.
	Planned(p *plan.Plan)
	// Review sums up the plans that the user is about to be asked about.
	Review(results []*rollout.Result)
	// Exceeded shows how a new plan goes beyond the reviewed one. Nothing else is shown while ask runs.
	Exceeded(p *plan.Plan, differences []string, ask func())
}

// driver carries out a rollout's actions, each step in a goroutine.
type driver struct {
	*preparation
	events chan rollout.Event
	phase  rollout.Phase
	// workers and began cover the stacks that have started in this phase, and spent all phases.
	workers map[string]*Worker
	began   map[string]time.Time
	spent   map[string]time.Duration
	// ahead holds the plans ahead that may still be used.
	ahead  map[string]*planAhead
	asking sync.Mutex
	// reviewed are the results of the last phase.
	reviewed []*rollout.Result
}

type planAhead struct {
	engine.Ahead
	// took is set when it has ended.
	took time.Duration
}

func (p *preparation) drive(ctx context.Context) ([]*rollout.Result, error) {
	d := &driver{preparation: p, events: make(chan rollout.Event), spent: map[string]time.Duration{}}
	if len(p.order) > 1 {
		capacity.RunAsBatch()
	}
	p.options.Timings = d.loadTimings()
	r, actions := rollout.Start(p.options, p.listed())
	interrupt := ctx.Done()
	if min(len(p.order), p.options.WhenIdle) > p.options.Parallelism {
		watching, stop := context.WithCancel(ctx)
		defer stop()
		go d.watchCapacity(watching)
	}
	for {
		for _, action := range actions {
			d.carryOut(ctx, action)
		}
		if r.Done() {
			return r.Outcome()
		}
		var event rollout.Event
		select {
		case event = <-d.events:
		case <-interrupt:
		}
		// The rollout must know of an interrupt before it hears of the failures that it causes.
		if actions = nil; interrupt != nil && ctx.Err() != nil {
			interrupt, actions = nil, r.Next(rollout.Interrupted{})
		}
		if event != nil {
			actions = append(actions, r.Next(event)...)
		}
	}
}

// watchCapacity tells the rollout when its stacks only wait, as they do for a distant API.
func (d *driver) watchCapacity(ctx context.Context) {
	meter := capacity.NewMeter()
	for meter != nil && ctx.Err() == nil {
		retry.Sleep(ctx, capacity.Interval)
		// Stacks that wait for one installation say nothing of how many would keep the processors busy.
		if idle := meter.Idle(time.Now()); meter.HasMemory() && !d.Engine.Installing() {
			select {
			case d.events <- rollout.Room{Idle: idle}:
			case <-ctx.Done():
			}
		}
	}
}

func (d *driver) carryOut(ctx context.Context, action rollout.Action) {
	switch action := action.(type) {
	case rollout.Begin:
		d.phase, d.workers, d.began = action.Phase, map[string]*Worker{}, map[string]time.Time{}
		d.ahead = map[string]*planAhead{}
		d.Observer.Begin(action.Phase, action.Dirs)
	case rollout.End:
		d.Observer.End()
		d.reviewed = action.Results
		d.saveTimings()
	case rollout.Show:
		if action.Beyond != nil {
			d.Observer.Exceeded(action.Plan, action.Beyond, func() {})
		} else {
			d.Observer.Planned(action.Plan)
		}
	case rollout.Retry:
		fmt.Fprintln(d.workers[action.Dir].Request.Stderr, d.Engine.Secrets.String(action.Notice))
	case rollout.Ignore:
		d.workers[action.Dir].Ignore(action)
	case rollout.Finish:
		d.finish(ctx, action.Result)
	case rollout.Review:
		d.Observer.Review(action.Results)
		go func() { d.events <- rollout.Answered{Err: d.confirm(ctx, action.Question)} }()
	case rollout.Ask:
		go func() { d.events <- rollout.Answered{On: action.On, Err: d.ask(ctx, action)} }()
	case rollout.PlanAhead:
		d.planAhead(ctx, action)
	case rollout.Discard:
		d.ahead[action.Dir].Discard()
		delete(d.ahead, action.Dir)
	case rollout.Step:
		worker := d.worker(action.Stack())
		if err := d.refuseImported(action); err != nil {
			go func() { d.events <- rollout.Opened{On: rollout.On{Dir: action.Stack()}, Err: err} }()
			return
		}
		go func() { d.events <- worker.Do(ctx, action) }()
	}
}

func (d *driver) planAhead(ctx context.Context, step rollout.PlanAhead) {
	ahead := &planAhead{}
	d.ahead[step.Dir] = ahead
	worker := &Worker{Engine: d.Engine, Request: d.requestOfTurn(step.Dir)}
	go func() {
		began := time.Now()
		event := worker.Do(ctx, step)
		ahead.took = time.Since(began)
		timing.Add(ctx, timing.Span{Dir: step.Dir, Name: "Planning ahead", Began: began, Ended: began.Add(ahead.took), Turn: true})
		d.events <- event
	}()
}

func (d *driver) requestOfTurn(dir string) engine.Request {
	req := d.request(dir)
	req.Throttled = func() { d.events <- rollout.Throttled{} }
	if ahead := d.ahead[dir]; ahead != nil {
		req.Ahead = &ahead.Ahead
	}
	return req
}

func (d *driver) worker(dir string) *Worker {
	if d.workers[dir] == nil {
		req := d.requestOfTurn(dir)
		req.Stdout, req.Stderr = d.Observer.Start(dir)
		d.workers[dir], d.began[dir] = &Worker{
			Engine: d.Engine, Request: req, Name: d.name(dir), Policy: d.Policy, Drift: d.Command == "drift", CompareOutputs: len(d.Conditional) > 0,
		}, time.Now()
	}
	return d.workers[dir]
}

func (d *driver) finish(ctx context.Context, result *rollout.Result) {
	result.Ended, result.Removed = time.Now(), d.destroyed(result.Dir) != nil
	if began, started := d.began[result.Dir]; started {
		timing.Add(ctx, timing.Span{Dir: result.Dir, Name: string(d.phase), Began: began, Ended: result.Ended, Turn: true})
		if ahead := d.ahead[result.Dir]; ahead != nil && ahead.Used() {
			began = began.Add(-ahead.took)
		}
		d.spent[result.Dir] += result.Ended.Sub(began)
		if took := d.options.Timings[d.phase]; took != nil && result.Status != rollout.Failed && result.Status != rollout.Skipped {
			took[result.Dir] = result.Ended.Sub(began)
		}
	}
	result.Duration = d.spent[result.Dir]
	d.Observer.Finish(result)
}

func (d *driver) confirm(ctx context.Context, question string) error {
	agreed, err := d.Confirm(ctx, question)
	if err == nil && !agreed {
		return rollout.ErrDeclined
	}
	return err
}

func (d *driver) ask(ctx context.Context, ask rollout.Ask) (answer error) {
	d.asking.Lock()
	defer d.asking.Unlock()
	switch {
	case d.Single && ask.Plan.AutoApproved:
		d.Observer.Planned(ask.Plan)
	case ask.Beyond == nil:
		d.Observer.Planned(ask.Plan)
		d.Observer.Review([]*rollout.Result{{Dir: ask.Dir, Status: rollout.Changes, Plan: ask.Plan, Changes: ask.Plan.Changes}})
		answer = d.confirm(ctx, ask.Question)
	default:
		d.Observer.Exceeded(ask.Plan, ask.Beyond, func() { answer = d.confirm(ctx, ask.Question) })
	}
	return answer
}

func (d *driver) timingsKey(phase rollout.Phase) string {
	return cache.Key(string(phase), d.Command, fsutil.RepoRoot(d.order[0]))
}

// loadTimings gives how long stacks took when they last succeeded.
func (d *driver) loadTimings() map[rollout.Phase]map[string]time.Duration {
	if len(d.order) < 2 {
		return nil
	}
	timings := map[rollout.Phase]map[string]time.Duration{}
	for _, phase := range []rollout.Phase{rollout.Checking, rollout.Planning, rollout.Applying, rollout.Running} {
		var took map[string]time.Duration
		if !d.Engine.Cache().Load(cache.Timings, d.timingsKey(phase), &took) || took == nil {
			took = map[string]time.Duration{}
		}
		timings[phase] = took
	}
	return timings
}

func (d *driver) saveTimings() {
	took := d.options.Timings[d.phase]
	if took == nil {
		return
	}
	for dir := range took {
		if d.stacks[dir] == nil && !fsutil.IsDir(dir) {
			delete(took, dir)
		}
	}
	d.Engine.Cache().Save(cache.Timings, d.timingsKey(d.phase), took)
}
