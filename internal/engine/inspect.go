package engine

import (
	"context"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/backend"
	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/hook"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/workdir"
)

// Inspection is what can be told of a stack without running, fetching or writing anything.
type Inspection struct {
	// Problems are certain to make the stack fail.
	Problems hcl.Diagnostics
	// Outputs are those that the code declares. It is nil when the code is not at hand.
	Outputs []string
	// NoCode marks a Terragrunt file with nothing to run.
	NoCode bool
	// State is the same for two stacks that have one state, and "" when that cannot be told.
	State string
	// ReadsOutside says that the stack may read more than its inputs. It looks up its files among those that
	// earlier stacks may write, and then adds its own. That takes time.
	ReadsOutside func(earlier *WrittenFiles) bool
	// PlanOnlyReads says that as far as its configuration goes, the stack can be planned early without a trace.
	PlanOnlyReads bool
	// HasHooks says that the command has hooks.
	HasHooks bool
	// Remote says that the backend may plan and apply by itself.
	Remote bool
	// MissingProgram says that there is no tofu to run the stack with.
	MissingProgram error
	// OwnProgram says that the stack chooses its program itself.
	OwnProgram bool
}

// Inspect looks at a stack. Declared gives a dependency's outputs, or nil to accept any name.
func (e *Engine) Inspect(ctx context.Context, req Request, declared func(dir string) []string) Inspection {
	host := e.StaticHost(req.Command, req.Args)
	req.env = e.lastSignIn(req.Dir)
	host.Env = e.env(req)
	host.Outputs = func(_ context.Context, dep *config.Dependency) (cty.Value, error) {
		return declaredOutputs(dep, declared(dep.Dir)), nil
	}
	stack, diags := e.load(ctx, req, host)
	if e.options.AuthCommand != "" && req.env == nil && stack != nil && len(stack.Reads.Env) > 0 {
		return Inspection{ReadsOutside: func(*WrittenFiles) bool { return true }} // The variables that it reads may be yet to come.
	}
	if diags.HasErrors() {
		// A dependency may yet write the file that a function looks for.
		return Inspection{State: e.stateOfBroken(ctx, req, stack), ReadsOutside: func(*WrittenFiles) bool { return true }, Problems: slices.DeleteFunc(diags, func(diag *hcl.Diagnostic) bool {
			return stack != nil && len(stack.Dependencies)+len(stack.After) > 0 && strings.Contains(diag.Summary, "function ")
		})}
	}
	result := Inspection{OwnProgram: e.options.TofuPath == "" && stack.TerraformBinary != ""}
	result.PlanOnlyReads, result.HasHooks = e.planOnlyReads(stack), hook.For(stack, req.Command).Any()
	s := &Session{engine: e, req: req, Config: stack, WorkDir: stack.WorkingDir()}
	s.Executable, result.MissingProgram = e.executable(stack)
	code, complete, problems := s.readInPlace()
	root := code.Module
	result.Problems = problems
	result.ReadsOutside = func(earlier *WrittenFiles) bool {
		tree, _ := e.reader(s.Executable).ReadTreeOver(root, nil, code.Overlay)
		unseen := code.Remote || len(tree.Missing) > 0
		reads := unseen || unknownSetting(stack, "generate") != nil || module.ConfigReadsOutside(stack, earlier.has) || tree.ReadsOutside()
		earlier.add(stack, tree, nil)
		earlier.unseen = earlier.unseen || unseen
		return reads
	}
	block := root.Backend()
	result.Remote = block != nil && (block.Type == "cloud" || block.Name() == "remote") || stack.RemoteState != nil && stack.RemoteState.Backend == "remote"
	if complete {
		result.NoCode = len(root.Files) == 0 && len(stack.Terraform.BeforeHooks) == 0 && stack.Terraform.Source == ""
		result.Outputs = []string{}
		for _, output := range root.All("output") {
			result.Outputs = append(result.Outputs, output.Name())
		}
	}
	result.State = s.staticIdentity(ctx, code, complete)
	return result
}

// stateOfBroken is the state of a stack that has errors outside its remote_state, which no other stack may take.
func (e *Engine) stateOfBroken(ctx context.Context, req Request, stack *config.Stack) string {
	if stack == nil || stack.RemoteState == nil {
		return ""
	}
	s := &Session{engine: e, req: req, Config: stack, WorkDir: stack.WorkingDir()}
	code, _, _ := s.readInPlace()
	return s.staticIdentity(ctx, code, false)
}

func declaredOutputs(dep *config.Dependency, names []string) cty.Value {
	if len(names) == 0 || dep.SkipOutputs || !dep.Enabled || hasMocks(dep) && dep.MockMerge != config.MockNoMerge && dep.MockMerge != "" {
		return cty.DynamicVal
	}
	outputs := map[string]cty.Value{}
	for _, name := range names {
		outputs[name] = cty.DynamicVal
	}
	return cty.ObjectVal(outputs)
}

// readInPlace reads the root module as it will be once copied and generated. Complete says that
// nothing can be missing from it, or be in it by mistake.
func (s *Session) readInPlace() (code module.StackCode, complete bool, problems hcl.Diagnostics) {
	stack, reader := s.Config, s.engine.reader(s.Executable)
	code, problems = reader.ReadStack(stack)
	_, more := reader.ReadTreeOver(code.Module, nil, code.Overlay)
	// A hook may rewrite the code, and an excluded or withdrawn file will not be there.
	unsettled := len(stack.Terraform.BeforeHooks)+len(stack.Terraform.ExcludeFromCopy) > 0
	earlier, err := workdir.New(stack).GeneratedEarlier()
	for _, rel := range earlier {
		stillGenerated := func(block config.Generate) bool { return !block.Disable && filepath.Clean(block.Path) == rel }
		unsettled = unsettled || s.WorkDir == stack.Dir && !slices.ContainsFunc(stack.Generate, stillGenerated)
	}
	if unsettled || err != nil {
		return code, false, nil
	}
	problems = append(problems, more...)
	return code, !code.Remote && len(stack.Unknowns) == 0 && !problems.HasErrors(), problems
}

func (s *Session) staticIdentity(ctx context.Context, code module.StackCode, complete bool) string {
	stack := s.Config
	uncertain := slices.ContainsFunc(stack.Unknowns, func(unknown config.Unknown) bool {
		return containsAny(unknown.Setting, "remote_state", "extra_arguments", "source", "before_hook", "terraform")
	})
	if s.selectsWorkspace() || uncertain || s.gatherArguments(ctx) != nil || s.args.Value("state") != "" {
		return ""
	}
	found, _ := s.readBackend(code.Module, s.variablesInPlace(code))
	if state := stack.RemoteState; !found.Declared && state != nil && !complete {
		found = backend.Backend{Kind: state.Backend, Declared: true, Settings: state.Config}
	}
	if !found.Declared && !complete {
		return ""
	}
	return found.Identity(s.WorkDir, s.env.With(workdir.New(stack).DataDirEnv(s.env)))
}

// variablesInPlace is variables for a working folder that is not ready.
func (s *Session) variablesInPlace(code module.StackCode) module.Variables {
	variables := s.variables()
	variables.Dir, variables.Overlay = code.Dir, code.Overlay
	variables.Unknown = code.Remote || slices.ContainsFunc(s.Config.Generate, func(block config.Generate) bool {
		return !block.Disable && strings.Contains(block.Path, ".tfvars")
	})
	return variables
}
