package engine

import (
	"errors"

	"github.com/yuba/yuba/internal/plan"
	"github.com/yuba/yuba/internal/tofu"
)

// GiveOutputs tells the engine a stack's outputs, so that it does not read that stack's state.
// A pod has the rights to its own state only.
func (e *Engine) GiveOutputs(dir string, outputs tofu.Outputs) {
	read := &outputsRead{outputs: outputs}
	read.once.Do(func() {})
	e.outputs.Store(dir, read)
}

// Deferral is the plan of a stack that could not even be opened, if that was only for want of an output that is not known yet.
// For any other error it is nil.
func Deferral(dir string, err error) *plan.Plan {
	if wait, waits := errors.AsType[*waitError](err); waits {
		return plan.Defer(dir, wait.what+" depends on an output that is known only after apply", false)
	}
	return nil
}
