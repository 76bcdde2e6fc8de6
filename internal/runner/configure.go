package runner

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/project"
	"github.com/yuba/yuba/internal/tofu"
)

// Tofu reads files in the order of their names, and the last one wins.
const (
	varFilePrefix = "zz_yuba_"
	backendFile   = "zzz_yuba_override.tf"
	variablesFile = "zzz_yuba.auto.tfvars.json"
)

// unknownFileError names a generate block whose file cannot be written yet.
type unknownFileError struct{ setting string }

func (e unknownFileError) Error() string {
	return e.setting + " depends on an output that is known only after apply"
}

// configure writes the spec's variables and backend beside the code.
func (r *runner) configure(ctx context.Context) error {
	r.dir = fsutil.Real(r.dir)
	r.useMirror(ctx)
	if err := r.refuseExcluded(ctx); err != nil {
		return err
	}
	for path, outputs := range r.request.Inputs.Dependencies {
		encoded, _ := json.Marshal(outputs)
		parsed, err := tofu.ParseOutputs(encoded)
		if err != nil {
			return fmt.Errorf("the outputs of %s: %w", path, err)
		}
		r.engine.GiveOutputs(filepath.Join(r.root, path), parsed)
	}
	// This command needs no init, so the code is fetched and generated and nothing more.
	session, err := r.engine.Open(ctx, r.command("version"))
	if err != nil {
		return err
	}
	code := session.Code.Modules[""]
	r.tofuDir = session.WorkDir
	if err := session.Close(); err != nil {
		return err
	}
	for _, unknown := range session.Config.Unknowns {
		// Without that file, neither the code nor its backend can be told.
		if strings.HasPrefix(unknown.Setting, "generate") && r.mayDefer() {
			return unknownFileError{unknown.Setting}
		}
	}
	if len(code.Files) == 0 {
		// Planning an empty folder against a state would destroy everything in it.
		return fmt.Errorf("there is no OpenTofu code in %s. Check spec.source", strings.TrimPrefix(r.dir+"/", r.WorkDir+"/"))
	}
	if err := errors.Join(r.writeVariables(code), r.writeBackend(code)); err != nil {
		return err
	}
	return r.reachMovedStates(r.request.Inputs.Backend != nil || code.Backend() == nil)
}

// refuseExcluded honours the exclude blocks that a Project's search does not: it asks only about apply.
func (r *runner) refuseExcluded(ctx context.Context) error {
	file, request := r.engine.ConfigFile(r.dir), r.change()
	if file == "" || r.request.Command != nil {
		return nil
	}
	links, diags := r.engine.Loader.Links(ctx, file, r.engine.Host(request))
	if diags.HasErrors() {
		return diags
	}
	if stack := (project.Stack{Links: links}); stack.Excludes(request.Command) && (r.request.Destroy || links.Exclude.NoRun) {
		return fmt.Errorf("%s: an exclude block covers %s, so nothing was changed", file, request.Command)
	}
	return nil
}

// checkCopied makes sure that the runner's files reached the copy of terraform.source. Without the
// backend's, the state would stay in this pod.
func (r *runner) checkCopied(context.Context) error {
	entries, err := os.ReadDir(r.dir)
	for _, entry := range entries {
		name := entry.Name()
		ours := name == backendFile || name == variablesFile || strings.HasPrefix(name, varFilePrefix)
		if ours && !fsutil.Exists(filepath.Join(r.tofuDir, name)) {
			return fmt.Errorf("%s carries the Stack's backend or variables, and is not in the folder where tofu runs. Keep exclude_from_copy and hooks from removing it", name)
		}
	}
	return err
}

