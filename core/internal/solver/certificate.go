package solver

import "math"

// A certificate says how near the point is to the minimum.
type certificate struct {
	// violation is the largest breach of optimality, and raw the same in the caller's units.
	violation, raw float64
	// step is the most that a coefficient would move on its own, and size the
	// largest coefficient, both in the caller's units.
	step, size float64
	gap        float64
	// norm and penalty are the point's L1 norm, less the intercepts, and its penalty.
	norm, penalty float64
	// reference is the size of a row's score, which violations are measured against.
	reference float64
	// rounding is the violation that float64 cannot tell from none.
	rounding float64
	// miss is the factor by which the tolerance is missed.
	miss float64
}

func (c *certificate) met() bool { return c.miss <= 1 || c.violation <= c.rounding }

// allowForStall is for a solver that can do no more: long sums round more coarsely than the estimate.
func (c *certificate) allowForStall() { c.rounding *= 1e4 }

func (c *certificate) scaled() float64 {
	if c.reference == 0 {
		return c.violation
	}
	return c.violation / c.reference
}

// scoreSize is the spread of y in least squares. In another family the scores
// at the start may be larger than at the end by any factor, so it follows them down, to a floor.
func (s *Solver) scoreSize() float64 {
	if s.Quadratic {
		return s.reference
	}
	return min(s.reference, max(math.Sqrt(s.totals.ScoreSquares), 1e-4*min(1, s.reference)))
}

func (s *Solver) hasGap() bool { return s.Quadratic && !s.penalties.none() && !s.penalties.anyFree }

// certify renews the certificate from the gradient.
func (s *Solver) certify() error {
	c := certificate{gap: math.NaN(), reference: s.scoreSize()}
	var intercepts, breaches float64
	shrink := 1.0 // of the residual, to make it feasible in the dual
	for class := range s.Classes {
		point, gradient := s.point[class*s.Width():][:s.Width()], s.gradient[class*s.Width():][:s.Width()]
		for j, scale := range s.Scale[:s.Cols] {
			b, g := point[j], s.centred(gradient, j)
			if b == 0 && s.penalties.holds(j, g) {
				continue
			}
			p := s.penalties.at(j)
			violation := p.violation(b, g)
			if breaches += violation; violation > c.raw*scale {
				c.raw = violation / scale
			}
			if violation*scale > c.step { // no move is longer than its violation
				c.step = larger(c.step, math.Abs(p.proximal(b+g, 1)-b)*scale)
			}
			if pull := p.pull(b, g-p.l2*b); shrink*pull > p.l1 {
				shrink = p.l1 / pull
			}
			c.violation, c.size = larger(c.violation, violation), larger(c.size, math.Abs(b)*scale)
			c.norm, c.penalty = c.norm+math.Abs(b), c.penalty+p.value(b)
		}
		// The intercept cannot be placed more finely than its own last digit.
		intercept := math.Abs(point[s.Cols])
		breach := math.Abs(gradient[s.Cols]) - epsilon*intercept*s.totals.Curvature
		c.violation, c.raw, intercepts = max(c.violation, breach), max(c.raw, breach), intercepts+intercept
	}
	if math.IsNaN(breaches + c.violation + s.totals.Loss) {
		return errOverflow
	}
	if s.Quadratic {
		intercepts = 0 // they are taken from y exactly
	}
	c.rounding = 2 * epsilon * (c.reference + s.totals.Curvature*(c.norm+intercepts))
	if s.hasGap() {
		if c.gap = s.dualityGap(shrink); s.penalties.l2 > 0 && shrink < 1 {
			c.gap = min(c.gap, s.dualityGap(1))
		}
	}
	s.certificate = c
	s.judge()
	return nil
}

// dualityGap is the gap of least squares to the dual point that is the residual, centred and shrunk.
func (s *Solver) dualityGap(shrink float64) float64 {
	offCentre := s.gradient[s.Cols] * s.gradient[s.Cols] / 2
	gap := offCentre + (1-shrink)*(1-shrink)*max(0, s.totals.Loss-offCentre)
	for j, b := range s.point[:s.Cols] {
		dual := shrink * s.centred(s.gradient, j)
		if b == 0 && s.penalties.holds(j, dual) {
			continue
		}
		p := s.penalties.at(j)
		best := p.clamp(0) // what maximizes dual*b less the penalty
		switch {
		case math.Abs(dual) <= p.l1*(1+4*epsilon):
		case p.l2 > 0:
			best = p.proximal(dual, 0)
		case dual > 0:
			best = p.upper
		default:
			best = p.lower
		}
		if best != b {
			gap += dual*(best-b) - p.change(b, best)
		}
	}
	if math.IsNaN(gap) {
		return math.Inf(1)
	}
	return max(0, gap)
}

// An allowance is the tolerance as a bound on each of the certificate's measures.
type allowance struct{ violation, raw, gap, step float64 }

func (s *Solver) allowance() allowance {
	none := math.Inf(1)
	a := allowance{violation: s.Tol * s.certificate.reference, raw: none, gap: none, step: none}
	switch {
	case s.Relative && s.hasGap():
		a.gap = s.Tol * (max(0, s.totals.Loss) + s.certificate.penalty)
	case s.Relative:
	case s.hasGap() && s.penalties.smooth():
		a.violation, a.gap = none, s.Tol*s.reference*s.reference
	case s.hasGap():
		a.violation, a.gap, a.step = none, s.Tol*s.reference*s.reference, s.Tol
	case s.Quadratic:
		a.step = s.Tol
	default:
		a.raw = s.Tol
	}
	return a
}

func (s *Solver) judge() {
	c, a := &s.certificate, s.allowance()
	c.miss = max(ratio(c.violation, a.violation), ratio(c.raw, a.raw), ratio(c.gap, a.gap), ratio(c.step, a.step*c.size))
}

// larger is max without its care for NaN and the sign of zero, which is slow.
func larger(a, b float64) float64 {
	if b > a {
		return b
	}
	return a
}

// ratio is zero for a measure that does not apply.
func ratio(measure, allowed float64) float64 {
	if measure > allowed {
		return measure / allowed
	}
	return 0
}
