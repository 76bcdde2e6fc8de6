package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/agext/levenshtein"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/yuba/yuba/internal/config/funcs"
	"github.com/yuba/yuba/internal/fsutil"
)

func errorAt(at hcl.Range, summary, detail string, args ...any) hcl.Diagnostics {
	return hcl.Diagnostics{{Severity: hcl.DiagError, Summary: summary, Detail: fmt.Sprintf(detail, args...), Subject: &at}}
}

func hostFailure(at hcl.Range, summary string, err error) hcl.Diagnostics {
	diags := errorAt(at, summary, "%s", err)
	diags[0].Extra = err
	return diags
}

// hostError is an error of the Host, on its way through a function call.
type hostError struct{ error }

// nestedError carries the diagnostics of another file through a function call.
type nestedError struct{ hcl.Diagnostics }

func startOf(path string) hcl.Range {
	return hcl.Range{Filename: path, Start: hcl.InitialPos, End: hcl.InitialPos}
}

// display spells a path from the current folder, unless the two have nothing in common.
func display(path string) string {
	dir, err := os.Getwd()
	if rel := fsutil.Rel(dir, path); err == nil && len(rel) < len(path) {
		return rel
	}
	return path
}

func displayChain(paths []string) string {
	shown := make([]string, len(paths))
	for i, path := range paths {
		shown[i] = display(path)
	}
	return strings.Join(shown, " -> ")
}

// nearest is the candidate that is spelt most like name, and how many edits away it is.
func nearest(name string, candidates []string) (best string, distance int) {
	for i, candidate := range slices.Sorted(slices.Values(candidates)) {
		if d := levenshtein.Distance(name, candidate, nil); i == 0 || d < distance {
			best, distance = candidate, d
		}
	}
	return best, distance
}

// suggest returns a sentence, after a space, if a candidate is close to name.
func suggest(name string, candidates []string) string {
	if best, distance := nearest(name, candidates); best != "" && distance <= max(2, len(name)/3) {
		return fmt.Sprintf(" Did you mean %q?", best)
	}
	return ""
}

// suggestOrList is suggest, falling back on the nearest few names.
func suggestOrList(name string, candidates []string) string {
	if hint := suggest(name, candidates); hint != "" || len(candidates) == 0 {
		return hint
	}
	sorted := slices.Sorted(slices.Values(candidates))
	slices.SortStableFunc(sorted, func(a, b string) int {
		return cmp.Compare(levenshtein.Distance(name, a, nil), levenshtein.Distance(name, b, nil))
	})
	return " The nearest names are: " + strings.Join(sorted[:min(len(sorted), 5)], ", ") + "."
}

// tidy drops repeats, and gives the caller copies: a shared file's diagnostics are shared too.
func tidy(diags hcl.Diagnostics) (tidied hcl.Diagnostics) {
	seen := map[string]bool{}
	for _, diag := range diags {
		if text := diag.Error(); !seen[text] {
			seen[text] = true
			own := *diag
			// With these two, HCL's printer shows the values of variables.
			own.Expression, own.EvalContext = nil, nil
			tidied = append(tidied, &own)
		}
	}
	return tidied
}

// explain rewords HCL's diagnostics for one expression, and takes sensitive values out of them.
func (s *scope) explain(diags hcl.Diagnostics, expr *expression, context *hcl.EvalContext) (explained hcl.Diagnostics) {
	for _, diag := range diags {
		var cause error
		if extra, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallDiagExtra](diag); ok {
			cause = extra.FunctionCallError()
		}
		if nested, ok := errors.AsType[nestedError](cause); ok {
			explained = append(explained, nested.Diagnostics...)
			continue
		}
		if unknown, ok := hcl.DiagnosticExtra[hclsyntax.FunctionCallUnknownDiagExtra](diag); ok {
			name := unknown.CalledFunctionName()
			diag.Detail = fmt.Sprintf("There is no function named %q.%s", name, suggest(name, FunctionNames()))
		}
		diag.Extra = nil
		if failure, ok := errors.AsType[hostError](cause); ok {
			diag.Extra = failure.error
		}
		if _, ok := errors.AsType[function.PanicError](cause); ok {
			diag.Detail = "The function cannot work with these arguments."
		}
		if !s.explainReference(diag, expr, context) && mayQuoteValues(diag) && s.touchesSecret(diag, expr, context) {
			diag.Detail, diag.Extra = "The reason is not shown, because it could give away a sensitive value.", nil
		}
		explained = append(explained, diag)
	}
	return explained
}

func mayQuoteValues(diag *hcl.Diagnostic) bool {
	switch diag.Summary {
	case "Unsupported attribute", "Invalid index", "Unknown variable", "Call to unknown function", "Invalid operand",
		"Not enough function arguments", "Too many function arguments", "Invalid template interpolation value",
		"Attempt to get attribute from null value", "Attempt to index null value", "Iteration over null value":
		return false
	}
	return true
}

