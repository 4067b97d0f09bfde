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
//
// A sampler that learns has newcomers that outrank the old, so nearly all would be
// promoted, and few tried. With Paced set, a rung is offered at most half as many jobs as
// have finished the one below, for as long as a new configuration can start instead.
type ASHA struct {
	Paced bool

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
	epochs  int
	pending int  // started, and not yet finished
	leaders pile // the best 1/factor, with the worst of them on top
	others  pile
	waiting pile // not promoted
	// hopeful are the best of waiting, in order. Only their checkpoints are kept:
	// any other may be promoted too, but starts again from epoch 0.
	hopeful []finished
}

// NewASHA returns a scheduler over the epochs of a bracket's rungs. It ignores
// Limits.Iterations.
func NewASHA(bracket Bracket, factor int, limits Limits) *ASHA {
	a := &ASHA{factor: factor, limits: limits, running: map[Job]bool{}}
	for _, rung := range bracket {
		a.rungs = append(a.rungs, ashaRung{epochs: rung.Epochs, leaders: pile{worstOnTop: true}})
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
	welcome := !a.exhausted && (a.limits.Configs == 0 || a.configs < a.limits.Configs) && a.affords(newcomer)
	for below := len(a.rungs) - 2; below >= 0; below-- {
		r, above := &a.rungs[below], &a.rungs[below+1]
		if a.Paced && welcome && fresh && 2*(above.pending+above.finished()+1) > r.finished() {
			continue
		}
		if r.waiting.Len() > 0 && r.leads(r.waiting.top()) {
			if job := a.promotion(below); a.affords(job) {
				return job, true
			}
		}
	}
	if welcome {
		return newcomer, fresh
	}
	if highest := a.highest(); len(a.running) == 0 && highest < len(a.rungs)-1 {
		for below := highest; below >= 0; below-- {
			if a.rungs[below].waiting.Len() > 0 {
				job := a.promotion(below)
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
	switch below := job.Rung - 1; {
	case job == a.newcomer():
		a.configs++
	case below >= 0 && job.Rung < len(a.rungs) && a.rungs[below].waiting.Len() > 0 && job == a.promotion(below):
		r := &a.rungs[below]
		if r.waiting.take(); r.isHopeful(job.Parent) {
			r.hopeful = r.hopeful[1:]
		}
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
	r.rank(finished{job, outcome}, a.factor)
	if job.Rung < len(a.rungs)-1 {
		r.queue(finished{job, outcome}, a.factor)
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
	for _, r := range a.rungs {
		for _, job := range r.hopeful {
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

// promotion continues the best job that waits at a rung.
func (a *ASHA) promotion(below int) Job {
	parent := a.rungs[below].waiting.top()
	job := Job{Number: a.numbers, Config: parent.Config, Rung: below + 1, Parent: parent.Number, To: a.rungs[below+1].epochs}
	if parent.Saved && a.rungs[below].isHopeful(parent.Number) {
		job.From = parent.To
	}
	return job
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

func (r *ashaRung) finished() int { return r.leaders.Len() + r.others.Len() }

func (r *ashaRung) leads(job finished) bool {
	return r.leaders.Len() > 0 && byLoss(job, r.leaders.top()) <= 0
}

// isHopeful takes the number of the best job that waits.
func (r *ashaRung) isHopeful(best int) bool { return len(r.hopeful) > 0 && r.hopeful[0].Number == best }

func (r *ashaRung) rank(job finished, factor int) {
	r.leaders.put(job)
	r.others.put(r.leaders.take())
	if r.leaders.Len() < r.finished()/factor {
		r.leaders.put(r.others.take())
	}
}

// queue makes a job wait. Among n results the cut wanders by about sqrt(n)/2
// places, so one that is 2 sqrt(n) places behind it is given up.
func (r *ashaRung) queue(job finished, factor int) {
	r.waiting.put(job)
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
