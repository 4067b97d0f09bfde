package solver

import "math"

// A Reach says over which penalties a path changes.
type Reach struct {
	// L1 is the least L1 penalty that keeps every penalized coefficient at zero.
	L1 float64
	// Narrowing is how many times smaller a penalty must be to matter as little
	// to the narrowest column that is drawn from zero as to the one that sets L1.
	Narrowing float64
	// L2 is the ridge penalty that would halve the coefficient that it shrinks least.
	L2 float64
}

// Reach moves to the solution that has only zeros. It must follow Begin with no start.
func (s *Solver) Reach() (r Reach, err error) {
	err = s.solvePinned(pinPenalized)
	s.penalties.set(0, 0, pinNone)
	eachPull := func(visit func(j int, pull, weight float64)) {
		for class := range s.Classes {
			point, gradient := s.point[class*s.Width():], s.gradient[class*s.Width():]
			for j, weight := range s.penalties.l1Weight[:s.Cols] {
				if weight > 0 {
					visit(j, s.penalties.at(j).violation(point[j], s.centred(gradient, j)), weight)
				}
			}
		}
	}
	strongest, firstWeight := 0.0, math.Inf(1)
	eachPull(func(j int, pull, weight float64) {
		if pull/weight > r.L1 {
			r.L1, firstWeight = pull/weight, weight
		}
		strongest, r.L2 = max(strongest, pull), max(r.L2, s.totals.Curvature/float64(s.Classes)/s.penalties.l2Weight[j])
	})
	r.Narrowing = 1
	eachPull(func(_ int, pull, weight float64) {
		if pull > strongest/10 {
			r.Narrowing = max(r.Narrowing, weight/firstWeight)
		}
	})
	return r, err
}
