package glm

import (
	"math"

	"ebbtide/core/arena"
	"ebbtide/core/internal/linalg"
)

func (s *subproblem) nonzero() []int {
	support := s.support[:0]
	for k, value := range s.at {
		if value != 0 {
			support = append(support, k)
		}
	}
	return support
}

// newtonPays reports whether the sweeps since the last factorization have cost
// as much as another, or have used up a fair share of MaxIter.
func (s *subproblem) newtonPays(sweeps int) bool {
	count := len(s.nonzero())
	return count > 0 && (sweeps*len(s.at) >= count*count/20 || sweeps >= s.fit.opt.MaxIter/20)
}

// newton solves for the nonzero coefficients with their signs held. On
// correlated columns this does what thousands of sweeps would.
func (s *subproblem) newton(gram *gramCurvature) error {
	const mostSteps = 8
	for range mostSteps {
		support := s.nonzero()
		if len(support) == 0 {
			return nil
		}
		if dropped, err := s.newtonStep(gram, support); err != nil || !dropped {
			return err
		}
	}
	return nil
}

// newtonStep reports whether it moved and set a coefficient to zero on the way,
// in which case another step can do better.
func (s *subproblem) newtonStep(gram *gramCurvature, support []int) (dropped bool, err error) {
	scratch := arena.New()
	defer scratch.Free()
	factor, err := linalg.Factor(s.fit.pool, scratch, len(support), func(i int, row []float64) {
		source := gram.matrix.Row(support[i])
		for j := range row {
			row[j] = source[support[j]]
		}
		row[i] = min(row[i]+s.penalty(support[i]).l2, 1e300)
	})
	if err != nil {
		return false, err
	}
	direction := arena.Make[float64](scratch, len(support))
	for i, k := range support {
		p := s.penalty(k)
		direction[i] = s.slope[k] - gram.product(k) - p.l2*s.at[k] - math.Copysign(p.l1, s.at[k])
	}
	factor.Solve(direction)

	// Up to the first change of sign, the objective is sure to fall.
	safe := 1.0
	for i, k := range support {
		if crossing := -s.at[k] / direction[i]; crossing > 0 {
			safe = min(safe, crossing*(1+4*epsilon))
		}
	}
	for length := min(1, 1024*safe); ; length = max(length/2, safe) {
		clear(s.candidate)
		for i, k := range support {
			s.candidate[k] = s.at[k] + length*direction[i]
		}
		if moved := s.moveIfBetter(); moved || length == safe {
			return moved && safe < 1, nil
		}
	}
}
