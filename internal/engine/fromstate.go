package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/zclconf/go-cty/cty"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/moves"
	"github.com/yuba/yuba/internal/store"
)

// FormerBackend is where a stack kept its state, before its code was edited.
type FormerBackend struct {
	location *store.Location
	// templates has the settings that come from environment variables, with moves.EnvText in their place.
	templates map[string]cty.Value
	err       error
}

// BackendOf reads a stack's backend without running anything.
func (e *Engine) BackendOf(ctx context.Context, dir string) (former FormerBackend) {
	v := view{req: Request{Dir: dir}, static: true}
	s, _, err := e.look(ctx, v)
	if former.err = err; err != nil {
		return former
	}
	if former.location, former.err = e.locate(ctx, v); former.err != nil {
		return former
	}
	// The same code may serve several environments, so their variables must not be written down as they are now.
	marked, values := e.options, []string{}
	marked.Env = marked.Env.With(nil)
	for _, name := range s.Config.Reads.Env {
		if value := marked.Env[name]; value != "" {
			marked.Env[name], values = moves.EnvText(name), append(values, moves.EnvText(name), value)
		}
	}
	other := New(marked)
	defer other.Close()
	if l, err := other.locate(ctx, v); err == nil {
		former.templates = l.Backend.Settings
		filled := mapStrings(former.templates, strings.NewReplacer(values...).Replace)
		maps.DeleteFunc(former.templates, func(name string, _ cty.Value) bool {
			return !filled[name].RawEquals(former.location.Backend.Settings[name])
		})
	}
	return former
}

// FromState gives the from_state block that a rename or merge needs now that its code is on disk, or nil.
func (e *Engine) FromState(ctx context.Context, root string, m moves.Move, former FormerBackend) (*moves.Location, error) {
	if former.err != nil {
		return nil, fmt.Errorf("cannot tell where the state of %s is: %w", m.From.Stack, former.err)
	}
	m.FromState = nil
	states := e.movedStates(ctx, &moves.File{Root: root, Moves: []moves.Move{m}}, view{static: true}, nil)
	derived, err := states.former(0)
	present, presentErr := states.present(m.To.Stack)
	if present == nil {
		return nil, errors.Join(presentErr, errors.New("there is no stack at "+m.To.Stack))
	}
	was := former.location
	travels := m.Kind == moves.Rename && was.Files != nil && !filepath.IsAbs(was.Backend.LocalPath(nil, was.Workspace))
	if travels || err == nil && derived.Backend.Kind == was.Backend.Kind && derived.Identity() == was.Identity() && len(settingsToReach(root, was, derived)) == 0 {
		return nil, nil
	}
	settings := settingsToReach(root, was, present)
	for name, value := range settings {
		if !value.IsWhollyKnown() {
			return nil, fmt.Errorf("the backend's %s in %s is only known in a run. Move the code by hand, and write its block with from_state", name, m.From.Stack)
		}
		if template, has := former.templates[name]; has && !template.RawEquals(was.Backend.Settings[name]) {
			settings[name] = template
		}
	}
	return moves.NewLocation(was.Backend.Kind, settings), nil
}

var credential = regexp.MustCompile(`(?i)password|token|secret_key|secret_id|client_secret|access_key|client_key|private_key|credentials$|customer_key|encryption_key$|http_auth|headers`)
var passwordInText = regexp.MustCompile(`(?i)://[^/@]*@|password\s*=|[?&]\w*(token|sig|key)\w*=`)

// settingsToReach gives what a from_state block must lay over one location to reach another. It leaves out credentials.
func settingsToReach(root string, l, over *store.Location) map[string]cty.Value {
	if l.Files != nil {
		if l.Identity() == over.Identity() {
			return nil
		}
		path := l.Files[0]
		if top := filepath.Dir(root); top != filepath.Dir(top) && fsutil.Within(top, path) {
			path = fsutil.Rel(root, path)
		}
		if l.Workspace != "default" {
			return map[string]cty.Value{"workspace_dir": cty.StringVal(filepath.Dir(filepath.Dir(path)))}
		}
		return map[string]cty.Value{"path": cty.StringVal(path)}
	}
	plain := func(text string) string { return text }
	wanted, given := mapStrings(l.Backend.Settings, plain), map[string]cty.Value{}
	if l.Backend.Kind == over.Backend.Kind {
		given = mapStrings(over.Backend.Settings, plain)
	}
	settings := map[string]cty.Value{}
	for name := range given {
		settings[name] = cty.NullVal(cty.DynamicPseudoType)
	}
	maps.Copy(settings, wanted)
	maps.DeleteFunc(settings, func(name string, value cty.Value) bool {
		old, has := given[name]
		return has && (old.RawEquals(value) || !old.IsKnown() && !value.IsKnown()) || credential.MatchString(name)
	})
	for name, value := range settings {
		if value.Type() == cty.String && value.IsKnown() && !value.IsNull() && passwordInText.MatchString(value.AsString()) {
			settings[name] = cty.StringVal(moves.EnvText("OLD_" + strings.ToUpper(name)))
		}
	}
	return settings
}
