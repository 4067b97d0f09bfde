package glm

import (
	"math"

	"ebbtide/core/arena"
)

// A subproblem is one round's quadratic plus the penalty, in standardized
// coordinates, where every column's own curvature is one.
type subproblem struct {
	fit   *leastSquares
	model curvature

	at, slope, scale []float64
	candidate, step  []float64
	history          extrapolation
	support          []int
}

// accuracy ends a round: when a sweep's largest update is at most relative
// times the largest coefficient, or shrink times the first sweep's.
type accuracy struct{ relative, shrink float64 }

func newSubproblem(owner *arena.Arena, count int) *subproblem {
	vector := func() []float64 { return arena.Make[float64](owner, count) }
	return &subproblem{
		at: vector(), slope: vector(), scale: vector(), candidate: vector(), step: vector(),
		history: newExtrapolation(vector), support: arena.Make[int](owner, count),
	}
}

func (s *subproblem) load(fit *leastSquares, columns []int, model curvature) {
	s.fit, s.model = fit, model
	for k, j := range columns {
		scale := fit.x.Scale[j]
		s.scale[k], s.slope[k], s.at[k] = scale, fit.gradient[j]*scale, 0
		if scale != 0 {
			s.at[k] = fit.coef[j] / scale
		}
	}
}

func (s *subproblem) store(columns []int) {
	for k, j := range columns {
		s.fit.coef[j] = s.at[k] * s.scale[k]
	}
}

func (s *subproblem) penalty(k int) penalty { return s.fit.penalty.standardized(s.scale[k]) }

// minimize always ends on a sweep, which makes the zeros exact.
func (s *subproblem) minimize(goal accuracy, budget int) (sweeps int, err error) {
	var floor float64
	sinceNewton, everything := 0, true
	s.history.restart(s.at)
	for {
		update, size := s.sweep(everything)
		if err := s.fit.pool.Err(); err != nil {
			return sweeps, err
		}
		if sweeps++; sweeps == 1 {
			floor = max(goal.shrink*update, epsilon*size)
		}
		settled := update <= max(floor, goal.relative*size)
		if settled && everything || sweeps == budget {
			return sweeps, nil
		}
		sinceNewton++
		full := s.history.record(s.at)
		everything = settled || full || sweeps < 2
		if !full {
			continue
		}
		if gram, ok := s.model.(*gramCurvature); ok && s.newtonPays(sinceNewton) {
			sinceNewton = 0
			if err := s.newton(gram); err != nil {
				return sweeps, err
			}
		} else if s.history.predict(s.candidate) {
			s.moveIfBetter()
		}
		s.history.restart(s.at)
	}
}

// sweep updates each coefficient in turn, or only the nonzero ones. It returns
// the largest update and the largest coefficient, in the caller's units.
func (s *subproblem) sweep(everything bool) (update, size float64) {
	checkEvery := max(1, (1<<22)/s.model.cost())
	untilCheck := checkEvery
	for k, old := range s.at {
		if old == 0 && !everything {
			continue
		}
		if untilCheck--; untilCheck == 0 {
			if untilCheck = checkEvery; s.fit.pool.Err() != nil {
				break
			}
		}
		next := s.penalty(k).proximal(old + s.slope[k] - s.model.product(k))
		if next != old {
			s.at[k] = next
			s.model.move(k, next-old)
			update = max(update, math.Abs(next-old)*s.scale[k])
		}
		size = max(size, math.Abs(next)*s.scale[k])
	}
	return update, size
}

// moveIfBetter goes to the candidate if the objective is lower there. A
// coefficient that would change sign stops at zero, where the penalty bends.
func (s *subproblem) moveIfBetter() bool {
	var change float64
	for k, old := range s.at {
		if old == 0 || (old < 0) != (s.candidate[k] < 0) {
			s.candidate[k] = 0
		}
		s.step[k] = s.candidate[k] - old
		change += s.penalty(k).change(old, s.candidate[k]) - s.slope[k]*s.step[k]
	}
	if !(change+s.model.try(s.step) < 0) {
		return false
	}
	s.model.accept()
	copy(s.at, s.candidate)
	return true
}
