package glm_test

import (
	"math"
	"math/rand/v2"
	"testing"

	"ebbtide/core/glm"
	"ebbtide/core/matrix"
)

func (d data) rows(list []int64, classes int) (part data) {
	for _, i := range list {
		part.x, part.y, part.w = append(part.x, d.x[i]), append(part.y, d.y[i]), append(part.w, d.w[i])
		part.offset = append(part.offset, d.offset[int(i)*classes:][:classes]...)
	}
	return part
}

func TestScoresAreThoseOfSeparateFitsOnTheFolds(t *testing.T) {
	for seed := range 30 {
		random := rand.New(rand.NewPCG(uint64(seed), 2))
		shape := oneOf(random, [2]int{120, 4}, [2]int{90, 30}, [2]int{40, 170})
		if seed == 0 {
			shape = [2]int{90, 6000} // large enough to be scored several models at a time
		}
		r := recipe{rows: shape[0], cols: shape[1], family: glm.Family(max(0, seed%10-3)), correlation: 0.6, density: 0.7, weighted: true, offset: true}
		d, options := r.make(random), randomOptions(random, r)
		options.Theta, options.Stopping = 2, glm.StopRelative
		d.x[5][0] *= oneOf(random, 1.0, 1<<20) // an outlier that some folds leave out

		validation := glm.Validation{Grid: glm.Grid{Alphas: []float64{0.3, 0.1, 0.05}}, L1Ratios: []float64{0.5, 0.9}, Splits: make([]glm.Split, 3)}
		for k := range validation.Splits {
			split := &validation.Splits[k]
			for _, row := range random.Perm(r.rows) {
				if row%4 == k+1 && row > classes {
					split.Test = append(split.Test, int64(row))
				} else if split.Train = append(split.Train, int64(row)); k == 2 && row%5 == 0 {
					split.Train = append(split.Train, int64(row))
				}
			}
		}
		validation.Splits[2].Test = append(validation.Splits[2].Test, 4) // its others have no weight
		layout := layouts[seed%len(layouts)]
		choice, err := glm.CrossValidate(t.Context(), d.problem(layout(d.x, matrix.Order(seed%2), 0)), options, validation)
		if err != nil {
			t.Fatal(seed, err)
		}
		for at, score := range choice.Scores {
			split := validation.Splits[at%3]
			train, test := d.rows(split.Train, r.classes()), d.rows(split.Test, r.classes())
			options.Alpha, options.L1Ratio = choice.Alphas[at/3], validation.L1Ratios[at/9]
			model, fitErr := glm.Fit(t.Context(), train.problem(dense[float64](train.x, matrix.RowMajor, 0)), options)
			deviance, err := glm.Deviance(t.Context(), test.problem(dense[float64](test.x, matrix.RowMajor, 0)), options, model)
			var weight float64
			for _, value := range test.w {
				weight += value
			}
			if want := deviance / weight; fitErr != nil || err != nil || want < 1e100 && !(math.Abs(score-want) <= 1e-5*want) {
				t.Errorf("seed %d, score %d is %v, and %v apart; errors %v, %v", seed, at, score, want, fitErr, err)
			}
		}
	}
}
