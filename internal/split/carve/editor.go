package carve

import (
	"bytes"
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/yuba/yuba/internal/fsutil"
)

// The files that take the variables and outputs which a split adds to existing modules.
const (
	inputsFileName  = "split_inputs.tf"
	outputsFileName = "split_outputs.tf"
)

// editor collects the changes to files that exist.
type editor struct {
	source    *Source
	originals map[string][]byte
	edits     map[string][]edit
	appended  map[string][]string
	arguments map[*node][]string
}

func newEditor(s *Source) *editor {
	return &editor{s, map[string][]byte{}, map[string][]edit{}, map[string][]string{}, map[*node][]string{}}
}

// original is a file's text as it was parsed. It is empty for a new file.
func (e *editor) original(path string) []byte {
	if _, known := e.originals[path]; !known {
		if file := e.source.files[path]; file != nil {
			e.originals[path] = file.Source
		} else {
			text, _ := os.ReadFile(path)
			e.originals[path] = fsutil.TrimBOM(text)
		}
	}
	return e.originals[path]
}

func (e *editor) edit(path string, edits ...edit) {
	if len(edits) > 0 {
		e.original(path)
		e.edits[path] = append(e.edits[path], edits...)
	}
}

func (e *editor) remove(at hcl.Range) { e.edit(at.Filename, remove(e.original(at.Filename), at)) }

// add puts a block at the end of a file, once.
func (e *editor) add(path, text string) {
	if e.original(path); !slices.Contains(e.appended[path], text) {
		e.appended[path] = append(e.appended[path], text)
	}
}

// passDown hands a value to the module at sc as a variable, through each module below top.
// It returns the call in top, and leaves that call's argument to the caller.
func (e *editor) passDown(top, sc *scope, export *Export) *node {
	for ; ; sc = sc.call.scope {
		e.add(filepath.Join(sc.module.Dir, inputsFileName), block("variable "+quote(export.Name), export.description()))
		if sc.call.scope == top {
			return sc.call
		}
		e.pass(sc.call, export.Name+" = var."+export.Name)
	}
}

func (e *editor) pass(call *node, argument string) {
	if !slices.Contains(e.arguments[call], argument) {
		e.arguments[call] = append(e.arguments[call], argument)
	}
}

// passUp hands a value from sc to the root through outputs, and returns how the root spells it.
func passUp(sc *scope, name, value string, add func(dir, text string)) string {
	for ; !sc.isRoot(); sc = sc.call.scope {
		add(sc.module.Dir, block("output "+quote(name), "description = "+quote(outputMarker), "value = "+value))
		value = sc.call.Name + "." + name
	}
	return value
}

func (e *editor) changes() Changes {
	for call, arguments := range e.arguments {
		e.edit(call.at().Filename, appendTo(e.original(call.at().Filename), call.at(), arguments)...)
	}
	changes := Changes{}
	for path, original := range e.originals {
		if len(e.edits[path])+len(e.appended[path]) == 0 {
			continue
		}
		newline := "\n"
		if bytes.Contains(original, []byte("\r\n")) {
			newline = "\r\n"
		}
		text := splice(original, 0, len(original), e.edits[path]) + "\n\n" + strings.Join(e.appended[path], "\n")
		if strings.TrimSpace(text) == "" && !e.holdsItsFolder(path) {
			changes[fsutil.Real(path)] = nil
		} else if filepath.Base(path) == terragruntFileName {
			changes[fsutil.Real(path)] = &File{Content: tidy(cmp.Or(strings.TrimSpace(text), plainStackNote), newline)}
		} else {
			changes[fsutil.Real(path)] = &File{Content: tidy(cmp.Or(strings.TrimSpace(text), emptiedNote), newline)}
		}
	}
	return changes
}

// holdsItsFolder reports whether a file must stay even if it is empty, for its folder to be a module or stack.
func (e *editor) holdsItsFolder(path string) bool {
	return filepath.Base(path) == terragruntFileName || slices.ContainsFunc(e.source.scopes, func(sc *scope) bool {
		main := filepath.Join(sc.module.Dir, "main.tf")
		return path == main || e.source.files[main] == nil && len(sc.module.Files) > 0 && sc.module.Files[0].Path == path
	})
}

const emptiedNote = "# All that was here has moved to other stacks."
