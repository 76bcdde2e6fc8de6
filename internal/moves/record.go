package moves

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/state"
)

// A state keeps the record of its moves at the end of its lineage. That is the only field which tofu carries
// through every apply without reading or planning it, and it is written in one piece with the objects.
//
//	LINEAGE;yuba-moves-1;ROLE,KEY,HERE,OTHER,NAMES,DIGEST,COMMITTED;...
const (
	// RecordMark is in the lineage of every state that has been through a move.
	RecordMark    = ";yuba-moves-"
	recordVersion = "1"
)

// role is a state's part in a move.
type role string

const (
	// left is the source's, once it has let go.
	left role = "left"
	// copied is the destination's while the source may still hold the objects, and arrived after that.
	copied  role = "copied"
	arrived role = "arrived"
	// earlier is an arrival in a state from which the objects have come on since.
	earlier role = "earlier"
)

// entry is one move, as one of its states saw it.
type entry struct {
	role role
	key  string
	// here is the block in this state, or zero for a whole stack. Then names has a short hash of each top-level block.
	here  addr.Block
	names []string
	other Endpoint
	// digest is that of the objects, while they are copied.
	digest string
	// committed is the time of the commit that made the move, or 0.
	committed int64
}

// Record is the moves that a state has been through.
type Record struct {
	lineage string
	entries []entry
}

// RecordIn reads the record in a state's lineage.
func RecordIn(lineage string) (Record, error) {
	base, rest, marked := strings.Cut(lineage, RecordMark)
	r, items := Record{lineage: base}, strings.Split(rest, ";")
	if marked && items[0] != recordVersion {
		return r, fmt.Errorf("the state records its moves in format %.10q, and this yuba reads format %s. Upgrade yuba", items[0], recordVersion)
	}
	for _, item := range items[1:] {
		e, ok := parseEntry(strings.Split(item, ","))
		if !ok {
			return r, fmt.Errorf("the record of moves in the state's lineage is damaged at %q. Remove that part, and push the state with -force", item)
		}
		r.entries = append(r.entries, e)
	}
	return r, nil
}

func parseEntry(fields []string) (e entry, ok bool) {
	if len(fields) != 7 {
		return e, false
	}
	e = entry{role: role(fields[0]), key: fields[1], names: strings.FieldsFunc(fields[4], func(r rune) bool { return r == '.' }), digest: fields[5]}
	other, err := url.QueryUnescape(fields[3])
	if err == nil {
		e.other, err = parseEndpoint(other)
	}
	if err == nil {
		e.committed, err = strconv.ParseInt(fields[6], 10, 64)
	}
	if err == nil && fields[2] != "" {
		e.here, err = addr.ParseBlock(fields[2])
	}
	return e, err == nil && (fields[2] == "") == e.other.IsStack() && slices.Contains([]role{left, copied, arrived, earlier}, e.role)
}

func (r Record) String() string {
	if len(r.entries) == 0 {
		return r.lineage
	}
	items := []string{r.lineage + RecordMark + recordVersion}
	for _, e := range r.entries {
		items = append(items, strings.Join([]string{string(e.role), e.key, e.here.String(), url.QueryEscape(e.other.String()), strings.Join(e.names, "."), e.digest, strconv.FormatInt(e.committed, 10)}, ","))
	}
	return strings.Join(items, ";")
}

func (r Record) find(key string, roles ...role) *entry {
	if i := slices.IndexFunc(r.entries, func(e entry) bool { return e.key == key && slices.Contains(roles, e.role) }); i >= 0 {
		return &r.entries[i]
	}
	return nil
}

// Finished reports whether the record shows every move that names a stack to be over, so that no other state need be read.
func (f *File) Finished(stack string, r Record) bool {
	for i, m := range f.Moves {
		isParty := m.To.Stack == stack || m.From.Stack == stack
		if _, replaced := f.Departure(stack, i+1); isParty && !replaced && r.find(m.Key(), left, arrived) == nil {
			return false
		}
	}
	return true
}

// Unarrived lists the moves that lead to a stack, and of which its record shows nothing.
func (f *File) Unarrived(stack string, r Record) (unarrived []Move) {
	for i, m := range f.Moves {
		if f.Follow(m.To, i+1).Stack == stack && r.find(m.Key(), copied, arrived, earlier) == nil {
			unarrived = append(unarrived, m)
		}
	}
	return unarrived
}

// Departure finds the first move from index start on that takes a whole stack away from a path.
func (f *File) Departure(stack string, start int) (index int, found bool) {
	i := slices.IndexFunc(f.Moves[start:], func(m Move) bool { return m.Kind != Block && m.From.Stack == stack })
	return start + i, i >= 0
}

// counterpart gives the other side's name for a block that the move took.
func (e entry) counterpart(block addr.Block) (Endpoint, bool) {
	if e.other.IsStack() {
		return Endpoint{e.other.Stack, block}, slices.Contains(e.names, nameHash(block))
	}
	if !e.here.Contains(block) {
		return Endpoint{}, false
	}
	return Endpoint{e.other.Stack, rebase(block, e.here, e.other.Block)}, true
}

// rebase renames a block that is from, or lies inside it.
func rebase(block, from, to addr.Block) addr.Block {
	moved, _ := addr.ParseBlock(to.String() + strings.TrimPrefix(block.String(), from.String()))
	return moved
}

func nameHash(block addr.Block) string {
	for block.Scope != "" {
		block = block.Scope.Call()
	}
	sum := sha256.Sum256([]byte(block.Name))
	return base64.RawURLEncoding.EncodeToString(sum[:4])
}

func namesIn(s *state.State) (names []string) {
	for _, o := range s.Managed() {
		names = append(names, nameHash(o.Address.Block()))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Left is what stays of a state that a rename has taken away at once: nothing but the record that stops older code.
func Left(s *state.State, m Move, committed int64) (*state.State, error) {
	record, err := RecordIn(s.Lineage)
	if _, named := cleanPath(m.To.Stack); named && m.To.IsStack() {
		record.add(entry{role: left, key: m.Key(), names: namesIn(s), other: m.To, committed: committed})
	}
	emptied := s.Emptied()
	emptied.Lineage = record.String()
	return emptied, err
}

// carriedBy gives the arrivals that a move takes along, so that code from before those is recognised too.
func (r Record) carriedBy(m Move) (carried []entry) {
	for _, e := range r.entries {
		switch other, within := e.counterpart(m.From.Block); {
		case e.role == left:
			continue
		case m.Kind != Block:
		case within:
			e.here, e.names, e.other = m.To.Block, nil, other
		case m.From.Block.Contains(e.here) && !e.other.IsStack():
			e.here = rebase(e.here, m.From.Block, m.To.Block)
		default:
			continue
		}
		e.role, e.digest = earlier, ""
		carried = append(carried, e)
	}
	return carried
}

// add leaves out an entry that is there already.
func (r *Record) add(more ...entry) {
	for _, e := range more {
		if !slices.ContainsFunc(r.entries, func(old entry) bool {
			return old.role == e.role && old.key == e.key && old.here == e.here && old.other == e.other
		}) {
			r.entries = append(r.entries, e)
		}
	}
}
