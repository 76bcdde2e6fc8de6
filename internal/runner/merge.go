package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/redact"
	"github.com/yuba/yuba/internal/runner/protocol"
	"github.com/yuba/yuba/internal/runner/remote"
)

// fetchFailure is the file in which FetchPullRequest leaves its error for the runner to report.
const fetchFailure = "fetch-failure"

// FetchPullRequest fetches the commits of a pull request, in a container that ends before any of
// their code runs. So that code never has the credentials. Private is a folder that no other container sees.
func FetchPullRequest(ctx context.Context, requestDir, private, workDir string, env proc.Env) error {
	var request protocol.Request
	encoded, err := os.ReadFile(filepath.Join(requestDir, protocol.RequestKey))
	if err == nil {
		err = protocol.Decode(encoded, &request)
	}
	if err != nil {
		return fmt.Errorf("reading the request: %w", err)
	}
	env = env.With(proc.Env{"HOME": private, "TMPDIR": private})
	access, err := remote.Environment(filepath.Join(private, "git"), request.Inputs.Git.URL, request.Credentials, env)
	if err == nil {
		repository := remote.Repository{URL: request.Inputs.Git.URL, Env: env.With(access)}
		err = repository.FetchHistory(ctx, filepath.Join(workDir, "source"), request.Preview.Base, request.Revision)
	}
	if err == nil {
		return nil
	}
	var secrets redact.Set
	for _, secret := range request.Secrets {
		secrets.Add(secret)
	}
	return os.WriteFile(filepath.Join(workDir, fetchFailure), []byte(secrets.String(err.Error())), 0o644)
}

func (r *runner) checkoutMerge(ctx context.Context) error {
	if failure, err := os.ReadFile(filepath.Join(r.WorkDir, fetchFailure)); err == nil {
		return errors.New(string(failure))
	}
	return r.repository().Merge(ctx, r.root, r.request.Preview.Base, r.request.Revision)
}
