package engine

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/redact"
	"github.com/yuba/yuba/internal/sensitive"
	"github.com/yuba/yuba/internal/tofu"
	"github.com/yuba/yuba/internal/workfile"
)

// findSecrets works out what tofu is to mark. It comes before the inputs join the environment, and
// before secrets leave the arguments.
func (s *Session) findSecrets() {
	s.inputs.secret, s.inputs.written = map[string]cty.Value{}, nil
	lookUp := s.variables().Lookup(s.root())
	markWhole := func(name string) {
		s.inputs.secret[name] = cty.DynamicVal.Mark(config.Sensitive)
		if value, isSet := lookUp(name); isSet {
			s.inputs.secret[name] = value.Mark(config.Sensitive)
		}
	}
	for _, name := range s.req.SecretVariables {
		markWhole(name)
	}
	if len(s.Config.SecretInputs)+len(s.Config.Secrets) == 0 {
		return
	}
	// Only inputs keep their marks, so the other ways into a variable go by value.
	own := &redact.Set{}
	if len(s.Config.Terraform.ExtraArguments)+len(s.dir.Generated) > 0 {
		for _, secret := range slices.Concat(s.Config.Secrets, s.deps.secrets) {
			own.AddValue(secret)
		}
	}
	assigned, _ := s.variables().Assignments()
	for _, variable := range s.root().All("variable") {
		name := variable.Name()
		text, isSet := s.env["TF_VAR_"+name]
		if assignment, ok := assigned[name]; ok && assignment.Value.IsWhollyKnown() {
			if text = string(module.JSON(assignment.Value)); assignment.File == "" {
				text = name + "=" + assignment.Value.AsString()
			}
		} else if input, ok := s.Config.SecretInputs[name]; ok && !isSet {
			s.inputs.secret[name] = input
		} else if value, ok := variable.Constant("default"); ok && !isSet && slices.Contains(s.dir.Generated, variable.Range.Filename) {
			text = string(module.JSON(value))
		}
		if own.Holds(text) {
			markWhole(name)
		}
	}
	// A generated file does not say which of its parts were computed from a secret, so all its constant locals count.
	secretFiles := map[string]bool{}
	for _, block := range s.Config.Generate {
		if path := fsutil.Abs(s.WorkDir, block.Path); module.IsCode(filepath.Base(path)) && own.Holds(block.Contents) && slices.Contains(s.dir.Generated, path) {
			secretFiles[path] = true
		}
	}
	if len(secretFiles) > 0 {
		s.inputs.written = func(file string, expression []byte, isConstantLocal bool) bool {
			return secretFiles[file] && (isConstantLocal || own.Holds(string(expression)))
		}
	}
}

func (s *Session) readsSecrets() bool { return len(s.inputs.secret)+len(s.Config.Secrets) > 0 }

// withMarks makes an attempt with the secrets marked and with more code beside the root module's,
// and again while tofu's objections to the marks can be met.
func (s *Session) withMarks(more string, attempt func(*sensitive.Marks, plan.Added) error) error {
	marks := sensitive.New(s.Code, s.inputs.secret, s.inputs.written)
	for {
		var added plan.Added
		added.Code, added.Override = marks.Code()
		added.Code += more
		err := s.withCode(added, func() error { return attempt(marks, added) })
		failure, failed := errors.AsType[*tofu.Failure](err)
		if !failed {
			return err
		}
		exposed, changed := marks.Adapt(failure)
		if !changed || failure.Unsafe() {
			failure.Output = marks.InUsersTerms(failure.Output)
			return err
		}
		for _, name := range exposed {
			s.note(fmt.Sprintf("A secret in %s decides something that tofu does not allow to be sensitive, so there it is hidden only where it appears as it is. "+
				"Wrap that use in nonsensitive() to hide the rest.", name))
		}
	}
}

// withCode puts an ordinary and an override file where tofu runs, for the length of one action.
func (s *Session) withCode(added plan.Added, action func() error) (err error) {
	for name, text := range map[string]string{workfile.AddedCode: added.Code, workfile.AddedOverride: added.Override} {
		if text == "" {
			continue
		}
		path := filepath.Join(s.WorkDir, name)
		defer func() { err = errors.Join(os.RemoveAll(path), err) }()
		if err := os.WriteFile(path, []byte(text+addedMark), 0o600); err != nil {
			return err
		}
	}
	return action()
}

