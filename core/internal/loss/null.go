package loss

import (
	"math"

	"ebbtide/core/arena"
	"ebbtide/core/internal/family"
	"ebbtide/core/internal/kernel"
)

// Null implements Sums. With an offset, its intercepts may be only a start.
func (l *Local) Null(point []float64) error {
	scratch := l.scratch.Child()
	defer scratch.Free()
	classes := l.shape.Classes
	means, offsets := arena.Make[float64](scratch, classes), arena.Make[float64](scratch, classes)
	anchor := l.Y[l.heaviest] // so that a constant y has exactly that mean
	for first := 0; first < l.shape.Rows; first += l.blockRows {
		l.seekWeights(first)
		l.addMeans(anchor, means, offsets)
	}
	if classes == 1 {
		means[0] += anchor
	}
	clear(point)
	err := l.Family.Start(means, l.intercepts)
	if !l.shape.HasIntercept() {
		if family.HasClasses(l.Family) {
			return err
		}
		return nil
	}
	for class, intercept := range l.intercepts {
		point[class*l.shape.Width()+l.shape.Cols] = intercept - offsets[class]
	}
	if power, logLink := family.LogLinkPower(l.Family); logLink && l.Offset != nil {
		if exact := l.logMean(l.Y, 1-power) - l.logMean(nil, 2-power); !NotFinite(exact) {
			point[l.shape.Cols] = exact
		}
	}
	return err
}

func (l *Local) addMeans(anchor float64, means, offsets []float64) {
	y := l.Y[l.first:][:l.rows]
	if len(means) == 1 {
		means[0] += kernel.ColDot(y, l.weights, anchor)
	} else {
		for i, class := range y {
			means[int(class)] += l.weights[i]
		}
	}
	for i := 0; l.Offset != nil && i < l.rows; i++ {
		for class := range offsets {
			offsets[class] += l.weights[i] * l.Offset[(l.first+i)*len(offsets)+class]
		}
	}
}

// logMean is the logarithm of the mean of factors * exp(power * offset), where nil factors are ones.
func (l *Local) logMean(factors []float64, power float64) float64 {
	top, total := math.Inf(-1), 0.0
	for first := 0; first < l.shape.Rows; first += l.blockRows {
		l.seekWeights(first)
		for i, weight := range l.weights {
			if factors != nil {
				weight *= factors[first+i]
			}
			switch exponent := power * l.Offset[first+i]; {
			case weight == 0:
			case exponent > top:
				top, total = exponent, total*math.Exp(top-exponent)+weight
			default:
				total += weight * math.Exp(exponent-top)
			}
		}
	}
	return top + math.Log(total)
}
