package provider

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/proc"
)

// A socket's path may have about 100 bytes, and providers add a name of their own to this one.
const longestSocketDir = 70

// session serves the providers of one tofu process.
type session struct {
	proxy *Proxy
	// ctx ends when the user interrupts. Providers go on, so that tofu can stop them in good order.
	ctx context.Context
	w   *workdir
	// socketDir can be entered only by the user.
	socketDir string
	usage     *usage
	// plan is set by RunPlan.
	plan    *Plan
	servers []*server
	// env is added to the command's environment.
	env, tuned proc.Env
	started    atomic.Int32
	// earlierPlan is the hash of the file that -out names, as it was before the command.
	earlierPlan string
}

func (p *Proxy) startSession(ctx context.Context, w *workdir, packages []*installed, tuned proc.Env, plan *Plan) (*session, error) {
	s := &session{proxy: p, tuned: tuned, plan: plan, ctx: ctx, w: w, usage: p.newUsage(ctx, w, detached(packages))}
	s.usage.mayGuess = plan != nil && plan.GuessTypes && s.usage.mayGuess
	if s.usage.runsCommands() {
		return nil, errors.New("a local-exec provisioner would inherit the proxy")
	}
	var err error
	if s.socketDir, err = makeSocketDir(); err != nil {
		return nil, err
	}
	if out := w.command.value("out"); out != "" {
		s.earlierPlan = hashFile(w.path(out))
	}
	targets := map[string]reattach{}
	for i, pkg := range packages {
		socket := filepath.Join(s.socketDir, strconv.Itoa(i))
		served, err := s.serve(pkg, socket)
		if err != nil {
			// All or none. A provider that tofu starts would inherit the others' sockets, and a
			// tofu that it runs would then work with this stack's credentials.
			s.close()
			return nil, fmt.Errorf("%s: %w", pkg.address, err)
		}
		s.servers = append(s.servers, served)
		targets[pkg.address] = reattachTo(socket, served.protocol)
	}
	s.env = reattachEnv(targets).With(tuned)
	return s, nil
}

func isOfficial(address string) bool {
	host, rest, _ := strings.Cut(address, "/")
	namespace, _, _ := strings.Cut(rest, "/")
	return (host == "registry.opentofu.org" || host == "registry.terraform.io") && (namespace == "hashicorp" || namespace == "opentofu")
}

func makeSocketDir() (dir string, err error) {
	if dir, err = fsutil.TempDir("s"); err == nil {
		if len(dir) <= longestSocketDir {
			return dir, nil
		}
		os.Remove(dir)
	}
	return os.MkdirTemp("/tmp", "yuba")
}

func (s *session) close() {
	crashes := make([]string, len(s.servers))
	var group sync.WaitGroup
	for i, served := range s.servers {
		group.Go(func() { crashes[i] = served.close() })
	}
	group.Wait()
	_ = os.RemoveAll(s.socketDir)
	if s.w.cmd.Stderr != nil {
		if report := strings.Join(crashes, ""); report != "" {
			_, _ = io.WriteString(s.w.cmd.Stderr, report)
		}
	}
	if s.w.command.value("out") != "" {
		s.proxy.rememberPlan(s.usage, s.earlierPlan)
	}
}

// reattach is an entry of TF_REATTACH_PROVIDERS.
type reattach struct {
	Protocol        string
	ProtocolVersion int
	Pid             int
	// Test keeps tofu from killing Pid when it is done.
	Test bool
	Addr struct{ Network, String string }
}

func reattachTo(socket string, protocol int) reattach {
	target := reattach{Protocol: "grpc", ProtocolVersion: protocol, Pid: os.Getpid(), Test: true}
	target.Addr.Network, target.Addr.String = "unix", socket
	return target
}

func reattachEnv(targets map[string]reattach) proc.Env {
	text, _ := json.Marshal(targets)
	return proc.Env{reattachVariable: string(text)}
}

// detached keeps tofu from hashing or installing packages, for a command that starts no provider.
func detached(packages []*installed) proc.Env {
	targets := map[string]reattach{}
	for _, pkg := range packages {
		targets[pkg.address] = reattachTo(os.DevNull, 5)
	}
	return reattachEnv(targets)
}
