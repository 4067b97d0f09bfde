package solver

import "math"

const (
	mostRoundSweeps = 200
	// A round that fails to shrink the violation this much was misled by its model.
	poorProgress = 0.35
)

// progress is what the rounds of one solution have achieved.
type progress struct {
	rounds, idle int
	best         float64 // violation
	ratio        float64 // by which the last round shrank it
	// fellShort says that the last round aimed at the tolerance.
	fellShort bool
	onData    bool
	// careful says that a rough round achieved little, although its quadratic was a good model.
	careful bool
}

// descend runs rounds until the certificate is met, or no more can be done.
func (s *Solver) descend(p progress) error {
	const mostIdle = 4
	p.best, p.ratio = math.Inf(1), 1
	if err := s.certify(); err != nil {
		return err
	}
	for {
		var err error
		switch c := &s.certificate; {
		case (!c.met() || s.owesARound(&p)) && p.idle < mostIdle && s.iterations < s.MaxIter:
			err = s.round(&p)
		case s.expansion.inUse && !s.expansion.trusted(s):
			p.onData, p.idle, p.best = true, 0, math.Inf(1)
			if err = s.Reread(); err == nil {
				err = s.certify()
			}
		default:
			if p.idle == mostIdle {
				c.allowForStall()
			}
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// owesARound keeps a loose tolerance from repeating the last solution along a path.
func (s *Solver) owesARound(p *progress) bool {
	return p.rounds == 0 && s.trend.warm() && s.certificate.violation > s.certificate.rounding
}

func (s *Solver) round(p *progress) error {
	before := s.certificate
	known := len(s.set.Columns[0])
	complete := s.set.grow(s, s.trend.near(), s.trend.warm())
	if s.Sparse && s.models.resident != nil {
		s.set.groupByLength(known, s.models.resident)
	}
	model, budget, err := s.models.prepare()
	if err != nil {
		return err
	}
	if s.Quadratic {
		budget = min(budget, s.MaxIter-s.iterations)
	}
	s.inner.load(model)
	s.trend.follow(&s.inner)
	goal := s.goal(p, model, complete)
	effort, err := s.inner.minimize(goal, budget)
	if err != nil {
		return err
	}
	if s.iterations++; s.Quadratic {
		s.iterations += effort.sweeps - 1
	}
	step, err := s.advance(p.onData)
	if err != nil {
		return err
	}
	if err := s.certify(); err != nil {
		return err
	}

	after := s.certificate.violation
	p.rounds, p.ratio, p.fellShort = p.rounds+1, after/before.violation, complete && effort.settled
	if after < 0.9*p.best || step.gain > epsilon*(math.Abs(s.totals.Loss)+before.penalty) {
		p.idle = 0
	} else {
		p.idle++
	}
	p.best, p.careful = min(p.best, after), p.careful || complete && step.drift < mostDrift && p.ratio > 0.5
	s.models.learn(model, effort, step, p.fellShort && s.violationInSet() > max(poorProgress*before.violation, 3*effort.reached))
	return nil
}

// violationInSet leaves out the columns that the round could not move.
func (s *Solver) violationInSet() (worst float64) {
	for k, place := range s.inner.places {
		worst = max(worst, s.inner.penalty[k].violation(s.point[place], s.gradient[place]))
	}
	return worst
}

// goal says how closely to solve a round's quadratic. A rough solution will do
// while the set lacks columns that want in, or the loss is far from that quadratic.
func (s *Solver) goal(p *progress, model curvature, complete bool) accuracy {
	c, a := &s.certificate, s.allowance()
	goal := accuracy{allowance: a, shrink: model.resolution()}
	goal.violation, goal.gap = a.violation/2, a.gap/2
	if a.raw < math.Inf(1) {
		goal.violation = min(goal.violation, c.violation/c.raw*a.raw/2)
	}
	if p.fellShort {
		goal.violation = min(goal.violation, c.violation/c.miss/2)
	} else if s.trend.warm() {
		goal.violation = min(goal.violation, c.violation/32) // a path's neighbours differ by more than their errors
	}
	switch {
	case !s.Quadratic && !s.models.onGram && !p.careful:
		goal.shrink = min(0.2, max(0.01, math.Pow(p.ratio, 1.5)))
	case !s.Quadratic:
		goal.shrink = 1e-3
	}
	if !complete {
		goal.shrink = max(goal.shrink, 0.01)
	}
	return goal
}
