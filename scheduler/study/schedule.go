package study

import (
	"math"

	"ebbtide/scheduler/internal/halving"
)

// A schedule is one of package halving's.
type schedule interface {
	Next(fresh bool) (halving.Job, bool)
	Start(halving.Job) error
	Finish(halving.Job, halving.Outcome)
	Interrupt(halving.Job)
	Exhaust()
	Limit(halving.Limits)
	LastRung(halving.Job) int
	Parents() map[int]bool
	Planned() int
}

// promotes reports whether a configuration may have several trials.
func (o Options) promotes() bool {
	return o.Scheduler == hyperbandScheduler || o.Scheduler == ashaScheduler
}

func (o Options) schedule(limits halving.Limits, guide halving.Guide) schedule {
	if o.Scheduler == ashaScheduler {
		asha := halving.NewASHA(o.plan()[0], o.Factor, limits)
		if o.Sampler == modelSampler {
			asha.Guide = guide
		}
		return asha
	}
	return halving.NewHyperband(o.plan(), limits)
}

func (o Options) plan() []halving.Bracket {
	if !o.promotes() {
		return []halving.Bracket{{{Trials: 1, Epochs: o.MaxEpochs}}}
	}
	if o.KerasTuner {
		return halving.KerasTuner(o.MinEpochs, o.MaxEpochs, o.Factor)
	}
	return halving.Algorithm1(o.MinEpochs, o.MaxEpochs, o.Factor)
}

func (o Options) limits() halving.Limits {
	limits := halving.Limits{Iterations: o.Iterations, Configs: o.MaxTrials, Epochs: o.EpochBudget}
	if o.unlimited() && o.Scheduler != noScheduler {
		limits.Iterations = 1
	}
	if limits.Iterations > 0 && o.Scheduler != hyperbandScheduler {
		run := halving.Epochs(halving.Algorithm1(o.MinEpochs, o.MaxEpochs, o.Factor))
		if epochs := int(min(float64(limits.Iterations)*run, math.MaxInt/2)); limits.Epochs == 0 || epochs < limits.Epochs {
			limits.Epochs = epochs
		}
		limits.Iterations = 0
	}
	return limits
}
