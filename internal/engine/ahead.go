package engine

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/yuba/yuba/internal/cache"
	"github.com/yuba/yuba/internal/cloud"
	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/hook"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/tofu"
	"github.com/yuba/yuba/internal/workfile"
)

// Ahead is a run of `tofu plan` that is made before a stack's turn. The turn itself does all that it would
// do anyway, and takes that run's result only in place of the very same command on the very same files.
type Ahead struct {
	discarded, used atomic.Bool
	// fingerprint is that of the command, and key the plan's Key, which is in its code.
	fingerprint, key string
	result           *planRun

	mu sync.Mutex
	// log is what the stack's turn would have written to Stderr so far.
	log bytes.Buffer
}

// Discard keeps the result from being used, and stops the work soon.
func (a *Ahead) Discard() { a.discarded.Store(true) }

// Used reports whether the stack's turn took the result.
func (a *Ahead) Used() bool { return a != nil && a.used.Load() }

type aheadLog struct{ *Ahead }

func (a aheadLog) Write(data []byte) (int, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.log.Write(data)
}

// aheadKey marks the context of work whose result may be thrown away. It runs none of the user's programs, retries
// nothing, and keeps the outputs that it reads apart from those that are applied.
type aheadKey struct{}

func isAhead(ctx context.Context) bool { return ctx.Value(aheadKey{}) != nil }

var (
	errNotAhead     = errors.New("the stack must wait for its turn")
	errPlannedAhead = errors.New("the plan is kept for the stack's turn")
)

// PlanAhead fills req.Ahead in, if the stack can be planned now without a trace. A failure is left for its turn to meet.
func (e *Engine) PlanAhead(ctx context.Context, req Request) (made, changes bool) {
	ctx = context.WithValue(ctx, aheadKey{}, true)
	req.Stdout, req.Stderr = nil, aheadLog{req.Ahead}
	if _, _, err := e.planWith(ctx, req, outputsRequired); !errors.Is(err, errPlannedAhead) {
		req.Ahead.Discard()
		return false, false
	}
	return true, !tofu.SaysNoChanges(req.Ahead.result.said)
}

// ShareOutputs reads a stack's outputs for the plans ahead that will want them, before its own plan locks its folder.
func (e *Engine) ShareOutputs(ctx context.Context, req Request) {
	_, _ = e.outputsOf(context.WithValue(ctx, aheadKey{}, true), Request{Dir: req.Dir})
}

// readOutputsAhead saves an init and a process. It may be wrong, which costs only a plan ahead.
func (s *Session) readOutputsAhead(ctx context.Context) (tofu.Outputs, error) {
	if !s.ahead {
		return nil, errNotAhead
	}
	data, err := s.readS3State(ctx)
	if err != nil || data == nil {
		return tofu.Outputs{}, err
	}
	state, err := tofu.ParseState(data)
	if err != nil {
		return nil, err
	}
	return state.Outputs()
}

// hasPlanHooks reports whether anything that a plan does, or a read of the outputs, runs a hook.
func hasPlanHooks(stack *config.Stack) bool {
	return slices.ContainsFunc([]string{"terragrunt-read-config", "init-from-module", "init", "output", "plan"}, func(command string) bool {
		return hook.For(stack, command).Any()
	})
}

// planOnlyReads judges a configuration that was evaluated without outputs. Of its settings only inputs and
// generated files may wait for those, since a state or source that was chosen by old outputs would stay chosen.
func (e *Engine) planOnlyReads(stack *config.Stack) bool {
	return e.options.AuthCommand == "" && !e.options.Verbose && !stack.Reads.Commands && !hasPlanHooks(stack) &&
		!slices.ContainsFunc(stack.Unknowns, func(unknown config.Unknown) bool {
			return !strings.HasPrefix(unknown.Setting, "generate") && unknown.Setting != "inputs"
		})
}

// mayRunPrograms also counts the flags by which tofu itself writes a file.
func (s *Session) mayRunPrograms() bool {
	return len(s.args.Only("generate-config-out", "json-into")) > 0 || s.Config.Reads.Commands || hasPlanHooks(s.Config) || s.Code.MayRunPrograms()
}

