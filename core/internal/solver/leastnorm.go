package solver

import (
	"math"

	"ebbtide/core/arena"
	"ebbtide/core/internal/kernel"
	"ebbtide/core/internal/linalg"
)

// leastNorm picks, among the solutions of dependent columns, the shortest in the caller's units.
func (s *Solver) leastNorm() error {
	scratch := s.scratch.Child()
	defer scratch.Free()
	size := s.Size()
	factor, err := linalg.FactorIndependent(s.pool, scratch, size, func(k int, row []float64) { copy(row, s.models.gram.matrix.Row(k)) })
	if err != nil {
		return err
	}
	dependent := arena.Make[int](scratch, size)[:0]
	for k := range size {
		if factor.Dependent(k) && s.Scale[s.column(k)] != 0 {
			dependent = append(dependent, k)
		}
	}
	if len(dependent) == 0 {
		return nil
	}
	// The null space's basis, and the point, in the caller's units and with no intercept.
	basis, scale, coef := arena.Make[float64](scratch, len(dependent)*size), arena.Make[float64](scratch, size), arena.Make[float64](scratch, size)
	for k := 1; k < size; k++ {
		scale[k], coef[k] = s.Scale[s.column(k)], s.Scale[s.column(k)]*s.point[s.column(k)]
	}
	err = s.pool.For(len(dependent), func(_, i int) {
		vector := basis[i*size:][:size]
		factor.NullVector(dependent[i], vector)
		noise := 1e-9 * largest(vector) // which a column of another scale would magnify
		for k, value := range vector {
			if math.Abs(value) < noise {
				vector[k] = 0
			}
		}
	})
	if err != nil {
		return err
	}
	shares, err := s.project(scratch, basis, scale, coef)
	if err != nil {
		return err
	}
	for i, share := range shares {
		for k, value := range basis[i*size:][:size] {
			s.point[s.column(k)] -= share * value
		}
	}
	if err := s.Reread(); err != nil {
		return err
	}
	return s.certify()
}

// project returns the combination of the basis, once scaled, that comes nearest to target.
func (s *Solver) project(scratch *arena.Arena, basis, scale, target []float64) ([]float64, error) {
	size := len(scale)
	products, shares := linalg.NewSquare(scratch, len(basis)/size), arena.Make[float64](scratch, len(basis)/size)
	scaled := func(i, lo, hi int, dst []float64) []float64 {
		kernel.ColScale(basis[i*size:][lo:hi], scale[lo:], dst, 0, 1)
		return dst
	}
	err := linalg.AddProducts(s.pool, scratch, products, linalg.Vectors{Count: len(shares), Length: size, Contiguous: true, Read: scaled})
	if err != nil {
		return nil, err
	}
	buffer := arena.Make[float64](scratch, size)
	for i := range shares {
		shares[i] = kernel.Dot(scaled(i, 0, size, buffer), target)
	}
	factor, err := linalg.Factor(s.pool, scratch, len(shares), linalg.Noise, func(i int, row []float64) { copy(row, products.Row(i)) })
	if err == nil {
		factor.Solve(shares)
	}
	return shares, err
}
