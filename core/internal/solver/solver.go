// Package solver minimizes a loss plus an elastic-net penalty within bounds.
//
// It alternates between the data and a cheap model of it. Each round takes the
// exact gradient, and minimizes a quadratic with that slope over a working set
// of columns. Only the quadratic's curvature is approximate, so float32, a
// sample of the rows or a stale Hessian can slow the rounds down, but cannot
// move where they end.
package solver

import (
	"math"

	"ebbtide/core/internal/arena"
	"ebbtide/core/internal/kernel"
	"ebbtide/core/internal/loss"
	"ebbtide/core/internal/parallel"
	"ebbtide/internal/invalid"
)

const epsilon = 0x1p-52

var errOverflow = invalid.Errorf("the fit overflowed float64; rescale X or y")

// Config is what stays the same along a path.
type Config struct {
	Tol float64
	// Relative measures the gap against the objective, and not by scikit-learn's rules.
	Relative bool
	// MaxIter bounds one solution's sweeps for least squares, and its rounds otherwise.
	MaxIter     int
	Standardize bool
	// Each of these is empty, one value for all columns, or a value per column.
	Factor, Lower, Upper []float64
	// Solves is about how many times Solve will be called.
	Solves int
	// Path says that those calls have different penalties.
	Path bool
}

// A Report describes a solution.
type Report struct {
	Loss float64
	// Gap is NaN if the problem has no simple dual.
	Gap, KKT   float64
	Iterations int
	Converged  bool
}

// A Solver keeps a point, and what it has learnt of the data, from one penalty to the next.
type Solver struct {
	Config
	*loss.Shape
	data    loss.Sums
	pool    parallel.Pool
	scratch *arena.Arena

	penalties       penalties
	point, gradient []float64 // the gradient is the loss's, negated
	totals          loss.Totals
	reference       float64 // the size of a row's score where no column is used
	certificate     certificate
	iterations      int

	set       workingSet
	models    models
	inner     subproblem
	expansion expansion
	trend     trend
	direct    direct
	foresight foresight
}

// New returns a solver whose memory is all scratch's. Begin comes next.
func New(pool parallel.Pool, scratch *arena.Arena, data loss.Sums, c Config) *Solver {
	shape := data.Shape()
	s := &Solver{
		Config: c, Shape: shape, data: data, pool: pool, scratch: scratch,
		penalties: newPenalties(scratch, shape, c), set: newWorkingSet(scratch, shape),
		point: arena.Make[float64](scratch, shape.Size()), gradient: arena.Make[float64](scratch, shape.Size()),
	}
	s.models, s.inner = newModels(s), subproblem{solver: s, owner: scratch.Child(), trust: 1}
	if s.models.whole {
		s.set.admitAll()
	}
	return s
}

// Point returns the current point, which the solver goes on changing.
func (s *Solver) Point() []float64 { return s.point }

// Begin takes up the data's y. It starts from the coefficients and intercepts
// given, either of which may be nil, if they fit better than none.
func (s *Solver) Begin(coef, intercepts []float64) error {
	s.trend.forget()
	s.foresight.left = 0
	if err := s.startCold(coef == nil); err != nil || coef == nil {
		return err
	}
	cold := s.totals.Loss
	s.place(coef, intercepts)
	if err := s.Reread(); err != nil || s.totals.Loss <= cold {
		return err
	}
	return s.startCold(true)
}

func (s *Solver) startCold(withGradient bool) (err error) {
	if err := s.data.Null(s.point); err != nil {
		return err
	}
	s.place(nil, nil)
	if withGradient {
		err = s.Reread()
	} else {
		s.totals, err = s.data.Evaluate(s.point, nil)
	}
	switch s.reference = math.Sqrt(s.totals.ScoreSquares); {
	case err != nil || !loss.NotFinite(s.totals.Loss+s.reference):
		return err
	case s.Quadratic:
		return invalid.Errorf("y has values too large to square; rescale it before fitting")
	default:
		return invalid.Errorf("with no column in use, some row's mean is too large, or one that the family cannot have; " +
			"check y, and that the offset is on the link's scale. The identity and inverse links need an intercept")
	}
}

