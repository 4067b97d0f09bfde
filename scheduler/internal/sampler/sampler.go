// Package sampler chooses configurations from a space that is still being
// declared. Except under [Independent], it chooses none twice.
//
// The configurations so far form a tree: a node is the parameter that trials
// declare next, given the values on the way to it. A new configuration follows
// the tree until it leaves it, and draws the rest as its trial declares them.
//
// A random draw depends only on the seed, the configuration's number and the
// parameter's name. Where the choice would depend on what a running trial has
// yet to declare, the sampler waits. So a seed gives the same configurations
// however many trials run at once.
package sampler

import (
	"crypto/sha256"
	"fmt"
	"math/rand/v2"

	"ebbtide/scheduler/space"
)

// Strategy is the order in which a space is explored.
type Strategy int

const (
	// Random draws among the configurations that are left.
	Random Strategy = iota
	// Grid goes in order, and takes ten points from a range that has no step.
	Grid
	// Independent draws each configuration with no regard to the others, so it
	// repeats them and never runs out. It takes the values of grid parameters in
	// turn, those of the first that is declared changing fastest.
	Independent
)

// A Pick is a configuration's value for one parameter of the space.
type Pick struct {
	Param int         `json:"param"`
	Index int64       `json:"index"` // among the parameter's values; -1 in a continuous range
	Value space.Value `json:"value"`
}

// Status says what Propose found.
type Status int

const (
	// Found comes with the start of a configuration that is sure to be new.
	Found Status = iota
	// Undecided comes with one that equals a running configuration so far.
	Undecided
	// Exhausted means that every configuration has been tried.
	Exhausted
)

// A Sampler is not safe for concurrent use.
type Sampler struct {
	tree
	strategy Strategy
	seed     int64
	space    *space.Space
	axes     map[int]space.Param
	turns    map[int]int64 // what its grid parameters so far have left of a configuration's number
}

// New returns a sampler over a space, which may grow later.
func New(strategy Strategy, seed int64, s *space.Space) *Sampler {
	return &Sampler{tree: newTree(), strategy: strategy, seed: seed, space: s, axes: map[int]space.Param{}, turns: map[int]int64{}}
}

// Propose returns the values that a new configuration must have to differ from
// all others. It changes nothing: Begin does.
func (s *Sampler) Propose(config int) ([]Pick, Status) {
	if s.strategy == Independent {
		return nil, Found
	}
	if s.root.full() {
		return nil, Exhausted
	}
	if s.strategy == Grid {
		return s.firstFree(s.root)
	}
	var picks []Pick
	at := s.root
	for at != nil && at.size > 0 {
		pick := s.draw(config, at.param, at)
		picks, at = append(picks, pick), at.children[pick.Index]
	}
	return picks, statusAt(at)
}

// Draw returns a configuration's value for a parameter that it has just
// declared. It changes nothing: Extend does.
func (s *Sampler) Draw(config, param int) Pick {
	if s.strategy == Independent {
		if axis := s.axis(param); axis.Kind == space.KindGrid {
			return s.pick(param, s.turn(config)%axis.Size())
		}
		return s.draw(config, param, &node{})
	}
	at := s.cursors[config].node
	if at == nil || at.size == 0 || at.param != param || at.full() {
		at = &node{}
	}
	if s.strategy == Random {
		return s.draw(config, param, at)
	}
	if picks, _ := s.firstFree(at); len(picks) > 0 {
		return picks[0]
	}
	return s.pick(param, 0)
}

// Locate returns the pick for a value that was chosen elsewhere.
func (s *Sampler) Locate(param int, value space.Value) Pick {
	pick, axis := Pick{param, -1, value}, s.axis(param)
	if axis.Size() > 0 {
		pick.Index = axis.Nearest(value)
	}
	if axis.Step != 0 {
		pick.Value = axis.At(pick.Index) // without another library's rounding
	}
	return pick
}

// Extend notes that a configuration took a pick.
func (s *Sampler) Extend(config int, pick Pick) {
	switch axis := s.axis(pick.Param); {
	case s.strategy != Independent:
		s.extend(config, pick, axis.Size())
	case axis.Kind == space.KindGrid:
		s.turns[config] = s.turn(config) / axis.Size()
	}
}

func (s *Sampler) turn(config int) int64 {
	if turn, has := s.turns[config]; has {
		return turn
	}
	return int64(config)
}

// Stream returns random numbers that depend on the seed and the label alone.
func (s *Sampler) Stream(config int, label string) *rand.Rand {
	return rand.New(rand.NewChaCha8(sha256.Sum256(fmt.Appendf(nil, "%d/%d/%s", s.seed, config, label))))
}

func statusAt(end *node) Status {
	if end != nil && !end.split && end.holders > 0 {
		return Undecided
	}
	return Found
}

// draw picks at random among the branches of a node that have something left.
func (s *Sampler) draw(config, param int, at *node) Pick {
	const mostDraws = 16
	axis := s.axis(param)
	size, stream := axis.Size(), s.Stream(config, "param/"+axis.Name)
	if size == 0 {
		value, index := axis.Quantile(stream.Float64())
		return Pick{param, index, value}
	}
	// An untried branch never has to wait for a running trial. Taking those first
	// is fair only among equally likely values.
	untriedOnly := axis.Uniform() && int64(len(at.children)) < size
	var index int64
	for attempt := 0; ; attempt++ {
		if index = (index + 1) % size; attempt < mostDraws {
			_, index = axis.Quantile(stream.Float64())
		}
		if child := at.children[index]; child == nil || !untriedOnly && !child.full() {
			return s.pick(param, index)
		}
	}
}

// firstFree walks the grid below a node in order, past running configurations.
func (s *Sampler) firstFree(at *node) (picks []Pick, status Status) {
	if at == nil || at.size == 0 {
		return nil, statusAt(at)
	}
	for index := range at.size {
		child := at.children[index]
		if child != nil && child.full() {
			continue
		}
		rest, found := s.firstFree(child)
		if found == Found || picks == nil {
			picks = append([]Pick{s.pick(at.param, index)}, rest...)
		}
		if found == Found {
			return picks, Found
		}
	}
	return picks, Undecided
}

func (s *Sampler) pick(param int, index int64) Pick {
	return Pick{param, index, s.axis(param).At(index)}
}

// axis is a parameter as this strategy sees it.
func (s *Sampler) axis(param int) space.Param {
	axis, known := s.axes[param]
	if !known {
		if axis = s.space.Param(param); s.strategy == Grid && !axis.Uniform() {
			axis = gridPoints(axis)
		}
		s.axes[param] = axis
	}
	return axis
}

// gridPoints takes the middle of each tenth of a range, as KerasTuner does.
func gridPoints(p space.Param) space.Param {
	const points = 10
	grid := space.Param{Name: p.Name, Kind: space.KindChoice}
	for i := range points {
		value, _ := p.Quantile((float64(i) + 0.5) / points)
		if i == 0 || value != grid.Values[len(grid.Values)-1] {
			grid.Values = append(grid.Values, value)
		}
	}
	return grid
}
