package moves

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/state"
)

// Place is where a state is kept.
type Place struct {
	// ID is the same for one state. It is empty for a destination that is not in the code.
	ID string
	// InUse says that a stack in the code may keep its state there.
	InUse bool
}

// States finds and reads the states that moves name.
type States interface {
	// Source and Destination locate the two sides of the move at an index.
	Source(index int) (Place, error)
	Destination(index int) (Place, error)
	// Read gives nil where there is no state.
	Read(Place) (*state.State, error)
}

// Write replaces one state.
type Write struct {
	Place Place
	State *state.State
}

// Transfer is one object's way, through any chain of moves.
type Transfer struct {
	// From and To are IDs of places, and the rest is as the user knows it.
	From, To               string
	FromStack, ToStack     string
	FromAddress, ToAddress addr.Instance
	// Move is the first of the chain.
	Move Move
}

// Steps is what is left to do of some moves.
type Steps struct {
	// Writes are to be made in order. After any number of them each object is in a state, and
	// the Steps that are worked out then lead to the same end.
	Writes    []Write
	Transfers []Transfer
}

// After gives the state that the steps leave at a place, or nil if they do not write there.
func (s *Steps) After(id string) *state.State {
	for _, write := range slices.Backward(s.Writes) {
		if write.Place.ID == id {
			return write.State
		}
	}
	return nil
}

// side is a state as the steps so far leave it.
type side struct {
	Place
	state  *state.State
	record Record
}

type stepper struct {
	Steps
	file      *File
	states    States
	committed int64
	sides     map[string]*side
	// from and to are the sides of the moves whose writes are yet to be added. Moves between the same two share theirs.
	from, to *side
}

// Steps works out how the states follow the moves at some indexes, which must be in order.
// Committed is that of the Checkout, which the states record.
func (f *File) Steps(indexes []int, states States, committed int64) (*Steps, error) {
	s := &stepper{file: f, states: states, committed: committed, sides: map[string]*side{}}
	for _, i := range indexes {
		if err := s.follow(i, f.Moves[i]); err != nil {
			return nil, fmt.Errorf("%s:%d: cannot move %s: %w", FileName, f.Moves[i].Range.Start.Line, f.Moves[i], err)
		}
	}
	s.flush()
	return &s.Steps, nil
}

func (s *stepper) open(place Place) (*side, error) {
	if known := s.sides[place.ID]; known != nil {
		known.InUse = known.InUse || place.InUse
		return known, nil
	}
	read, err := s.states.Read(place)
	if err != nil {
		return nil, err
	}
	if read == nil {
		read = state.New()
	}
	opened := &side{Place: place, state: read}
	opened.record, err = RecordIn(read.Lineage)
	s.sides[place.ID] = opened
	return opened, err
}

func (s *stepper) follow(index int, m Move) error {
	source, err := s.states.Source(index)
	if err != nil {
		return err
	}
	// What a later move brings there must not be taken for this one's, should an apply stop in between.
	source.InUse = source.InUse || slices.ContainsFunc(s.file.Moves[index+1:], func(later Move) bool { return later.To.Stack == m.From.Stack })
	destination, err := s.states.Destination(index)
	switch {
	case err != nil:
		return err
	case destination.ID == "":
		return s.withoutDestination(source, m)
	case source.ID == destination.ID && m.Kind == Rename:
		return nil
	}
	to, err := s.open(destination)
	if err != nil {
		return err
	}
	over := to.record.find(m.Key(), arrived) != nil
	if over && (!source.InUse || source.ID == to.ID) {
		return nil // The old location may be out of reach by now.
	}
	if source.ID == to.ID {
		return errors.New("both sides lead to one state. Add a from_state block that says where the source's is")
	}
	from, err := s.open(source)
	if err != nil {
		return err
	}
	if from.record.find(m.Key(), left) != nil {
		if to.record.find(m.Key(), copied) != nil {
			s.flush()
			s.confirm(to, m.Key())
		}
		return nil
	}
	if over || s.from != from || s.to != to {
		s.flush()
	}
	if over {
		// What the source holds now is a new stack's. One that a block has left would destroy it.
		if part, _, err := cut(from.state, m.From.Block, m.To.Block); err != nil {
			return err
		} else if m.Kind == Block && len(part.Managed()) > 0 {
			return errors.New("the destination has it already, but the source's state still holds it and has no record of the move. " +
				"That state may be of another environment, or a backup. Put back the destination's state from the same time, or remove the outdated copy with plain `tofu state rm`")
		}
		from.record.add(entry{role: left, key: m.Key(), here: m.From.Block, other: m.To, committed: s.committed})
		s.write(from)
		return nil
	}
	return s.transfer(m, from, to)
}

