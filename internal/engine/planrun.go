package engine

import (
	"context"
	"fmt"
	"os"

	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/provider"
	"github.com/yuba/yuba/internal/timing"
	"github.com/yuba/yuba/internal/tofu"
)

// planRun is what came of one `tofu plan`. After a failure it has only what tofu said.
type planRun struct {
	said string
	file []byte
	// settled says that applying it would change nothing, not even the state.
	settled bool
}

// execPlan runs a command that plans to a file.
func (s *Session) execPlan(ctx context.Context, p *plan.Plan, cmd proc.Cmd, file string) (*planRun, error) {
	// A wrong guess costs a second plan, which nobody must notice. An encrypted file cannot show whether it was right.
	watched := &provider.Plan{GuessTypes: !s.req.Live && !p.RanPrograms && !s.encrypts()}
	said, err := s.watchPlan(ctx, cmd, watched)
	if watched.GuessedWrong {
		watched = &provider.Plan{}
		said, err = s.watchPlan(ctx, cmd, watched)
	}
	run := &planRun{said: said}
	s.justPlanned = err == nil
	if err != nil {
		return run, err
	}
	if run.file, err = os.ReadFile(file); err != nil {
		return run, fmt.Errorf("%s exited with status 0, but made no plan. If it is a wrapper, make it pass tofu's status on", s.Executable)
	}
	// An empty apply is how a state gets a new key, and it runs checks again.
	run.settled = s.req.Label != "" && tofu.SaysNoChanges(said) && !s.encrypts() && !p.RanPrograms && !s.Code.HasChecks() &&
		tofu.PlainlyEmpty(run.file) && tofu.PassedAllChecks(run.file) && tofu.LeavesStateAsItIs(run.file, watched.WasStored)
	return run, nil
}

// stateVersion identifies the stack's state as it is now. It starts tofu only if it must.
func (s *Session) stateVersion(ctx context.Context) (string, error) {
	if data, err := s.readS3State(ctx); err == nil {
		if state, err := tofu.ParseState(data); err == nil {
			return versionOf(state), nil
		}
	}
	state, err := s.state(ctx)
	if err != nil {
		return "", err
	}
	return versionOf(state), nil
}

func versionOf(state *tofu.State) string {
	return fmt.Sprintf("%s serial %d", state.Lineage, state.Serial)
}

// isStillSettled makes the check for a stale plan that an apply would have made.
func (s *Session) isStillSettled(ctx context.Context, p *plan.Plan) bool {
	if !p.Settled || s.req.Label == "" {
		return false
	} else if s.justPlanned {
		return true
	}
	planned, err := tofu.StateInPlan(p.File)
	if err != nil {
		return false
	}
	now, err := s.stateVersion(ctx)
	return err == nil && now == versionOf(planned)
}

func (s *Session) watchPlan(ctx context.Context, cmd proc.Cmd, watched *provider.Plan) (said string, err error) {
	var text tofu.PlanText
	if s.req.Live {
		live := s.engine.Secrets.Writer(orDiscard(s.req.Stdout))
		defer live.Flush()
		text.Live = live
	}
	if s.ahead {
		watched.Abandoned = s.req.Ahead.discarded.Load
	}
	call := s.prepareCall(cmd, verbatim{&text})
	call.Start = func(ctx context.Context, cmd proc.Cmd) error {
		defer timing.Start(ctx, s.req.Dir, "tofu plan")()
		return s.engine.proxy().RunPlan(ctx, cmd, watched)
	}
	err = s.runCall(ctx, call)
	return text.String(), err
}

func (s *Session) encrypts() bool {
	return len(s.root().Settings("encryption")) > 0 || s.env["TF_ENCRYPTION"] != ""
}

func (s *Session) plansRemotely() bool {
	block := s.root().Backend()
	return block != nil && (block.Type == "cloud" || block.Name() == "remote")
}
