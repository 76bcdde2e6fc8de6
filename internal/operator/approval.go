package operator

import (
	"context"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
)

// countApprovals reports whether enough different people have approved the plan of a Change or Run.
// If some have, missing is a line on what it still lacks.
func (s scope) countApprovals(ctx context.Context, object client.Object, decisions v1alpha1.Decisions, digest string, required int) (approved bool, missing string, err error) {
	switch users := decide.Approvers(decisions.Approvals, digest); {
	case len(users) == 0:
		return false, "", nil
	case len(users) < required:
		return false, fmt.Sprintf("\nApproved by %s. It needs %d different people", strings.Join(users, " and "), required), nil
	case required < 2:
		return true, "", nil
	}
	// Without the admission policy, one person could write down any names. A dry run shows whether it is in force.
	probe := fmt.Appendf(nil, `{"spec": {"rejection": {"user": "yuba:nobody", "digest": %q}}}`, digest)
	err = s.api.Patch(ctx, object.DeepCopyObject().(client.Object), client.RawPatch(types.MergePatchType, probe), client.DryRunAll)
	if apierrors.IsForbidden(err) && strings.Contains(err.Error(), "your own name") {
		return true, "", nil
	}
	return false, "\nThe approvers' names prove nothing while the admission policy yuba-own-name is missing. Install it, and reject this plan", err
}
