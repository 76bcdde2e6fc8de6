package provider

import (
	"maps"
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

// tuning gives the variables for a tofu that starts while a number of others run.
// Commands that can run provisioners are left alone, because those would inherit them.
func tuning(cmd proc.Cmd, others int32, limits capacity.Limits) proc.Env {
	if cmd.Env == nil || !slices.Contains([]string{"init", "plan", "show", "validate", "output"}, parseCommand(cmd).name) {
		return nil
	}
	tuned := proc.Env{}
	if limit := limits.Memory / 4 / int64(others+1); limit >= lowestMemoryLimit && cmd.Env["GOGC"] == "" && cmd.Env["GOMEMLIMIT"] == "" {
		tuned["GOGC"], tuned["GOMEMLIMIT"] = tofuGarbage, strconv.FormatInt(limit, 10)
	}
	// Among many, a program's spare threads only spin. With half each, tofu and a provider can still fill the machine.
	if int(others) >= limits.CPUs && cmd.Env["GOMAXPROCS"] == "" {
		tuned["GOMAXPROCS"] = strconv.Itoa(max(1, limits.CPUs/2))
	}
	return tuned
}

// providerTuning gives the variables for the nth provider of a tofu that has these.
func providerTuning(tofu proc.Env, nth int32) proc.Env {
	tuned := maps.Clone(tofu)
	if tuned["GOGC"] != "" && nth <= tunedProviders {
		tuned["GOGC"] = providerGarbage
	} else {
		delete(tuned, "GOGC")
		delete(tuned, "GOMEMLIMIT")
	}
	return tuned
}
