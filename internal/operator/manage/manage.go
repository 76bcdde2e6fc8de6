// Package manage is what people do to Stacks and Projects from outside the cluster. The commands and
// the web page both call it, with the rights of whoever asks.
package manage

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/api/v1alpha1/client"
)

// The kinds of Target.
const (
	KindProject = "Project"
	KindStack   = "Stack"
	KindRun     = "Run"
)

// Target is one of the operator's objects.
type Target struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (t Target) String() string { return t.Kind + " " + t.Name }

// Client acts on one cluster.
type Client struct {
	yuba *client.Client
	core coreclient.CoreV1Interface
}

// New makes a client with the identity that cluster has.
func New(cluster *rest.Config) (*Client, error) {
	cluster = rest.CopyConfig(cluster)
	cluster.QPS = -1
	yuba, err := client.NewForConfig(cluster)
	if err != nil {
		return nil, err
	}
	core, err := coreclient.NewForConfig(cluster)
	return &Client{yuba, core}, err
}

// Find gives the object of one of the kinds that NAME or KIND/NAME stands for.
func (c *Client) Find(ctx context.Context, namespace, given string, kinds ...string) (Target, error) {
	prefix, name, qualified := strings.Cut(given, "/")
	if !qualified {
		name = given
	}
	var found []Target
	var refusal error
	for _, kind := range kinds {
		if name == "" || qualified && !strings.EqualFold(strings.TrimSuffix(prefix, "s"), kind) {
			continue
		}
		target := Target{kind, namespace, name}
		if err := c.look(ctx, target); err == nil {
			found = append(found, target)
		} else if apierrors.IsForbidden(err) {
			refusal = err
		} else if !apierrors.IsNotFound(err) {
			return target, err
		}
	}
	switch len(found) {
	case 0:
		return Target{}, cmp.Or(refusal, fmt.Errorf("there is no %s called %q in namespace %s. `yuba status -A` lists what there is", strings.Join(kinds, " or "), given, namespace))
	case 1:
		return found[0], nil
	}
	return Target{}, fmt.Errorf("both a %s and a %s are called %s. Write %s/%[3]s or %[5]s/%[3]s", found[0].Kind, found[1].Kind, name, strings.ToLower(found[0].Kind), strings.ToLower(found[1].Kind))
}

func (c *Client) look(ctx context.Context, t Target) (err error) {
	switch t.Kind {
	case KindProject:
		_, err = c.yuba.Projects(t.Namespace).Get(ctx, t.Name, metav1.GetOptions{})
	case KindStack:
		_, err = c.yuba.Stacks(t.Namespace).Get(ctx, t.Name, metav1.GetOptions{})
	default:
		_, err = c.yuba.Runs(t.Namespace).Get(ctx, t.Name, metav1.GetOptions{})
	}
	return err
}

type fields = map[string]any

func (c *Client) patch(ctx context.Context, t Target, changes fields) error {
	body, err := json.Marshal(changes)
	switch {
	case err != nil:
	case t.Kind == KindProject:
		_, err = c.yuba.Projects(t.Namespace).Patch(ctx, t.Name, types.MergePatchType, body, metav1.PatchOptions{})
	case t.Kind == KindStack:
		_, err = c.yuba.Stacks(t.Namespace).Patch(ctx, t.Name, types.MergePatchType, body, metav1.PatchOptions{})
	default:
		err = fmt.Errorf("%s is neither a Stack nor a Project", t)
	}
	return err
}

func annotation(key, value string) fields { return fields{"annotations": fields{key: value}} }

// Reconcile has a Stack or Project look for a new commit and plan again, even if nothing has changed.
func (c *Client) Reconcile(ctx context.Context, t Target) error {
	item, err := c.Get(ctx, t)
	if err != nil {
		return err
	}
	if item.Suspended {
		return fmt.Errorf("%s is suspended, so nothing would run. Resume it first", t)
	}
	return c.patch(ctx, t, fields{"metadata": annotation(v1alpha1.AnnotationRerun, time.Now().UTC().Format(time.RFC3339Nano))})
}

// Suspend lets a Stack or Project start nothing new. A Stack stays so when its Project is resumed.
func (c *Client) Suspend(ctx context.Context, t Target) error {
	changes := fields{"spec": fields{"suspend": true}}
	if t.Kind == KindStack {
		changes["metadata"] = annotation(v1alpha1.AnnotationSuspendedByProject, "false")
	}
	return c.patch(ctx, t, changes)
}

// Resume undoes Suspend. It refuses a Stack that its Project would suspend again.
func (c *Client) Resume(ctx context.Context, t Target) error {
	if t.Kind == KindStack {
		stack, err := c.yuba.Stacks(t.Namespace).Get(ctx, t.Name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		if stack.Labels[v1alpha1.LabelVanished] != "" {
			return fmt.Errorf("%s is no longer in git, and stays suspended until its folder is back", t)
		}
		if name := stack.Labels[v1alpha1.LabelProject]; name != "" {
			// Whoever may not read the Project can still take their own suspension back.
			if project, err := c.yuba.Projects(t.Namespace).Get(ctx, name, metav1.GetOptions{}); err == nil && project.Spec.Suspend {
				return fmt.Errorf("%s belongs to Project %s, which is suspended. Resume that first", t, name)
			}
		}
	}
	return c.patch(ctx, t, fields{"spec": fields{"suspend": nil}})
}

// Printable keeps what a pod wrote from steering a terminal.
func Printable(text string) string {
	return strings.Map(func(c rune) rune {
		if unicode.IsControl(c) && c != '\n' && c != '\t' {
			return unicode.ReplacementChar
		}
		return c
	}, text)
}
