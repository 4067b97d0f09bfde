package gpu_test

import (
	"context"
	"fmt"
	"log"

	"ebbtide/core/glm"
	"ebbtide/core/gpu"
	"ebbtide/core/matrix"
)

// A fit that uses a GPU where one can be opened. The result is the same without.
func ExampleOpen() {
	ctx, options := context.Background(), glm.DefaultOptions()
	options.Alpha = 0.5
	if card, err := gpu.Open(ctx, gpu.Options{Memory: 1 << 30}); err != nil {
		log.Print("fitting on the CPU: ", err)
	} else {
		defer func() { _ = card.Close() }()
		options.GPU = card
	}
	problem := glm.Problem{X: matrix.Dense[float64]{Rows: 4, Cols: 1, Values: []float64{1, 2, 3, 4}}, Y: []float64{2, 4, 6, 8}}
	model, err := glm.Fit(ctx, problem, options)
	fmt.Printf("%.2f %v\n", model.Coef, err)
	// Output: [1.60] <nil>
}

func ExampleEnvironment() {
	for _, setting := range gpu.Environment() {
		fmt.Println(setting)
	}
	// Unordered output:
	// TF_FORCE_GPU_ALLOW_GROWTH=true
	// XLA_PYTHON_CLIENT_PREALLOCATE=false
}
