// Package moves reads and writes moves.hcl, and decides how states follow it. It runs nothing.
package moves

import (
	"crypto/sha256"
	"encoding/hex"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"github.com/yuba/yuba/internal/addr"
)

// FileName is the file's name, at the root of the repository.
const FileName = "moves.hcl"

// FormatVersion is the format that this yuba reads and writes.
const FormatVersion = 1

// File is the moves of a repository, oldest first.
type File struct {
	// Root is the folder from which its paths start.
	Root  string
	Moves []Move
	// StartEmpty lists the stacks that are new, though an earlier state looks like theirs.
	StartEmpty []string
}

// Kind says how much a move takes.
type Kind int

// The kinds of move.
const (
	// Rename takes a stack to another folder, or its state to another location.
	Rename Kind = iota
	// Merge takes all that a stack holds to another.
	Merge
	// Block takes one resource or module.
	Block
)

// Move is one `moved` block.
type Move struct {
	Kind     Kind
	From, To Endpoint
	// ID tells a move from an earlier one between the same endpoints. It may be empty.
	ID string
	// FromState says where the state was, for a move whose From is no longer in the code. It may be nil.
	FromState *Location
	Range     hcl.Range
}

// Endpoint is a stack, or a resource or module in it.
type Endpoint struct {
	// Stack is a clean path with slashes, from the file's folder.
	Stack string
	// Block is zero for the whole stack.
	Block addr.Block
}

// IsStack reports whether e is a whole stack.
func (e Endpoint) IsStack() bool { return e.Block == addr.Block{} }

func (e Endpoint) String() string {
	if e.IsStack() {
		return e.Stack
	}
	return e.Stack + ":" + e.Block.String()
}

// Source is `from` as the file spells it.
func (m Move) Source() string {
	if m.Kind == Merge {
		return m.From.Stack + ":*"
	}
	return m.From.String()
}

func (m Move) String() string { return m.Source() + " to " + m.To.String() }

// keyPrefix starts an ID that stands for a deleted block, of which only the key is known.
const keyPrefix = "done-"

// Key names the move in the states that it has changed.
func (m Move) Key() string {
	if key, found := strings.CutPrefix(m.ID, keyPrefix); found && len(key) == 12 && strings.Trim(key, "0123456789abcdef") == "" {
		return key
	}
	text := m.Source() + "\x00" + m.To.String() + "\x00" + m.ID
	if m.From == m.To && m.FromState != nil {
		text += m.FromState.Backend + strings.Join(strings.Fields(m.FromState.source), "")
	}
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:6])
}

// Names reports whether a stack is on either side of any move. A nil file has no moves.
func (f *File) Names(stack string) bool {
	return f != nil && slices.ContainsFunc(f.Moves, func(m Move) bool { return m.From.Stack == stack || m.To.Stack == stack })
}

// MovedTo gives the stack that now has the state of one that was renamed or merged away, at the end of any chain.
// Another stack may have taken the path since.
func (f *File) MovedTo(stack string) (now string, moved bool) {
	if f == nil {
		return stack, false
	}
	now = f.Follow(Endpoint{Stack: stack}, 0).Stack
	return now, now != stack
}

// Follow gives the place of something after the moves from index start on.
func (f *File) Follow(e Endpoint, start int) Endpoint {
	for _, m := range f.Moves[start:] {
		switch {
		case m.From.Stack != e.Stack:
		case m.Kind != Block:
			e.Stack = m.To.Stack
		case m.From.Block.Contains(e.Block):
			e = Endpoint{m.To.Stack, rebase(e.Block, m.From.Block, m.To.Block)}
		}
	}
	return e
}

// CameFrom lists the paths of the stacks that were renamed to a stack or merged into it, at any remove.
func (f *File) CameFrom(stack string) []string {
	if f == nil {
		return nil
	}
	var former []string
	for i, m := range f.Moves {
		if m.Kind != Block && m.From.Stack != stack && f.Follow(m.To, i+1).Stack == stack && !slices.Contains(former, m.From.Stack) {
			former = append(former, m.From.Stack)
		}
	}
	return former
}

// Linked gives the indexes of the moves that name a stack, or a stack that those name, and so on.
func (f *File) Linked(stack string) []int {
	if f == nil {
		return nil
	}
	naming := map[string][]int{}
	for i, m := range f.Moves {
		naming[m.From.Stack], naming[m.To.Stack] = append(naming[m.From.Stack], i), append(naming[m.To.Stack], i)
	}
	var linked []int
	for queue := []string{stack}; len(queue) > 0; queue = queue[1:] {
		for _, i := range naming[queue[0]] {
			linked, queue = append(linked, i), append(queue, f.Moves[i].From.Stack, f.Moves[i].To.Stack)
		}
		delete(naming, queue[0])
	}
	slices.Sort(linked)
	return slices.Compact(linked)
}

func cleanPath(text string) (string, bool) {
	clean := path.Clean(text)
	return clean, text != "" && !path.IsAbs(clean) && clean != ".." && !strings.HasPrefix(clean, "../") && !strings.ContainsAny(clean, "\\\x00")
}
