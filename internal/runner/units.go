package runner

import (
	"context"
	"path/filepath"
	"strings"

	"github.com/yuba/yuba/internal/config"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/stackfile"
)

// generateUnits writes what the stack files at and below dir describe. Broken, unless nil, takes
// the mistakes in those below. A server that fails is no mistake, and is left for another try.
func (r *runner) generateUnits(ctx context.Context, dir string, broken map[string]error) error {
	host, unreachable := r.engine.Host(r.change()), false
	_, err := stackfile.Generator{
		Fetch: func(ctx context.Context, root string) (string, error) {
			fetched, err := r.engine.FetchSource(ctx, root)
			unreachable = err != nil && !filepath.IsAbs(root)
			return fetched, err
		},
		Failed: func(home string, err error) bool {
			if broken == nil || unreachable || fsutil.Within(home, dir) || ctx.Err() != nil {
				return false
			}
			broken[home] = err
			return true
		},
		Evaluate: func(ctx context.Context, path string) (*config.StackFile, error) {
			return r.engine.EvaluateStackFile(ctx, path, host)
		},
	}.Generate(ctx, dir)
	return err
}

// generateIfMissing tries the stack files above a folder that git does not have. The repository's
// others are left alone, since they may need credentials that this pod lacks.
func (r *runner) generateIfMissing(ctx context.Context, dir string) error {
	if !fsutil.Within(r.root, dir) {
		return nil
	}
	above := r.root
	for name := range strings.SplitSeq(fsutil.Rel(r.root, dir), "/") {
		if !fsutil.IsDir(dir) && fsutil.Exists(filepath.Join(above, config.StackFileName)) {
			if err := r.generateUnits(ctx, above, nil); err != nil {
				return err
			}
		}
		above = filepath.Join(above, name)
	}
	return nil
}
