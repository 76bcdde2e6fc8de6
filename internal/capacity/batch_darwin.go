package capacity

// RunAsBatch does nothing on macOS.
func RunAsBatch() {}
