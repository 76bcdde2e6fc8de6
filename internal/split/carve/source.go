// Package carve works out the code of a split: the new stacks, and what is left of the source.
// It only reads files, and needs no state, provider or network.
package carve

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/workfile"
)

// Source is a root module and all that it calls: a monolith, or a stack.
type Source struct {
	Dir        string
	reader     *module.Reader
	root       *scope
	scopes     []*scope
	files      map[string]*module.File
	generated  map[string]bool
	terragrunt *terragruntFile
}

// scope is one called module. A folder that is called twice is two scopes.
type scope struct {
	key    addr.Scope
	module *module.Module
	// call is nil for the root.
	call   *node
	nodes  []*node
	byName map[string]*node
}

// node is one thing that a module declares.
type node struct {
	addr.Block
	// kind is the block's type, or "local".
	kind  string
	scope *scope
	block *module.Block
	// local is set for a local value, whose block is the locals block around it.
	local *hcl.Attribute
	// child is the module that a call leads to, if its code is at hand.
	child *scope
	// order is the node's place in the source.
	order int
}

// Load reads the root module in dir. generated holds the files that terragrunt.hcl adds, by name.
func Load(reader *module.Reader, dir string, generated map[string][]byte) (*Source, error) {
	root, diags := reader.ReadWith(dir, generated)
	if diags.HasErrors() {
		return nil, diags
	}
	paths := map[string]bool{}
	for name := range generated {
		paths[filepath.Join(dir, name)] = true
	}
	return newSource(reader, dir, module.StackCode{Module: root}, paths)
}

func newSource(reader *module.Reader, dir string, code module.StackCode, generated map[string]bool) (*Source, error) {
	tree, diags := reader.ReadTreeOver(code.Module, module.ReadInstalled(filepath.Join(dir, workfile.DataDir)), code.Overlay)
	if diags.HasErrors() {
		return nil, diags
	}
	s := &Source{Dir: dir, reader: reader, files: map[string]*module.File{}, generated: generated}
	s.root = s.addScope(tree, "", nil, new(int))
	var err error
	s.terragrunt, err = readTerragrunt(dir)
	return s, err
}

func (s *Source) addScope(tree *module.Tree, key addr.Scope, call *node, count *int) *scope {
	sc := &scope{key: key, module: tree.Modules[string(key)], call: call, byName: map[string]*node{}}
	if sc.module == nil {
		return nil
	}
	s.scopes = append(s.scopes, sc)
	for _, file := range sc.module.Files {
		s.files[file.Path] = file
	}
	add := func(kind, name string, block *module.Block, local *hcl.Attribute) *node {
		*count++
		n := &node{Block: addr.Block{Scope: key, Name: name}, kind: kind, scope: sc, block: block, local: local, order: *count}
		sc.nodes, sc.byName[name] = append(sc.nodes, n), n
		return n
	}
	for _, block := range sc.module.Blocks {
		switch block.Type {
		case "locals":
			for _, local := range inOrder(block.Attributes) {
				add("local", "local."+local.Name, block, local)
			}
		case "resource":
			add(block.Type, block.Name(), block, nil)
		case "variable":
			add(block.Type, "var."+block.Name(), block, nil)
		case "provider":
			add(block.Type, providerNodeName(block.Name(), block.Text("alias")), block, nil)
		case "data", "ephemeral", "output", "check":
			add(block.Type, block.Type+"."+block.Name(), block, nil)
		case "module":
			n := add(block.Type, "module."+block.Name(), block, nil)
			n.child = s.addScope(tree, key.Child(block.Name()), n, count)
		}
	}
	return sc
}

func inOrder(attributes hcl.Attributes) []*hcl.Attribute {
	return slices.SortedFunc(maps.Values(attributes), func(a, b *hcl.Attribute) int {
		return cmp.Or(cmp.Compare(a.Range.Filename, b.Range.Filename), cmp.Compare(a.Range.Start.Byte, b.Range.Start.Byte))
	})
}

