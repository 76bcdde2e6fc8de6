package config

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/function"

	"github.com/yuba/yuba/internal/config/funcs"
	"github.com/yuba/yuba/internal/fsutil"
)

// library holds the functions that are the same in every file.
var library = sync.OnceValue(func() *hcl.EvalContext {
	all := funcs.Pure()
	maps.Copy(all, funcs.Impure())
	for name, result := range map[string]cty.Value{
		"get_platform":                                 cty.StringVal(runtime.GOOS),
		"get_default_retryable_errors":                 funcs.Strings(DefaultRetryableErrors()),
		"get_terraform_commands_that_need_vars":        funcs.Strings(strings.Fields("apply console destroy import plan push refresh")),
		"get_terraform_commands_that_need_locking":     funcs.Strings(strings.Fields("apply destroy import plan refresh taint untaint")),
		"get_terraform_commands_that_need_input":       funcs.Strings(strings.Fields("apply import init plan refresh")),
		"get_terraform_commands_that_need_parallelism": funcs.Strings(strings.Fields("apply plan destroy")),
	} {
		all[name] = funcs.Define(result.Type(), func([]cty.Value) (cty.Value, error) { return result, nil })
	}
	all["deep_merge"] = funcs.Variadic(cty.DynamicPseudoType, deepMergeAll, new(funcs.Any("maps")))
	all["constraint_check"] = funcs.Define(cty.Bool, constraintCheck, funcs.String("version"), funcs.String("constraint"))
	return &hcl.EvalContext{Functions: all}
})

// call is the evaluation of one expression, as the functions in it see it.
type call struct {
	*scope
	expr   *expression
	result value
}

// boundFunction is a function whose result depends on where it is called.
type boundFunction struct {
	result cty.Type
	impl   func(*call, []cty.Value) (cty.Value, error)
	params []function.Parameter
	rest   *function.Parameter
}

func (b boundFunction) bind(c *call) function.Function {
	return funcs.Variadic(b.result, func(args []cty.Value) (cty.Value, error) { return b.impl(c, args) }, b.rest, b.params...)
}

// textual takes up to most strings, of which it needs the named ones, and gives a string.
func textual(impl func(*call, []string) (string, error), most int, needed ...string) boundFunction {
	b := boundFunction{result: cty.String, impl: func(c *call, args []cty.Value) (cty.Value, error) {
		if len(args) > most {
			return cty.NilVal, fmt.Errorf("it takes at most %d arguments", most)
		}
		result, err := impl(c, asStrings(args))
		return cty.StringVal(result), err
	}}
	for _, name := range needed {
		b.params = append(b.params, funcs.String(name))
	}
	if most > len(needed) {
		b.rest = new(funcs.String("argument"))
	}
	return b
}

func asStrings(args []cty.Value) []string {
	texts := make([]string, len(args))
	for i, arg := range args {
		texts[i] = arg.AsString()
	}
	return texts
}

// boundFunctions is filled on first use, since its functions lead back to it.
var boundFunctions struct {
	sync.Once
	byName map[string]boundFunction
}

func bound() map[string]boundFunction {
	boundFunctions.Do(func() {
		boundFunctions.byName = placeFunctions()
		maps.Copy(boundFunctions.byName, fileFunctions())
		maps.Copy(boundFunctions.byName, hostFunctions())
	})
	return boundFunctions.byName
}

// FunctionNames lists every function that a configuration can call.
func FunctionNames() []string {
	return slices.Sorted(slices.Values(append(sortedKeys(library().Functions), sortedKeys(bound())...)))
}

func (c *call) functions() (functions map[string]function.Function) {
	for _, called := range c.expr.calls {
		if b, ok := bound()[called.Name]; ok {
			if functions == nil {
				functions = map[string]function.Function{}
			}
			functions[called.Name] = b.bind(c)
		}
	}
	return functions
}

func (c *call) addOrigins(origins []origin, at hcl.Range) {
	for _, ref := range outputRefs(origins) {
		c.result.origins = append(c.result.origins, origin{ref, at})
	}
}

// addCallOrigins is for a function, which cannot tell which of its calls in the expression is running.
func (c *call) addCallOrigins(function string, origins []origin) {
	for _, called := range c.expr.calls {
		if called.Name == function {
			c.addOrigins(origins, called.Range())
		}
	}
}

// placeFunctions say where the stack and its files are.
func placeFunctions() map[string]boundFunction {
	fact := func(get func(*call) string) boundFunction {
		return textual(func(c *call, _ []string) (string, error) { return get(c), nil }, 0)
	}
	ofInclude := func(spell func(stack, included string) string) boundFunction {
		return textual(func(c *call, args []string) (string, error) {
			included, err := c.includeDir(args)
			return spell(c.dir, included), err
		}, 1)
	}
	ofRepo := func(spell func(stack, repo string) string) boundFunction {
		return textual(func(c *call, _ []string) (string, error) {
			for _, dir := range []string{c.dir, fsutil.Real(c.dir)} {
				if repo := fsutil.RepoRoot(dir); repo != "" {
					return spell(dir, repo), nil
				}
			}
			return "", fmt.Errorf("%s is not in a git repository", display(c.dir))
		}, 0)
	}
	other := func(_, other string) string { return other }
	fromOther := func(stack, other string) string { return fsutil.Rel(other, stack) }
	return map[string]boundFunction{
		"get_terragrunt_dir":             fact(func(c *call) string { return c.dir }),
		"get_original_terragrunt_dir":    fact(func(c *call) string { return c.originalDir }),
		"get_terraform_command":          fact(func(c *call) string { return c.host.Command }),
		"get_terragrunt_source_cli_flag": fact(func(c *call) string { return c.host.Source }),
		"get_parent_terragrunt_dir":      ofInclude(other),
		"path_relative_to_include":       ofInclude(fromOther),
		"path_relative_from_include":     ofInclude(fsutil.Rel),
		"get_repo_root":                  ofRepo(other),
		"get_path_from_repo_root":        ofRepo(fromOther),
		"get_path_to_repo_root":          ofRepo(fsutil.Rel),
		"find_in_parent_folders":         textual((*call).findInParentFolders, 2),
		"get_env":                        markingSecrets(textual((*call).getEnv, 2, "name")),
		"get_working_dir":                {result: cty.String, impl: (*call).workingDir},
		"get_terraform_cli_args":         {result: cty.List(cty.String), impl: (*call).cliArgs},
	}
}

