// Package movestest makes up projects that are rearranged, for the tests of moves.
package movestest

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/moves"
)

// Commit is a project's code, and the moves that led to it.
type Commit struct {
	// Stacks gives, for each stack and each block in it, a name that stays with the block wherever it goes.
	// A block is terraform_data.NAME or module.NAME.
	Stacks map[string]map[string]string
	Moves  []moves.Move
}

// Paths lists the stacks, sorted.
func (c Commit) Paths() []string { return slices.Sorted(maps.Keys(c.Stacks)) }

// History gives a first commit, and one more for each of a number of moves. Paths and addresses come from small
// sets, so they are often used again, and things often move back.
func History(random *rand.Rand, length int) []Commit {
	made := 0
	add := func(blocks map[string]string, count int) map[string]string {
		for range count {
			if address := freeAddress(random, blocks, pick(random, kinds)); address != "" {
				made++
				blocks[address] = fmt.Sprint("thing", made)
			}
		}
		return blocks
	}
	history := []Commit{{Stacks: map[string]map[string]string{}}}
	for _, path := range paths[:2+random.IntN(2)] {
		history[0].Stacks[path] = add(map[string]string{}, 1+random.IntN(3))
	}
	for len(history) <= length {
		last := history[len(history)-1]
		next := Commit{Stacks: map[string]map[string]string{}}
		for path, blocks := range last.Stacks {
			next.Stacks[path] = maps.Clone(blocks)
		}
		source, destination := pick(random, last.Paths()), pick(random, paths)
		from, to := next.move(random, source, destination)
		m, err := moves.New(from, to)
		if source == destination || err != nil {
			continue
		}
		if next.Stacks[source] == nil && random.IntN(4) == 0 {
			next.Stacks[source] = add(map[string]string{}, 1)
		}
		m.ID = fmt.Sprint(len(history))
		next.Moves = append(slices.Clone(last.Moves), m)
		history = append(history, next)
	}
	return history
}

var (
	paths = []string{"a", "b", "c", "live/d", "live/e"}
	kinds = []string{"terraform_data.", "terraform_data.", "module."}
)

func pick(random *rand.Rand, from []string) string { return from[random.IntN(len(from))] }

func freeAddress(random *rand.Rand, blocks map[string]string, kind string) string {
	for _, i := range random.Perm(6) {
		if address := kind + string(rune('p'+i)); blocks[address] == "" {
			return address
		}
	}
	return ""
}

// move edits the code, and gives the sides of the block to record. They are empty if it found nothing to move.
func (c Commit) move(random *rand.Rand, source, destination string) (from, to string) {
	own, theirs := c.Stacks[source], c.Stacks[destination]
	addresses := slices.Sorted(maps.Keys(own))
	if random.IntN(3) == 0 && !slices.ContainsFunc(addresses, func(address string) bool { return theirs[address] != "" }) {
		delete(c.Stacks, source)
		if theirs == nil {
			c.Stacks[destination] = own
			return source, destination
		}
		maps.Copy(theirs, own)
		return source + ":*", destination
	}
	if len(addresses) == 0 {
		return "", ""
	}
	if theirs == nil {
		theirs = map[string]string{}
		c.Stacks[destination] = theirs
	}
	address := pick(random, addresses)
	renamed := address
	if theirs[address] != "" || random.IntN(3) == 0 {
		renamed = freeAddress(random, theirs, address[:strings.IndexByte(address, '.')+1])
	}
	theirs[renamed] = own[address]
	delete(own, address)
	return source + ":" + address, destination + ":" + renamed
}
