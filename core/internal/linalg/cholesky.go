package linalg

import (
	"errors"
	"math"

	"ebbtide/core/arena"
	"ebbtide/core/internal/kernel"
	"ebbtide/core/internal/parallel"
)

const (
	block = 48 // columns factored between updates: a multiple of every panel width
	// A pivot that has shrunk below this share of its diagonal is rounding noise.
	smallestPivot = 1e-13
)

var errSingular = errors.New("the matrix is not positive semi-definite")

// A Cholesky factor solves systems in a positive semi-definite matrix.
type Cholesky struct{ lower Square }

// Factor factors the n by n matrix whose lower triangle fill writes, a row at
// a time. A singular matrix gets a slightly larger diagonal, so Solve is then
// approximate, and the caller should refine its result.
func Factor(pool parallel.Pool, scratch *arena.Arena, n int, fill func(i int, row []float64)) (Cholesky, error) {
	f := factoring{NewSquare(scratch, n), arena.Make[float64](scratch, n), newSlab(pool, scratch, n, block)}
	err := errSingular
	for shift := 0.0; errors.Is(err, errSingular) && shift < 1; shift = max(1e-11, shift*100) {
		if err = f.load(fill, shift); err == nil {
			err = f.run()
		}
	}
	return Cholesky{f.Square}, err
}

// Solve overwrites x, the right-hand side, with the solution.
func (c Cholesky) Solve(x []float64) {
	for i := range c.lower.N {
		row := c.lower.Row(i)
		x[i] = (x[i] - kernel.Dot(row[:i], x)) / row[i]
	}
	for i := c.lower.N - 1; i >= 0; i-- {
		row := c.lower.Row(i)
		x[i] /= row[i]
		kernel.Axpy(row[:i], x, -x[i])
	}
}

// factoring keeps the part not yet factored negated, as the kernel only adds.
type factoring struct {
	Square
	diagonal []float64
	slab     slab
}

func (f factoring) load(fill func(int, []float64), shift float64) error {
	return f.slab.pool.Ranges(f.N, 128, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			row := f.Row(i)[:i+1]
			fill(i, row)
			if row[i] *= 1 + shift; row[i] == 0 {
				row[i] = 1 // an unknown that touches no other
			}
			f.diagonal[i] = row[i]
			for j := range row {
				row[j] = -row[j]
			}
		}
	})
}

func (f factoring) run() error {
	for start := 0; start < f.N; start += block {
		end := min(f.N, start+block)
		for i := start; i < end; i++ {
			f.eliminate(i, i+1, start, i)
			row := f.Row(i)
			pivot := -row[i] - kernel.Dot(row[start:i], row[start:i])
			if !(pivot > smallestPivot*f.diagonal[i]) {
				return errSingular
			}
			row[i] = math.Sqrt(pivot)
		}
		if end == f.N {
			break
		}
		err := f.slab.pool.Ranges(f.N-end, 32, func(_, lo, hi int) { f.eliminate(end+lo, end+hi, start, end) })
		if err != nil {
			return err
		}
		err = f.slab.addProducts(f.from(end), Vectors{
			Count: f.N - end, Length: block, Contiguous: true,
			Read: func(i, lo, hi int, _ []float64) []float64 { return f.Row(end + i)[start+lo : start+hi] },
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// eliminate finishes columns start to end of rows first to last.
func (f factoring) eliminate(first, last, start, end int) {
	for j := start; j < end; j++ {
		pivotRow := f.Row(j)
		known, factor := pivotRow[start:j], -1/pivotRow[j]
		for i := first; i < last; i++ {
			row := f.Row(i)
			row[j] = (row[j] + kernel.Dot(known, row[start:j])) * factor
		}
	}
}