// checkConfigAhead comes before anything is run or written.
func (s *Session) checkConfigAhead(ctx context.Context) error {
	if !s.ahead {
		return nil
	}
	s.Config.Terraform.ErrorHooks = nil
	if s.Config.Reads.Commands || hasPlanHooks(s.Config) || s.engine.proxy().WhyOff(ctx, proc.Cmd{Path: string(s.Executable), Dir: s.Config.Dir, Env: s.engine.env(s.req)}) != nil {
		return errNotAhead // Without the proxy, tofu may be a wrapper.
	}
	return nil
}

var readByInit = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`\b(backend|cloud|encryption|module|required_providers|version)\b`)
})

// checkInitAhead refuses an init that outputs may steer. What it records would outlast them.
func (s *Session) checkInitAhead(ctx context.Context) error {
	if !s.ahead || len(s.deps.read) == 0 {
		return nil
	}
	blind, diags := s.engine.load(ctx, s.req, s.engine.StaticHost(s.req.Command, s.req.Args))
	if diags.HasErrors() {
		return errNotAhead
	}
	early := len(s.earlyVariables()) > 0
	for _, block := range s.Config.Generate {
		if unknownSetting(blind, fmt.Sprintf("generate %q", block.Name)) != nil && (early || readByInit().MatchString(block.Contents)) {
			return errNotAhead
		}
	}
	for name := range s.earlyVariables() {
		_, set := s.Config.Inputs[name]
		if without, kept := blind.Inputs[name]; set && (!kept || !without.IsWhollyKnown()) {
			return errNotAhead
		}
	}
	return nil
}

// checkPlanAhead comes last, when all the code is at hand.
func (s *Session) checkPlanAhead(p *plan.Plan) error {
	if s.ahead && (p.Kind != plan.Exact || p.RanPrograms || s.plansRemotely() || s.req.Ahead.discarded.Load()) {
		return errNotAhead
	}
	return nil
}

// planOnce runs tofu's plan, unless that was done ahead.
func (s *Session) planOnce(ctx context.Context, p *plan.Plan, cmd proc.Cmd, file string) (*planRun, error) {
	a := s.req.Ahead
	if s.ahead {
		fingerprint := s.fingerprint(ctx, cmd)
		result, err := s.execPlan(ctx, p, cmd, file)
		if err != nil {
			return result, err
		}
		a.fingerprint, a.key, a.result = fingerprint, p.Key, result
		return result, errPlannedAhead
	}
	if a == nil || a.discarded.Load() || a.result == nil || a.fingerprint != s.fingerprint(ctx, cmd) {
		return s.execPlan(ctx, p, cmd, file)
	}
	result := a.result
	a.result = nil
	a.used.Store(true)
	_, _ = io.Copy(s.req.stderr(), &a.log)
	return result, nil
}

// fingerprint covers all that yuba hands to a plan: the program, its arguments and environment, and the files that it reads.
func (s *Session) fingerprint(ctx context.Context, cmd proc.Cmd) string {
	role, _ := s.engine.Role(s.Config.Role)
	// The settings of the backend's record, since the first plan may add its hash.
	parts := []string{cmd.Path, cmd.Dir, s.dataDir().Workspace(cmd.Env), role.ARN, fmt.Sprint(s.dataDir().Backend())}
	if s.saves {
		// The basis is taken in the turn, and must be that of the plan.
		version, err := s.stateVersion(ctx)
		if parts = append(parts, version); err != nil {
			return rand.Text()
		}
	}
	if s.Code.ReadsOutside() {
		parts = append(parts, fmt.Sprint(s.engine.dataRewrites.Load()))
	}
	for _, name := range slices.Sorted(maps.Keys(cmd.Env)) {
		// Each session has its own keys for a role.
		if role.ARN == "" || !cloud.IsKeyVariable(name) {
			parts = append(parts, name, cmd.Env[name])
		}
	}
	content := func(path string) string {
		data, err := os.ReadFile(path)
		return cache.Key(string(data), fmt.Sprint(err == nil))
	}
	// Temporary files have new names each time.
	args := tofu.Args(cmd.Args[1:])
	parts = append(parts, args.Without("out", "var-file")...)
	for _, path := range s.varFiles(args) {
		parts = append(parts, content(path))
	}
	added := []string{filepath.Join(s.WorkDir, workfile.AddedCode), filepath.Join(s.WorkDir, workfile.AddedOverride)}
	for _, path := range slices.Concat(s.filesOfBasis(), s.dir.Generated, added) {
		parts = append(parts, path, content(path))
	}
	return cache.Key(parts...)
}
