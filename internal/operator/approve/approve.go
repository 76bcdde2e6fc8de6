// Package approve shows a waiting plan and approves it.
package approve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/api/v1alpha1/client"
	"github.com/yuba/yuba/internal/operator/manage"
)

// Review is a plan that awaits approval.
type Review struct {
	Run  *v1alpha1.Run
	text string
	runs client.Runs
}

// Open finds the waiting Run that a name stands for: a Run's or a Stack's, with run/ or stack/ before it if need be.
// A digest, if given, must be the plan's.
func Open(ctx context.Context, cluster *rest.Config, namespace, name, digest string) (*Review, error) {
	yuba, err := client.NewForConfig(cluster)
	if err != nil {
		return nil, err
	}
	run, err := find(ctx, yuba, namespace, name)
	if err != nil {
		return nil, err
	}
	if err := awaits(run); err != nil {
		return nil, err
	}
	if digest != "" && digest != run.Status.Plan.Digest {
		return nil, fmt.Errorf("the plan of Run %s is %s, not %s. Review it again", run.Name, run.Status.Plan.Digest, digest)
	}
	reader, err := manage.New(cluster)
	if err != nil {
		return nil, err
	}
	text, err := reader.PlanText(ctx, namespace, run.Status.Plan.TextName)
	return &Review{run, text, yuba.Runs(namespace)}, err
}

func find(ctx context.Context, yuba *client.Client, namespace, given string) (*v1alpha1.Run, error) {
	kind, name, qualified := strings.Cut(given, "/")
	if !qualified {
		kind, name = "", given
	} else if kind != "run" && kind != "stack" {
		return nil, fmt.Errorf("%s is neither run/NAME nor stack/NAME", given)
	}
	run, runErr := yuba.Runs(namespace).Get(ctx, name, metav1.GetOptions{})
	stack, stackErr := yuba.Stacks(namespace).Get(ctx, name, metav1.GetOptions{})
	isRun, isStack := runErr == nil && kind != "stack", stackErr == nil && kind != "run"
	switch {
	case isRun && isStack:
		return nil, fmt.Errorf("both a Run and a Stack are called %s. Write run/%[1]s or stack/%[1]s", name)
	case isRun:
		return run, nil
	case isStack && stack.Status.CurrentRun != "":
		return yuba.Runs(namespace).Get(ctx, stack.Status.CurrentRun, metav1.GetOptions{})
	case isStack:
		return nil, fmt.Errorf("no plan of Stack %s awaits approval. %s", name, said(stack.Status.Conditions, v1alpha1.ConditionReady))
	}
	for _, err := range []error{runErr, stackErr} {
		if err != nil && !apierrors.IsNotFound(err) {
			return nil, err
		}
	}
	return nil, fmt.Errorf("there is no Run or Stack %s in namespace %s. `kubectl get runs --all-namespaces` lists the Runs", given, namespace)
}

func said(conditions []metav1.Condition, kind string) string {
	if condition := meta.FindStatusCondition(conditions, kind); condition != nil {
		return manage.Printable(condition.Message)
	}
	return "The controller has not seen it yet"
}

func awaits(run *v1alpha1.Run) error {
	switch {
	case run.Status.Phase == v1alpha1.PhaseSuperseded:
		return fmt.Errorf("the plan of Run %s is stale and cannot be approved. %s. Review the present one with `yuba approve stack/%s`",
			run.Name, said(run.Status.Conditions, v1alpha1.ConditionSucceeded), run.Spec.Stack)
	case run.Spec.ApprovedDigest != "":
		return fmt.Errorf("the plan of Run %s has been approved already", run.Name)
	case run.Status.Phase != v1alpha1.PhaseAwaitingApproval || run.Status.Plan == nil:
		return fmt.Errorf("no plan of Run %s awaits approval. %s", run.Name, said(run.Status.Conditions, v1alpha1.ConditionSucceeded))
	}
	return nil
}

// Show prints the plan, and then what it is a plan of.
func (r *Review) Show(to io.Writer) {
	spec, plan := r.Run.Spec, r.Run.Status.Plan
	fmt.Fprintf(to, "%s\n\n", manage.Printable(r.text))
	for _, row := range [][2]string{
		{"Stack", r.Run.Namespace + "/" + spec.Stack}, {"Run", fmt.Sprintf("%s (%s, after a %s)", r.Run.Name, spec.Operation, strings.ToLower(string(spec.Trigger)))},
		{"Revision", spec.Revision}, {"Plan", plan.Summary}, {"Digest", plan.Digest}, {"Warning", plan.Warning},
	} {
		if row[1] != "" {
			fmt.Fprintf(to, "%-9s %s\n", row[0]+":", manage.Printable(row[1]))
		}
	}
}

// Approve approves the plan that was shown. The API server refuses if it is no longer the waiting one.
func (r *Review) Approve(ctx context.Context) error {
	patch := fmt.Appendf(nil, `{"spec": {"approvedDigest": %q}}`, r.Run.Status.Plan.Digest)
	_, err := r.runs.Patch(ctx, r.Run.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if apierrors.IsInvalid(err) {
		if now, failure := r.runs.Get(ctx, r.Run.Name, metav1.GetOptions{}); failure == nil && awaits(now) != nil {
			return awaits(now)
		}
		return errors.Join(errors.New("the plan has changed since it was shown"), err)
	}
	return err
}
