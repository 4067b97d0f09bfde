package solver

import (
	"cmp"
	"math"

	"ebbtide/core/internal/arena"
	"ebbtide/core/internal/kernel"
	"ebbtide/core/internal/linalg"
	"ebbtide/core/internal/loss"
)

// mayDepend says that the fit has no penalty, and has not shown its columns to be independent.
func (s *Solver) mayDepend() bool {
	m := &s.models
	return s.penalties.none() && !s.penalties.bounded && (m.singular || !m.exactAndWhole() && !s.Quadratic) && m.gramFits(s.Width())
}

// plainGram is the columns' Gram matrix, but for a factor, in the working set's order.
func (s *Solver) plainGram(scratch *arena.Arena) (linalg.Square, error) {
	if s.Quadratic && s.models.exactAndWhole() {
		return s.models.gram.matrix, nil
	}
	// Where no column is used, no row's curvature has vanished.
	null := arena.Make[float64](scratch, s.Size())
	if err := s.data.Null(null); err != nil {
		return linalg.Square{}, err
	}
	s.set.admitAll()
	return s.data.Hessian(scratch, null, loss.Request{Columns: s.set.Columns[:1], Expected: true})
}

// leastNorm picks, among the solutions of dependent columns, the shortest in the caller's units.
func (s *Solver) leastNorm() error {
	scratch := s.scratch.Child()
	defer scratch.Free()
	gram, err := s.plainGram(scratch)
	if err != nil {
		return err
	}
	size := gram.N
	factor, err := linalg.FactorIndependent(s.pool, scratch, size, func(k int, row []float64) { copy(row, gram.Row(k)) })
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
	basis := arena.Make[float64](scratch, len(dependent)*size) // of the null space
	err = s.pool.For(len(dependent), func(_, i int) {
		vector := basis[i*size:][:size]
		factor.NullVector(dependent[i], vector)
		noise := 1e-9 * kernel.Largest(vector) // which a column of another scale would magnify
		for k, value := range vector {
			if math.Abs(value) < noise {
				vector[k] = 0
			}
		}
	})
	if err != nil {
		return err
	}
	if err := cmp.Or(s.project(scratch, basis), s.Reread()); err != nil {
		return err
	}
	rounding := s.certificate.rounding
	err = s.certify()
	s.certificate.rounding = rounding
	return err
}

// project takes from each class of the point the combination of the basis that shortens it most.
func (s *Solver) project(scratch *arena.Arena, basis []float64) error {
	size, count := s.Width(), len(basis)/s.Width()
	vector := func(n int) []float64 { return arena.Make[float64](scratch, n) }
	products, shares, scale, coef, buffer := linalg.NewSquare(scratch, count), vector(count), vector(size), vector(size), vector(size)
	for k := 1; k < size; k++ { // the intercept does not count
		scale[k] = s.Scale[s.column(k)]
	}
	scaled := func(i, lo, hi int, dst []float64) []float64 {
		kernel.ColScale(basis[i*size:][lo:hi], scale[lo:], dst, 0, 1)
		return dst
	}
	if err := linalg.AddProducts(s.pool, scratch, products, linalg.Vectors{Count: count, Length: size, Contiguous: true, Read: scaled}); err != nil {
		return err
	}
	factor, err := linalg.Factor(s.pool, scratch, count, linalg.Noise, func(i int, row []float64) { copy(row, products.Row(i)) })
	for class := 0; class < s.Classes && err == nil; class++ {
		point := s.point[class*size:]
		for k := range coef {
			coef[k] = scale[k] * point[s.column(k)]
		}
		for i := range shares {
			shares[i] = kernel.Dot(scaled(i, 0, size, buffer), coef)
		}
		factor.Solve(shares)
		for i, share := range shares {
			for k, value := range basis[i*size:][:size] {
				point[s.column(k)] -= share * value
			}
		}
	}
	return err
}
