package glm

import (
	"math"

	"ebbtide/core/arena"
	"ebbtide/core/internal/kernel"
	"ebbtide/core/internal/linalg"
)

const mostRefinements = 20

// ridge solves the normal equations in the smaller of X's two dimensions, and
// refines the result on the original data to win back what squaring X lost.
type ridge struct {
	*leastSquares
	scratch    *arena.Arena
	wide       bool
	factor     *linalg.Cholesky
	correction []float64
	dual       []float64 // wide only: coef is X' * Root * dual
}

func newRidge(fit *leastSquares, scratch *arena.Arena) *ridge {
	r := &ridge{leastSquares: fit, scratch: scratch, wide: fit.x.Cols > fit.x.Rows}
	r.correction = arena.Make[float64](scratch, min(fit.x.Rows, fit.x.Cols))
	if r.wide {
		r.dual = arena.Make[float64](scratch, fit.x.Rows)
	}
	return r
}

func (r *ridge) free() {}

func (r *ridge) solve() error {
	if r.factor == nil {
		if err := r.factorize(); err != nil {
			return err
		}
	}
	clear(r.coef)
	clear(r.dual)
	r.iterations = 1
	previous := math.Inf(1)
	for round := 0; ; round++ {
		if err := r.evaluate(); err != nil {
			return err
		}
		gain := r.correct()
		if gain <= 1e3*epsilon*epsilon*r.variance || gain > previous/2 || round == mostRefinements {
			return nil
		}
		previous = gain
		if err := r.apply(); err != nil {
			return err
		}
	}
}

func (r *ridge) factorize() error {
	temporary := arena.New()
	defer temporary.Free()
	products, err := r.products(temporary)
	if err != nil {
		return err
	}
	factor, err := linalg.Factor(r.pool, r.scratch, products.N, func(i int, row []float64) {
		copy(row, products.Row(i))
		if r.wide {
			row[i] += r.penalty.l2
		} else {
			row[i] += r.penalty.standardized(r.x.Scale[i]).l2
		}
		row[i] = min(row[i], 1e300) // a penalty so large pins the unknown at zero
	})
	r.factor = &factor
	return err
}

func (r *ridge) products(owner *arena.Arena) (linalg.Square, error) {
	if r.wide {
		return r.x.RowGram(owner)
	}
	columns := arena.Make[int](owner, r.x.Cols)
	for j := range columns {
		columns[j] = j
	}
	return r.x.Gram(owner, columns)
}

// correct solves for what the equations still miss, and returns the square of
// how much that would change the fitted values.
func (r *ridge) correct() float64 {
	if r.wide {
		for i, root := range r.x.Root {
			r.correction[i] = root*r.residual[i] - r.penalty.l2*r.dual[i]
		}
		missing := kernel.Dot(r.correction, r.correction)
		r.factor.Solve(r.correction)
		return missing
	}
	missing := func(j int) float64 { return (r.gradient[j] - r.penalty.l2*r.coef[j]) * r.x.Scale[j] }
	for j := range r.correction {
		r.correction[j] = missing(j)
	}
	r.factor.Solve(r.correction)
	var gain float64
	for j, change := range r.correction {
		gain += change * missing(j)
	}
	return gain
}

func (r *ridge) apply() error {
	if !r.wide {
		for j, change := range r.correction {
			r.coef[j] += change * r.x.Scale[j]
		}
		return nil
	}
	kernel.Axpy(r.correction, r.dual, 1)
	for i, root := range r.x.Root {
		if root > 0 {
			r.correction[i] /= root // Gradient multiplies by the whole weight
		}
	}
	if err := r.x.Gradient(nil, r.correction, r.residual, r.gradient); err != nil {
		return err
	}
	kernel.Axpy(r.gradient, r.coef, 1)
	return nil
}
