package gateway

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/yuba/yuba/internal/runner/protocol"
)

const (
	stateKey = "tfstate"
	indexKey = "yuba-parts"
	// notice is no gzip, so a tofu that reads the Secret by itself fails, and never sees an empty state.
	notice = "This state is too large for a Secret, so yuba keeps it in parts. Read it with: yuba state pull --stack NAME\n"
)

// slots are the two sets of parts. A write fills the one that is not in use, and then names it in the Secret.
var slots = [2]string{"a", "b"}

// index is what the Secret holds of a state that is in parts.
type index struct {
	Slot string
	Key  []byte
}

// Parts are all the ConfigMaps in which the state of a Secret may lie.
func Parts(namespace, secret string) []protocol.Parts {
	s := store{namespace: namespace, name: secret}
	return []protocol.Parts{s.parts(index{Slot: slots[0]}), s.parts(index{Slot: slots[1]})}
}

// HasResources reports whether a state's Secret holds any resource, or may.
func HasResources(secret *corev1.Secret) bool {
	packed := secret.Data[stateKey]
	if len(packed) == 0 {
		return false
	}
	var state struct{ Resources *[]struct{} }
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	return err != nil || json.NewDecoder(reader).Decode(&state) != nil || state.Resources == nil || len(*state.Resources) > 0
}

// store keeps a compressed state in a Secret as the backend does, or in encrypted parts if it does not fit.
type store struct {
	core            coreclient.CoreV1Interface
	namespace, name string
}

func (s store) parts(at index) protocol.Parts {
	return protocol.Parts{Namespace: s.namespace, Run: s.name, Kind: at.Slot, Key: at.Key, Labels: map[string]string{"yuba.dev/state-part": "true"}}
}

// open gives the Secret, and its index if the state is in parts.
func (s store) open(ctx context.Context) (secret *corev1.Secret, at index, err error) {
	if secret, err = s.core.Secrets(s.namespace).Get(ctx, s.name, metav1.GetOptions{}); err == nil && secret.Data[indexKey] != nil {
		if err = protocol.Decode(secret.Data[indexKey], &at); err != nil {
			err = fmt.Errorf("cannot read the key %s of Secret %s: %w", indexKey, s.name, err)
		}
	}
	return secret, at, err
}

func (s store) read(ctx context.Context) (packed []byte, version string, err error) {
	secret, at, err := s.open(ctx)
	if err != nil {
		return nil, "", err
	}
	// Someone may have put a state in place of the notice.
	if packed = secret.Data[stateKey]; at.Slot == "" || bytes.HasPrefix(packed, []byte{0x1f, 0x8b}) {
		return packed, secret.ResourceVersion, nil
	}
	if packed, err = s.parts(at).Load(ctx, s.core); err != nil {
		// Not wrapped: a missing part must not pass for a missing state.
		return nil, "", errors.New("cannot read the state that Secret " + s.name + " keeps in ConfigMaps: " + err.Error())
	}
	return packed, secret.ResourceVersion, nil
}

func (s store) write(ctx context.Context, packed []byte, version string) error {
	secret, at, err := s.open(ctx)
	if err != nil {
		return err
	}
	if version != secret.ResourceVersion {
		return fmt.Errorf("something else has written Secret %s meanwhile", s.name)
	}
	secret.Data = map[string][]byte{stateKey: packed}
	if len(packed) > corev1.MaxSecretSize {
		next := index{slots[0], at.Key}
		if at.Slot == slots[0] {
			next.Slot = slots[1]
		}
		if next.Key == nil {
			next.Key = make([]byte, 32)
			rand.Read(next.Key)
		}
		if err := s.parts(next).Store(ctx, s.core, packed); err != nil {
			return fmt.Errorf("storing the state in parts: %w", err)
		}
		secret.Data[stateKey] = []byte(notice)
		if secret.Data[indexKey], err = protocol.Encode(next); err != nil {
			return err
		}
	}
	_, err = s.core.Secrets(s.namespace).Update(ctx, secret, metav1.UpdateOptions{})
	return err
}