func (r *runner) writeVariables(code *module.Module) error {
	values := map[string]json.RawMessage{}
	for _, name := range slices.Sorted(maps.Keys(r.request.Inputs.Variables)) {
		given, declared := r.request.Inputs.Variables[name], code.Find("variable", name)
		var err error
		switch {
		case declared == nil && given.Optional:
		case declared == nil:
			r.say("Warning: the code declares no variable %s, so its value is not used", name)
		case given.JSON != nil:
			values[name] = given.JSON
		case takesPlainText(declared):
			values[name], err = json.Marshal(given.Text)
		default:
			values[name], err = r.parseValue(name, given.Text)
		}
		if err != nil {
			return err
		}
		if values[name] != nil && r.secrets.Holds(string(values[name])) {
			r.secretVariables = append(r.secretVariables, name)
		}
	}
	for variable, value := range r.Env {
		// The pod may take these from a Secret too, and a script may export them.
		if name, given := strings.CutPrefix(variable, "TF_VAR_"); given && values[name] == nil && code.Find("variable", name) != nil && r.secrets.Holds(value) {
			r.secretVariables = append(r.secretVariables, name)
		}
	}
	if len(values) == 0 {
		return nil
	}
	encoded, err := json.Marshal(values)
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.dir, variablesFile), encoded, 0o600)
}

func takesPlainText(variable *module.Block) bool {
	declared := variable.Attributes["type"]
	return declared == nil || slices.Contains([]string{"string", "number", "bool"}, hcl.ExprAsKeyword(declared.Expr))
}

// parseValue gives no detail of an error, since the text may be secret.
func (r *runner) parseValue(name, text string) (json.RawMessage, error) {
	expression, diags := hclsyntax.ParseExpression([]byte(strings.TrimPrefix(text, "\ufeff")), name, hcl.InitialPos)
	if !diags.HasErrors() {
		if value, diags := expression.Value(nil); !diags.HasErrors() {
			if slices.Contains(r.request.Secrets, text) {
				r.secrets.AddValue(value)
			}
			return ctyjson.SimpleJSONValue{Value: value}.MarshalJSON()
		}
	}
	return nil, fmt.Errorf("variable %s is not a string, number or bool, so its text must be JSON or an HCL value, and it is neither", name)
}

func (r *runner) writeBackend(code *module.Module) error {
	inputs, own := r.request.Inputs, code.Backend()
	kind, settings := "kubernetes", map[string]any{}
	switch {
	case inputs.Backend == nil && own != nil && (own.Name() == "local" || own.Name() == "inmem"):
		return fmt.Errorf("%s: the %s backend would leave the state in this pod. Set spec.backend, as in `backend: {type: kubernetes}`, and push any existing state there first", own.Range, own.Name())
	case inputs.Backend == nil && own != nil:
		return nil
	case inputs.StateSecret != nil:
		served, err := r.serve(*inputs.StateSecret, r.request.Preview != nil)
		if err != nil {
			return err
		}
		for name, value := range served.settings {
			settings[name] = ctyjson.SimpleJSONValue{Value: value}
		}
		r.usesSecret, r.gateway = true, served.Gateway
	default:
		kind = inputs.Backend.Type
		for name, value := range inputs.Backend.Config {
			settings[name] = decoded(value.Raw)
		}
	}
	file := hclwrite.NewEmptyFile()
	blockType, labels := "backend", []string{kind}
	if kind == "cloud" {
		blockType, labels = kind, nil
	}
	if err := writeSettings(file.Body().AppendNewBlock("terraform", nil).Body().AppendNewBlock(blockType, labels).Body(), settings); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(r.dir, backendFile), file.Bytes(), 0o600)
}

func writeSettings(body *hclwrite.Body, settings map[string]any) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if !hclsyntax.ValidIdentifier(name) {
			return fmt.Errorf("spec.backend.config: %q is not the name of a setting", name)
		}
		// These are the only blocks that backends have. Their other maps are attributes.
		if nested, isMap := settings[name].(map[string]any); isMap && (name == "workspaces" || name == "exec") {
			if err := writeSettings(body.AppendNewBlock(name, nil).Body(), nested); err != nil {
				return err
			}
			continue
		}
		encoded, _ := json.Marshal(settings[name])
		var value ctyjson.SimpleJSONValue
		if err := value.UnmarshalJSON(encoded); err != nil {
			return err
		}
		body.SetAttributeValue(name, value.Value)
	}
	return nil
}
