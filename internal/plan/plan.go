// Package plan holds a stack's plan as a value, and saves, loads and compares it.
package plan

import (
	"slices"

	"github.com/yuba/yuba/internal/review"
	"github.com/yuba/yuba/internal/tofu"
)

// Kind says what a plan was made from. Only an exact plan can be applied as it is.
type Kind int

// The kinds of plan.
const (
	Exact Kind = iota
	// Provisional plans were made with inputs that are not known yet.
	Provisional
	// Mocked plans were made with made-up outputs.
	Mocked
	// Deferred stands for a plan that cannot be made yet.
	Deferred
)

func (k Kind) String() string { return [...]string{"exact", "provisional", "mocked", "deferred"}[k] }

// Added is the text of the two files that lay beside the code while tofu planned. Either may be empty.
type Added struct {
	Code     string `json:"code,omitempty"`
	Override string `json:"override,omitempty"`
}

// Move is an object that comes from STACK:ADDRESS to an address.
type Move struct {
	From string `json:"from"`
	To   string `json:"to"`
}

// WithMoves gives some of the plan's changes, and its Moves as changes too.
func (p *Plan) WithMoves(changes []tofu.Change) []tofu.Change {
	changes = slices.Clone(changes)
	for _, move := range p.Moves {
		changes = append(changes, tofu.Change{Address: move.To, PreviousAddress: move.From, Mode: "managed", Values: tofu.Values{Actions: []string{"no-op"}}})
	}
	return changes
}

// Plan is what applying a stack would do. Nothing changes it once it is made, not even its file.
type Plan struct {
	Dir  string
	Kind Kind
	// Note says why the plan is not exact.
	Note                string
	Destroy, HasChanges bool
	Counts              tofu.Counts
	// Text is tofu's account of the plan, with secrets hidden.
	Text string
	// Downstream says that a stack upstream has changes to apply first.
	Downstream bool
	// ReadsOutside says that the stack reads more than its inputs: data sources, files or commands.
	ReadsOutside bool
	// RanPrograms says that making it may have done more than read.
	RanPrograms bool
	// Settled says that applying it would change nothing, not even the state.
	Settled bool
	// DetailedExitCode and AutoApproved say that the stack's arguments have -detailed-exitcode and -auto-approve.
	DetailedExitCode, AutoApproved bool
	// Plan is empty for a deferred plan, and for a saved one until it is checked.
	tofu.Plan
	// Rehearsed marks a plan of a state that has yet to follow moves.hcl. Tofu cannot apply its File.
	// Moves are the objects that then arrive from other states.
	Rehearsed bool
	Moves     []Move
	// Changing names the outputs that applying would change. "" stands for any of them.
	Changing []string
	// JSON is what `show -json` gave. An empty plan may lack it.
	JSON []byte
	// Reviewed is what the plan promises, and Basis what it was made from.
	Reviewed *review.Reviewed
	Basis    *Basis
	// File is tofu's plan. One that is not exact is kept only for the Key in it.
	File []byte
	// Added lies there again for the apply, since code may list or hash its own folder.
	Added Added
	// SavedAt lists the files that this run has saved it to.
	SavedAt []string
	// Key is set for an encrypted plan that is to be saved. The same is inside File, as KeyVariable.
	Key string
	// Saved marks a plan of an earlier run, and Foreign one that another tool saved.
	Saved, Foreign bool
	// Moved says that a saved plan has the path of another checkout in it, and LacksFiles that
	// this checkout lacks a file that it read.
	Moved, LacksFiles bool
	// HidesSecrets says that tofu's own account would show some.
	HidesSecrets bool
	// SecretVariables got a secret, whether or not the code declares them sensitive.
	SecretVariables []string

	// sealed is the rest of a saved plan, until Unseal.
	sealed []byte
	// encrypted is what a saved plan says of itself, which may have no File.
	encrypted bool
}

// NothingToDestroy is the plan that destroys an empty state, for which tofu is not needed.
func NothingToDestroy(dir string) *Plan { return &Plan{Dir: dir, Destroy: true} }

// Defer is the plan of a stack that cannot be planned yet.
func Defer(dir, reason string, destroy bool) *Plan {
	return &Plan{Dir: dir, Kind: Deferred, Note: reason, Destroy: destroy, HasChanges: true, Changing: []string{""}}
}

// NeedsTofu is false for NothingToDestroy.
func (p *Plan) NeedsTofu() bool { return p.Kind != Exact || p.File != nil }

// Encrypted reports whether only tofu, with the stack's keys, can read the plan.
func (p *Plan) Encrypted() bool { return p.encrypted || p.File != nil && tofu.IsEncryptedPlan(p.File) }

// Beyond lists the ways in which a plan does more than a reviewed one. It names places, never values.
func (p *Plan) Beyond(reviewed *Plan) []string {
	switch {
	case reviewed.Reviewed != nil:
		return reviewed.Reviewed.Exceeded(&p.Plan)
	case !p.HasChanges:
		return nil
	case reviewed.Kind == Deferred:
		return []string{"it was deferred, so none of its changes were reviewed"}
	}
	return []string{"none of its changes were reviewed"}
}
