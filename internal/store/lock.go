package store

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/tofu"
)

// Tofu has no command that only locks. But a plan takes the lock before it asks for a variable, and keeps it
// while it waits. When its input ends, as it does if yuba dies, the plan fails and releases the lock.
const holdVariable = "yuba_holds_the_lock"

type lock struct {
	input *os.File
	ended chan struct{}
}

func (l *lock) release() {
	l.input.Close()
	<-l.ended
}

// Lock holds the state's lock until the store is closed. Args may have -lock-timeout.
func (s *Store) Lock(ctx context.Context, args ...string) error {
	if s.Files != nil {
		if err := os.MkdirAll(filepath.Dir(s.Files[0]), 0o755); err != nil {
			return err
		}
	}
	if err := s.prepare(ctx); err != nil {
		return err
	}
	stdin, input, err := os.Pipe()
	if err != nil {
		return err
	}
	held, asked := &lock{input, make(chan struct{})}, &promptWatcher{seen: make(chan struct{})}
	cmd := s.command(append([]string{"plan", "-no-color", "-input=true"}, args...)...)
	cmd.Stdin = stdin
	// An interrupt may end the wait for the lock, but must not release it under a write.
	waiting, stopWaiting := context.WithCancel(context.WithoutCancel(ctx))
	var failure error
	go func() {
		defer close(held.ended)
		defer stdin.Close()
		defer stopWaiting()
		failure = s.call(waiting, cmd, func(ctx context.Context, cmd proc.Cmd) error {
			cmd.Stdout = asked
			return cmd.Run(ctx)
		})
	}()
	select {
	case <-asked.seen:
		s.lock = held
		return nil
	case <-ctx.Done():
		stopWaiting()
	case <-held.ended:
	}
	held.release()
	if failure == nil {
		failure = errors.New("tofu ended before it had the lock")
	}
	return fmt.Errorf("cannot lock the state: %w", failure)
}

// LockID gives the ID of the lock that somebody else holds, or "". Only an attempt to take it tells.
func (s *Store) LockID(ctx context.Context) string {
	if failure, ok := errors.AsType[*tofu.Failure](s.Lock(ctx)); ok {
		return failure.Lock().ID
	}
	s.Close()
	return ""
}

// BreakLock releases the lock of a run that has ended.
func (s *Store) BreakLock(ctx context.Context, id string) error {
	if err := s.prepare(ctx); err != nil {
		return err
	}
	return s.call(ctx, s.command("force-unlock", "-force", id), run)
}

// CheckLock is an error if the lock was taken, and has ended since.
func (s *Store) CheckLock() error {
	if s.lock != nil {
		select {
		case <-s.lock.ended:
			return errors.New("the state's lock was lost, because the process that held it ended")
		default:
		}
	}
	return nil
}

type promptWatcher struct {
	said []byte
	seen chan struct{}
	once sync.Once
}

func (w *promptWatcher) Write(data []byte) (int, error) {
	if w.said = append(w.said, data...); bytes.Contains(w.said, []byte("var."+holdVariable)) {
		w.once.Do(func() { close(w.seen) })
	}
	return len(data), nil
}
