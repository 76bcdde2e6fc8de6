package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"

	"github.com/yuba/yuba/internal/backend"
	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/cutover"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/tofu"
	"github.com/yuba/yuba/internal/workdir"
)

// terragruntVersion is the release whose files yuba reads.
const terragruntVersion = "1.1.3"

// Session is a stack that is ready for tofu: evaluated, locked against other runs of yuba, with
// its files generated and its state found.
type Session struct {
	Config *config.Stack
	// WorkDir is where tofu runs.
	WorkDir    string
	Executable tofu.Executable
	Code       *module.Tree

	engine *Engine
	req    Request
	deps   *dependencies
	env    proc.Env
	// args are the command's flags from every source, in order of precedence.
	args     tofu.Args
	operands []string
	inputs   inputs
	backend  backend.Backend
	// codeErrors are for tofu to report, but they mean that Code may be incomplete.
	codeErrors  hcl.Diagnostics
	dir         *workdir.Dir
	initialised bool
	// ahead marks the session of a plan ahead, or of the outputs that one reads.
	ahead bool
	// saves says that the plan is saved, and justPlanned that tofu has made it in this session.
	saves, justPlanned bool
	// throttled counts the commands that failed on a rate limit.
	throttled int
	// emptyPlan was applied, or needed no apply, and has changed no output.
	emptyPlan *plan.Plan
	// done is what earlier tries of an apply did.
	done     []tofu.Change
	cleanups []func() error
}

