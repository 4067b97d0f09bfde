package solver

import (
	"math"

	"ebbtide/core/internal/arena"
	"ebbtide/core/internal/kernel"
	"ebbtide/core/internal/linalg"
	"ebbtide/core/internal/loss"
)

// A rowSystem is ridge regression with an unknown per row, the dual. The point
// is factors^2 times the product of X's transpose with that.
type rowSystem struct {
	*Solver
	wide              *loss.Wide
	factor            linalg.Cholesky
	factors, damping  []float64 // per column; damping is one, except in a rescue
	dual, change, sum []float64
}

func (s *Solver) solvesByRows() bool {
	return loss.IsWide(s.data) && (s.penalties.none() || !s.penalties.anyFree)
}

func (s *Solver) solveByRows(damped bool) error {
	slot := &s.direct.rows[0]
	if damped {
		slot = &s.direct.rows[1]
	}
	if *slot == nil {
		system, err := newRowSystem(s, damped)
		if err != nil {
			return err
		}
		*slot = system
	}
	clear((*slot).dual)
	clear(s.point[:s.Cols])
	if err := s.Reread(); err != nil {
		return err
	}
	return s.refine((*slot).correct, (*slot).apply)
}

func newRowSystem(s *Solver, damped bool) (*rowSystem, error) {
	vector := func(n int) []float64 { return arena.Make[float64](s.scratch, n) }
	r := &rowSystem{
		Solver: s, wide: loss.NewWide(s.scratch, s.data),
		factors: vector(s.Cols), damping: vector(s.Cols), sum: vector(s.Cols), dual: vector(s.Rows), change: vector(s.Rows),
	}
	for j, scale := range s.Scale[:s.Cols] {
		if r.damping[j] = 1; scale != 0 && s.penalties.none() {
			r.factors[j] = 1 / scale
		} else if scale != 0 {
			r.factors[j] = 1 / math.Sqrt(s.penalties.l2Weight[j])
		}
	}
	if damped {
		r.damp()
	}
	temporary := s.scratch.Child()
	defer temporary.Free()
	products, err := r.wide.RowGram(temporary, r.factors)
	if err != nil {
		return nil, err
	}
	r.factor, err = linalg.Factor(s.pool, s.scratch, s.Rows, linalg.Noise, func(i int, row []float64) {
		copy(row, products.Row(i))
		row[i] = min(row[i]+s.penalties.l2, 1e300)
	})
	return r, err
}

// damp shrinks huge columns until they are merely dominant. That raises their
// penalty from nothing to almost nothing, and the gap counts the difference.
func (r *rowSystem) damp() {
	const dominance = 1e4
	var logs, count float64
	for _, factor := range r.factors {
		if factor > 0 {
			logs, count = logs+math.Log(factor), count+1
		}
	}
	limit := dominance * math.Sqrt(count*math.Exp(2*logs/max(count, 1))+r.penalties.l2)
	for j, factor := range r.factors {
		if factor > limit {
			r.factors[j], r.damping[j] = limit, limit/factor
		}
	}
}

// correct also lowers the certificate's gap to that of the dual point that it holds.
func (r *rowSystem) correct() (float64, error) {
	r.wide.Residuals(r.change)
	kernel.Axpy(r.dual, r.change, -r.penalties.l2)
	missing := kernel.Dot(r.change, r.change)
	r.factor.Solve(r.change)
	if r.hasGap() {
		gap := missing / 2
		for j, damping := range r.damping {
			gap += r.penalties.at(j).value(r.point[j]) * (1/(damping*damping) - 1)
		}
		r.certificate.gap = min(r.certificate.gap, gap)
		r.judge()
	}
	return missing, nil
}

func (r *rowSystem) apply() error {
	kernel.Axpy(r.change, r.dual, 1)
	err := r.wide.Transposed(r.change, r.sum)
	for j, factor := range r.factors {
		r.point[j] += factor * r.sum[j] * factor
	}
	return err
}
