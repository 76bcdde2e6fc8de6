package config

import (
	"context"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/config/funcs"
)

// Host is everything outside the files. A nil function gives unknown values.
type Host struct {
	Env map[string]string
	// SignedInFor names the stack whose own credentials Env holds. Its look-ups are not shared with others.
	SignedInFor string
	// Command and Args are the tofu command that is being run, and its arguments.
	Command string
	Args    []string
	// Features override the defaults of feature blocks.
	Features map[string]string
	// Source, SourceMap and DownloadDir are the flags of those names. The evaluator applies
	// them to Terraform.Source and DownloadDir.
	Source      string
	SourceMap   map[string]string
	DownloadDir string
	// SourceIsRoot says that Source stands only for the part of terraform.source before the //,
	// as it does when a whole project is run.
	SourceIsRoot bool

	// Outputs gives the object behind dependency.NAME.outputs, with mocks already taken into
	// account. Its parts may be unknown, or marked Sensitive. It is called at most once for a
	// block, and only when an expression reads that block's outputs.
	Outputs func(context.Context, *Dependency) (cty.Value, error)
	// IsNull is asked about an output that an expression has missed.
	IsNull func(context.Context, OutputRef) bool
	// IsSecret, if set, says which values of Env get_env marks Sensitive.
	IsSecret func(text string) bool
	// Generate, if set, is told of a generated folder before a dependency's units are looked for in it.
	Generate func(dir string) error
	// RunCmd gives the standard output of a run_cmd call. The Loader remembers the results.
	RunCmd func(context.Context, Command) (string, error)
	// Decrypt gives the clear text of a SOPS file.
	Decrypt func(ctx context.Context, path string) ([]byte, error)
	// AWS answers get_aws_account_id and its kin, by the function's name, as the given role.
	AWS func(ctx context.Context, function string, role Role) (string, error)
}

// Command is a run_cmd call, without Terragrunt's own flags.
type Command struct {
	Dir   string
	Args  []string
	Quiet bool
}

// Sensitive is the cty mark for values that must not be shown.
var Sensitive = funcs.Sensitive
