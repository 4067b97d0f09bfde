package solver

import (
	"math"

	"ebbtide/core/internal/arena"
	"ebbtide/core/internal/linalg"
)

const (
	mostRefinements = 20
	// Sparse data with more columns than this is solved sooner by conjugate gradients.
	largestSparseDirect = 1500
	// So is a dense ridge with more rows and columns than this, unless it is ill-conditioned.
	// scikit-learn's rules still want that one solved to rounding.
	largestCertainDirect = 500
	largestRescue        = 5000 // columns: their Gram matrix and its factor take 400 MB
)

// direct solves the normal equations of least squares in the smaller of X's two
// dimensions, and refines the result on the data to win back what squaring X
// lost. Its factors serve every target.
type direct struct {
	factor     *linalg.Cholesky
	correction []float64
	rows       [2]*rowSystem // as it is, and damped
}

func (s *Solver) solvesDirectly() bool {
	if !s.Quadratic || !s.penalties.smooth() || s.Path {
		return false
	}
	if s.Relative && !s.penalties.none() && min(s.Rows, s.Cols) > largestCertainDirect {
		return false
	}
	if s.Sparse {
		return s.models.gramFits(s.Size()) && (s.Cols <= largestSparseDirect || s.penalties.none() && s.Cols < s.Rows)
	}
	if s.Cols > s.Rows {
		return s.solvesByRows() || s.models.gramFits(s.Size())
	}
	return true
}

// solveDirectly tries again if the rows' products fail, as one huge column drowns
// the rest in them: with the columns' products, or else with that column damped.
func (s *Solver) solveDirectly() error {
	s.iterations = 1
	if s.Cols > s.Rows && s.solvesByRows() {
		if err := s.solveByRows(false); err != nil || s.certificate.met() {
			return err
		}
		if s.Cols > largestRescue || 3*linalg.SquareBytes(s.Size()) > s.scratch.Room() {
			return s.solveByRows(true)
		}
	}
	return s.refine(s.correctColumns, s.applyColumns)
}

// refine repeats a correction for as long as it helps. correct returns the
// square of how much it would change the fitted values.
func (s *Solver) refine(correct func() (float64, error), apply func() error) error {
	previous := math.Inf(1)
	for round := 0; ; round++ {
		if err := s.certify(); err != nil {
			return err
		}
		gain, err := correct()
		if err != nil || gain <= 1e3*epsilon*epsilon*s.reference*s.reference || gain > previous/2 || round == mostRefinements {
			s.certificate.allowForStall()
			return err
		}
		previous = gain
		if err := apply(); err != nil {
			return err
		}
		if err := s.Reread(); err != nil {
			return err
		}
	}
}

// column is that of coordinate k, in the first class.
func (s *Solver) column(k int) int {
	if k == 0 {
		return s.Cols
	}
	return s.set.Columns[0][k-1]
}

func (s *Solver) factorColumns() error {
	s.set.admitAll()
	if _, _, err := s.models.exactGram(s.Size()); err != nil {
		return err
	}
	factor, err := linalg.Factor(s.pool, s.scratch, s.Size(), linalg.Noise, func(k int, row []float64) {
		copy(row, s.models.gram.matrix.Row(k))
		row[k] += s.penalties.at(s.column(k)).l2
	})
	s.models.singular = factor.Shifted
	s.direct.factor, s.direct.correction = &factor, arena.Make[float64](s.scratch, s.Size())
	return err
}

func (s *Solver) correctColumns() (gain float64, err error) {
	if s.direct.factor == nil {
		if err := s.factorColumns(); err != nil {
			return 0, err
		}
	}
	missing := func(k int) float64 {
		j := s.column(k)
		return s.gradient[j] - s.penalties.at(j).l2*s.point[j]
	}
	for k := range s.direct.correction {
		s.direct.correction[k] = missing(k)
	}
	s.direct.factor.Solve(s.direct.correction)
	for k, change := range s.direct.correction {
		gain += change * missing(k)
	}
	return gain, nil
}

func (s *Solver) applyColumns() error {
	for k, change := range s.direct.correction {
		s.point[s.column(k)] += change
	}
	return nil
}
