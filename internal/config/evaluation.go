package config

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/fsutil"
)

// evaluation is one call of Evaluate or Links.
type evaluation struct {
	ctx       context.Context
	loader    *Loader
	host      Host
	linksOnly bool
	// roleless evaluations are working out which role to assume.
	roleless bool
	// assumed is their result, once a look-up has needed it.
	assumed *Role

	top *unit
	// read holds the configurations opened by read_terragrunt_config, and reading those still being evaluated.
	read    []*unit
	reading []string
	reads   readSet
	secrets []cty.Value
	// readSecret says that a file or variable that was read gave a sensitive value.
	readSecret bool
	// fetched holds the outputs that the host gave for each block.
	fetched map[fetchKey]cty.Value
	// fatal errors are not for try() to hide.
	fatal hcl.Diagnostics
	// stopped says that a limit or an interrupt has ended the evaluation. The reason is in fatal.
	stopped bool
}

// unit is a configuration file with its includes: the stack's own, or one that it reads.
type unit struct {
	*evaluation
	dir string
	// originalDir is the stack on whose behalf the file is evaluated.
	originalDir string
	own         *scope
	includes    []*scope
	// auto is the autoinclude file, or nil.
	auto        *scope
	diags       hcl.Diagnostics
	differences []Difference

	results      map[cell]value
	pending      []cell
	dependencies map[dependencyKey]*dependency
	expanded     map[expansionKey][]*block
	followed     bool
	whole        *value
}

// scope is one of a unit's files.
type scope struct {
	*unit
	file *file
	// values is nil until it has been looked for.
	values *cty.Value
	// The rest is set for an included file.
	label    string
	exposed  bool
	strategy mergeStrategy
}

// cell is an expression in one scope. It is evaluated when it is first needed, and only once.
type cell struct {
	scope *scope
	expr  *expression
}

// value is a result with where it came from.
type value struct {
	cty.Value
	rng     hcl.Range
	origins []origin
}

// origin is a dependency output that reaches an expression through the part of it at rng.
type origin struct {
	OutputRef
	rng hcl.Range
}

func (l *Loader) begin(ctx context.Context, host Host) *evaluation {
	return &evaluation{ctx: ctx, loader: l, host: host, reads: newReadSet(), fetched: map[fetchKey]cty.Value{}}
}

// openTop does not keep the file in the Loader: ten thousand of them would fill memory.
func (e *evaluation) openTop(path, kind string) *unit {
	path = absolute(path)
	e.reading = []string{path}
	e.top = e.newUnit(parseFile(path, kind), filepath.Dir(path))
	e.top.resolveIncludes()
	return e.top
}

func (e *evaluation) newUnit(f *file, originalDir string) *unit {
	u := &unit{
		evaluation: e, dir: filepath.Dir(f.path), originalDir: originalDir,
		results: map[cell]value{}, dependencies: map[dependencyKey]*dependency{}, expanded: map[expansionKey][]*block{},
	}
	u.own = u.newScope(f)
	return u
}

func (u *unit) newScope(f *file) *scope {
	u.reads.files[f.path] = true
	u.diags = append(u.diags, f.diags...)
	return &scope{unit: u, file: f}
}

func (e *evaluation) finish(u *unit) hcl.Diagnostics {
	diags := slices.Concat(e.fatal, u.diags)
	if e.stopped {
		diags = e.fatal // The others may only be its echo.
	}
	if err := e.ctx.Err(); err != nil && !diags.HasErrors() {
		// A try() may have taken the interruption for a failure, and given its default.
		diags = hostFailure(startOf(u.own.file.path), "Interrupted", err)
	}
	return tidy(diags)
}

func (u *unit) fail(at hcl.Range, summary, detail string, args ...any) {
	u.diags = append(u.diags, errorAt(at, summary, detail, args...)...)
}

// NotKnown is the Extra of a diagnostic about a value that must be known, and that a Host with
// more functions might have supplied.
type NotKnown struct{}

func (u *unit) failUnknown(at hcl.Range, summary, detail string) {
	// An earlier error also leaves an unknown value.
	if !slices.ContainsFunc(u.diags, func(diag *hcl.Diagnostic) bool { return diag.Extra != (NotKnown{}) }) {
		u.fail(at, summary, "%s", detail)
		u.diags[len(u.diags)-1].Extra = NotKnown{}
	}
}

func (u *unit) differs(at hcl.Range, text string) {
	if found := (Difference{text, at}); !slices.Contains(u.differences, found) {
		u.differences = append(u.differences, found)
	}
}

// scopes lists the unit's files, from the weakest to the strongest.
func (u *unit) scopes() []*scope {
	all := append(slices.Clone(u.includes), u.own)
	if u.auto != nil {
		all = append(all, u.auto)
	}
	return all
}

