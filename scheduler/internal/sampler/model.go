package sampler

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"ebbtide/scheduler/internal/gp"
	"ebbtide/scheduler/space"
	"gonum.org/v1/gonum/floats"
)

const (
	mostScales  = 64 // further parameters are drawn at random
	mostRunning = 48 // the latest, which a proposal keeps away from
	mostLeaders = 6
	// leastGain keeps the search from training near-copies of its best for gains that noise would hide.
	leastGain = 0.2
)

// A temper is how freely a model guesses.
type temper struct {
	warmup   int        // configurations at random, beside one for each parameter
	boldness [3]float64 // multiplies the deviation, for each configuration in turn
	tries    int        // candidates in each stage of a climb, at the least
}

// With rungs a wrong guess costs only the first, and a thorough climb did no better.
var (
	withRungs = temper{warmup: 8, boldness: [...]float64{1, 2.5, 6}, tries: 20}
	oneRung   = temper{warmup: 2, boldness: [...]float64{1, 1, 2}, tries: 50}
)

// A model proposes the configuration with the most expected improvement under a
// Gaussian process over configurations and epochs. What it proposes follows from the
// events that it was told, so a study that is resumed goes on as it would have.
type model struct {
	maxEpochs int
	warmup    int
	temper    temper

	scales   []scale
	axes     map[int]int // by parameter
	points   map[int]point
	running  []int // configurations with no result yet
	evidence evidence
	observed int

	process  gp.Process
	settings gp.Settings
	// The settings are fitted to the evidence as it was at fixed counts of results,
	// but only once a proposal needs them.
	unfitted *gp.Data
	refitAt  int
}

func newModel(options Options) *model {
	m := &model{
		maxEpochs: options.MaxEpochs, warmup: options.Warmup, temper: withRungs,
		axes: map[int]int{}, points: map[int]point{}, evidence: evidence{novelty: map[int]float64{}},
	}
	if options.OneRung {
		m.temper = oneRung
	}
	return m
}

func (m *model) begin(config int) {
	m.running = append(m.running[max(0, len(m.running)+1-mostRunning):], config)
}

func (m *model) extend(config int, param space.Param, pick Pick) {
	axis, known := m.axes[pick.Param]
	if !known {
		if len(m.scales) == mostScales || param.Size() == 1 {
			return
		}
		axis = len(m.scales)
		m.axes[pick.Param], m.scales = axis, append(m.scales, newScale(pick.Param, param))
	}
	m.points[config] = m.points[config].with(axis, m.scales[axis].coordinate(pick))
}

func (m *model) end(config int) {
	m.running = slices.DeleteFunc(m.running, func(other int) bool { return other == config })
}

func (m *model) observe(r result) {
	m.evidence.add(r, m.points)
	if m.observed++; m.observed >= m.refitAt && len(m.scales) > 0 {
		data, _ := m.data()
		m.unfitted, m.refitAt = &data, m.observed+1+m.observed/3
	}
}

// data returns the evidence, and the configuration at each of its points.
func (m *model) data() (gp.Data, []int) {
	data, configs := m.evidence.data(m.maxEpochs)
	for _, config := range configs {
		data.Points = append(data.Points, m.filled(nil, m.points[config]))
	}
	return data, configs
}

func (m *model) learn(data gp.Data) {
	if m.unfitted != nil {
		m.settings, m.unfitted = m.process.Fit(*m.unfitted), nil
	}
	m.process.Learn(data, m.settings)
}

func (m *model) filled(dst []float64, p point) []float64 {
	dst = slices.Grow(dst[:0], len(m.scales))
	for axis := range m.scales {
		dst = append(dst, m.scales[axis].filled(p.at(axis)))
	}
	return dst
}

// ready reports whether there is enough to learn from.
func (m *model) ready(config int) bool {
	warmup := cmp.Or(m.warmup, m.temper.warmup+min(len(m.scales), 12))
	return len(m.scales) > 0 && config >= warmup && len(m.evidence.novelty) >= max(2, min(warmup/2, 8))
}

// propose returns the best plan that isNew accepts, or nil.
func (m *model) propose(config int, plans map[int][]Pick, random *rand.Rand, isNew func([]Pick) bool) []Pick {
	data, configs := m.data()
	for _, running := range m.running {
		if p := m.expected(running, plans[running]); p != nil {
			data.Points = append(data.Points, m.filled(nil, p))
		}
	}
	m.learn(data)
	means := m.process.Condition()
	c := climb{model: m, random: random, isNew: isNew, target: slices.Min(means) - leastGain, boldness: m.temper.boldness[config%len(m.temper.boldness)]}
	order := make([]int, len(configs))
	floats.ArgsortStable(means[:len(configs)], order)
	points := make([]point, len(configs))
	for i, at := range order {
		points[i] = m.points[configs[at]]
	}
	c.learnRules(slices.Clone(points))
	return c.run(points[:min(len(points), mostLeaders)])
}

// expected is a running configuration: what it has declared, and its plan for the rest.
func (m *model) expected(config int, plan []Pick) point {
	p := slices.Clone(m.points[config])
	for _, pick := range plan {
		if axis, known := m.axes[pick.Param]; known && p.at(axis) == absent {
			p = p.with(axis, m.scales[axis].coordinate(pick))
		}
	}
	return p
}
