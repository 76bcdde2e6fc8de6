package carve

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
)

const (
	rootFileName = "root.hcl"
	rootHeader   = "# What the stacks share. `yuba split` wrote this file, and later splits use it as they find it."
	// localStatesDir is hidden so that Terragrunt, which copies a stack's folder, never runs on a copy of a state.
	localStatesDir = ".states"

	sharedProviders         = "include.root.locals.providers"
	sharedProvidersFileName = "shared_providers.tf"
	backendFileName         = "backend.tf"
	encryptionFileName      = "encryption.tf"
	localStateArguments     = "local_state"
	stateCommandArguments   = "local_state_commands"
	varFileArguments        = "var_files"

	// stackPath stands for the stack in text that is quoted later.
	stackPath = "@STACK_PATH@"
	stackName = "@STACK_NAME@"
)

// rootFile is the root.hcl that the new stacks include.
type rootFile struct {
	// content is nil when the file exists.
	content []byte
	// providers holds the text of each provider block that the file offers, by NAME or NAME.ALIAS.
	providers map[string]string
}

func (c *builder) planRootFile() *rootFile {
	root := &rootFile{providers: map[string]string{}}
	existing, err := readHCL(filepath.Join(c.ProjectDir(), rootFileName))
	isOurs := existing != nil && bytes.HasPrefix(existing.source, []byte(rootHeader))
	if isOurs && bytes.Contains(existing.source, []byte("/"+localStatesDir+"/")) {
		c.result.LocalStates = filepath.Join(c.ProjectDir(), localStatesDir)
	}
	switch {
	case c.isStack() && c.root.module.Backend() != nil && !c.isAmbient(c.root.module.Backend()):
		c.refuse(opening(c.root.module.Backend()), "Cannot carry this backend", "The new stacks would have none. Let the included file generate it.")
	case c.isStack() && slices.ContainsFunc(c.root.module.Settings("encryption"), func(b *module.Block) bool { return !c.isAmbient(b) }):
		c.refuse(opening(c.root.module.Settings("encryption")[0]), "Cannot carry this encryption", "The new stacks would have none. Let the included file generate it.")
	case isOurs && (!c.isStack() || c.terragrunt.providersBlock() != nil):
		root.readProviders(existing)
	case c.isStack():
	case existing != nil || err != nil:
		c.refuse(hcl.Range{}, "root.hcl is in the way", "A split writes its own %s here. Rename the one that exists.", rootFileName)
	default:
		root.content = tidy(strings.Join([]string{rootHeader + "\n", c.backend(), c.encryption(), c.varFiles(), c.offerProviders(root)}, "\n"), "\n")
	}
	return root
}

func (r *rootFile) readProviders(file *terragruntFile) {
	for _, locals := range file.blocks("locals") {
		if attribute := locals.Body.Attributes["providers"]; attribute != nil {
			pairs, _ := hcl.ExprMap(attribute.Expr)
			for _, pair := range pairs {
				name, _ := constantText(pair.Key)
				r.providers[name], _ = constantText(pair.Value)
			}
		}
	}
}

// offerProviders lists the root's provider blocks. One that reads a resource differs from stack to stack, and is left out.
func (c *builder) offerProviders(root *rootFile) string {
	var entries []string
	for _, n := range c.root.nodes {
		if n.kind == "provider" && c.unreadable(n) == "" && !slices.ContainsFunc(c.refs(n), func(r ref) bool { return c.isAnchor(r.target) || r.target.kind == "output" }) {
			name := strings.TrimPrefix(n.Name, "provider.")
			root.providers[name] = string(tidy(c.commented(n.at(), nil), "\n"))
			entries = append(entries, key(name)+" = "+heredoc(root.providers[name], "    "))
		}
	}
	return when(len(entries) > 0, "# Each stack's terragrunt.hcl picks the providers that it needs.\n"+block("locals", block("providers =", entries...)))
}

func generate(name, path, contents string) string {
	return block("generate "+quote(name), "path = "+quote(path), `if_exists = "overwrite_terragrunt"`, "contents = "+contents)
}

