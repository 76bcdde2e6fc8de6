package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/backend"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/redact"
	"github.com/yuba/yuba/internal/state"
	"github.com/yuba/yuba/internal/tofu"
	"github.com/yuba/yuba/internal/workfile"
)

// Store is an open location. It is not safe for concurrent use.
type Store struct {
	*Location
	// Supervise runs a command that writes, and keeps its Lock open until it ends.
	Supervise func(context.Context, proc.Cmd) error
	Secrets   *redact.Set

	scratch, dir string
	lock         *lock
}

// Close releases the lock, and removes the store's folder.
func (s *Store) Close() {
	if s.lock != nil {
		s.lock.release()
	}
	if s.scratch != "" {
		os.RemoveAll(s.scratch)
	}
	s.lock, s.scratch, s.dir = nil, "", ""
}

// prepare makes the folder: a mirror of Dir without its code, so that relative paths lead where they did.
func (s *Store) prepare(ctx context.Context) (err error) {
	if s.dir != "" {
		return nil
	}
	if err = s.Check(); err == nil {
		s.scratch, err = fsutil.TempDir("store-")
	}
	if err != nil {
		return err
	}
	b, data := s.Backend, tofu.DataDir(filepath.Join(s.scratch, "data"))
	if s.Files != nil {
		b = backend.Backend{}.With("local", map[string]cty.Value{"path": cty.StringVal(s.Files[0])})
	}
	const name = "yuba_store.tf"
	code := "terraform {\n" + b.Block() + "}\n" + s.Encryption.code + "variable \"" + holdVariable + "\" {}\n"
	root := filepath.Join(s.scratch, "root")
	if err := fsutil.Mirror(root, map[string][]byte{filepath.Join(s.Dir, name): []byte(code)}); err != nil {
		return err
	}
	s.dir = filepath.Join(root, s.Dir)
	entries, err := os.ReadDir(s.dir)
	for _, entry := range entries {
		if other := entry.Name(); other != name && (module.IsCode(other) || module.IsAutoVarFile(other) || workfile.IsLeftByRun(other) || other == workfile.WorkspacesDir || strings.Contains(other, ".tftest.") || other == "tests") {
			err = errors.Join(err, os.Remove(filepath.Join(s.dir, other)))
		}
	}
	if err != nil {
		return err
	}
	if s.Files != nil {
		return data.InitLocal(s.Files[0], "", tofu.DataDir(s.scratch))
	}
	// Init records the backend, and then fails to find the state's providers, which nothing here needs.
	cmd := s.command("init", "-no-color", "-input=false", "-plugin-dir="+s.emptyDir())
	delete(cmd.Env, "TF_WORKSPACE") // It may be yet to be made.
	if err := s.call(ctx, cmd, run); err != nil && data.Backend() == nil {
		s.Close()
		return err
	}
	return nil
}

func (s *Store) emptyDir() string {
	dir := filepath.Join(s.scratch, "empty")
	_ = os.Mkdir(dir, 0o700) // Init says so if it is missing.
	return dir
}

func run(ctx context.Context, cmd proc.Cmd) error { return cmd.Run(ctx) }

func (s *Store) command(args ...string) proc.Cmd {
	env := s.Env.With(nil)
	maps.DeleteFunc(env, func(name, _ string) bool {
		return strings.HasPrefix(name, "TF_CLI_ARGS") || strings.HasPrefix(name, "TF_VAR_") || name == "TF_INPUT" || name == "TF_WORKSPACE"
	})
	maps.Copy(env, s.Encryption.env)
	if env["TF_DATA_DIR"] = filepath.Join(s.scratch, "data"); s.Files == nil {
		env["TF_WORKSPACE"] = s.Workspace
	}
	return proc.Cmd{Path: string(s.Executable), Args: args, Dir: s.dir, Env: env, Stdout: io.Discard, Stderr: io.Discard}
}

func (s *Store) call(ctx context.Context, cmd proc.Cmd, start func(context.Context, proc.Cmd) error) error {
	return tofu.Call{Cmd: cmd, Start: start, Secrets: s.Secrets, Verbatim: true}.Run(ctx)
}

func (s *Store) mayBeEncrypted() bool { return s.Encryption.code != "" || s.Env["TF_ENCRYPTION"] != "" }

