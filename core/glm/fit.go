package glm

import (
	"context"

	"ebbtide/core/arena"
	"ebbtide/core/internal/design"
	"ebbtide/core/internal/parallel"
	"ebbtide/core/matrix"
	"ebbtide/internal/guard"
	"ebbtide/internal/invalid"
)

// ErrInvalid matches every error that bad data or a bad option causes.
var ErrInvalid = invalid.Err

// A Problem is the data of a fit. It is borrowed for the call, and never changed.
type Problem struct {
	X matrix.Matrix
	// Y has a value per row. For FitMany it holds one target after another.
	Y []float64
	// Weights has a value per row, or is nil for equal weights.
	Weights []float64
}

// Options say what to fit, and how closely.
type Options struct {
	Alpha, L1Ratio float64
	FitIntercept   bool
	// Positive keeps every coefficient at zero or above.
	Positive bool
	// Tol ends the fit once no coefficient would move by more than Tol times
	// the largest, and the duality gap is at most Tol times the variance of Y.
	Tol float64
	// MaxIter bounds the sweeps of coordinate descent.
	MaxIter int
	// Threads bounds the threads used; zero means every core.
	Threads int
	// Start holds coefficients to start from, one target after another, or is nil.
	Start []float64
}

// DefaultOptions are those of scikit-learn's Lasso.
func DefaultOptions() Options {
	return Options{Alpha: 1, L1Ratio: 1, FitIntercept: true, Tol: 1e-4, MaxIter: 1000}
}

// A Model is the result for one target.
type Model struct {
	Coef      []float64
	Intercept float64
	// Gap bounds how far the objective is above its minimum. With no penalty
	// there is no such bound, and it is what one step per coefficient would gain.
	Gap        float64
	Iterations int
	// Converged is false if the fit ended short of Tol. Coef is then the best found.
	Converged bool
}

// Fit fits one target. It stops early with ctx's error.
func Fit(ctx context.Context, p Problem, opt Options) (Model, error) {
	var models [1]Model
	if err := FitMany(ctx, p, opt, models[:]); err != nil {
		return Model{}, err
	}
	return models[0], nil
}

// FitMany fits len(dst) targets, sharing the work that depends on X alone.
// Where a model's Coef already has a value per column, the result is written
// there; otherwise it is allocated.
func FitMany(ctx context.Context, p Problem, opt Options, dst []Model) error {
	return guard.Do(func() error {
		if err := validate(p, opt, len(dst)); err != nil {
			return err
		}
		scratch := arena.New()
		defer scratch.Free()

		pool := parallel.New(ctx, opt.Threads)
		x, err := design.New(pool, scratch, p.X, p.Weights, opt.FitIntercept)
		if err != nil {
			return err
		}
		fit := newLeastSquares(pool, scratch, x, opt)
		solver := chooseSolver(fit, scratch)
		defer solver.free()

		for k := range dst {
			if err := fit.begin(p.Y[k*x.Rows:][:x.Rows], k); err != nil {
				return err
			}
			if err := solver.solve(); err != nil {
				return err
			}
			if err := fit.export(&dst[k]); err != nil {
				return err
			}
		}
		return nil
	})
}

// A solver moves a leastSquares to its minimum, once for each target.
type solver interface {
	solve() error
	// free returns what the solver holds beyond the fit's own arena.
	free()
}

func chooseSolver(fit *leastSquares, scratch *arena.Arena) solver {
	if fit.penalty.l1 == 0 && !fit.penalty.positive {
		return newRidge(fit, scratch, fit.x.Cols > fit.x.Rows)
	}
	return newDescent(fit, scratch)
}