// place moves to coefficients in the caller's units. Unless intercepts are
// given, it keeps the mean of the predictors.
func (s *Solver) place(coef, intercepts []float64) {
	for class := range s.Classes {
		point := s.point[class*s.Width():][:s.Width()]
		var centred float64
		for j, scale := range s.Scale[:s.Cols] {
			var value float64
			if coef != nil && scale != 0 {
				value = coef[class*s.Cols+j]
				centred += value * s.Centre[j]
				value /= scale
			}
			if value = s.penalties.clamp(j, value); value != point[j] {
				point[s.Cols] -= (value - point[j]) * s.Lean[j]
				point[j] = value
			}
		}
		if intercepts != nil && s.HasIntercept() && !s.Quadratic {
			point[s.Cols] = intercepts[class] + centred
		}
	}
}

// Reread evaluates the point on the data itself. It must follow a change of family.
func (s *Solver) Reread() (err error) {
	s.totals, err = s.data.Evaluate(s.point, s.gradient)
	s.expansion.inUse, s.expansion.anchored = false, false
	return err
}

// Solve moves to the minimum under a penalty.
func (s *Solver) Solve(alpha, l1Ratio float64) (report Report, err error) {
	s.penalties.set(alpha*l1Ratio, alpha*(1-l1Ratio), pinNone)
	s.iterations = 0
	switch {
	case s.solvesDirectly():
		err = s.solveDirectly()
	case s.foresight.take(s, alpha):
		err = s.foresight.resume(s)
	default:
		s.trend.aim(s, alpha)
		err = s.descend(progress{})
	}
	if err == nil && s.mayDepend() {
		err = s.leastNorm()
	}
	s.centreClasses()
	c := &s.certificate
	return Report{max(0, s.totals.Loss), c.gap, c.scaled(), s.iterations, c.met()}, err
}

// SolveWithin is Solve under other limits, for this once.
func (s *Solver) SolveWithin(tol float64, maxIter int, alpha, l1Ratio float64) (Report, error) {
	defer s.limit(tol, maxIter, s.Relative)()
	return s.Solve(alpha, l1Ratio)
}

func (s *Solver) limit(tol float64, maxIter int, relative bool) (restore func()) {
	config := s.Config
	s.Tol, s.MaxIter, s.Relative = tol, maxIter, relative
	return func() { s.Config = config }
}

// solvePinned fits the columns that are not pinned, closely and with no penalty.
func (s *Solver) solvePinned(pin pinning) error {
	defer s.limit(min(s.Tol, 1e-9), max(s.MaxIter, 1000), true)()
	s.iterations = 0
	s.penalties.set(0, 0, pin)
	return s.descend(progress{})
}

// NullLoss returns the least loss with no column in use. It must follow Begin with no start.
func (s *Solver) NullLoss() (float64, error) {
	err := s.solvePinned(pinAll)
	return s.totals.Loss, err
}

// centred is the gradient of column j of a class once the intercept has moved with it.
func (s *Solver) centred(gradient []float64, j int) float64 {
	return gradient[j] - s.Lean[j]*gradient[s.Cols]
}

// centreClasses picks, where adding a constant to every class changes nothing, the values that sum to zero.
func (s *Solver) centreClasses() {
	for j := 0; s.Classes > 1 && j < s.Width(); j++ {
		if s.penalties.at(j) == unpenalized {
			centre(s.point[j:], s.Width())
		}
	}
}

// centre subtracts their mean from the values that are stride apart.
func centre(values []float64, stride int) {
	var sum, count float64
	for i := 0; i < len(values); i += stride {
		sum, count = sum+values[i], count+1
	}
	for i := 0; i < len(values); i += stride {
		values[i] -= sum / count
	}
}

// Export writes the point in the caller's units.
func (s *Solver) Export(coef, intercepts []float64) error {
	for class := range s.Classes {
		point, dst := s.point[class*s.Width():], coef[class*s.Cols:][:s.Cols]
		for j := range dst {
			dst[j] = s.penalties.unscale(j, point[j])
		}
		if intercepts[class] = point[s.Cols] - kernel.Dot(s.Centre, dst); loss.NotFinite(intercepts[class]) {
			return errOverflow
		}
	}
	if s.Classes > 1 {
		centre(intercepts, 1)
	}
	return nil
}

// LastStep writes the move that the last round made.
func (s *Solver) LastStep(dst []float64) {
	clear(dst)
	for k, place := range s.inner.places {
		dst[place] = s.inner.at[k] - s.inner.origin[k]
	}
}
