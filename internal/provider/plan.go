package provider

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/yuba/yuba/internal/proc"
	"github.com/yuba/yuba/internal/wire"
)

// Plan steers one `tofu plan -out`, and holds what the proxy learns of it.
type Plan struct {
	// GuessTypes spares the process that reads a remote state's types, by taking them to be those in the code.
	GuessTypes bool
	// GuessedWrong says that the state has others, or may have. Whatever came of the plan, it must be made again without the guess.
	GuessedWrong bool
	// Abandoned, if set, says that nobody wants the plan any more. Providers then refuse to work,
	// so tofu fails and unlocks. A signal might catch it just as it takes the lock.
	Abandoned func() bool

	// stored holds a hash of each object as it was in the state.
	stored sync.Map
}

// RunPlan is Run for a plan.
func (p *Proxy) RunPlan(ctx context.Context, cmd proc.Cmd, plan *Plan) error {
	return p.run(ctx, cmd, plan)
}

func (p *Plan) isAbandoned() bool { return p.Abandoned != nil && p.Abandoned() }

// checkGuess compares the types that tofu was given with those in the state.
func (s *session) checkGuess(failure error) {
	if !s.usage.guessed.Load() || s.ctx.Err() != nil || s.plan.isAbandoned() {
		return
	}
	var actual names
	if failure == nil {
		actual = s.proxy.typesInPlan(s.w.path(s.w.command.value("out")))
	}
	if actual == nil {
		actual = s.usage.pulled()
	}
	s.plan.GuessedWrong = actual == nil || slices.ContainsFunc(s.servers, func(v *server) bool {
		v.mu.Lock()
		defer v.mu.Unlock()
		return v.keep != nil && slices.ContainsFunc(v.schema.fields, func(f replyField) bool { return actual[f.typeName] && !v.keep[f.typeName] })
	})
}

// The fields of a request to upgrade an object's state, which are the same in protocols 5 and 6.
const (
	upgradeTypeField    = 1
	upgradeVersionField = 2
	upgradeStateField   = 3
	rawJSONField        = 1
)

// noteStored takes an object from the call by which tofu has a provider read it from the state.
func (p *Plan) noteStored(request []byte) {
	version, _ := protowire.ConsumeVarint(wire.Last(request, upgradeVersionField))
	attributes := wire.Last(wire.Last(request, upgradeStateField), rawJSONField)
	p.stored.Store(hashObject(string(wire.Last(request, upgradeTypeField)), version, attributes), true)
}

// WasStored reports whether the state had such an object before its provider upgraded it. It is false if that was not seen.
func (p *Plan) WasStored(resourceType string, schemaVersion uint64, attributes []byte) bool {
	_, stored := p.stored.Load(hashObject(resourceType, schemaVersion, attributes))
	return stored
}

func hashObject(resourceType string, schemaVersion uint64, attributes []byte) [sha256.Size]byte {
	text := bytes.NewBuffer(fmt.Appendln(nil, resourceType, schemaVersion))
	_ = json.Compact(text, attributes) // What is no JSON matches nothing that is.
	return sha256.Sum256(text.Bytes())
}
