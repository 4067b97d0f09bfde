package halving

import (
	"cmp"
	"fmt"
	"math"
	"slices"
)

// ASHA is asynchronous successive halving (Li et al., MLSys 2020, Algorithm 2).
// A job is promoted as soon as it is among the best 1/factor of those that have
// finished its rung; when none is, a new configuration starts. So no worker waits.
//
// It adds one rule: a search that would end short of the last rung takes its
// best configuration there.
type ASHA struct {
	Guide Guide // may be nil

	rungs  []ashaRung
	factor int
	limits Limits

	running   map[Job]bool
	again     []Job // interrupted
	numbers   int
	configs   int
	epochs    int
	exhausted bool
}

type ashaRung struct {
	epochs     int
	pending    int  // started, and not yet finished
	leaders    pile // the best 1/factor, with the worst of them on top
	others     pile
	best       finished
	unpromoted map[int]finished // by configuration; only under a guide
	waiting    pile             // has the best of those not promoted on top
	overtakers map[int]bool     // configurations that were promoted, and are still in waiting
	// hopeful are the best of waiting, in order. With no guide, only their checkpoints
	// are kept: any other may be promoted too, but starts again from epoch 0.
	hopeful []finished
}

// NewASHA returns a scheduler over the epochs of a bracket's rungs. It ignores
// Limits.Iterations.
func NewASHA(bracket Bracket, factor int, limits Limits) *ASHA {
	a := &ASHA{factor: factor, limits: limits, running: map[Job]bool{}}
	for _, rung := range bracket {
		a.rungs = append(a.rungs, ashaRung{epochs: rung.Epochs, leaders: pile{worstOnTop: true}, unpromoted: map[int]finished{}, overtakers: map[int]bool{}})
	}
	return a
}

// Next returns a job that could start now, and changes nothing. Unless fresh is
// set, it passes over jobs that need a new configuration.
func (a *ASHA) Next(fresh bool) (Job, bool) {
	if len(a.again) > 0 {
		return a.again[0], true
	}
	newcomer := a.newcomer()
	ending := a.exhausted || a.limits.Configs > 0 && a.configs >= a.limits.Configs || !a.affords(newcomer)
	for below := len(a.rungs) - 2; below >= 0; below-- {
		if parent, due := a.choice(below, ending); due {
			if job := a.promotion(parent); a.affords(job) {
				return job, true
			}
		}
	}
	if !ending {
		return newcomer, fresh
	}
	if highest := a.highest(); len(a.running) == 0 && highest < len(a.rungs)-1 {
		for below := highest; below >= 0; below-- {
			if a.rungs[below].waiting.Len() > 0 {
				job := a.promotion(a.rungs[below].waiting.top())
				return job, a.fits(job.To - job.From)
			}
		}
	}
	return Job{}, false
}

// Start notes that a job from Next has begun.
func (a *ASHA) Start(job Job) error {
	if at := slices.Index(a.again, job); at >= 0 {
		a.again = slices.Delete(a.again, at, at+1)
		return nil
	}
	switch {
	case job == a.newcomer():
		a.configs++
	case a.mayPromote(job):
		a.rungs[job.Rung-1].release(job.Config)
	default:
		return fmt.Errorf("trial %d is not one that the schedule could start", job.Number)
	}
	a.rungs[job.Rung].pending++
	a.running[job] = true
	a.numbers, a.epochs = a.numbers+1, a.epochs+job.To-job.From
	return nil
}

// Finish notes how a started job ended.
func (a *ASHA) Finish(job Job, outcome Outcome) {
	delete(a.running, job)
	r := &a.rungs[job.Rung]
	if r.pending--; outcome.Failed {
		return
	}
	ended := finished{job, outcome}
	if r.rank(ended, a.factor); job.Rung == len(a.rungs)-1 {
		return
	}
	if r.waiting.put(ended); a.Guide != nil {
		r.unpromoted[job.Config] = ended
	} else {
		r.hope(ended, a.factor)
	}
}

// Interrupt puts a started job back, to run again before any other.
func (a *ASHA) Interrupt(job Job) { a.again = withJob(a.again, job) }

// Exhaust notes that no new configuration is left. Promotions go on.
func (a *ASHA) Exhaust() { a.exhausted = true }

// Limit replaces the limits.
func (a *ASHA) Limit(limits Limits) { a.limits = limits }

// LastRung returns the index of the last rung.
func (a *ASHA) LastRung(Job) int { return len(a.rungs) - 1 }

// Parents returns the numbers of the finished jobs that a job may yet continue.
func (a *ASHA) Parents() map[int]bool {
	parents := map[int]bool{}
	for job := range a.running {
		if job.Rung > 0 {
			parents[job.Parent] = true
		}
	}
	for rung := range a.rungs {
		for _, job := range a.resumable(rung) {
			parents[job.Number] = true
		}
	}
	return parents
}

