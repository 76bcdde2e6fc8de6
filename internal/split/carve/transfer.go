package carve

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/dag"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
)

// The transfer files work out the code of `yuba move`. Unlike a split, it adds to a stack that has code
// of its own. What moves may come to read its own stack's outputs, which ReadDirectly then undoes.

// Party is a stack as its files describe it.
type Party struct {
	Config *config.Stack
	Code   module.StackCode
	// Values holds what inputs and var files set.
	Values map[string]module.Assignment
}

// Transfer takes blocks from the root of one stack to that of another.
type Transfer struct {
	From, To Party
	// Take picks the blocks. Without it, all the code goes.
	Take []addr.Pattern
	// As is the new address of the one block that is taken, or zero.
	As addr.Block
	// Others are the other stacks, and Needs is the order among all.
	Others []Party
	Needs  dag.Graph[string]
	// Values is as in Options.
	Values map[string]cty.Value
}

// Transferred is the code of a transfer.
type Transferred struct {
	Changes Changes
	// Blocks lists the resources and modules that move, in the order of the code.
	Blocks []Renaming
	// Variables maps the variables that go along to their new names.
	Variables map[string]string
	// Ranges are the parts of the source's code that go along, and Paths the files in its folder that those spell.
	Ranges []hcl.Range
	Paths  []string
	// VarFiles maps the source's var files that gave a value to those that took it.
	VarFiles map[string]string
	Exports  []*Export
	// Reasons lists the references for which one stack's folder now needs another.
	Reasons map[[2]string][]Reason
	// Differences are the ways in which the destination would treat what moves otherwise.
	Differences []Reason
	Notes       []string
}

// Renaming is a block's address before and after.
type Renaming struct{ From, To addr.Block }

// Reason is a sentence about a place in the code.
type Reason struct {
	At   hcl.Range
	Text string
}

// party is a Party with its code read for editing.
type party struct {
	*Source
	Party
}

func loadParty(reader *module.Reader, p Party) (*party, error) {
	generated := map[string]bool{}
	for _, file := range p.Code.Files {
		generated[file.Path] = bytes.Contains(file.Source, []byte(config.Signature)) || slices.ContainsFunc(p.Config.Blocks(), func(b config.Written) bool {
			isKept := b.Text("if_exists") == "skip" && fsutil.Exists(file.Path)
			return b.Kind == "generate" && fsutil.Abs(p.Config.Dir, b.Text("path")) == file.Path && !isKept && !b.Attributes["disable"].RawEquals(cty.True)
		})
	}
	source, err := newSource(reader, p.Config.Dir, p.Code, generated)
	return &party{source, p}, err
}

func (p *party) isGenerated(n *node) bool { return p.generated[n.at().Filename] }

// isFixed reports whether n is in a file that is not the stack's to change.
func (p *party) isFixed(n *node) bool { return p.isGenerated(n) || isLinked(n.at().Filename) }

// transfer is a Transfer under way. The builder's source is the stack that things leave.
type transfer struct {
	*builder
	request  Transfer
	done     *Transferred
	from, to *party
	dest     *side
	configs  map[string]*configEditor
	// spelling is how the destination refers to each node that it has got, and names holds those that are new there.
	spelling map[*node]string
	names    map[string]bool
	pieces   []piece
	// providers holds the destination's name for each provider configuration.
	providers map[binding]string
	// shared holds the exports that an output gives already, and wired those that their reader has too.
	settled, shared, wired map[*Export]bool
}

// piece is a part of a file that the destination gets.
type piece struct {
	at    hcl.Range
	edits []edit
	local bool
}

// Work works out the code. What cannot be done right is an hcl.Diagnostics error.
func (request Transfer) Work(reader *module.Reader) (*Transferred, error) {
	from, err := loadParty(reader, request.From)
	if err != nil {
		return nil, err
	}
	to, err := loadParty(reader, request.To)
	if err != nil {
		return nil, err
	}
	// As in Carve, a later reader may make a secret of an export.
	hidden := map[string]bool{}
	done, err := newTransfer(request, from, to, hidden).work()
	if err != nil || len(hidden) == 0 {
		return done, err
	}
	return newTransfer(request, from, to, hidden).work()
}

func newTransfer(request Transfer, from, to *party, hidden map[string]bool) *transfer {
	c := newBuilder(from.Source, &Map{}, Options{Values: request.Values})
	c.hidden, c.evaluator = hidden, newEvaluator(c)
	for name, set := range from.Values {
		c.evaluator.given[name] = set.Value
	}
	for name := range to.Values {
		c.exportNames[name] = true
	}
	for _, n := range to.root.nodes {
		c.exportNames[n.label()] = c.exportNames[n.label()] || n.kind == "variable" || n.kind == "local" || n.kind == "output"
	}
	return &transfer{
		builder: c, request: request, from: from, to: to, dest: newSide(filepath.Base(to.Dir), to.Dir),
		done:    &Transferred{Variables: map[string]string{}, VarFiles: map[string]string{}, Reasons: map[[2]string][]Reason{}},
		configs: map[string]*configEditor{}, spelling: map[*node]string{}, names: map[string]bool{}, providers: map[binding]string{},
		settled: map[*Export]bool{}, shared: map[*Export]bool{}, wired: map[*Export]bool{},
	}
}

