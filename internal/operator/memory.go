package operator

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/protocol"
)

const memoryKey = "memory"

// memory is what the controller must remember of a Stack or Project and cannot put in its status.
// It is kept in a Secret that no runner can read.
type memory struct {
	// Key makes digests of secret inputs safe to show.
	Key []byte
	// Outputs are nil until a Run has succeeded.
	Outputs protocol.Outputs
	// Kept are the last inputs that a Job was given, with the newest credentials, for a destroy that outlives them.
	Kept *kept `json:",omitempty"`
	// Removed are the keys that Kept has lost since the last success, which the state may still rest on.
	Removed map[string]data `json:",omitempty"`
	// Secrets are the secret variables since the last success. A plan shows the old value too.
	Secrets []string `json:",omitempty"`
	// Contents is what the state held when a Job read it last.
	Contents *protocol.Contents `json:",omitempty"`
	// Found is a Project's last discovery.
	Found *found `json:",omitempty"`

	secret *corev1.Secret
}

type kept struct {
	Spec    v1alpha1.StackSpec
	Objects map[string]data
	// Digest is that of the inputs, which credentials are no part of.
	Digest string
}

// data is the content of a Secret or ConfigMap, or the outputs of a Stack.
type data = map[string][]byte

type found struct {
	// Source is where the search was, which the Project's spec may have moved on from.
	Source protocol.Git
	// Base is the commit with which Revision was compared.
	Base, Revision string
	Stacks         []protocol.FoundStack
	// BrokenStackFiles is as in a report.
	BrokenStackFiles map[string]string `json:",omitempty"`
}

// recall reads the scope's memory. One that does not exist yet is empty, and has no key.
func (s scope) recall(ctx context.Context) (*memory, error) {
	m := &memory{secret: &corev1.Secret{}}
	exists, err := s.get(ctx, s.ownName(), m.secret)
	if err != nil || !exists {
		return m, err
	}
	if err := s.decodeMemory(m.secret, m); err != nil {
		return nil, err
	}
	return m, nil
}

func (s scope) decodeMemory(secret *corev1.Secret, into any) error {
	if err := protocol.Decode(secret.Data[memoryKey], into); err != nil {
		return stalled(v1alpha1.ReasonInvalidSpec, "Cannot read Secret %s, in which the controller keeps its notes: %v", s.ownName(), err)
	}
	return nil
}

// recallOrBegin is recall, except that it makes a memory that does not exist yet.
func (s scope) recallOrBegin(ctx context.Context) (*memory, error) {
	m, err := s.recall(ctx)
	if err != nil || m.Key != nil {
		return m, err
	}
	m.Key = []byte(rand.Text())
	return m, s.remember(ctx, m)
}

func (s scope) remember(ctx context.Context, m *memory) error {
	encoded, err := protocol.Encode(m)
	if err != nil || bytes.Equal(encoded, m.secret.Data[memoryKey]) {
		return err
	}
	// A write that fails must not look done to the next one.
	secret := m.secret.DeepCopy()
	secret.Data = data{memoryKey: encoded}
	if secret.UID == "" {
		secret.ObjectMeta = s.meta(s.ownName())
		err = s.api.Create(ctx, secret)
	} else {
		err = s.api.Update(ctx, secret)
	}
	if err == nil {
		m.secret = secret
	}
	return err
}

func (g *goal) kept() *kept { return &kept{*g.spec, maps.Clone(g.objects), g.InputsDigest} }

// keepInputs remembers what a Job is about to be given.
func (p *stackPass) keepInputs(ctx context.Context) error {
	m, removed := p.memory, map[string]data{}
	if m.Kept != nil {
		for _, id := range references(p.goal.spec) {
			lost := data{}
			maps.Copy(lost, m.Removed[id])
			maps.Copy(lost, m.Kept.Objects[id])
			for key := range p.goal.objects[id] {
				delete(lost, key)
			}
			if len(lost) > 0 {
				removed[id] = lost
			}
		}
	}
	m.Kept, m.Removed = p.goal.kept(), removed
	m.Secrets = slices.Compact(slices.Sorted(slices.Values(slices.Concat(m.Secrets, p.goal.secretVariables))))
	err := p.remember(ctx, m)
	if refused(err) && len(removed) > 0 {
		// Only a success would make room, so they must not stand in its way.
		m.Removed = nil
		err = p.remember(ctx, m)
	}
	return err
}

// keepCredentials brings the kept inputs up to date with changes that start no Run.
func (p *stackPass) keepCredentials(ctx context.Context) error {
	old := p.memory.Kept
	if p.goal == nil || old == nil || old.Digest != p.goal.InputsDigest {
		return nil
	}
	p.memory.Kept = p.goal.kept()
	for _, id := range references(p.goal.spec) {
		if p.memory.Kept.Objects[id] == nil && old.Objects[id] != nil {
			// An optional Secret may be deleted just ahead of its Stack too.
			p.memory.Kept.Objects[id] = old.Objects[id]
		}
	}
	err := p.remember(ctx, p.memory)
	if refused(err) {
		// An old copy is better than none, and no reason to hold up the Stack.
		log.FromContext(ctx).Error(err, "Cannot update the copy of the inputs")
		p.memory.Kept, err = old, nil
	}
	return err
}

func (m *memory) mac(values ...any) []byte {
	mac := hmac.New(sha256.New, m.Key)
	_ = json.NewEncoder(mac).Encode(values) // All of them came from JSON.
	return mac.Sum(nil)
}

func (m *memory) digest(values ...any) string { return hex.EncodeToString(m.mac(values...)[:16]) }
