package family

import (
	"math"

	"ebbtide/internal/invalid"
)

// A PowerLink makes the predictor the mean to this power, or its logarithm.
type PowerLink int

// The links of the Tweedie families.
const (
	Inverse  PowerLink = -1
	Log      PowerLink = 0
	Identity PowerLink = 1
)

// Tweedie is the family whose variance is the mean to a power: 0 is Gaussian,
// 1 Poisson, 2 gamma and 3 inverse Gaussian.
func Tweedie(power float64, link PowerLink) Family {
	switch t := (tweedie{power, link}); {
	case power == 0 && link == Identity:
		return leastSquares{scalar{t}}
	case power == 1 && link == Log:
		return scalar{poisson{t}}
	default:
		return scalar{t}
	}
}

type tweedie struct {
	power float64
	link  PowerLink
}

func (t tweedie) HasDispersion() bool { return t.power != 1 }

func (t tweedie) Refuse(y float64) string {
	if t.power >= 2 {
		return require(y > 0, "above zero")
	}
	return require(y >= 0 || t.power == 0, "zero or more")
}

func (t tweedie) Link(mean float64) (float64, error) {
	switch {
	case mean <= 0 && (t.power != 0 || t.link != Identity):
		return 0, invalid.Errorf("the mean of y is %v; this family and link need it above zero", mean)
	case t.link == Log:
		return math.Log(mean), nil
	case t.link == Inverse:
		return 1 / mean, nil
	default:
		return mean, nil
	}
}

func (t tweedie) Mean(eta float64) float64 {
	mean, _, _ := t.unlink(eta)
	return mean
}

// unlink returns the mean, and its first two derivatives.
func (t tweedie) unlink(eta float64) (mean, slope, bend float64) {
	switch t.link {
	case Log:
		mean = exp(eta)
		return mean, mean, mean
	case Inverse:
		mean = 1 / eta
		return mean, -mean * mean, 2 * mean * mean * mean
	default:
		return eta, 1, 0
	}
}

// raised is x to a power, quickly for those that the common families need.
func raised(x, power float64) float64 {
	switch power {
	case 0:
		return 1
	case 0.5:
		return math.Sqrt(x)
	case 1:
		return x
	case 1.5:
		return x * math.Sqrt(x)
	case 2:
		return x * x
	default:
		return exp(power * math.Log(x))
	}
}

func (t tweedie) Terms(y, eta float64) (loss, score, curvature float64) {
	mean, slope, bend := t.unlink(eta)
	if t.power != 0 && !(mean > 0) {
		return math.Inf(1), 0, 0
	}
	variance := raised(mean, t.power)
	information, drift := slope/variance*slope, bend/variance
	if t.power != 0 {
		drift -= t.power * information / mean
	}
	if curvature = information - (y-mean)*drift; curvature < 0 {
		curvature = information // the loss is not convex here
	}
	return t.loss(y, mean, variance), (y - mean) / variance * slope, curvature
}

func (t tweedie) loss(y, mean, variance float64) float64 {
	p := t.power
	switch {
	case p == 0:
		return (y - mean) * (y - mean) / 2
	case y == 0:
		return mean / variance * mean / (2 - p)
	case p == 1:
		return y*math.Log(y/mean) - (y - mean)
	case p == 2:
		return (y-mean)/mean - math.Log(y/mean)
	default:
		return raised(y, 2-p)/((1-p)*(2-p)) + mean/variance*(mean/(2-p)-y/(1-p))
	}
}

func (t tweedie) Information(eta float64) float64 {
	mean, slope, _ := t.unlink(eta)
	return slope / raised(mean, t.power) * slope
}