// includeDir is the folder of the included file that a call means, or the stack's own if there is none.
func (c *call) includeDir(names []string) (string, error) {
	switch {
	case c.scope != c.own:
		return filepath.Dir(c.file.path), nil
	case len(c.includes) == 0:
		return c.dir, nil
	case len(c.includes) == 1:
		return filepath.Dir(c.includes[0].file.path), nil
	case len(names) == 0:
		return "", errors.New("there are several include blocks, so pass the name of one")
	}
	var labels []string
	for _, included := range c.includes {
		if labels = append(labels, included.label); included.label == names[0] {
			return filepath.Dir(included.file.path), nil
		}
	}
	return "", fmt.Errorf("there is no include block named %q, only %s", names[0], strings.Join(labels, ", "))
}

func (c *call) findInParentFolders(args []string) (string, error) {
	names := configNames()
	if len(args) > 0 && args[0] != "" {
		names = args[:1]
	}
	for dir := c.dir; dir != filepath.Dir(dir); {
		dir = filepath.Dir(dir)
		for _, name := range names {
			path := filepath.Join(dir, name)
			if c.reads.files[path] = true; fsutil.Present(path) {
				return path, nil
			}
		}
	}
	if len(args) == 2 {
		return args[1], nil
	}
	return "", fmt.Errorf("no folder above %s holds %s", display(c.dir), names[len(names)-1])
}

func (c *call) getEnv(args []string) (string, error) {
	if args[0] == "" {
		return "", errors.New("the name must not be empty")
	}
	c.reads.env[args[0]] = true
	if text, set := c.host.Env[args[0]]; set {
		return text, nil
	}
	if len(args) == 2 {
		return args[1], nil
	}
	return "", fmt.Errorf("the environment variable %s is not set; set it, or pass a default", args[0])
}

func markingSecrets(b boundFunction) boundFunction {
	plain := b.impl
	b.impl = func(c *call, args []cty.Value) (cty.Value, error) {
		text, err := plain(c, args)
		if err != nil || c.host.IsSecret == nil || !c.host.IsSecret(text.AsString()) {
			return text, err
		}
		c.readSecret, c.secrets = true, append(c.secrets, text)
		return text.Mark(Sensitive), nil
	}
	return b
}

func (c *call) cliArgs([]cty.Value) (cty.Value, error) {
	if c.host.Command == "" {
		return funcs.Strings(c.host.Args), nil
	}
	return funcs.Strings(append([]string{c.host.Command}, c.host.Args...)), nil
}

func (c *call) workingDir([]cty.Value) (cty.Value, error) {
	terraform := c.merged(selection{kind: "terraform", attrs: []string{"source"}}).child("terraform")
	root := c.merged(selection{kind: "download_dir"})
	for _, s := range []*section{terraform, root} {
		known := true
		if s != nil {
			s.each(func(v value) {
				c.addCallOrigins("get_working_dir", v.origins)
				known = known && v.IsKnown()
			})
		}
		if !known {
			return cty.UnknownVal(cty.String), nil
		}
	}
	stack := Stack{Links: Links{Dir: c.dir}, Terraform: Terraform{Source: c.source(terraform)}, DownloadDir: c.downloadDir(root)}
	if stack.Terraform.Source == "" {
		c.differs(c.result.rng, "get_working_dir() is the stack's own folder, as in Terragrunt 0.x. Terragrunt 1.0 gives a folder in .terragrunt-cache.")
	}
	return cty.StringVal(stack.WorkingDir()), nil
}

func deepMergeAll(args []cty.Value) (cty.Value, error) {
	merged := cty.EmptyObjectVal
	for i, arg := range args {
		if arg.IsNull() {
			continue
		}
		if arg.Type() != cty.DynamicPseudoType && !funcs.IsMapping(arg.Type()) {
			return cty.NilVal, function.NewArgErrorf(i, "a map or an object is needed")
		}
		merged = deepMerge(merged, arg, true)
	}
	return merged, nil
}

func constraintCheck(args []cty.Value) (cty.Value, error) {
	actual, err := version.NewSemver(args[0].AsString())
	if err != nil {
		return cty.NilVal, function.NewArgError(0, err)
	}
	constraint, err := version.NewConstraint(args[1].AsString())
	if err != nil {
		return cty.NilVal, function.NewArgError(1, err)
	}
	return cty.BoolVal(constraint.Check(actual)), nil
}
