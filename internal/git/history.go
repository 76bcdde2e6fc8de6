package git

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/proc"
)

// Step is a commit's difference from its first parent, or that of the working tree from HEAD.
type Step struct {
	Before  string
	Changes []Change
}

// Steps lists the last commits that changed files which match the patterns, newest first. It leaves out one without a parent.
func (r *Repo) Steps(ctx context.Context, limit int, patterns ...string) ([]Step, error) {
	fields, err := r.fields(ctx, append([]string{"log", "-z", "--first-parent", "-m", "--no-renames", "--no-show-signature", "--name-status",
		"--format=@%P", "-n", strconv.Itoa(limit), "HEAD", "--"}, patterns...)...)
	return parseSteps(fields), err
}

// parseSteps reads "@PARENTS", each followed by pairs of a status and a path.
func parseSteps(fields []string) (steps []Step) {
	for i := 0; i < len(fields); i++ {
		field := strings.TrimSpace(fields[i])
		if parents, starts := strings.CutPrefix(field, "@"); starts {
			first, _, _ := strings.Cut(parents, " ")
			if first == "" {
				break
			}
			steps = append(steps, Step{Before: first})
		} else if len(steps) > 0 && field != "" && i+1 < len(fields) {
			i++
			steps[len(steps)-1].Changes = append(steps[len(steps)-1].Changes, Change{fields[i], statusOf(field)})
		}
	}
	return steps
}

const fetchTimeout = 2 * time.Minute

// Deepened gives a shallow clone with more of its history, which is fetched from origin into dir. The clone stays as it is.
func (r *Repo) Deepened(ctx context.Context, dir string, depth int) (*Repo, error) {
	head, err := r.Commit(ctx, "HEAD")
	if err != nil {
		return nil, err
	}
	facts, err := r.line(ctx, "rev-parse", "--git-common-dir", "--show-object-format")
	if err != nil {
		return nil, err
	}
	common, format, _ := strings.Cut(facts, "\n")
	common = fsutil.Abs(r.Root, common)
	boundary, err := os.ReadFile(filepath.Join(common, "shallow"))
	if err != nil {
		return nil, err
	}
	// Asked in the clone, so that what it includes by its own path comes too.
	settings, err := r.fields(ctx, "config", "-z", "--local", "--includes", "--get-regexp", `^(remote\.origin\.(url|proxy)|http\.|url\.|credential\.|core\.sshcommand)`)
	if err != nil {
		return nil, errors.New("the clone has no remote named origin")
	}
	deep := &Repo{r.Root, r.env.With(proc.Env{"GIT_DIR": dir, "GIT_WORK_TREE": r.Root, "GIT_TERMINAL_PROMPT": "0", "SSH_ASKPASS_REQUIRE": "never"})}
	count, _ := strconv.Atoi(deep.env["GIT_CONFIG_COUNT"])
	for i, setting := range settings {
		deep.env[fmt.Sprint("GIT_CONFIG_KEY_", count+i)], deep.env[fmt.Sprint("GIT_CONFIG_VALUE_", count+i)], _ = strings.Cut(setting, "\n")
	}
	deep.env["GIT_CONFIG_COUNT"] = strconv.Itoa(count + len(settings))
	if _, err := deep.line(ctx, "init", "--quiet", "--template=", "--object-format="+format); err != nil {
		return nil, err
	}
	for name, content := range map[string]string{"HEAD": head + "\n", "shallow": string(boundary), "objects/info/alternates": filepath.Join(common, "objects") + "\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, fetchTimeout)
	defer cancel()
	_, err = deep.line(ctx, append([]string{"-c", "gc.auto=0", "-c", "maintenance.auto=false", "fetch", "--quiet", "--no-tags", "--no-recurse-submodules",
		"--depth=" + strconv.Itoa(depth), "origin"}, strings.Fields(string(boundary))...)...)
	return deep, err
}

// Committed is the time of HEAD in seconds, or 0 if there is none.
func (r *Repo) Committed(ctx context.Context) int64 {
	text, _ := r.line(ctx, "log", "-1", "--no-show-signature", "--format=%ct", "HEAD", "--")
	seconds, _ := strconv.ParseInt(text, 10, 64)
	return seconds
}
