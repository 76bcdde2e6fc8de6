// Package approve shows a waiting plan, and records what a person decides about it.
package approve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/api/v1alpha1/client"
	"github.com/yuba/yuba/internal/operator/manage"
)

// Review is a plan that awaits approval: a Change's, or that of a Run which is part of none.
type Review struct {
	Target
	change *v1alpha1.ProjectChange
	run    *v1alpha1.Run
	// texts are the stacks' plans, by the names that those give.
	texts map[string]*v1alpha1.PlanText
}

// Open finds the waiting plan that a name stands for: a Project's, a Change's, a Stack's or a Run's, with its kind
// before it if need be. A digest, if given, must be the plan's.
func Open(ctx context.Context, cluster *rest.Config, namespace, name, digest string) (*Review, error) {
	cluster = rest.CopyConfig(cluster)
	cluster.QPS = -1 // There is a request for each stack.
	yuba, err := client.NewForConfig(cluster)
	if err != nil {
		return nil, err
	}
	r, err := finder{yuba, namespace}.find(ctx, name)
	if err != nil {
		return nil, err
	}
	var s subject
	var plans []*v1alpha1.Plan
	if r.change != nil {
		s, r.Target = changeSubject(r.change), Target{KindChange, namespace, r.change.Name, r.change.Status.Digest}
		for _, stack := range r.change.Status.Stacks {
			plans = append(plans, stack.Plan)
		}
	} else {
		s, plans = runSubject(r.run), append(plans, r.run.Status.Plan)
		r.Target = Target{KindRun, namespace, r.run.Name, s.digest}
	}
	r.Digest = cmp.Or(digest, r.Digest)
	if err := s.check(r.Target); err != nil {
		return nil, err
	}
	r.texts = map[string]*v1alpha1.PlanText{}
	for _, plan := range plans {
		if plan == nil || !plan.HasChanges && plan.Warning == "" {
			continue
		}
		if plan.TextName == "" {
			return nil, fmt.Errorf("the controller has not stored the text of %s %s yet. Try again", r.Kind, r.Name)
		}
		if r.texts[plan.TextName], err = yuba.PlanTexts(namespace).Get(ctx, plan.TextName, metav1.GetOptions{}); err != nil {
			return nil, fmt.Errorf("reading the plan of %s %s: %w", r.Kind, r.Name, err)
		}
	}
	return r, nil
}

type finder struct {
	yuba      *client.Client
	namespace string
}

// errAbsent says that nothing of one kind has the name.
var errAbsent = errors.New("absent")

func (f finder) find(ctx context.Context, given string) (*Review, error) {
	kinds := []string{"project", "change", "stack", "run"}
	openers := map[string]func(context.Context, string) (*Review, error){"project": f.project, "change": f.change, "stack": f.stack, "run": f.run}
	name := given
	if kind, rest, qualified := strings.Cut(given, "/"); qualified && slices.Contains(kinds, kind) {
		kinds, name = []string{kind}, rest
	} else if qualified {
		return nil, fmt.Errorf("%s is not one of project/NAME, change/NAME, stack/NAME and run/NAME", given)
	}
	var found *Review
	var foundKind string
	var idle, forbidden error
	for _, kind := range kinds {
		switch review, err := openers[kind](ctx, name); {
		case errors.Is(err, errAbsent):
		case apierrors.IsForbidden(err):
			forbidden = cmp.Or(forbidden, err) // Someone may have rights to Stacks and Runs alone.
		case err != nil:
			idle = cmp.Or(idle, err)
		case found == nil:
			found, foundKind = review, kind
		case found.change == nil || review.change == nil || found.change.Name != review.change.Name:
			return nil, fmt.Errorf("both a %s and a %s are called %s. Write %[1]s/%[3]s or %[2]s/%[3]s", foundKind, kind, name)
		}
	}
	if found != nil {
		return found, nil
	}
	return nil, cmp.Or(idle, forbidden, fmt.Errorf("there is no Project, Change, Stack or Run %s in namespace %s. `yuba status` lists what waits", given, f.namespace))
}

func absent(err error) error {
	if apierrors.IsNotFound(err) {
		return errAbsent
	}
	return err
}

func (f finder) project(ctx context.Context, name string) (*Review, error) {
	project, err := f.yuba.Projects(f.namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case err != nil:
		return nil, absent(err)
	case project.Status.CurrentChange == "":
		return nil, fmt.Errorf("no Change of Project %s awaits approval. %s", name, said(project.Status.Conditions, v1alpha1.ConditionReady))
	}
	return f.change(ctx, project.Status.CurrentChange)
}

func (f finder) change(ctx context.Context, name string) (*Review, error) {
	change, err := f.yuba.Changes(f.namespace).Get(ctx, name, metav1.GetOptions{})
	return &Review{change: change}, absent(err)
}

func (f finder) stack(ctx context.Context, name string) (*Review, error) {
	stack, err := f.yuba.Stacks(f.namespace).Get(ctx, name, metav1.GetOptions{})
	switch {
	case err != nil:
		return nil, absent(err)
	case stack.Status.CurrentRun == "":
		return nil, fmt.Errorf("no plan of Stack %s awaits approval. %s", name, said(stack.Status.Conditions, v1alpha1.ConditionReady))
	}
	return f.run(ctx, stack.Status.CurrentRun)
}

func (f finder) run(ctx context.Context, name string) (*Review, error) {
	run, err := f.yuba.Runs(f.namespace).Get(ctx, name, metav1.GetOptions{})
	if err == nil && run.Spec.Change != "" && !run.Status.Phase.Final() {
		return f.change(ctx, run.Spec.Change)
	}
	return &Review{run: run}, absent(err)
}

func said(conditions []metav1.Condition, kind string) string {
	if condition := meta.FindStatusCondition(conditions, kind); condition != nil {
		return manage.Printable(condition.Message)
	}
	return "The controller has not seen it yet"
}