// touchesSecret reports whether a sensitive value feeds the part of the expression that failed.
func (s *scope) touchesSecret(diag *hcl.Diagnostic, expr *expression, context *hcl.EvalContext) bool {
	failed := *cmp.Or(diag.Context, diag.Subject, expr.Range().Ptr())
	span := failed
	// Within a for expression, the elements of a sensitive collection carry no mark.
	for _, loop := range expr.loops {
		if loop.Overlaps(span) {
			span = hcl.RangeOver(span, loop)
		}
	}
	for _, ref := range expr.refs {
		if found, _ := ref.TraverseAbs(context); ref.SourceRange().Overlaps(span) && found.ContainsMarked() {
			return true
		}
	}
	return slices.ContainsFunc(expr.calls, func(call *hclsyntax.FunctionCallExpr) bool {
		source := call.Name == "sensitive" || call.Name == "sops_decrypt_file" ||
			(call.Name == readFunction || call.Name == "get_env") && s.readSecret
		return source && call.Range().Overlaps(span) && call.Range() != failed
	})
}

// explainReference names what is missing when a reference such as local.x leads nowhere.
func (s *scope) explainReference(diag *hcl.Diagnostic, expr *expression, context *hcl.EvalContext) bool {
	if diag.Subject == nil || !slices.Contains([]string{"Unsupported attribute", "Invalid index", "Unknown variable"}, diag.Summary) {
		return false
	}
	for _, ref := range expr.refs {
		path := staticPath(ref)
		for i := range path {
			if ref[i].SourceRange() == *diag.Subject {
				diag.Summary, diag.Detail = s.describeMissing(path[:i], path[i], ref[:i], context, diag)
				return true
			}
		}
	}
	return false
}

func (s *scope) describeMissing(parent []string, name string, ref hcl.Traversal, context *hcl.EvalContext, diag *hcl.Diagnostic) (summary, detail string) {
	switch where := strings.Join(parent, "."); {
	case where == "" && name == "values":
		return "No values", fmt.Sprintf("There is no %s beside this stack. `yuba stack generate` writes it from a stack file.", ValuesFileName)
	case where == "":
		return diag.Summary, fmt.Sprintf("There is no variable named %q.%s", name,
			cmp.Or(suggest(name, []string{"local", "dependency", "include", "feature", "values"}), " Text needs quotes."))
	case isComponent(where):
		return "Unknown " + where, fmt.Sprintf("This stack file has no %s block named %q.%s", where, name, suggestOrList(name, s.blockNames(where)))
	case where == "local":
		return "Unknown local", fmt.Sprintf("This file has no local named %q.%s", name,
			cmp.Or(suggest(name, s.localNames()), " Locals are not inherited: to read an included file's, set expose = true."))
	case where == "dependency":
		return "Unknown dependency", fmt.Sprintf("There is no dependency block named %q.%s", name, suggestOrList(name, s.dependencyNames()))
	case where == "feature":
		return "Unknown feature", fmt.Sprintf("There is no feature block named %q.%s", name, suggestOrList(name, s.featureNames()))
	case where == "include" && (!s.soleBareInclude() || len(s.exposedNames()) == 0):
		return "Unknown include", fmt.Sprintf("No include block with expose = true provides include.%s.%s", name, suggest(name, s.exposedNames()))
	case len(parent) == 2 && parent[0] == "dependency":
		if keys, expanded := s.instanceKeys("dependency", parent[1]); expanded {
			return diag.Summary, fmt.Sprintf("%s has an expansion, and no key %q.%s", where, name, suggestOrList(name, keys))
		}
		return diag.Summary, fmt.Sprintf("A dependency's outputs are under %s.outputs.", where)
	}
	if len(parent) == 3 && parent[0] == "dependency" {
		if d := s.dependency(parent[1]); d != nil && d.onStackFile && !d.SkipOutputs {
			var units []string
			for _, each := range d.units {
				units = append(units, each.names[0])
			}
			return "Unknown unit", fmt.Sprintf("The outputs of a stack file go by unit, and it has none named %q.%s", name, suggestOrList(name, slices.Compact(units)))
		}
	}
	holder, _ := ref.TraverseAbs(context)
	if holder.IsMarked() || !holder.IsKnown() || holder.IsNull() || !funcs.IsMapping(holder.Type()) {
		return diag.Summary, diag.Detail
	}
	names := slices.Collect(maps.Keys(holder.AsValueMap()))
	if len(parent) == 3 && parent[0] == "dependency" {
		return "Unknown output", fmt.Sprintf("The dependency %q has no output named %q.%s", parent[1], name,
			cmp.Or(suggestOrList(name, names), " It has no outputs at all: apply it first, or give the block mock_outputs that this command may use."))
	}
	if parent[0] == "include" && parent[len(parent)-1] == "locals" {
		for _, included := range s.includes {
			names = append(names, included.localNames()...)
		}
	}
	return diag.Summary, fmt.Sprintf("%s has nothing named %q.%s", strings.Join(parent, "."), name, suggest(name, names))
}

// quote spells a value for a message, unless it is sensitive.
func quote(v cty.Value) string {
	if v.ContainsMarked() {
		return "a sensitive value"
	}
	return fmt.Sprintf("%q", v.AsString())
}
