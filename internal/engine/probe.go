package engine

import (
	"context"
	"os"
	"path/filepath"

	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/workfile"
)

// PlanWithCode plans a stack as if its root module had some more code, without the plan's hooks.
// Such a plan is only to be read.
func (e *Engine) PlanWithCode(ctx context.Context, req Request, code string) (made *plan.Plan, err error) {
	s, err := e.Open(ctx, req)
	if err != nil {
		return nil, err
	}
	defer s.closeInto(&err)
	path := filepath.Join(s.WorkDir, workfile.AddedProbes)
	s.onClose(func() error { return os.RemoveAll(path) })
	if err := os.WriteFile(path, []byte(code+addedMark), 0o600); err != nil {
		return nil, err
	}
	if err := s.readCode(ctx); err != nil {
		return nil, err
	}
	return s.Plan(ctx, nil, nil)
}
