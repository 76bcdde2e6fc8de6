package provider

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/tofu"
)

// names is a set that holds at least every type in use. The nil set means that they are not known.
type names map[string]bool

func (n names) addWords(text []byte) {
	for word := range bytes.FieldsFuncSeq(text, func(r rune) bool {
		return r != '_' && r != '-' && (r < '0' || r > '9') && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z')
	}) {
		if !n[string(word)] {
			n[string(word)] = true
		}
	}
}

type stateResource struct{ Type, Provider string }

// parseState lists the resources of a state, unless it is encrypted or of another format.
func parseState(text []byte) (resources []stateResource, readable bool) {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil, true
	}
	var state struct {
		Version   int
		Encrypted json.RawMessage `json:"encrypted_data"`
		Resources []stateResource
	}
	err := json.Unmarshal(text, &state)
	return state.Resources, err == nil && state.Version == 4 && state.Encrypted == nil
}

// addState reports whether text is a state that yuba can read.
func (n names) addState(text []byte) bool {
	resources, readable := parseState(text)
	for _, resource := range resources {
		n[resource.Type] = true
	}
	return readable
}

// usage finds the types that one command may touch. It is first asked when tofu wants a schema.
// Tofu holds the state's lock by then, so no other run can add a type afterwards.
type usage struct {
	w *workdir
	// inCode is the words of the folder's code.
	inCode func() names
	// cheap reads only local files, and pulled starts another tofu.
	cheap, pulled func() names
	// mayGuess lets inCode stand in for pulled, and guessed says that it has.
	mayGuess bool
	guessed  atomic.Bool

	mu sync.Mutex
	// latest is the last answer that was not nil.
	latest names
}

func (p *Proxy) newUsage(ctx context.Context, w *workdir, detached proc.Env) *usage {
	u := &usage{w: w, inCode: sync.OnceValue(w.code.words)}
	unknown := func() names { return nil }
	u.cheap, u.pulled = unknown, unknown
	switch c := w.command; {
	case c.unclear || c.has("state", "plan", "config", "module"):
	case c.savedPlan() != "":
		u.cheap = sync.OnceValue(func() names { return p.typesInPlan(w.path(c.savedPlan())) })
	case c.name == "validate" && !w.hasTests():
		u.cheap = u.inCode
	case len(c.operands) == 0 && (c.applies() || c.name == "plan" || c.name == "refresh" || c.name == "show"):
		u.cheap = sync.OnceValue(func() names { return u.withState(w.localState()) })
		u.pulled = sync.OnceValue(func() names { return u.withState(w.pullState(ctx, detached)) })
		u.mayGuess = true
	}
	return u
}

func (u *usage) types(mayPull bool) names {
	found := u.cheap()
	if found == nil && u.mayGuess {
		u.guessed.Store(true)
		return u.inCode()
	} else if found == nil && mayPull {
		found = u.pulled()
	}
	if found != nil {
		u.mu.Lock()
		defer u.mu.Unlock()
		u.latest = found
	}
	return found
}

func (u *usage) withState(state []byte, err error) names {
	found := maps.Clone(u.inCode())
	if err != nil || !found.addState(state) {
		return nil
	}
	return found
}

// runsCommands reports whether a provisioner may run. Its program would inherit tofu's
// environment, and a tofu among them would use this stack's providers.
func (u *usage) runsCommands() bool {
	if !u.w.command.applies() {
		return false
	}
	return u.inCode()["local-exec"] || u.w.command.savedPlan() != "" && u.cheap()["local-exec"]
}

var errNotLocal = errors.New("the state is not a known file")

func (w *workdir) localState() ([]byte, error) {
	var record struct {
		Backend struct {
			Type   string
			Config struct{ Path string }
		}
	}
	text, err := os.ReadFile(w.backendRecord())
	if !errors.Is(err, fs.ErrNotExist) && (json.Unmarshal(text, &record) != nil || record.Backend.Type != "local") {
		return nil, errNotLocal
	}
	selected, _ := os.ReadFile(filepath.Join(w.dataDir, "environment"))
	if cmp.Or(w.cmd.Env["TF_WORKSPACE"], strings.TrimSpace(string(selected)), "default") != "default" {
		return nil, errNotLocal
	}
	state, err := os.ReadFile(w.path(cmp.Or(record.Backend.Config.Path, defaultState)))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return state, err
}

func (w *workdir) pullState(ctx context.Context, detached proc.Env) ([]byte, error) {
	pull := w.helper(detached, "state", "pull")
	printed, err := pull.Output(ctx)
	return tofu.JSONIn(printed), err
}

// helper is another command in the same folder, with the same variables and no output.
func (w *workdir) helper(extra proc.Env, args ...string) proc.Cmd {
	if !w.tofu.Terraform && w.tofu.Minor >= 8 {
		args = append(args, w.command.variables()...)
	}
	env := w.cmd.Env.With(extra)
	delete(env, "TF_CLI_ARGS")
	return proc.Cmd{Path: w.cmd.Path, Args: args, Dir: w.cmd.Dir, Env: env}
}

// typesInPlan reads the code and the states that a saved plan carries with it.
func (p *Proxy) typesInPlan(path string) names {
	archive, err := zip.OpenReader(path)
	if err != nil {
		remembered, _ := p.sealedPlans.Load(hashFile(path))
		found, _ := remembered.(names)
		return found
	}
	defer archive.Close()
	found, states := names{}, 0
	for _, entry := range archive.File {
		isState := strings.HasPrefix(entry.Name, "tfstate")
		if !isState && !strings.HasPrefix(entry.Name, "tfconfig/") {
			continue
		}
		text, err := readEntry(entry)
		switch {
		case err != nil, isState && !found.addState(text):
			return nil
		case isState:
			states++
		case bytes.Contains(text, []byte(`\u00`)):
			return nil // A type's name could be spelt with an escape.
		default:
			found.addWords(text)
		}
	}
	if states == 0 {
		return nil
	}
	return found
}

func readEntry(entry *zip.File) ([]byte, error) {
	reader, err := entry.Open()
	if err != nil {
		return nil, err
	}
	defer reader.Close()
	return io.ReadAll(reader)
}

// rememberPlan notes the types of a plan that was just written encrypted, for show and apply.
func (p *Proxy) rememberPlan(u *usage, before string) {
	path := u.w.path(u.w.command.value("out"))
	u.mu.Lock()
	defer u.mu.Unlock()
	if archive, err := zip.OpenReader(path); err == nil {
		archive.Close()
	} else if after := hashFile(path); after != "" && after != before && u.latest != nil {
		p.sealedPlans.Store(after, u.latest)
	}
}

// hashFile is "" for a file that cannot be read.
func hashFile(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	hash := sha256.New()
	if _, err := io.Copy(hash, file); err != nil {
		return ""
	}
	return string(hash.Sum(nil))
}
