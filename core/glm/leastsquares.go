package glm

import (
	"math"

	"ebbtide/core/arena"
	"ebbtide/core/internal/design"
	"ebbtide/core/internal/kernel"
	"ebbtide/core/internal/parallel"
	"ebbtide/internal/invalid"
)

const epsilon = 0x1p-52

var errOverflow = invalid.Errorf("the fit overflowed float64; rescale X, y or the warm start")

// leastSquares is a point of the problem, and what is known of it in float64.
type leastSquares struct {
	pool    parallel.Pool
	x       *design.Design
	penalty penalty
	opt     Options

	y               []float64 // centred
	yMean, variance float64

	coef, residual []float64
	gradient       []float64 // of the loss, negated
	iterations     int
	certificate
}

// A certificate says how near a point is to the minimum.
type certificate struct {
	gap float64
	// step is the most that one coefficient would move on its own, and size the
	// largest coefficient.
	step, size float64
	// stationary means that every such move is lost in rounding.
	stationary bool
}

func newLeastSquares(pool parallel.Pool, scratch *arena.Arena, x *design.Design, opt Options) *leastSquares {
	return &leastSquares{
		pool: pool, x: x, opt: opt,
		penalty: penalty{opt.Alpha * opt.L1Ratio, opt.Alpha * (1 - opt.L1Ratio), opt.Positive},
		y:       arena.Make[float64](scratch, x.Rows), residual: arena.Make[float64](scratch, x.Rows),
		coef: arena.Make[float64](scratch, x.Cols), gradient: arena.Make[float64](scratch, x.Cols),
	}
}

// begin takes up a target, at its warm start or at zero.
func (f *leastSquares) begin(y []float64, target int) error {
	f.yMean, f.iterations = 0, 0
	if f.opt.FitIntercept {
		// The second round removes the first one's rounding, so a constant y centres to zeros.
		for range 2 {
			f.yMean += kernel.ColDot(y, f.x.Weights, f.yMean)
		}
	}
	for i, value := range y {
		f.y[i] = value - f.yMean
	}
	if _, f.variance = kernel.ColMoments(f.y, f.x.Weights, 0); notFinite(f.variance) {
		return invalid.Errorf("y has values too large to square; rescale it before fitting")
	}
	clear(f.coef)
	if f.opt.Start != nil && f.variance > 0 {
		for j, value := range f.opt.Start[target*f.x.Cols:][:f.x.Cols] {
			if f.x.Scale[j] != 0 && f.penalty.pull(value) > 0 {
				f.coef[j] = value
			}
		}
	}
	return nil
}

// evaluate reads the original data at coef, and renews the certificate.
func (f *leastSquares) evaluate() error {
	if err := f.x.Gradient(f.coef, f.y, f.residual, f.gradient); err != nil {
		return err
	}
	_, squares := kernel.ColMoments(f.residual, f.x.Weights, 0)
	if notFinite(squares) {
		return errOverflow
	}
	f.certificate = certificate{}
	var largestMove, gain float64
	magnitude := math.Sqrt(f.variance) // of the terms that cancel in a residual
	for j, scale := range f.x.Scale {
		if scale == 0 {
			continue
		}
		at := f.coef[j] / scale
		move := math.Abs(f.penalty.standardized(scale).proximal(at+f.gradient[j]*scale) - at)
		largestMove, gain, magnitude = max(largestMove, move), gain+move*move/2, magnitude+math.Abs(at)
		f.step, f.size = max(f.step, move*scale), max(f.size, math.Abs(f.coef[j]))
	}
	f.stationary = largestMove <= 2*epsilon*magnitude
	if f.gap = gain; f.opt.Alpha > 0 {
		f.gap = f.dualityGap(squares)
	}
	return nil
}

// dualityGap is the better of two bounds: with the residual scaled into the
// Lasso's feasible set, and, given a ridge term, with the residual as it is.
func (f *leastSquares) dualityGap(squares float64) float64 {
	p := f.penalty
	var hardestPull, norm1, norm2, alignment, conjugates float64
	for j, b := range f.coef {
		g := f.gradient[j]
		hardestPull = max(hardestPull, p.pull(g-p.l2*b))
		norm1, norm2, alignment = norm1+math.Abs(b), norm2+b*b, alignment+b*(g-p.l2*b)
		if p.l2 > 0 {
			excess := max(0, p.pull(g)-p.l1)
			conjugates += p.value(b) + excess*excess/(2*p.l2) - b*g
		}
	}
	shrink := 1.0
	if hardestPull > p.l1 {
		shrink = p.l1 / hardestPull
	}
	gap := (1-shrink)*(1-shrink)/2*(squares+p.l2*norm2) + p.l1*norm1 - shrink*alignment
	if p.l2 > 0 && conjugates < gap {
		gap = conjugates
	}
	return max(0, gap)
}

func (f *leastSquares) allowedGap() float64 { return f.opt.Tol * f.variance }

func (f *leastSquares) converged() bool {
	return f.stationary || f.gap <= f.allowedGap() && f.step <= f.opt.Tol*f.size
}

func (f *leastSquares) export(model *Model) error {
	intercept := f.yMean - kernel.Dot(f.x.Mean, f.coef)
	if notFinite(intercept) {
		return errOverflow
	}
	coef := model.Coef
	if len(coef) != len(f.coef) {
		coef = make([]float64, len(f.coef))
	}
	copy(coef, f.coef)
	*model = Model{Coef: coef, Intercept: intercept, Gap: f.gap, Iterations: f.iterations, Converged: f.converged()}
	return nil
}
