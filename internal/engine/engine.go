// Package engine runs one stack: it resolves it, opens it, and then plans or applies it.
// What follows from a plan or a failure is for a rollout to decide.
package engine

import (
	"context"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/yuba/yuba/internal/cloud"
	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/hook"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/provider"
	"github.com/yuba/yuba/internal/redact"
	"github.com/yuba/yuba/internal/source"
	"github.com/yuba/yuba/internal/tofu"
)

// Engine holds what the stacks of one run share. It is safe for concurrent use.
type Engine struct {
	Loader *config.Loader
	// Secrets are those met so far. All that the engine writes or returns as text has them hidden.
	Secrets *redact.Set
	// sensitiveOutputs are those of all planned stacks, whether or not another reads them.
	sensitiveOutputs redact.Set

	options                 Options
	callers                 hook.Callers
	inProject               bool
	tofuCode, terraformCode module.Reader
	sources                 *source.Fetcher
	proxy                   func() *provider.Proxy
	// outputs holds each stack's *outputsRead, and owners the stack that has each state.
	outputs, owners sync.Map
	// outputsAhead is outputs for plans ahead, which read them too early for anything else to rest on.
	outputsAhead sync.Map
	states       cloud.StateReader
	// dataRewrites counts the generated files, other than code and variables, that have changed. Another stack may read them.
	dataRewrites atomic.Int64
	// retries have a place for each command that may run at once after one rate limit, and after more.
	retries [2]chan struct{}
	// outputPlans holds the plans that tell which outputs are null.
	outputPlans, versions sync.Map
	// signIns holds each stack's *signIn.
	signIns sync.Map
	// revisions holds each revision by its scratch folder.
	revisions sync.Map
	// moveFiles, linkedMoves and histories hold what is known of each repository's moves and past.
	moveFiles, linkedMoves, histories sync.Map
	written                           WrittenFiles
	// given is set when a driver keeps the states.
	given *GivenStates

	mu      sync.Mutex
	temp    string
	closers []func()
}

// New returns an engine. Close it to remove its plans and other temporary files.
func New(options Options) *Engine {
	e := &Engine{Loader: config.NewLoader(), Secrets: &redact.Set{}, options: options, callers: hook.CallersIn(options.Env)}
	e.retries = [2]chan struct{}{make(chan struct{}, 2), make(chan struct{}, 1)}
	e.terraformCode.Terraform, e.proxy = true, sync.OnceValue(e.newProxy)
	e.sources = &source.Fetcher{Dir: e.tempDir, Env: options.Env, Update: options.SourceUpdate}
	e.onClose(func() {
		if e.temp != "" {
			os.RemoveAll(e.temp)
		}
	})
	return e
}

// Close releases what the run held.
func (e *Engine) Close() {
	for i := len(e.closers) - 1; i >= 0; i-- {
		e.closers[i]()
	}
}

func (e *Engine) onClose(release func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.closers = append(e.closers, release)
}

// tempDir is a folder that only the user can read.
func (e *Engine) tempDir() (string, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.temp == "" {
		dir, err := fsutil.TempDir("engine-")
		if err != nil {
			return "", err
		}
		e.temp = fsutil.Real(dir)
	}
	return e.temp, nil
}

// tempFile writes a private file. The pattern is that of os.CreateTemp.
func (e *Engine) tempFile(pattern string, content []byte) (string, error) {
	dir, err := e.tempDir()
	if err != nil {
		return "", err
	}
	file, err := os.CreateTemp(dir, pattern)
	if err != nil {
		return "", err
	}
	defer file.Close()
	_, err = file.Write(content)
	return file.Name(), err
}

func (e *Engine) reader(executable tofu.Executable) *module.Reader {
	if executable.IsTerraform() {
		return &e.terraformCode
	}
	return &e.tofuCode
}

// RunsProject tells the engine that several stacks run, for which --source replaces only the
// part of terraform.source before the //. Call it before any does.
func (e *Engine) RunsProject() { e.inProject = true }

// ConfigFile is the Terragrunt file of a folder, or "" if it has none.
func (e *Engine) ConfigFile(dir string) string {
	name := e.options.ConfigName
	if name == "" {
		return config.FindFile(dir)
	}
	if path := fsutil.Abs(dir, name); fsutil.Present(path) && (filepath.Dir(path) == dir || !filepath.IsAbs(name)) {
		return path
	}
	return config.FindFile(dir)
}

// StaticHost evaluates a configuration without running or asking anything.
func (e *Engine) StaticHost(command string, args []string) config.Host {
	o := e.options
	host := config.Host{
		Env: o.Env, Command: command, Args: e.impliedArgs(command, args),
		Features: o.Features, Source: o.Source, SourceMap: o.SourceMap, DownloadDir: o.DownloadDir, SourceIsRoot: e.inProject,
	}
	if o.SecretsInEnv {
		host.IsSecret = e.Secrets.Holds
	}
	return host
}

// Host evaluates a configuration in full, but for dependency outputs.
func (e *Engine) Host(req Request) config.Host {
	host := e.StaticHost(req.Command, req.Args)
	host.RunCmd = func(ctx context.Context, command config.Command) (string, error) { return e.runCmd(ctx, req, command) }
	if req.env != nil {
		host.Env, host.SignedInFor = req.env, req.Dir
	}
	e.addCloud(&host)
	return host
}

func (e *Engine) runCmd(ctx context.Context, req Request, command config.Command) (string, error) {
	cmd, err := hook.Program(command.Args, command.Dir, e.env(req))
	if err != nil {
		return "", err
	}
	output, err := cmd.Output(ctx)
	if err == nil && command.Quiet {
		// Asking for quiet is how a configuration says that the result is a secret.
		e.Secrets.Add(string(output))
	} else if err == nil && e.options.Verbose {
		req.notef("run_cmd %s: %s", command.Args[0], e.Secrets.String(string(output)))
	}
	return string(output), err
}
