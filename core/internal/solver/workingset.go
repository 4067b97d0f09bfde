package solver

import (
	"math"
	"slices"

	"ebbtide/core/arena"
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

// grow admits the coordinates that are not at rest, and the most urgent of those
// whose pull is over near times what would move them. It reports whether every
// one that would move got in.
func (s *workingSet) grow(solver *Solver, near float64) (complete bool) {
	if s.full() {
		return true
	}
	const leastRoom = 128
	width := s.shape.Width()
	candidates, urgency, support := s.candidates[:0], s.urgency[:0], 0
	for class := range s.Columns {
		point, gradient := solver.point[class*width:], solver.gradient[class*width:]
		for j := range s.shape.Cols {
			p := solver.penalties.at(j)
			if point[j] != 0 || solver.penalties.smooth() {
				s.admit(class, j)
				support++
			} else if pull := p.pull(0, solver.centred(gradient, j)); pull > near*p.l1 && !s.member[class*width+j] {
				candidates, urgency = append(candidates, class*width+j), append(urgency, pull-p.l1)
			}
		}
	}
	room := max(leastRoom, support, s.shape.Rows/2)
	if !s.shape.Sparse && s.shape.Size() <= room+s.shape.Classes && len(candidates) > s.shape.Size()/2 {
		s.admitAll() // whole rows are read faster than most of each
		return true
	}
	cut := threshold(urgency, room)
	for k, place := range candidates {
		if urgency[k] >= cut {
			s.admit(place/width, place%width)
		}
	}
	return cut <= 0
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
