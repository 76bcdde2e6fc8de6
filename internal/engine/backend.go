package engine

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/backend"
	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/hook"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/timing"
	"github.com/yuba/yuba/internal/tofu"
)

// variables are the sources of the root module's variables, once the working folder is ready.
func (s *Session) variables() module.Variables {
	return module.Variables{Dir: s.WorkDir, Inputs: s.Config.Inputs, Env: s.env, Args: s.args}
}

func (s *Session) readBackend(root *module.Module, variables module.Variables) (found backend.Backend, err error) {
	initArgs := s.args
	if s.req.Command != "init" {
		initArgs, err = s.configuredArgs("init")
	}
	return backend.Read(root, variables, s.Config.RemoteState, initArgs), err
}

var errNotPlainS3 = errors.New("the state is not plainly on S3")

// readS3State takes one request, where tofu would take a process. It gives nil if there is no state.
func (s *Session) readS3State(ctx context.Context) ([]byte, error) {
	located := s.backend.Completed(s.dataDir().Backend())
	if s.backend.Kind != "s3" || s.encrypts() || !located.IsKnown() || len(s.root().Backend().Blocks) > 0 {
		return nil, errNotPlainS3
	}
	defer timing.Start(ctx, s.req.Dir, "read from S3")()
	return s.engine.states.Read(ctx, located.Settings, s.dataDir().Workspace(s.env), s.env, tofu.MaxFileBytes)
}

// SharedState is the error for two stacks that have one state.
func SharedState(first, second string) error {
	return problem("Two stacks have one state", fmt.Sprintf(
		"%s and %s resolve to the same state, so applying one would destroy what the other made. Give each its own backend key or path.",
		min(first, second), max(first, second)), nil)
}

// claimState is the last defence, for backends that only evaluation and hooks could tell.
func (s *Session) claimState() error {
	identity := s.backend.Identity(s.WorkDir, s.env)
	if identity == "" || s.args.Value("state") != "" || len(s.deps.madeUp) > 0 || s.ahead {
		return nil
	}
	if owner, _ := s.engine.owners.LoadOrStore(identity, s.Config.Dir); owner != s.Config.Dir {
		return SharedState(owner.(string), s.Config.Dir)
	}
	return nil
}

var (
	workspaceSelect = regexp.MustCompile(`\bworkspace\s+(select|new)\b`)
	commandEnd      = regexp.MustCompile(`;|&&|\|\||\n`)
)

// selectsWorkspace reports whether only running the hooks tells which workspace is meant.
func (s *Session) selectsWorkspace() bool {
	return slices.ContainsFunc(slices.Concat(s.Config.Terraform.BeforeHooks, s.Config.Terraform.AfterHooks), func(h config.Hook) bool {
		return strings.Contains(strings.Join(h.Execute, " "), "workspace") || workspaceSelect.MatchString(hook.Text(h, s.WorkDir))
	})
}

// selectWorkspaceForOutput makes the before-hooks that select the workspace for apply do so for output too.
// Otherwise a dependent would read whichever workspace was selected last.
func (s *Session) selectWorkspaceForOutput() error {
	selects := func(h config.Hook) bool { return workspaceSelect.MatchString(hook.Text(h, s.WorkDir)) }
	if slices.ContainsFunc(hook.For(s.Config, "output").Before, selects) {
		return nil
	}
	stack := *s.Config
	stack.Terraform.BeforeHooks = slices.Clone(stack.Terraform.BeforeHooks)
	for i, h := range stack.Terraform.BeforeHooks {
		if !slices.Contains(h.Commands, "apply") || !selects(h) {
			continue
		}
		// What is not for a plan may change something, and nobody has agreed to that.
		doesMore := slices.ContainsFunc(commandEnd.Split(strings.Join(h.Execute, " "), -1), func(command string) bool {
			return strings.TrimSpace(command) != "" && !workspaceSelect.MatchString(command)
		})
		lacksInputs := hasUnknownInput(s.Config) && strings.Contains(hook.Text(h, s.WorkDir), "TF_VAR_")
		if lacksInputs || doesMore && !slices.Contains(h.Commands, "plan") {
			return problem("Workspace is not certain", `This hook selects the workspace for apply but not for output, so the outputs could be read from another. Add "output" to its commands.`, &h.Range)
		}
		stack.Terraform.BeforeHooks[i].Commands = append(slices.Clone(h.Commands), "output")
	}
	s.Config = &stack
	return nil
}
