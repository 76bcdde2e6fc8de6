// Package splittest drives splits for tests, with real tofu.
package splittest

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/hcl/v2"

	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/split"
	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/testenv"
)

// Monolith is a root module in a temporary folder.
type Monolith struct {
	testenv.Shell
	Options split.Options
}

// New writes the files of a txtar archive into a new git checkout.
func New(t testing.TB, archive string) *Monolith {
	t.Helper()
	m := &Monolith{Shell: testenv.NewShell(t, testenv.Files(t, archive))}
	m.Run("git", "init", "-q")
	return m
}

// Copy is New for a folder of yuba's own checkout.
func Copy(t testing.TB, dir string) *Monolith {
	t.Helper()
	m := New(t, "")
	m.Must(os.CopyFS(m.Dir, os.DirFS(filepath.Join(testenv.Root(), dir))))
	return m
}

// At returns the same checkout, with another folder as the source.
func (m *Monolith) At(dir string) *Monolith { return &Monolith{m.In(dir), m.Options} }

// Must stops the test at an error.
func (m *Monolith) Must(err error) {
	m.T.Helper()
	if err != nil {
		m.T.Fatal(Explain(err))
	}
}

// Explain spells out every diagnostic of an error.
func Explain(err error) string {
	if diags, ok := errors.AsType[hcl.Diagnostics](err); ok {
		return errors.Join(diags.Errs()...).Error()
	}
	return err.Error()
}

// Create applies the monolith with plain tofu.
func (m *Monolith) Create(args ...string) *Monolith {
	m.T.Helper()
	m.Run("tofu", "init")
	m.Run("tofu", append([]string{"apply", "-auto-approve"}, args...)...)
	return m
}

// Splitter returns a splitter for the monolith, which the caller closes.
func (m *Monolith) Splitter() *split.Splitter {
	options := m.Options
	options.Dir, options.Engine.Env = m.Dir, m.Env
	return split.New(options)
}

// TrySplit is `split apply`. It returns the report.
func (m *Monolith) TrySplit(only ...string) (string, error) {
	s := m.Splitter()
	defer s.Close()
	if _, err := s.Recover(m.T.Context()); err != nil {
		return "", err
	}
	proof, err := s.Prove(m.T.Context(), only)
	if err != nil {
		return "", err
	}
	var report bytes.Buffer
	s.PrintProof(&report, proof)
	return report.String(), s.Apply(m.T.Context(), proof)
}

// Split must succeed.
func (m *Monolith) Split(only ...string) string {
	m.T.Helper()
	report, err := m.TrySplit(only...)
	if err != nil {
		m.T.Fatalf("%s\n%s", Explain(err), report)
	}
	return report
}

// Refused checks that a split changes nothing, and says why in words that hold each of texts.
func (m *Monolith) Refused(texts ...string) {
	m.T.Helper()
	before := m.Snapshot()
	report, err := m.TrySplit()
	if err == nil {
		m.T.Fatalf("the split was not refused:\n%s", report)
	}
	m.Holds(report+Explain(err), texts...)
	m.Unchanged(before)
}

// TryUndo is `split undo`.
func (m *Monolith) TryUndo(name string, discardEdits bool) error {
	s := m.Splitter()
	defer s.Close()
	if _, err := s.Recover(m.T.Context()); err != nil {
		return err
	}
	undoing, err := s.PlanUndo(m.T.Context(), name, discardEdits)
	if err != nil {
		return err
	}
	return s.Undo(m.T.Context(), undoing)
}

// AwaitUnlock is for after a kill. The plan that held the local state's lock ends by itself, and takes a moment to.
func (m *Monolith) AwaitUnlock() {
	m.T.Helper()
	for deadline := time.Now().Add(4 * time.Minute); fsutil.Exists(filepath.Join(m.Dir, ".terraform.tfstate.lock.info")); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			m.T.Fatal("the state's lock outlives the process")
		}
	}
}

// Plan plans one stack through the engine, with the outputs that are really in its dependencies' states.
func (m *Monolith) Plan(dir string, args ...string) *plan.Plan {
	m.T.Helper()
	e := engine.New(engine.Options{Env: m.Env, TofuPath: m.Options.Engine.TofuPath})
	defer e.Close()
	plan, err := e.Plan(m.T.Context(), engine.Request{Dir: filepath.Join(m.Dir, dir), Command: "plan", Args: args, NoMocks: true})
	m.Must(err)
	return plan
}

