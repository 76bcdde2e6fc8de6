package protocol

import (
	"maps"
	"slices"
	"strings"
)

// Departure is a move whose source has left its folder, or its state.
type Departure struct {
	Key, From string
	// AtBase is the folder that the source had at the base. It is empty if the base had the move already.
	AtBase string `json:",omitempty"`
	// Merged says that the move is a merge.
	Merged bool `json:",omitempty"`
	// SecretSuffix and OwnBackend are as in the FoundStack that the source was.
	SecretSuffix string `json:",omitempty"`
	OwnBackend   bool   `json:",omitempty"`
}

// LinkedStates are the Secrets, besides its own, between which a stack's moves take objects.
type LinkedStates struct {
	// Folders are those of the other stacks, whatever their backends.
	Folders []string
	// Present are by folder, and Former by the key of a Departure.
	Present, Former map[string]StateSecret
	// Writable is for the apply of a plan that has moves to carry out.
	Writable bool
}

// All lists each Secret once, in order. There are none in a nil LinkedStates.
func (l *LinkedStates) All() []StateSecret {
	if l == nil {
		return nil
	}
	all := slices.AppendSeq(slices.Collect(maps.Values(l.Present)), maps.Values(l.Former))
	slices.SortFunc(all, func(a, b StateSecret) int { return strings.Compare(a.Name(), b.Name()) })
	return slices.Compact(all)
}
