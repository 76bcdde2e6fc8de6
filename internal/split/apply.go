package split

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/yuba/yuba/internal/cutover"
	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/plural"
	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/state"
	"github.com/yuba/yuba/internal/tofu"
)

// ErrNotProven is returned for a split that may not be applied.
var ErrNotProven = errors.New("the split is not proven, so nothing was changed")

const finishSplit = "`yuba split apply` has finished the split, or `yuba split undo` has taken it back"

// Apply cuts over to a proven split. The stacks get their objects before the source lets go of
// them, and the source's state changes before its code. So at no moment is an object in no state,
// and no plan would destroy one.
func (s *Splitter) Apply(ctx context.Context, proof *Proof) (err error) {
	if !proof.Holds() {
		return ErrNotProven
	}
	j, err := readJournal(s.options.Dir)
	if err != nil {
		return err
	}
	source, err := s.lockSource(ctx, varFileArgs(s.options.Dir, proof.varFiles))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, source.close()) }()
	r := s.newRound(proof)
	if err := errors.Join(checkVersion(ctx, source, r.From), s.checkUnchanged(proof.before)); err != nil {
		return err
	}
	if r.Backup, err = s.backUp("before-split", proof.backup); err != nil {
		return err
	}
	j.Rounds = append(j.Rounds, r)
	if err = s.cutOver(ctx, j, source, proof); err == nil {
		return nil
	}
	// Interrupted or not, the states must not be left with two owners for one object.
	finished, settleErr := s.settle(context.WithoutCancel(ctx), j, source)
	switch {
	case settleErr != nil:
		return s.unfinishedError(fmt.Errorf("%w\n\nThe split is unfinished: %w", err, settleErr), finishSplit)
	case finished:
		return nil
	}
	return fmt.Errorf("%w\n\nThe split was rolled back, and all is as it was", err)
}

func (s *Splitter) newRound(proof *Proof) *round {
	before := maps.Clone(proof.before)
	maps.DeleteFunc(before, func(path string, _ *carve.File) bool { return proof.Code.Added[path] != nil })
	r := &round{
		Time: time.Now().UTC(), From: versionOf(proof.original), To: versionOf(proof.rest().state), VarFiles: proof.varFiles,
		Added: rebased(proof.Code.Added, s.rel), Edited: rebased(proof.Code.Edited, s.rel), Before: rebased(before, s.rel),
	}
	if proof.Code.LocalStates != "" {
		r.LocalStates = s.rel(proof.Code.LocalStates)
	}
	for _, part := range proof.stacks() {
		r.Stacks = append(r.Stacks, movement{part.stack.Name, s.rel(part.dir), part.moves, part.state.Digest()})
	}
	for _, export := range proof.Code.Exports {
		if export.Dir == s.options.Dir {
			r.Outputs = append(r.Outputs, export.Name)
		}
	}
	return r
}

func checkVersion(ctx context.Context, source *backend, expected version) error {
	current, err := source.pull(ctx)
	if now := versionOf(current); err == nil && now != expected {
		return fmt.Errorf("the state has changed since it was read (serial %d of lineage %s, now serial %d of %s). Run the command again",
			expected.Serial, expected.Lineage, now.Serial, now.Lineage)
	}
	return err
}

func (s *Splitter) checkUnchanged(before carve.Changes) error {
	now, err := snapshot(before)
	for _, path := range slices.Sorted(maps.Keys(now)) {
		if !sameFile(before[path], now[path]) {
			return fmt.Errorf("%s has changed since it was read. Run the command again", s.rel(path))
		}
	}
	return err
}

func (s *Splitter) cutOver(ctx context.Context, j *journal, source *backend, proof *Proof) error {
	r, stacks := j.last(), proof.stacks()
	steps := []struct {
		phase cutover.Phase
		do    func() error
	}{
		{cutover.WritingCode, func() error { return s.prepareStacks(ctx, r, proof) }},
		{cutover.WritingStacks, func() error {
			return s.each(len(stacks), func(i int) error { return s.writeStack(ctx, r, stacks[i]) })
		}},
		{cutover.WritingSource, func() error {
			// Once more, for a backend that has no lock.
			if err := checkVersion(ctx, source, r.From); err != nil {
				return err
			}
			if err := s.store(ctx, source, proof.rest().state); err != nil {
				return err
			}
			s.report("Wrote the state of what is left")
			return nil
		}},
	}
	for _, step := range steps {
		if err := s.advance(j, step.phase); err != nil {
			return err
		}
		if err := step.do(); err != nil {
			return err
		}
	}
	return s.finish(j)
}

