package operator

import (
	"context"
	"slices"

	"github.com/yuba/yuba/api/v1alpha1"
	"github.com/yuba/yuba/internal/operator/decide"
	"github.com/yuba/yuba/internal/review"
	"github.com/yuba/yuba/internal/tofu"
)

// beyondReviewed lists the ways in which a planned Change does more than one that was reviewed. It names places, never values.
func (s scope) beyondReviewed(ctx context.Context, later, reviewed *v1alpha1.ProjectChange) (beyond []string, err error) {
	for _, stack := range later.Status.Stacks {
		if !decide.Waits(&stack) || !stack.Plan.HasChanges && stack.Plan.Warning == "" {
			continue
		}
		at := slices.IndexFunc(reviewed.Status.Stacks, func(other v1alpha1.ChangeStack) bool { return other.Path == stack.Path && decide.Waits(&other) })
		found := []string{"none of its changes were reviewed"}
		if stack.Plan.Warning != "" {
			found = []string{stack.Plan.Warning}
		} else if at >= 0 {
			if found, err = s.beyondPlan(ctx, stack.Plan, reviewed.Status.Stacks[at].Plan); err != nil {
				return nil, err
			}
		}
		for _, difference := range found {
			beyond = append(beyond, stack.Path+": "+difference)
		}
	}
	return beyond, nil
}

func (s scope) beyondPlan(ctx context.Context, later, reviewed *v1alpha1.Plan) ([]string, error) {
	if later.FollowsMoves && !reviewed.FollowsMoves {
		return []string{"its state follows moves that were not reviewed"}, nil
	}
	var values [2]tofu.Plan
	for i, plan := range []*v1alpha1.Plan{later, reviewed} {
		planned, err := s.readPlanned(ctx, plan.TextName)
		if planned == nil || tofu.DecodeJSON(planned.Values, &values[i]) != nil {
			return []string{"its plans cannot be compared: one is gone, or too large"}, err
		}
	}
	return review.Of(&values[1]).Exceeded(&values[0]), nil
}
