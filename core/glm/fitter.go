package glm

import (
	"ebbtide/core/internal/arena"
	"ebbtide/core/internal/loss"
	"ebbtide/core/internal/parallel"
	"ebbtide/core/internal/solver"
)

// A fitter is a solver at work on one weighting of the rows.
type fitter struct {
	*call
	pool    parallel.Pool
	scratch *arena.Arena
	data    loss.Rows
	sums    loss.Sums // data, or a cheaper way to the same
	solver  *solver.Solver
	theta   float64
	ofFold  bool // its models are only scored
}

func (c *call) newFitter(pool parallel.Pool, scratch *arena.Arena, data loss.Rows, sums loss.Sums, solves int, path bool) *fitter {
	config := solver.Config{
		Tol: c.Tol, Relative: c.Stopping == StopRelative, MaxIter: c.MaxIter, Standardize: c.Standardize,
		Factor: c.PenaltyFactor, Lower: c.Lower, Upper: c.Upper, Solves: solves, Path: path,
	}
	return &fitter{call: c, pool: pool, scratch: scratch, data: data, sums: sums, solver: solver.New(pool, scratch, sums, config)}
}

// begin takes up a target, at its warm start if there is one.
func (f *fitter) begin(target int) error {
	shape := f.data.Shape()
	return f.beginAt(target, part(f.Start, target, shape.Classes*shape.Cols), part(f.StartIntercepts, target, shape.Classes))
}

func (f *fitter) beginAt(target int, coef, intercepts []float64) error {
	f.theta = f.Options.theta()
	f.data.Retarget(part(f.Y, target, f.rows), f.chosen)
	return f.solver.Begin(coef, intercepts)
}

// solve fits one penalty, and fills dst, which has room for the coefficients.
func (f *fitter) solve(alpha, l1Ratio float64, dst *Model) error {
	var report solver.Report
	iterations := 0
	settled, err := f.withTheta(func() (err error) {
		report, err = f.solver.Solve(alpha, l1Ratio)
		iterations += report.Iterations
		return err
	})
	separable := false
	if err == nil && alpha == 0 && !f.bounded() && !f.data.Shape().Quadratic {
		separable, err = f.confirmSeparable(&report, &iterations)
	}
	if err != nil {
		return err
	}
	if f.GPU != nil && !f.ofFold {
		iterations -= report.Iterations
		report, err = f.finishOnCPU(alpha, l1Ratio, report.Iterations, dst)
		iterations += report.Iterations
	} else {
		err = f.solver.Export(dst.Coef, dst.Intercepts)
	}
	if err != nil {
		return err
	}
	*dst = Model{
		Coef: dst.Coef, Intercepts: dst.Intercepts, Intercept: dst.Intercepts[0], Alpha: alpha, L1Ratio: l1Ratio, Theta: f.theta,
		Deviance: 2 * f.data.Weight() * report.Loss, Gap: report.Gap, KKT: report.KKT, Iterations: iterations,
		Converged: report.Converged && settled, Separable: separable,
	}
	return nil
}

// solveFirst is solve for the first of the alphas that a path has left.
func (f *fitter) solveFirst(alphas []float64, l1Ratio float64, dst *Model) error {
	if err := f.solver.Foresee(alphas, l1Ratio); err != nil {
		return err
	}
	return f.solve(alphas[0], l1Ratio, dst)
}
