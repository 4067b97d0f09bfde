package family

import (
	"fmt"
	"math"
	"slices"
)

// Multinomial has a predictor for each of this many classes, and the softmax link.
type Multinomial int

// Classes implements Family.
func (m Multinomial) Classes() int { return int(m) }

// HasDispersion implements Family.
func (Multinomial) HasDispersion() bool { return false }

// Pearson implements Family.
func (Multinomial) Pearson(float64, []float64) float64 { return 0 }

// Refuse implements Family.
func (m Multinomial) Refuse(y float64) string {
	if y >= 0 && y < float64(m) && y == math.Floor(y) {
		return ""
	}
	return fmt.Sprintf("a class: a whole number from 0 to %d", m-1)
}

// Start gives a class with no rows a probability that no tolerance can see.
func (Multinomial) Start(shares, intercepts []float64) error {
	present := 0
	for k, share := range shares {
		if intercepts[k] = math.Log(max(share, 1e-16)); share > 0 {
			present++
		}
	}
	if present < 2 {
		return oneClass(float64(slices.Index(shares, slices.Max(shares))))
	}
	return nil
}

// Respond implements Family.
func (m Multinomial) Respond(r Rows) (loss, scoreSquares float64) {
	for i, y := range r.Y {
		weight := r.Weights[i]
		if weight == 0 {
			for k := range int(m) {
				r.Values[k*r.Stride+i], r.Curvature[k*r.Stride+i], r.Cross[k*r.Stride+i] = 0, 0, 0
			}
			continue
		}
		top, likeliest := math.Inf(-1), 0
		for k, intercept := range r.Intercepts {
			if r.Values[k*r.Stride+i] += intercept; r.Values[k*r.Stride+i] > top {
				top, likeliest = r.Values[k*r.Stride+i], k
			}
		}
		var others float64 // kept apart from the likeliest's 1, which would round them away
		for k := range int(m) {
			odds := exp(r.Values[k*r.Stride+i] - top)
			if r.Cross[k*r.Stride+i] = odds; k != likeliest {
				others += odds
			}
		}
		loss += weight * (math.Log1p(others) + (top - r.Values[int(y)*r.Stride+i]))
		share := 1 / (1 + others)
		for k := range int(m) {
			at := k*r.Stride + i
			probability := r.Cross[at] * share
			rest, score := 1-probability, -probability
			if k == likeliest {
				rest = others * share
			}
			if k == int(y) {
				score = rest
			}
			r.Values[at], r.Curvature[at], r.Cross[at] = weight*score, probability*rest, probability
			scoreSquares += weight * score * score
		}
	}
	return loss, scoreSquares
}

func logSumExp(eta []float64) (top, excess float64) {
	top = slices.Max(eta)
	for _, value := range eta {
		excess += exp(value - top)
	}
	return top, math.Log(excess)
}

// Means implements Family.
func (Multinomial) Means(eta []float64) {
	top, excess := logSumExp(eta)
	for k, value := range eta {
		eta[k] = exp(value - top - excess)
	}
}

// LogLikelihood implements Family.
func (Multinomial) LogLikelihood(y float64, eta []float64, _ float64) float64 {
	top, excess := logSumExp(eta)
	return eta[int(y)] - top - excess
}

// Margins implements Family.
func (Multinomial) Margins(y float64, eta []float64) (least, most float64) {
	least, most = math.Inf(1), math.Inf(-1)
	for k, value := range eta {
		if k != int(y) {
			least, most = min(least, eta[int(y)]-value), max(most, eta[int(y)]-value)
		}
	}
	return least, most
}
