package runner

import (
	"os"
	"slices"

	"ebbtide/internal/helper"
	"ebbtide/internal/wire"
)

// shareThreads sets all the variables or none, as one of ours could override
// another that the user set.
func shareThreads(env []string, threads int) (shared []string, changed bool) {
	if env == nil {
		env = os.Environ()
	}
	if slices.ContainsFunc(wire.ThreadVariables, func(name string) bool { return helper.Getenv(env, name) != "" }) {
		return env, false
	}
	return slices.Concat(env, wire.ThreadSettings(threads)), true
}
