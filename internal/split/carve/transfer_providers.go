package carve

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
)

// rebind gives the destination the providers of a node, and makes the node name those that get another alias.
func (t *transfer) rebind(n *node) (edits []edit, lines []string) {
	used := slices.DeleteFunc(t.bindings(n), func(b binding) bool { return !b.scope.isRoot() || b.name == "terraform" })
	for _, b := range used {
		t.provider(b)
	}
	if n.local != nil {
		return nil, nil
	}
	if attribute := n.block.Attributes["provider"]; isResource(n.block) && attribute != nil {
		return t.rebindReference(n, attribute.Expr), nil
	} else if isResource(n.block) && len(used) > 0 && used[0] == t.root.providerOf(n.block) && t.providers[used[0]] != used[0].String() {
		return nil, []string{"provider = " + t.providers[used[0]]}
	} else if n.kind != "module" {
		return nil, nil
	}
	passed := map[string]bool{}
	for _, pair := range providerPairs(n) {
		name, alias, _ := providerReference(pair.Key)
		passed[providerNodeName(name, alias)], edits = true, append(edits, t.rebindReference(n, pair.Value)...)
	}
	var entries []string
	needed := false
	for _, b := range used {
		name := b.name
		if n.child != nil {
			name = n.child.providerName(b.source())
		}
		if b.alias == "" && !passed[providerNodeName(name, "")] {
			passed[providerNodeName(name, "")] = true
			entries, needed = append(entries, name+" = "+t.providers[b]), needed || t.providers[b] != b.String()
		}
	}
	if attribute := n.block.Attributes["providers"]; needed && attribute != nil {
		edits = append(edits, appendTo(t.files[n.at().Filename].Source, attribute.Expr.Range(), entries)...)
	} else if needed {
		lines = []string{"\n" + strings.TrimSpace(block("providers =", entries...))}
	}
	return edits, lines
}

func (t *transfer) rebindReference(n *node, expr hcl.Expression) []edit {
	name, alias, at := providerReference(expr)
	edits := []edit{replace(at, t.provider(binding{t.root, name, alias}))}
	if index, ok := expr.(*hclsyntax.IndexExpr); ok && n != nil {
		edits = append(edits, t.rewrite(n, use{&hcl.Attribute{Expr: index.Key}, t.root})...)
	}
	return edits
}

// provider gives the destination a provider configuration, and returns its name there.
// Where the destination configures the provider otherwise, what moves keeps its own under an alias.
func (t *transfer) provider(b binding) string {
	if name, done := t.providers[b]; done {
		return name
	}
	t.providers[b] = b.String()
	n, theirs := b.node(), t.to.root.byName[providerNodeName(b.name, b.alias)]
	if t.to.root.requirement(b.name) != nil && t.to.root.providerSource(b.name) != b.source() || t.to.usesProvider(b.name) && t.to.root.providerSource(b.name) != b.source() {
		t.refuse(hcl.Range{}, "Two providers have one name", "%s is %s here, and %s in %s. Rename one first.", b.name, b.source(), t.to.root.providerSource(b.name), t.dest.name)
	}
	if hidden := t.from.unknownProvider(b.name); hidden != nil && n == nil {
		t.carryGenerate(*hidden, "provider "+b.String())
		return b.String()
	}
	isOpen := theirs == nil && t.to.unknownProvider(b.name) == nil
	isPlain := isOpen || theirs != nil && !isConfigured(theirs.block)
	if n == nil && isPlain || n != nil && !t.checkEditable(n) {
		return b.String()
	}
	var edits []edit
	if n != nil {
		if t.carried[n], t.spelling[n] = true, n.Name; t.from.isGenerated(n) {
			t.carryGenerated(n)
			return b.String()
		}
		edits = t.rewriteNode(n)
		if theirs != nil && t.isSame(n, edits, theirs) {
			return b.String()
		} else if isOpen && (b.alias != "" || !isConfigured(n.block) || !t.to.usesProvider(b.name)) {
			t.place(n, edits)
			return b.String()
		}
	}
	t.providers[b] = b.name + "." + t.carryAliased(b, edits)
	t.note("%s configures the provider %s otherwise, so what moves uses a copy of its own, %s.", t.dest.name, b, t.providers[b])
	return t.providers[b]
}

