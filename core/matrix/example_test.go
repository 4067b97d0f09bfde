package matrix_test

import (
	"context"
	"fmt"

	"ebbtide/core/glm"
	"ebbtide/core/matrix"
)

// leastSquares fits y = 1 + 2a + 3b, where the rows (a, b) are (0, 0), (1, 0), (0, 1) and (2, 1).
func leastSquares(x matrix.Matrix) {
	options := glm.DefaultOptions()
	options.Alpha = 0
	model, err := glm.Fit(context.Background(), glm.Problem{X: x, Y: []float64{1, 3, 4, 8}}, options)
	fmt.Printf("%.1f %.1f %v\n", model.Intercept, model.Coef, err)
}

// The first two columns of a table that has three.
func ExampleDense() {
	leastSquares(matrix.Dense[float32]{Rows: 4, Cols: 2, Stride: 3, Values: []float32{
		0, 0, 99,
		1, 0, 99,
		0, 1, 99,
		2, 1, 99,
	}})
	// Output: 1.0 [2.0 3.0] <nil>
}

func ExampleSparse() {
	leastSquares(matrix.Sparse[float64, int32]{
		Rows: 4, Cols: 2, Order: matrix.ColMajor,
		Starts: []int32{0, 2, 4}, Indices: []int32{1, 3, 2, 3}, Values: []float64{1, 2, 1, 1},
	})
	// Output: 1.0 [2.0 3.0] <nil>
}

func ExampleRowReader() {
	file := []float64{0, 0, 1, 0, 0, 1, 2, 1}
	leastSquares(matrix.RowReader{Rows: 4, Cols: 2, Read: func(first, count int, dst []float64) error {
		copy(dst, file[2*first:2*(first+count)])
		return nil
	}})
	// Output: 1.0 [2.0 3.0] <nil>
}
