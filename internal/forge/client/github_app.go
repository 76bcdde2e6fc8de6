package client

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-github/v93/github"
)

// gitHubApp trades the App's key for tokens that open one repository for an hour.
type gitHubApp struct {
	api         *github.Client
	owner, name string
	now         func() time.Time

	login, token string
	renewAt      time.Time
}

func newGitHubApp(config Config, base transport) (*gitHubApp, error) {
	key, err := jwt.ParseRSAPrivateKeyFromPEM([]byte(config.AppKey))
	if err != nil {
		return nil, fmt.Errorf("the GitHub App's private key: %w", err)
	}
	app := &gitHubApp{now: config.Limits.now}
	app.owner, app.name, _ = strings.Cut(config.Repository, "/")
	base.token = func(context.Context) (string, error) {
		// GitHub refuses one from the future, or good for over ten minutes, and clocks differ.
		claims := jwt.RegisteredClaims{Issuer: config.AppID, IssuedAt: jwt.NewNumericDate(app.now().Add(-time.Minute)), ExpiresAt: jwt.NewNumericDate(app.now().Add(8 * time.Minute))}
		return jwt.NewWithClaims(jwt.SigningMethodRS256, claims).SignedString(key)
	}
	app.api, err = gitHubAPI(config.URL, base)
	return app, err
}

func (a *gitHubApp) installationToken(ctx context.Context) (string, error) {
	if a.now().Before(a.renewAt) {
		return a.token, nil
	}
	installation, _, err := a.api.Apps.GetRepositoryInstallation(ctx, a.owner, a.name)
	if err != nil {
		return "", fmt.Errorf("finding the GitHub App's installation on %s/%s: %w", a.owner, a.name, err)
	}
	token, _, err := a.api.Apps.CreateInstallationToken(ctx, installation.GetID(), &github.InstallationTokenOptions{Repositories: []string{a.name}})
	if err != nil {
		return "", err
	}
	a.login, a.token, a.renewAt = installation.GetAppSlug()+"[bot]", token.GetToken(), token.GetExpiresAt().Add(-10*time.Minute)
	return a.token, nil
}
