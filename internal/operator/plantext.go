package operator

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/runner/protocol"
)

// storePlanText keeps a plan's text for as long as its owner exists.
func (s scope) storePlanText(ctx context.Context, name string, owner []metav1.OwnerReference, stored *v1alpha1.PlanText) error {
	stored.ObjectMeta, stored.Text = s.meta(name), clip(stored.Text, protocol.PartSize)
	stored.OwnerReferences = owner
	err := s.api.Create(ctx, stored)
	if !apierrors.IsAlreadyExists(err) {
		return err
	}
	// It is left from an earlier attempt or an earlier owner, and must not be shown.
	if err := s.discard(ctx, name, &v1alpha1.PlanText{}); err != nil {
		return err
	}
	return s.api.Create(ctx, stored)
}

// keepPlan stores what a Job reported of its plan beyond the summary, and names it there.
func (s scope) keepPlan(ctx context.Context, name string, owner []metav1.OwnerReference, plan *v1alpha1.Plan, report *protocol.Report) error {
	err := s.storePlanText(ctx, name, owner, &v1alpha1.PlanText{Text: report.PlanText, Destroys: report.Destroys, Denial: report.Denial})
	if err == nil && report.Planned != nil {
		err = s.storePlanned(ctx, name, owner, report.Planned)
	}
	if err == nil {
		plan.TextName = name
	}
	return err
}

// movePlanText takes the text of a Run that an older yuba made out of its ConfigMap, which the view role may read.
func (s scope) movePlanText(ctx context.Context, run *v1alpha1.Run) error {
	plan, old := run.Status.Plan, &corev1.ConfigMap{}
	if plan == nil || plan.ConfigMapName == "" {
		return nil
	}
	exists, err := s.get(ctx, plan.ConfigMapName, old)
	if exists {
		if err = s.storePlanText(ctx, run.Name, ownerReference("Run", run), &v1alpha1.PlanText{Text: old.Data[v1alpha1.PlanTextKey]}); err == nil {
			err = s.discard(ctx, old.Name, &corev1.ConfigMap{})
		}
	}
	if err != nil {
		return err
	}
	plan.ConfigMapName, plan.TextName = "", run.Name
	return s.api.Status().Update(ctx, run)
}
