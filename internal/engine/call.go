package engine

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/retry"
	"github.com/yuba/yuba/internal/tofu"
)

// verbatim marks a destination that gets values as they are, because the user or yuba asked for them.
type verbatim struct{ io.Writer }

// call runs one tofu process. A failure is a *tofu.Failure.
func (s *Session) call(ctx context.Context, cmd proc.Cmd, stdout io.Writer) error {
	return s.runCall(ctx, s.prepareCall(cmd, stdout))
}

func (s *Session) prepareCall(cmd proc.Cmd, stdout io.Writer) tofu.Call {
	if cmd.Stdin == nil {
		cmd.Stdin = s.req.Stdin
	}
	cmd.Stdout, cmd.Stderr = orDiscard(stdout), s.req.stderr()
	_, asked := stdout.(verbatim)
	return tofu.Call{Cmd: cmd, Start: s.Exec, Secrets: s.engine.Secrets, Verbatim: asked}
}

func (s *Session) runCall(ctx context.Context, call tofu.Call) (err error) {
	if s.throttled > 0 {
		// Stacks that were refused together would otherwise come back together.
		places := s.engine.retries[min(s.throttled, len(s.engine.retries))-1]
		select {
		case places <- struct{}{}:
			defer func() { <-places }()
		case <-ctx.Done():
			return proc.ErrInterrupted
		}
	}
	defer func() {
		if failure, ok := errors.AsType[*tofu.Failure](err); ok && s.req.Throttled != nil && failure.Throttled() {
			s.throttled++
			s.req.Throttled()
		}
	}()
	if s.engine.options.Verbose {
		s.note("+ " + call.Path + " " + strings.Join(call.Args, " "))
	}
	if command := call.Args[0]; command == "state" || !tofu.WritesState(command, nil) {
		return call.Run(ctx)
	}
	if err := s.noteDestination(); err != nil {
		return err
	}
	err = call.Run(ctx)
	if failure, ok := errors.AsType[*tofu.Failure](err); ok {
		s.keepUnsavedState(failure)
	}
	return err
}

// note says nothing ahead of the stack's turn, which will say the same.
func (s *Session) note(text string) {
	if !s.ahead {
		s.req.notef("%s", s.engine.Secrets.String(text))
	}
}

// Capture runs a tofu command, with init and retries as needed, and returns its output as it is.
func (s *Session) Capture(ctx context.Context, command string, args tofu.Args, more ...string) ([]byte, error) {
	var output bytes.Buffer
	err := s.repeat(ctx, func() error {
		output.Reset()
		return s.call(ctx, s.Command(command, slices.Concat(args, more)...), verbatim{&output})
	})
	return output.Bytes(), err
}

func (s *Session) rules() retry.Rules {
	return retry.Rules{Errors: s.Config.Errors, Off: s.engine.options.NoRetry || s.ahead}
}

// withInit makes an attempt, and one more after an init if tofu asks for that.
func (s *Session) withInit(ctx context.Context, attempt func() error) error {
	for {
		err := attempt()
		if failure, ok := errors.AsType[*tofu.Failure](err); !ok || ctx.Err() != nil || !s.mayInit() || !failure.NeedsInit() {
			return err
		}
		if err := s.autoInit(ctx); err != nil {
			return err
		}
	}
}

// repeat is withInit for a command that may be started over after an error that may pass.
func (s *Session) repeat(ctx context.Context, attempt func() error) error {
	return s.withInit(ctx, func() error { return s.rules().Repeat(ctx, s.note, attempt) })
}