func (t *transfer) merges() bool { return len(t.request.Take) == 0 }

func (t *transfer) work() (*Transferred, error) {
	steps := []func(){t.choose, t.chooseOutputs, t.findSecretSources, t.findInheritors, t.carryAll, t.trim, t.connectSides, t.repointReaders, t.emit}
	for _, step := range steps {
		if step(); t.err() != nil {
			return nil, t.err()
		}
	}
	for from, targets := range t.needs {
		for to, reasons := range targets {
			for _, why := range reasons {
				t.done.Reasons[[2]string{from, to}] = append(t.done.Reasons[[2]string{from, to}], Reason{why.at, why.text})
			}
		}
	}
	t.done.Exports, t.done.Notes = t.result.Exports, t.result.Notes
	return t.done, nil
}

// choose gives the destination the blocks that are asked for, and finds each its address there.
func (t *transfer) choose() {
	var taken []*node
	for _, n := range t.root.nodes {
		matches := slices.ContainsFunc(t.request.Take, func(p addr.Pattern) bool { return p.Matches(n.Block) })
		if n.kind != "output" && n.isTakeable() && matches || t.merges() && t.isAnchor(n) {
			taken = append(taken, n)
		}
	}
	for _, pattern := range t.request.Take {
		if !slices.ContainsFunc(taken, func(n *node) bool { return pattern.Matches(n.Block) }) {
			t.refuseMissing(pattern)
		}
	}
	if t.request.As.Name != "" && len(taken) > 1 {
		t.refuse(hcl.Range{}, "Too many blocks for one address", "%s and %s cannot both become %s.", taken[0], taken[1], t.request.As)
	}
	for _, n := range taken {
		name := cmp.Or(t.request.As.Name, n.Name)
		switch theirs := t.to.root.byName[name]; {
		case t.from.isFixed(n):
			t.refuse(hcl.Range{}, "Cannot move shared code", "%s is in %s, which is generated or a link. Write it in a plain .tf file of the stack first.", n, filepath.Base(n.at().Filename))
		case strings.TrimSuffix(n.Name, n.label()) != name[:strings.LastIndexByte(name, '.')+1] || t.request.As.Scope != "":
			t.refuse(n.header(), "Not the same kind of block", "%s cannot become %s. Only its last name can change.", n, t.request.As)
		case theirs == nil && t.to.mentions(name) && !t.merges():
			t.refuse(hcl.Range{}, "The address is taken", "A moved or removed block in %s names %s. Remove that block, or choose another address.", t.dest.name, name)
		case theirs != nil && !t.merges() && n.kind != "check":
			t.refuse(theirs.header(), "The address is taken", "%s has a %s already. Give the one that moves another address, as in %s_2.", t.dest.name, name, name)
		case t.to.mentions(name):
			name = t.freeName(n, nil)
			t.note("%s becomes %s, since %s has its own.", n, name, t.dest.name)
		}
		t.take(n, name)
		if n.kind == "resource" || n.kind == "module" {
			t.done.Blocks = append(t.done.Blocks, Renaming{n.Block, addr.Block{Name: name}})
		}
	}
}

func (t *transfer) take(n *node, name string) {
	t.owner[n], t.spelling[n], t.names[name] = t.dest, name, true
}

func (t *transfer) refuseMissing(pattern addr.Pattern) {
	for _, n := range t.root.nodes {
		if n.kind == "module" && strings.HasPrefix(pattern.String(), n.Name+".") {
			t.refuse(n.header(), "Cannot move a part of a module", "%s lies inside %s. Move that whole, or lift the part out with `yuba split`.", pattern, n)
			return
		}
	}
	t.refuse(hcl.Range{}, "Nothing matches", "%s has no resource, module or data source %s.%s", filepath.Base(t.Dir), pattern, t.suggest(pattern.String(), t.root.nodes))
}

// freeName is n's name in the destination: its own, or else one with its stack's name added. Fits
// says whether one of the destination's nodes will do in n's place, and may be nil.
func (t *transfer) freeName(n *node, fits func(name string, theirs *node) bool) string {
	return unique(func(name string) bool {
		theirs := t.to.root.byName[name]
		isOurs := name != n.Name && t.root.byName[name] != nil
		return t.names[name] || isOurs || fits == nil && t.to.mentions(name) || fits != nil && !fits(name, theirs)
	}, n.Name, n.Name+"_"+strings.TrimPrefix(identifier(filepath.Base(t.Dir)), "_"))
}

