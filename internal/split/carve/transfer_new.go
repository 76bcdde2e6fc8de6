package carve

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/module"
)

// NewDestination works out an empty stack in To's folder that is set up like From: its includes, backend and settings.
func (request Transfer) NewDestination(reader *module.Reader) (*Transferred, error) {
	from, err := loadParty(reader, request.From)
	if err != nil {
		return nil, err
	}
	to, err := loadParty(reader, request.To)
	if err != nil {
		return nil, err
	}
	t := newTransfer(request, from, to, nil)
	ours, theirs := t.configOf(request.From), t.configOf(request.To)
	var includes, settings []string
	for _, block := range ours.body.Blocks {
		switch text := ours.text(block.Range()); block.Type {
		case "locals", "dependency", "dependencies":
		case "include":
			includes = append(includes, ours.commented(block.Range(), t.adopt(block)...))
		case "terraform":
			settings = append(settings, t.terraformSettings(ours, block))
		case "generate":
			// One that declares anything goes along only if what moves needs it.
			if strings.Contains(text, "terraform {") && !strings.Contains(text, `resource "`) && !strings.Contains(text, `module "`) {
				settings = append(settings, ours.commented(block.Range(), t.adopt(block)...))
			}
		default:
			settings = append(settings, ours.commented(block.Range(), t.adopt(block)...))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(ours.body.Attributes)) {
		if attribute := ours.body.Attributes[name]; name != "inputs" {
			settings = append(settings, ours.commented(attribute.Range(), t.adopt(attribute.Expr)...))
		}
	}
	theirs.blocks = append(theirs.blocks, slices.DeleteFunc(settings, func(text string) bool { return text == "" })...)
	if len(includes) > 0 {
		t.editor.add(theirs.path, strings.Join(includes, "\n"))
	} else {
		theirs.create()
	}
	theirs.flush()
	for _, block := range slices.Concat(t.root.module.Settings("backend"), t.root.module.Settings("cloud"), t.root.module.Settings("encryption")) {
		if file := t.files[block.Range.Filename]; file.IsJSON() {
			t.refuse(block.Range, "Cannot rewrite this", "A new stack needs this block too, but it is written in JSON. Create the stack first.")
		} else if !t.generated[file.Path] {
			t.editor.add(filepath.Join(to.Dir, "state.tf"), "terraform {\n"+t.commented(block.Range, t.respellPaths(block.Range))+"}\n")
		}
	}
	t.done.Changes, t.done.Notes = t.editor.changes(), t.result.Notes
	return t.done, t.err()
}

// terraformSettings is the terraform block without the source, and without hooks, which would then run twice.
func (t *transfer) terraformSettings(ours *configEditor, settings *hclsyntax.Block) string {
	var lines []string
	for _, attribute := range inOrder(attributesOf(settings)) {
		if attribute.Name != "source" {
			lines = append(lines, strings.TrimSpace(ours.commented(attribute.Range, t.adopt(attribute.Expr)...)))
		}
	}
	for _, nested := range settings.Body.Blocks {
		if nested.Type == "extra_arguments" {
			lines = append(lines, ours.commented(nested.Range(), t.adopt(nested)...))
		}
	}
	return when(len(lines) > 0, block("terraform", lines...))
}

// sourceRoot is the folder of which a stack with a local terraform.source runs in a copy.
func sourceRoot(p Party) (root, subdir string) {
	if p.Config.Terraform.Source == "" {
		return "", ""
	}
	return config.SplitSource(p.Config.Terraform.Source, p.Config.Dir)
}
