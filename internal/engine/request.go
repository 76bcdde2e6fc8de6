package engine

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/tofu"
)

// Options hold for every stack of a run.
type Options struct {
	Env proc.Env
	// SecretsInEnv says that Env has values which are in Secrets from the start. What get_env gives of them is sensitive.
	SecretsInEnv bool
	// BaseDir is the folder from which reasons spell the paths of stacks.
	BaseDir string
	// TofuPath overrides terraform_binary. With neither, tofu is used, or else terraform.
	TofuPath string
	// TofuByNameOnly refuses any terraform_binary but tofu and terraform, since another could show a policy another plan.
	TofuByNameOnly bool
	// ConfigName replaces terragrunt.hcl. An absolute path holds for its own folder only.
	ConfigName string
	// Features, Source, SourceMap, SourceUpdate and DownloadDir are the flags of those names.
	Features     map[string]string
	Source       string
	SourceMap    map[string]string
	SourceUpdate bool
	DownloadDir  string

	// AuthCommand prints credentials for the stack in whose folder it runs.
	AuthCommand string

	NoHooks             bool
	NoDependencyOutputs bool
	NoAutoInit          bool
	NoAutoApprove       bool
	NoRetry             bool
	NoProviderProxy     bool
	// Color lets tofu colour its output.
	Color bool
	// Verbose also passes on each command line, and the output of automatic inits.
	Verbose bool
}

// Request is one tofu command for one stack.
type Request struct {
	// Dir is the stack's folder, with or without a terragrunt.hcl.
	Dir string
	// Command is tofu's, such as "plan" or "state", and Args is what follows it.
	Command string
	Args    tofu.Args
	// Stdin is nil when nobody can answer tofu's questions.
	Stdin io.Reader
	// Stdout gets tofu's standard output. Stderr gets hooks' output and yuba's notices. Tofu's
	// errors go to neither: they are in the error that is returned. Nil discards.
	Stdout, Stderr io.Writer

	// AskVariable asks for a value that nothing else gives. It may be nil.
	AskVariable func(ctx context.Context, name, description string, secret bool) (text string, answered bool)
	// Label is the stack's name in a project's output. With one, `show -json` of a plan names the stack, and
	// init tells only what it changed.
	Label string
	// Live sends a plan's progress to Stdout.
	Live bool

	// Planned gives the plan of a dependency that is to be applied first, or nil. Without one,
	// the dependency's outputs come from its state.
	Planned func(dir string) *plan.Plan
	// After names stacks upstream that have changes to apply first.
	After []string
	// Again is the reviewed plan that is being made again, or nil.
	Again *plan.Plan
	// Ahead is where PlanAhead leaves its work, and a plan looks for it. It may be nil.
	Ahead *Ahead
	// Throttled, if set, is called when tofu has failed because an API wants fewer requests.
	Throttled func()
	// NoMocks refuses the mocks that apply would refuse.
	NoMocks bool
	// SecretVariables are given their values in some way that hides from yuba that they are secret.
	SecretVariables []string
	// Withheld are variables whose values this plan may not have. They are unknown to it, whatever the code gives them.
	Withheld []string

	// Keep saves the plan at its -out and at PlanFile, and its JSON at JSONFile. Otherwise a plan lies at the
	// first two only while hooks run. A relative PlanFile starts where tofu runs.
	Keep               bool
	PlanFile, JSONFile string
	// KeepJSON puts what `show -json` says in the plan, also in an empty one.
	KeepJSON bool

	// file is set when a dependency names a Terragrunt file other than its folder's usual one.
	file string
	// env is set once --auth-provider-cmd has added to the environment.
	env proc.Env
	// stateOnly opens the stack's state without its module.
	stateOnly bool
}

// toRepeat is the request that makes a plan again with real inputs. A saved one has its own arguments.
func (r Request) toRepeat(p *plan.Plan) Request {
	if p == nil {
		return r
	}
	if r.Again, r.NoMocks = p, !p.Destroy; p.Saved {
		r.Command, r.Args = "plan", slices.Concat(p.Basis.Args, r.Args.Only("var", "var-file", "no-color", "lock", "lock-timeout"))
		if p.Destroy && !r.Args.Has("destroy") {
			r.Args = append(r.Args, "-destroy")
		}
	}
	return r
}

func (r Request) stderr() io.Writer { return orDiscard(r.Stderr) }

func (r Request) notef(format string, args ...any) { fmt.Fprintf(r.stderr(), format+"\n", args...) }

func orDiscard(w io.Writer) io.Writer {
	if w == nil {
		return io.Discard
	}
	return w
}
