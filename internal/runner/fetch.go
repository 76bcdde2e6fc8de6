package runner

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-getter"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/runner/remote"
	"github.com/yuba/yuba/internal/source"
	"github.com/yuba/yuba/internal/tofu"
)

func (r *runner) repository() remote.Repository {
	return remote.Repository{URL: r.request.Inputs.Git.URL, Env: r.Env}
}

// checkout fetches the part of the source that a commit id pins. The rest travels with a stored plan.
func (r *runner) checkout(ctx context.Context) (err error) {
	r.dir = r.root
	git := r.request.Inputs.Git
	if r.request.Inputs.Module != nil {
		r.dir = filepath.Join(r.root, moduleLink)
	}
	if git == nil {
		r.baseline = stamps{}
		return os.MkdirAll(r.root, 0o755)
	}
	r.say("Fetching %s at %s", git.URL, r.request.Revision)
	if r.request.Preview != nil {
		err = r.checkoutMerge(ctx)
	} else {
		err = r.repository().Checkout(ctx, r.root, r.request.Revision)
	}
	if err != nil {
		return err
	}
	others := slices.Sorted(maps.Keys(r.request.Inputs.Dependencies))
	if linked := r.request.Linked; linked != nil {
		others = append(others, linked.Folders...)
	}
	for _, path := range append(others, git.Path) {
		if err := r.generateIfMissing(ctx, filepath.Join(r.root, path)); err != nil {
			return err
		}
	}
	if r.dir = fsutil.Real(filepath.Join(r.root, git.Path)); !fsutil.IsDir(r.dir) || !fsutil.Within(r.root, r.dir) {
		return fmt.Errorf("%s has no folder %s at %s. Check spec.source.git.path", git.URL, git.Path, r.request.Revision)
	}
	r.baseline, err = stampTree(r.root)
	return err
}

func (r *runner) fetchRest(ctx context.Context) error {
	for name, content := range r.request.Inputs.Files {
		if module.IsCode(filepath.Base(name)) {
			content = fsutil.TrimBOM(content)
		}
		if err := writeWithin(r.root, name, content); err != nil {
			return err
		}
	}
	if wanted := r.request.Inputs.Module; wanted != nil {
		if err := r.fetchModule(ctx, wanted); err != nil {
			return fmt.Errorf("fetching the module: %w", err)
		}
	}
	for i, download := range r.request.Inputs.Downloads {
		if err := r.download(ctx, i, download); err != nil {
			return fmt.Errorf("downloading %s: %w", download.Path, err)
		}
	}
	return nil
}

func writeWithin(dir, name string, content []byte) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	mode := os.FileMode(0o644)
	if strings.HasPrefix(string(content), "#!") {
		mode = 0o755
	}
	return errors.Join(root.MkdirAll(filepath.Dir(name), 0o755), root.WriteFile(name, content, mode))
}

// moduleLink leads to the module's folder, which may lie inside a larger package.
const moduleLink = "module"

// fetchModule has tofu fetch the module for a caller that is never run, so that every kind of address
// works, with the registry credentials that tofu knows.
func (r *runner) fetchModule(ctx context.Context, wanted *v1alpha1.ModuleSource) error {
	r.say("Fetching the module")
	caller := filepath.Join(r.WorkDir, "caller")
	file := hclwrite.NewEmptyFile()
	call := file.Body().AppendNewBlock("module", []string{"root"}).Body()
	call.SetAttributeValue("source", cty.StringVal(wanted.Address))
	if wanted.Version != "" {
		call.SetAttributeValue("version", cty.StringVal(wanted.Version))
	}
	executable, err := tofu.Find("", r.WorkDir, r.Env)
	if err = errors.Join(err, writeWithin(r.WorkDir, "caller/main.tf", file.Bytes())); err != nil {
		return err
	}
	data := filepath.Join(caller, ".terraform")
	if _, err := (proc.Cmd{Path: string(executable), Args: []string{"get", "-no-color"}, Dir: caller, Env: r.Env.With(proc.Env{"TF_DATA_DIR": data})}).Output(ctx); err != nil {
		return err
	}
	top := filepath.Join(data, "modules", "root")
	dir := fsutil.Abs(caller, module.ReadInstalled(data)["root"].Dir)
	if !fsutil.Within(top, dir) {
		return errors.New("spec.source.module.address is a local path. Give a registry, git or archive address")
	}
	return errors.Join(os.Rename(top, filepath.Join(r.root, "package")), os.Symlink(filepath.Join("package", fsutil.Rel(top, dir)), r.dir))
}

func (r *runner) download(ctx context.Context, index int, wanted v1alpha1.Download) error {
	r.say("Downloading %s", wanted.Path)
	scratch, err := os.MkdirTemp(r.WorkDir, "download")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	fetched, path := filepath.Join(scratch, "file"), string(wanted.Path)
	if address, inside := getter.SourceDirSubdir(wanted.URL); inside != "" || strings.HasSuffix(path, "/") {
		fetcher := source.Fetcher{Dir: func() (string, error) { return scratch, nil }, Env: r.Env}
		fetched, err = fetcher.Fetch(ctx, address)
		fetched = filepath.Join(fetched, inside)
	} else {
		err = (&getter.Client{Ctx: ctx, Src: address, Dst: fetched, Mode: getter.ClientModeFile, Decompressors: map[string]getter.Decompressor{}}).Get()
	}
	if err != nil {
		return err
	}
	if fsutil.IsDir(fetched) {
		if wanted.SHA256 != "" || wanted.VarFile {
			return errors.New("it is a folder, and sha256 and varFile are for files")
		}
		files, err := source.List("", source.Layer{From: fetched, Hidden: true})
		for name, from := range files {
			content, failure := os.ReadFile(from)
			err = errors.Join(err, failure, writeWithin(r.dir, filepath.Join(path, name), content))
		}
		return err
	}
	content, err := os.ReadFile(fetched)
	if sum := sha256.Sum256(content); err == nil && wanted.SHA256 != "" && wanted.SHA256 != hex.EncodeToString(sum[:]) {
		err = fmt.Errorf("its SHA-256 is %x, not %s", sum, wanted.SHA256)
	}
	if err != nil {
		return err
	}
	if path == "" || strings.HasSuffix(path, "/") {
		path += filepath.Base(fetched)
	}
	if wanted.VarFile {
		name := fmt.Sprintf("%s%02d.auto.tfvars", varFilePrefix, index)
		if strings.HasSuffix(path, ".json") {
			name += ".json"
		}
		err = writeWithin(r.dir, name, fsutil.TrimBOM(content))
	}
	return errors.Join(err, writeWithin(r.dir, path, content))
}
