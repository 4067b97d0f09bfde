package main

// #include "private.h"
import "C"

import (
	"context"
	"math"
	"unsafe"

	"ebbtide/core/arena"
	"ebbtide/core/glm"
	"ebbtide/internal/guard"
	"ebbtide/internal/invalid"
)

var models = newTable[*model]("model")

// A model keeps its coefficients in an arena, so that freeing it returns them.
type model struct {
	owner   *arena.Arena
	coef    []float64
	targets []glm.Model
}

func (m *model) close() error {
	m.owner.Free()
	return nil
}

func fitModel(ctx context.Context, r fitRequest) (*model, error) {
	defer tidy()
	m := &model{owner: arena.New()}
	err := guard.Do(func() error {
		_, cols := r.problem.X.Dims()
		m.coef = arena.Make[float64](m.owner, min(r.targets, math.MaxInt/cols)*cols)
		m.targets = make([]glm.Model, r.targets)
		for k := range m.targets {
			m.targets[k].Coef = m.coef[k*cols:][:cols]
		}
		return glm.FitMany(ctx, r.problem, r.options, m.targets)
	})
	if err != nil {
		m.owner.Free()
		return nil, err
	}
	return m, nil
}

//export ebbgo_job_model
func ebbgo_job_model(handle C.ebb_job, out *C.ebb_model, failure **C.ebb_error) C.ebb_status {
	return jobs.call(handle.id, failure, func(ctx context.Context, j *job) error {
		if out == nil {
			return null("model")
		}
		out.id = 0
		if err := j.wait(ctx, nil); err != nil {
			return err
		}
		m := j.model.Swap(nil)
		if m == nil {
			return invalid.Errorf("job %d is not a fit, or its model has been taken", handle.id)
		}
		out.id = models.add(m)
		return nil
	})
}

//export ebbgo_model_coef
func ebbgo_model_coef(handle C.ebb_model, dst *C.double, length C.size_t, failure **C.ebb_error) C.ebb_status {
	return models.call(handle.id, failure, func(_ context.Context, m *model) error {
		if length != C.size_t(len(m.coef)) {
			return invalid.Errorf("len is %d, but the model has %d coefficients", length, len(m.coef))
		}
		out, err := borrowed[float64]("dst", unsafe.Pointer(dst), length)
		copy(out, m.coef)
		return err
	})
}

//export ebbgo_model_result
func ebbgo_model_result(handle C.ebb_model, target C.size_t, dst *C.ebb_fit_result, size C.size_t, failure **C.ebb_error) C.ebb_status {
	return models.call(handle.id, failure, func(_ context.Context, m *model) error {
		if target >= C.size_t(len(m.targets)) {
			return invalid.Errorf("target is %d, but the model has %d", target, len(m.targets))
		}
		fit := m.targets[target]
		result := C.ebb_fit_result{intercept: C.double(fit.Intercept), gap: C.double(fit.Gap), iterations: C.int64_t(fit.Iterations)}
		if fit.Converged {
			result.converged = 1
		}
		return writeStruct(dst, size, &result)
	})
}

//export ebbgo_model_free
func ebbgo_model_free(handle *C.ebb_model, failure **C.ebb_error) C.ebb_status {
	return models.free((*C.uint64_t)(unsafe.Pointer(handle)), failure)
}
