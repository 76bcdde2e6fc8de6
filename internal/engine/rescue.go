package engine

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/kballard/go-shellquote"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/tofu"
)

// printedStateFiles are where yuba keeps a state that tofu could only print. The second may be on another disk.
func (s *Session) printedStateFiles() []string {
	files := []string{s.dir.Private(tofu.ErroredFile)}
	if home := s.engine.options.Env["HOME"]; filepath.IsAbs(home) {
		files = append(files, filepath.Join(home, ".yuba", fmt.Sprintf("errored-%.8x.tfstate", sha256.Sum256([]byte(s.Config.Dir)))))
	}
	return files
}

// unsavedStates lists the files that hold a state which the backend did not take, and makes them private.
func (s *Session) unsavedStates() []string {
	files := s.printedStateFiles()
	for _, dir := range s.dir.Folders(s.backend) {
		files = append(files, filepath.Join(dir, tofu.ErroredFile))
	}
	return slices.DeleteFunc(files, func(path string) bool {
		info, err := os.Stat(path)
		if err != nil || !info.Mode().IsRegular() || info.Size() == 0 {
			return true
		}
		_ = os.Chmod(path, 0o600) // Tofu leaves it readable by all.
		return false
	})
}

// checkUnsavedState lets nothing plan on, or write to, a state that lacks what an apply has made.
func (s *Session) checkUnsavedState(context.Context) error {
	words, _ := tofu.Subcommand(s.req.Command, s.req.Args)
	if s.req.Command != "plan" && !tofu.WritesState(s.req.Command, s.req.Args) || slices.Equal(words, []string{"state", "push"}) {
		return nil
	}
	return s.RefuseUnsavedState()
}

// RefuseUnsavedState is an error while there is one.
func (s *Session) RefuseUnsavedState() error {
	if files := s.unsavedStates(); len(files) > 0 {
		return problem("An earlier apply could not save its state", s.remedyForUnsaved(files[0]), nil)
	}
	return nil
}

func (s *Session) remedyForUnsaved(path string) string {
	command := shellquote.Join("yuba", "state", "push", fsutil.Rel(s.Config.Dir, path))
	if workspace := s.lastDestination().Workspace; workspace != "" && workspace != "default" {
		command = "TF_WORKSPACE=" + shellquote.Join(workspace) + " " + command
	}
	return fmt.Sprintf("What it made is recorded only in %s, so another apply would make it again. In that stack's folder, run `%s`. "+
		"If the backend has that state already, delete the file.", path, command)
}

// destination is the state that a command writes. An empty backend would take another's unsaved state without a word.
type destination struct {
	FormatVersion int    `json:"format_version"`
	Workspace     string `json:"workspace"`
	// Backend is a hash of its identity, or "" if that cannot be told.
	Backend string `json:"backend"`
}

const destinationFile = "destination.json"

func (s *Session) destination() destination {
	d := destination{FormatVersion: 1, Workspace: s.dataDir().Workspace(s.env)}
	if identity := s.backend.Identity(s.WorkDir, s.env); identity != "" && s.backend.Kind != "local" {
		d.Backend = fmt.Sprintf("%.8x", sha256.Sum256([]byte(identity)))
	}
	return d
}

func (s *Session) lastDestination() (d destination) {
	content, _ := os.ReadFile(s.dir.Private(destinationFile))
	_ = json.Unmarshal(content, &d) // Without the record, only tofu's own checks are left.
	return d
}

// noteDestination comes before the command, since the disk may be full after it.
func (s *Session) noteDestination() error {
	if s.lastDestination() == s.destination() {
		return nil
	}
	content, _ := json.Marshal(s.destination())
	return os.WriteFile(s.dir.Private(destinationFile), content, 0o600)
}

// keepUnsavedState sees to it that a state which tofu could not save is on disk, private, and named in the error.
func (s *Session) keepUnsavedState(failure *tofu.Failure) {
	if state := failure.LastState; state != nil {
		kept := slices.ContainsFunc(s.printedStateFiles(), func(path string) bool {
			return os.MkdirAll(filepath.Dir(path), 0o700) == nil && fsutil.WriteAtomic(path, state, 0o600) == nil
		})
		if !kept {
			// Losing it would be worse than showing it.
			s.req.notef("%s", state)
			failure.Output += "\nNo file could be written, so the state is printed above, secrets and all. Save it, and give it to `yuba state push`.\n"
		}
	}
	if files := s.unsavedStates(); len(files) > 0 {
		failure.Unsaved, failure.UnsavedFile = true, files[0]
		failure.Output += "\nThe apply could not save its state. " + s.remedyForUnsaved(files[0]) + "\n"
	}
}

