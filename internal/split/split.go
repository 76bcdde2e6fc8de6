// Package split turns a monolith into stacks: it rehearses the cut, proves it, makes it and undoes it.
// The code itself is worked out by package carve.
package split

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"

	"github.com/gofrs/flock"
	"golang.org/x/sync/errgroup"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/cutover"
	"github.com/yuba/yuba/internal/engine"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/split/carve"
	"github.com/yuba/yuba/internal/tofu"
)

// Options say what to split, and how.
type Options struct {
	// Dir is the source: a monolith, or a stack that is split again.
	Dir    string
	Engine engine.Options
	// AllowTainted carries tainted and deposed objects over, rather than refusing them.
	AllowTainted bool
	// Parallelism is how many stacks are worked on at once. Zero is one for each processor.
	Parallelism int
	// Progress, if set, is told of each step. Calls do not overlap.
	Progress func(step string)
}

// Splitter works on one source. Close it when done.
type Splitter struct {
	options Options
	// real works on the user's folders, and rehearsing on copies with local states.
	real, rehearsing *engine.Engine
	reader           *module.Reader
	carve            func(*carve.Source, *carve.Map, carve.Options) (*carve.Result, error)
	lock             *flock.Flock
	progress         sync.Mutex
}

// New returns a splitter.
func New(options Options) *Splitter {
	rehearsing := options.Engine
	rehearsing.Env = rehearsing.Env.With(map[string]string{"TF_VAR_" + planKeyVariable: rand.Text(), "TF_CLI_ARGS_init": ""})
	rehearsing.NoAutoInit = false
	executable, _ := tofu.Find(options.Engine.TofuPath, options.Dir, options.Engine.Env)
	if options.Parallelism <= 0 {
		options.Parallelism = runtime.NumCPU()
	}
	return &Splitter{
		options: options, real: engine.New(options.Engine), rehearsing: engine.New(rehearsing),
		reader: &module.Reader{Terraform: executable.IsTerraform()}, carve: (*carve.Source).Carve,
	}
}

// Close removes the temporary files, and lets other splits of the source run.
func (s *Splitter) Close() {
	s.real.Close()
	s.rehearsing.Close()
	if s.lock != nil {
		s.lock.Close()
	}
}

func (s *Splitter) report(format string, args ...any) {
	s.progress.Lock()
	defer s.progress.Unlock()
	if s.options.Progress != nil {
		s.options.Progress(fmt.Sprintf(format, args...))
	}
}

func (s *Splitter) rel(path string) string { return fsutil.Rel(s.options.Dir, path) }

func privateDir(source string) string { return filepath.Dir(cutover.JournalPath(source)) }

// begin keeps other splits out, and makes the folder for what must stay private.
func (s *Splitter) begin() error {
	if s.lock != nil {
		return nil
	}
	if filepath.IsAbs(s.options.Engine.Env["TF_DATA_DIR"]) {
		return errors.New("TF_DATA_DIR is an absolute path, so all stacks would share one record of their backend. Unset it for the split")
	}
	dir := privateDir(s.options.Dir)
	if err := errors.Join(fsutil.PrivateDir(filepath.Dir(dir)), fsutil.PrivateDir(dir)); err != nil {
		return err
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	if locked, err := lock.TryLock(); err != nil {
		return err
	} else if !locked {
		return errors.New("another `yuba split` is at work in this folder. Wait for it to end")
	}
	s.lock = lock
	return s.localWrites().Repair()
}

// each runs do for the numbers below count. After a failure no more start, but none is interrupted.
func (s *Splitter) each(count int, do func(i int) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(s.options.Parallelism)
	for i := range count {
		group.Go(func() error {
			if failed.Err() != nil {
				return nil
			}
			return do(i)
		})
	}
	return group.Wait()
}

func (s *Splitter) readMap() (*carve.Map, error) {
	return carve.ReadMap(filepath.Join(s.options.Dir, carve.MapFile))
}

// load reads a root module with the files that its configuration generates.
func (s *Splitter) load(dir string, stack *config.Stack) (*carve.Source, error) {
	generated := map[string][]byte{}
	if stack != nil {
		for _, file := range stack.Generate {
			name := filepath.Clean(file.Path)
			if !file.Disable && filepath.Dir(name) == "." && (file.IfExists != "skip" || !fsutil.Exists(filepath.Join(dir, name))) {
				generated[name] = []byte(file.Contents)
			}
		}
	}
	return carve.Load(s.reader, dir, generated)
}

// loadStatically is load without running anything or reading any state.
func (s *Splitter) loadStatically(ctx context.Context, dir string) (*carve.Source, error) {
	file := s.real.ConfigFile(dir)
	if file == "" {
		return s.load(dir, nil)
	}
	stack, diags := s.real.Loader.Evaluate(ctx, file, s.real.StaticHost("plan", nil))
	if diags.HasErrors() {
		return nil, diags
	}
	return s.load(dir, stack)
}

// Code writes the code as it would be after the split into dir. What is not code is linked to.
func (s *Splitter) Code(ctx context.Context, dir string, only []string) (*carve.Result, error) {
	plan, err := s.readMap()
	if err != nil {
		return nil, err
	}
	source, result, err := s.draft(ctx, plan, only, s.loadStatically)
	if err != nil {
		return nil, err
	}
	dir = fsutil.Real(dir)
	if entries, err := os.ReadDir(dir); len(entries) > 0 || err != nil && !os.IsNotExist(err) {
		return nil, fmt.Errorf("%s is not an empty folder. Remove it, or name another", s.rel(dir))
	}
	if stacks := filepath.Dir(source.StackDir("x")); fsutil.Within(stacks, dir) {
		return nil, fmt.Errorf("%s is where the stacks will go. Name another folder", s.rel(stacks))
	}
	preview := newMirror(extent(source, result), dir)
	preview.isPreview = true
	if err := preview.openAll(source.ModuleDirs()); err != nil {
		return nil, err
	}
	marker := carve.Changes{filepath.Join(preview.base, carve.PreviewMarker): {Content: []byte("This folder is for reading. Its states have not been split, so do not apply it.\n")}}
	return result, preview.apply(marker, result.Added, result.Edited)
}

// extent is the folder that holds all that a split reads or writes.
func extent(source *carve.Source, result *carve.Result) string {
	base := carve.CommonDir(source.ProjectDir(), result.Needed...)
	for path := range result.Edited {
		base = carve.CommonDir(base, path)
	}
	return base
}

// some lists the first few of many lines, indented.
func some(lines []string) string {
	const shown = 10
	text := "\n  " + strings.Join(lines[:min(len(lines), shown)], "\n  ")
	if len(lines) > shown {
		text += fmt.Sprintf("\n  and %d more", len(lines)-shown)
	}
	return text + "\n"
}
