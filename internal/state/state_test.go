package state

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/addr"
)

const sample = `{"version": 4, "terraform_version": "1.11.5", "serial": 7, "lineage": "old", "novel": {"a": [1]},
 "outputs": {"o": {"value": "x", "type": "string"}},
 "resources": [
  {"module": "module.c.module.a[\"k\"]", "mode": "managed", "type": "t", "name": "one", "novel_in_resource": true,
   "provider": "module.c.provider[\"h/n/t\"].east",
   "instances": [
    {"index_key": 0, "attributes": {"big": 9007199254740993, "s": "}\\\",\\"}, "novel_in_instance": 1.0,
     "dependencies": ["module.c.module.a.t.two", "t.hub", "data.t.d"]},
    {"index_key": 0, "deposed": "abc", "status": "tainted", "attributes": {}}]},
  {"mode": "data", "type": "t", "name": "d", "provider": "provider[\"h/n/t\"]", "instances": [{"attributes": {}}]},
  {"mode": "managed", "type": "t", "name": "hub", "provider": "provider[\"h/n/t\"]",
   "instances": [{"attributes": {"id": "h"}, "dependencies": ["data.t.d", "module.c.module.a.t.one"]}]}],
 "check_results": [{"object_kind": "resource", "config_addr": "module.c.module.a.t.one", "status": "pass",
   "objects": [{"object_addr": "module.c.module.a[\"k\"].t.one[0]", "status": "pass"}]}]}`

var sampleMoves = Moves{
	{Scope: "c", Name: "module.a"}:               {Name: "module.b"},
	{Name: "data.t.d"}:                           {Name: "data.t.d"},
	{Scope: "c", Name: `provider["h/n/t"].east`}: {Name: `provider["h/n/t"].east`},
}

func parse(t *testing.T, text string) *State {
	t.Helper()
	s, err := Parse([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestSliceKeepsWhatItDoesNotKnow(t *testing.T) {
	cut, rest, err := parse(t, sample).Slice(map[string]Moves{"a": sampleMoves}, map[addr.Block]bool{{Name: "data.t.d"}: true})
	if err != nil {
		t.Fatal(err)
	}
	if err := cut["a"].SetOutput("n", cty.SetVal([]cty.Value{cty.NumberIntVal(1)}), true); err != nil {
		t.Fatal(err)
	}
	part := string(cut["a"].Encode())
	for _, want := range []string{
		`"novel":{"a": [1]}`, `"novel_in_resource":true`, `"novel_in_instance":1.0`, `9007199254740993`, `"deposed":"abc"`,
		`"module":"module.b[\"k\"]"`, `"provider":"provider[\"h/n/t\"].east"`, `"dependencies":["data.t.d","module.b.t.two"]`,
		`"object_addr":"module.b[\"k\"].t.one[0]"`, `"serial":1`,
		`"outputs":{"n":{"value":[1],"type":["set","number"],"sensitive":true}}`,
	} {
		if !strings.Contains(part, want) {
			t.Errorf("%s is not in %s", want, part)
		}
	}
	left := rest.Objects()
	if cut["a"].Lineage == "old" || rest.Lineage != "old" || rest.Serial != 8 || len(left) != 2 ||
		!slices.Equal(left[1].Dependencies, []string{"data.t.d"}) || len(rest.checks) != 0 || len(rest.Outputs) != 1 {
		t.Errorf("left: %s", rest.Encode())
	}
}

func TestMergeReversesSlice(t *testing.T) {
	whole := parse(t, sample)
	cut, rest, _ := whole.Slice(map[string]Moves{"a": sampleMoves}, nil)
	for range 2 {
		if err := rest.Merge(cut["a"], sampleMoves.Inverse()); err != nil || rest.Digest() != whole.Digest() {
			t.Fatalf("%v: %s", err, rest.Encode())
		}
	}
	changed := parse(t, strings.Replace(string(cut["a"].Encode()), "9007199254740993", "9007199254740992", 1))
	if rest.Merge(changed, sampleMoves.Inverse()) == nil {
		t.Error("a different object replaced the one that was there")
	}
	if rest.Merge(cut["a"], nil) == nil {
		t.Error("an object with no address was dropped")
	}
}

func TestSliceRefusesTwoOwners(t *testing.T) {
	outer := Moves{{Name: "module.c"}: {Name: "module.c"}}
	if _, _, err := parse(t, sample).Slice(map[string]Moves{"a": sampleMoves, "b": outer}, nil); err == nil {
		t.Error("two parts got one resource")
	}
}

func TestUnreadableIsNotEmpty(t *testing.T) {
	if _, err := Parse([]byte("\n")); !errors.Is(err, ErrAbsent) {
		t.Error(err)
	}
	if _, err := Parse([]byte(`{"serial":1,"encrypted_data":"x"}`)); !errors.Is(err, ErrEncrypted) {
		t.Error(err)
	}
	for _, text := range []string{sample[:200], "[]", `{"version":5,"serial":1}`, `{"version":4,"serial":1,"resources":[1]}`,
		`{"version":4,"serial":1,"resources":[],"resources":[]}`} {
		if _, err := Parse([]byte(text)); err == nil || errors.Is(err, ErrAbsent) {
			t.Errorf("%s: %v", text, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add([]byte(sample))
	f.Add([]byte(`{"version":4,"serial":0}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		s, err := Parse(data)
		if err != nil {
			return
		}
		if again := parse(t, string(s.Encode())); again.Digest() != s.Digest() {
			t.Fatal("writing changed the objects")
		}
		var before, after map[string]any
		if json.Unmarshal(data, &before) == nil && json.Unmarshal(s.Encode(), &after) == nil {
			for name, value := range before {
				if !slices.Contains([]string{"serial", "lineage", "outputs", "resources", "check_results"}, name) && !reflect.DeepEqual(value, after[name]) {
					t.Fatalf("%s changed", name)
				}
			}
		}
		cut, rest, err := s.Slice(map[string]Moves{"a": sampleMoves}, nil)
		if err == nil && len(parse(t, string(cut["a"].Encode())).Objects())+len(rest.Objects()) != len(s.Objects()) {
			t.Fatal("slicing changed the number of objects")
		}
	})
}
