package linalg

import (
	"errors"
	"math"
	"slices"

	"ebbtide/core/internal/arena"
	"ebbtide/core/internal/kernel"
	"ebbtide/core/internal/parallel"
	"ebbtide/internal/invalid"
)

const (
	block = 48 // columns factored between updates: a multiple of every panel width
	// Noise is what Factor takes for a matrix that is exact but for float64's rounding.
	Noise = 1e-11
	// A pivot that has shrunk below this share of its diagonal marks a dependent row.
	dependentPivot = 1e-12
)

// Every matrix here is a sum of squares, so only values at the ends of float64's range make one fail.
var errSingular = invalid.Errorf("the fit's curvature is outside the range of float64; rescale X, y, the weights or the offset")

// A Cholesky factor solves systems in a positive semi-definite matrix.
type Cholesky struct {
	lower Square
	// Shifted says that the matrix was singular, and its diagonal was raised.
	Shifted bool
}

// Factor factors the n by n matrix whose lower triangle fill writes, a row at
// a time. A singular matrix gets a larger diagonal, by the share noise or more,
// so Solve is then approximate, and the caller should refine its result.
func Factor(pool parallel.Pool, scratch *arena.Arena, n int, noise float64, fill func(i int, row []float64)) (Cholesky, error) {
	f := newFactoring(pool, scratch, n)
	f.smallest = noise / 100
	for shift := 0.0; ; shift = max(noise, shift*100) {
		err := f.load(fill, shift)
		if err == nil {
			err = f.run()
		}
		if !errors.Is(err, errSingular) || shift > 1 {
			return Cholesky{f.Square, shift > 0}, err
		}
	}
}

// FactorIndependent is Factor for an exact matrix, with no change to its
// diagonal. A row that depends on those before it is left out instead.
func FactorIndependent(pool parallel.Pool, scratch *arena.Arena, n int, fill func(i int, row []float64)) (Cholesky, error) {
	f := newFactoring(pool, scratch, n)
	f.smallest, f.skip = dependentPivot, true
	if err := f.load(fill, 0); err != nil {
		return Cholesky{}, err
	}
	return Cholesky{lower: f.Square}, f.run()
}

// Dependent reports whether FactorIndependent left row i out.
func (c Cholesky) Dependent(i int) bool { return math.IsInf(c.lower.Row(i)[i], 0) }

// Solve overwrites x, the right-hand side, with the solution.
func (c Cholesky) Solve(x []float64) {
	c.Forward(x)
	c.backward(x[:c.lower.N])
}

// Forward applies the inverse of the factor to x. It returns the most by which
// the equation of a dependent row is missed.
func (c Cholesky) Forward(x []float64) (missed float64) {
	first := max(0, slices.IndexFunc(x, func(value float64) bool { return value != 0 }))
	for i := first; i < c.lower.N; i++ {
		row := c.lower.Row(i)
		rest := x[i] - kernel.Dot(row[first:i], x[first:])
		if x[i] = rest / row[i]; c.Dependent(i) {
			missed = max(missed, math.Abs(rest))
		}
	}
	return missed
}

func (c Cholesky) backward(x []float64) {
	for i := len(x) - 1; i >= 0; i-- {
		row := c.lower.Row(i)
		x[i] /= row[i]
		kernel.Axpy(row[:i], x, -x[i])
	}
}

// NullVector writes the vector that the matrix takes to zero because row i is dependent.
func (c Cholesky) NullVector(i int, dst []float64) {
	clear(dst)
	copy(dst, c.lower.Row(i)[:i])
	c.backward(dst[:i])
	dst[i] = -1
}

// factoring keeps the part not yet factored negated, as the kernel only adds.
type factoring struct {
	Square
	diagonal []float64
	slab     slab
	smallest float64 // pivot, as a share of its diagonal
	skip     bool    // rows with a smaller one, instead of failing
}

func newFactoring(pool parallel.Pool, scratch *arena.Arena, n int) factoring {
	return factoring{Square: NewSquare(scratch, n), diagonal: arena.Make[float64](scratch, n), slab: newSlab(pool, scratch, n, block)}
}

func (f factoring) load(fill func(int, []float64), shift float64) error {
	return f.slab.pool.Ranges(f.N, 128, func(_, lo, hi int) {
		for i := lo; i < hi; i++ {
			row := f.Row(i)[:i+1]
			fill(i, row)
			if row[i] *= 1 + shift; row[i] == 0 && !f.skip {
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
			switch {
			case pivot > f.smallest*f.diagonal[i]:
				row[i] = math.Sqrt(pivot)
			case f.skip:
				row[i] = math.Inf(1) // which divides its column to zeros
			default:
				return errSingular
			}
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
