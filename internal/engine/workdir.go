package engine

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"path/filepath"
	"strings"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/tofu"
	"github.com/yuba/yuba/internal/workdir"
)

func (s *Session) lock(ctx context.Context) error {
	s.dir = workdir.New(s.Config)
	s.onClose(s.dir.Close)
	return s.dir.Lock(ctx, s.engine.options.Env, func() { s.note("Waiting for another run of yuba to leave " + s.Config.Dir + ".") })
}

func (s *Session) claimDataDir(context.Context) error {
	changes, err := s.dir.ClaimDataDir(s.env)
	maps.Copy(s.env, changes)
	return err
}

// prepareWorkDir fetches and copies terraform.source, with the hooks around that.
func (s *Session) prepareWorkDir(ctx context.Context) error {
	hooks := s.hooks("terragrunt-read-config")
	hooks.Dir = s.Config.Dir
	if err := hooks.RunAfter(ctx, nil); err != nil {
		return err
	}
	settings := s.Config.Terraform
	if settings.Source == "" || s.copyInUse() {
		return nil
	}
	root, _ := config.SplitSource(settings.Source, s.Config.Dir)
	var fetched string
	err := s.rules().Repeat(ctx, s.note, func() (err error) {
		fetched, err = s.engine.sources.Fetch(ctx, root)
		return err
	})
	if err != nil {
		return problem(cannotFetch, err.Error()+". Check terraform.source.", &settings.SourceRange)
	}
	if changed, err := s.dir.Copy(fetched); err != nil || !changed {
		return err
	}
	return s.withHooks(ctx, s.hooks("init-from-module"), func() error { return nil })
}

func (s *Session) generate(context.Context) error {
	if s.engine.callers.Generated(s.Config.Dir, fsutil.Real(s.WorkDir)) && !tofu.NeedsInputs(s.req.Command) {
		return nil // Any other command needs them made from the outputs that it has read itself.
	}
	for _, block := range s.Config.Generate {
		if path := fsutil.Abs(s.WorkDir, block.Path); !module.IsCode(filepath.Base(path)) && !strings.Contains(filepath.Base(path), ".tfvars") {
			before, _ := fsutil.ReadRegular(path, tofu.MaxFileBytes)
			defer func() {
				if after, _ := fsutil.ReadRegular(path, tofu.MaxFileBytes); !bytes.Equal(before, after) {
					s.engine.dataRewrites.Add(1)
				}
			}()
		}
	}
	return s.dir.Generate(workdir.GenerateOptions{
		HoldsSecret: s.engine.Secrets.Holds, MadeUp: len(s.deps.madeUp) > 0, InUse: s.engine.callers.Generated(s.Config.Dir, ""),
	})
}

func (s *Session) findState(context.Context) error {
	if !tofu.NeedsState(s.req.Command) {
		return nil
	}
	if state := s.Config.RemoteState; state != nil && !s.backend.Declared && !s.codeErrors.HasErrors() {
		return problem("No backend block", fmt.Sprintf("The code has no backend for remote_state to fill in, so tofu would start a local state. "+
			"Add `generate` to remote_state, or `terraform { backend %q {} }` to the code.", state.Backend), &state.Range)
	}
	if err := s.dir.CheckWorkspace(s.env); err != nil && s.req.Command != "workspace" && s.req.Command != "init" && !s.selectsWorkspace() {
		return err
	}
	if err := s.leaveCopiedState(); err != nil {
		return err
	}
	return s.dir.FindState(s.backend, s.env)
}
