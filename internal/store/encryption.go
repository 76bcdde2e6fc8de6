package store

import (
	"errors"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/proc"
)

// Encryption is a module's encryption blocks, with the locals and variables that they read.
type Encryption struct {
	code string
	// env has the variables' values, which may be keys that should not touch the disk.
	env proc.Env
	err error
}

// EncryptionOf takes the settings from a root module. Inline is the text of TF_ENCRYPTION.
func EncryptionOf(root *module.Module, variables module.Variables, inline string) Encryption {
	e := Encryption{env: proc.Env{}}
	var references []hcl.Traversal
	source := func(at hcl.Range) string {
		i := slices.IndexFunc(root.Files, func(file *module.File) bool { return file.Path == at.Filename })
		if i < 0 || root.Files[i].IsJSON() {
			e.err = fmt.Errorf("%s: yuba cannot open a state whose encryption is set in JSON. Write that in a .tf file, or in TF_ENCRYPTION", at)
			return ""
		}
		return string(at.SliceBytes(root.Files[i].Source))
	}
	for _, block := range root.Settings("encryption") {
		e.code += "terraform {\n" + source(block.Range) + "\n}\n"
		for _, attribute := range block.AllAttributes() {
			references = append(references, attribute.Expr.Variables()...)
		}
	}
	if file, diags := hclsyntax.ParseConfig([]byte(inline), "", hcl.InitialPos); !diags.HasErrors() {
		_ = hclsyntax.VisitAll(file.Body.(*hclsyntax.Body), func(node hclsyntax.Node) hcl.Diagnostics {
			if reference, ok := node.(*hclsyntax.ScopeTraversalExpr); ok {
				references = append(references, reference.Traversal)
			}
			return nil
		})
	}
	evaluator, seen := root.Evaluator(variables.Lookup(root)), map[string]bool{}
	for ; len(references) > 0; references = references[1:] {
		kind, name := references[0].RootName(), module.StepName(references[0], 1)
		if name == "" || seen[kind+"."+name] {
			continue
		}
		seen[kind+"."+name] = true
		if local := root.Local(name); kind == "local" && local != nil {
			e.code += "locals {\n" + source(local.Range) + "\n}\n"
			references = append(references, local.Expr.Variables()...)
		} else if kind == "var" {
			e.addVariable(name, evaluator.Value(&hclsyntax.ScopeTraversalExpr{Traversal: references[0][:2]}))
		}
	}
	return e
}

func (e *Encryption) addVariable(name string, value cty.Value) {
	switch value, _ = value.UnmarkDeep(); {
	case !value.IsWhollyKnown():
		e.err = errors.New("its state's encryption needs var." + name + ", which has no value here. Set it")
	case value.Type() == cty.String && !value.IsNull():
		e.code, e.env["TF_VAR_"+name] = e.code+fmt.Sprintf("variable %q { sensitive = true }\n", name), value.AsString()
	default:
		e.code, e.env["TF_VAR_"+name] = e.code+fmt.Sprintf("variable %q { type = any }\n", name), string(hclwrite.TokensForValue(value).Bytes())
	}
}
