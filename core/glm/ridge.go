package glm

import (
	"math"

	"ebbtide/core/arena"
	"ebbtide/core/internal/kernel"
	"ebbtide/core/internal/linalg"
)

const (
	mostRefinements = 20
	largestRescue   = 5000 // columns: their Gram matrix and its factor take 400 MB
)

// ridge solves the normal equations in the smaller of X's two dimensions, and
// refines the result on the original data to win back what squaring X lost.
type ridge struct {
	*leastSquares
	scratch    *arena.Arena
	wide       bool
	factor     *linalg.Cholesky
	rescue     *ridge
	correction []float64
	dual       []float64 // wide only: coef is damping^2 * X' * Root * dual
	damping    []float64 // wide only: per column, and 1 except in a rescue
}

func newRidge(fit *leastSquares, scratch *arena.Arena, wide bool) *ridge {
	r := &ridge{leastSquares: fit, scratch: scratch, wide: wide}
	if wide {
		r.correction, r.dual = arena.Make[float64](scratch, fit.x.Rows), arena.Make[float64](scratch, fit.x.Rows)
		r.damping = arena.Make[float64](scratch, fit.x.Cols)
		for j := range r.damping {
			r.damping[j] = 1
		}
	} else {
		r.correction = arena.Make[float64](scratch, fit.x.Cols)
	}
	return r
}

func (r *ridge) free() {}

// solve tries again if the rows' products fail, as one huge column drowns the
// rest in them: with the columns' products, or else with that column damped.
func (r *ridge) solve() error {
	if err := r.refine(); err != nil || !r.wide || r.converged() {
		return err
	}
	if r.rescue == nil {
		if r.rescue = newRidge(r.leastSquares, r.scratch, r.x.Cols > largestRescue); r.rescue.wide {
			r.rescue.damp()
		}
	}
	return r.rescue.refine()
}

// damp shrinks huge columns until they are merely dominant. That raises their
// penalty from nothing to almost nothing, and the gap counts the difference.
func (r *ridge) damp() {
	const dominance = 1e4
	var logs, count float64
	for _, scale := range r.x.Scale {
		if scale > 0 {
			logs, count = logs-math.Log(scale), count+1
		}
	}
	limit := dominance * math.Sqrt(count*math.Exp(2*logs/max(count, 1))+r.penalty.l2)
	for j, scale := range r.x.Scale {
		if scale > 0 {
			r.damping[j] = min(1, limit*scale)
		}
	}
}

// dualGap is the gap to the dual point that the wide method holds, given the
// square of what its equations still miss.
func (r *ridge) dualGap(missing float64) float64 {
	for j, b := range r.coef {
		missing += r.penalty.l2 * b * b * (1/(r.damping[j]*r.damping[j]) - 1)
	}
	return missing / 2
}

func (r *ridge) refine() error {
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
		if r.wide {
			r.gap = min(r.gap, r.dualGap(gain))
		}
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
		return r.x.RowGram(owner, r.damping)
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
	for j, damping := range r.damping {
		r.coef[j] += damping * damping * r.gradient[j]
	}
	return nil
}
