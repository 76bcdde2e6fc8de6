package moves

import (
	"fmt"
	"path/filepath"
	"regexp"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/gohcl"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/yuba/yuba/internal/proc"
)

// Location is a from_state block. If its backend is of the destination's type, its settings are laid over
// the destination's, so it needs only those that differ and never a credential.
type Location struct {
	Backend string
	config  hcl.Expression
	source  string
}

// NewLocation makes a from_state block from known values. A local path may start from the file's folder.
func NewLocation(backend string, settings map[string]cty.Value) *Location {
	source := envText.ReplaceAllString(string(hclwrite.TokensForValue(cty.ObjectVal(settings)).Bytes()), `$${get_env("$1")}`)
	config, _ := hclsyntax.ParseExpression([]byte(source), FileName, hcl.InitialPos) // It was written from values.
	return &Location{backend, config, source}
}

// EnvText stands for an environment variable in a string that is given to NewLocation.
func EnvText(name string) string { return "/yuba-env-" + name + "-yuba-env" }

var envText = regexp.MustCompile(EnvText(`(\w+)`))

var locationSchema = &hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "backend", Required: true}, {Name: "config", Required: true}}}

func parseLocation(block *hcl.Block, text []byte) (*Location, hcl.Diagnostics) {
	content, diags := block.Body.Content(locationSchema)
	if diags.HasErrors() {
		return nil, diags
	}
	backend, config := content.Attributes["backend"].Expr, content.Attributes["config"].Expr
	l := &Location{config: config, source: string(config.Range().SliceBytes(text))}
	if diags := gohcl.DecodeExpression(backend, nil, &l.Backend); diags.HasErrors() {
		return nil, diags
	}
	if !hclsyntax.ValidIdentifier(l.Backend) {
		return nil, problem("Invalid backend", `Name the backend's type, such as "s3".`, backend.Range())
	}
	_, diags = l.evaluate(func([]cty.Value, cty.Type) (cty.Value, error) { return cty.UnknownVal(cty.String), nil })
	return l, diags
}

// Settings evaluates the block's config, which may call get_env. A local path is made absolute.
func (l *Location) Settings(root string, env proc.Env) (map[string]cty.Value, error) {
	settings, diags := l.evaluate(func(args []cty.Value, _ cty.Type) (cty.Value, error) {
		if value, set := env[args[0].AsString()]; set {
			return cty.StringVal(value), nil
		} else if len(args) > 1 {
			return args[1], nil
		}
		return cty.NilVal, fmt.Errorf("the environment variable %s is not set", args[0].AsString())
	})
	if diags.HasErrors() {
		return nil, diags
	}
	for _, name := range []string{"path", "workspace_dir"} {
		if path, set := settings[name]; set && l.Backend == "local" && path.Type() == cty.String && !path.IsNull() && !filepath.IsAbs(path.AsString()) {
			settings[name] = cty.StringVal(filepath.Join(root, path.AsString()))
		}
	}
	return settings, nil
}

func (l *Location) evaluate(getEnv function.ImplFunc) (map[string]cty.Value, hcl.Diagnostics) {
	text := function.Parameter{Type: cty.String}
	value, diags := l.config.Value(&hcl.EvalContext{Functions: map[string]function.Function{
		"get_env": function.New(&function.Spec{Params: []function.Parameter{text}, VarParam: &text, Type: function.StaticReturnType(cty.String), Impl: getEnv}),
	}})
	if diags.HasErrors() {
		return nil, diags
	}
	if !value.Type().IsObjectType() || value.IsNull() || !value.IsKnown() {
		return nil, problem("Invalid config", `Write the backend's settings, as in config = { key = "app/terraform.tfstate" }.`, l.config.Range())
	}
	return value.AsValueMap(), nil
}

func (l *Location) text() string {
	return "from_state {\nbackend = " + quote(l.Backend) + "\nconfig = " + l.source + "\n}\n"
}
