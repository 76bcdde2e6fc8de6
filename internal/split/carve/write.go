package carve

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/workfile"
)

const lockFileName = ".terraform.lock.hcl"

// write adds the stack's files to the result.
func (st *stack) write() *Stack {
	summary := &Stack{Name: st.name, Dir: st.dir, Moves: map[addr.Block]addr.Block{}, Needs: slices.Sorted(maps.Keys(st.needs[st.dir]))}
	files := map[string][]string{}
	var locals, picked []string
	for _, n := range sortNodes(slices.Collect(maps.Keys(st.code))) {
		code, file := st.code[n], "main.tf"
		switch {
		case strings.HasPrefix(st.spelling[n], "local."):
			locals = append(locals, strings.TrimSpace(code))
			continue
		case n.kind == "variable":
			file = "variables.tf"
		case n.kind == "provider":
			name := strings.TrimPrefix(n.Name, "provider.")
			summary.Providers = append(summary.Providers, Provider{n.Block, n.scope.providerSource(n.block.Name()), n.block.Text("alias")})
			if file = "providers.tf"; st.shared.providers[name] == string(tidy(code, "\n")) {
				picked = append(picked, attributeOf(sharedProviders, name))
				continue
			}
		case n.kind == "output":
			file = "outputs.tf"
			fallthrough
		default:
			summary.Moves[n.Block] = addr.Block{Name: st.spelling[n]}
		}
		files[file] = append(files[file], code)
	}
	for _, n := range st.taken {
		summary.Taken = append(summary.Taken, n.Block)
	}
	for _, export := range st.imports {
		files["variables.tf"] = append(files["variables.tf"], export.declaration())
	}
	files["main.tf"] = slices.Concat(st.writeConverters(files), []string{when(len(locals) > 0, block("locals", locals...))}, files["main.tf"])
	files["outputs.tf"] = append(files["outputs.tf"], st.outputs...)
	files["versions.tf"] = []string{st.versions()}
	files[terragruntFileName] = st.terragruntConfig(picked, st.writeLinks())
	for name, blocks := range files {
		if text := strings.Join(blocks, "\n"); strings.TrimSpace(text) != "" {
			st.addFile(name, &File{Content: tidy(text, "\n")})
		}
	}
	st.writeLockFile()
	st.writeGitignore(len(picked) > 0)
	return summary
}

// writeGitignore keeps out of git what running the stack leaves in its folder.
func (st *stack) writeGitignore(picksProviders bool) {
	names := []string{workfile.DataDir, workfile.CacheDir, when(picksProviders, sharedProvidersFileName)}
	if !st.isStack() {
		names = append(names, backendFileName, when(st.Encryption() != "", encryptionFileName))
	}
	for path := range st.generated {
		names = append(names, filepath.Base(path))
	}
	slices.Sort(names)
	if names = slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "" }); !fsutil.Exists(filepath.Join(st.dir, ".gitignore")) {
		st.addFile(".gitignore", &File{Content: []byte("/" + strings.Join(names, "\n/") + "\n")})
	}
}

func (st *stack) addFile(name string, file *File) {
	path := filepath.Join(st.dir, name)
	if _, err := os.Lstat(path); err == nil || st.result.Added[path] != nil || st.generated[filepath.Join(st.Dir, name)] {
		st.refuse(hcl.Range{}, "A file is in the way", "Stack %q needs %s, which exists or is generated. Rename that.", st.name, fsutil.Rel(st.Dir, path))
	}
	st.result.Added[path] = file
}

func (st *stack) writeConverters(files map[string][]string) (calls []string) {
	for _, c := range st.converters {
		dir := unique(func(dir string) bool { return fsutil.Exists(filepath.Join(st.Dir, dir)) }, c.name)
		files[filepath.Join(dir, "main.tf")] = c.blocks
		calls = append(calls, "# Applies the types, defaults and checks that "+c.wrapper.call.String()+" gave these values.\n"+
			block("module "+quote(c.name), append([]string{"source = " + quote("./"+dir) + "\n"}, c.arguments...)...))
	}
	return calls
}

// writeLinks returns the dotfiles that the links lead to.
func (st *stack) writeLinks() (hidden []string) {
	// Commands such as `output` take no -var-file from root.hcl, yet a backend or key may need a value.
	for _, name := range module.AutoVarFiles(st.Dir) {
		if st.isStack() || len(st.earlyVariablesIn(name)) > 0 {
			st.link(filepath.Join(st.Dir, name), false)
			st.note("The stacks link to %s, so every checkout needs that file, if only an empty one.", name)
		}
	}
	for _, location := range st.outermostLinks() {
		target := st.links[location]
		st.addFile(location, &File{Link: fsutil.Rel(filepath.Dir(filepath.Join(st.dir, location)), target)})
		st.result.Needed = append(st.result.Needed, target)
		if location != aboveLink {
			hidden = append(hidden, st.hiddenFiles(location, target)...)
		}
	}
	return hidden
}

