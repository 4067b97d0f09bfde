package loss

import (
	"math"

	"ebbtide/core/internal/arena"
	"ebbtide/core/internal/kernel"
	"ebbtide/core/internal/linalg"
)

// An Expansion is least squares as a quadratic about one point that was
// evaluated on the data. With the float64 Gram matrix of every column it is
// exact but for rounding, so a path need not read the data again.
type Expansion struct {
	gram   linalg.Square
	places []int // in a point, of the matrix's rows
	// These follow the matrix's order.
	origin, gradient, result []float64
	loss                     float64

	// Travel is the size of the terms that cancelled in the last evaluation.
	Travel float64
}

// NewExpansion takes the length of a point. Anchor comes next.
func NewExpansion(scratch *arena.Arena, size int) *Expansion {
	vector := func() []float64 { return arena.Make[float64](scratch, size) }
	return &Expansion{places: arena.Make[int](scratch, size), origin: vector(), gradient: vector(), result: vector()}
}

// Anchor takes an evaluation, and the mirrored Hessian of a request for all columns in some order.
func (e *Expansion) Anchor(gram linalg.Square, r Request, point, gradient []float64, loss float64) {
	e.gram, e.loss, e.places[0] = gram, loss, len(e.places)-1
	copy(e.places[1:], r.Columns[0])
	for k, place := range e.places {
		e.origin[k], e.gradient[k] = point[place], gradient[place]
	}
}

// Evaluate returns the loss, and writes its negated gradient. It also says
// whether the loss is large enough to have kept six digits.
func (e *Expansion) Evaluate(point, gradient []float64) (loss float64, accurate bool) {
	copy(e.result, e.gradient)
	e.Travel, loss = math.Sqrt(e.loss), e.loss
	for k, place := range e.places {
		if moved := point[place] - e.origin[k]; moved != 0 {
			kernel.Axpy(e.gram.Row(k), e.result, -moved)
			e.Travel += math.Abs(moved)
		}
	}
	for k, place := range e.places {
		gradient[place] = e.result[k]
		loss -= (point[place] - e.origin[k]) * (e.gradient[k] + e.result[k]) / 2
	}
	return loss, loss >= 1e-8*e.Travel*e.Travel
}
