package solver

import "ebbtide/core/internal/loss"

// expansion evaluates least squares from its Gram matrix, once that holds every column.
type expansion struct {
	*loss.Expansion
	anchored bool
	// inUse says that the solver's gradient comes from here, and accurate that its loss is good.
	inUse, accurate bool
}

// anchor takes the solver's point, if it can, which was evaluated on the data.
func (e *expansion) anchor(s *Solver) {
	if e.anchored || !s.models.exactAndWhole() {
		return
	}
	if e.Expansion == nil {
		e.Expansion = loss.NewExpansion(s.scratch, s.Size())
	}
	e.Anchor(s.models.gram.matrix, s.set.Request, s.point, s.gradient, s.totals.Loss)
	e.anchored = true
}

func (e *expansion) evaluate(s *Solver) {
	s.totals.Loss, e.accurate = e.Evaluate(s.point, s.gradient)
	e.inUse = true
}

// trusted says that the Gram matrix's rounding is far too small to matter to the tolerance.
func (e *expansion) trusted(s *Solver) bool {
	a := s.allowance()
	return e.accurate && min(a.violation, a.gap/(s.certificate.norm+e.Travel)) >= 1e-11*e.Travel
}
