package v1alpha1

// IsFailure reports whether a reason says that something went wrong.
func IsFailure(reason string) bool {
	switch reason {
	case ReasonRunFailed, ReasonInterrupted, ReasonRunnerLost, ReasonNotStarted, ReasonStateLocked, ReasonStateRescued, ReasonInputMissing, ReasonInvalidSpec,
		ReasonSourceUnavailable, ReasonDependencyCycle, ReasonOutputsNotWritten, ReasonDiscoveryFailed, ReasonDestroyBlocked, ReasonNotDestroyed,
		ReasonPolicyDenied, ReasonBeyondReview:
		return true
	}
	return false
}
