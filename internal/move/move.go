// Package move is `yuba move`: it edits the code so that a stack, or a part of one, is somewhere else,
// and records that in moves.hcl. It writes no state.
package move

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/git"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/stackfile"
)

// Options say how a move is made.
type Options struct {
	Engine *engine.Engine
	Env    proc.Env
	// AllowChanges goes ahead although the next plan may not be empty.
	AllowChanges bool
	// DryRun says that the move will not be committed, so that nothing need run.
	DryRun bool
	// Progress, if set, is told of the steps that take time.
	Progress func(text string)
}

// Move is a move that has been worked out and checked. No file has changed yet.
type Move struct {
	// Root is the top of the repository.
	Root   string
	Blocks []moves.Move
	// Warnings are the changes that were allowed, and Notes what else the user should know.
	Warnings hcl.Diagnostics
	Notes    []string

	options Options
	steps   []step
	// copies maps the files whose content goes into others to those.
	copies map[string]string
}

// mover works a move out in a draft.
type mover struct {
	*Move
	draft  *draft
	host   config.Host
	reader *module.Reader
	// changes are the ways in which the next plan would not be empty.
	changes hcl.Diagnostics
	// relocated says that files have moved.
	relocated bool
	// values are those of the exports, as far as a plan has shown them.
	values  map[string]cty.Value
	exports []*carve.Export
}

// Prepare works out a move. It fails for what cannot be done right.
func Prepare(ctx context.Context, request Request, options Options) (*Move, error) {
	m, err := rehearse(ctx, request, options, nil)
	if err != nil || len(m.exports) == 0 || options.DryRun {
		return m.Move, err
	}
	values, notes := learnValues(ctx, request.From, m.exports, options)
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if m, err = rehearse(ctx, request, options, values); err != nil {
		return nil, err
	}
	m.Notes = append(m.Notes, notes...)
	return m.Move, nil
}

func rehearse(ctx context.Context, request Request, options Options, values map[string]cty.Value) (*mover, error) {
	m := &mover{reader: new(module.Reader), host: options.Engine.StaticHost("plan", nil), values: values}
	root, err := request.root()
	if err != nil {
		return m, err
	}
	if _, err := moves.Read(root); err != nil {
		return m, err
	}
	if m.draft, err = newDraft(root); err != nil {
		return m, err
	}
	defer m.draft.close()
	m.Move = &Move{Root: root, options: options, copies: map[string]string{}}
	from, to := m.draft.path(request.From), m.draft.path(request.To)
	if len(request.Take) == 0 && (!request.Merge || !isStack(to)) {
		err = m.rename(ctx, from, to)
	} else {
		err = m.transfer(ctx, from, to, request)
	}
	if err == nil && len(m.changes) > 0 && !options.AllowChanges {
		m.changes[len(m.changes)-1].Detail += "\nOr pass --allow-changes, and read the next plan with care."
		err = m.changes
	}
	if err != nil {
		m.Move = nil
		return m, m.draft.inRealTerms(err)
	}
	m.Warnings, _ = errors.AsType[hcl.Diagnostics](m.draft.inRealTerms(m.changes))
	for _, warning := range m.Warnings {
		warning.Severity = hcl.DiagWarning
	}
	m.steps = m.draft.steps
	return m, nil
}

func isStack(dir string) bool { return config.FindFile(dir) != "" || module.HasCode(dir) }

// checkMovable refuses a stack that cannot be read, or whose files are not the user's own.
func (m *mover) checkMovable(s *stack) error {
	if owner := stackfile.OwnerOf(s.Config.Dir); owner != "" {
		return fmt.Errorf("%s is generated from %s. Change that file, and record the move in %s by hand",
			m.draft.name(s.Config.Dir), m.draft.name(filepath.Join(owner, config.StackFileName)), moves.FileName)
	}
	if len(s.problems) > 0 {
		return s.problems
	}
	return nil
}

func (m *mover) note(format string, args ...any) {
	if text := m.draft.real(fmt.Sprintf(format, args...)); !slices.Contains(m.Notes, text) {
		m.Notes = append(m.Notes, text)
	}
}

