// Package cache is the folder that all of a user's runs share. Anything in it can be made
// again, so a damaged entry reads as a missing one, and a failed write is no error.
package cache

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"

	"golang.org/x/sys/unix"
)

// Each layout has a folder of its own, so that different releases can share a cache.
const layout = "v1"

// Section is one kind of content.
type Section string

// The sections, each a folder.
const (
	Providers     Section = "providers"
	Installations Section = "installations"
	Schemas       Section = "schemas"
	Checks        Section = "checks"
	Sources       Section = "sources"
	Timings       Section = "timings"
	Removed       Section = "removed"
)

// Dir is the cache's folder. The empty Dir holds nothing and stores nothing.
type Dir string

// Locate says where an environment's cache belongs, whether or not it exists.
func Locate(env map[string]string) Dir {
	switch {
	case env["YUBA_CACHE_DIR"] != "":
		dir, _ := filepath.Abs(env["YUBA_CACHE_DIR"])
		return Dir(dir)
	case filepath.IsAbs(env["XDG_CACHE_HOME"]):
		return Dir(filepath.Join(env["XDG_CACHE_HOME"], "yuba"))
	case !filepath.IsAbs(env["HOME"]):
		return ""
	case runtime.GOOS == "darwin":
		return Dir(filepath.Join(env["HOME"], "Library", "Caches", "yuba"))
	}
	return Dir(filepath.Join(env["HOME"], ".cache", "yuba"))
}

// Open makes the cache. It returns the empty Dir if the cache cannot be written.
func Open(env map[string]string) Dir {
	dir := Locate(env)
	if dir == "" || os.MkdirAll(dir.root(), 0o700) != nil || unix.Access(dir.root(), unix.W_OK) != nil {
		return ""
	}
	return dir
}

func (d Dir) root() string { return filepath.Join(string(d), layout) }

// Key names an entry after all that it depends on.
func Key(parts ...string) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%d:%s", len(part), part)
	}
	return hex.EncodeToString(hash.Sum(nil)[:20])
}

// Path is where an entry is kept.
func (d Dir) Path(section Section, key string) string {
	return filepath.Join(d.root(), string(section), key)
}

// Get returns what Put stored, if that is still whole.
func (d Dir) Get(section Section, key string) ([]byte, bool) {
	if d == "" {
		return nil, false
	}
	stored, err := os.ReadFile(d.Path(section, key))
	if err != nil || len(stored) < sha256.Size {
		return nil, false
	}
	data := stored[sha256.Size:]
	if !bytes.Equal(stored[:sha256.Size], checksum(key, data)) {
		return nil, false
	}
	return data, true
}

// Put stores an entry in one step. The checksum stands in for a flush to disk.
func (d Dir) Put(section Section, key string, data []byte) {
	if d == "" {
		return
	}
	scratch, err := d.Scratch(section)
	if err != nil {
		return
	}
	defer os.RemoveAll(scratch)
	file, err := os.OpenFile(filepath.Join(scratch, key), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		return
	}
	_, _ = file.Write(checksum(key, data))
	_, err = file.Write(data)
	if file.Close() != nil || err != nil {
		return
	}
	if path := d.Path(section, key); os.Rename(file.Name(), path) != nil && os.RemoveAll(path) == nil {
		_ = os.Rename(file.Name(), path) // A folder was in the way.
	}
}

// Load reads an entry that Save stored.
func (d Dir) Load(section Section, key string, value any) bool {
	data, ok := d.Get(section, key)
	return ok && json.Unmarshal(data, value) == nil
}

// Save stores a value as JSON.
func (d Dir) Save(section Section, key string, value any) {
	if data, err := json.Marshal(value); err == nil {
		d.Put(section, key, data)
	}
}

// Scratch makes a folder from which an entry of the section can be renamed into place.
func (d Dir) Scratch(section Section) (string, error) {
	if d == "" {
		return "", os.ErrNotExist
	}
	dir := d.Path(section, "")
	if info, err := os.Stat(dir); err == nil && !info.IsDir() {
		_ = os.Remove(dir)
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	return os.MkdirTemp(dir, ".new")
}

func checksum(key string, data []byte) []byte {
	hash := sha256.New()
	hash.Write([]byte(key))
	hash.Write(data)
	return hash.Sum(nil)
}
