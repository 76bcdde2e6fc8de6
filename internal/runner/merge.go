package runner

import (
	"context"
	"errors"
)

// checkoutMerge puts the head of a pull request, as merged into its base, in r.root.
func (r *runner) checkoutMerge(context.Context) error {
	return errors.New("this yuba cannot plan pull requests")
}
