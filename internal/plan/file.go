package plan

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/yuba/yuba/internal/fsutil"
	"github.com/yuba/yuba/internal/redact"
	"github.com/yuba/yuba/internal/review"
	"github.com/yuba/yuba/internal/tofu"
)

// Format 2 added Sealed. A plan that is not encrypted is still written in format 1.
const (
	plainFormat  = 1
	sealedFormat = 2
)

// KeyVariable is the variable through which tofu encrypts a plan's Key, along with the plan.
const KeyVariable = "yuba_plan_seal"

// record is what a saved plan carries beside tofu's own content.
type record struct {
	FormatVersion int         `json:"format_version"`
	HasChanges    bool        `json:"has_changes"`
	Provisional   bool        `json:"provisional,omitempty"`
	Mocked        bool        `json:"mocked,omitempty"`
	Note          string      `json:"note,omitempty"`
	Deferred      string      `json:"deferred,omitempty"`
	Destroy       bool        `json:"destroy,omitempty"`
	Empty         bool        `json:"empty,omitempty"`
	Encrypted     bool        `json:"encrypted,omitempty"`
	Counts        tofu.Counts `json:"counts"`
	HidesSecrets  bool        `json:"hides_secrets,omitempty"`
	ReadsOutside  bool        `json:"reads_outside,omitempty"`
	Settled       bool        `json:"settled,omitempty"`
	Rehearsed     bool        `json:"rehearsed,omitempty"`
	// ForHooks marks a copy that was written only for hooks to read.
	ForHooks bool `json:"lent,omitempty"`
	details
	// Sealed is the details of an encrypted plan, under its Key. KeyFile is tofu's plan, where the file may not be that.
	Sealed  []byte `json:"sealed,omitempty"`
	KeyFile []byte `json:"key_file,omitempty"`
}

// details is all that could give a secret away, or let someone test a guess at one.
type details struct {
	Text     string           `json:"text,omitempty"`
	Changing []string         `json:"changing,omitempty"`
	Reviewed *review.Reviewed `json:"reviewed,omitempty"`
	Basis    *Basis           `json:"basis,omitempty"`
	Moves    []Move           `json:"moves,omitempty"`
	Added    Added            `json:"added,omitzero"`
	// Shown stands in for `show -json` of a plan that tofu cannot open.
	Shown json.RawMessage `json:"shown,omitempty"`
}

// Save writes the plan to a private file. Tofu can read and apply it only if it is exact.
func (p *Plan) Save(path string) error { return p.save(path, false) }

// SaveForHooks writes a copy that Load refuses, in case it is left behind.
func (p *Plan) SaveForHooks(path string) error { return p.save(path, true) }

func (p *Plan) save(path string, forHooks bool) error {
	r := record{
		FormatVersion: plainFormat, HasChanges: p.HasChanges, Provisional: p.Kind == Provisional, Mocked: p.Kind == Mocked, Note: p.Note,
		Destroy: p.Destroy, Empty: !p.NeedsTofu(), Encrypted: p.Encrypted(), Counts: p.Counts, HidesSecrets: p.HidesSecrets,
		ReadsOutside: p.ReadsOutside, Settled: p.Settled, Rehearsed: p.Rehearsed, ForHooks: forHooks,
		details: details{Text: tofu.Plain(p.Text), Changing: p.Changing, Reviewed: p.Reviewed, Basis: p.Basis, Added: p.Added, Moves: p.Moves},
	}
	file := p.File
	if p.Kind == Deferred {
		r.Deferred, r.Note = p.Note, ""
	} else if p.Kind != Exact {
		file = nil
	}
	// Tofu may be unable to open even an exact plan until the stacks upstream are applied.
	if p.Kind != Exact || p.Downstream {
		r.Shown = tofu.JSONIn(p.JSON)
	}
	if r.Encrypted {
		if p.Key == "" {
			return errors.New("the plan is encrypted by settings that yuba did not find, so it cannot be saved safely. Put them in the code or in TF_ENCRYPTION")
		}
		plain, _ := json.Marshal(r.details)
		r.FormatVersion, r.Sealed, r.details = sealedFormat, cipherFor(p.Key).Seal(nil, nil, plain, nil), details{}
		if file == nil {
			r.KeyFile = p.File
		}
	}
	note, err := json.Marshal(r)
	if err == nil {
		file, err = tofu.WithNote(file, note)
	}
	if err != nil {
		return fmt.Errorf("saving the plan: %w", err)
	}
	return writePrivate(path, file)
}

func cipherFor(key string) cipher.AEAD {
	sum := sha256.Sum256([]byte(key))
	block, _ := aes.NewCipher(sum[:]) // Neither fails for a key of this length.
	sealer, _ := cipher.NewGCMWithRandomNonce(block)
	return sealer
}

func writePrivate(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return fsutil.WriteAtomic(path, content, 0o600)
}

