package solver

import (
	"math"

	"ebbtide/core/internal/arena"
	"ebbtide/core/internal/kernel"
)

// solveByConjugateGradients turns the gradient in x into an approximate Newton step.
func (s *subproblem) solveByConjugateGradients(scratch *arena.Arena, free []int, x []float64, target float64, limit int) (steps int, err error) {
	vector := func() []float64 { return arena.Make[float64](scratch, len(x)) }
	residual, scaled, search, image := vector(), vector(), vector(), vector()
	// With far more unknowns than rows, most directions feel only the ridge term.
	// Dividing by that alone makes them one cluster, which takes one step.
	share := min(1, math.Pow(float64(s.solver.Rows*s.solver.Classes)/float64(len(free)), 2))
	// With no penalty and no single solution, steps in the caller's units lead to the shortest.
	var unit float64
	if s.solver.penalties.none() && s.solver.Cols >= s.solver.Rows {
		unit = 1 / s.solver.leastScale()
	}
	copy(residual, x)
	clear(x)
	for previous := math.Inf(1); steps < limit && kernel.Largest(residual) > target; steps++ {
		s.precondition(share, unit, residual, scaled)
		progress := kernel.Dot(residual, scaled)
		kernel.Scale(search, progress/previous)
		kernel.Axpy(scaled, search, 1)
		previous = progress

		s.model.try(search)
		if err := s.solver.models.columns.tried(free, image); err != nil {
			return steps, err
		}
		for _, k := range free {
			image[k] += s.penalty[k].l2 * search[k]
		}
		bend := kernel.Dot(search, image)
		if !(bend > 0) { // rounding has taken over
			return steps + 1, nil
		}
		kernel.Axpy(search, x, progress/bend)
		kernel.Axpy(image, residual, -progress/bend)
	}
	return steps, nil
}

// precondition moves each free coordinate as a sweep would if it were the only one, and had that share of its curvature.
// A unit above zero makes it move in the caller's units instead.
func (s *subproblem) precondition(share, unit float64, gradient, dst []float64) {
	for class, first := range s.starts[:len(s.starts)-1] {
		dst[first] = gradient[first] / s.diagonal[first]
		for k := first + 1; k < s.starts[class+1]; k++ {
			if p := s.penalty[k]; !p.rests(s.at[k]) {
				curvature := share*s.diagonal[k] + p.l2
				if unit > 0 {
					curvature = s.scale[k] * unit * s.scale[k] * unit * max(s.solver.totals.Curvature, 1e-300)
				}
				dst[k] = (gradient[k] - s.centre[k]*gradient[first]) / curvature
				dst[first] -= s.centre[k] * dst[k]
			}
		}
	}
}

func (s *Solver) leastScale() float64 {
	least := math.Inf(1)
	for _, scale := range s.Scale[:s.Cols] {
		if scale > 0 && scale < least {
			least = scale
		}
	}
	return least
}
