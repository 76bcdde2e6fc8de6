package operator

import (
	"errors"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/redact"
)

// standing is where a Stack or Project stands: its Ready condition. One that is not ready is also an
// error, so that any step can end a pass with it.
type standing struct {
	reason, message string
	ready           bool
	// stalled says that only a person can help, and tentative that the old condition is as good.
	stalled, tentative bool
}

func (s *standing) Error() string { return s.message }

func waiting(reason, format string, args ...any) *standing {
	return &standing{reason: reason, message: fmt.Sprintf(format, args...)}
}

func stalled(reason, format string, args ...any) *standing {
	return &standing{reason: reason, message: fmt.Sprintf(format, args...), stalled: true}
}

// triage parts a standing from a real error. The API server's refusal is both: it is shown, and tried again.
func triage(current *standing, err error) (*standing, error) {
	if obstacle, ok := errors.AsType[*standing](err); ok {
		return obstacle, nil
	}
	if refused(err) {
		return waiting(v1alpha1.ReasonInvalidSpec, "The API server refused: %v", err), err
	}
	return current, err
}

func isReady(stack *v1alpha1.Stack) bool {
	return stack.DeletionTimestamp == nil && stack.Status.ObservedGeneration == stack.Generation &&
		meta.IsStatusConditionTrue(stack.Status.Conditions, v1alpha1.ConditionReady)
}

// setCondition reports whether the condition's status or reason is new.
func setCondition(conditions *[]metav1.Condition, object client.Object, kind string, holds bool, reason, message string) bool {
	status := metav1.ConditionFalse
	if holds {
		status = metav1.ConditionTrue
	}
	old := meta.FindStatusCondition(*conditions, kind)
	isNew := old == nil || old.Status != status || old.Reason != reason
	meta.SetStatusCondition(conditions, metav1.Condition{Type: kind, Status: status, Reason: reason, Message: clip(message, 8000), ObservedGeneration: object.GetGeneration()})
	return isNew
}

// setFlag keeps a condition that is either true or absent, and reports whether it is new.
func setFlag(conditions *[]metav1.Condition, object client.Object, kind string, holds bool, reason, message string) bool {
	if !holds {
		meta.RemoveStatusCondition(conditions, kind)
		return false
	}
	return setCondition(conditions, object, kind, true, reason, message)
}

// show writes the standing into the conditions, and reports whether it is worth an event.
func (s *standing) show(conditions *[]metav1.Condition, observed *int64, object client.Object) bool {
	if s == nil || s.tentative && *observed == object.GetGeneration() {
		return false
	}
	*observed = object.GetGeneration()
	setFlag(conditions, object, v1alpha1.ConditionReconciling, !s.ready && !s.stalled && s.reason != v1alpha1.ReasonSuspended, s.reason, clip(s.message, 200))
	setFlag(conditions, object, v1alpha1.ConditionStalled, s.stalled, s.reason, s.message)
	return setCondition(conditions, object, v1alpha1.ConditionReady, s.ready, s.reason, s.message) && s.reason != v1alpha1.ReasonQueued && !s.tentative
}

func (c *cluster) announce(object client.Object, reason, message string) {
	kind := corev1.EventTypeNormal
	if v1alpha1.IsFailure(reason) || reason == v1alpha1.ReasonDriftDetected || reason == v1alpha1.ReasonStackVanished {
		kind = corev1.EventTypeWarning
	}
	c.events.Eventf(object, nil, kind, reason, "Reconcile", "%s", clip(message, 1000))
}

// clip makes a text fit for a status or an event: without credentials, and short enough.
func clip(text string, limit int) string {
	if text = redact.URLs(text); len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "…"
}

// alarm is the time until the next pass that no event will bring about.
type alarm time.Duration

func (a *alarm) within(wait time.Duration) {
	if wait > 0 && (*a == 0 || alarm(wait) < *a) {
		*a = alarm(wait)
	}
}

func (a alarm) result(err error) (reconcile.Result, error) {
	if apierrors.IsConflict(err) {
		// Someone else wrote first, which is no failure.
		return reconcile.Result{RequeueAfter: 100 * time.Millisecond}, nil
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: time.Duration(a)}, nil
}