func (t *transfer) carryAliased(b binding, edits []edit) (alias string) {
	n := b.node()
	aliased := func(alias string) []edit {
		if attribute := n.block.Attributes["alias"]; attribute != nil {
			return append(slices.Clone(edits), replace(attribute.Expr.Range(), quote(alias)))
		}
		return slices.Concat(edits, appendTo(t.files[n.at().Filename].Source, n.at(), []string{"alias = " + quote(alias)}))
	}
	alias = unique(func(alias string) bool {
		name := providerNodeName(b.name, alias)
		theirs := t.to.root.byName[name]
		fits := theirs == nil || n == nil && !isConfigured(theirs.block) || n != nil && t.isSame(n, aliased(alias), theirs)
		return t.names[name] || t.root.byName[name] != nil || !fits
	}, identifier(b.alias, filepath.Base(t.Dir)))
	t.names[providerNodeName(b.name, alias)] = true
	switch {
	case t.to.root.byName[providerNodeName(b.name, alias)] != nil:
	case n == nil:
		t.editor.add(t.to.fileNamed("providers.tf"), block("provider "+quote(b.name), "alias = "+quote(alias)))
	default:
		t.pieces = append(t.pieces, piece{at: n.at(), edits: aliased(alias)})
	}
	return alias
}

// usesProvider reports whether anything in the stack may use the default configuration of a provider.
func (p *party) usesProvider(name string) bool {
	c := newBuilder(p.Source, &Map{}, Options{})
	return slices.ContainsFunc(p.root.nodes, func(n *node) bool {
		return n.kind == "module" && n.child == nil || slices.Contains(c.bindings(n), binding{p.root, name, ""})
	})
}

// unknownProvider is the generate block that configures a provider with values which only a run knows, or nil.
func (p *party) unknownProvider(name string) *config.Written {
	declares := regexp.MustCompile(`provider\s+\\?"` + regexp.QuoteMeta(name) + `\\?"`)
	for _, block := range p.Config.Blocks() {
		if contents, set := block.Attributes["contents"]; set && !contents.IsKnown() {
			// Contents that show no block at all come from a template, and may hold anything.
			if text := contentsText(block); declares.MatchString(text) || !strings.Contains(text, "\n") && strings.Contains(block.Title+block.Text("path"), "provider") {
				return &block
			}
		}
	}
	return nil
}

func contentsText(block config.Written) string {
	at := block.Ranges["contents"]
	source, _ := os.ReadFile(at.Filename)
	return string(at.SliceBytes(fsutil.TrimBOM(source)))
}

// carryGenerated is for a node that a generate block writes. Its text may hold secrets, so only that block can go along.
func (t *transfer) carryGenerated(n *node) {
	if n.kind != "variable" {
		edits := t.rewriteNode(n)
		if body := t.bodyOf(n); !sameCode(t.text(body), splice(t.files[body.Filename].Source, body.Start.Byte, body.End.Byte, edits)) {
			t.refuse(hcl.Range{}, "Cannot rewrite generated code", "%s is generated, and would have to change in %s. Write it in a .tf file first.", n, t.dest.name)
			return
		}
	}
	theirs := t.to.root.byName[n.Name]
	if theirs != nil && t.isSame(n, nil, theirs) {
		return
	}
	for _, block := range t.from.Config.Blocks() {
		switch {
		case block.Kind != "generate" || fsutil.Abs(t.Dir, block.Text("path")) != n.at().Filename:
		case theirs != nil && n.kind != "variable":
			t.differs(block.Range, "%s has another %s than this block writes, and what moves would use that.", t.dest.name, n)
			return
		case theirs == nil:
			t.carryGenerate(block, n.String())
			return
		}
	}
	t.refuse(hcl.Range{}, "Generated code cannot go along", "%s is in %s, which is generated, and %s lacks the same. Give it that first.", n, filepath.Base(n.at().Filename), t.dest.name)
}

// carryGenerate makes sure that the destination writes what one of the source's generate blocks does.
func (t *transfer) carryGenerate(ours config.Written, needed string) {
	path := fsutil.Abs(t.Dir, ours.Text("path"))
	if t.names[path] {
		return
	}
	t.names[path] = true
	origins := func(p *party) (all []config.OutputRef) {
		for _, unknown := range p.Config.Unknowns {
			if unknown.Setting == ours.Title {
				all = append(all, unknown.Origins...)
			}
		}
		return all
	}
	i := slices.IndexFunc(t.to.Config.Blocks(), func(b config.Written) bool {
		return b.Title == ours.Title || b.Kind == "generate" && b.Text("path") == ours.Text("path")
	})
	if !ours.Attributes["contents"].IsKnown() && i >= 0 {
		if contentsText(ours) != contentsText(t.to.Config.Blocks()[i]) || !slices.Equal(origins(t.from), origins(t.to)) {
			t.differs(ours.Range, "%s writes its %s otherwise than this block, and what moves would use that for the %s.", t.dest.name, ours.Text("path"), needed)
		}
		return
	}
	source := t.configOf(t.from.Party)
	j := slices.IndexFunc(source.body.Blocks, func(b *hclsyntax.Block) bool { return encloses(b.Range(), ours.Range) })
	clashes := slices.ContainsFunc(t.root.nodes, func(n *node) bool {
		return n.at().Filename == path && (t.isAnchor(n) || t.to.root.byName[n.Name] != nil || n.kind == "provider" && n.block.Text("alias") == "" && t.to.usesProvider(n.block.Name()))
	})
	if ours.Range.Filename != source.path || j < 0 || clashes || source.body.Blocks[j].Body.Attributes["path"] == nil {
		t.refuse(ours.Range, "Generated code cannot go along", "What moves needs the %s that this block writes. Give %s the same first.", needed, t.dest.name)
		return
	}
	written := source.body.Blocks[j]
	edits := t.adopt(written)
	if i >= 0 || fsutil.Exists(filepath.Join(t.to.Dir, ours.Text("path"))) {
		stem := identifier(filepath.Base(t.Dir)) + "_"
		edits = append(edits, replace(written.LabelRanges[0], quote(stem+written.Labels[0])),
			replace(written.Body.Attributes["path"].Expr.Range(), quote(stem+filepath.Base(path))))
	}
	t.configOf(t.to.Party).addBlock(source.commented(written.Range(), edits...))
}

