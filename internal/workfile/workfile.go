// Package workfile names the folders and files that yuba, tofu and Terragrunt leave among a user's own.
package workfile

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/tofu"
)

// Folders.
const (
	// PrivateDir holds yuba's own files for a stack.
	PrivateDir = ".yuba"
	// DataDir holds the results of init, unless TF_DATA_DIR names another.
	DataDir = ".terraform"
	// CacheDir holds the copies of a stack's source, unless download_dir names another.
	CacheDir = config.CacheDirName
	// WorkspacesDir holds the local states of workspaces, unless the backend names another.
	WorkspacesDir = "terraform.tfstate.d"
)

// Files.
const (
	// StackLock is held, in PrivateDir, while yuba runs the stack.
	StackLock = "lock"
	// Copied lists, in a copy, the files that were put there.
	Copied = ".yuba-copied"
	// RanHere marks the folder of a copy in which yuba ran tofu, which makes no DataDir for a simple module.
	RanHere = ".yuba-ran-here"
	// InitDue marks a copy in which init's hooks have yet to run.
	InitDue = ".yuba-init-due"
	// AddedCode and AddedOverride lie beside the code while tofu plans. The override comes last by name, so it wins.
	AddedCode     = "yuba_added.tf"
	AddedOverride = "zzzz_yuba_override.tf"
	// AddedProbes lies there while a plan is made only to read values off it.
	AddedProbes = "yuba_added_probes.tf"
	// StateOverride points the backend at a private state, while tofu plans a stack whose state has yet to move.
	StateOverride = "zzzz_yuba_state_override.tf"
)

var (
	// ToolDirs hold nothing of the user's code.
	ToolDirs = []string{PrivateDir, DataDir, CacheDir}
	// CopyMarkers show a folder to be a copy, under a download_dir of any name.
	CopyMarkers = []string{Copied, ".terragrunt-source-version"}
	// RunMarkers are RanHere and Terragrunt's equivalent. Both hold the path that the folder had then.
	RunMarkers = []string{RanHere, ".terragrunt-module-manifest"}
)

// IsToolDir reports whether the name is one of ToolDirs.
func IsToolDir(name string) bool { return slices.Contains(ToolDirs, name) }

// IsLeftByRun reports whether running a stack may make or change the file at a relative path.
func IsLeftByRun(path string) bool {
	name := filepath.Base(path)
	return slices.ContainsFunc(strings.Split(path, "/"), IsToolDir) || HasStateName(name) || IsStateLock(name) ||
		slices.Contains([]string{Copied, RanHere, InitDue, AddedCode, AddedOverride, AddedProbes, StateOverride, tofu.LockFile}, name)
}

var stateName = regexp.MustCompile(`\.tfstate((\.\d+)?\.backup)?$`)

// HasStateName reports whether tofu would give this name to a state or to a backup of one.
func HasStateName(path string) bool { return stateName.MatchString(path) }

// IsStateLock reports whether the file says who holds the lock of a local state.
func IsStateLock(path string) bool {
	matched, _ := filepath.Match(".*.lock.info", filepath.Base(path))
	return matched
}

// IsState recognises a state file, or a backup of one, by its name or its content.
func IsState(path string) bool {
	if HasStateName(path) {
		return true
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false
	}
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(file, stateHeaderBytes))
	return LooksLikeState(start)
}

const stateHeaderBytes = 256

// LooksLikeState recognises a state by its start, whatever the backend's path calls it.
func LooksLikeState(data []byte) bool {
	start := data[:min(len(data), stateHeaderBytes)]
	return bytes.HasPrefix(start, []byte("{")) && bytes.Contains(start, []byte(`"serial"`)) && bytes.Contains(start, []byte(`"lineage"`))
}
