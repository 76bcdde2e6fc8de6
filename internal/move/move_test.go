package move

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/hashicorp/hcl/v2"
	"golang.org/x/tools/txtar"

	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/testenv"
)

// TestCases runs the archives in testdata, in which there is no tofu to ask. Each line of an archive's comment is one of:
//
//	move ARGS...          a move that must succeed
//	refuse ARGS...        one that must fail, and change no file
//	says TEXT             is in the last one's notes or error
//	has FILE TEXT         and lacks FILE TEXT, with any run of white space as one space
//	gone FILE
//	link FILE TARGET      makes a link
//	crlf FILE             gives a file CRLF and a byte-order mark, and is-crlf FILE checks for CRLF
func TestCases(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.txtar")
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			archive, err := txtar.ParseFile(file)
			if err != nil {
				t.Fatal(err)
			}
			c := &checkout{t: t, dir: fsutil.Real(testenv.Files(t, string(txtar.Format(archive))+"-- .git/HEAD --\n"))}
			for line := range strings.Lines(string(archive.Comment)) {
				if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
					c.line = strings.TrimSpace(line)
					c.run(words[0], words[1:])
				}
			}
		})
	}
}

type checkout struct {
	t               *testing.T
	dir, line, said string
}

func (c *checkout) check(holds bool, got any) {
	c.t.Helper()
	if !holds {
		c.t.Fatalf("%s\ngot: %v", c.line, got)
	}
}

func (c *checkout) run(command string, args []string) {
	path, text := filepath.Join(c.dir, args[0]), strings.Join(args[1:], " ")
	content, err := os.ReadFile(path)
	switch command {
	case "move":
		c.check(c.move(args) == nil, c.said)
	case "refuse":
		before := c.files()
		c.check(c.move(args) != nil && maps.Equal(before, c.files()), "no refusal, or files changed. "+c.said)
	case "says":
		c.check(strings.Contains(oneLine(c.said), strings.Join(args, " ")), c.said)
	case "has", "lacks":
		c.check(err == nil, err)
		c.check(strings.Contains(oneLine(string(content)), text) == (command == "has"), string(content))
	case "gone":
		c.check(!fsutil.Present(path), string(content))
	case "link":
		c.check(os.Symlink(text, path) == nil, "no link")
	case "crlf":
		c.check(os.WriteFile(path, []byte("\ufeff"+strings.ReplaceAll(string(content), "\n", "\r\n")), 0o644) == nil, err)
	case "is-crlf":
		c.check(strings.Count(string(content), "\n") == strings.Count(string(content), "\r\n") && len(content) > 0, string(content))
	default:
		c.check(false, "no such command")
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func (c *checkout) prepare(args []string) (*Move, error) {
	options := Options{Env: proc.Env{}, AllowChanges: args[0] == "--allow-changes"}
	if options.AllowChanges {
		args = args[1:]
	}
	options.Engine = engine.New(engine.Options{Env: options.Env, BaseDir: c.dir})
	c.t.Cleanup(options.Engine.Close)
	request, err := ParseRequest(c.dir, args)
	if err != nil {
		return nil, err
	}
	return Prepare(c.t.Context(), request, options)
}

func (c *checkout) move(args []string) error {
	m, err := c.prepare(args)
	if err == nil {
		err = m.Commit(c.t.Context())
		c.said = strings.Join(m.Notes, "\n") + explain(m.Warnings)
	}
	if diags, ok := errors.AsType[hcl.Diagnostics](err); ok {
		c.said = explain(diags)
	} else if err != nil {
		c.said = err.Error()
	}
	c.said = strings.ReplaceAll(c.said, c.dir+"/", "")
	return err
}

func explain(diags hcl.Diagnostics) (text string) {
	for _, diag := range diags {
		text += "\n" + diag.Error()
	}
	return text
}

func (c *checkout) files() map[string]string {
	files := map[string]string{}
	_ = filepath.WalkDir(c.dir, func(path string, _ fs.DirEntry, _ error) error {
		content, _ := os.ReadFile(path)
		target, _ := os.Readlink(path)
		files[path] = string(content) + target
		return nil
	})
	return files
}

func TestAFailedWriteTakesAllBack(t *testing.T) {
	t.Parallel()
	const project = `-- .git/HEAD --
-- a/terragrunt.hcl --
-- a/main.tf --
resource "terraform_data" "x" { input = file("data/x.txt") }
-- a/data/x.txt --
-- b/terragrunt.hcl --
dependency "a" { config_path = "../a" }
`
	for _, args := range [][]string{{"a", "deep/er/c"}, {"a:*", "b"}, {"a:terraform_data.x", "new/c"}} {
		c := &checkout{t: t, dir: fsutil.Real(testenv.Files(t, project)), line: strings.Join(args, " ")}
		m, err := c.prepare(args)
		c.check(err == nil, err)
		before, steps := c.files(), m.steps
		for done := range len(steps) + 1 {
			m.steps = append(steps[:done:done], step{path: filepath.Join(c.dir, ".git/HEAD/below a file"), file: &carve.File{}})
			err := m.Commit(t.Context())
			c.check(err != nil && strings.Contains(err.Error(), "No file has changed") && maps.Equal(before, c.files()), err)
		}
	}
}
