package runner

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"

	"github.com/yuba/yuba/internal/runner/protocol"
)

// commandStep runs a person's command. What it prints goes to that person, and never to the log.
func (r *runner) commandStep(ctx context.Context) error {
	command := r.request.Command
	if err := command.Check(); err != nil {
		return err
	}
	words := slices.Clone(command.Words)
	last := &words[len(words)-1]
	if command.Name() == "force-unlock" {
		// The only lock that this command breaks is the one that it names.
		r.request.EndedPods = []string{*last}
	}
	if err := inOrder(ctx, r.checkout, r.fetchRest, r.initialise); err != nil {
		return err
	}
	if command.Name() == "state push" {
		*last = filepath.Join(r.WorkDir, "pushed.tfstate")
		if err := r.fetchInput(ctx, *last); err != nil {
			return err
		}
	}
	// From here on, a cancellation has to interrupt tofu.
	if err := r.api.send(ctx, &r.report, true); err != nil {
		return err
	}
	r.say("Running %s", command.Name())
	var printed bytes.Buffer
	request := r.command(words[0], words[1:]...)
	request.Stdout, request.SecretVariables, request.NoMocks = &printed, r.secretVariables, true
	run := func() error { return r.engine.Run(ctx, request) }
	var err error
	switch {
	case command.Name() != "force-unlock":
		err = r.despiteDeadLock(ctx, run)
	case r.unlocked:
		printed.WriteString("The state is unlocked.\n")
	default:
		err = run()
	}
	uninterrupted := context.WithoutCancel(ctx)
	if command.Writes() {
		err = errors.Join(err, r.readOutcome(uninterrupted, err == nil))
	}
	if err != nil {
		return err
	}
	return r.api.store(uninterrupted, protocol.OutputParts, protocol.Gzip(printed.Bytes()))
}

func (r *runner) fetchInput(ctx context.Context, path string) error {
	packed, err := r.api.load(ctx, protocol.InputParts)
	if err != nil {
		return err
	}
	input, err := protocol.Gunzip(packed)
	if err != nil {
		return err
	}
	return os.WriteFile(path, input, 0o600)
}
