package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/sensitive"
	"github.com/yuba/yuba/internal/tofu"
)

// Run hands one command to tofu, between its hooks.
func (e *Engine) Run(ctx context.Context, req Request) error {
	s, err := e.Begin(ctx, req)
	if s == nil {
		return err
	}
	return s.End(ctx, s.Run(ctx))
}

// Run hands the request's command to tofu, as the user gave it. One that writes state runs once.
func (s *Session) Run(ctx context.Context) error {
	err, rules := s.run(ctx), s.rules()
	rules.Off = rules.Off || !tofu.WritesState(s.req.Command, s.req.Args)
	return rules.Attach(err)
}

func (s *Session) run(ctx context.Context) error {
	command, stdout := s.req.Command, orDiscard(s.req.Stdout)
	words, _ := tofu.Subcommand(command, s.req.Args)
	args := func() []string { return slices.Concat(words[1:], tofu.Join(s.args, s.operands)) }
	if tofu.GivesValues(command, s.req.Args) {
		stdout = verbatim{stdout}
	} else if command == "show" || command == "state" {
		s.learnSecrets(ctx)
	}
	if tofu.WritesState(command, s.req.Args) && !slices.Equal(words, []string{"state", "push"}) || command == "plan" {
		if err := s.RefusePendingMoves(ctx); err != nil {
			return err
		}
	}
	if command == "force-unlock" {
		if found, err := s.unlockOtherSide(ctx); found || err != nil {
			return err
		}
	}
	once := func() error { return s.call(ctx, s.Command(command, args()...), stdout) }
	switch {
	case command == "init" && s.req.Label != "":
		return s.initBriefly(ctx, tofu.Join(s.args, s.operands), stdout)
	case command == "init":
		return s.runInit(ctx, tofu.Join(s.args, s.operands), stdout)
	case command == "console":
		cmd := s.Command(command, args()...)
		cmd.Stdin, cmd.Stdout, cmd.Stderr = s.req.Stdin, terminal(s.req.Stdout), s.req.Stderr
		return s.Exec(ctx, cmd)
	case slices.Equal(words, []string{"state", "push"}) && len(s.operands) == 1 && s.operands[0] != "-":
		return s.Push(ctx, s.args, s.findFile(s.operands[0], true))
	case tofu.NeedsInputs(command) && command != "test":
		return s.runWithInputs(ctx, once)
	case tofu.WritesState(command, s.req.Args):
		return s.withInit(ctx, once)
	}
	err := s.repeat(ctx, once)
	if err == nil && command == "providers" {
		return s.dir.CopyLockFileBack()
	}
	return err
}

// runWithInputs is for import and refresh, and for a backend that plans and applies by itself.
func (s *Session) runWithInputs(ctx context.Context, once func() error) error {
	mocked := s.req.Command == "plan" && len(s.deps.madeUp) > 0
	if mocked && s.args.Value("out") != "" {
		return errors.New("a plan made with mock outputs cannot be saved by tofu itself")
	}
	if err := cmp.Or(s.claimState(), s.completeInputs(ctx, nil)); err != nil {
		return err
	}
	err := s.withInit(ctx, func() error { return s.withMarks("", func(*sensitive.Marks, plan.Added) error { return once() }) })
	if mocked {
		s.req.notef("\nThis plan is mocked: it uses made-up outputs for %s.", strings.Join(s.deps.madeUp, ", "))
		if err == nil && s.args.Has("detailed-exitcode") {
			return tofu.ErrChanges
		}
	}
	return err
}

// terminal is the file behind a writer, for a program that talks to the terminal itself.
func terminal(w io.Writer) io.Writer {
	if wrapper, ok := w.(interface{ Unwrap() *os.File }); ok {
		return wrapper.Unwrap()
	}
	return w
}

// learnSecrets reads the dependencies' sensitive outputs, for a command that prints state but
// needs no inputs. Where they cannot be read, tofu's own hiding is all there is.
func (s *Session) learnSecrets(ctx context.Context) {
	if s.deps.policy == withoutOutputs && len(s.Config.Dependencies) > 0 {
		_, _ = s.engine.Evaluate(ctx, s.req)
	}
}