// get evaluates an attribute. After an error, which it reports, the failed parts are unknown.
func (s *scope) get(expr *expression) value {
	key := cell{s, expr}
	if result, done := s.results[key]; done {
		return result
	}
	failed := value{Value: cty.DynamicVal, rng: expr.Range()}
	if start := slices.Index(s.pending, key); start >= 0 {
		var names []string
		for _, step := range append(slices.Clone(s.pending[start:]), key) {
			names = append(names, step.expr.title())
		}
		s.fail(expr.Range(), "Values need each other", "%s. Change one of them so that it does not need the next.", strings.Join(names, " -> "))
		return failed
	}
	if len(s.pending) >= maxChain {
		s.fail(expr.Range(), "Chain of values too long", "The limit is %d values that each need the next.", maxChain)
		return failed
	}
	s.pending = append(s.pending, key)
	result, diags := s.evaluate(expr)
	s.pending = s.pending[:len(s.pending)-1]
	s.diags = append(s.diags, diags...)
	s.results[key] = result
	return result
}

func (u *unit) resolveIncludes() {
	if u.own.file.root.kind == stackRoot {
		u.gatherComponents()
		return
	}
	u.openAutoinclude()
	var includes []*scope
	for _, b := range u.own.file.root.blocks {
		if b.kind == "include" {
			includes = append(includes, u.include(b))
		}
	}
	u.includes = includes
	// Whatever the paths needed was evaluated as if there were no includes.
	clear(u.results)
	clear(u.dependencies)
	clear(u.expanded)
}

func (u *unit) include(b *block) *scope {
	settings := u.own.section(b, everything)
	included := &scope{unit: u, file: &file{root: &block{header: header{kind: configRoot}}, broken: true}}
	if path, at, ok := u.includePath(settings); ok {
		u.reads.files[path], included.file.path = true, path
		if f, err := u.loader.shared(path); err != nil {
			reason := describeFileError(err)
			if settings.attrs["path"].IsMarked() {
				reason = "Its path is sensitive"
			}
			u.fail(at, "Included file not found", "%s. Correct the path, which starts from the stack's folder.", reason)
		} else {
			included = u.newScope(f)
			u.refuseNestedInclude(included, []string{u.own.file.path})
		}
	}
	included.label, included.exposed = b.name, settings.flag("expose")
	included.strategy = mergeStrategy(u.choice(settings, "merge_strategy", string(mergeShallow), string(mergeDeep), string(mergeNone)))
	return included
}

func (u *unit) includePath(settings *section) (string, hcl.Range, bool) {
	written, set := settings.attrs["path"]
	path := settings.text("path")
	if set && !written.IsKnown() {
		u.failUnknown(written.rng, "Include path not known", "It cannot come from a dependency's outputs, or from a command that is not run.")
	} else if set && path == "" {
		u.fail(written.rng, "Invalid include path", "The path must not be empty.")
	}
	return fsutil.Abs(u.dir, path), written.rng, path != ""
}

// refuseNestedInclude follows an included file's own includes only to tell a loop from mere nesting.
func (u *unit) refuseNestedInclude(s *scope, chain []string) {
	const rule = "An included file cannot include another: list both in the stack, or use read_terragrunt_config."
	var first *block
	for s != nil && len(chain) < maxReadDepth {
		repeated := slices.Contains(chain, s.file.path)
		chain = append(chain, s.file.path)
		at := slices.IndexFunc(s.file.root.blocks, func(b *block) bool { return b.kind == "include" })
		if at < 0 {
			break
		}
		if first == nil {
			first = s.file.root.blocks[at]
		}
		if repeated {
			u.fail(first.rng, "Include loop", "%s. %s", displayChain(chain), rule)
			return
		}
		// Each path is taken from its own file, as its author will have meant it.
		aside := u.newUnit(s.file, u.originalDir)
		path, _, ok := aside.includePath(aside.own.section(s.file.root.blocks[at], everything))
		s = nil
		if f, err := u.loader.shared(path); ok && err == nil {
			s = &scope{unit: u, file: f}
		}
	}
	if first != nil {
		u.fail(first.rng, "Nested include", "%s. %s", displayChain(chain), rule)
	}
}

type readSet struct{ files, globs, env, commands map[string]bool }

func newReadSet() readSet {
	return readSet{map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}}
}

func (r readSet) sorted() Reads {
	return Reads{Files: sortedKeys(r.files), Globs: sortedKeys(r.globs), Env: sortedKeys(r.env), Commands: len(r.commands) > 0}
}

func sortedKeys[V any](m map[string]V) []string { return slices.Sorted(maps.Keys(m)) }
