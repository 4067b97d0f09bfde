package runner

import (
	"cmp"

	"ebbtide/internal/wire"
)

// mostPerCore bounds how far the cores are oversubscribed to fill the GPUs.
const mostPerCore = 4

// admission decides how many trials run at once.
type admission struct {
	cores int
	fixed int // the user's number of workers, or zero
	most  int // bounds the automatic number
	slots int // how many trials the GPUs hold, or zero with none
	// ramp doubles with each steady peak, so that the first trials show their
	// size before all the cores are filled.
	ramp       int
	peak, room int64
	// alone holds trials that were ended to save the machine, until they have
	// run with no other.
	alone map[int]bool
}

func newAdmission(o Options, cores, slots int) admission {
	most := int(min(float64(cores)/cmp.Or(o.CPUs, 1), mostWorkers))
	// Whoever gives each trial a fixed share of the GPUs means them to be filled.
	if !o.gpus().Request().Measured && o.CPUs <= 1 {
		most = max(most, min(slots, mostPerCore*cores))
	}
	most = max(1, min(most, cmp.Or(o.MaxWorkers, most)))
	return admission{cores: cores, fixed: o.Workers, most: most, slots: slots, ramp: 1, alone: map[int]bool{}}
}

// workers is how many trials the cores and the memory have room for.
func (a *admission) workers() int {
	switch {
	case a.fixed > 0:
		return a.fixed
	case a.peak == 0 || a.room == 0:
		return a.most
	}
	return int(max(1, min(int64(a.most), a.room/a.peak)))
}

func (a *admission) admits(running int) bool {
	if len(a.alone) > 0 {
		return running == 0
	}
	return running < a.workers() && (a.fixed > 0 || running < a.ramp)
}

func (a *admission) threads() int {
	if len(a.alone) > 0 {
		return a.cores
	}
	return max(1, a.cores/min(a.workers(), cmp.Or(a.slots, mostWorkers)))
}

// observe takes a measurement of the running trials.
func (a *admission) observe(load wire.Load) {
	if a.room = load.Room; load.Peak <= a.peak+a.peak/10 {
		a.trust(load.Peak)
	}
	a.peak = max(a.peak, load.Peak)
}

// trust takes a peak that has stopped growing.
func (a *admission) trust(peak int64) { a.peak, a.ramp = max(a.peak, peak), min(2*a.ramp, a.most) }
