// Package client implements forge.Forge with each forge's own Go library.
//
// The libraries build requests and parse answers. Tokens, rate limits and refusals are dealt with
// beneath them, in one transport, so that all three behave alike.
package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/yuba/yuba/internal/forge"
)

// Config opens one repository.
type Config struct {
	forge.Location
	// Token is an access token. On GitHub, AppID and AppKey, a private key in PEM, may take its place.
	Token         string
	AppID, AppKey string
	// Authority holds PEM certificates to trust besides the system's.
	Authority string
	// Limits is shared by all who use one account.
	Limits *Limits
}

// New makes no request. What it returns serves one goroutine at a time.
func New(config Config) (forge.Forge, error) {
	network := http.DefaultTransport.(*http.Transport).Clone()
	if config.Authority != "" {
		pool, err := x509.SystemCertPool()
		if err != nil {
			return nil, err
		}
		if !pool.AppendCertsFromPEM([]byte(config.Authority)) {
			return nil, errors.New("the certificate authority holds no PEM certificate")
		}
		network.TLSClientConfig = &tls.Config{RootCAs: pool}
	}
	base := transport{network, config.Limits, func(context.Context) (string, error) { return config.Token, nil }}
	switch config.Kind {
	case forge.GitHub:
		return newGitHub(config, base)
	case forge.GitLab:
		return newGitLab(config, base)
	case forge.Gitea:
		return newGitea(config, base), nil
	}
	return nil, fmt.Errorf("%q is not GitHub, GitLab or Gitea", config.Kind)
}

const (
	pageSize = 100
	maxPages = 100
	// GitHub refuses a longer description of a status, and GitLab one of over 255 characters.
	descriptionLimit = 140
)

// all reads a list page by page, and keeps what convert accepts. A page names the next, or 0.
func all[T, U any](page func(number int) (items []T, next int, err error), convert func(T) (U, bool)) ([]U, error) {
	var list []U
	for number, count := 1, 0; number != 0; count++ {
		if count == maxPages {
			return nil, fmt.Errorf("the forge's list has more than %d pages", maxPages)
		}
		items, next, err := page(number)
		if err != nil {
			return nil, err
		}
		for _, item := range items {
			if converted, ok := convert(item); ok {
				list = append(list, converted)
			}
		}
		number = next
	}
	return list, nil
}

// oldestFirst also drops what was listed twice, because it moved to the next page in between.
func oldestFirst(pulls []forge.PullRequest, err error) ([]forge.PullRequest, error) {
	slices.SortStableFunc(pulls, func(a, b forge.PullRequest) int { return cmp.Compare(a.Number, b.Number) })
	return slices.CompactFunc(pulls, func(a, b forge.PullRequest) bool { return a.Number == b.Number }), err
}

// review is one that approves, or that takes an earlier approval's place without approving.
type review struct {
	forge.Approval
	approves bool
}

// standing keeps each user's last review, if it approves.
func standing(reviews []review, err error) ([]forge.Approval, error) {
	slices.SortStableFunc(reviews, func(a, b review) int { return a.At.Compare(b.At) })
	var approvals []forge.Approval
	for _, r := range reviews {
		approvals = slices.DeleteFunc(approvals, func(earlier forge.Approval) bool { return earlier.By == r.By })
		if r.approves {
			approvals = append(approvals, r.Approval)
		}
	}
	return approvals, err
}

func comment(id int64, author forge.User, self, text string, updated time.Time) forge.Comment {
	start := strings.Clone(text[:min(len(text), forge.StartLength)])
	digest := fmt.Sprintf("%.16x", sha256.Sum256([]byte(strings.TrimSpace(text))))
	return forge.Comment{ID: id, Author: author, Own: author.Login == self, Start: start, Digest: digest, Updated: updated}
}

func description(status forge.Status) string {
	if text := []rune(status.Description); len(text) > descriptionLimit {
		return string(text[:descriptionLimit-1]) + "…"
	}
	return status.Description
}

// optional leaves an empty text out of a request.
func optional(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func value[T any](pointer *T) (zero T) {
	if pointer == nil {
		return zero
	}
	return *pointer
}
