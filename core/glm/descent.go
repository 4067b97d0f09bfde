package glm

import (
	"math"

	"ebbtide/core/arena"
)

// descent alternates between the original data and a cheap model of it. Each
// round takes the exact gradient, and minimizes a quadratic with that slope
// over a working set of columns. Only the quadratic's curvature is approximate,
// so float32 can slow the rounds down but cannot move where they end.
type descent struct {
	*leastSquares
	set     workingSet
	columns columnCurvature
	gram    gramCurvature
	inner   *subproblem
	round   *arena.Arena // owns inner
}

func newDescent(fit *leastSquares, scratch *arena.Arena) *descent {
	return &descent{
		leastSquares: fit,
		set:          newWorkingSet(scratch, fit.x.Cols),
		columns:      newColumnCurvature(fit.x, scratch),
		gram:         gramCurvature{x: fit.x, pool: fit.pool, owner: arena.New()},
		round:        arena.New(),
	}
}

func (d *descent) free() {
	d.round.Free()
	d.gram.owner.Free()
	d.columns.owner.Free()
}

func (d *descent) solve() error {
	for {
		if err := d.evaluate(); err != nil {
			return err
		}
		if d.converged() || d.iterations >= d.opt.MaxIter {
			return nil
		}
		complete := d.set.grow(d.leastSquares)
		if err := d.improve(complete); err != nil {
			return err
		}
	}
}

// improve runs one round. While the working set lacks columns that want in, a
// rough solution will do.
func (d *descent) improve(complete bool) error {
	columns := d.set.columns()
	budget := d.opt.MaxIter - d.iterations
	var (
		model curvature
		err   error
	)
	if left := d.sweepsBeforeGram(len(columns)); left > 0 {
		model, budget = &d.columns, min(budget, left)
		err = d.columns.cover(columns, math.Sqrt(d.variance))
	} else {
		d.columns.release()
		model = &d.gram
		err = d.gram.cover(columns)
	}
	if err != nil {
		return err
	}
	if d.inner == nil || len(d.inner.at) != len(columns) {
		d.round.Free()
		d.inner = newSubproblem(d.round, len(columns))
	}
	d.inner.load(d.leastSquares, columns, model)

	goal := accuracy{relative: d.opt.Tol, shrink: model.resolution()}
	switch {
	case !complete:
		goal.shrink = 0.01
	case d.step <= d.opt.Tol*d.size: // only the gap is short, and it falls with the step
		goal.relative = d.step / d.size * d.allowedGap() / d.gap / 4
	}
	sweeps, err := d.inner.minimize(goal, budget)
	d.iterations += sweeps
	d.inner.store(columns)
	return err
}

// sweepsBeforeGram says how much longer to sweep over columns. Sweeps go on
// until they have cost what a Gram matrix would, which then makes them nearly
// free and allows Newton steps.
func (d *descent) sweepsBeforeGram(count int) int {
	const alwaysAffordable = 64 << 20
	gramBytes := 2 * 8 * count * count // with its factor
	switch {
	case count <= smallGram || d.gram.covers(count):
		return 0
	case gramBytes > max(alwaysAffordable, 4*d.x.Rows*d.x.Cols):
		return math.MaxInt
	default:
		return min(count/5, d.opt.MaxIter/4+1) - d.iterations
	}
}