func (s *stepper) withoutDestination(source Place, m Move) error {
	from, err := s.open(source)
	if err != nil || from.record.find(m.Key(), left) != nil {
		return err
	}
	part, _, err := cut(from.state, m.From.Block, m.To.Block)
	if err == nil && len(part.Managed()) > 0 {
		return fmt.Errorf("there is no stack at %s. Correct the path, or move the code there too", m.To.Stack)
	}
	return err
}

// cut divides a state into what a block takes, under its new name, and the rest. The zero block takes all.
func cut(s *state.State, block, renamed addr.Block) (part, rest *state.State, err error) {
	if block == (addr.Block{}) {
		return s, s.Emptied(), nil
	}
	parts, rest, err := s.Slice(map[string]state.Moves{"": {block: renamed}}, nil)
	return parts[""], rest, err
}

func (s *stepper) transfer(m Move, from, to *side) error {
	part, rest, err := cut(from.state, m.From.Block, m.To.Block)
	if err != nil {
		return err
	}
	names, earlierCopy := []string(nil), to.record.find(m.Key(), copied)
	if m.Kind != Block {
		names = namesIn(part)
	}
	if part.IsEmpty() && earlierCopy == nil && !from.InUse {
		return nil // Nothing is there, and nothing will be.
	}
	joined := to.state.Clone()
	if earlierCopy != nil {
		// The source has not let go, so it has the last word, unless the copy has been in use too.
		var old *state.State
		old, joined = joined.Divide(func(a addr.Instance) bool { _, taken := earlierCopy.counterpart(a.Block()); return taken })
		switch earlierCopy.digest {
		case digest(old):
		case digest(part):
			old.Outputs = part.Outputs
			part = old
		default:
			return errors.New("an apply stopped when both states held what moves, and both have changed since. Remove the outdated copy with plain `tofu state rm`, and delete the block")
		}
		to.record.entries = slices.DeleteFunc(slices.Clone(to.record.entries), func(e entry) bool { return e.key == m.Key() && e.role == copied })
	} else if m.Kind == Rename && len(part.Managed()) > 0 && len(joined.Managed()) > 0 && joined.Digest() != part.Digest() {
		return fmt.Errorf(`the destination's state has resources of its own. To add to them, write from = "%s:*". If the state has been moved in another way, delete the block`, m.From.Stack)
	}
	if err := joined.Join(part); err != nil {
		return fmt.Errorf("%w. Give it another address in the destination. If the state has been moved in another way, delete the block", err)
	}
	if m.Kind == Rename {
		maps.Copy(joined.Outputs, part.Outputs)
	}
	s.noteTransfers(m, from, to)
	to.record.add(from.record.carriedBy(m)...)
	to.record.add(entry{role: copied, key: m.Key(), here: m.To.Block, names: names, other: m.From, digest: digest(part), committed: s.committed})
	from.record.add(entry{role: left, key: m.Key(), here: m.From.Block, names: names, other: m.To, committed: s.committed})
	from.state, to.state, s.from, s.to = rest, joined, from, to
	return nil
}

func digest(s *state.State) string { return s.Digest()[:16] }

func (s *stepper) noteTransfers(m Move, from, to *side) {
	waiting := map[string]int{}
	for i, t := range s.Transfers {
		if t.To == from.ID {
			waiting[t.ToAddress.String()] = i
		}
	}
	for _, o := range from.state.Managed() {
		address, taken := o.Address, m.Kind != Block
		if !taken {
			address, taken = state.Moves{m.From.Block: m.To.Block}.Apply(o.Address)
		}
		if !taken || o.Deposed != "" {
			continue
		}
		if i, onItsWay := waiting[o.Address.String()]; onItsWay {
			s.Transfers[i].To, s.Transfers[i].ToStack, s.Transfers[i].ToAddress = to.ID, m.To.Stack, address
		} else {
			s.Transfers = append(s.Transfers, Transfer{from.ID, to.ID, m.From.Stack, m.To.Stack, o.Address, address, m})
		}
	}
}

// flush adds the writes of the moves so far: the copy, the source without it, and the word that the source has let go.
func (s *stepper) flush() {
	from, to := s.from, s.to
	if from == nil {
		return
	}
	s.from, s.to = nil, nil
	s.write(to)
	s.write(from)
	var keys []string
	for _, e := range from.record.entries {
		if e.role == left {
			keys = append(keys, e.key)
		}
	}
	s.confirm(to, keys...)
}

func (s *stepper) confirm(to *side, keys ...string) {
	for _, key := range keys {
		if e := to.record.find(key, copied); e != nil {
			e.role, e.digest = arrived, ""
		}
	}
	s.write(to)
}

func (s *stepper) write(to *side) {
	to.state = to.state.Clone()
	to.state.Lineage, to.state.Serial = to.record.String(), to.state.Serial+1
	s.Writes = append(s.Writes, Write{to.Place, to.state})
}
