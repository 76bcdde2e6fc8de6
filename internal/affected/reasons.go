package affected

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/tofu"
	"github.com/yuba/yuba/internal/workfile"
)

// Reason is a changed file, and how it reaches a stack.
type Reason struct {
	File   string     `json:"file"`
	Change git.Status `json:"change"`
	// Chain leads from the file to the stack. It is empty for a file that counts by lying in the stack's folder.
	Chain []string `json:"chain"`
	// Guess says that a path could not be worked out, and that the file lies under the known part.
	Guess bool `json:"guess,omitempty"`
}

// reasons gives the surest reason for each changed file that counts for the stack.
func (t *tree) reasons(f *footprint, changes *changeSet) []Reason {
	found := map[string]Reason{}
	consider := func(h hit, read module.Read) {
		guess := read.Extent == module.Guess
		if earlier, seen := found[h.path]; seen && (guess || !earlier.Guess) || t.isCopy(h.path) || f.generated(h.path, changes.byPath[h.path].Status) {
			return
		}
		found[h.path] = Reason{t.spell(h.path), changes.byPath[h.path].Status, t.chain(h, read), guess}
	}
	for _, read := range t.withOrigins(slices.Concat(f.reads, t.unitReads(f.stack.Dir, changes))) {
		for _, h := range changes.hits(read) {
			consider(h, read)
		}
	}
	for _, h := range changes.hits(module.Read{Path: f.stack.Dir, Extent: ownFiles}) {
		if t.owner(h.path) == f.stack.Dir {
			consider(h, module.Read{})
		}
	}
	if changes.moved[f.stack.Dir] {
		consider(hit{path: filepath.Join(t.links.top, moves.FileName)}, module.Read{})
	}
	return slices.SortedFunc(maps.Values(found), func(a, b Reason) int { return cmp.Compare(a.File, b.File) })
}

func (t *tree) chain(h hit, read module.Read) []string {
	chain := []string{}
	if h.link != "" {
		chain = append(chain, "link "+t.spell(h.link))
	}
	if read.Extent == module.Guess {
		chain = append(chain, fmt.Sprintf("a path that cannot be worked out beyond %s/%s", t.spell(read.Path), read.Pattern))
	}
	for step := read.Via; step != nil; step = step.Next {
		text := step.What
		if step.At.Filename != "" {
			text += fmt.Sprintf(" at %s:%d", t.spell(step.At.Filename), step.At.Start.Line)
		}
		chain = append(chain, text)
	}
	return chain
}

func isMarkdown(path string) bool {
	return slices.Contains([]string{".md", ".markdown"}, strings.ToLower(filepath.Ext(path)))
}

func isState(path string) bool {
	name := filepath.Base(path)
	return strings.HasSuffix(name, ".tfstate") || strings.Contains(name, ".tfstate.")
}

// isLeftover knows the uncommitted files that a run leaves by their usual names.
func isLeftover(path string, status git.Status) bool {
	name := filepath.Base(path)
	return status == git.Untracked && (name == "tfplan" || strings.HasSuffix(name, ".tfplan") || name == "crash.log")
}

// generated reports whether yuba or tofu writes the file, so that its changes follow from others.
func (f *footprint) generated(path string, status git.Status) bool {
	dir := f.stack.Dir
	if !fsutil.Within(dir, path) {
		return false
	}
	if downloads := f.stack.DownloadDir; downloads != "" && downloads != dir && fsutil.Within(dir, downloads) && fsutil.Within(downloads, path) {
		return true
	}
	if path == filepath.Join(dir, tofu.LockFile) {
		ranHere := func(name string) bool { return fsutil.IsDir(filepath.Join(dir, name)) }
		return status == git.Untracked && slices.ContainsFunc(workfile.ToolDirs, ranHere)
	}
	content := readSmall(path)
	firstLine, _, _ := bytes.Cut(content, []byte("\n"))
	signed := bytes.HasSuffix(bytes.TrimSpace(firstLine), []byte(config.Signature))
	if signed && status == git.Untracked {
		return true
	}
	for _, file := range f.stack.Generate {
		if fsutil.Abs(dir, file.Path) == path && !file.Disable {
			return file.IfExists == "overwrite" || string(content) == file.Contents && status == git.Untracked ||
				file.IfExists == "overwrite_terragrunt" && signed
		}
	}
	return slices.ContainsFunc(f.stack.Blocks(), func(block config.Written) bool {
		_, conditional := block.Attributes["disable"]
		return block.Kind == "generate" && !conditional && block.Text("if_exists") == "overwrite" && fsutil.Abs(dir, block.Text("path")) == path
	})
}

// readSmall reads a file that is small enough to have been generated.
func readSmall(path string) []byte {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > config.MaxFileSize {
		return nil
	}
	content, _ := os.ReadFile(path)
	return content
}