func (st *stack) versions() string {
	var settings, entries []string
	for _, terraform := range st.root.module.All("terraform") {
		if version := terraform.Text("required_version"); version != "" && !st.isAmbient(terraform) {
			settings = append(settings, version)
		}
	}
	for _, name := range st.root.requiredNames() {
		if _, has := st.required[name]; !has && st.sources[st.root.providerSource(name)] {
			st.required[name] = binding{scope: st.root, name: name}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(st.required)) {
		if entry := st.requirementText(st.required[name]); entry != "" {
			entries = append(entries, entry)
		}
	}
	if len(settings)+len(entries) == 0 {
		return ""
	}
	return block("terraform", when(len(settings) > 0, "required_version = "+quote(strings.Join(settings, ", "))+"\n"),
		when(len(entries) > 0, block("required_providers", entries...)))
}

// requirementText is the entry for a provider: that of the module which configures it, or else of a wrapper.
func (st *stack) requirementText(b binding) string {
	for _, sc := range slices.Concat([]*scope{b.scope}, st.scopes) {
		attribute := sc.requirement(b.name)
		if attribute == nil || !st.opened[sc] || sc.providerSource(b.name) != b.source() {
			continue
		}
		if st.generated[attribute.Range.Filename] {
			return ""
		}
		pairs, diags := hcl.ExprMap(attribute.Expr)
		if version, ok := constantText(attribute.Expr); ok || diags.HasErrors() {
			return b.name + " = " + quote(version)
		}
		var fields []string
		for _, pair := range pairs {
			name, _ := constantText(pair.Key)
			if value, ok := constantText(pair.Value); ok {
				fields = append(fields, name+" = "+quote(value))
			}
		}
		if st.files[attribute.Range.Filename].IsJSON() {
			return strings.TrimSpace(block(b.name+" =", fields...))
		}
		return strings.TrimSpace(st.commented(attribute.Range, []edit{replace(attribute.Range, strings.TrimSpace(block(b.name+" =", fields...)))}))
	}
	return ""
}

// LockedVersions gives the version of each provider in a lock file.
func LockedVersions(content []byte) map[string]string {
	versions := map[string]string{}
	file, _ := hclsyntax.ParseConfig(content, lockFileName, hcl.InitialPos) // Tofu reports a damaged one.
	for _, provider := range file.Body.(*hclsyntax.Body).Blocks {
		if version := provider.Body.Attributes["version"]; version != nil {
			versions[strings.Join(provider.Labels, "")], _ = constantText(version.Expr)
		}
	}
	return versions
}

// writeLockFile keeps the source's locked versions, of the providers that the stack uses.
func (st *stack) writeLockFile() {
	lock, err := readHCL(filepath.Join(st.Dir, lockFileName))
	if err != nil {
		st.refuse(hcl.Range{}, "Cannot read the lock file", "%v", err)
	}
	keepAll := false
	for _, n := range st.taken {
		keepAll = keepAll || n.kind == "module" && n.child == nil
		for _, sc := range n.child.tree() {
			keepAll = keepAll || slices.ContainsFunc(sc.nodes, func(inner *node) bool { return inner.kind == "module" && inner.child == nil })
			for _, name := range sc.requiredNames() {
				st.sources[sc.providerSource(name)] = true
			}
		}
	}
	for _, n := range st.root.nodes {
		if n.kind == "provider" && st.isAmbient(n.block) {
			st.sources[st.root.providerSource(n.block.Name())] = true
		}
	}
	var kept []string
	for _, provider := range lock.blocks("provider") {
		if keepAll || st.sources[withoutHost(strings.Join(provider.Labels, ""))] {
			kept = append(kept, lock.text(provider.Range())+"\n")
		}
	}
	if len(kept) > 0 {
		header := lock.source[:lock.body.Blocks[0].Range().Start.Byte]
		st.addFile(lockFileName, &File{Content: []byte(string(header) + strings.Join(kept, "\n"))})
	}
}

func (st *stack) terragruntConfig(providers, hidden []string) []string {
	var blocks []string
	if !st.isStack() {
		blocks = append(blocks, block(`include "root"`, `path = find_in_parent_folders("`+rootFileName+`")`, when(len(providers) > 0, "expose = true"),
			when(len(hidden) > 0, "# A shallow merge would drop include_in_copy.\nmerge_strategy = \"deep\"")))
	}
	blocks = append(append(blocks, st.config.settings...), st.terraformBlock(hidden))
	if len(providers) == 1 {
		blocks = append(blocks, generate("providers", sharedProvidersFileName, providers[0]))
	} else if len(providers) > 1 {
		blocks = append(blocks, generate("providers", sharedProvidersFileName, call("join", `"\n"`, list(providers))))
	}
	w := st.config.wiring
	st.connect(w, st.side)
	return slices.Concat(blocks, w.blocks, []string{w.dependenciesBlock(), w.inputsAttribute()})
}

func (st *stack) terraformBlock(hidden []string) string {
	var lines []string
	inherited := st.config.terraform
	if inherited != nil && isOnly(inherited.Body, "include_in_copy") {
		inherited = nil
	}
	if len(hidden) > 0 && (inherited == nil || inherited.Body.Attributes["include_in_copy"] == nil) {
		lines = append(lines, "# Terragrunt leaves dotfiles out of the copy that it runs in.\ninclude_in_copy = "+quoteAll(hidden))
	}
	isAboveHook := func(b *hclsyntax.Block) bool { return slices.Equal(b.Labels, []string{aboveHookName}) }
	if st.links[aboveLink] != "" && (inherited == nil || !slices.ContainsFunc(inherited.Body.Blocks, isAboveHook)) {
		lines = append(lines, aboveHook)
	}
	if inherited == nil {
		return when(len(lines) > 0, block("terraform", lines...))
	}
	return st.terragrunt.commented(inherited.Range(), appendTo(st.terragrunt.source, inherited.Range(), lines)...)
}

func isOnly(body *hclsyntax.Body, name string) bool {
	return len(body.Blocks) == 0 && len(body.Attributes) == 1 && body.Attributes[name] != nil
}
