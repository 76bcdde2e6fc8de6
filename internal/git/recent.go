package git

import (
	"context"
	"slices"
	"strconv"
)

// History gives the steps that led to the files on disk, newest first, along first parents. It covers at most
// limit commits (0 for all), stops at the commit since if that is given, and has only the files with one of the names.
func (r *Repo) History(ctx context.Context, limit int, since string, names ...string) (steps []Step, err error) {
	options := []string{"-z", "--name-status", "--no-renames", "--no-ext-diff", "--ignore-submodules=all"}
	paths := []string{"--"}
	for _, name := range names {
		paths = append(paths, ":(glob)**/"+name)
	}
	head, err := r.Lookup(ctx, "HEAD")
	if head == "" {
		return nil, err
	}
	uncommitted, err := r.fields(ctx, slices.Concat([]string{"diff"}, options, []string{head}, paths)...)
	if err != nil {
		return nil, err
	}
	log := []string{"-c", "log.showRoot=false", "-c", "log.follow=false", "log", "--no-show-signature", "--first-parent", "-m", "--full-history", "--sparse", "--format=@%P", head}
	if limit > 0 {
		log = append(log, "--max-count="+strconv.Itoa(limit))
	}
	if since != "" {
		log = append(log, "^"+since)
	}
	committed, err := r.fields(ctx, slices.Concat(log, options, paths)...)
	steps = parseSteps(slices.Concat([]string{"@" + head}, uncommitted, committed))
	return slices.DeleteFunc(steps, func(step Step) bool { return len(step.Changes) == 0 }), err
}

// Sparse reports whether the checkout may lack files that the commit has.
func (r *Repo) Sparse(ctx context.Context) bool {
	answer, _ := r.line(ctx, "config", "--type=bool", "core.sparseCheckout")
	return answer == "true"
}