// addedMark comes last, so that tofu's line numbers are those of the code as it was made.
const addedMark = "\n# Yuba wrote this file for one command, and removes it.\n"

// removeAddedCode clears up after a run that was killed.
func (s *Session) removeAddedCode(context.Context) error {
	for _, name := range []string{workfile.AddedCode, workfile.AddedOverride, workfile.AddedProbes, workfile.StateOverride} {
		path := filepath.Join(s.WorkDir, name)
		if !fsutil.Present(path) {
			continue
		}
		content, err := fsutil.ReadRegular(path, tofu.MaxFileBytes)
		if err != nil || len(content) > 0 && !bytes.HasSuffix(content, []byte(addedMark)) {
			return problem("A file has a name that yuba needs", "Yuba did not write "+path+". Give it another name.", nil)
		}
		if err := os.Remove(path); err != nil {
			return err
		}
	}
	return nil
}

// learnPlannedSecrets hides more by value, for where a provider copies a marked argument into an attribute
// that is not marked, and for a state that was written without marks.
func (s *Session) learnPlannedSecrets(shown *tofu.Plan) {
	for _, outputs := range []tofu.Outputs{shown.Before, shown.After} {
		for _, output := range outputs {
			if output.Sensitive {
				s.engine.sensitiveOutputs.AddValue(output.Value)
			}
		}
	}
	for _, change := range shown.Changes {
		if change.Type == "terraform_data" {
			// Its output repeats its input.
			s.learnChanged(change.Before, nil, change.BeforeSensitive, nil)
			s.learnChanged(change.After, nil, change.AfterSensitive, nil)
		}
		if change.After == nil && len(s.inputs.secret) > 0 {
			s.learnUnmarked(change)
		}
		if s.readsSecrets() || change.Type == "terraform_data" {
			s.learnChanged(change.Before, change.After, change.BeforeSensitive, change.AfterSensitive)
		} else {
			s.learnChanged(change.Before, change.After, nil, nil)
		}
	}
	for _, change := range shown.OutputChanges {
		s.learnChanged(change.Before, change.After, nil, nil)
	}
}

// learnUnmarked covers an object that goes away before any apply has marked it. The code says which of its arguments got a secret.
func (s *Session) learnUnmarked(change tofu.Change) {
	key := module.KeyOf(change.Module)
	if s.Code.Modules[key] == nil || s.Code.Modules[key].Find("resource", change.Type+"."+change.Name) == nil {
		return
	}
	block := s.Code.Modules[key].Find("resource", change.Type+"."+change.Name)
	for _, name := range tofu.Keys(change.Before) {
		attributes := []*hcl.Attribute{block.Attributes[name]}
		for _, nested := range block.Nested(name) {
			attributes = append(attributes, nested.AllAttributes()...)
		}
		gotSecret := slices.ContainsFunc(s.Code.RootReferences(key, attributes), func(reference hcl.Traversal) bool {
			_, secret := s.inputs.secret[module.StepName(reference, 1)]
			return secret
		})
		if marks, _ := json.Marshal(tofu.Child(change.BeforeSensitive, name)); gotSecret && !bytes.Contains(marks, []byte("true")) {
			s.engine.Secrets.AddJSON(tofu.Child(change.Before, name))
		}
	}
}

// learnChanged hides what goes away from a marked place, or goes away with another stack's secret in it.
// What stays does not count, since a sensitive value may also hold names that all stacks use.
func (s *Session) learnChanged(before, after, markedBefore, markedAfter any) {
	child := func(mark any, pick func(any) any) any {
		if mark == true {
			return true
		}
		return pick(mark)
	}
	descend := func(pick func(any) any) {
		s.learnChanged(pick(before), pick(after), child(markedBefore, pick), child(markedAfter, pick))
	}
	switch old := before.(type) {
	case []any:
		for i := range old {
			descend(func(parent any) any { return tofu.Child(parent, i) })
		}
	case map[string]any:
		for key := range old {
			descend(func(parent any) any { return tofu.Child(parent, key) })
		}
	case string:
		now, _ := after.(string)
		if others := &s.engine.sensitiveOutputs; old != now && (markedBefore == true || markedAfter == true || others.Holds(old) && !others.Holds(now)) {
			s.engine.Secrets.Add(old)
		}
	}
}
