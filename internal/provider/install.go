package provider

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/yuba/yuba/internal/cache"
	"github.com/yuba/yuba/internal/fsutil"
)

// installation is what a plain init made of one set of requirements and one lock file. Every
// stack that starts from the same would get the same, so it is given a copy.
type installation struct {
	// Lock is the lock file as tofu wrote it.
	Lock []byte
	// Packages says where each provider's package is, by address.
	Packages map[string]origin
}

type origin struct {
	// Link is set if tofu linked to a mirror or a plugin cache. Otherwise the package is in yuba's.
	Link   string `json:",omitempty"`
	Digest string
}

var errFirstOfItsKind = errors.New("no other stack has installed these providers")

// init runs tofu's init. Only the first stack with a given need installs providers. Once they
// are in place, finish may do the rest in tofu's stead.
func (p *Proxy) init(ctx context.Context, w *workdir, finish func([]*installed) bool) error {
	cmd := w.cmd
	w.dropDeadLinks()
	before, err := p.prepareInit(ctx, w)
	if errors.Is(err, errNoProviders) && finish(nil) {
		return nil
	}
	if err != nil {
		return p.plainInit(ctx, w, err)
	}
	key := w.installationKey(before)
	for retried := false; ; retried = true {
		led := false
		shared, err := p.installations.get(key, func() (shared *installation, err error) {
			if !retried && p.cache.Load(cache.Installations, key, &shared) {
				return shared, nil
			}
			led = true
			p.installing.Add(1)
			defer p.installing.Add(-1)
			if err := p.plainInit(ctx, w, errFirstOfItsKind); err != nil {
				return nil, err
			}
			return p.record(ctx, w, before), nil
		})
		if led {
			return err
		}
		if shared == nil {
			return p.plainInit(ctx, w, errors.New("the first installation of these providers cannot be shared"))
		}
		packages, err := p.adopt(ctx, w, shared, before)
		if err == nil {
			p.explain(cmd, nil)
			if finish(packages) {
				return nil
			}
			cmd.Env = cmd.Env.With(detached(packages))
			return cmd.Run(ctx)
		}
		if retried || !errors.Is(err, errGone) {
			return p.plainInit(ctx, w, err)
		}
		p.installations.forget(key)
	}
}

// Installing reports whether one stack is installing providers for all that need them.
func (p *Proxy) Installing() bool { return p.installing.Load() > 0 }

func (p *Proxy) plainInit(ctx context.Context, w *workdir, why error) error {
	p.explain(w.cmd, why)
	// Terraform, and tofu before 1.10, write to the user's plugin cache with no lock.
	if !errors.Is(why, errNoProviders) && (w.cmd.Env["TF_PLUGIN_CACHE_DIR"] != "" || strings.Contains(w.settings(), "plugin_cache_dir")) {
		p.pluginCache.Lock()
		defer p.pluginCache.Unlock()
		defer p.cache.Turn(ctx, "plugin-cache")()
	}
	return w.cmd.Run(ctx)
}

// prepareInit reads what the stack needs, and returns the text of its lock file.
func (p *Proxy) prepareInit(ctx context.Context, w *workdir) ([]byte, error) {
	if c := w.command; c.unclear || len(c.operands) > 0 || c.has("upgrade", "plugin-dir", "from-module", "get", "help") {
		return nil, errors.New("its arguments change what is installed")
	}
	if w.hasTests() || fsutil.Exists(filepath.Join(w.dataDir, "plugin_path")) || fsutil.Exists(w.path("terraform.d")) {
		return nil, errors.New("the folder has tests or plugins of its own")
	}
	if err := p.inspect(ctx, w); err != nil {
		return nil, err
	}
	if !p.isTested(w.tofu) {
		return nil, fmt.Errorf("what init records in %s is not known", w.tofu)
	}
	tree, err := p.readTree(w)
	if err != nil {
		return nil, err
	}
	// What remote modules require is known only once they are fetched, which init then need not do.
	if err := p.getModules(ctx, w, tree); err != nil {
		return nil, fmt.Errorf("fetching modules: %w", err)
	}
	if err := p.readCode(w); err != nil {
		return nil, err
	}
	if len(w.code.constraints) == 0 {
		return nil, errNoProviders
	}
	return readLockText(w.lockFile())
}

func (w *workdir) installationKey(lock []byte) string {
	env := w.cmd.Env
	return cache.Key(fmt.Sprint(w.tofu), w.code.requirements(), string(lock), w.command.value("lockfile"), w.settings(),
		env["TF_PLUGIN_CACHE_DIR"], env["TF_PLUGIN_CACHE_MAY_BREAK_DEPENDENCY_LOCK_FILE"])
}

// record describes what a plain init has just installed, or returns nil if that is not to be shared.
func (p *Proxy) record(ctx context.Context, w *workdir, before []byte) *installation {
	text, _ := readLockText(w.lockFile())
	locked, err := parseLock(text)
	if err != nil {
		return nil
	}
	earlier, _ := parseLock(before)
	for _, entry := range earlier {
		// Another stack's state may still need what this one dropped, at the version that was locked.
		if _, kept := locked.find(entry.address); !kept {
			return nil
		}
	}
	packages, err := p.verify(w, locked)
	if err != nil {
		return nil
	}
	shared := &installation{Lock: text, Packages: map[string]origin{}}
	for _, pkg := range packages {
		if shared.Packages[pkg.address], err = p.keep(ctx, pkg); err != nil {
			return nil
		}
	}
	// Only a lock file that selects every version gives the same result on another day.
	p.cache.Save(cache.Installations, w.installationKey(text), shared)
	return shared
}

// adopt gives a stack the packages and the lock file of an installation.
func (p *Proxy) adopt(ctx context.Context, w *workdir, shared *installation, before []byte) ([]*installed, error) {
	locked, err := parseLock(shared.Lock)
	if err != nil {
		return nil, err
	}
	for _, entry := range locked {
		if err := p.place(ctx, shared.Packages[entry.address], w.packageDir(entry)); err != nil {
			return nil, err
		}
	}
	packages, err := p.verify(w, locked)
	if err != nil || bytes.Equal(before, shared.Lock) {
		return packages, err
	}
	if info, err := os.Lstat(w.lockFile()); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("the lock file is a link")
	}
	return packages, fsutil.WriteAtomic(w.lockFile(), shared.Lock, 0o644)
}
