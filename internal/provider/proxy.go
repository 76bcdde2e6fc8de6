// Package provider saves tofu from installing, hashing, starting and describing the same
// providers again for every stack.
//
// Tofu reattaches to sockets that yuba serves. Schemas come from a cache, trimmed to the types
// in use, and every other call goes to a real provider as bytes. Tofu checks nothing about a
// reattached provider, so a provider is served only if yuba can show that those checks would
// pass. Otherwise tofu runs plainly, and reports whatever is wrong in its own words.
package provider

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/yuba/yuba/internal/cache"
	"github.com/yuba/yuba/internal/capacity"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/tofu"
)

// Below these sizes in bytes, tofu decodes a whole schema faster than yuba can learn what to drop.
const (
	trimAbove = 128 << 10
	pullAbove = 1 << 20
)

// Proxy serves all the stacks of a run. It is safe for concurrent use.
type Proxy struct {
	// Off makes every command run plainly.
	Off bool
	// Explain, if set, is told for each command why it runs plainly, or nil if it does not.
	Explain func(cmd proc.Cmd, why error)
	// TempDir, if set, gives a folder that lasts as long as the run, through which stacks share modules.
	TempDir func() (string, error)

	cache                cache.Dir
	trimAbove, pullAbove int
	// isTested says that a release needs no trial.
	isTested      func(tofu.Release) bool
	tofuCode      *module.Reader
	terraformCode *module.Reader

	shims         memo[shim]
	trials        memo[error]
	digests       memo[string]
	protocols     memo[int]
	replies       memo[*reply]
	contents      memo[*reply]
	installations memo[*installation]
	modules       memo[*fetched]
	// sealedPlans gives the types in each encrypted plan of this run, by the file's hash.
	sealedPlans sync.Map
	// wrappers says, by path, why a shim was refused.
	wrappers sync.Map
	// spared holds the folders that were initialised without tofu.
	spared sync.Map
	// buckets holds the bucketKey of each backend that tofu has initialised.
	buckets sync.Map
	// running counts the commands under way, and installing the inits for which other stacks may wait.
	running, installing atomic.Int32
	// linking is held while hard links are made, which changes a package's stamp.
	linking sync.RWMutex
	// pluginCache is held by an init that may write to the user's plugin cache.
	pluginCache sync.Mutex
}

// New returns a proxy that keeps what it learns in dir. With the empty Dir, all runs plainly.
func New(dir cache.Dir) *Proxy {
	return &Proxy{
		cache: dir, trimAbove: trimAbove, pullAbove: pullAbove, isTested: isTested,
		tofuCode: &module.Reader{}, terraformCode: &module.Reader{Terraform: true},
	}
}

// Run runs one tofu command, whose environment must be given in full. The command runs exactly
// once, with the proxy or without, and no provider outlives it.
func (p *Proxy) Run(ctx context.Context, cmd proc.Cmd) error { return p.run(ctx, cmd, nil) }

func (p *Proxy) run(ctx context.Context, cmd proc.Cmd, plan *Plan) (err error) {
	if parseCommand(cmd).name == "init" {
		return p.init(ctx, newWorkdir(cmd), func([]*installed) bool { return false })
	}
	if parseCommand(cmd).writesState() && proc.CanSupervise() {
		return p.supervise(ctx, cmd)
	}
	tuned := tuning(cmd, p.running.Add(1)-1, capacity.Here())
	defer p.running.Add(-1)
	s, err := p.open(ctx, cmd, tuned, plan)
	p.explain(cmd, err)
	switch {
	case err == nil:
		defer s.close()
		defer func() { s.checkGuess(err) }()
		cmd.Env = cmd.Env.With(s.env)
	case errors.Is(err, errNoProviders) && tuned != nil && !p.Off && p.cache != "":
		cmd.Env = cmd.Env.With(tuned)
	}
	return cmd.Run(ctx)
}

var errNoProviders = errors.New("no provider is locked")

func (p *Proxy) explain(cmd proc.Cmd, why error) {
	if p.Explain != nil {
		p.Explain(cmd, why)
	}
}

// WhyOff says why no command of this executable and environment can use the proxy, or is nil.
func (p *Proxy) WhyOff(ctx context.Context, cmd proc.Cmd) error {
	return p.inspect(ctx, newWorkdir(cmd))
}

func (p *Proxy) open(ctx context.Context, cmd proc.Cmd, tuned proc.Env, plan *Plan) (*session, error) {
	w := newWorkdir(cmd)
	if err := w.command.proxyable(); err != nil {
		return nil, err
	}
	locked, err := readLock(w.lockFile())
	if err != nil {
		return nil, err
	}
	if len(locked) == 0 {
		return nil, errNoProviders
	}
	if err := p.inspect(ctx, w); err != nil {
		return nil, err
	}
	if err := p.readCode(w); err != nil {
		return nil, err
	}
	packages, err := p.verify(w, locked)
	if err != nil {
		return nil, err
	}
	return p.startSession(ctx, w, packages, tuned, plan)
}

// verify makes the checks that tofu skips for reattached providers.
func (p *Proxy) verify(w *workdir, locked lockFile) ([]*installed, error) {
	if err := w.code.allows(locked); err != nil {
		return nil, err
	}
	var packages []*installed
	var failures []error
	for _, entry := range locked {
		pkg, err := p.checkPackage(entry, w.packageDir(entry))
		if errors.Is(err, errChecksum) && entry.hasContentHash() {
			w.dropIfShared(entry)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", entry.address, err))
		}
		packages = append(packages, pkg)
	}
	return packages, errors.Join(failures...)
}
