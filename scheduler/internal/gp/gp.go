// Package gp is a Gaussian process over points and levels of fidelity.
//
// A score is its level's mean, plus a part that is smooth in the point, plus the
// point's own luck. Both parts carry over from one level to the next, by as much as
// the data show. The work is cubic in the number of scores, which the caller bounds.
package gp

import (
	"math"

	"gonum.org/v1/gonum/floats"
)

// What is added to the diagonals, as neighbours can be as close as they like.
const scoreJitter, pointJitter = 1e-6, 1e-3

// Data are what a process learns from.
type Data struct {
	// Points have one coordinate for each axis: from 0 to 1, or a category's number.
	// A point with no score is one whose result is on its way.
	Points [][]float64
	// Levels rise to 1, which is full fidelity.
	Levels []float64
	Scores []Score
}

// A Score is finite, and has a deviation of about 1 among its level's.
type Score struct {
	Point, Level int
	Value        float64
}

// A Process keeps its memory from one use to the next. The zero value is ready.
type Process struct {
	data         Data
	weights      []float64 // of the axes
	smooth, own  []float64 // covariances, by pair of levels
	correlations []float64 // by pair of points, as are slopes
	slopes       []float64
	scores       factor
	solution     []float64
	row          []float64

	// Condition sets the rest.
	points   factor
	pull     []float64 // of each point on the mean
	variance float64
}

func pair(i, j int) int { return max(i, j)*(max(i, j)+1)/2 + min(i, j) }

// solve factors the covariance of the scores, and applies its inverse to them.
func (p *Process) solve(data Data, settings Settings) {
	p.data, p.weights = data, p.weights[:0]
	for _, setting := range settings[firstAxis:] {
		p.weights = append(p.weights, math.Exp(2*setting))
	}
	p.smooth, p.own, p.correlations, p.slopes = p.smooth[:0], p.own[:0], p.correlations[:0], p.slopes[:0]
	for i, a := range data.Levels {
		for _, b := range data.Levels[:i+1] {
			smooth, own := settings.between(a, b)
			p.smooth, p.own = append(p.smooth, smooth), append(p.own, own)
		}
	}
	for i, a := range data.Points {
		for _, b := range data.Points[:i+1] {
			correlation, slope := matern(a, b, p.weights)
			p.correlations, p.slopes = append(p.correlations, correlation), append(p.slopes, slope)
		}
	}
	p.scores.reset()
	p.row, p.solution = zeros(p.row, max(len(data.Scores), len(data.Points))), p.solution[:0]
	for i, a := range data.Scores {
		for j, b := range data.Scores[:i+1] {
			p.row[j] = p.covariance(a, b)
		}
		p.row[i] += scoreJitter
		p.scores.add(p.row[:i+1])
		p.solution = append(p.solution, a.Value)
	}
	p.scores.solve(p.solution)
}

func (p *Process) covariance(a, b Score) float64 {
	levels := pair(a.Level, b.Level)
	sum := p.smooth[levels] * p.correlations[pair(a.Point, b.Point)]
	if a.Point == b.Point {
		sum += p.own[levels]
	}
	if a.Level == b.Level {
		sum += levelVariance
	}
	return sum
}

// Learn comes before Promise or Condition. Both look at the highest level.
func (p *Process) Learn(data Data, settings Settings) {
	p.solve(data, settings.completed(len(data.Points[0])))
}

// Promise returns the logarithm of what one of the points, with the luck that it has
// had so far, is expected to gain on the best score.
func (p *Process) Promise(point int) float64 {
	top, best, row := len(p.data.Levels)-1, math.Inf(1), p.row[:len(p.data.Scores)]
	unseen := Score{Point: point, Level: top}
	for i, score := range p.data.Scores {
		if row[i] = p.covariance(unseen, score); score.Level == top {
			best = min(best, score.Value)
		}
	}
	gain := best - floats.Dot(row, p.solution)
	return logImprovement(gain, math.Sqrt(max(p.covariance(unseen, unseen)-p.scores.forward(row), scoreJitter)))
}

// Condition prepares for Improvement, and returns the means at the points, relative to
// the level's.
//
// The deviations are as if every point had been scored exactly at that level. A point
// that was dropped below it, had bad luck or is still running will not be tried again,
// so doubt about it is no reason to go there.
func (p *Process) Condition() (means []float64) {
	data, top := p.data, len(p.data.Levels)-1
	p.variance, p.pull = p.smooth[pair(top, top)], zeros(p.pull, len(data.Points))
	for i, score := range data.Scores {
		p.pull[score.Point] += p.solution[i] * p.smooth[pair(score.Level, top)]
	}
	p.points.reset()
	means = make([]float64, len(data.Points))
	for i := range data.Points {
		for j, pull := range p.pull {
			means[i] += pull * p.correlations[pair(i, j)]
		}
		copy(p.row, p.correlations[pair(i, 0):][:i+1])
		p.row[i] += pointJitter
		p.points.add(p.row[:i+1])
	}
	return means
}

// Improvement returns the logarithm of the expected improvement at x on a mean, with
// the deviation times boldness. It may return any value below floor in place of another.
func (p *Process) Improvement(x []float64, target, boldness, floor float64) float64 {
	row, nearest := p.row[:len(p.pull)], 0.0
	for i, point := range p.data.Points {
		if row[i], _ = matern(x, point, p.weights); row[i] > nearest {
			nearest = row[i]
		}
	}
	gain := target - floats.Dot(row, p.pull)
	given := func(explained float64) float64 {
		return logImprovement(gain, boldness*math.Sqrt(p.variance*max(1-explained, leastPivot)))
	}
	// The nearest point alone explains less than all do, and costs far less.
	if most := given(nearest * nearest / (1 + pointJitter)); most < floor {
		return most
	}
	return given(p.points.forward(row))
}

// logImprovement is the logarithm of the mean of max(0, X), for a normal X.
func logImprovement(mean, deviation float64) float64 {
	z := mean / deviation
	logDensity := -z*z/2 - math.Log(2*math.Pi)/2
	if z < -20 { // the sum below would cancel, and then underflow
		return math.Log(deviation/(z*z)) + logDensity
	}
	return math.Log(deviation * (z*math.Erfc(-z/math.Sqrt2)/2 + math.Exp(logDensity)))
}
