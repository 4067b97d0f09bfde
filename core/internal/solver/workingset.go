package solver

import (
	"math"
	"slices"

	"ebbtide/core/internal/arena"
	"ebbtide/core/internal/loss"
)

// A workingSet is the coordinates that a round may move: for each class, the
// intercept and then columns in the order of their admission. It only grows, so
// with one class whatever was built for it is a corner of what is needed later.
type workingSet struct {
	loss.Request
	shape      *loss.Shape
	member     []bool // by place in a point
	candidates []int
	urgency    []float64 // of each candidate
	support    int       // coordinates that were not zero when it last grew
}

func newWorkingSet(scratch *arena.Arena, shape *loss.Shape) workingSet {
	s := workingSet{
		Request: loss.Request{Columns: make([][]int, shape.Classes)}, shape: shape, member: arena.Make[bool](scratch, shape.Size()),
		candidates: arena.Make[int](scratch, shape.Size()), urgency: arena.Make[float64](scratch, shape.Size()),
	}
	for class := range s.Columns {
		s.Columns[class] = arena.Make[int](scratch, shape.Cols)[:0]
	}
	return s
}

func (s *workingSet) full() bool { return s.Count() == s.shape.Size() }

func (s *workingSet) admit(class, j int) {
	if place := class*s.shape.Width() + j; !s.member[place] {
		s.member[place], s.Columns[class] = true, append(s.Columns[class], j)
	}
}

func (s *workingSet) admitAll() {
	for class := range s.Columns {
		for j := range s.shape.Cols {
			s.admit(class, j)
		}
	}
}

// grow admits the coordinates that are not zero. Of the others, whose pull is
// over near times what would move them, it admits the most urgent: on correlated
// columns nearly all are drawn, and few will move. It reports whether the set is
// likely to hold the solution.
func (s *workingSet) grow(solver *Solver, near float64, warm bool) (complete bool) {
	if s.full() {
		s.support = 0
		for _, value := range solver.point {
			if value != 0 {
				s.support++
			}
		}
		return true
	}
	candidates, urgency := s.survey(solver, near, warm)
	room := max(128, s.support, s.shape.Rows/2)
	if warm || solver.models.cramped {
		room = 32 + s.support/2
	} else if !s.shape.Sparse && s.shape.Size() <= room+s.shape.Classes && len(candidates)+s.support > s.shape.Size()/2 {
		s.admitAll() // whole rows are read faster than most of each
		return true
	}
	cut, width := threshold(urgency, room), s.shape.Width()
	for k, place := range candidates {
		if urgency[k] >= cut {
			s.admit(place/width, place%width)
		}
	}
	return cut <= 0 || warm
}

// survey lists the zeros that are near to moving, unless no outsider would move and no path leads on.
func (s *workingSet) survey(solver *Solver, near float64, warm bool) (candidates []int, urgency []float64) {
	candidates, urgency, s.support = s.candidates[:0], s.urgency[:0], 0
	width, smooth, drawn := s.shape.Width(), solver.penalties.smooth(), false
	for class := range s.Columns {
		point, gradient := solver.point[class*width:], solver.gradient[class*width:]
		for j := range s.shape.Cols {
			if point[j] != 0 || smooth {
				s.admit(class, j)
				s.support++
				continue
			}
			g := solver.centred(gradient, j)
			if solver.penalties.holds(j, g/near) {
				continue
			}
			p := solver.penalties.at(j)
			if pull := p.pull(0, g); pull > near*p.l1 {
				candidates, urgency = append(candidates, class*width+j), append(urgency, pull-p.l1)
				drawn = drawn || pull > p.l1 && !s.member[class*width+j]
			}
		}
	}
	if !drawn && !warm {
		return nil, nil
	}
	return candidates, urgency
}

// groupByLength reorders the first class's columns from known on. A sweep is far
// quicker when the processor can foresee how long each sparse column is.
func (s *workingSet) groupByLength(known int, data loss.Resident) {
	const groups = 32
	added := s.Columns[0][known:]
	group := func(columns []int) int {
		length, _ := data.CopyCost(columns[:1])
		return min(groups-1, (length+3)/4)
	}
	var next [groups + 1]int
	for k := range added {
		next[group(added[k:])+1]++
	}
	for g := range groups {
		next[g+1] += next[g]
	}
	unsorted := s.candidates[:copy(s.candidates, added)]
	for k, j := range unsorted {
		g := group(unsorted[k:])
		added[next[g]] = j
		next[g]++
	}
}

// threshold returns a value that about count of the values reach.
func threshold(values []float64, count int) float64 {
	if len(values) <= count {
		return math.Inf(-1)
	}
	var buffer [1024]float64
	sample := buffer[:min(len(buffer), len(values))]
	for k := range sample {
		sample[k] = values[k*len(values)/len(sample)]
	}
	slices.Sort(sample)
	return sample[len(sample)-1-count*len(sample)/len(values)]
}
