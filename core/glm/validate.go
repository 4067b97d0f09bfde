package glm

import (
	"math"
	"slices"

	"ebbtide/core/internal/design"
	"ebbtide/internal/invalid"
)

// validate checks all but the values of X, which the first pass over it does.
func validate(p Problem, opt Options, targets int) error {
	if err := opt.validate(); err != nil {
		return err
	}
	if p.X == nil {
		return invalid.Errorf("X is missing")
	}
	if err := p.X.Validate(); err != nil {
		return err
	}
	rows, cols := p.X.Dims()
	switch {
	case targets < 1:
		return invalid.Errorf("there is no target to fit")
	case targets == 1 && len(p.Y) != rows:
		return invalid.Errorf("X has %d rows but y has %d values", rows, len(p.Y))
	case len(p.Y)%targets != 0 || len(p.Y)/targets != rows:
		return invalid.Errorf("X has %d rows but y has %d values for %d targets", rows, len(p.Y), targets)
	case p.Weights != nil && len(p.Weights) != rows:
		return invalid.Errorf("X has %d rows but sample_weight has %d values", rows, len(p.Weights))
	case opt.Start != nil && len(opt.Start) != targets*cols:
		return invalid.Errorf("the warm start has %d coefficients but this fit has %d", len(opt.Start), targets*cols)
	}
	if i := slices.IndexFunc(p.Y, notFinite); i >= 0 && targets > 1 {
		return invalid.Errorf("y[%d, %d] is %s; drop or impute it before fitting", i%rows, i/rows, design.Spell(p.Y[i]))
	} else if i >= 0 {
		return invalid.Errorf("y[%d] is %s; drop or impute it before fitting", i, design.Spell(p.Y[i]))
	}
	if i := slices.IndexFunc(opt.Start, notFinite); i >= 0 {
		return invalid.Errorf("coefficient %d of the warm start is %s", i, design.Spell(opt.Start[i]))
	}
	return validateWeights(p.Weights)
}

func (o Options) validate() error {
	switch {
	case notFinite(o.Alpha) || o.Alpha < 0:
		return invalid.Errorf("alpha is %v; it must be finite and not negative", o.Alpha)
	case !(o.L1Ratio >= 0 && o.L1Ratio <= 1):
		return invalid.Errorf("l1_ratio is %v; it must be between 0 and 1", o.L1Ratio)
	case !(o.Tol >= 0):
		return invalid.Errorf("tol is %v; it must be zero or more", o.Tol)
	case o.MaxIter < 1:
		return invalid.Errorf("max_iter is %d; it must be at least 1", o.MaxIter)
	case o.Threads < 0:
		return invalid.Errorf("threads is %d; use 0 for every core", o.Threads)
	}
	return nil
}

func validateWeights(weights []float64) error {
	for i, weight := range weights {
		if notFinite(weight) || weight < 0 {
			return invalid.Errorf("sample_weight[%d] is %v; weights must be finite and not negative", i, weight)
		}
	}
	if weights != nil && slices.Max(weights) == 0 {
		return invalid.Errorf("every sample_weight is zero; at least one weight must be above zero")
	}
	return nil
}

func notFinite(value float64) bool { return !(math.Abs(value) <= math.MaxFloat64) }
