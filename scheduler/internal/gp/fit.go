package gp

import (
	"math"
	"slices"
)

// Fit returns the most probable settings. It starts from the prior, so they depend
// on the data alone.
//
// It climbs by the signs of the gradient (Rprop), which needs no line search and
// takes a fixed time.
func (p *Process) Fit(data Data) Settings {
	const rounds, firstStep, longestStep, mostDeviations = 10, 0.3, 1, 3.5
	axes := len(data.Points[0])
	settings := Settings(nil).completed(axes)
	steps := make([]float64, len(settings))
	for range rounds {
		for i, slope := range p.gradient(data, settings) {
			mean, deviation := prior(i, axes)
			slope -= (settings[i] - mean) / (deviation * deviation)
			switch {
			case steps[i] == 0:
				steps[i] = math.Copysign(firstStep, slope)
			case steps[i]*slope > 0:
				steps[i] = math.Copysign(min(1.2*math.Abs(steps[i]), longestStep), slope)
			default:
				steps[i] /= -2
			}
			settings[i] = max(mean-mostDeviations*deviation, min(mean+mostDeviations*deviation, settings[i]+steps[i]))
		}
	}
	return settings
}

// gradient is that of the logarithm of the scores' likelihood.
func (p *Process) gradient(data Data, settings Settings) []float64 {
	p.solve(data, settings)
	p.scores.invert(p.row)
	bySmooth, byOwn := make([]float64, len(p.smooth)), make([]float64, len(p.own))
	gradient := make([]float64, len(settings))
	for i, a := range data.Scores {
		for j, inverse := range p.scores.row(i) {
			b, byCovariance := data.Scores[j], p.solution[i]*p.solution[j]-inverse
			if i == j {
				byCovariance /= 2
			}
			levels, points := pair(a.Level, b.Level), pair(a.Point, b.Point)
			bySmooth[levels] += byCovariance * p.correlations[points]
			if a.Point == b.Point {
				byOwn[levels] += byCovariance
				continue
			}
			byDistance, x, y := 2*byCovariance*p.smooth[levels]*p.slopes[points], data.Points[a.Point], data.Points[b.Point]
			for axis, weight := range p.weights {
				gradient[firstAxis+axis] += byDistance * weight * apart(x[axis], y[axis])
			}
		}
	}
	const nudge = 1e-6 // the levels are few, so differences cost nothing
	for setting := range firstAxis {
		nudged := slices.Clone(settings[:firstAxis])
		nudged[setting] += nudge
		for i, a := range data.Levels {
			for j, b := range data.Levels[:i+1] {
				smooth, own := nudged.between(a, b)
				at := pair(i, j)
				gradient[setting] += (bySmooth[at]*(smooth-p.smooth[at]) + byOwn[at]*(own-p.own[at])) / nudge
			}
		}
	}
	return gradient
}
