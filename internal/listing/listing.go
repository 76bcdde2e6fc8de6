// Package listing lists and reads the states in a bucket or a Kubernetes namespace, without tofu. It writes nothing.
package listing

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/backend"
	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/tofu"
)

// Store is where a backend keeps the states of many stacks. A state's name is the last part of its identity.
type Store interface {
	// List may give objects that turn out to be no states.
	List(ctx context.Context) ([]Entry, error)
	// Read gives nil if there is no such state.
	Read(ctx context.Context, name string) ([]byte, error)
}

// Entry is one state of a store.
type Entry struct {
	// Default is the name of the same stack's state in the default workspace.
	Name, Default, Workspace string
	// Location spells the state for people.
	Location string
	// Settings are those that lead a backend to it, other than the server's.
	Settings map[string]cty.Value
}

// ErrUnsupported is returned for a backend whose states only tofu can reach.
var ErrUnsupported = errors.New("yuba cannot list the states of this backend")

// Split divides a backend's identity into that of its store, and the state's name there.
func Split(identity string) (store, name string) {
	at := strings.LastIndexByte(identity, 0)
	return identity[:max(at, 0)], identity[at+1:]
}

// Open reaches the store of a backend as tofu would from dir.
func Open(ctx context.Context, b backend.Backend, dir string, env proc.Env) (Store, error) {
	switch b.Kind {
	case "s3":
		return openS3(ctx, b, env)
	case "gcs":
		return openGCS(ctx, b, env)
	case "kubernetes":
		return openKubernetes(b, dir, env)
	}
	return nil, ErrUnsupported
}

// setting gives a backend's setting, or else the first of the variables that is set.
func setting(b backend.Backend, env proc.Env, name string, variables ...string) string {
	text, _ := b.Setting(name, nil)
	for _, variable := range variables {
		if text == "" {
			text = env[variable]
		}
	}
	return text
}

func readAll(body io.ReadCloser) ([]byte, error) {
	defer body.Close()
	data, err := io.ReadAll(io.LimitReader(body, tofu.MaxFileBytes+1))
	if len(data) > tofu.MaxFileBytes {
		return nil, fmt.Errorf("it is larger than %d MiB", tofu.MaxFileBytes>>20)
	}
	return data, err
}
