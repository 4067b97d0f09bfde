package glm

import (
	"math"

	"ebbtide/core/internal/arena"
	"ebbtide/core/internal/kernel"
	"ebbtide/core/internal/linalg"
	"ebbtide/core/internal/loss"
	"ebbtide/internal/invalid"
)

// addSingularValues takes them from a Gram matrix, so those below about 1e-8 of the largest are noise.
func (f *fitter) addSingularValues(models []Model) error {
	shape := f.data.Shape()
	if !shape.Quadratic || shape.Sparse {
		return invalid.Errorf("singular values are given only for least squares on dense X")
	}
	scratch := f.scratch.Child()
	defer scratch.Free()
	gram, unit, err := f.plainGram(scratch)
	if err != nil {
		return err
	}
	squares, err := linalg.Eigenvalues(f.pool, scratch, gram)
	if err != nil {
		return err
	}
	values, rank := f.result(min(shape.Rows, shape.Cols)), 0
	for k := range values {
		if values[k] = unit * math.Sqrt(max(0, squares[len(squares)-1-k])*f.data.Weight()); values[k] > 1e-6*values[0] {
			rank++
		}
	}
	for k := range models {
		models[k].SingularValues, models[k].Rank = values, rank
	}
	return nil
}

// plainGram is the smaller Gram matrix of X, centred but not standardized, over the square of unit.
func (f *fitter) plainGram(scratch *arena.Arena) (gram linalg.Square, unit float64, err error) {
	shape := f.data.Shape()
	spreads := arena.Make[float64](scratch, shape.Cols)
	for j := range spreads {
		if shape.Scale[j] != 0 {
			spreads[j] = 1 / shape.Scale[j]
			unit = max(unit, spreads[j])
		}
	}
	if unit > 0 {
		kernel.Scale(spreads, 1/unit)
	}
	if shape.Cols > shape.Rows && loss.IsWide(f.data) {
		gram, err = loss.NewWide(scratch, f.data).RowGram(scratch, spreads)
		return gram, unit, err
	}
	standardized, err := f.sums.Hessian(scratch, nil, loss.Everything(scratch, shape))
	gram = linalg.NewSquare(scratch, shape.Cols)
	for i, spread := range spreads {
		kernel.ColScale(standardized.Row(i + 1)[1:i+2], spreads, gram.Row(i), 0, spread)
	}
	return gram, unit, err
}
