package runner

import "ebbtide/internal/wire"

// admission decides how many trials run at once.
type admission struct {
	cores int
	fixed int // the user's number of workers, or zero
	// ramp doubles with each steady peak, so that the first trials show their
	// size before all the cores are filled.
	ramp       int
	peak, room int64
	// alone holds trials that were ended to save the machine, until they have
	// run with no other.
	alone map[int]bool
}

// workers is how many trials the cores and the memory have room for.
func (a *admission) workers() int {
	switch {
	case a.fixed > 0:
		return a.fixed
	case a.peak == 0 || a.room == 0:
		return a.cores
	}
	return int(max(1, min(int64(a.cores), a.room/a.peak)))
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
	return max(1, a.cores/a.workers())
}

// observe takes a measurement of the running trials.
func (a *admission) observe(load wire.Load) {
	if a.room = load.Room; load.Peak <= a.peak+a.peak/10 {
		a.trust(load.Peak)
	}
	a.peak = max(a.peak, load.Peak)
}

// trust takes a peak that has stopped growing.
func (a *admission) trust(peak int64) { a.peak, a.ramp = max(a.peak, peak), min(2*a.ramp, a.cores) }
