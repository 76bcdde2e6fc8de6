// Package store reads, locks and writes the state at a location, with or without a stack that uses it. It goes
// through tofu, so that any backend and any encryption work, in a folder with no code but the backend's.
// State travels by pipe, so it is on disk only as the backend stores it.
package store

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/backend"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/tofu"
)

// Location is a state's place, with all that it takes to open it.
type Location struct {
	Backend   backend.Backend
	Workspace string
	// Files hold a local state: the first, and any copies that must stay equal to it.
	Files []string
	// Dir is the folder from which the relative paths in settings start.
	Dir        string
	Executable tofu.Executable
	Env        proc.Env
	Encryption Encryption
}

// With is another location that has the same credentials and encryption. See backend.Backend.With.
func (l *Location) With(kind string, settings map[string]cty.Value) *Location {
	changed := *l
	changed.Backend, changed.Files = l.Backend.With(kind, settings), nil
	if path := changed.Backend.LocalPath(nil, l.Workspace); path != "" {
		changed.Files = []string{fsutil.Real(fsutil.Abs(l.Dir, path))}
	}
	return &changed
}

// InFile is a local file that is encrypted as l is.
func (l *Location) InFile(path string) *Location {
	changed := *l
	changed.Backend, changed.Workspace, changed.Files = backend.Backend{Kind: "local"}, "default", []string{path}
	return &changed
}

// Identity is that of backend.Backend. It is "" when the settings do not tell.
func (l *Location) Identity() string {
	if l.Files == nil {
		return l.Backend.Identity(l.Dir, l.Env.With(proc.Env{"TF_WORKSPACE": l.Workspace, "TF_DATA_DIR": os.DevNull}))
	} else if runtime.GOOS == "darwin" {
		return strings.ToLower(l.Files[0])
	}
	return l.Files[0]
}

// String names the state, and no credential.
func (l *Location) String() string {
	if l.Files != nil {
		return l.Files[0]
	}
	parts := strings.FieldsFunc(cmp.Or(l.Identity(), l.Backend.Kind+"\x00?"), func(r rune) bool { return r == 0 })
	name, _, _ := strings.Cut(strings.Join(parts[1:], "/"), "?")
	return parts[0] + ":" + name
}

// Check says why the state cannot be opened apart from its stack, or is nil.
func (l *Location) Check() error {
	switch {
	case l.Backend.Kind == "remote" || l.Backend.Kind == "cloud":
		return fmt.Errorf("yuba cannot move state in the %s backend, which locks and plans by itself. Move it by hand", l.Backend.Kind)
	case l.Files == nil && (!l.Backend.IsKnown() || l.Identity() == ""):
		return errors.New("its files do not say where its state is. Run `yuba init` there with the backend's settings")
	}
	return l.Encryption.err
}
