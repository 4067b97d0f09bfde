package solver

import (
	"math"
	"unsafe"

	"ebbtide/core/internal/arena"
	"ebbtide/core/internal/loss"
)

// A penalty is l1*|b| + l2/2*b^2 on one coefficient, which stays from lower to upper.
type penalty struct{ l1, l2, lower, upper float64 }

var unpenalized = penalty{0, 0, math.Inf(-1), math.Inf(1)}

func (p penalty) value(b float64) float64 { return math.Abs(b)*p.l1 + p.l2/2*b*b }

// change is value(to) - value(from), without the rounding of two large values.
func (p penalty) change(from, to float64) float64 {
	return p.l1*(math.Abs(to)-math.Abs(from)) + p.l2/2*(to-from)*(to+from)
}

// clamp is written out, as min and max also pay for NaN and the sign of zero.
func (p penalty) clamp(b float64) float64 {
	if b < p.lower {
		return p.lower
	}
	if b > p.upper {
		return p.upper
	}
	return b
}

// rests says that b is at a corner of the penalty, where a small pull does not move it.
func (p penalty) rests(b float64) bool { return b == 0 && p.l1 > 0 || b <= p.lower || b >= p.upper }

// pull is how hard a gradient draws b in a direction that is open to it, before the L1 term.
func (p penalty) pull(b, gradient float64) float64 {
	if b >= p.upper && gradient > 0 || b <= p.lower && gradient < 0 {
		return 0
	}
	return math.Abs(gradient)
}

// violation is how far the gradient is from one that would hold b where it is.
func (p penalty) violation(b, gradient float64) float64 {
	gradient -= p.l2 * b
	if b != 0 {
		return p.pull(b, gradient-math.Copysign(p.l1, b))
	}
	if excess := p.pull(b, gradient) - p.l1; !(excess <= 0) {
		return excess
	}
	return 0
}

// proximal minimizes curvature/2*b^2 - target*b plus the penalty. Its zeros are exact.
func (p penalty) proximal(target, curvature float64) float64 {
	// The division need not wait for target.
	excess, inverse := math.Abs(target)-p.l1, 1/(curvature+p.l2)
	if excess > 0 {
		return p.clamp(math.Copysign(excess, target) * inverse)
	}
	return p.clamp(0)
}

// pinning says which columns are held as near zero as their bounds allow.
type pinning int

const (
	pinNone pinning = iota
	pinPenalized
	pinAll
)

type strength struct {
	l1, l2 float64
	pin    pinning
}

// penalties gives each column's penalty, and then the intercept's, in standardized coordinates.
type penalties struct {
	strength
	l1Weight, l2Weight []float64
	lower, upper       []float64

	config           Config
	scale            []float64
	bounded, anyFree bool // some column has a bound; some has no penalty
}

func spread(values []float64, j int, otherwise float64) float64 {
	if len(values) == 0 {
		return otherwise
	}
	return values[min(j, len(values)-1)]
}

func newPenalties(scratch *arena.Arena, shape *loss.Shape, c Config) penalties {
	vector := func() []float64 { return arena.Make[float64](scratch, shape.Width()) }
	p := penalties{l1Weight: vector(), l2Weight: vector(), lower: vector(), upper: vector(), config: c, scale: shape.Scale}
	for j, scale := range shape.Scale[:shape.Cols] {
		if scale == 0 {
			continue // it stays at zero
		}
		factor, unit := spread(c.Factor, j, 1), scale
		if c.Standardize {
			unit = 1
		}
		bounds := p.bounds(j)
		p.l1Weight[j], p.l2Weight[j] = factor*unit, factor*unit*unit
		p.lower[j], p.upper[j] = bounds.lower/scale, bounds.upper/scale
		p.bounded, p.anyFree = p.bounded || bounds != unpenalized, p.anyFree || factor == 0
	}
	if shape.HasIntercept() {
		p.lower[shape.Cols], p.upper[shape.Cols] = unpenalized.lower, unpenalized.upper
	}
	return p
}

// bounds are those of column j in the caller's units.
func (p *penalties) bounds(j int) penalty {
	return penalty{lower: spread(p.config.Lower, j, unpenalized.lower), upper: spread(p.config.Upper, j, unpenalized.upper)}
}

func (p *penalties) set(l1, l2 float64, pin pinning) { p.strength = strength{l1, l2, pin} }

// smooth says that no coefficient has a corner to rest at.
func (p *penalties) smooth() bool { return p.l1 == 0 && !p.bounded && p.pin == pinNone }

func (p *penalties) none() bool { return p.l1 == 0 && p.l2 == 0 }

func (p *penalties) clamp(j int, b float64) float64 {
	return penalty{lower: p.lower[j], upper: p.upper[j]}.clamp(b)
}

// holds says, quickly, that column j's L1 term keeps it at zero against a gradient.
func (p *penalties) holds(j int, gradient float64) bool {
	return math.Abs(gradient) <= p.l1*p.l1Weight[j]
}

func (p *penalties) at(j int) penalty {
	const largest = 1e300 // pins a coefficient at zero as well as infinity would, and makes no NaN
	at := penalty{p.l1 * p.l1Weight[j], p.l2 * p.l2Weight[j], p.lower[j], p.upper[j]}
	if !(at.l1+at.l2 < largest) || p.pin != pinNone {
		at.l1, at.l2 = min(p.l1*min(p.l1Weight[j], largest), largest), min(p.l2*min(p.l2Weight[j], largest), largest)
		if p.pin == pinPenalized && p.l1Weight[j] > 0 || p.pin == pinAll && j < len(p.scale)-1 {
			at.lower = at.clamp(0)
			at.upper = at.lower
		}
	}
	return at
}

// unscale gives a coefficient in the caller's units. One at a bound is exactly that bound.
func (p *penalties) unscale(j int, b float64) float64 {
	if p.config.Lower == nil && p.config.Upper == nil {
		return b * p.scale[j]
	}
	switch bounds := p.bounds(j); {
	case b == 0 || b > p.lower[j] && b < p.upper[j]:
		return bounds.clamp(b * p.scale[j])
	case b <= p.lower[j]:
		return bounds.lower
	default:
		return bounds.upper
	}
}

// asPenalties views an arena's memory, four values at a time.
func asPenalties(values []float64) []penalty {
	return unsafe.Slice((*penalty)(unsafe.Pointer(&values[0])), len(values)/4)
}