// Open prepares a stack for the request's command, and initialises it if that is needed.
func (e *Engine) Open(ctx context.Context, req Request) (*Session, error) {
	s, err := e.prepareFor(ctx, req)
	if err != nil {
		return nil, err
	}
	if err := s.ensureInit(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// Close puts back what the session moved, and unlocks the stack.
func (s *Session) Close() error {
	var err error
	for _, cleanup := range slices.Backward(s.cleanups) {
		err = errors.Join(err, cleanup())
	}
	s.cleanups = nil
	return err
}

func (s *Session) closeInto(err *error) {
	if closeErr := s.Close(); closeErr != nil {
		*err = errors.Join(*err, closeErr)
	}
}

func (s *Session) onClose(cleanup func() error) { s.cleanups = append(s.cleanups, cleanup) }

func (e *Engine) dependencies(req Request, policy outputPolicy) *dependencies {
	return &dependencies{engine: e, req: req, policy: policy, planned: map[string]tofu.Outputs{}, deferred: map[string][]string{}}
}

// prepareFor reads no more outputs than the command needs, since each may cost a process and credentials.
func (e *Engine) prepareFor(ctx context.Context, req Request) (*Session, error) {
	if tofu.NeedsInputs(req.Command) {
		return e.prepare(ctx, e.dependencies(req, outputsRequired))
	}
	s, err := e.prepare(ctx, e.dependencies(req, withoutOutputs))
	if _, waits := errors.AsType[*waitError](err); !waits {
		return s, err
	}
	if req.Command == "validate" {
		return e.prepare(ctx, e.dependencies(req, withPlaceholders))
	}
	return e.prepare(ctx, e.dependencies(req, outputsIfThere))
}

func (e *Engine) prepare(ctx context.Context, deps *dependencies) (*Session, error) {
	s := &Session{engine: e, req: deps.req, deps: deps, ahead: isAhead(ctx)}
	err := inOrder(ctx,
		s.evaluate, s.checkUnknowns, s.findExecutable, s.checkConfigAhead, s.leaveModuleOut, s.readLinkedOutputs, s.lock, s.checkSplit, s.repairMoves,
		s.gatherArguments, s.checkDestroy, s.claimDataDir, s.assumeRole,
		s.checkVersions, s.prepareWorkDir, s.generate, s.removeAddedCode, s.findFiles, s.readCode, s.checkFiles,
		s.passInputs, s.checkEarlyUnknowns, s.checkUnsavedState, s.findState)
	if err != nil {
		s.closeInto(&err)
		return nil, err
	}
	return s, nil
}

func inOrder(ctx context.Context, steps ...func(context.Context) error) error {
	for _, step := range steps {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// Evaluate gives a stack's configuration with the outputs that are there, or else mocks or unknowns.
func (e *Engine) Evaluate(ctx context.Context, req Request) (*config.Stack, error) {
	s := &Session{engine: e, req: req, deps: e.dependencies(req, outputsIfThere)}
	err := s.evaluate(ctx)
	return s.Config, err
}

func (e *Engine) load(ctx context.Context, req Request, host config.Host) (*config.Stack, hcl.Diagnostics) {
	file := cmp.Or(req.file, e.ConfigFile(req.Dir))
	if file == "" {
		return &config.Stack{Links: config.Links{Dir: req.Dir}}, nil
	}
	stack, diags := e.Loader.Evaluate(ctx, file, host)
	if stack != nil {
		if e.callers.ShareCopy(stack); e.options.NoHooks {
			stack.Terraform.BeforeHooks, stack.Terraform.AfterHooks, stack.Terraform.ErrorHooks = nil, nil, nil
		}
	}
	return stack, diags
}

func (s *Session) evaluate(ctx context.Context) error {
	if err := s.engine.signIn(ctx, &s.req); err != nil {
		return err
	}
	host := s.engine.Host(s.req)
	host.Outputs, host.IsNull = s.deps.outputs, s.deps.isNull
	if s.ahead {
		host.RunCmd = nil
	}
	stack, diags := s.engine.load(ctx, s.req, host)
	if diags.HasErrors() && s.deps.policy == withPlaceholders {
		// A placeholder of the wrong shape is no fault of the user's.
		host.Outputs = nil
		stack, diags = s.engine.load(ctx, s.req, host)
	}
	if stack != nil {
		for _, secret := range stack.Secrets {
			s.engine.Secrets.AddValue(secret)
		}
	}
	if diags.HasErrors() {
		if ctx.Err() != nil {
			return proc.ErrInterrupted
		}
		if !s.req.stateOnly || !locatesState(stack) {
			return evaluationError{diags}
		}
	}
	s.Config, s.WorkDir = stack, stack.WorkingDir()
	return nil
}

// checkUnknowns stops at a setting that is not known, unless the command can do without it.
func (s *Session) checkUnknowns(context.Context) error {
	var dispensable []string
	switch s.deps.policy {
	case withoutOutputs:
		if s.hasHooks(s.req.Command) && s.req.Command != "validate" && hasUnknownInput(s.Config) {
			return &waitError{what: "a hook's environment"}
		}
	case withPlaceholders:
		dispensable = []string{"generate", "inputs", "remote_state", "after_hook", "error_hook"}
	case outputsIfThere:
		dispensable = []string{"generate", "inputs", "after_hook", "error_hook"}
	default:
		dispensable = []string{"after_hook", "error_hook"}
	}
	for _, unknown := range s.Config.Unknowns {
		if !slices.ContainsFunc(dispensable, func(kind string) bool { return strings.HasPrefix(unknown.Setting, kind) }) {
			return &waitError{what: unknown.Setting, origins: unknown.Origins, at: &unknown.Range}
		}
	}
	if len(s.deps.deferred) > 0 {
		return &waitError{what: "it"}
	}
	return nil
}

func hasUnknownInput(stack *config.Stack) bool {
	for _, value := range stack.Inputs {
		if !value.IsWhollyKnown() {
			return true
		}
	}
	return false
}

func (s *Session) checkSplit(context.Context) error {
	return cutover.Check(s.Config.Dir, s.req.Command, s.req.Args)
}

func (s *Session) checkDestroy(context.Context) error {
	if s.req.Command == "plan" || !tofu.Destroys(s.req.Command, s.args) {
		return nil
	}
	return s.refuseIfProtected()
}

func (s *Session) refuseIfProtected() error {
	if s.Config.PreventDestroy {
		return problem("Stack is protected", "prevent_destroy is set in "+s.Config.Path+" or a file that it includes. Remove it to destroy the stack.", nil)
	}
	return nil
}

func (s *Session) findExecutable(context.Context) (err error) {
	s.Executable, err = s.engine.executable(s.Config)
	return err
}

func (e *Engine) executable(stack *config.Stack) (tofu.Executable, error) {
	name := e.options.TofuPath
	if name == "" {
		name = stack.TerraformBinary
	}
	if e.options.TofuByNameOnly && !slices.Contains([]string{"", "tofu", "terraform"}, name) {
		return "", problem("Program not allowed", "Under a policy, terraform_binary must be tofu or terraform. Change it in "+stack.Path+" or a file that it includes.", nil)
	}
	return tofu.Find(name, stack.Dir, e.options.Env)
}

func (s *Session) checkVersions(ctx context.Context) error {
	if err := checkConstraint(s.Config.TerragruntVersion, "Yuba reads the files of Terragrunt", func() (*version.Version, error) {
		return version.NewVersion(terragruntVersion)
	}); err != nil {
		return err
	}
	return checkConstraint(s.Config.TerraformVersion, string(s.Executable)+" is version", func() (*version.Version, error) {
		return s.engine.version(ctx, s)
	})
}

func checkConstraint(constraint config.Constraint, subject string, find func() (*version.Version, error)) error {
	if constraint.Text == "" {
		return nil
	}
	allowed, err := version.NewConstraint(constraint.Text)
	if err != nil {
		return problem("Invalid version constraint", err.Error()+`. Write one such as ">= 1.6".`, &constraint.Range)
	}
	found, err := find()
	if err == nil && !allowed.Check(found.Core()) {
		return problem("Version constraint not met", subject+" "+found.String()+", which "+constraint.Text+" does not allow. Change the constraint, or use another version.", &constraint.Range)
	}
	return err
}

// readCode reads the code and its backend, which hooks and init may change.
func (s *Session) readCode(context.Context) (err error) {
	s.Code, s.codeErrors = s.codeOnDisk()
	s.backend, err = s.readBackend(s.root(), s.variables())
	return err
}

func (s *Session) root() *module.Module { return s.Code.Modules[""] }

func (s *Session) dataDir() tofu.DataDir { return tofu.DataDirOf(s.WorkDir, s.env) }
