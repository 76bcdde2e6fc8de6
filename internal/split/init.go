package split

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"

	"github.com/yuba/yuba/internal/addr"
	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/module"
	"github.com/yuba/yuba/internal/split/carve"
)

// Init proposes a split from the code alone, and writes it to split.hcl. The patterns may name the blocks that are to have a stack.
func (s *Splitter) Init(ctx context.Context, patterns []string) (*carve.Proposal, error) {
	path := filepath.Join(s.options.Dir, carve.MapFile)
	if fsutil.Exists(path) {
		return nil, fmt.Errorf("%s exists. Edit it, or remove it to start again", carve.MapFile)
	}
	if !module.HasCode(s.options.Dir) {
		return nil, errors.New("there is no OpenTofu code here. Run this in the monolith's folder")
	}
	source, err := s.loadStatically(ctx, s.options.Dir)
	if err != nil {
		return nil, err
	}
	parsed := make([]addr.Pattern, len(patterns))
	for i, pattern := range patterns {
		if parsed[i], err = addr.ParsePattern(pattern); err != nil {
			return nil, fmt.Errorf("--each: %w", err)
		}
	}
	proposal, err := source.Propose(parsed, s.carveOptions(ctx, nil))
	if err != nil {
		return nil, err
	}
	return proposal, fsutil.WriteAtomic(path, proposal.Text, 0o644)
}
