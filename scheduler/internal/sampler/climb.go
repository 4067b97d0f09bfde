package sampler

import (
	"math"
	"math/rand/v2"
	"slices"
)

// A climb is one search for the point with the most expected improvement.
type climb struct {
	*model
	random   *rand.Rand
	isNew    func([]Pick) bool
	rules    []*rule
	target   float64 // the mean to improve on
	boldness float64

	best point
	plan []Pick
	gain float64

	candidate point
	buffer    []float64
}

func (c *climb) learnRules(points []point) {
	for axis := range c.scales {
		c.rules = append(c.rules, learnRule(points, axis, c.scales, 0))
	}
}

// run tries points at random, then near the leaders, then near the best so far.
func (c *climb) run(leaders []point) []Pick {
	tries := max(c.temper.tries, 3*len(c.scales))
	c.candidate, c.gain = make(point, len(c.scales)), math.Inf(-1)
	for range tries {
		c.try(nil)
	}
	for i := range tries {
		c.try(leaders[i%len(leaders)])
	}
	for range 2 * tries {
		c.try(c.best)
	}
	return c.plan
}

// try changes a few of a point's values, and draws those that it lacks.
func (c *climb) try(from point) {
	reach := 0.4 * math.Pow(0.02, c.random.Float64())
	share, surely := c.random.Float64()*c.random.Float64(), c.random.IntN(len(c.scales))
	for axis := range c.scales {
		s, coordinate := &c.scales[axis], from.at(axis)
		switch {
		case !c.rules[axis].holds(c.candidate):
			coordinate = absent
		case coordinate == absent:
			coordinate = s.at(c.random.Float64())
		case axis == surely || c.random.Float64() < share:
			coordinate = s.near(coordinate, reach, c.random)
		case s.size == 0: // the tree takes it that no two configurations share such a value
			coordinate = s.near(coordinate, 1e-4, c.random)
		}
		c.candidate[axis] = coordinate
	}
	c.buffer = c.filled(c.buffer, c.candidate)
	toll := c.edgeToll()
	if gain := c.process.Improvement(c.buffer, c.target, c.boldness, c.gain+toll) - toll; gain > c.gain {
		if plan := c.picks(); c.isNew(plan) {
			c.best, c.plan, c.gain = slices.Clone(c.candidate), plan, gain
		}
	}
}

// edgeToll offsets the pull of the corners, where a process is least sure only because they are far from everything.
func (c *climb) edgeToll() (toll float64) {
	for axis, coordinate := range c.buffer {
		if s := &c.scales[axis]; !s.categorical && s.size != 2 {
			square := (2*coordinate - 1) * (2*coordinate - 1)
			toll += square * square / 2
		}
	}
	return toll
}

func (c *climb) picks() (plan []Pick) {
	for axis, coordinate := range c.candidate {
		if coordinate != absent {
			plan = append(plan, c.scales[axis].pick(coordinate))
		}
	}
	return plan
}
