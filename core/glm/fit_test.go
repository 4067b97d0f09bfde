package glm_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"ebbtide/core/arena"
	"ebbtide/core/glm"
	"ebbtide/core/matrix"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func ExampleFit() {
	options := glm.DefaultOptions()
	options.Alpha = 0.5
	model, err := glm.Fit(context.Background(), glm.Problem{
		X: matrix.Dense[float64]{Rows: 4, Cols: 1, Values: []float64{1, 2, 3, 4}},
		Y: []float64{2, 4, 6, 8},
	}, options)
	fmt.Printf("%.2f %.2f %v %d\n", model.Coef, model.Intercept, err, arena.Live())
	// Output: [1.60] 1.00 <nil> 0
}

// data holds values that float32 represents exactly, so every layout is one problem.
type data struct {
	x    [][]float64
	y, w []float64
}

func randomData(random *rand.Rand, rows, cols int, correlation float64, weighted bool) data {
	d := data{x: make([][]float64, rows), y: make([]float64, rows)}
	scales, coef := make([]float64, cols), make([]float64, cols)
	for j := range scales {
		if scales[j] = math.Exp(random.NormFloat64()); j%7 == 0 {
			coef[j] = random.NormFloat64()
		}
	}
	for i := range d.x {
		d.y[i] = 3 + random.NormFloat64()
		z := random.NormFloat64()
		for j := range cols {
			z = correlation*z + math.Sqrt(1-correlation*correlation)*random.NormFloat64()
			d.x[i] = append(d.x[i], float64(float32((z+2)*scales[j])))
			d.y[i] += d.x[i][j] * coef[j]
		}
		if weighted {
			d.w = append(d.w, float64((i+1)%4))
		}
	}
	return d
}

func dense[T float32 | float64](x [][]float64, order matrix.Order, gap int) matrix.Matrix {
	m := matrix.Dense[T]{Rows: len(x), Cols: len(x[0]), Order: order, Stride: len(x[0]) + gap}
	if order == matrix.ColMajor {
		m.Stride = m.Rows + gap
	}
	m.Values = slices.Repeat([]T{T(math.NaN())}, (m.Rows+gap)*(m.Cols+gap))
	for i, row := range x {
		for j, value := range row {
			if order == matrix.RowMajor {
				m.Line(i)[j] = T(value)
			} else {
				m.Line(j)[i] = T(value)
			}
		}
	}
	return m
}

// violation is the worst breach of the optimality conditions, by plain loops.
func (d data) violation(m glm.Model, o glm.Options) (worst float64) {
	gradient := make([]float64, len(m.Coef))
	var total, mean float64
	for i, row := range d.x {
		residual, weight := d.y[i]-m.Intercept, 1.0
		if d.w != nil {
			weight = d.w[i]
		}
		for j, value := range row {
			residual -= value * m.Coef[j]
		}
		for j, value := range row {
			gradient[j] += weight * value * residual
		}
		total, mean = total+weight, mean+weight*residual
	}
	if worst = math.Abs(m.Intercept); o.FitIntercept {
		worst = math.Abs(mean / total)
	}
	l1 := o.Alpha * o.L1Ratio
	for j, b := range m.Coef {
		switch g := gradient[j]/total - o.Alpha*(1-o.L1Ratio)*b; {
		case b < 0 && o.Positive:
			return math.Inf(1)
		case b != 0:
			worst = max(worst, math.Abs(g-math.Copysign(l1, b)))
		case o.Positive:
			worst = max(worst, g-l1)
		default:
			worst = max(worst, math.Abs(g)-l1)
		}
	}
	return worst
}

func TestFitsMeetTheOptimalityConditions(t *testing.T) {
	shapes := [][2]int{{1, 3}, {2, 1}, {17, 5}, {30, 70}, {333, 131}, {90, 410}, {700, 290}, {4500, 9}, {25, 2100}}
	for seed := range 180 {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		oneOf := func(values ...float64) float64 { return values[random.IntN(len(values))] }
		shape := shapes[seed%len(shapes)]
		d := randomData(random, shape[0], shape[1], oneOf(0, 0.6, 0.98), random.IntN(2) == 0)
		options := glm.Options{
			Alpha: oneOf(0, 0.01, 0.1, 1), L1Ratio: oneOf(0, 0.5, 1, 1), Tol: 1e-12, MaxIter: 3000,
			FitIntercept: random.IntN(4) > 0, Positive: random.IntN(4) == 0,
		}
		layout := []func([][]float64, matrix.Order, int) matrix.Matrix{dense[float64], dense[float32]}[random.IntN(2)]
		problem := glm.Problem{X: layout(d.x, matrix.Order(random.IntN(2)), random.IntN(3)), Y: d.y, Weights: d.w}

		model, err := glm.Fit(t.Context(), problem, options)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		if worst := d.violation(model, options); !model.Converged || !(worst < 1e-6) || arena.Live() != 0 {
			t.Errorf("seed %d, %v, %+v: converged %v in %d, violation %g, live %d",
				seed, shape, options, model.Converged, model.Iterations, worst, arena.Live())
		}
	}
}

