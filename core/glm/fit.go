package glm

import "context"

// Fit fits one target. It stops early with ctx's error.
func Fit(ctx context.Context, p Problem, opt Options) (Model, error) {
	models, err := FitMany(ctx, p, opt, 1)
	if err != nil {
		return Model{}, err
	}
	return models[0], nil
}

// FitMany fits several targets, sharing the work that depends on X alone.
func FitMany(ctx context.Context, p Problem, opt Options, targets int) ([]Model, error) {
	return run(ctx, p, opt, targets, func(c *call) ([]Model, error) {
		f, err := c.wholeFitter(targets, false, opt.unconstrained())
		if err != nil {
			return nil, err
		}
		shape := f.data.Shape()
		infers, models := opt.Inference && opt.unconstrained() && inferenceFits(shape), opt.newModels(targets, shape.Classes, shape.Cols)
		for k := range models {
			if err := f.fitTarget(k, &models[k], infers); err != nil {
				return nil, err
			}
		}
		if opt.SingularValues {
			return models, f.addSingularValues(models)
		}
		return models, nil
	})
}

func (f *fitter) fitTarget(target int, dst *Model, infers bool) error {
	if err := f.begin(target); err != nil {
		return err
	}
	if err := f.solve(f.Alpha, f.L1Ratio, dst); err != nil || !infers {
		return err
	}
	return f.infer(dst)
}
