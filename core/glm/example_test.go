package glm_test

import (
	"context"
	"fmt"

	"ebbtide/core/arena"
	"ebbtide/core/glm"
	"ebbtide/core/matrix"
)

var line = glm.Problem{
	X: matrix.Dense[float64]{Rows: 4, Cols: 1, Values: []float64{1, 2, 3, 4}},
	Y: []float64{2, 4, 6, 8},
}

func ExampleFit() {
	options := glm.DefaultOptions()
	options.Alpha = 0.5
	model, err := glm.Fit(context.Background(), line, options)
	fmt.Printf("%.2f %.2f %v %d\n", model.Coef, model.Intercept, err, arena.Live())
	// Output: [1.60] 1.00 <nil> 0
}

// Two groups with mean counts of 2 and 8: the coefficient is log 4, and its variance 1/4 + 1/16.
func ExampleFit_poisson() {
	options := glm.DefaultOptions()
	options.Family, options.Alpha, options.Tol, options.Inference = glm.Poisson, 0, 1e-10, true
	groups := glm.Problem{
		X: matrix.Sparse[float64, int32]{Rows: 4, Cols: 1, Order: matrix.ColMajor, Starts: []int32{0, 2}, Indices: []int32{2, 3}, Values: []float64{1, 1}},
		Y: []float64{1, 3, 7, 9},
	}
	model, _ := glm.Fit(context.Background(), groups, options)
	means := make([]float64, 4)
	err := glm.Predict(context.Background(), groups, options, model, means)
	fmt.Printf("%.4f %.4f %.1f %v\n", model.Coef, model.Inference.StdErrors, means, err)
	// Output: [1.3863] [0.5000 0.5590] [2.0 2.0 8.0 8.0] <nil>
}

func ExamplePath() {
	models, _ := glm.Path(context.Background(), line, glm.DefaultOptions(), glm.Grid{Count: 3, Ratio: 0.01})
	for _, model := range models {
		fmt.Printf("%.3f %.2f\n", model.Alpha, model.Coef)
	}
	// Output:
	// 2.500 [0.00]
	// 0.250 [1.80]
	// 0.025 [1.98]
}

func ExampleCrossValidate() {
	validation := glm.Validation{Grid: glm.Grid{Alphas: []float64{0.25, 5}}, Folds: 2}
	choice, _ := glm.CrossValidate(context.Background(), line, glm.DefaultOptions(), validation)
	fmt.Printf("%v %.2f\n", choice.Alphas, choice.Scores)
	// Output: [5 0.25] [17.00 17.00 4.25 4.25]
}

// Scores rows that the fit has not seen: the errors are 1 and 1.4.
func ExampleDeviance() {
	options := glm.DefaultOptions()
	options.Alpha = 0.5
	model, _ := glm.Fit(context.Background(), line, options)
	unseen := glm.Problem{X: matrix.Dense[float64]{Rows: 2, Cols: 1, Values: []float64{5, 6}}, Y: []float64{10, 12}}
	deviance, err := glm.Deviance(context.Background(), unseen, options, model)
	fmt.Printf("%.2f %v\n", deviance, err)
	// Output: 2.96 <nil>
}

func ExampleFitMany() {
	options, two := glm.DefaultOptions(), line
	options.Alpha, two.Y = 0, []float64{2, 4, 6, 8, 4, 3, 2, 1}
	models, err := glm.FitMany(context.Background(), two, options, 2)
	fmt.Printf("%.1f %.1f %v\n", models[0].Coef, models[1].Coef, err)
	// Output: [2.0] [-1.0] <nil>
}