// SaveJSON writes what `show -json` says of the plan. If that is encrypted, the secrets are taken out.
func (p *Plan) SaveJSON(path string, secrets *redact.Set) error {
	if p.JSON == nil {
		return nil
	}
	content := tofu.JSONIn(p.JSON)
	if p.Encrypted() || p.Kind != Exact {
		var document map[string]any
		if err := tofu.DecodeJSON(content, &document); err != nil {
			return err
		}
		if p.Encrypted() {
			tofu.Scrub(document, secrets, p.SecretVariables) // The key too, since its variable is sensitive.
		}
		document["yuba"] = map[string]bool{"provisional": p.Kind == Provisional, "mocked": p.Kind == Mocked}
		content, _ = json.Marshal(document)
	}
	return writePrivate(path, content)
}

// Labelled is the plan's JSON on one line, with a "yuba" key that names its stack and kind. A plan that
// tofu did not make has only that key.
func (p *Plan) Labelled(stack string) []byte {
	label := map[string]any{"stack": stack, "provisional": p.Kind == Provisional, "mocked": p.Kind == Mocked}
	if p.Kind == Deferred {
		label["deferred"] = p.Note
	}
	encoded, _ := json.Marshal(label)
	rest := []byte(`"format_version":"1.2"}`)
	var document json.RawMessage
	if tofu.DecodeJSON(p.JSON, &document) == nil {
		rest = document[1:]
	}
	return fmt.Appendf(nil, `{"yuba":%s,%s`+"\n", encoded, rest)
}

// ErrForHooks is a file that SaveForHooks wrote.
var ErrForHooks = &StaleError{[]string{"it was written only for hooks, by a run that was cut off"}}

// Load reads a saved plan for the stack in dir. With ErrForHooks it returns the plan too, which may be shown.
func Load(dir, path string) (*Plan, error) {
	content, err := fsutil.ReadRegular(path, tofu.MaxFileBytes)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("there is no saved plan at %s (%w). Make a plan first", path, fs.ErrNotExist)
	} else if err != nil {
		return nil, err
	}
	note := tofu.Note(content)
	if note == nil {
		return &Plan{Dir: dir, File: append([]byte{}, content...), Saved: true, Foreign: true}, nil
	}
	var r record
	err = json.Unmarshal(note, &r)
	if r.FormatVersion > sealedFormat {
		return nil, fmt.Errorf("%s has format version %d, and this yuba reads up to %d. Upgrade yuba", path, r.FormatVersion, sealedFormat)
	}
	if err != nil || r.Deferred == "" && !r.Empty && r.Sealed == nil && (r.Basis == nil || r.Reviewed == nil) {
		return nil, fmt.Errorf("%s is damaged. Make a new plan", path)
	}
	p := &Plan{
		Dir: dir, Note: r.Note, Destroy: r.Destroy, HasChanges: r.HasChanges, Counts: r.Counts, ReadsOutside: r.ReadsOutside, Settled: r.Settled,
		Rehearsed: r.Rehearsed,
		File:      r.KeyFile, Saved: true, HidesSecrets: r.HidesSecrets, sealed: r.Sealed, encrypted: r.Encrypted,
	}
	switch {
	case r.Deferred != "":
		p.Kind, p.Note = Deferred, r.Deferred
	case r.Mocked:
		p.Kind = Mocked
	case r.Provisional:
		p.Kind = Provisional
	case !r.Empty:
		p.File = content
	}
	if p.take(r.details); p.IsSealed() && p.HasChanges {
		p.Changing = []string{""}
	}
	if r.ForHooks {
		return p, ErrForHooks
	}
	return p, nil
}

func (p *Plan) take(d details) {
	p.Text, p.Changing, p.Reviewed, p.Basis, p.Added, p.JSON = d.Text, d.Changing, d.Reviewed, d.Basis, d.Added, d.Shown
	p.Moves = d.Moves
	if shown, err := tofu.ParsePlan(d.Shown); err == nil {
		p.Changes = shown.Changes
	}
}

// IsSealed reports whether the plan's text, review and basis wait for Unseal.
func (p *Plan) IsSealed() bool { return p.sealed != nil }

// Unseal gives the whole plan. Shown is what tofu reads in File.
func (p *Plan) Unseal(shown *tofu.Plan) (*Plan, error) {
	var key string
	var d details
	_ = json.Unmarshal(shown.Variables[KeyVariable].Value, &key) // Without it, nothing opens.
	plain, err := cipherFor(key).Open(nil, nil, p.sealed, nil)
	if err != nil || json.Unmarshal(plain, &d) != nil || d.Basis == nil || d.Reviewed == nil {
		return nil, errors.New("the saved plan is damaged. Make a new plan")
	}
	whole := *p
	whole.sealed = nil
	whole.take(d)
	return &whole, nil
}
