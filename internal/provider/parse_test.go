package provider

import (
	"bytes"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"pgregory.net/rapid"

	"github.com/yuba/yuba/internal/capacity"
	"github.com/yuba/yuba/internal/proc"
)

func TestSurelyMeets(t *testing.T) {
	for constraint, versions := range map[string]struct{ yes, no string }{
		"1.2":              {"1.2.0", "1.2.1 1.2.0-rc1"},
		"= 1.2.3-rc1":      {"1.2.3-rc1", "1.2.3"},
		">= 1.2, != 1.3.0": {"1.2.0 1.10.0 2.0.0", "1.1.9 1.3.0 2.0.0-beta"},
		">1,<=2":           {"1.0.1 2.0.0", "1.0.0 2.0.1"},
		"< 2":              {"1.99.0", "2.0.0"},
		"~> 1":             {"1.0.0 1.9.0", "0.9.0 2.0.0"},
		"~> 1.2":           {"1.2.0 1.9.0", "1.1.0 2.0.0"},
		"~> 1.2.3":         {"1.2.3 1.2.9", "1.2.2 1.3.0"},
		"=> 1":             {"", "1.0.0"},
		"v1.0.0":           {"", "1.0.0"},
		"1.0.0,":           {"", "1.0.0"},
	} {
		for _, version := range strings.Fields(versions.yes + " " + versions.no) {
			if got := surelyMeets(version, []string{constraint}); got != slices.Contains(strings.Fields(versions.yes), version) {
				t.Errorf("%s meets %q: %t", version, constraint, got)
			}
		}
	}
}

func TestTrialVerdict(t *testing.T) {
	const configure, read = "ConfigureProvider", "ReadDataSource"
	for name, connections := range map[string][][]string{
		"":                 {{configure, read}, {configure, read}},
		"shared":           {{configure, configure, read, read}},
		"not configured":   {{configure, read}, {configure}, {read}},
		"configured twice": {{configure, read}, {configure, configure, read}},
		"never reached":    {},
	} {
		seen := trial{calls: map[*instance][]string{}}
		for _, calls := range connections {
			seen.calls[&instance{}] = calls
		}
		if err := seen.verdict(); (err == nil) != (name == "") {
			t.Errorf("%q: %v", name, err)
		}
	}
}

func TestParseCommand(t *testing.T) {
	c := parseCommand(proc.Cmd{
		Args: []string{"apply", "-var", "a=b", "--state=x", "-no-color", "saved"},
		Env:  proc.Env{"TF_CLI_ARGS_apply": "-var-file v.tfvars", "TF_CLI_ARGS_plan": "-destroy"},
	})
	if c.savedPlan() != "saved" || c.value("state") != "x" || c.has("destroy") || !slices.Equal(c.variables(), []string{"-var-file=v.tfvars", "-var=a=b"}) {
		t.Fatalf("%+v", c)
	}
}

func TestTrimmingDropsOnlyUnusedTypes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := rapid.StringMatching(`[a-c]{1,2}`)
		keep := names{}
		for _, kept := range rapid.SliceOf(name).Draw(t, "keep") {
			keep[kept] = true
		}
		var whole, want []byte
		for range rapid.IntRange(0, 30).Draw(t, "fields") {
			number, typeName := rapid.SampledFrom([]protowire.Number{1, 2, 3, 5, 7, 8, 9, 10, 11, 99}).Draw(t, "number"), name.Draw(t, "name")
			whole = append(whole, typeEntry(number, typeName)...)
			if keep[typeName] || number == 1 || number == 5 || number == 7 || number == 10 || number == 99 {
				want = append(want, typeEntry(number, typeName)...)
			}
		}
		if got := must(parseReply(whole, schemaLayout)).trimmed(keep); !bytes.Equal(got, want) {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func FuzzParseReply(f *testing.F) {
	f.Add(slices.Concat(field(1, nil), typeEntry(2, "a"), field(6, []byte{16, 1})))
	f.Fuzz(func(t *testing.T, raw []byte) {
		r, err := parseReply(raw, schemaLayout)
		all := names{}
		for _, field := range r.fields {
			all[field.typeName] = true
		}
		if err == nil && !bytes.Equal(r.trimmed(all), raw) {
			t.Fatal("keeping every type changed the reply")
		}
	})
}

func FuzzParseLock(f *testing.F) {
	f.Add("provider \"a/b/c\" {\n  version = \"1.0.0\"\n  hashes = [\"h1:x\"]\n}\n", "~> 1.0")
	f.Add("provider \"../../c\" { version = \"1\" }", ">")
	f.Fuzz(func(t *testing.T, text, constraint string) {
		locked, _ := parseLock([]byte(text))
		for _, entry := range locked {
			surelyMeets(entry.version, []string{constraint})
			if !filepath.IsLocal(filepath.Join(entry.address, entry.version)) {
				t.Fatalf("%+v leads out of the providers' folder", entry)
			}
		}
	})
}

func TestTuningNeedsMemoryAndNoSettingOfTheUsers(t *testing.T) {
	for _, c := range []struct {
		command string
		env     proc.Env
		others  int32
		limit   string
	}{
		{"plan", proc.Env{}, 0, "2147483648"}, {"plan", proc.Env{}, 3, "536870912"}, {"plan", proc.Env{}, 4, ""},
		{"apply", proc.Env{}, 0, ""}, {"plan", proc.Env{"GOGC": "50"}, 0, ""},
	} {
		if got := tuning(proc.Cmd{Args: []string{c.command}, Env: c.env}, c.others, capacity.Limits{Memory: 8 << 30}); got["GOMEMLIMIT"] != c.limit {
			t.Errorf("%+v: %v", c, got)
		}
	}
}
