package removed

import (
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/yuba/yuba/internal/fsutil"
)

// mayHaveLostUnits tells from two texts of a stack file whether it is worth generating the older.
func mayHaveLostUnits(older, newer []byte) bool {
	before, certain := blockPlaces(older)
	now, stillCertain := blockPlaces(newer)
	return !certain || !stillCertain || slices.ContainsFunc(before, func(place string) bool { return !slices.Contains(now, place) })
}

// blockPlaces spells, for each block, all that says which folders it generates. It is not certain if that takes evaluating.
func blockPlaces(text []byte) (places []string, certain bool) {
	file, diags := hclsyntax.ParseConfig(fsutil.TrimBOM(text), "", hcl.InitialPos)
	if diags.HasErrors() {
		return nil, false
	}
	for _, block := range file.Body.(*hclsyntax.Body).Blocks {
		settings := []string{"path", "no_dot_terragrunt_stack", "enabled"}
		switch {
		case block.Type == "locals":
			continue
		case block.Type == "stack":
			settings = append(settings, "source")
		case block.Type != "unit":
			return nil, false
		}
		if slices.ContainsFunc(block.Body.Blocks, func(inner *hclsyntax.Block) bool { return inner.Type == "expansion" }) {
			return nil, false
		}
		place := block.Type
		for _, name := range settings {
			if attribute := block.Body.Attributes[name]; attribute != nil {
				value, diags := attribute.Expr.Value(nil)
				if diags.HasErrors() && name != "source" {
					return nil, false
				} else if diags.HasErrors() {
					place += string(attribute.Range().SliceBytes(file.Bytes))
				} else {
					place += " " + name + "=" + value.GoString()
				}
			}
		}
		places = append(places, place)
	}
	return places, true
}
