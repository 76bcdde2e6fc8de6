package tofu

import (
	"encoding/json"
	"reflect"
	"slices"
	"strings"
)

// storedState is what an apply writes, but for the serial and tofu's version, which alone make it write nothing.
type storedState struct {
	Serial    uint64
	Outputs   any
	Resources []json.RawMessage
}

// LeavesStateAsItIs reports whether applying an empty plan's file would save nothing: no refreshed value, upgraded
// schema or dependency. The file has the state only as providers upgraded it, so wasStored must know each object from before that.
func LeavesStateAsItIs(file []byte, wasStored func(resourceType string, schemaVersion uint64, attributes []byte) bool) bool {
	var before, after storedState
	read := func(name string, into *storedState) bool {
		data, err := archiveEntry(file, name)
		return err == nil && json.Unmarshal(data, into) == nil
	}
	if !read("tfstate-prev", &before) || !read("tfstate", &after) || after.Serial == 0 ||
		!reflect.DeepEqual(before.Outputs, after.Outputs) || !reflect.DeepEqual(before.Resources, after.Resources) {
		return false
	}
	return !slices.ContainsFunc(after.Resources, func(encoded json.RawMessage) bool {
		var resource struct {
			Mode, Type, Provider string
			Instances            []struct {
				Version    uint64 `json:"schema_version"`
				Attributes json.RawMessage
			}
		}
		if json.Unmarshal(encoded, &resource) != nil {
			return true
		}
		upgraded := resource.Mode == "managed" && !strings.Contains(resource.Provider, "terraform.io/builtin/")
		for _, instance := range resource.Instances {
			if upgraded && !wasStored(resource.Type, instance.Version, instance.Attributes) {
				return true
			}
		}
		return false
	})
}