// Planned is 0, as the number of promotions depends on the results.
func (a *ASHA) Planned() int { return 0 }

func (a *ASHA) newcomer() Job {
	return Job{Number: a.numbers, Config: a.configs, To: a.rungs[0].epochs}
}

// choice returns the job to promote from a rung, if one is due.
func (a *ASHA) choice(below int, ending bool) (parent finished, due bool) {
	switch r := &a.rungs[below]; {
	case r.waiting.Len() == 0:
		return parent, false
	case a.Guide != nil:
		return a.guidedChoice(below, ending)
	default:
		return r.waiting.top(), r.leads(r.waiting.top())
	}
}

func (a *ASHA) promotion(parent finished) Job {
	job := Job{Number: a.numbers, Config: parent.Config, Rung: parent.Rung + 1, Parent: parent.Number, To: a.rungs[parent.Rung+1].epochs}
	if parent.Saved && slices.ContainsFunc(a.resumable(parent.Rung), func(kept finished) bool { return kept.Number == parent.Number }) {
		job.From = parent.To
	}
	return job
}

// mayPromote does not ask a guide, so that a journal reads the same whatever it would say now.
func (a *ASHA) mayPromote(job Job) bool {
	if job.Rung < 1 || job.Rung >= len(a.rungs) {
		return false
	}
	r := &a.rungs[job.Rung-1]
	if a.Guide == nil {
		return r.waiting.Len() > 0 && job == a.promotion(r.waiting.top())
	}
	parent, waits := r.unpromoted[job.Config]
	expected := a.promotion(parent)
	if job.From == 0 || job.From == parent.To {
		expected.From = job.From
	}
	return waits && job == expected
}

// resumable returns the jobs that wait at a rung and whose checkpoints are kept.
func (a *ASHA) resumable(rung int) (jobs []finished) {
	r := &a.rungs[rung]
	if a.Guide == nil {
		return r.hopeful
	}
	for _, config := range a.knownAndWaiting(r) {
		jobs = append(jobs, r.unpromoted[config])
	}
	return jobs
}

// highest is the highest rung with a job that has not failed, or -1.
func (a *ASHA) highest() int {
	rung := len(a.rungs) - 1
	for rung >= 0 && a.rungs[rung].pending+a.rungs[rung].others.Len() == 0 {
		rung--
	}
	return rung
}

// affords reports whether, after a job, the epochs would still take one
// configuration to the last rung, even if none saves its state.
func (a *ASHA) affords(job Job) bool {
	epochs := job.To - job.From
	if highest := a.highest(); job.Rung <= highest {
		for _, above := range a.rungs[highest+1:] {
			epochs += above.epochs
		}
	}
	return a.fits(epochs)
}

func (a *ASHA) fits(epochs int) bool {
	return a.limits.Epochs == 0 || epochs <= a.limits.Epochs-a.epochs
}

func (r *ashaRung) leads(job finished) bool {
	return r.leaders.Len() > 0 && byLoss(job, r.leaders.top()) <= 0
}

func (r *ashaRung) finished() int { return r.leaders.Len() + r.others.Len() }

// release notes a promotion. One from further down stays in waiting until it comes to the top.
func (r *ashaRung) release(config int) {
	if len(r.hopeful) > 0 && r.hopeful[0].Config == config {
		r.hopeful = r.hopeful[1:]
	}
	r.overtakers[config] = true
	delete(r.unpromoted, config)
	for r.waiting.Len() > 0 && r.overtakers[r.waiting.top().Config] {
		delete(r.overtakers, r.waiting.take().Config)
	}
}

func (r *ashaRung) rank(job finished, factor int) {
	if r.finished() == 0 || byLoss(job, r.best) < 0 {
		r.best = job
	}
	r.leaders.put(job)
	r.others.put(r.leaders.take())
	if r.leaders.Len() < r.finished()/factor {
		r.leaders.put(r.others.take())
	}
}

// hope keeps a job's checkpoint. Among n results the cut wanders by about sqrt(n)/2
// places, so one that is 2 sqrt(n) places behind it is given up.
func (r *ashaRung) hope(job finished, factor int) {
	at, _ := slices.BinarySearchFunc(r.hopeful, job, byLoss)
	r.hopeful = slices.Insert(r.hopeful, at, job)
	margin := factor + int(2*math.Sqrt(float64(r.finished())))
	for len(r.hopeful) > margin && !r.leads(r.hopeful[len(r.hopeful)-margin-1]) {
		r.hopeful = r.hopeful[:len(r.hopeful)-1]
	}
}

// withJob adds a job to a list in order of number.
func withJob(jobs []Job, job Job) []Job {
	at, _ := slices.BinarySearchFunc(jobs, job, func(a, b Job) int { return cmp.Compare(a.Number, b.Number) })
	return slices.Insert(jobs, at, job)
}
