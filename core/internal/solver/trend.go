package solver

import "ebbtide/core/internal/arena"

// A trend carries a path forward. A Lasso's path is made of straight pieces, so
// the last two solutions point at the next.
type trend struct {
	earlier, change []float64
	alphas          [3]float64 // the newest first
	count           int
	pending         bool
}

func (t *trend) forget() { t.count, t.pending = 0, false }

// aim notes that the point is a solution, unless it is the first, and that alpha is next.
func (t *trend) aim(s *Solver, alpha float64) {
	if !s.Path {
		return
	}
	if t.earlier == nil {
		t.earlier, t.change = arena.Make[float64](s.scratch, s.Size()), arena.Make[float64](s.scratch, s.Size())
	}
	if t.count > 0 && alpha == t.alphas[0] {
		return
	}
	t.alphas, t.count = [3]float64{alpha, t.alphas[0], t.alphas[1]}, t.count+1
	for place, value := range s.point {
		t.change[place], t.earlier[place] = value-t.earlier[place], value
	}
	t.pending = t.count >= 3
}

// warm says that the point solves a neighbouring penalty.
func (t *trend) warm() bool { return t.count >= 2 }

// near is the strong rule of Tibshirani et al. (2012): the share of its threshold
// below which a column is unlikely to cross it before the next solution.
func (t *trend) near() float64 {
	const cold = 0.8
	if !t.warm() || t.alphas[0] == 0 {
		return cold
	}
	return min(1, max(cold, 2-t.alphas[1]/t.alphas[0]))
}

// follow tries the prediction, once.
func (t *trend) follow(inner *subproblem) {
	if !t.pending {
		return
	}
	t.pending = false
	share := (t.alphas[0] - t.alphas[1]) / (t.alphas[1] - t.alphas[2])
	for k, place := range inner.places {
		inner.candidate[k] = inner.at[k] + share*t.change[place]
	}
	inner.moveIfBetter()
}
