package aws

import (
	"crypto/sha256"
	"debug/elf"
	"encoding/binary"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/hashicorp/hcl/v2"

	"github.com/yuba/yuba/internal/cluster"
	"github.com/yuba/yuba/internal/testenv"
)

func TestPin(t *testing.T) {
	var suffix atomic.Value
	suffix.Store("")
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/gone" {
			http.NotFound(w, r)
		}
		fmt.Fprint(w, r.URL.Path, suffix.Load())
	}))
	defer mirror.Close()
	dir := create(t)
	path := filepath.Join(dir, cluster.FileName)
	downloads := "downloads:\n"
	for name := range (config{}).sources() {
		downloads += fmt.Sprintf("  %s: %s/%s\n", name, mirror.URL, name)
	}
	rewrite(t, path, "snapshots:", downloads+"snapshots:")
	pin := func() error {
		file, err := cluster.Load(dir, Kind{})
		if err != nil {
			return err
		}
		return Kind{}.Pin(t.Context(), quiet, file)
	}
	if err := pin(); err != nil {
		t.Fatal(err)
	}
	pinned, _ := readLock(dir)
	if got := pinned.Pins["kubelet"].SHA256; got != fmt.Sprintf("%x", sha256.Sum256([]byte("/kubelet"))) {
		t.Errorf("the kubelet's pin is %q", got)
	}
	if warnings := diagnose(t, dir, hcl.DiagWarning); len(warnings) > 0 {
		t.Errorf("after pinning: %v", warnings)
	}

	rewrite(t, filepath.Join(dir, lockName), `"agent_settings": 2`, `"agent_settings": 0`)
	if warnings := diagnose(t, dir, hcl.DiagWarning); len(warnings) != 1 || !strings.Contains(warnings[0].Detail, "older yuba") {
		t.Errorf("with an agent that an older yuba pinned: %v", warnings)
	}

	before := rewrite(t, filepath.Join(dir, lockName))
	refused := func(says string) {
		t.Helper()
		if err := pin(); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("want an error that says %q, got %v", says, err)
		}
		if rewrite(t, filepath.Join(dir, lockName)) != before {
			t.Error("a failure changed the lock file")
		}
	}
	suffix.Store(" tampered")
	refused("has changed since it was pinned")
	suffix.Store("")
	rewrite(t, path, "/helm", "/gone")
	refused("404")
	rewrite(t, path, "/gone", "/helm", mirror.URL+"/yuba", "root.hcl")
	refused("does not run on linux/amd64")
	rewrite(t, path, "1.34.3", "1.36.0")
	refused("skips a minor version")
}

func TestNewerLockIsRefused(t *testing.T) {
	dir := create(t)
	if err := os.WriteFile(filepath.Join(dir, lockName), []byte(`{"format_version": 2}`), 0o644); err != nil {
		t.Fatal(err)
	}
	if diags := diagnose(t, dir, hcl.DiagError); !strings.Contains(diags.Error(), "upgrade yuba") {
		t.Errorf("got %v", diags)
	}
}

// A yuba for another processor is in the same position as one for macOS: it cannot be the nodes' agent.
func TestPinOnAnotherPlatform(t *testing.T) {
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) }))
	defer mirror.Close()
	dir, bin := create(t), t.TempDir()
	architecture, machine := "arm64", elf.EM_AARCH64
	if runtime.GOARCH == architecture {
		architecture, machine = "amd64", elf.EM_X86_64
	}
	downloads := "downloads:\n"
	for name := range (config{}).sources() {
		if name != "yuba" {
			downloads += fmt.Sprintf("  %s: %s/%s\n", name, mirror.URL, name)
		}
	}
	rewrite(t, filepath.Join(dir, cluster.FileName), "snapshots:", downloads+"snapshots:", "architecture: amd64", "architecture: "+architecture,
		"    instance_type: m7i.large\n", "", "  instance_type: m7i.large\n", "")
	self, agent := filepath.Join(bin, "yuba"), filepath.Join(bin, "yuba-linux-"+architecture)
	built, err := os.ReadFile(testenv.Yuba(t))
	if err := errors.Join(err, os.WriteFile(self, built, 0o755)); err != nil {
		t.Fatal(err)
	}
	shell := testenv.NewShell(t, dir)
	if outcome := shell.Try(self, "cluster", "pin"); outcome.Code == 0 || !strings.Contains(outcome.Stderr, filepath.Base(agent)+" is missing") {
		t.Errorf("without a build for the nodes: %+v", outcome)
	}
	program, err := binary.Append(nil, binary.LittleEndian, elf.Header64{Ident: [16]byte{0x7f, 'E', 'L', 'F', 2, 1, 1}, Machine: uint16(machine), Version: 1})
	if err := errors.Join(err, os.WriteFile(agent, program, 0o755)); err != nil {
		t.Fatal(err)
	}
	shell.Run(self, "cluster", "pin")
	if pinned, err := readLock(dir); err != nil || pinned.Pins["yuba"].SHA256 != fmt.Sprintf("%x", sha256.Sum256(program)) {
		t.Errorf("pinned %+v, %v", pinned, err)
	}
}

func TestAMachOFileIsNoAgent(t *testing.T) {
	dir := t.TempDir()
	self, agent := filepath.Join(dir, "yuba"), filepath.Join(dir, "yuba-linux-arm64")
	machO := []byte{0xcf, 0xfa, 0xed, 0xfe, 0x0c, 0, 0, 1}
	if err := os.WriteFile(self, machO, 0o755); err != nil {
		t.Fatal(err)
	}
	if _, err := findAgent(self, "arm64"); err == nil || !strings.Contains(err.Error(), agent+" is missing") {
		t.Errorf("without a build for the nodes: %v", err)
	}
}
