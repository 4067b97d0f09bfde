package runner

import (
	"os"
	"slices"
	"strconv"
	"strings"

	"ebbtide/core/gpu"
	"ebbtide/internal/helper"
	"ebbtide/internal/wire"
	"ebbtide/scheduler/internal/lease"
)

const visibleDevices = "CUDA_VISIBLE_DEVICES="

// baseEnvironment is what every trial starts from. The user's own settings stand.
func baseEnvironment(o Options) []string {
	env := slices.Clone(o.Env)
	if env == nil {
		env = os.Environ()
	}
	for _, entry := range gpu.Environment() {
		if name, _, _ := strings.Cut(entry, "="); !setsAny(env, name) {
			env = append(env, entry)
		}
	}
	if o.GPUs == NoGPU {
		env = append(env, visibleDevices)
	}
	return env
}

func setsAny(env []string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return helper.Getenv(env, name) != "" })
}

// shareThreads sets all the variables or none, as one of ours could override
// another that the user set.
func shareThreads(env []string, threads int) (shared []string, changed bool) {
	if setsAny(env, wire.ThreadVariables...) {
		return env, false
	}
	return slices.Concat(env, wire.ThreadSettings(threads)), true
}

// gpuSettings are a lease, as a trial applies it.
type gpuSettings struct {
	Env []string `json:"env"`
	// Cap is for a framework's allocator: bytes on each card, and those as a
	// fraction of the card. Zero is none.
	Cap      int64   `json:"cap,omitzero"`
	Fraction float64 `json:"cap_fraction,omitzero"`
}

func settingsFor(l *lease.Lease, env []string) (s gpuSettings) {
	s.Env = []string{visibleDevices + strings.Join(wireLease(l).Cards, ",")}
	if !l.Capped || l.Bytes == 0 {
		return s
	}
	// The context and the libraries' code count in a share, but are outside the allocator.
	const mostOutside = 1 << 30
	s.Cap, s.Fraction = l.Bytes-min(l.Bytes/4, mostOutside), 1
	for _, card := range l.Cards() {
		s.Fraction = min(s.Fraction, float64(s.Cap)/float64(card.Memory))
	}
	// Every JAX reads the older name, and it raises if both are set.
	if older := "XLA_PYTHON_CLIENT_MEM_FRACTION"; !setsAny(env, older, "XLA_CLIENT_MEM_FRACTION") {
		s.Env = append(s.Env, older+"="+strconv.FormatFloat(s.Fraction, 'f', -1, 64))
	}
	for _, name := range []string{"CUPY_GPU_MEMORY_LIMIT", "EBBTIDE_GPU_MEMORY"} {
		if !setsAny(env, name) {
			s.Env = append(s.Env, name+"="+strconv.FormatInt(s.Cap, 10))
		}
	}
	return s
}