// carryRequirements gives the destination the required_providers and the locked versions of what moves.
func (t *transfer) carryRequirements() {
	sources, unseen := map[string]bool{}, t.merges()
	for b := range t.providers {
		sources[b.source()] = true
	}
	for n := range t.spelling {
		unseen = unseen || n.kind == "module" && n.child == nil
		for _, sc := range n.child.tree() {
			unseen = unseen || slices.ContainsFunc(sc.nodes, func(inner *node) bool { return inner.kind == "module" && inner.child == nil })
			for _, name := range sc.requiredNames() {
				sources[sc.providerSource(name)] = true
			}
		}
	}
	var entries []string
	for _, name := range t.root.requiredNames() {
		entry := t.root.requirement(name)
		if (!sources[t.root.providerSource(name)] && !unseen) || t.to.root.requirement(name) != nil {
			continue
		}
		if t.files[entry.Range.Filename].IsJSON() {
			t.refuse(entry.Range, "Cannot rewrite this", "%s needs this entry, but it is written in JSON. Add it there first.", t.dest.name)
		}
		entries = append(entries, strings.TrimSpace(t.commented(entry.Range, nil)))
	}
	t.require(entries)
	t.carryLocks(func(source string) bool { return sources[source] || unseen })
}

func (t *transfer) require(entries []string) {
	required, settings := t.to.root.module.Settings("required_providers"), []string{}
	hasVersion := func(b *module.Block) bool { return b.Attributes["required_version"] != nil }
	for _, block := range t.root.module.All("terraform") {
		if version := block.Text("required_version"); version != "" && !slices.ContainsFunc(t.to.root.module.All("terraform"), hasVersion) && len(settings) == 0 {
			settings = append(settings, "required_version = "+quote(version)+"\n")
		}
	}
	switch {
	case len(entries) == 0:
	case len(required) == 0:
		settings = append(settings, block("required_providers", entries...))
	case t.to.generated[required[0].Range.Filename] || t.to.files[required[0].Range.Filename].IsJSON():
		t.refuse(hcl.Range{}, "Cannot add a provider", "The required_providers of %s are generated or JSON, and lack this. Add it first:\n%s", t.dest.name, strings.Join(entries, "\n"))
	default:
		at := required[0].Range
		t.editor.edit(at.Filename, appendTo(t.editor.original(at.Filename), at, entries)...)
	}
	if len(settings) > 0 {
		t.editor.add(t.to.fileNamed("versions.tf"), block("terraform", settings...))
	}
}

func (t *transfer) carryLocks(isNeeded func(source string) bool) {
	ours, err := readHCL(filepath.Join(t.Dir, lockFileName))
	if err != nil {
		t.refuse(hcl.Range{}, "Cannot read the lock file", "%v", err)
	}
	if ours == nil {
		return
	}
	path := filepath.Join(t.to.Dir, lockFileName)
	content := t.editor.original(path)
	versions, theirs := LockedVersions(ours.source), LockedVersions(content)
	added := map[string]string{}
	for _, provider := range ours.blocks("provider") {
		name := strings.Join(provider.Labels, "")
		switch locked, has := theirs[name]; {
		case !isNeeded(withoutHost(name)) || locked == versions[name]:
		case !has:
			added[name] = ours.text(provider.Range()) + "\n"
		case isOlder(locked, versions[name]):
			t.differs(hcl.Range{}, "%s locks %s at %s, which may not read what %s wrote. Upgrade it there first.", t.dest.name, name, locked, versions[name])
		default:
			t.note("%s locks %s at %s, so what moves is upgraded from %s.", t.dest.name, name, locked, versions[name])
		}
	}
	for i, name := range slices.Sorted(maps.Keys(added)) {
		header := when(i == 0 && len(content) == 0, string(ours.source[:ours.body.Blocks[0].Range().Start.Byte]))
		t.editor.add(path, header+added[name])
	}
}

func isOlder(a, b string) bool {
	first, errA := version.NewVersion(a)
	second, errB := version.NewVersion(b)
	return errA != nil || errB != nil || first.LessThan(second)
}
