package glm

import (
	"context"

	"ebbtide/core/internal/card"
	"ebbtide/core/internal/design"
	"ebbtide/core/internal/loss"
	"ebbtide/core/internal/solver"
)

// onGPU gives work the options' GPU, if they name one, and frees its buffers afterwards.
func onGPU[T any](ctx context.Context, work func(*call) (T, error)) func(*call) (T, error) {
	return func(c *call) (result T, err error) {
		if c.GPU == nil {
			return work(c)
		}
		if err := design.CheckGPU(c.X); err != nil {
			return result, err
		}
		err = (*card.Context)(c.GPU).Use(ctx, func(session *card.Session) (err error) {
			if err = c.source.UseGPU(session, c.scratch, c.X, c.chosen.Classes()); err == nil {
				result, err = work(c)
			}
			return err
		})
		return result, err
	}
}

// finishOnCPU certifies the point that so many iterations on the GPU have reached, and writes the result to
// dst. If the point falls short, a new solver, which knows nothing else that the GPU computed, goes on from it.
func (f *fitter) finishOnCPU(alpha, l1Ratio float64, iterations int, dst *Model) (solver.Report, error) {
	defer f.data.(*loss.Local).LeaveGPU()()
	config := f.solver.Config
	if err := f.solver.Reread(); err != nil {
		return solver.Report{}, err
	}
	report, err := f.solver.SolveWithin(config.Tol, 0, alpha, l1Ratio)
	if report.Iterations = iterations; err == nil {
		err = f.solver.Export(dst.Coef, dst.Intercepts)
	}
	if err != nil || report.Converged || iterations >= config.MaxIter {
		return report, err
	}

	(*card.Context)(f.GPU).Totals().Redone.Add(1)
	scratch := f.scratch.Child()
	defer scratch.Free()
	rest := config
	rest.MaxIter, rest.Solves, rest.Path = config.MaxIter-iterations, 1, false
	fresh := solver.New(f.pool, scratch, f.data, rest)
	if err := fresh.Begin(dst.Coef, dst.Intercepts); err != nil {
		return report, err
	}
	if report, err = fresh.Solve(alpha, l1Ratio); err != nil {
		return report, err
	}
	report.Iterations += iterations
	copy(f.solver.Point(), fresh.Point())
	if err := f.solver.Reread(); err != nil {
		return report, err
	}
	return report, fresh.Export(dst.Coef, dst.Intercepts)
}
