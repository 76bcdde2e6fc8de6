package remote

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/yuba/yuba/internal/proc"
)

// Repository is a repository on a server.
type Repository struct {
	URL string
	// Env is the whole environment, with that of Environment in it.
	Env proc.Env
}

func (r Repository) git(ctx context.Context, dir string, args ...string) (string, error) {
	// No local path, and no transport that runs a command.
	env := r.Env.With(map[string]string{"GIT_ALLOW_PROTOCOL": "https:http:ssh:git"})
	output, err := proc.Cmd{Path: "git", Args: args, Dir: dir, Env: env}.Output(ctx)
	return string(output), err
}

// IsCommit reports whether a ref is a full commit id.
func IsCommit(ref string) bool { return len(ref) == 40 && strings.Trim(ref, "0123456789abcdef") == "" }

// Resolve gives the commit of a branch or tag, or with no ref that of the default branch.
func (r Repository) Resolve(ctx context.Context, ref string) (string, error) {
	ref = cmp.Or(ref, "HEAD")
	// An annotated tag's commit is listed under TAG^{}.
	candidates := []string{ref + "^{}", ref, "refs/heads/" + ref, "refs/tags/" + ref + "^{}", "refs/tags/" + ref}
	listing, err := r.git(ctx, os.TempDir(), append([]string{"ls-remote", "--", r.URL}, candidates...)...)
	if err != nil {
		return "", err
	}
	commits := map[string]string{}
	for line := range strings.Lines(listing) {
		if commit, name, ok := strings.Cut(strings.TrimSpace(line), "\t"); ok && IsCommit(commit) {
			commits[name] = commit
		}
	}
	for _, name := range candidates {
		if commit := commits[name]; commit != "" {
			return commit, nil
		}
	}
	return "", fmt.Errorf("%s has no branch or tag %s. To name a commit, give its full id", r.URL, ref)
}

// Checkout puts one commit, with its submodules, into dir.
func (r Repository) Checkout(ctx context.Context, dir, commit string) error {
	if err := r.initialise(ctx, dir); err != nil {
		return err
	}
	if err := r.Fetch(ctx, dir, commit); err != nil {
		return err
	}
	if _, err := r.git(ctx, dir, "checkout", "--quiet", "--detach", commit); err != nil {
		return err
	}
	return r.updateSubmodules(ctx, dir)
}

func (r Repository) initialise(ctx context.Context, dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for _, args := range [][]string{{"init", "--quiet", "--template="}, {"remote", "add", "--", "origin", r.URL}} {
		if _, err := r.git(ctx, dir, args...); err != nil {
			return err
		}
	}
	return nil
}

func (r Repository) updateSubmodules(ctx context.Context, dir string) error {
	if _, err := os.Stat(dir + "/.gitmodules"); err == nil {
		_, err = r.git(ctx, dir, "submodule", "update", "--quiet", "--init", "--recursive")
		return err
	}
	return nil
}

// Fetch adds a commit to a checkout.
func (r Repository) Fetch(ctx context.Context, dir, commit string) error {
	if !IsCommit(commit) {
		return fmt.Errorf("%q is not a commit id", commit)
	}
	if _, err := r.git(ctx, dir, "cat-file", "-e", commit+"^{commit}"); err == nil {
		return nil // A pull request's runner has its base, and no credentials to ask for it again.
	}
	fetch := []string{"fetch", "--quiet", "--no-auto-gc", "origin"}
	if _, err := r.git(ctx, dir, append(fetch, "--depth=1", commit)...); err == nil {
		return nil
	}
	// Some servers give out only what a ref names.
	if _, err := r.git(ctx, dir, append(fetch, "--tags", "--depth=2147483647")...); err != nil {
		return err
	}
	if _, err := r.git(ctx, dir, "cat-file", "-e", commit+"^{commit}"); err != nil {
		return fmt.Errorf("%s has no commit %s", r.URL, commit)
	}
	return nil
}
