package timing

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestCriticalPath(t *testing.T) {
	links := map[string][]string{"a": {"c"}, "b": {"c"}, "c": {"a", "b"}}
	for turns, want := range map[string]string{
		"":                                                 "",
		"plan a 0 3, plan b 0 5, plan c 5 6":               "plan b, plan c",
		"plan a 0 3, plan c 3 6, plan d 0 9":               "plan d",
		"plan a 0 1, plan d 1 4, plan c 4 6":               "plan a, plan c",
		"apply c 0 1, apply a 1 2, apply b 1 3":            "apply c, apply b",
		"plan a 0 1, plan d 0 2, apply a 7 8":              "plan d, apply a",
		"plan a 0 1, ahead c 0 4, ahead d 0 5, plan c 4 6": "ahead c, plan c",
		"plan a 0 0, plan c 0 0, apply a 0 1":              "apply a",
		"plan a 0 1, apply a 1 2, apply c 2 100":           "plan a, apply a, apply c",
	} {
		spans := []Span{{Dir: "a", Name: "tofu plan", Began: time.Unix(0, 0), Ended: time.Unix(1000, 0)}}
		for text := range strings.FieldsFuncSeq(turns, func(r rune) bool { return r == ',' }) {
			span := Span{Turn: true}
			var began, ended int64
			if _, err := fmt.Sscan(text, &span.Name, &span.Dir, &began, &ended); err != nil {
				t.Fatal(err)
			}
			span.Began, span.Ended = time.Unix(began, 0), time.Unix(ended, 0)
			spans = append(spans, span)
		}
		var got []string
		for _, turn := range CriticalPath(spans, func(dir string) []string { return links[dir] }) {
			got = append(got, turn.Name+" "+turn.Dir)
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s: %q, want %q", turns, got, want)
		}
	}
}

func TestSpansOfATrackNest(t *testing.T) {
	span := func(dir string, began, ended int64) Span {
		return Span{Dir: dir, Began: time.Unix(began, 0), Ended: time.Unix(ended, 0)}
	}
	read, turn, inside, other, later := span("a", 0, 2), span("a", 1, 9), span("a", 3, 4), span("b", 3, 20), span("a", 9, 10)
	want := [][]Span{{read, inside, later}, {turn}, {other}}
	if got := Tracks([]Span{read, turn, inside, other, later}); !reflect.DeepEqual(got, want) {
		t.Errorf("%v, want %v", got, want)
	}
}
