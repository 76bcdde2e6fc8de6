package remote

import (
	"context"
	"fmt"
	"strings"
)

// FetchHistory puts commits into a new repository in dir, with all that leads to them, and checks nothing out.
func (r Repository) FetchHistory(ctx context.Context, dir string, commits ...string) error {
	for _, commit := range commits {
		if !IsCommit(commit) {
			return fmt.Errorf("%q is not a commit id", commit)
		}
	}
	if err := r.initialise(ctx, dir); err != nil {
		return err
	}
	_, err := r.git(ctx, dir, append([]string{"fetch", "--quiet", "--no-auto-gc", "--no-tags", "origin"}, commits...)...)
	return err
}

// Merge checks out head as merged into base, with its submodules. Both are in dir's repository already.
func (r Repository) Merge(ctx context.Context, dir, base, head string) error {
	if _, err := r.git(ctx, dir, "checkout", "--quiet", "--detach", base); err != nil {
		return err
	}
	if _, err := r.git(ctx, dir, "-c", "user.name=yuba", "-c", "user.email=yuba@yuba.invalid", "merge", "--quiet", "--no-edit", head); err != nil {
		if files, _ := r.git(ctx, dir, "diff", "--name-only", "-z", "--diff-filter=U"); files != "" {
			names := strings.ReplaceAll(strings.TrimSuffix(files, "\x00"), "\x00", ", ")
			return fmt.Errorf("commit %.12s conflicts with %.12s in %s. Merge or rebase, and push", head, base, names)
		}
		return err
	}
	return r.updateSubmodules(ctx, dir)
}
