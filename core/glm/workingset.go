package glm

import (
	"cmp"
	"slices"

	"ebbtide/core/arena"
)

// Up to this many columns, a Gram matrix costs less than a float32 copy and a
// dozen sweeps over it.
const smallGram = 128

// A workingSet is the columns that may be nonzero. It only grows, so whatever
// was built for a set of some size is still right for a set of that size.
type workingSet struct {
	member  []bool
	list    []int
	count   int
	urgency []float64
}

func newWorkingSet(scratch *arena.Arena, cols int) workingSet {
	return workingSet{
		member: arena.Make[bool](scratch, cols), list: arena.Make[int](scratch, cols),
		urgency: arena.Make[float64](scratch, cols),
	}
}

// columns lists the members in ascending order.
func (s *workingSet) columns() []int { return s.list[:s.count] }

// grow admits the nonzero coefficients and the columns most drawn from zero,
// and reports whether every column that is drawn from zero got in.
func (s *workingSet) grow(f *leastSquares) (complete bool) {
	const near = 0.8 // columns this close to the threshold tend to cross it later
	candidates, drawn, support := s.list[:0], 0, 0
	for j, scale := range f.x.Scale {
		pull := f.penalty.pull(f.gradient[j])
		switch {
		case f.coef[j] != 0:
			s.member[j] = true
			support++
		case !s.member[j] && scale != 0 && pull > near*f.penalty.l1:
			candidates = append(candidates, j)
			if s.urgency[j] = (pull - f.penalty.l1) * scale; pull > f.penalty.l1 {
				drawn++
			}
		}
	}
	room := max(smallGram, support, f.x.Rows/2)
	switch {
	case drawn == 0:
		candidates = nil
	case f.x.Cols <= smallGram || f.x.Cols <= room && len(candidates) > f.x.Cols/2:
		// Whole rows are read faster than most of each.
		candidates = s.list
		for j := range candidates {
			candidates[j] = j
		}
	case len(candidates) > room:
		slices.SortFunc(candidates, func(a, b int) int { return cmp.Compare(s.urgency[b], s.urgency[a]) })
		candidates = candidates[:room]
	}
	for _, j := range candidates {
		s.member[j] = true
	}
	s.count = 0
	for j, in := range s.member {
		if in {
			s.list[s.count] = j
			s.count++
		}
	}
	return drawn <= room
}
