package tofu

import (
	"bytes"
	"slices"

	"github.com/zclconf/go-cty/cty"
	"github.com/zclconf/go-cty/cty/msgpack"

	"github.com/yuba/yuba/internal/wire"
)

// Field numbers in a plan file's protobuf messages.
const (
	resourceChangesField = 3
	resourceChangeField  = 9
	addressField         = 13
	previousAddressField = 14
	erroredField         = 20
	actionField          = 1
	importingField       = 5

	checkResultsField = 19
	checkStatusField  = 3
	checkPassed       = "\x01"

	outputChangesField = 4
	outputNameField    = 1
	outputChangeField  = 2
	changeValuesField  = 2
	msgpackField       = 1
)

// TakeTypesFrom replaces the partly unknown outputs with those in the plan's file. Its JSON has no
// types for them, and a set that is taken for a tuple gives other keys in a for expression.
// An encrypted file changes nothing.
func (p *Plan) TakeTypesFrom(file []byte) {
	message, _ := archiveEntry(file, "tfplan")
	for _, entry := range wire.All(message, outputChangesField) {
		name := string(wire.Last(entry, outputNameField))
		output, planned := p.After[name]
		if !planned || !output.Value.IsKnown() || output.Value.IsWhollyKnown() {
			continue
		}
		after := wire.Last(wire.Last(entry, outputChangeField), changeValuesField)
		if typed, err := msgpack.Unmarshal(wire.Last(after, msgpackField), cty.DynamicPseudoType); err == nil && !typed.IsWhollyKnown() {
			p.After[name] = Output{typed, output.Sensitive}
		}
	}
}

// PlainlyEmpty reports whether a plan's file can be read, and changes no resource or output.
// That saves asking tofu for its JSON.
func PlainlyEmpty(file []byte) bool {
	message, err := archiveEntry(file, "tfplan")
	if err != nil || wire.Last(message, erroredField) != nil {
		return false
	}
	// A no-op is action 0, which protobuf leaves out.
	isNoOp := func(change []byte) bool {
		return change != nil && wire.Last(change, actionField) == nil && wire.Last(change, importingField) == nil
	}
	for _, resource := range wire.All(message, resourceChangesField) {
		previous := wire.Last(resource, previousAddressField)
		if !isNoOp(wire.Last(resource, resourceChangeField)) || len(previous) > 0 && !bytes.Equal(previous, wire.Last(resource, addressField)) {
			return false
		}
	}
	return !slices.ContainsFunc(wire.All(message, outputChangesField), func(output []byte) bool { return !isNoOp(wire.Last(output, outputChangeField)) })
}

// PassedAllChecks is false if a validation or condition is known only at apply, where it may yet fail.
func PassedAllChecks(file []byte) bool {
	message, err := archiveEntry(file, "tfplan")
	return err == nil && !slices.ContainsFunc(wire.All(message, checkResultsField), func(check []byte) bool {
		return string(wire.Last(check, checkStatusField)) != checkPassed
	})
}