// Read gives nil if there is no state.
func (s *Store) Read(ctx context.Context) (*state.State, error) {
	if s.Files != nil {
		data, err := fsutil.ReadRegular(s.Files[0], tofu.MaxFileBytes)
		if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
			return nil, nil
		}
		if read, parseErr := state.Parse(data); err == nil && parseErr == nil {
			return read, nil
		}
	}
	if err := s.prepare(ctx); err != nil {
		return nil, err
	}
	var printed bytes.Buffer
	cmd := s.command("state", "pull")
	cmd.Stdout = &printed
	if err := s.call(ctx, cmd, run); err != nil {
		return nil, err
	}
	return ParsePulled(printed.Bytes())
}

// ParsePulled reads what `state pull` prints. It gives nil if there is no state.
func ParsePulled(printed []byte) (*state.State, error) {
	if bytes.IndexByte(printed, '{') >= 0 {
		printed = tofu.JSONIn(printed)
	}
	pulled, err := state.Parse(printed)
	// Where a remote backend has no state, tofu prints an empty one without a lineage.
	if errors.Is(err, state.ErrAbsent) || err == nil && pulled.Lineage == "" && pulled.IsEmpty() {
		return nil, nil
	}
	return pulled, err
}

// Create writes a state to a local file that nobody else uses yet.
func (s *Store) Create(ctx context.Context, content *state.State) error {
	if !s.mayBeEncrypted() {
		return state.WriteDurably(s.Files[0], content.Encode())
	}
	if err := state.WriteDurably(s.Files[0], nil); err != nil {
		return err
	}
	return s.push(ctx, content)
}

// Replace puts next in the place of the state that was last read, which may be nil, and gives it as it is
// stored. The store must be locked. A write that has begun is not interrupted.
func (s *Store) Replace(ctx context.Context, last, next *state.State, local state.LocalWrites) (*state.State, error) {
	// For a backend that has no lock. Tofu's own check would refuse the new lineage.
	now, err := s.Read(ctx)
	if err != nil {
		return nil, err
	} else if !isSame(now, last) {
		return nil, errors.New("another run has written the state meanwhile. Give the backend a lock, and run the command again")
	}
	if last != nil && next.Serial <= last.Serial {
		next = next.Clone()
		next.Serial = last.Serial + 1
	}
	switch {
	case s.Files != nil:
		err = local.Protect(s.Files[0], func() error { return s.push(ctx, next) })
	case now == nil:
		// A backend gives its first state a lineage of its own.
		if err = s.push(ctx, state.New()); err != nil {
			break
		}
		fallthrough
	default:
		err = s.push(ctx, next)
	}
	if err != nil {
		return nil, err
	}
	stored, err := s.Read(context.WithoutCancel(ctx))
	if err == nil && (stored == nil || stored.Lineage != next.Lineage || stored.Digest() != next.Digest()) {
		err = errors.New("the backend does not give back the state that was written")
	}
	if err != nil {
		return nil, err
	}
	return stored, s.syncCopies()
}

func isSame(a, b *state.State) bool {
	return a == b || a != nil && b != nil && a.Lineage == b.Lineage && a.Serial == b.Serial
}

func (s *Store) push(ctx context.Context, next *state.State) error {
	if err := context.Cause(ctx); err != nil {
		return err
	}
	if err := errors.Join(s.prepare(ctx), s.CheckLock()); err != nil {
		return err
	}
	cmd := s.command("state", "push", "-force", "-lock=false", "-")
	if cmd.Stdin = bytes.NewReader(next.Encode()); s.lock != nil {
		cmd.Lock = s.lock.input // So the lock outlasts the write, also if yuba does not.
	}
	if err := s.call(context.WithoutCancel(ctx), cmd, s.Supervise); err != nil {
		return fmt.Errorf("writing the state: %w", err)
	}
	return nil
}

func (s *Store) syncCopies() error {
	if len(s.Files) < 2 {
		return nil
	}
	content, err := os.ReadFile(s.Files[0])
	for _, path := range s.Files[1:] {
		if err == nil {
			err = fsutil.WriteAtomic(path, content, 0o600)
		}
	}
	return err
}