// carryAll gives the destination what moves, with all that it needs.
func (t *transfer) carryAll() {
	for _, n := range t.root.nodes {
		switch {
		case t.hasMoved(n):
			t.carryTaken(n)
		case !t.merges() || t.from.isGenerated(n):
		case n.kind == "provider":
			t.provider(binding{t.root, n.block.Name(), n.block.Text("alias")})
		default:
			t.carry(n)
		}
	}
	t.carryRefactorings()
	t.carryForDestination()
	t.carryRequirements()
}

// carryForDestination adds what a new stack's included and copied settings refer to.
func (t *transfer) carryForDestination() {
	for _, block := range t.to.root.module.Blocks {
		for _, attribute := range valueAttributes(block) {
			for _, r := range t.refsIn(t.root, attribute.Expr) {
				if t.to.root.byName[r.target.Name] != nil || t.to.mentions(r.target.Name) {
					continue
				}
				if t.isAnchor(r.target) && !t.hasMoved(r.target) || t.carry(r.target) != r.target.Name {
					t.refuse(r.target.header(), "Shared code needs this", "%s gets %s too, which refers to %s. Pass the value in through a variable of that stack's own.",
						t.dest.name, filepath.Base(block.Range.Filename), r.target)
				}
			}
		}
	}
}

// emit adds the pieces to the destination's files of the same names, and works out all changes.
func (t *transfer) emit() {
	slices.SortStableFunc(t.pieces, func(a, b piece) int { return a.at.Start.Byte - b.at.Start.Byte })
	for _, file := range t.root.module.Files {
		pieces := slices.DeleteFunc(slices.Clone(t.pieces), func(p piece) bool { return p.at.Filename != file.Path })
		text := t.joined(pieces)
		if t.merges() && !t.generated[file.Path] {
			text = t.whole(file, pieces)
		}
		if strings.TrimSpace(text) != "" {
			t.editor.add(t.to.fileNamed(filepath.Base(file.Path)), text)
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(t.configs)) {
		t.configs[dir].flush()
	}
	t.done.Changes = t.checkedChanges()
}

func (t *transfer) joined(pieces []piece) string {
	var locals, blocks []string
	for _, p := range pieces {
		if text := t.commented(p.at, p.edits); p.local {
			locals = append(locals, strings.TrimSpace(text))
		} else {
			blocks = append(blocks, text)
		}
	}
	return when(len(locals) > 0, block("locals", locals...)+"\n") + strings.Join(blocks, "\n")
}

// whole is a file without what the destination has already, so that the comments between blocks survive a merge.
func (t *transfer) whole(file *module.File, pieces []piece) string {
	if file.IsJSON() || file.IsOverride() {
		t.refuse(hcl.Range{}, "Cannot rewrite this", "%s has to move, but it is JSON or an override file. Write its blocks in a plain .tf file first.", filepath.Base(file.Path))
		return ""
	}
	var edits []edit
	for _, p := range pieces {
		edits = append(edits, p.edits...)
	}
	isKept := func(at hcl.Range) bool {
		return slices.ContainsFunc(pieces, func(p piece) bool { return encloses(at, p.at) })
	}
	for _, block := range file.Blocks {
		if !isKept(block.Range) {
			edits = append(edits, remove(file.Source, block.Range))
			continue
		}
		for _, local := range block.Attributes {
			if block.Type == "locals" && !isKept(local.Range) {
				edits = append(edits, remove(file.Source, local.Range))
			}
		}
	}
	return splice(file.Source, 0, len(file.Source), edits)
}

// fileNamed is the file of the stack's code that takes new blocks: that of the given name, if it is the stack's to change.
func (p *party) fileNamed(name string) string {
	stem := strings.TrimSuffix(name, filepath.Ext(name))
	for _, file := range p.root.module.Files {
		own := filepath.Base(file.Path)
		if strings.TrimSuffix(own, filepath.Ext(own)) != stem {
			continue
		}
		if p.generated[file.Path] || isLinked(file.Path) {
			return p.fileNamed("moved_" + name)
		}
		return file.Path
	}
	return filepath.Join(p.root.module.Dir, name)
}

// checkedChanges refuses to change a file that others may share.
func (c *builder) checkedChanges() Changes {
	for _, path := range slices.Sorted(maps.Keys(c.editor.originals)) {
		if len(c.editor.edits[path])+len(c.editor.appended[path]) > 0 && (isLinked(path) || c.generated[path]) {
			c.refuse(hcl.Range{}, "Cannot rewrite a shared file", "%s has to change, but it is generated or a link. Replace it with a plain file first.", path)
		}
	}
	return c.editor.changes()
}

func (t *transfer) differs(at hcl.Range, format string, args ...any) {
	t.done.Differences = append(t.done.Differences, Reason{at, fmt.Sprintf(format, args...)})
}
