package glm

import (
	"ebbtide/core/internal/arena"
	"ebbtide/core/internal/solver"
)

// confirmSeparable looks for a direction in which an unpenalized likelihood rises
// for ever. The point itself is one if it favours every row. If only some rows
// can be divided from the rest, it is the last Newton step; but an outlier makes
// steps look like that for a while, so a closer fit must agree.
func (f *fitter) confirmSeparable(report *solver.Report, iterations *int) (bool, error) {
	harm, help, err := f.data.Margins(f.solver.Point())
	if err != nil || harm == 0 && help > 0 {
		return err == nil, err
	}
	const closely = 1e-11
	suspect, err := f.lastStepSeparates()
	if err != nil || !suspect || !report.Converged || report.KKT <= closely {
		return suspect, err
	}
	if *report, err = f.solver.SolveWithin(closely, f.MaxIter, 0, 0); err != nil {
		return false, err
	}
	*iterations, report.Converged = *iterations+report.Iterations, report.KKT <= f.Tol || report.Converged
	return f.lastStepSeparates()
}

func (f *fitter) lastStepSeparates() (bool, error) {
	scratch := f.scratch.Child()
	defer scratch.Free()
	step := arena.Make[float64](scratch, len(f.solver.Point()))
	f.solver.LastStep(step)
	harm, help, err := f.data.Margins(step)
	return help > 0.05 && harm < 1e-3*help, err
}
