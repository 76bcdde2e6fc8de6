package approve

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/api/v1alpha1/client"
	"github.com/yuba/yuba/internal/operator/manage"
)

// Target is a Change or a Run, and the digest of the plan that was shown.
type Target struct {
	// Kind is KindChange or KindRun.
	Kind, Namespace, Name, Digest string
}

// The kinds that hold a plan.
const (
	KindChange = v1alpha1.KindChange
	KindRun    = "Run"
)

// Verdict is what a person says of a plan.
type Verdict bool

// The verdicts.
const (
	Approve Verdict = true
	Reject  Verdict = false
)

// ErrNotWaiting is in the error for a plan that is outdated, decided already, or not the one that was shown.
var ErrNotWaiting = errors.New("nothing was recorded")

// subject is what Changes and Runs have in common.
type subject struct {
	version, digest string
	decisions       v1alpha1.Decisions
	required        int32
	// notWaiting says why no decision is wanted, or is empty.
	notWaiting string
}

func changeSubject(change *v1alpha1.ProjectChange) subject {
	s := subject{version: change.ResourceVersion, digest: change.Status.Digest, decisions: change.Spec.Decisions, required: change.Spec.RequiredApprovals}
	switch outcome := said(change.Status.Conditions, v1alpha1.ConditionSucceeded); {
	case change.Status.Phase == v1alpha1.ChangeSuperseded:
		s.notWaiting = fmt.Sprintf("the plan of Change %s is stale. %s. Review the present one with `yuba approve project/%s`", change.Name, outcome, change.Spec.Project)
	case change.Status.Phase != v1alpha1.ChangeAwaitingApproval:
		s.notWaiting = fmt.Sprintf("Change %s does not await approval. %s", change.Name, outcome)
	case change.Spec.Rejection != nil:
		s.notWaiting = fmt.Sprintf("Change %s has been rejected by %s", change.Name, manage.Printable(change.Spec.Rejection.User))
	}
	return s
}

func runSubject(run *v1alpha1.Run) subject {
	s := subject{version: run.ResourceVersion, decisions: run.Spec.Decisions, required: run.Spec.RequiredApprovals}
	switch outcome := said(run.Status.Conditions, v1alpha1.ConditionSucceeded); {
	case run.Status.Phase == v1alpha1.PhaseSuperseded:
		s.notWaiting = fmt.Sprintf("the plan of Run %s is stale and cannot be approved. %s. Review the present one with `yuba approve stack/%s`", run.Name, outcome, run.Spec.Stack)
	case run.Spec.Change != "":
		s.notWaiting = fmt.Sprintf("Run %s is part of Change %s, and is decided with it", run.Name, run.Spec.Change)
	case run.Spec.ApprovedDigest != "" || len(run.Spec.Approvals) >= max(1, int(s.required)):
		s.notWaiting = fmt.Sprintf("the plan of Run %s has been approved already", run.Name)
	case run.Status.Phase != v1alpha1.PhaseAwaitingApproval || run.Status.Plan == nil:
		s.notWaiting = fmt.Sprintf("no plan of Run %s awaits approval. %s", run.Name, outcome)
	case run.Spec.Rejection != nil:
		s.notWaiting = fmt.Sprintf("Run %s has been rejected by %s", run.Name, manage.Printable(run.Spec.Rejection.User))
	default:
		s.digest = run.Status.Plan.Digest
	}
	return s
}

// check refuses unless the target's plan is the one that waits.
func (s subject) check(target Target) error {
	switch {
	case s.notWaiting != "":
		return fmt.Errorf("%w: %s", ErrNotWaiting, s.notWaiting)
	case s.digest != target.Digest:
		return fmt.Errorf("%w: the plan of %s %s is %s, not %s. Review it again", ErrNotWaiting, target.Kind, target.Name, s.digest, target.Digest)
	}
	return nil
}

// Decide records a verdict in the name of whoever the cluster takes the caller for, and returns how many more
// people must approve. The API server makes the same checks, so a decision that races with a new commit fails.
func Decide(ctx context.Context, cluster *rest.Config, target Target, verdict Verdict) (missing int, err error) {
	yuba, err := client.NewForConfig(cluster)
	if err != nil {
		return 0, err
	}
	user, err := whoAmI(ctx, cluster)
	if err != nil {
		return 0, err
	}
	own := v1alpha1.Decision{User: user, Digest: target.Digest}
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		s, err := read(ctx, yuba, target)
		if err != nil {
			return err
		}
		if err := s.check(target); err != nil {
			return err
		}
		spec := map[string]any{"rejection": own}
		if verdict == Approve {
			if slices.Contains(s.decisions.Approvals, own) {
				return fmt.Errorf("%w: %s has approved %s %s already, and it needs %d different people", ErrNotWaiting, user, target.Kind, target.Name, max(1, s.required))
			}
			spec = map[string]any{"approvals": append(s.decisions.Approvals, own)}
			missing = max(0, int(s.required)-len(s.decisions.Approvals)-1)
			if target.Kind == KindRun && s.required < 2 {
				spec["approvedDigest"] = target.Digest
			}
		}
		patch, _ := json.Marshal(map[string]any{"metadata": map[string]string{"resourceVersion": s.version}, "spec": spec})
		if target.Kind == KindRun {
			_, err = yuba.Runs(target.Namespace).Patch(ctx, target.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		} else {
			_, err = yuba.Changes(target.Namespace).Patch(ctx, target.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		}
		return err
	})
	return missing, err
}

func read(ctx context.Context, yuba *client.Client, target Target) (subject, error) {
	if target.Kind == KindRun {
		run, err := yuba.Runs(target.Namespace).Get(ctx, target.Name, metav1.GetOptions{})
		if err != nil {
			return subject{}, err
		}
		return runSubject(run), nil
	}
	change, err := yuba.Changes(target.Namespace).Get(ctx, target.Name, metav1.GetOptions{})
	if err != nil {
		return subject{}, err
	}
	return changeSubject(change), nil
}

func whoAmI(ctx context.Context, cluster *rest.Config) (string, error) {
	authentication, err := authenticationclient.NewForConfig(cluster)
	if err != nil {
		return "", err
	}
	review, err := authentication.SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("asking the cluster who you are: %w", err)
	}
	return review.Status.UserInfo.Username, nil
}
