package arena_test

import (
	"context"
	"fmt"
	"log"

	"ebbtide/core/arena"
	"ebbtide/core/glm"
	"ebbtide/core/matrix"
)

func Example() {
	problem := glm.Problem{X: matrix.Dense[float64]{Rows: 4, Cols: 1, Values: []float64{1, 2, 3, 4}}, Y: []float64{2, 4, 6, 8}}
	options := glm.DefaultOptions()
	options.Results = arena.New()
	path, err := glm.Path(context.Background(), problem, options, glm.DefaultGrid())
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.3f, held: %v\n", path[99].Coef, arena.Live() > 0)

	options.Results.Free()
	fmt.Println(arena.Live(), arena.Peak() > 0)
	// Output:
	// [1.998], held: true
	// 0 true
}
