package provider

import (
	"slices"
	"strconv"

	"github.com/yuba/yuba/internal/capacity"
	"github.com/yuba/yuba/internal/proc"
)

// Tofu and providers are Go programs that spend a fifth of a short life collecting garbage.
// Where memory is plentiful, they are told to do that less often.
const (
	tofuGarbage     = "800"
	providerGarbage = "400"
	// A stack with many aliases has as many providers, so only its first few are tuned.
	tunedProviders = 2
	// Under a lower limit, a large stack would collect more often than it does untuned.
	lowestMemoryLimit = 512 << 20
)

// tuning gives the variables for a tofu that starts while a number of others run, or nil.
// Commands that can run provisioners are left alone, because those would inherit them.
func tuning(cmd proc.Cmd, others int32, limits capacity.Limits) proc.Env {
	limit := limits.Memory / 4 / int64(others+1)
	if cmd.Env == nil || cmd.Env["GOGC"] != "" || cmd.Env["GOMEMLIMIT"] != "" || limit < lowestMemoryLimit ||
		!slices.Contains([]string{"plan", "show", "validate", "output"}, parseCommand(cmd).name) {
		return nil
	}
	return proc.Env{"GOGC": tofuGarbage, "GOMEMLIMIT": strconv.FormatInt(limit, 10)}
}
