package operator

import (
	"cmp"
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// Outputs reads the outputs that the controller remembers of a Stack, as JSON. A sensitive one has no value,
// and one that spec.outputs.omit names is left out. There are none before the Stack's first success.
func Outputs(ctx context.Context, secrets coreclient.SecretsGetter, stack *v1alpha1.Stack) (map[string][]byte, error) {
	secret, err := secrets.Secrets(stack.Namespace).Get(ctx, new(cluster).stackScope(stack.Namespace, stack.Name).ownName(), metav1.GetOptions{})
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	var m memory
	if err := protocol.Decode(secret.Data[memoryKey], &m); err != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", secret.Name, err)
	}
	values := map[string][]byte{}
	for name, output := range m.Outputs {
		if values[name] = nil; !output.Sensitive {
			values[name] = output.Value
		}
	}
	for _, name := range cmp.Or(stack.Spec.Outputs, &v1alpha1.Outputs{}).Omit {
		delete(values, name)
	}
	return values, nil
}
