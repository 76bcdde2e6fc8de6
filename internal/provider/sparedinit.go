package provider

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/cache"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/workfile"
)

// ReadState gives a stack's state on S3 without tofu. It is empty if there is none.
type ReadState func(context.Context) ([]byte, error)

// AutoInit is Run for an init that nobody asked for, which need not start tofu to have its effect.
// It reports whether it did without. If tofu still asks for an init, the next call starts it.
func (p *Proxy) AutoInit(ctx context.Context, cmd proc.Cmd, remote ReadState) (spared bool, err error) {
	if _, before := p.spared.Load(cmd.Dir); before {
		return false, p.Run(ctx, cmd)
	}
	w := newWorkdir(cmd)
	first := w.hasOnlyHarmlessFlags() && !fsutil.Exists(w.backendRecord())
	err = p.init(ctx, w, func(packages []*installed) bool {
		spared = first && p.finishInit(ctx, w, packages, remote)
		return spared
	})
	if spared {
		p.spared.Store(cmd.Dir, true)
	} else if err == nil && first && w.code != nil {
		p.buckets.Store(w.bucketKey(), true)
	}
	return spared, err
}

// finishInit does what is left of a first init once the providers are in place, and reports whether it could.
func (p *Proxy) finishInit(ctx context.Context, w *workdir, packages []*installed, remote ReadState) bool {
	root := w.code.tree.Modules[""]
	if len(root.Files) == 0 || w.hasEarlierState(root) {
		return false
	}
	if state, err := p.stateForInit(ctx, w, remote); err != nil || !w.needsExactly(packages, state) {
		return false
	}
	if len(w.code.tree.Modules) > 1 && len(remoteCalls(w.code.tree)) == 0 {
		records, plain := localRecords(w, w.code.tree)
		if !plain || w.writeManifest(records) != nil {
			return false
		}
	}
	// With no hash in the record, tofu's next command compares each setting with the code, and then adds it.
	return root.Backend() == nil || writeJSON(w.backendRecord(), map[string]any{
		"version": 3, "backend": map[string]any{"type": root.Backend().Name(), "config": constantSettings(root.Backend())},
	}) == nil
}

var errUntriedBackend = errors.New("only tofu can tell whether the backend is valid")

// stateForInit fails unless tofu is sure to accept the backend. The record of one that it refuses would be in the way of the mended one.
func (p *Proxy) stateForInit(ctx context.Context, w *workdir, remote ReadState) ([]byte, error) {
	file := defaultState
	if backend := w.code.tree.Modules[""].Backend(); backend != nil {
		bucket := w.bucketKey()
		if _, reached := p.buckets.Load(bucket); reached && bucket != "" {
			return remote(ctx)
		}
		if file = backend.Text("path"); backend.Name() != "local" || len(constantSettings(backend)) != 1 || file == "" {
			return nil, errUntriedBackend
		}
	}
	state, err := os.ReadFile(w.path(file))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	return state, err
}

// constantSettings is nil if the block has more than those.
func constantSettings(backend *module.Block) map[string]json.RawMessage {
	if len(backend.Blocks) > 0 {
		return nil
	}
	settings := map[string]json.RawMessage{}
	for name := range backend.Attributes {
		value, constant := backend.Constant(name)
		if !constant {
			return nil
		}
		settings[name] = module.JSON(value)
	}
	return settings
}

// bucketKey is the same for S3 backends that differ only in a well-formed key, and "" for any other.
func (w *workdir) bucketKey() string {
	backend := w.code.tree.Modules[""].Backend()
	if backend == nil || backend.Name() != "s3" {
		return ""
	}
	settings := constantSettings(backend)
	if key := backend.Text("key"); settings == nil || !fs.ValidPath(key) {
		return ""
	}
	delete(settings, "key")
	text, _ := json.Marshal(settings)
	return cache.Key(w.tofu.String(), string(text))
}

func (w *workdir) hasOnlyHarmlessFlags() bool {
	harmless := []string{"no-color", "input", "var", "var-file", "lock", "lock-timeout"}
	return w.cmd.Env["TF_WORKSPACE"] == "" && !slices.ContainsFunc(w.command.flags, func(f flag) bool { return !slices.Contains(harmless, f.name) })
}

// hasEarlierState reports whether init might have something to migrate, or a workspace to select.
func (w *workdir) hasEarlierState(root *module.Module) bool {
	traces := []string{w.backendRecord(), filepath.Join(w.dataDir, "environment"), w.path(workfile.WorkspacesDir)}
	if root.Backend() != nil {
		traces = append(traces, w.path(defaultState))
	}
	return slices.ContainsFunc(traces, func(path string) bool {
		_, err := os.Lstat(path)
		return !errors.Is(err, os.ErrNotExist)
	})
}

// needsExactly reports whether init would neither add a provider for the state nor drop one.
func (w *workdir) needsExactly(packages []*installed, state []byte) bool {
	locked, err := readLock(w.lockFile())
	if err != nil || len(locked) != len(packages) || len(locked) != len(w.code.constraints) {
		return false
	}
	resources, readable := parseState(state)
	return readable && !slices.ContainsFunc(resources, func(resource stateResource) bool {
		_, rest, _ := strings.Cut(resource.Provider, `provider["`)
		address, _, _ := strings.Cut(rest, `"`)
		_, found := locked.find(address)
		return !found && address != builtinProvider
	})
}

func writeJSON(path string, value any) error {
	text, err := json.MarshalIndent(value, "", "  ")
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o755)); err != nil {
		return err
	}
	return fsutil.WriteAtomic(path, text, 0o644)
}
