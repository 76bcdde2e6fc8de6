package removed

import (
	"fmt"
	"testing"
)

func TestWhichEditsOfAStackFileMayLoseUnits(t *testing.T) {
	unit := func(kind, name, source, more string) string {
		return fmt.Sprintf("%s %q {\n source = %q\n %s\n}\n", kind, name, source, more)
	}
	a, b := unit("unit", "a", "v1", `path = "a"`), unit("unit", "b", "v1", `path = "b"`)
	for name, c := range map[string]struct {
		older, newer string
		want         bool
	}{
		"a unit is added":            {a, a + b, false},
		"a unit gets a new version":  {a, unit("unit", "a", "v2", `path = "a"`), false},
		"only the label changes":     {a, unit("unit", "c", "v1", `path = "a"`), false},
		"a mark is in front":         {"\xef\xbb\xbf" + a, a, false},
		"a unit is removed":          {a + b, a, true},
		"the file is deleted":        {a, "", true},
		"the path changes":           {a, unit("unit", "a", "v1", `path = "c"`), true},
		"a unit is turned off":       {a, unit("unit", "a", "v1", "path = \"a\"\nenabled = false"), true},
		"a stack gets a new version": {unit("stack", "a", "v1", `path = "a"`), unit("stack", "a", "v2", `path = "a"`), true},
		"the path is computed":       {unit("unit", "a", "v1", "path = local.a"), unit("unit", "a", "v1", "path = local.a"), true},
		"the file is broken":         {a, a + "{", true},
	} {
		if got := mayHaveLostUnits([]byte(c.older), []byte(c.newer)); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestStateRoot(t *testing.T) {
	for file, want := range map[string]string{
		"/s/prod/shop/terraform.tfstate":      "/s true",
		"/s/live/prod/shop/shop.tfstate":      "/s true",
		"/s/prod/shop.tfstate":                "/s true",
		"/home/me/live-prod-shop.tfstate":     "/home/me false",
		"/repo/live/prod/shop/state/one.json": "/repo/live/prod/shop/state false",
	} {
		if root, follows := stateRoot(file, "/repo/live/prod/shop"); fmt.Sprint(root, " ", follows) != want {
			t.Errorf("%s gave %s %t, want %s", file, root, follows, want)
		}
	}
}

func TestWhichObjectsAreTheSame(t *testing.T) {
	state := func(lineage, name, attributes string) contents {
		parsed, err := parseContents(fmt.Appendf(nil, `{"version": 4, "serial": 1, "lineage": %q, "resources": [
			{"mode": "data", "type": "t", "name": "d", "instances": [{"attributes": {}}]},
			{"mode": "managed", "type": "t", "name": %q, "instances": [{"attributes": {%s}}]}]}`, lineage, name, attributes))
		if err != nil || parsed.count() != 1 {
			t.Fatal(parsed, err)
		}
		return parsed
	}
	for name, c := range map[string]struct {
		a, b contents
		want bool
	}{
		"a copy that was applied since":  {state("1", "a", `"id": "x", "n": 1`), state("1", "a", `"id": "x", "n": 2`), true},
		"a copy with a new lineage":      {state("1", "a", `"id": "x"`), state("2", "a", `"id": "x"`), true},
		"an import by ARN":               {state("1", "a", `"id": "x", "arn": "arn:1"`), state("2", "b", `"id": "x", "arn": "arn:1"`), true},
		"an import by id":                {state("1", "a", `"id": "subnet-0a1b2c3d"`), state("2", "b", `"id": "subnet-0a1b2c3d"`), true},
		"an import into Kubernetes":      {state("1", "a", `"metadata": [{"uid": "u"}]`), state("2", "b", `"metadata": [{"uid": "u"}]`), true},
		"one name in two clusters":       {state("1", "a", `"id": "x", "metadata": [{"uid": "u"}]`), state("2", "a", `"id": "x", "metadata": [{"uid": "v"}]`), false},
		"two parts of one divided state": {state("1", "a", `"id": "x"`), state("1", "b", `"id": "y"`), false},
	} {
		known := managers{}
		if known.add("other", c.a); (known.of(c.b.objects[0]) != "") != c.want {
			t.Errorf("%s: want %t", name, c.want)
		}
	}
}