func (c *builder) encryption() string {
	var blocks []string
	for _, encryption := range c.root.module.Settings("encryption") {
		if file := c.files[encryption.Range.Filename]; file.IsJSON() || file.IsOverride() {
			c.refuse(opening(encryption), "Cannot carry this encryption", "Write it as one block in a .tf file that is no override.")
		}
		blocks = append(blocks, c.commented(encryption.Range, nil))
	}
	return when(len(blocks) > 0, generate("encryption", encryptionFileName, heredoc(string(tidy(block("terraform", blocks...), "\n")), "  ")))
}

func fromDir(function, path string) string {
	if filepath.IsAbs(path) {
		return quote(path)
	}
	return `"${` + function + `()}/` + escape(filepath.Clean(path)) + `"`
}

func varFileBlock(function string, names []string) string {
	var paths []string
	for _, name := range names {
		paths = append(paths, fromDir(function, name))
	}
	return when(len(paths) > 0, block("extra_arguments "+quote(varFileArguments), "commands = get_terraform_commands_that_need_vars()", "required_var_files = "+list(paths)))
}

// autoVarFileBlock finds at run time what tofu would load by itself. Some of those files are ignored by git.
const autoVarFileBlock = `# The var files that tofu loads by itself in this folder, in its order.
extra_arguments "auto_var_files" {
commands = get_terraform_commands_that_need_vars()
optional_var_files = [
for name in concat(["terraform.tfvars", "terraform.tfvars.json"], sort(fileset(get_parent_terragrunt_dir(), "*.auto.tfvars{,.json}"))) :
"${get_parent_terragrunt_dir()}/${name}"
]
}
`

func (c *builder) varFiles() string {
	return block("terraform", autoVarFileBlock, varFileBlock("get_parent_terragrunt_dir", c.plan.VarFiles))
}

// earlyVariablesIn lists the references by which init reads what a var file sets: for the backend,
// the encryption, a module's source or a provider's for_each.
func (c *builder) earlyVariablesIn(file string) []ref {
	var reached []ref
	for _, settings := range slices.Concat(c.root.module.Settings("backend"), c.root.module.Settings("encryption")) {
		for _, attribute := range settings.AllAttributes() {
			reached = append(reached, c.refsIn(c.root, attribute.Expr)...)
		}
	}
	early := map[string][]string{"module": {"source", "version"}, "provider": {"for_each"}}
	for _, sc := range c.scopes {
		for _, n := range sc.nodes {
			for _, name := range early[n.kind] {
				if attribute := n.block.Attributes[name]; attribute != nil {
					reached = append(reached, c.refsIn(sc, attribute.Expr)...)
				}
			}
		}
	}
	seen := map[*node]bool{}
	for i := 0; i < len(reached); i++ {
		if n := reached[i].target; (n.local != nil || n.argument() != nil) && !seen[n] {
			seen[n], reached = true, append(reached, c.refs(n)...)
		}
	}
	text, _ := os.ReadFile(fsutil.Abs(c.Dir, file))
	names := config.VarNames(fsutil.TrimBOM(text), file)
	return slices.DeleteFunc(reached, func(r ref) bool {
		return r.target.kind != "variable" || !r.target.scope.isRoot() || !slices.Contains(names, r.target.label())
	})
}

// checkEarlyVariables refuses what init needs from var_files. A stack's init, state and output
// commands get no such file, so they would use the variable's default, and with it another state.
func (c *builder) checkEarlyVariables() {
	for _, file := range c.plan.VarFiles {
		for _, r := range c.earlyVariablesIn(file) {
			c.refuse(r.at(), "A var file decides what init does", "%s is set in %s, which a stack's init does not read. "+
				"Move that value into terraform.tfvars, or into the environment as TF_VAR_%s.", r.target, file, r.target.label())
		}
	}
}