// prepareStacks writes the stacks' code, and makes sure that each destination is vacant and set up like the source.
func (s *Splitter) prepareStacks(ctx context.Context, r *round, proof *Proof) error {
	if r.LocalStates != "" {
		if err := errors.Join(fsutil.PrivateDir(s.abs(r.LocalStates)), os.Chmod(s.abs(r.LocalStates), 0o700)); err != nil {
			return err
		}
	}
	if err := s.writeCode(r, r.Added); err != nil {
		return err
	}
	s.report("Wrote the code of %s", plural.Count(len(r.Stacks), "stack"))
	return s.each(len(r.Stacks), func(i int) error {
		dir := s.abs(r.Stacks[i].Dir)
		if err := s.passCredentials(ctx, dir, proof.Code.Credentials); err != nil {
			return fmt.Errorf("%s: %w", s.rel(dir), err)
		}
		return s.withBackend(ctx, dir, func(b *backend) error {
			if err := checkInitSettings(proof, b.record()); err != nil {
				return err
			}
			found, err := b.pull(ctx)
			if err == nil && !found.IsEmpty() {
				return errOccupied
			}
			return err
		})
	})
}

// passCredentials gives a stack's init what the source's was given, in a file that is soon removed.
func (s *Splitter) passCredentials(ctx context.Context, dir string, credentials map[string]string) error {
	if len(credentials) == 0 {
		return nil
	}
	code, err := s.loadStatically(ctx, dir)
	if err != nil {
		return err
	}
	// Such as an address with a password in it, which would lead the stack to the source's state.
	credentials = maps.Clone(credentials)
	maps.DeleteFunc(credentials, func(name, _ string) bool { return code.SetsInBackend(name) })
	// After a kill, the next rehearsal clears this folder.
	file := filepath.Join(s.rehearsalDir(), filepath.Base(dir)+".tfbackend")
	err = state.WriteDurably(file, []byte(strings.Join(slices.Sorted(maps.Values(credentials)), "\n")+"\n"))
	if err == nil {
		err = s.real.Run(ctx, engine.Request{Dir: dir, Command: "init", Args: tofu.Args{"-input=false", "-backend-config=" + file}})
	}
	return errors.Join(err, removeIfThere(file))
}

// checkInitSettings is for a backend that comes from a file which this split did not write, and so could not complete.
func checkInitSettings(proof *Proof, record *tofu.Backend) error {
	if record == nil || proof.backend == nil || record.Type != proof.backend.Type {
		return nil
	}
	lacking := slices.DeleteFunc(slices.Clone(proof.Code.InitSettings), func(name string) bool { return !tofu.IsBlank(record.Config[name]) })
	if len(lacking) > 0 {
		return fmt.Errorf("its backend would lack what `init -backend-config` gave the source's: %s. Add that to the backend in the file that the stacks include", strings.Join(lacking, ", "))
	}
	return nil
}

func (s *Splitter) localState(r *round, dir string) string {
	if r.LocalStates == "" {
		return ""
	}
	return localStateOf(s.abs(r.LocalStates), dir)
}

func (s *Splitter) writeStack(ctx context.Context, r *round, part *part) error {
	err := s.withBackend(ctx, part.dir, func(b *backend) error { return s.store(ctx, b, part.state) })
	if file := s.localState(r, part.dir); err == nil && fsutil.Exists(file) {
		err = os.Chmod(file, 0o600)
	}
	if err == nil {
		s.report("Wrote the state of %s", s.rel(part.dir))
	}
	return err
}

// finish makes the source's code follow its state.
func (s *Splitter) finish(j *journal) error {
	if err := s.advance(j, cutover.TrimmingCode); err != nil {
		return err
	}
	r := j.last()
	if err := s.writeCode(r, r.Edited); err != nil {
		return err
	}
	s.report("Rewrote the code here")
	return s.advance(j, cutover.Done)
}
