package engine

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/tofu"
	"github.com/yuba/yuba/internal/workdir"
)

// ensureInit runs init if the folder plainly needs it. Subtler needs show in tofu's errors,
// and withInit then runs init and tries again.
func (s *Session) ensureInit(ctx context.Context) error {
	if len(s.deps.madeUp) > 0 && s.mayInit() && s.backend.Declared && s.usesBackend() && s.dataDir().Backend() == nil {
		// Mocks may have chosen the backend, so its record must not outlast them.
		s.onClose(func() error { return os.RemoveAll(s.dataDir().Path(tofu.StateFile)) })
	}
	if !s.needsInit() {
		return nil
	}
	return s.autoInit(ctx)
}

func (s *Session) needsInit() bool {
	return s.mayInit() && (!s.copyInUse() && s.dir.InitHooksDue(s.env, s.usesBackend()) || s.backendNeedsInit() ||
		s.req.Command != "output" && (s.lacksModules() || s.lacksProviders()))
}

func (s *Session) mayInit() bool {
	return tofu.NeedsInit(s.req.Command) && !s.initialised && !s.engine.options.NoAutoInit
}

func (s *Session) usesBackend() bool {
	return tofu.NeedsState(s.req.Command) && (s.Config.RemoteState == nil || !s.Config.RemoteState.DisableInit || s.req.Command != "init")
}

func (s *Session) backendNeedsInit() bool {
	return s.usesBackend() && (s.backendChanged() || s.backend.Declared && s.dataDir().Backend() == nil)
}

// backendChanged reports whether init's record is of another backend than the files describe.
func (s *Session) backendChanged() bool {
	record := s.dataDir().Backend()
	if record == nil || record.Type == "" {
		return false
	}
	given, err := os.ReadFile(s.dataDir().Path(givenKeysName))
	return !s.backend.Declared || !s.backend.Matches(record) || err == nil && string(given) != s.givenKeys()
}

// givenKeysName holds the names of the settings that remote_state gave to init. Tofu cannot
// notice by itself that one of them is gone.
const givenKeysName = "yuba-backend-keys"

func (s *Session) givenKeys() string {
	if state := s.Config.RemoteState; state != nil && !state.Generated {
		return strings.Join(slices.Sorted(maps.Keys(state.Config)), "\n")
	}
	return ""
}

func (s *Session) lacksModules() bool {
	installed := module.ReadInstalled(s.dataDir().Path())
	for key := range s.Code.Modules {
		if _, ok := installed[key]; key != "" && !ok {
			return true
		}
	}
	return len(s.Code.Missing) > 0
}

// lacksProviders goes by a provider's type alone, which is enough to spot a missing one.
func (s *Session) lacksProviders() bool {
	needed := s.Code.ProviderTypes()
	if len(needed) == 0 {
		return false
	}
	lock, _ := os.ReadFile(filepath.Join(s.WorkDir, tofu.LockFile))
	return slices.ContainsFunc(needed, func(providerType string) bool {
		installed, _ := fs.Glob(os.DirFS(s.dataDir().Path("providers")), "*/*/"+providerType)
		return !bytes.Contains(lock, []byte("/"+providerType+`"`)) || len(installed) == 0
	})
}

func (s *Session) autoInit(ctx context.Context) error {
	args, err := s.configuredArgs("init")
	if err = cmp.Or(err, s.checkInitAhead(ctx)); err != nil {
		return err
	}
	if !s.usesBackend() {
		if s.dataDir().Backend() != nil {
			// Even with -backend=false, init opens a recorded backend, which needs credentials.
			s.env["TF_DATA_DIR"] = s.dir.Private("validate")
		}
		args = append(args.Without("backend-config", "reconfigure", "migrate-state"), "-backend=false")
	}
	var output bytes.Buffer
	err = s.runInit(ctx, append(args, "-input=false"), &output)
	if s.engine.options.Verbose {
		s.req.notef("%s", output.String())
	}
	if failure, ok := errors.AsType[*tofu.Failure](err); ok && s.usesBackend() && failure.NeedsMigration() {
		failure.Output += fmt.Sprintf("\nYuba never moves or abandons state by itself. In %s, run `yuba init -migrate-state` to move it, "+
			"or `yuba init -reconfigure` if it is at the new place already.\n", s.Config.Dir) + s.howToFollow(ctx)
	}
	return err
}