// LocalState is the file that holds a monolith's state. It is "" for another backend, and for a stack.
func (s *Source) LocalState() string {
	if s.isStack() {
		return ""
	}
	backend := s.root.module.Backend()
	if backend == nil {
		return filepath.Join(s.Dir, "terraform.tfstate")
	}
	return when(backend.Name() == "local", fsutil.Abs(s.Dir, cmp.Or(backend.Text("path"), "terraform.tfstate")))
}

// monolithSettings lets Terragrunt, which runs in a copy of the folder, run what is left. It notes what that copy breaks.
func (c *builder) monolithSettings() string {
	lines := []string{"exclude_from_copy = " + quoteAll([]string{"stacks", "*.tfstate*"})}
	hidden, obstacles := c.inspectRest()
	if len(hidden) > 0 {
		lines = append(lines, "include_in_copy = "+quoteAll(hidden))
	}
	if len(obstacles) > 0 {
		c.note("What is left here is now a stack too. Run it with yuba, and all stacks with --all. Terragrunt 1.0 runs in a copy of this folder:\n  %s", strings.Join(obstacles, "\n  "))
	} else {
		c.note("What is left here is now a stack too. Run it with yuba or Terragrunt, and all stacks with --all.")
	}
	if path := c.LocalState(); path != "" {
		file := strings.Trim(fromDir("get_terragrunt_dir", fsutil.Rel(c.Dir, path)), `"`)
		lines = append(lines, "\n# Terragrunt runs in a copy of this folder, and the state must stay here.\n"+block("extra_arguments "+quote(localStateArguments),
			`commands = ["apply", "console", "destroy", "import", "output", "plan", "refresh", "taint", "untaint"]`,
			`arguments = ["-state=`+file+`"]`),
			"# `show`, `state pull` and `state push` take no -state. Run those with yuba or tofu.\n"+block("extra_arguments "+quote(stateCommandArguments),
				`commands = ["state"]`,
				"env_vars = {\n"+`for name in ["list", "mv", "rm", "show"] : "TF_CLI_ARGS_state_${name}" => "-state=\"`+file+`\""`+"\n}"))
	}
	return block("terraform", append(lines, varFileBlock("get_terragrunt_dir", c.plan.VarFiles))...)
}

// inspectRest lists the dotfiles that what is left reads, and what cannot work in a copy of its folder.
func (c *builder) inspectRest() (hidden, obstacles []string) {
	// The links that a stack would need tell what is read. Its notes and refusals do not apply.
	scratch := *c
	scratch.result, scratch.refusals, scratch.paths.modulesOutside = &Result{}, refusals{}, false
	st := newStack(&scratch, "rest")
	var nodes []*node
	for _, n := range c.openNodes() {
		if !c.live[n] {
			continue
		}
		nodes = append(nodes, n)
		if !c.isWrapper(n) {
			for _, sc := range n.child.tree() {
				nodes = append(nodes, sc.nodes...)
			}
		}
	}
	for _, n := range nodes {
		if n.child != nil && n.child.isLocal() {
			st.link(n.child.module.Dir, true)
		}
		for _, u := range c.uses(n) {
			visit(u.Expr, func(expr hclsyntax.Expression) {
				if call, ok := expr.(*hclsyntax.FunctionCallExpr); ok && c.folderNamed(u.scope, call) == c.Dir {
					obstacles = append(obstacles, fmt.Sprintf("%s would have that copy's name in it", n))
				}
			})
			if _, writes := c.writtenPath(n, u); writes {
				obstacles = append(obstacles, fmt.Sprintf("%s would write into that copy", n))
			} else if n.kind != "module" || u.Name != "source" {
				st.linkReads(n, u)
			}
		}
	}
	hidden = slices.DeleteFunc(module.AutoVarFiles(c.Dir), func(name string) bool { return name[0] != '.' })
	for _, location := range st.outermostLinks() {
		if target := st.links[location]; fsutil.Within(outsideDir, location) && !fsutil.Within(c.Dir, target) {
			obstacles = append(obstacles, fsutil.Rel(c.Dir, target)+" would be missing")
		} else {
			hidden = append(hidden, c.hiddenFiles(location, target)...)
		}
	}
	return hidden, obstacles
}
