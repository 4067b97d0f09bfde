package solver

import "ebbtide/core/internal/loss"

// foresight solves the next few penalties of a path on the model alone, and
// evaluates them all in one pass over the data. Solve then takes each in turn,
// and goes on from it if its certificate is not met.
type foresight struct {
	batch   *loss.Batch
	refused bool // by the data
	alphas  [loss.BatchSize]float64
	sweeps  [loss.BatchSize]int
	left    int // points not yet taken
	// rest is how many solutions to find one by one, after a batch that missed.
	rest int
}

// Foresee says which penalties the next calls of Solve will have.
func (s *Solver) Foresee(alphas []float64, l1Ratio float64) error {
	f := &s.foresight
	if f.left > 0 || f.refused || len(alphas) < loss.BatchSize || !s.trend.warm() || s.set.full() {
		return nil
	}
	const nearEnough = 0.7 // for the strong rule to say anything
	last := alphas[loss.BatchSize-1]
	near := 2 - s.trend.alphas[0]/last
	if f.rest--; f.rest >= 0 || !(near > nearEnough) || l1Ratio == 0 {
		return nil
	}
	if f.batch == nil {
		if f.batch = loss.NewBatch(s.scratch, s.data); f.batch == nil {
			f.refused = true
			return nil
		}
	}
	s.penalties.set(last*l1Ratio, last*(1-l1Ratio), pinNone)
	s.iterations = 0
	s.set.grow(s, near, true)
	model, budget, err := s.models.prepare()
	if err != nil {
		return err
	}
	s.inner.load(model)
	for k, alpha := range alphas[:loss.BatchSize] {
		s.penalties.set(alpha*l1Ratio, alpha*(1-l1Ratio), pinNone)
		s.inner.repenalize()
		s.certificate.violation = s.inner.violation()
		s.trend.aim(s, alpha)
		s.trend.follow(&s.inner)
		effort, err := s.inner.minimize(s.goal(&progress{}, model, true), min(budget, s.MaxIter))
		if err != nil {
			return err
		}
		s.models.learn(model, effort, stride{length: 1}, false)
		s.moveTo(1)
		f.alphas[k], f.sweeps[k] = alpha, effort.sweeps
		copy(f.batch.Points[k], s.point)
	}
	f.left = loss.BatchSize
	return f.batch.Evaluate(true)
}

// take moves the solver to the point foreseen for alpha, if there is one.
func (f *foresight) take(s *Solver, alpha float64) bool {
	k := loss.BatchSize - f.left
	if f.left == 0 || f.alphas[k] != alpha {
		return false
	}
	copy(s.point, f.batch.Points[k])
	copy(s.gradient, f.batch.Gradients[k])
	s.totals, s.iterations, s.expansion.inUse, s.expansion.anchored = f.batch.Totals[k], f.sweeps[k], false, false
	f.left--
	return true
}

// resume certifies a point that was taken. Where that needs more rounds, foresight is not paying.
func (f *foresight) resume(s *Solver) error {
	foreseen := s.iterations
	err := s.descend(progress{rounds: 1})
	if s.iterations > foreseen {
		f.rest = max(f.rest, 0) + 2
	}
	return err
}
