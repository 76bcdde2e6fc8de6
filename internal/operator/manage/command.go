package manage

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// answerLimit is how long the controller may take to notice a command for a Stack that runs nothing.
const answerLimit = 2 * time.Minute

// Command has a Job run a tofu command with a Stack's code, inputs and identity, and returns what that printed.
// Input is the file of `state push`. Notice is told what is being waited for. When ctx ends, the command is cancelled.
func (c *Client) Command(ctx context.Context, t Target, words []string, input []byte, notice func(string)) ([]byte, error) {
	command := &protocol.Command{Words: words, Key: make([]byte, 32)}
	rand.Read(command.Key)
	if err := command.Check(); err != nil {
		return nil, err
	}
	stack, err := c.yuba.Stacks(t.Namespace).Get(ctx, t.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	encoded, err := protocol.Encode(command)
	if err != nil {
		return nil, err
	}
	secrets := c.core.Secrets(t.Namespace)
	secret, err := secrets.Create(ctx, &corev1.Secret{Data: map[string][]byte{protocol.CommandKey: encoded}, ObjectMeta: metav1.ObjectMeta{
		GenerateName: decide.CommandPrefix(t.Name), Labels: map[string]string{v1alpha1.LabelStack: t.Name},
		OwnerReferences: []metav1.OwnerReference{{APIVersion: v1alpha1.GroupVersion.String(), Kind: KindStack, Name: t.Name, UID: stack.UID}},
	}}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("a Stack's command needs the right to write Secrets: %w", err)
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 10*time.Second)
		defer cancel()
		if err := secrets.Delete(ctx, secret.Name, metav1.DeleteOptions{}); err != nil && !apierrors.IsNotFound(err) {
			notice(fmt.Sprintf("Secret %s is left, and the command runs until that is deleted: %v", secret.Name, err))
		}
	}()
	parts := protocol.Parts{
		Namespace: t.Namespace, Run: secret.Name, Kind: protocol.InputParts, Key: command.Key,
		Owner: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Secret", Name: secret.Name, UID: secret.UID}},
	}
	if input != nil {
		if err := parts.Store(ctx, c.core, protocol.Gzip(input)); err != nil {
			return nil, fmt.Errorf("sending the state: %w", err)
		}
	}
	if err := c.submit(ctx, t, secret.Name); err != nil {
		return nil, err
	}
	if err := c.awaitResult(ctx, t, secret.Name, notice); err != nil {
		return nil, err
	}
	parts.Kind = protocol.OutputParts
	packed, err := parts.Load(ctx, c.core)
	if err != nil {
		return nil, fmt.Errorf("the command succeeded, but what it printed cannot be read: %w", err)
	}
	return protocol.Gunzip(packed)
}

// submit names the command on its Stack, unless another has yet to end.
func (c *Client) submit(ctx context.Context, t Target, name string) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		stack, err := c.yuba.Stacks(t.Namespace).Get(ctx, t.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if other := stack.Annotations[v1alpha1.AnnotationCommand]; other != "" {
			secret, err := c.core.Secrets(t.Namespace).Get(ctx, other, metav1.GetOptions{})
			if err == nil && secret.Data[protocol.ResultKey] == nil {
				return fmt.Errorf("%s has another command under way. Wait for it, or cancel it with: kubectl delete --namespace %s secret %s", t, t.Namespace, other)
			} else if err != nil && !apierrors.IsNotFound(err) {
				return err
			}
		}
		metadata := annotation(v1alpha1.AnnotationCommand, name)
		metadata["resourceVersion"] = stack.ResourceVersion
		return c.patch(ctx, t, fields{"metadata": metadata})
	})
}

func (c *Client) awaitResult(ctx context.Context, t Target, name string, notice func(string)) error {
	for said, idleSince := "", time.Now(); ; {
		secret, err := c.core.Secrets(t.Namespace).Get(ctx, name, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("following the command: %w", err)
		}
		if encoded := secret.Data[protocol.ResultKey]; encoded != nil {
			var result protocol.Result
			if err := protocol.Decode(encoded, &result); err != nil || result.Error == "" {
				return err
			}
			return errors.New(Printable(result.Error))
		}
		stack, err := c.yuba.Stacks(t.Namespace).Get(ctx, t.Name, metav1.GetOptions{})
		if err != nil {
			return fmt.Errorf("following the command: %w", err)
		}
		var waitsFor string
		if status := stack.Status; status.Command != nil {
			waitsFor = "Waiting for Job " + status.Command.Name
		} else if status.CurrentRun != "" && OfStack(stack).Reason != v1alpha1.ReasonAwaitingApproval {
			waitsFor = "Waiting for Run " + status.CurrentRun
		}
		if waitsFor != "" {
			if idleSince = time.Now(); waitsFor != said {
				said = waitsFor
				notice(said)
			}
		} else if time.Since(idleSince) > answerLimit {
			return fmt.Errorf("the controller has not taken the command in %v, so nothing was changed. See that it runs, watches namespace %s, and is as new as this yuba", answerLimit, t.Namespace)
		}
		if pause(ctx) != nil {
			return fmt.Errorf("the command was cancelled. If its Job had begun, look at the state before you repeat it: %w", ctx.Err())
		}
	}
}
