package rollout

import (
	"errors"
	"testing"
)

func TestATurnTakenElsewhereDecidesWhatFollows(t *testing.T) {
	for name, c := range map[string]struct {
		turn Turn
		want string
	}{
		"as planned": {Turn{Changes: true}, "open"},
		"unforeseen": {Turn{Changes: true, Unforeseen: true}, "plan"},
		"failed":     {Turn{Err: errors.New("a fault")}, ""},
	} {
		r, _ := Start(Options{Goal: ToApply, PlanFirst: true, MaxDestroy: -1}, stacksOf("a b<a"))
		r.Next(Planned{On: On{"a"}, Plan: planOf("a", "+r1")})
		r.Next(Planned{On: On{"b"}, Plan: planOf("b", "+r1")})
		c.turn.Dir = "a"
		got := ""
		for _, action := range r.Next(c.turn) {
			switch action.(type) {
			case Open:
				got = "open"
			case Plan:
				got = "plan"
			}
		}
		if got != c.want || r.Done() != (c.want == "") {
			t.Errorf("%s: the next step is %q, not %q", name, got, c.want)
		}
	}
}