// PlansEmpty checks the plans of some stacks.
func (m *Monolith) PlansEmpty(dirs ...string) {
	m.T.Helper()
	for _, dir := range dirs {
		if plan := m.Plan(dir); plan.HasChanges {
			m.T.Errorf("%s does not plan empty:\n%s", dir, plan.Text)
		}
	}
}

// TerragruntPlansEmpty checks that Terragrunt plans this many stacks, and all empty.
func (m *Monolith) TerragruntPlansEmpty(stacks int) {
	m.T.Helper()
	outcome := m.Try("terragrunt", "run", "--all", "--non-interactive", "--no-color", "--parallelism", "2", "--tf-path", "tofu", "--", "plan", "-detailed-exitcode")
	if text := outcome.Stdout + outcome.Stderr; outcome.Code != 0 || strings.Count(text, "No changes.") != stacks {
		m.T.Errorf("Terragrunt exits with %d, and %d of %d plans are empty:\n%s", outcome.Code, strings.Count(text, "No changes."), stacks, text)
	}
}

// Read returns a file, with each run of white space as one space.
func (m *Monolith) Read(path string) string {
	m.T.Helper()
	content, err := os.ReadFile(filepath.Join(m.Dir, path))
	m.Must(err)
	return strings.Join(strings.Fields(string(content)), " ")
}

// Replace edits a file, which must hold old.
func (m *Monolith) Replace(path, old, replacement string) {
	m.T.Helper()
	content, err := os.ReadFile(filepath.Join(m.Dir, path))
	m.Must(err)
	m.Holds(string(content), old)
	m.Must(os.WriteFile(filepath.Join(m.Dir, path), []byte(strings.Replace(string(content), old, replacement, 1)), 0o644))
}

// Holds checks that text has each of parts, and none of those that start with "!".
func (m *Monolith) Holds(text string, parts ...string) {
	m.T.Helper()
	for _, part := range parts {
		if wanted, isAbsent := strings.CutPrefix(part, "!"); strings.Contains(text, wanted) == isAbsent {
			m.T.Errorf("wanted %q in:\n%s", part, text)
		}
	}
}

// Snapshot reads the code and the monolith's local state.
func (m *Monolith) Snapshot() map[string]string {
	files := map[string]string{}
	m.Must(filepath.WalkDir(m.Dir, func(path string, entry fs.DirEntry, err error) error {
		switch name := entry.Name(); {
		case err != nil:
			return err
		case entry.IsDir() && (name == ".git" || carve.IsWorkingFile(name)):
			return filepath.SkipDir
		case !entry.IsDir() && name != ".terraform.lock.hcl":
			content, _ := os.ReadFile(path)
			files[fsutil.Rel(m.Dir, path)] = string(content)
		}
		return nil
	}))
	return files
}

// Code is Snapshot without the states.
func (m *Monolith) Code() map[string]string {
	files := m.Snapshot()
	maps.DeleteFunc(files, func(path, _ string) bool { return strings.Contains(path, ".tfstate") })
	return files
}

// Unchanged compares the folder with a Snapshot, or with Code if that is what before is.
func (m *Monolith) Unchanged(before map[string]string) {
	m.T.Helper()
	now := m.Snapshot()
	if _, hasState := before["terraform.tfstate"]; !hasState {
		now = m.Code()
	}
	for path, content := range now {
		if old, existed := before[path]; !existed || old != content {
			m.T.Errorf("%s is new or has changed:\n%s", path, content)
		}
	}
	for path := range before {
		if _, exists := now[path]; !exists {
			m.T.Errorf("%s is gone", path)
		}
	}
}

// NoneInClear checks that no file but the code itself holds text.
func (m *Monolith) NoneInClear(text string, dirs ...string) {
	m.T.Helper()
	for _, dir := range append(dirs, m.Dir) {
		_ = filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && filepath.Ext(path) != ".tf" && filepath.Base(path) != carve.MapFile {
				if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(text)) || filepath.Ext(path) == ".tfplan" && bytes.HasPrefix(content, []byte("PK")) {
					m.T.Errorf("%s is in the clear", path)
				}
			}
			return nil
		})
	}
}

// IsDone reports whether TrySplit found the split made, or made it.
func IsDone(err error) bool { return err == nil || errors.Is(err, carve.ErrNothingLeft) }