// Push gives the backend a state file, which may be encrypted. If that was an unsaved state, the stack is free again.
func (s *Session) Push(ctx context.Context, flags tofu.Args, path string) error {
	content, err := fsutil.ReadRegular(path, tofu.MaxFileBytes)
	if err != nil {
		return fmt.Errorf("cannot push the state: %w", err)
	}
	plain := content
	if state, err := tofu.ParseState(content); err == nil && state.Encrypted != "" {
		if plain, err = s.decrypt(ctx, content); err != nil {
			return err
		}
	}
	isUnsaved := func(file string) bool {
		same, _ := os.ReadFile(file)
		return bytes.Equal(same, content)
	}
	if slices.ContainsFunc(s.unsavedStates(), isUnsaved) && !flags.Has("force") {
		meant, now := s.lastDestination(), s.destination()
		if meant.Workspace != "" && meant.Workspace != now.Workspace || meant.Backend != "" && now.Backend != "" && meant.Backend != now.Backend {
			return problem("This state was meant for another place", fmt.Sprintf("Its apply ran in the workspace %q. Push it with the workspace, "+
				"environment and flags of that apply, or with -force if the state has moved since.", meant.Workspace), nil)
		}
		if s.prepareLocalState(path, content) {
			flags = append(slices.Clone(flags), "-force")
		}
	}
	err = s.withInit(ctx, func() error {
		cmd := s.Command("state", slices.Concat([]string{"push"}, flags, []string{"-"})...)
		cmd.Stdin = bytes.NewReader(plain)
		return s.call(ctx, cmd, s.req.Stdout)
	})
	for _, unsaved := range s.unsavedStates() {
		if err == nil && isUnsaved(unsaved) {
			err = os.Remove(unsaved)
		}
	}
	return err
}

// prepareLocalState deals with a local state that nobody has written since the failed apply. That apply may
// have cut it short, and then it is set aside; or left both with one serial, and then the push needs force.
func (s *Session) prepareLocalState(unsavedPath string, unsaved []byte) (force bool) {
	path := s.backend.LocalFile(s.WorkDir, s.env)
	stored, storedErr := os.Stat(path)
	rescued, rescuedErr := os.Stat(unsavedPath)
	content, err := fsutil.ReadRegular(path, tofu.MaxFileBytes)
	newer, parseErr := tofu.ParseState(unsaved)
	if errors.Join(storedErr, rescuedErr, err, parseErr) != nil || stored.ModTime().After(rescued.ModTime()) {
		return false
	}
	if !json.Valid(content) && fsutil.WriteAtomic(s.dir.Private("damaged.tfstate"), content, 0o600) == nil {
		_ = os.Truncate(path, 0) // If it stays, tofu refuses the push.
	}
	older, err := tofu.ParseState(content)
	return err == nil && older.Lineage == newer.Lineage && older.Serial == newer.Serial
}

// decrypt has tofu read an encrypted state as if it were the stack's local one, since `state push` takes only a plain state.
func (s *Session) decrypt(ctx context.Context, encrypted []byte) ([]byte, error) {
	path, err := s.tempFile("*.tfstate", encrypted)
	if err != nil {
		return nil, err
	}
	data := tofu.DataDir(path + ".d")
	s.onClose(func() error { return os.RemoveAll(string(data)) })
	if err := data.InitLocal(path, "", s.dataDir()); err != nil {
		return nil, err
	}
	var plain bytes.Buffer
	cmd := s.Command("state", "pull")
	cmd.Env = cmd.Env.With(proc.Env{"TF_DATA_DIR": string(data), "TF_WORKSPACE": "default"})
	override := fmt.Sprintf("terraform {\n  backend \"local\" { path = %s }\n}\n", module.Quote(path))
	err = s.withCode(plan.Added{Override: override}, func() error { return s.call(ctx, cmd, verbatim{&plain}) })
	return tofu.JSONIn(plain.Bytes()), err
}