// record adds a block to moves.hcl. Its sides are spelled as they are there.
func (m *mover) record(from, to string) error {
	block, err := moves.New(from, to)
	block.ID = strings.ToLower(rand.Text()[:6])
	m.Blocks = append(m.Blocks, block)
	return err
}

// Commit makes all the changes, or none.
func (m *Move) Commit(ctx context.Context) error {
	ignored := m.ignoredOrigins(ctx)
	former := map[string]engine.FormerBackend{}
	for _, block := range m.Blocks {
		if block.Kind != moves.Block {
			former[block.From.Stack] = m.options.Engine.BackendOf(ctx, filepath.Join(m.Root, block.From.Stack))
		}
	}
	var t transaction
	for _, s := range m.steps {
		if err := t.do(s); err != nil {
			return t.abandon(err)
		}
	}
	err := m.keepIgnored(ctx, &t, ignored)
	if err == nil {
		err = m.writeBlocks(ctx, &t, former)
	}
	if err != nil {
		return t.abandon(err)
	}
	removeEmptyDirs(m.Root, m.steps)
	m.noteMentions(ctx)
	return nil
}

// writeBlocks also says where the state of a stack that is gone was, if the new code does not tell.
func (m *Move) writeBlocks(ctx context.Context, t *transaction, former map[string]engine.FormerBackend) (err error) {
	if len(m.Blocks) == 0 {
		return nil
	}
	for i, block := range m.Blocks {
		if block.Kind == moves.Block {
			continue
		}
		if m.Blocks[i].FromState, err = m.options.Engine.FromState(ctx, m.Root, block, former[block.From.Stack]); err != nil {
			return err
		}
	}
	path := filepath.Join(m.Root, moves.FileName)
	text, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if text, err = moves.Append(text, m.Blocks...); err != nil {
		return err
	}
	return t.do(step{path: fsutil.Real(path), file: &carve.File{Content: text}})
}

// noteMentions names the files, such as those of CI, that still spell the path of a stack that is gone.
func (m *Move) noteMentions(ctx context.Context) {
	repo, err := git.Open(ctx, m.Root, m.options.Env)
	if err != nil {
		return
	}
	for _, block := range m.Blocks {
		// A path of one name is too common a word.
		if block.Kind == moves.Block || !strings.Contains(block.From.Stack, "/") {
			continue
		}
		files, _ := repo.FilesMentioning(ctx, block.From.Stack)
		if files = slices.DeleteFunc(files, func(file string) bool { return file == moves.FileName }); len(files) > 0 {
			m.Notes = append(m.Notes, fmt.Sprintf("These files still spell %s: %s", block.From.Stack, strings.Join(files, ", ")))
		}
	}
}

// FileChange is what a move does to one file or folder. Action is add, edit, remove or move, which alone has a From.
type FileChange struct{ Action, Path, From string }

// Files lists the changes by their paths afterwards. It is to be called before Commit.
func (m *Move) Files() []FileChange {
	final, renamed := map[string]*carve.File{}, map[string]string{}
	var changes []FileChange
	for _, s := range m.steps {
		if s.from != "" {
			renamed[s.from], changes = s.path, append(changes, FileChange{"move", s.path, s.from})
		} else {
			final[s.path] = s.file
		}
	}
	if len(m.Blocks) > 0 {
		final[filepath.Join(m.Root, moves.FileName)] = &carve.File{Link: "?"}
	}
	for path, file := range final {
		before, _ := readFile(path)
		path, _ = follow(renamed, path)
		switch _, arrives := follow(inverse(renamed), path); {
		case before == nil && file == nil:
		case file == nil:
			changes = append(changes, FileChange{Action: "remove", Path: path})
		case before == nil && !arrives:
			changes = append(changes, FileChange{Action: "add", Path: path})
		case before == nil || before.Link != file.Link || string(before.Content) != string(file.Content):
			changes = append(changes, FileChange{Action: "edit", Path: path})
		}
	}
	slices.SortFunc(changes, func(a, b FileChange) int {
		return cmp.Or(strings.Compare(a.Path, b.Path), strings.Compare(b.Action, a.Action))
	})
	return slices.Compact(changes)
}

func inverse(places map[string]string) map[string]string {
	back := map[string]string{}
	for from, to := range places {
		back[to] = from
	}
	return back
}