// initBriefly prints a line for each provider or module whose version changes, and the titles of the warnings.
func (s *Session) initBriefly(ctx context.Context, args tofu.Args, stdout io.Writer) error {
	versions := func() map[string]string {
		found := map[string]string{}
		for provider, version := range tofu.LockedVersions(s.WorkDir) {
			found["provider "+provider] = version
		}
		for key, installed := range module.ReadInstalled(s.dataDir().Path()) {
			if key != "" && !module.IsLocalSource(installed.Source) {
				found["module "+key] = cmp.Or(installed.Version, installed.Source)
			}
		}
		return found
	}
	var said bytes.Buffer
	before := versions()
	err := s.runInit(ctx, args, &said)
	after := versions()
	for _, name := range plan.Differing(before, after) {
		fmt.Fprintf(stdout, "%s %s -> %s\n", name, cmp.Or(s.engine.Secrets.String(before[name]), "none"), cmp.Or(s.engine.Secrets.String(after[name]), "none"))
	}
	for _, title := range tofu.Titles(said.String(), "Warning") {
		fmt.Fprintln(stdout, "Warning: "+title)
	}
	return err
}

// runInit is init with its hooks, whether the user asked for it or not.
func (s *Session) runInit(ctx context.Context, args tofu.Args, stdout io.Writer) error {
	s.initialised = true
	if !s.usesBackend() && len(args.Values("backend")) == 0 {
		args = append(args, "-backend=false")
	}
	withBackend := len(args.Values("backend")) == 0 || args.Has("backend")
	if withBackend {
		backendArgs, err := s.backendArgs(ctx, args)
		if err != nil {
			return err
		}
		args = append(backendArgs, args...)
	}
	args, err := s.withSecretsInFiles(args)
	if err != nil {
		return err
	}
	err = s.withHooks(ctx, s.hooks("init"), func() error {
		return s.repeat(ctx, func() error {
			cmd := s.Command("init", args...)
			extra := s.extraEnv("init")
			delete(extra, "TF_DATA_DIR") // The session has chosen it.
			cmd.Env = cmd.Env.With(extra)
			return s.call(ctx, cmd, stdout)
		})
	})
	if err != nil {
		return err
	}
	if !s.copyInUse() && !s.engine.options.NoHooks { // Otherwise the hooks have yet to run or to finish.
		if err := s.dir.InitHooksDone(s.env, withBackend); err != nil {
			return err
		}
	}
	if keys := s.givenKeys(); withBackend && keys != "" {
		err = os.WriteFile(s.dataDir().Path(givenKeysName), []byte(keys), 0o644)
	} else if withBackend {
		os.Remove(s.dataDir().Path(givenKeysName))
	}
	return errors.Join(err, s.dir.CopyLockFileBack(), s.readCode(ctx))
}

// backendArgs gives init the remote_state settings. While the record still fits they are left out,
// because any -backend-config makes tofu forget those that a person gave it once.
func (s *Session) backendArgs(ctx context.Context, given tofu.Args) (tofu.Args, error) {
	var args tofu.Args
	told := given.Has("reconfigure") || given.Has("migrate-state") || given.Has("force-copy")
	if !told && (s.localStateMoved() || s.mayLeaveRecordedState(ctx)) {
		args = append(args, "-reconfigure")
	}
	state := s.Config.RemoteState
	if state == nil || state.Generated || !s.backendNeedsInit() && !told && len(given.Values("backend-config")) == 0 {
		return args, nil
	}
	// A file, since settings may be credentials or nested.
	file := hclwrite.NewEmptyFile()
	for _, name := range slices.Sorted(maps.Keys(state.Config)) {
		file.Body().SetAttributeValue(name, state.Config[name])
	}
	path, err := s.tempFile("*.tfbackend", file.Bytes())
	return append(args, "-backend-config="+path), err
}

// localStateMoved recognises a checkout that was moved or copied with its state, whose recorded
// path is therefore out of date. Following it abandons nothing.
func (s *Session) localStateMoved() bool {
	record := s.dataDir().Backend()
	if record == nil || record.Type != "local" || s.backend.Kind != "local" || !s.backend.Declared || s.backend.Matches(record) {
		return false
	}
	old, _ := record.Config["path"].(string)
	workspaces, _ := record.Config["workspace_dir"].(string)
	now := s.backend.LocalPath(nil, "default")
	if !filepath.IsAbs(old) || !filepath.IsAbs(now) || fsutil.Exists(workspaces) {
		return false
	}
	if !fsutil.Exists(old) {
		return true
	}
	before, _ := os.ReadFile(old)
	after, err := os.ReadFile(now)
	return err == nil && (workdir.StatesAgree(before, after) || sameLineage(before, after) && !fsutil.Within(s.checkout(), old))
}

func sameLineage(a, b []byte) bool {
	first, errFirst := tofu.ParseState(a)
	second, errSecond := tofu.ParseState(b)
	return errFirst == nil && errSecond == nil && first.Lineage == second.Lineage
}
