package client

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/yuba/yuba/internal/forge"
)

const (
	requestTimeout = time.Minute
	maxAnswer      = 32 << 20
)

// transport turns every answer but success into an error. So it follows no redirect, which could
// take the token elsewhere or turn a write into a read.
type transport struct {
	network http.RoundTripper
	limits  *Limits
	token   func(context.Context) (string, error)
}

func (t transport) client() *http.Client { return &http.Client{Transport: t, Timeout: requestTimeout} }

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	token, err := t.token(request.Context())
	if err != nil {
		return nil, err
	}
	if err := t.limits.admit(request.Method != http.MethodGet); err != nil {
		return nil, err
	}
	request = request.Clone(request.Context())
	request.Header.Del("Private-Token")
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("User-Agent", "yuba")
	response, err := t.network.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswer))
	if err != nil {
		return nil, fmt.Errorf("reading the answer: %w", err)
	}
	message := ""
	if response.StatusCode/100 != 2 {
		message = strings.ReplaceAll(explain(response, body), token, "(the token)")
	}
	if err := t.limits.observe(response, message); err != nil {
		return nil, err
	}
	if message != "" {
		return nil, &forge.Refusal{Method: request.Method, Path: request.URL.Path, Code: response.StatusCode, Message: fmt.Sprintf("%.400s", message)}
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

// explain gives the forge's own words, and a remedy where one is likely.
func explain(response *http.Response, body []byte) string {
	var said struct{ Message, Error, Errors any }
	_ = json.Unmarshal(body, &said) // A proxy's page says nothing of use.
	var words []string
	for _, part := range []any{said.Message, said.Error, said.Errors} {
		if part != nil {
			words = append(words, fmt.Sprint(part))
		}
	}
	message := cmp.Or(strings.Join(words, ": "), http.StatusText(response.StatusCode), "no reason given")
	switch code := response.StatusCode; {
	case code/100 == 3:
		return message + ". Set pullRequests.url and repository to where it has moved"
	case code == http.StatusUnauthorized:
		return message + ". The token is wrong or has expired"
	case code == http.StatusForbidden:
		return message + ". Check the token's rights"
	case code == http.StatusNotFound:
		return message + ". It does not exist, or the token may not see it"
	}
	return message
}
