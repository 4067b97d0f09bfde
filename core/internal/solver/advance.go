package solver

import "math"

// A stride describes the move that a round made on the true objective.
type stride struct {
	// length is the share of the quadratic's step that was taken.
	length float64
	// gain is the objective's fall, judged by the gradients at both ends.
	gain float64
	// drift is the root mean square change of the predictors.
	drift float64
}

// advance moves towards the subproblem's solution as far as the objective falls.
func (s *Solver) advance(onData bool) (stride, error) {
	if s.Quadratic {
		return s.advanceExactly(onData)
	}
	const mostTries, sufficient = 50, 1e-4
	start, promised := s.totals.Loss, s.promised()
	noise := 1e-9*math.Abs(start) + 1e3*s.certificate.rounding
	length := 1.0
	for range mostTries {
		s.moveTo(length)
		if err := s.Reread(); err != nil {
			return stride{}, err
		}
		taken := s.measure(length)
		fall := start - s.totals.Loss - s.penaltyChange()
		if length*promised <= noise && math.Abs(fall) <= noise {
			fall = taken.gain // two losses this close have no digits left to compare
		}
		if promised > 0 && fall >= sufficient*length*promised || promised <= 0 && math.Abs(fall) <= noise {
			return taken, nil
		}
		length *= backOff(length*promised, fall)
	}
	s.moveTo(0)
	return stride{}, s.Reread()
}

// advanceExactly takes the whole step of least squares, unless float32 has led it uphill.
func (s *Solver) advanceExactly(onData bool) (taken stride, err error) {
	s.expansion.anchor(s)
	noise := 1e-9 * (math.Abs(s.totals.Loss) + s.certificate.penalty + s.reference*s.reference)
	for _, length := range [2]float64{1, 0} {
		if s.moveTo(length); s.expansion.anchored && !onData {
			s.expansion.evaluate(s)
		} else {
			err = s.Reread()
		}
		if taken = s.measure(length); err != nil || taken.gain >= -noise {
			break
		}
	}
	return taken, err
}

// backOff finds the top of the parabola with that first slope and that end.
func backOff(promised, fall float64) float64 {
	if share := promised / (2 * (promised - fall)); share > 0.1 {
		return min(share, 0.5)
	}
	return 0.1
}

func (s *Solver) moveTo(length float64) {
	for k, place := range s.inner.places {
		switch from, to := s.inner.origin[k], s.inner.at[k]; length {
		case 0:
			s.point[place] = from
		case 1:
			s.point[place] = to
		default:
			s.point[place] = s.inner.penalty[k].clamp(from + length*(to-from))
		}
	}
}

// promised is the fall over the whole step if the loss were linear.
func (s *Solver) promised() (fall float64) {
	for k, to := range s.inner.at {
		fall += s.inner.slope[k]*(to-s.inner.origin[k]) - s.inner.penalty[k].change(s.inner.origin[k], to)
	}
	return fall
}

func (s *Solver) penaltyChange() (change float64) {
	for k, place := range s.inner.places {
		change += s.inner.penalty[k].change(s.inner.origin[k], s.point[place])
	}
	return change
}

func (s *Solver) measure(length float64) stride {
	var before, after float64
	for k, place := range s.inner.places {
		moved := s.point[place] - s.inner.origin[k]
		before, after = before+moved*s.inner.slope[k], after+moved*s.gradient[place]
	}
	bend := math.Abs(before - after)
	return stride{length, (before+after)/2 - s.penaltyChange(), math.Sqrt(bend / max(s.totals.Curvature, 1e-300))}
}