func TestThreadsDoNotChangeTheResult(t *testing.T) {
	d := randomData(rand.New(rand.NewPCG(1, 1)), 2500, 300, 0.5, true)
	for _, order := range []matrix.Order{matrix.RowMajor, matrix.ColMajor} {
		for _, ratio := range []float64{0, 1} {
			var coefs [][]float64
			for threads := range 2 {
				options := glm.Options{Alpha: 0.01, L1Ratio: ratio, FitIntercept: true, Tol: 1e-4, MaxIter: 1000, Threads: threads}
				model, err := glm.Fit(t.Context(), glm.Problem{X: dense[float64](d.x, order, 0), Y: d.y, Weights: d.w}, options)
				if err != nil {
					t.Fatal(err)
				}
				coefs = append(coefs, model.Coef)
			}
			if !slices.Equal(coefs[0], coefs[1]) {
				t.Errorf("order %d, l1_ratio %v: one thread and all threads differ", order, ratio)
			}
		}
	}
}

// cancelAfter is a context that ends at the n-th time that it is consulted.
type cancelAfter struct {
	context.Context
	left int
}

func (c *cancelAfter) Err() error {
	if c.left--; c.left < 0 {
		return context.Canceled
	}
	return nil
}

func TestCancellingAtAnyPointFreesEverything(t *testing.T) {
	d := randomData(rand.New(rand.NewPCG(2, 2)), 160, 140, 0.98, false)
	problem := glm.Problem{X: dense[float64](d.x, matrix.RowMajor, 0), Y: d.y}
	for _, ratio := range []float64{0, 1} {
		options := glm.Options{Alpha: 0.05, L1Ratio: ratio, Tol: 1e-8, MaxIter: 1000, Threads: 1}
		for checks := 0; ; checks++ {
			model, err := glm.Fit(&cancelAfter{t.Context(), checks}, problem, options)
			if arena.Live() != 0 || err != nil && !errors.Is(err, context.Canceled) {
				t.Fatalf("after %d checks: error %v, live %d", checks, err, arena.Live())
			}
			if err == nil {
				if checks < 10 || d.violation(model, options) > 1e-5 {
					t.Fatalf("ended after %d checks, with violation %g", checks, d.violation(model, options))
				}
				break
			}
		}
	}
}

func TestBadInputNamesItsCause(t *testing.T) {
	column := func(values ...float64) matrix.Matrix { return matrix.Dense[float64]{Rows: 2, Cols: 1, Values: values} }
	good, y := column(1, 2), []float64{1, 2}
	for want, problem := range map[string]glm.Problem{
		"X is missing":                   {Y: y},
		"takes 2 values, but has 1":      {X: column(1), Y: y},
		"more than any memory holds":     {X: matrix.Dense[float32]{Rows: 1 << 40, Cols: 1 << 40}, Y: y},
		"X[1, 0] is NaN":                 {X: column(1, math.NaN()), Y: y},
		"X[0, 0] is infinite":            {X: column(math.Inf(-1), 1), Y: y},
		"too large to square":            {X: column(1e200, -1e200), Y: y},
		"2 rows but y has 1":             {X: good, Y: y[:1]},
		"y[1] is NaN":                    {X: good, Y: []float64{1, math.NaN()}},
		"sample_weight[0] is -1":         {X: good, Y: y, Weights: []float64{-1, 1}},
		"every sample_weight is zero":    {X: good, Y: y, Weights: []float64{0, 0}},
		"2 rows but sample_weight has 0": {X: good, Y: y, Weights: []float64{}},
	} {
		_, err := glm.Fit(t.Context(), problem, glm.DefaultOptions())
		if !errors.Is(err, glm.ErrInvalid) || !strings.Contains(err.Error(), want) || arena.Live() != 0 {
			t.Errorf("want %q, got %v; live %d", want, err, arena.Live())
		}
	}
}
