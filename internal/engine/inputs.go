package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/sensitive"
	"github.com/yuba/yuba/internal/tofu"
)

// Linux takes 128 KiB for one variable, and macOS 1 MiB for all of them with the arguments.
const (
	maxVariableBytes    = 100 << 10
	maxEnvironmentBytes = 400 << 10
)

// inputs is how a session's inputs reach tofu.
type inputs struct {
	// unknown holds the inputs that tofu would use but that are not wholly known.
	unknown map[string]cty.Value
	// fileArgs passes those that the environment cannot carry.
	fileArgs tofu.Args
	// fromEnvironment are the -var values of TF_CLI_ARGS, and optionalFiles the var files that
	// only the source may hold.
	fromEnvironment, optionalFiles []string
	// inEnvironment names the inputs that are in the session's environment, and flags are the arguments with their secrets.
	inEnvironment []string
	flags         tofu.Args
	// secret and written are what sensitive.New takes.
	secret  map[string]cty.Value
	written sensitive.Written
}

// passInputs hands inputs over as TF_VAR_ variables, like Terragrunt, so that they give way to
// every other source. A var file takes the rest, and leaves out what another source sets.
// It starts afresh each time, since a hook may have written a var file.
func (s *Session) passInputs(context.Context) (err error) {
	for _, name := range s.inputs.inEnvironment {
		delete(s.env, "TF_VAR_"+name)
	}
	if s.inputs.unknown == nil {
		s.inputs.flags = s.args
	}
	s.args, s.inputs.inEnvironment, s.inputs.fileArgs = s.inputs.flags, nil, nil
	s.findSecrets()
	s.inputs.unknown = map[string]cty.Value{}
	forFile := map[string]json.RawMessage{}
	room := maxEnvironmentBytes
	for _, name := range slices.Sorted(maps.Keys(s.Config.Inputs)) {
		value, variable := s.Config.Inputs[name], s.root().Find("variable", name)
		if _, set := s.env["TF_VAR_"+name]; set {
			continue
		}
		if variable != nil && variable.Flag("sensitive") {
			s.engine.Secrets.AddValue(value)
		}
		if !value.IsWhollyKnown() {
			if variable != nil {
				s.inputs.unknown[name] = value
			}
			continue
		}
		text, err := module.EnvironmentText(value, variable)
		if err != nil {
			at := s.Config.InputRanges[name]
			return problem("Invalid input", fmt.Sprintf("The input %q cannot be passed to tofu: %v.", name, err), &at)
		}
		if !value.IsNull() && len(text) <= min(maxVariableBytes, room) && !strings.Contains(text, "\x00") && !strings.ContainsAny(name, "=\x00") {
			s.env["TF_VAR_"+name], s.inputs.inEnvironment = text, append(s.inputs.inEnvironment, name)
			room -= len(text) + len(name)
		} else if variable != nil {
			forFile[name] = module.JSON(module.AsReceived(value, variable))
		}
	}
	if len(forFile)+len(s.inputs.unknown) > 0 {
		assigned, _ := s.variables().Assignments()
		for name := range assigned {
			delete(forFile, name)
			delete(s.inputs.unknown, name)
		}
	}
	for _, name := range s.req.Withheld {
		if s.root().Find("variable", name) != nil {
			s.inputs.unknown[name] = cty.DynamicVal
			delete(forFile, name)
		}
	}
	if len(forFile) > 0 {
		content, _ := json.Marshal(forFile)
		path, err := s.tempFile("inputs-*.tfvars.json", content)
		if err != nil {
			return err
		}
		s.inputs.fileArgs = tofu.Args{"-var-file=" + path}
	}
	s.args, err = s.withSecretsInFiles(s.args)
	return err
}

// completeInputs comes just before tofu evaluates the code. It takes in what hooks have written, and asks
// for each variable that has no value, once for the plan and its apply. Planned, if given, has all but the ephemeral ones.
func (s *Session) completeInputs(ctx context.Context, planned *plan.Plan) error {
	if hooks := s.Config.Terraform; len(hooks.BeforeHooks)+len(hooks.AfterHooks) > 0 {
		if err := s.passInputs(ctx); err != nil {
			return err
		}
	}
	turnedOff := len(s.args.Values("input")) > 0 && !s.args.Has("input") || s.env["TF_INPUT"] == "0" || s.env["TF_INPUT"] == "false"
	if s.req.AskVariable == nil || turnedOff || s.args.Has("json") {
		return nil
	}
	lookUp := s.variables().Lookup(s.root())
	for _, variable := range s.root().All("variable") {
		if _, isSet := lookUp(variable.Name()); !isSet && variable.Attributes["default"] == nil && (planned == nil || variable.Flag("ephemeral")) {
			// Without an answer, tofu says what is missing.
			if text, answered := s.req.AskVariable(ctx, variable.Name(), variable.Text("description"), variable.Flag("sensitive") || variable.Flag("ephemeral")); answered {
				s.env["TF_VAR_"+variable.Name()] = text
			}
		}
	}
	return nil
}

// tempFile writes a private file that lasts as long as the session.
func (s *Session) tempFile(pattern string, content []byte) (string, error) {
	path, err := s.engine.tempFile(pattern, content)
	s.onClose(func() error { return os.RemoveAll(path) })
	return path, err
}

// withSecretsInFiles moves each value that other users should not see in `ps` into a file.
func (s *Session) withSecretsInFiles(args tofu.Args) (tofu.Args, error) {
	var result tofu.Args
	for _, arg := range args.Parse() {
		name, text, _ := strings.Cut(arg.Value, "=")
		if arg.Name == "backend-config" && text != "" && (s.engine.Secrets.Holds(text) || containsAny(name, "password", "secret_key", "token", "conn_str", "access_key")) {
			path, err := s.tempFile("*.tfbackend", []byte(name+" = "+module.Quote(text)+"\n"))
			if err != nil {
				return nil, err
			}
			result = append(result, "-backend-config="+path)
			continue
		}
		var variable *module.Block
		if arg.Name == "var" {
			variable = s.root().Find("variable", name)
		}
		if variable == nil || !variable.Flag("sensitive") && !s.engine.Secrets.Holds(text) && !slices.Contains(s.inputs.fromEnvironment, arg.Value) {
			result = append(result, arg.Words...)
			continue
		}
		content, _ := json.Marshal(map[string]json.RawMessage{name: module.JSON(module.AsReceived(cty.StringVal(text), variable))})
		path, err := s.tempFile("var-*.tfvars.json", content)
		if err != nil {
			return nil, err
		}
		result = append(result, "-var-file="+path)
	}
	return result, nil
}
