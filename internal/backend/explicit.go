package backend

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
	ctyjson "github.com/zclconf/go-cty/cty/json"

	"github.com/yuba/yuba/internal/tofu"
)

// With lays settings over those of a backend of the same kind, and replaces one of another. Null removes a setting.
func (b Backend) With(kind string, settings map[string]cty.Value) Backend {
	changed := Backend{Kind: kind, Declared: true, Settings: map[string]cty.Value{}}
	if kind == b.Kind {
		changed.blocks, changed.incomplete = b.blocks, b.incomplete
		maps.Copy(changed.Settings, b.Settings)
	}
	maps.Copy(changed.Settings, settings)
	maps.DeleteFunc(changed.Settings, func(_ string, value cty.Value) bool { return value.IsNull() })
	return changed
}

// Recorded gives the settings that init's record has a value for.
func (b Backend) Recorded(record *tofu.Backend) map[string]cty.Value {
	settings := map[string]cty.Value{}
	for name, value := range record.Config {
		var decoded ctyjson.SimpleJSONValue
		encoded, _ := json.Marshal(value)
		if _, isBlock := b.blocks[name]; !isBlock && !tofu.IsBlank(value) && decoded.UnmarshalJSON(encoded) == nil {
			settings[name] = decoded.Value
		}
	}
	return settings
}

// Completed adds what only init was told, if the record, which may be nil, is of this backend.
func (b Backend) Completed(record *tofu.Backend) Backend {
	if !b.Declared || !b.Matches(record) {
		return b
	}
	given := b.Recorded(record)
	maps.DeleteFunc(given, func(name string, _ cty.Value) bool {
		value, set := b.Settings[name]
		return set && value.IsWhollyKnown()
	})
	b.incomplete = false
	return b.With(b.Kind, given)
}

// Initialised is Completed for after a successful init, whose record then also holds what -backend-config has overridden.
func (b Backend) Initialised(record *tofu.Backend) Backend {
	if !b.Declared || record == nil || record.Type != b.Kind || b.Matches(record) {
		return b.Completed(record)
	}
	b.Settings, b.incomplete = nil, false
	return b.With(b.Kind, b.Recorded(record))
}

// IsKnown reports whether all settings are.
func (b Backend) IsKnown() bool {
	return !b.incomplete && cty.ObjectVal(b.Settings).IsWhollyKnown() && cty.ObjectVal(b.blocks).IsWhollyKnown()
}

// Block spells a known backend as code. It may hold credentials.
func (b Backend) Block() string {
	file := hclwrite.NewEmptyFile()
	set := func(body *hclwrite.Body, settings map[string]cty.Value) {
		for _, name := range slices.Sorted(maps.Keys(settings)) {
			value, _ := settings[name].UnmarkDeep()
			body.SetAttributeValue(name, value)
		}
	}
	body := file.Body().AppendNewBlock("backend", []string{b.Kind}).Body()
	set(body, b.Settings)
	for _, name := range slices.Sorted(maps.Keys(b.blocks)) {
		set(body.AppendNewBlock(name, nil).Body(), b.blocks[name].AsValueMap())
	}
	return string(file.Bytes())
}
