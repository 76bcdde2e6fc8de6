package protocol

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/aes"
	"crypto/cipher"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/yuba/yuba/api/v1alpha1"
)

const (
	// PartSize leaves room under the API server's limit of 1 MiB.
	PartSize = 960 << 10
	maxParts = 32
	partKey  = "part"
	moreKey  = "more"
)

// Parts is a file of any size in encrypted ConfigMaps. They are not Secrets because whoever may
// create a Secret can have it filled with the token of any service account in the namespace.
type Parts struct {
	Namespace, Run string
	// Kind is PlanParts or StateParts.
	Kind string
	Key  []byte
	// Labels replace the one that names the Run, and Owner is for parts that go with another object.
	Labels map[string]string
	Owner  []metav1.OwnerReference
}

// The kinds of Parts.
const (
	PlanParts  = "plan"
	StateParts = "state"
)

// Names lists every name that the parts may have, for a Role.
func (p Parts) Names() []string {
	names := make([]string, maxParts)
	for i := range names {
		names[i] = fmt.Sprintf("%s-%s-%d", p.Run, p.Kind, i)
	}
	return names
}

// Split encrypts data and cuts it up.
func (p Parts) Split(data []byte) ([]*corev1.ConfigMap, error) {
	aead, err := p.aead()
	if err != nil {
		return nil, err
	}
	chunks := slices.Collect(slices.Chunk(aead.Seal(nil, nil, data, []byte(p.Kind)), PartSize))
	if len(chunks) > maxParts {
		return nil, fmt.Errorf("it takes %d MiB compressed, and %w", len(data)>>20, ErrTooLarge)
	}
	names := p.Names()
	if p.Labels == nil {
		p.Labels = map[string]string{v1alpha1.LabelRun: p.Run}
	}
	parts := make([]*corev1.ConfigMap, len(chunks))
	for i, chunk := range chunks {
		parts[i] = &corev1.ConfigMap{
			TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"},
			ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace, Name: names[i], Labels: p.Labels, OwnerReferences: p.Owner},
			Data:       map[string]string{moreKey: fmt.Sprint(i < len(chunks)-1)},
			BinaryData: map[string][]byte{partKey: chunk},
		}
	}
	return parts, nil
}

// Store writes the parts. Server-side apply is the one way to create an object that RBAC can limit by name.
func (p Parts) Store(ctx context.Context, cluster coreclient.ConfigMapsGetter, data []byte) error {
	parts, err := p.Split(data)
	for _, part := range parts {
		if err == nil {
			body, _ := json.Marshal(part)
			_, err = cluster.ConfigMaps(p.Namespace).Patch(ctx, part.Name, types.ApplyPatchType, body, metav1.PatchOptions{FieldManager: "yuba-runner", Force: new(true)})
		}
	}
	return err
}

// Load reverses Store.
func (p Parts) Load(ctx context.Context, cluster coreclient.ConfigMapsGetter) ([]byte, error) {
	return p.Join(func(name string) (*corev1.ConfigMap, error) {
		return cluster.ConfigMaps(p.Namespace).Get(ctx, name, metav1.GetOptions{})
	})
}

// ErrTooLarge is returned for more than the parts can hold.
var ErrTooLarge = fmt.Errorf("at most %d MiB can be stored", maxParts*PartSize>>20)

// ErrAltered is returned for parts that are not as they were written.
var ErrAltered = errors.New("its stored parts have been altered")

// Join reverses Split.
func (p Parts) Join(get func(name string) (*corev1.ConfigMap, error)) ([]byte, error) {
	aead, err := p.aead()
	if err != nil {
		return nil, err
	}
	var sealed []byte
	for _, name := range p.Names() {
		part, err := get(name)
		if err != nil {
			return nil, err
		}
		sealed = append(sealed, part.BinaryData[partKey]...)
		if part.Data[moreKey] != "true" {
			break
		}
	}
	data, err := aead.Open(nil, nil, sealed, []byte(p.Kind))
	if err != nil {
		return nil, ErrAltered
	}
	return data, nil
}

func (p Parts) aead() (cipher.AEAD, error) {
	block, err := aes.NewCipher(p.Key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(block)
}

// Gunzip reverses Gzip, for data that is trusted not to exhaust the memory.
func Gunzip(packed []byte) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(reader)
}
