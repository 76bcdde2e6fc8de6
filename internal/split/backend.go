package split

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/state"
	"github.com/yuba/yuba/internal/store"
	"github.com/yuba/yuba/internal/tofu"
)

// backend reaches one stack's state through tofu, so that any backend and any encryption work.
// State travels by pipe, never by file.
type backend struct {
	*engine.Session
	// locked is set while the state's lock is held.
	locked *store.Store
}

func openBackend(ctx context.Context, e *engine.Engine, dir string, args tofu.Args) (*backend, error) {
	session, err := e.Open(ctx, engine.Request{Dir: dir, Command: "state", Args: append(tofu.Args{"pull"}, args...)})
	if err != nil {
		return nil, err
	}
	if err := session.RefuseUnsavedState(); err != nil {
		return nil, errors.Join(err, session.Close())
	}
	return &backend{Session: session}, nil
}

// withBackend runs use on a stack's real state. Errors name the stack.
func (s *Splitter) withBackend(ctx context.Context, dir string, use func(*backend) error) error {
	b, err := openBackend(ctx, s.real, dir, nil)
	if err == nil {
		err = errors.Join(use(b), b.close())
	}
	if err != nil {
		return fmt.Errorf("%s: %w", s.rel(dir), err)
	}
	return nil
}

func (b *backend) close() error {
	if b.locked != nil {
		b.locked.Close()
	}
	return b.Close()
}

// pull returns nil if there is no state.
func (b *backend) pull(ctx context.Context) (*state.State, error) {
	data, err := b.Capture(ctx, "state", tofu.Args{"pull"})
	if err != nil {
		return nil, err
	}
	return store.ParsePulled(data)
}

// push is never forced, so tofu itself refuses to replace another lineage or a later serial.
// Once begun it is not interrupted.
func (b *backend) push(ctx context.Context, next *state.State) error {
	if err := ctx.Err(); err != nil {
		return context.Cause(ctx)
	}
	args := []string{"push"}
	if b.locked != nil {
		if err := b.locked.CheckLock(); err != nil {
			return err
		}
		args = append(args, "-lock=false")
	}
	cmd := b.Command("state", args...)
	var output bytes.Buffer
	cmd.Args, cmd.Stdin, cmd.Stdout, cmd.Stderr = append(cmd.Args, "-"), bytes.NewReader(next.Encode()), &output, &output
	if err := b.Exec(context.WithoutCancel(ctx), cmd); err != nil {
		return fmt.Errorf("writing the state: %w\n%s", err, tofu.Plain(output.String()))
	}
	return nil
}

// store pushes a state and reads it back.
func (s *Splitter) store(ctx context.Context, b *backend, next *state.State) error {
	if err := s.localWrites().Protect(b.localFile(), func() error { return b.push(ctx, next) }); err != nil {
		return err
	}
	stored, err := b.pull(context.WithoutCancel(ctx))
	if err == nil && (stored.Digest() != next.Digest() || stored.IsEmpty() != next.IsEmpty()) {
		return errors.New("the backend does not give back the state that was written")
	}
	return err
}

// record is the backend as init recorded it, or nil.
func (b *backend) record() *tofu.Backend {
	return tofu.DataDirOf(b.WorkDir, b.Command("state", "pull").Env).Backend()
}

// localFile is the file that holds the state, or "" if the backend is not local.
func (b *backend) localFile() string {
	record := cmp.Or(b.record(), &tofu.Backend{})
	if record.Type != "" && record.Type != "local" {
		return ""
	}
	path, _ := record.Config["path"].(string)
	return fsutil.Real(fsutil.Abs(b.WorkDir, cmp.Or(path, tofu.StateFile)))
}

// isEncrypted reports whether anything may encrypt the state.
func (b *backend) isEncrypted() bool {
	return !b.Executable.IsTerraform() && (len(b.Code.Modules[""].Settings("encryption")) > 0 || b.Command("state", "pull").Env["TF_ENCRYPTION"] != "")
}

// initRecord is record without what remote_state gives to init, which is code.
func (b *backend) initRecord() *tofu.Backend {
	record := b.record()
	if record != nil && b.Config.RemoteState != nil {
		for name := range b.Config.RemoteState.Config {
			delete(record.Config, name)
		}
	}
	return record
}

// lockSource opens the source's state and holds its lock until it is closed.
func (s *Splitter) lockSource(ctx context.Context, args tofu.Args) (*backend, error) {
	session, err := s.real.Open(ctx, engine.Request{Dir: s.options.Dir, Command: "console", Args: args})
	if err != nil {
		return nil, err
	}
	b := &backend{Session: session}
	location, err := session.Location()
	if err = cmp.Or(err, session.RefusePendingMoves(ctx)); err == nil {
		b.locked = s.real.Store(location)
		err = b.locked.Lock(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, b.close())
	}
	return b, nil
}

// localWrites keeps the local states whole. A write that is undone has not happened, and the journal copes with that in every phase.
func (s *Splitter) localWrites() state.LocalWrites {
	return state.LocalWrites{
		Dir: filepath.Join(privateDir(s.options.Dir), "writing"), Base: s.options.Dir,
		Repaired: func(path string) { s.report("Put back %s, which was cut short", path) },
	}
}

// otherWorkspaces lists all but the default one.
func (b *backend) otherWorkspaces(ctx context.Context) ([]string, error) {
	listed, err := b.Capture(ctx, "workspace", tofu.Args{"list"})
	if err != nil && !strings.Contains(err.Error(), "workspaces not supported") {
		return nil, err
	}
	names := []string{tofu.DataDirOf(b.WorkDir, b.Command("workspace").Env).Workspace(b.Command("workspace").Env)}
	for line := range strings.Lines(string(listed)) {
		if fields := strings.Fields(line); len(fields) > 0 && (strings.HasPrefix(line, "* ") || strings.HasPrefix(line, "  ") && len(fields) == 1) {
			names = append(names, fields[len(fields)-1])
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == "default" }), nil
}

// checkDefaultWorkspace keeps a round from being finished or undone in another state than it began in.
func (s *Splitter) checkDefaultWorkspace() error {
	env := s.options.Engine.Env
	if name := tofu.DataDirOf(s.options.Dir, env).Workspace(env); name != "default" {
		return fmt.Errorf("the workspace %s is selected, and the split was made in the default one. Select that, and run the command again", name)
	}
	return nil
}
