package carve

import (
	"fmt"
	"math/rand/v2"
	"testing"
)

func TestGroupsKeepEveryConstraint(t *testing.T) {
	for seed := range uint64(3000) {
		random := rand.New(rand.NewPCG(seed, 1))
		units := make([]unit, 1+random.IntN(14))
		for i := range units {
			u := &units[i]
			u.name, u.role = fmt.Sprint(i), unitRole(random.IntN(3))
			for range random.IntN(3) {
				// Mostly an earlier one, and so mostly no cycle.
				if to := random.IntN(len(units)); to < i || to > i && random.IntN(5) == 0 {
					u.needs = append(u.needs, unitLink{to, "needs"})
				}
			}
			if random.IntN(10) == 0 {
				u.ties = []unitLink{{random.IntN(len(units)), "tied"}}
			}
			u.pinned = when(random.IntN(8) == 0, "pinned")
		}
		g := groupUnits(units, seed%2 == 0)
		if cycle := cycleIn(g.graph()); cycle != nil {
			t.Fatalf("seed %d: cycle %v", seed, cycle)
		}
		for i, u := range units {
			if u.pinned != "" && g.of[i] != restGroup || len(u.ties) > 0 && g.of[i] != g.of[u.ties[0].to] {
				t.Fatalf("seed %d: unit %d of %+v is in group %d", seed, i, units, g.of[i])
			}
		}
		for _, id := range g.stacks() {
			if g.count(id, wanted) > 1 && len(g.groups[id].notes) == 0 {
				t.Fatalf("seed %d: group %d joins wanted units, and gives no reason", seed, id)
			}
		}
	}
}
