package glm

import "math"

// A penalty is l1*|b| + l2/2*b^2 on one coefficient, perhaps kept from going negative.
type penalty struct {
	l1, l2   float64
	positive bool
}

// standardized is the same penalty on b/scale.
func (p penalty) standardized(scale float64) penalty {
	return penalty{p.l1 * scale, p.l2 * scale * scale, p.positive}
}

func (p penalty) value(b float64) float64 { return math.Abs(b)*p.l1 + p.l2/2*b*b }

// change is value(to) - value(from), without the rounding of two large values.
func (p penalty) change(from, to float64) float64 {
	return p.l1*(math.Abs(to)-math.Abs(from)) + p.l2/2*(to-from)*(to+from)
}

// pull is how hard a gradient draws a coefficient away from zero.
func (p penalty) pull(gradient float64) float64 {
	if p.positive {
		return gradient
	}
	return math.Abs(gradient)
}

// proximal minimizes (b - target)^2/2 plus the penalty. Its zeros are exact.
func (p penalty) proximal(target float64) float64 {
	excess := p.pull(target) - p.l1
	if excess <= 0 {
		return 0
	}
	return math.Copysign(excess, target) / (1 + p.l2)
}