func sortNodes(nodes []*node) []*node {
	slices.SortFunc(nodes, func(a, b *node) int { return cmp.Compare(a.order, b.order) })
	return slices.Compact(nodes)
}

func (s *Source) scope(key addr.Scope) *scope {
	for _, sc := range s.scopes {
		if sc.key == key {
			return sc
		}
	}
	return nil
}

func (s *Source) find(block addr.Block) *node {
	if sc := s.scope(block.Scope); sc != nil {
		return sc.byName[block.Name]
	}
	return nil
}

// text is the source of a range.
func (s *Source) text(at hcl.Range) string { return string(at.SliceBytes(s.files[at.Filename].Source)) }

// place spells a range for a message.
func (s *Source) place(at hcl.Range) string {
	return fmt.Sprintf("%s:%d", fsutil.Rel(s.Dir, at.Filename), at.Start.Line)
}

// tree lists sc and the modules below it.
func (sc *scope) tree() []*scope {
	if sc == nil {
		return nil
	}
	all := []*scope{sc}
	for _, n := range sc.nodes {
		all = append(all, n.child.tree()...)
	}
	return all
}

func (sc *scope) isRoot() bool { return sc.call == nil }

// isLocal reports whether the module is reached through local paths alone.
func (sc *scope) isLocal() bool {
	return sc.isRoot() || module.IsLocalSource(sc.call.block.Text("source")) && sc.call.scope.isLocal()
}

func (n *node) label() string { return n.Name[strings.LastIndexByte(n.Name, '.')+1:] }

func (n *node) at() hcl.Range {
	if n.local != nil {
		return n.local.Range
	}
	return n.block.Range
}

// header is the start of the node, so that a message does not print a whole block.
func (n *node) header() hcl.Range {
	if n.local != nil {
		return n.local.NameRange
	}
	return opening(n.block)
}

// opening is a block's first word. The rest may hold a secret.
func opening(block *module.Block) hcl.Range {
	at := block.Range
	at.End = hcl.Pos{Line: at.Start.Line, Column: at.Start.Column + len(block.Type), Byte: at.Start.Byte + len(block.Type)}
	return at
}

// isLinked reports whether a file is a link, and so probably part of other modules too.
func isLinked(path string) bool {
	_, err := os.Readlink(path)
	return err == nil
}

// argument is what the caller passes for a variable, or nil.
func (n *node) argument() *hcl.Attribute {
	if n.kind != "variable" || n.scope.isRoot() {
		return nil
	}
	return n.scope.call.block.Attributes[n.label()]
}

func (n *node) lifecycle(name string) *hcl.Attribute {
	for _, lifecycle := range n.block.Nested("lifecycle") {
		if attribute := lifecycle.Attributes[name]; attribute != nil {
			return attribute
		}
	}
	return nil
}

func (n *node) createsBeforeDestroy() bool {
	return slices.ContainsFunc(n.block.Nested("lifecycle"), func(b *module.Block) bool { return b.Flag("create_before_destroy") })
}

// repetition is the count, for_each or enabled argument, or nil.
func (n *node) repetition() *hcl.Attribute {
	return cmp.Or(n.block.Attributes["count"], n.block.Attributes["for_each"], n.lifecycle("enabled"))
}

// isTakeable reports whether a take list may name the node.
func (n *node) isTakeable() bool {
	switch n.kind {
	case "resource", "module", "data", "check":
		return true
	}
	return n.kind == "output" && n.scope.isRoot()
}

// unreadable says why the node's text cannot be moved or edited, or is empty.
func (s *Source) unreadable(n *node) string {
	if s.files[n.at().Filename].IsJSON() {
		return "it is written in JSON"
	}
	if s.files[n.at().Filename].IsOverride() {
		return "it is set in an override file"
	}
	for _, file := range n.scope.module.Files {
		if n.local == nil && file.IsOverride() && slices.ContainsFunc(file.Blocks, func(b *module.Block) bool {
			return b.Type == n.kind && b.Name() == n.block.Name()
		}) {
			return filepath.Base(file.Path) + " overrides it"
		}
	}
	return ""
}
