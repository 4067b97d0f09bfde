package main

// #include "private.h"
import "C"

import (
	"cmp"
	"context"
	"unsafe"

	"ebbtide/core/glm"
	"ebbtide/core/matrix"
	"ebbtide/internal/invalid"
)

// A fitRequest is a fit's arguments in Go's terms.
type fitRequest struct {
	problem glm.Problem
	options glm.Options
	targets int
}

func readFit(p *C.ebb_problem, o *C.ebb_fit_options) (r fitRequest, err error) {
	if err := cmp.Or(checkStruct("problem", p), checkStruct("options", o)); err != nil {
		return r, err
	}
	r.options = glm.Options{
		Alpha: float64(o.alpha), L1Ratio: float64(o.l1_ratio), Tol: float64(o.tol), MaxIter: int(o.max_iter),
		Threads: int(o.threads), FitIntercept: o.fit_intercept != 0, Positive: o.positive != 0,
	}
	var errs [5]error
	switch p.x_type {
	case C.EBB_FLOAT64:
		r.problem.X, errs[0] = readDense[float64](p)
	case C.EBB_FLOAT32:
		r.problem.X, errs[0] = readDense[float32](p)
	default:
		errs[0] = invalid.Errorf("x_type is %d; use EBB_FLOAT64 or EBB_FLOAT32", p.x_type)
	}
	r.problem.Y, errs[1] = borrowed[float64]("y", unsafe.Pointer(p.y), p.y_len)
	r.problem.Weights, errs[2] = borrowed[float64]("weights", unsafe.Pointer(p.weights), p.weights_len)
	r.options.Start, errs[3] = borrowed[float64]("start", unsafe.Pointer(o.start), o.start_len)
	if r.targets, errs[4] = count("targets", p.targets); r.targets > max(1, len(r.problem.Y)) {
		errs[4] = invalid.Errorf("y has %d values for %d targets", len(r.problem.Y), r.targets)
	}
	return r, cmp.Or(errs[:]...)
}

func readDense[T float32 | float64](p *C.ebb_problem) (matrix.Matrix, error) {
	x := matrix.Dense[T]{Order: matrix.Order(p.x_order)}
	var errs [4]error
	x.Rows, errs[0] = count("rows", p.rows)
	x.Cols, errs[1] = count("cols", p.cols)
	x.Stride, errs[2] = count("stride", p.stride)
	x.Values, errs[3] = borrowed[T]("x", p.x, p.x_len)
	return x, cmp.Or(cmp.Or(errs[:]...), x.Validate())
}

//export ebbgo_fit
func ebbgo_fit(problem *C.ebb_problem, options *C.ebb_fit_options, out *C.ebb_model, failure **C.ebb_error) C.ebb_status {
	return call(failure, func() error {
		if out == nil {
			return null("model")
		}
		out.id = 0
		request, err := readFit(problem, options)
		if err != nil {
			return err
		}
		m, err := fitModel(context.Background(), request)
		if err == nil {
			out.id = models.add(m)
		}
		return err
	})
}

//export ebbgo_fit_start
func ebbgo_fit_start(problem *C.ebb_problem, options *C.ebb_fit_options, out *C.ebb_job, failure **C.ebb_error) C.ebb_status {
	return call(failure, func() error {
		if out == nil {
			return null("job")
		}
		out.id = 0
		request, err := readFit(problem, options)
		if err != nil {
			return err
		}
		out.id = startJob(context.Background(), nil, func(ctx context.Context, j *job) error {
			m, err := fitModel(ctx, request)
			j.model.Store(m)
			return err
		})
		return nil
	})
}
