package tofu

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/proc"
)

// Files that tofu keeps in a working folder.
// MaxFileBytes is the largest plan or state that yuba reads.
const MaxFileBytes = 2 << 30

const (
	LockFile  = ".terraform.lock.hcl"
	StateFile = "terraform.tfstate"
	// ErroredFile is where tofu leaves a state that the backend did not take.
	ErroredFile = "errored.tfstate"
)

// LockedVersions gives the version of each provider in a folder's lock file, by its address without the registry.
func LockedVersions(dir string) map[string]string {
	versions := map[string]string{}
	content, _ := os.ReadFile(filepath.Join(dir, LockFile))
	for _, match := range regexp.MustCompile(`provider "[^/"]+/([^"]+)" \{\s+version\s+= "([^"]+)"`).FindAllSubmatch(content, -1) {
		versions[string(match[1])] = string(match[2])
	}
	return versions
}

// DataDir is where init keeps its results, usually .terraform.
type DataDir string

// DataDirOf is the data folder that tofu uses when run in dir.
func DataDirOf(dir string, env proc.Env) DataDir {
	if custom := env["TF_DATA_DIR"]; custom != "" {
		return DataDir(fsutil.Abs(dir, custom))
	}
	return DataDir(filepath.Join(dir, ".terraform"))
}

// Path joins names onto the folder.
func (d DataDir) Path(names ...string) string {
	return filepath.Join(append([]string{string(d)}, names...)...)
}

// Backend is a backend's type with its settings as decoded JSON.
type Backend struct {
	Type   string
	Config map[string]any
}

// Backend returns the backend that init recorded, or nil.
func (d DataDir) Backend() *Backend {
	var record struct{ Backend *Backend }
	if data, err := os.ReadFile(d.Path(StateFile)); err != nil || json.Unmarshal(data, &record) != nil {
		return nil
	}
	return record.Backend
}

// InitLocal makes the folder what init would for a local backend at path, with another folder's modules and providers.
// Workspaces is its workspace_dir, or "".
func (d DataDir) InitLocal(path, workspaces string, like DataDir) error {
	settings := map[string]any{"path": path, "workspace_dir": nil}
	if workspaces != "" {
		settings["workspace_dir"] = workspaces
	}
	record, _ := json.Marshal(map[string]any{"version": 3, "backend": map[string]any{"type": "local", "config": settings}})
	return errors.Join(os.MkdirAll(d.Path(), 0o700), os.WriteFile(d.Path(StateFile), record, 0o600),
		os.Symlink(like.Path("modules"), d.Path("modules")), os.Symlink(like.Path("providers"), d.Path("providers")))
}

// Workspace is the selected workspace.
func (d DataDir) Workspace(env proc.Env) string {
	if name := env["TF_WORKSPACE"]; name != "" {
		return name
	}
	if data, _ := os.ReadFile(d.Path("environment")); strings.TrimSpace(string(data)) != "" {
		return strings.TrimSpace(string(data))
	}
	return "default"
}
