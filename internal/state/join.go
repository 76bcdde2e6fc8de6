package state

import (
	"maps"
	"slices"

	"github.com/yuba/yuba/internal/addr"
)

// Clone gives a state that can be changed without changing s.
func (s *State) Clone() *State {
	clone := *s
	clone.Outputs, clone.resources = maps.Clone(s.Outputs), slices.Clone(s.resources)
	return &clone
}

// Managed lists the objects that are not data sources.
func (s *State) Managed() []Object {
	return slices.DeleteFunc(s.Objects(), func(o Object) bool { return o.Address.IsData() })
}

// Divide gives two copies of s: one with only the resources that are chosen, and one with the others.
func (s *State) Divide(chosen func(addr.Instance) bool) (part, rest *State) {
	part, rest = s.Clone(), s.Clone()
	part.resources = slices.DeleteFunc(part.resources, func(r resource) bool { return !chosen(r.address) })
	rest.resources = slices.DeleteFunc(rest.resources, func(r resource) bool { return chosen(r.address) })
	return part, rest
}

// Join is Merge for resources that keep their addresses.
func (s *State) Join(part *State) error {
	same := Moves{}
	for _, r := range part.resources {
		block := Enclosing(r.address)[0]
		same[block] = block
	}
	return s.Merge(part, same)
}
