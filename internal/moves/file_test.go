package moves

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/zclconf/go-cty/cty"
)

func fileOf(t testing.TB, sides ...string) *File {
	t.Helper()
	text := "format_version = 1\n"
	for pair := range slices.Chunk(sides, 2) {
		text += fmt.Sprintf("moved {\n  from = %q\n  to = %q\n  id = \"%d\"\n}\n", pair[0], pair[1], len(text))
	}
	file, err := Parse([]byte(text), "/repo/moves.hcl")
	if err != nil {
		t.Fatal(err)
	}
	return file
}

func TestBadFilesNameTheLineAndRemedy(t *testing.T) {
	block := func(from, to, more string) string {
		return fmt.Sprintf("format_version = 1\nmoved {\nfrom = %q\nto = %q\n%s\n}\n", from, to, more)
	}
	for text, want := range map[string]string{
		"moved {\n}":                                                     "Add `format_version = 1`",
		"# old\rformat_version = 1\r":                                    "LF or CRLF",
		"format_version = 2\nother {}":                                   "upgrade yuba",
		block("../a", "b", ""):                                           "not a stack's folder",
		block("a", "/b", ""):                                             "not a stack's folder",
		block("a", "./a/", ""):                                           "add a from_state block",
		block("a", "b:x.y", ""):                                          "one by one",
		block("a:x.y", "a:x.z", ""):                                      "tofu's own moved block",
		block("a:x.y", "b:z.y", ""):                                      "Keep its type",
		block("a:x.y[0]", "b", ""):                                       "leave out the key",
		block("a:var.y", "b", ""):                                        "no state to move",
		block("a", "b", "form = 1"):                                      "Unsupported argument",
		block("a", "b", "id = x.y"):                                      "in quotes",
		block("a", "b", "from_state {\n}"):                               "Missing required argument",
		block("a", "b", "") + "moved {\nfrom = \"a/\"\nto = \"b\"\n}":    "Line 2 has the same move",
		block("a", "b", "from_state {\nbackend = \"s3\"\nconfig = 1\n}"): "Invalid config",
	} {
		if _, err := Parse([]byte(text), FileName); err == nil || !strings.Contains(err.Error(), want) || !strings.HasPrefix(err.Error(), "moves.hcl:") {
			t.Errorf("%s\ngave %v, want %q", text, err, want)
		}
	}
}

func TestChainsAndReusedPaths(t *testing.T) {
	file := fileOf(t, "x:module.m", "a:module.n", "a", "b", "small:*", "b", "b", "c", "z", "a", "c:module.n.t.r", "d")
	for stack, want := range map[string]string{"a": "c", "small": "c", "z": "a", "x": "x", "c": "c"} {
		if now, moved := file.MovedTo(stack); now != want || moved != (want != stack) {
			t.Errorf("%s moved to %s (%v), want %s", stack, now, moved, want)
		}
	}
	if got := file.CameFrom("c"); !slices.Equal(got, []string{"a", "small", "b"}) {
		t.Errorf("c came from %v", got)
	}
	inside, _ := parseEndpoint("x:module.m.t.r")
	if got := file.Follow(inside, 0).String(); got != "d:module.n.t.r" {
		t.Errorf("it ended at %s", got)
	}
	if got := fileOf(t, "a", "b", "p", "q", "c:*", "b").Linked("a"); !slices.Equal(got, []int{0, 2}) {
		t.Errorf("linked: %v", got)
	}
}

func TestAppendKeepsTheTextAndQuotes(t *testing.T) {
	m, _ := New("live/é ${x}:*", "live/big")
	m.FromState = NewLocation("local", map[string]cty.Value{"path": cty.StringVal("../%{s}")})
	before := "\ufeff# mine\r\nformat_version = 1"
	text, err := Append([]byte(before), m)
	if err != nil || !strings.HasPrefix(string(text), before) || strings.Count(string(text), "\n") != strings.Count(string(text), "\r\n") {
		t.Fatalf("%q, %v", text, err)
	}
	file, _ := Parse(text, FileName)
	settings, err := file.Moves[0].FromState.Settings("/a/b", nil)
	if err != nil || file.Moves[0].Key() != m.Key() || settings["path"].AsString() != "/a/%{s}" {
		t.Errorf("read %v with %#v, %v", file.Moves[0], settings, err)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("format_version = 1\nmoved {\nfrom = \"a:module.m\"\nto = \"b\"\n}\n")
	f.Add("format_version = 1\nmoved {\nfrom = \"a:*\"\nto = \"b\"\nid = 2\nfrom_state {\nbackend = \"s3\"\nconfig = { key = \"${get_env(\"E\", \"d\")}/a\" }\n}\n}\n")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := Parse([]byte(text), FileName)
		if err != nil {
			return
		}
		written, err := Append(nil, file.Moves...)
		if err != nil {
			t.Fatalf("%s: %v", written, err)
		}
		again, _ := Parse(written, FileName)
		if !slices.EqualFunc(file.Moves, again.Moves, func(a, b Move) bool { return a.Key() == b.Key() && a.Kind == b.Kind }) {
			t.Errorf("%s was written as %s", text, written)
		}
	})
}

func FuzzRecordIn(f *testing.F) {
	f.Add("id;yuba-moves-1;left,0a1b2c,module.a,live%2Fdb%3Amodule.b,,,17;copied,3d4e5f,,live%2Fapp,n1.n2,digest,0")
	f.Fuzz(func(t *testing.T, lineage string) {
		record, err := RecordIn(lineage)
		if err != nil {
			return
		}
		if again, err := RecordIn(record.String()); err != nil || again.String() != record.String() {
			t.Errorf("%q was written as %q, and read as %q, %v", lineage, record, again, err)
		}
	})
}
