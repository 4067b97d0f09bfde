// Package loss sums a family's loss over the rows of the data.
//
// It works in standardized coordinates. A point has, for each class, a value
// per column and then the intercept's, and the predictor of a row is
//
//	intercept + offset + sum_j point_j * Scale_j * (x_j - Centre_j)
package loss

import (
	"slices"

	"ebbtide/core/arena"
	"ebbtide/core/internal/design"
	"ebbtide/core/internal/kernel"
	"ebbtide/core/internal/linalg"
)

// Sums is all that a solver needs of the data. Nothing that crosses it grows
// with the number of rows, and every result is a sum over blocks of rows,
// wherever those are kept.
type Sums interface {
	Shape() *Shape
	// Null writes the point whose only values are intercepts that fit the mean of y.
	Null(point []float64) error
	// Evaluate sums the loss at point, and writes its negated gradient unless that is nil.
	Evaluate(point, gradient []float64) (Totals, error)
	// Hessian returns the second derivatives at point in the lower triangle.
	Hessian(owner *arena.Arena, point []float64, r Request) (linalg.Square, error)
}

// Shape describes the data.
type Shape struct {
	Rows, Cols, Classes int
	// Bytes is the size of X.
	Bytes             int
	Sparse, Quadratic bool
	// Scale is one over each column's weighted spread about its mean, or about
	// zero in a fit with no intercept. It is zero for a column that has none.
	design.Standard
	// Lean is the mean of each standardized column: zero, unless X is sparse.
	Lean []float64
}

// Width is the length of one class in a point.
func (s *Shape) Width() int { return s.Cols + 1 }

// Size is the length of a point.
func (s *Shape) Size() int { return s.Classes * s.Width() }

// HasIntercept says that intercepts are fitted.
func (s *Shape) HasIntercept() bool { return s.Scale[s.Cols] != 0 }

// Place writes the point that has these coefficients and intercepts in the caller's units.
func (s *Shape) Place(coef, intercepts, point []float64) {
	for class, intercept := range intercepts {
		values, dst := coef[class*s.Cols:][:s.Cols], point[class*s.Width():]
		for j, value := range values {
			if dst[j] = 0; s.Scale[j] != 0 {
				dst[j] = value / s.Scale[j]
			}
		}
		dst[s.Cols] = (intercept + kernel.Dot(values, s.Centre)) * s.Scale[s.Cols]
	}
}

// Totals are weighted means over the rows.
type Totals struct {
	Loss, ScoreSquares float64
	// Curvature is summed over the classes.
	Curvature float64
}

// A Request picks the rows and columns of a Hessian: for each class, the intercept and then the columns listed.
type Request struct {
	Columns [][]int
	// Sample, unless it is zero, allows an estimate from about that many rows.
	Sample int
	// Expected asks for the Fisher information.
	Expected bool
}

// Count is the number of coordinates.
func (r Request) Count() (count int) {
	for _, columns := range r.Columns {
		count += 1 + len(columns)
	}
	return count
}

// Everything requests all coordinates.
func Everything(scratch *arena.Arena, s *Shape) Request {
	all, r := arena.Make[int](scratch, s.Cols), Request{Columns: make([][]int, s.Classes)}
	for j := range all {
		all[j] = j
	}
	for class := range r.Columns {
		r.Columns[class] = all
	}
	return r
}

func (r Request) isEverything(s *Shape) bool {
	return r.Count() == s.Size() && slices.IsSorted(r.Columns[0])
}

// Resident is Sums whose rows are all at hand, which allows methods that keep a value per row.
type Resident interface {
	Sums
	// CopyCost returns how many values a Store would hold for the columns, and false if there can be none.
	CopyCost(columns []int) (values int, possible bool)
	// NewStore returns a store with no columns yet.
	NewStore(owner *arena.Arena) *design.Store
	// Curvatures returns the rows' Hessians at point, as in family.Rows, until the next call to the data.
	Curvatures(point []float64) (curvature, cross []float64, err error)
}
