package state

import "encoding/json"

// Attributes decodes the object's attributes into a value, as far as they fit it.
func (o Object) Attributes(into any) { _ = json.Unmarshal(o.fields.get("attributes"), into) }
