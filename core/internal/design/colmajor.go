package design

import (
	"ebbtide/core/arena"
	"ebbtide/core/internal/kernel"
	"ebbtide/core/internal/linalg"
)

// colMajor gives each task whole columns, so no sums are shared.
type colMajor struct {
	*Design
	source
	weighted []float64 // the residual, times the weights
	buffers  []float64
}

func newColMajor(d *Design, scratch *arena.Arena, x source) *colMajor {
	return &colMajor{d, x, arena.Make[float64](scratch, d.Rows), arena.Make[float64](scratch, d.pool.Workers()*segment)}
}

func (m *colMajor) at(i, j int) float64 { return m.value(j, i) }

func (m *colMajor) buffer(worker int) []float64 { return m.buffers[worker*segment:][:segment] }

// segments calls visit on each stretch of rows of count columns, in order.
func (m *colMajor) segments(count int, visit func(k, lo, hi int, buffer []float64)) error {
	return m.pool.Ranges(count, max(1, taskValues/m.Rows), func(worker, first, last int) {
		for k := first; k < last; k++ {
			for lo := 0; lo < m.Rows; lo += segment {
				visit(k, lo, min(m.Rows, lo+segment), m.buffer(worker))
			}
		}
	})
}

func (m *colMajor) moments(sum, squares []float64) error {
	return m.segments(m.Cols, func(j, lo, hi int, buffer []float64) {
		first, second := kernel.ColMoments(m.read(j, lo, hi, buffer), m.Weights[lo:hi], m.Mean[j])
		sum[j] += first
		squares[j] += second
	})
}

func (m *colMajor) Gradient(coef, y, residual, gradient []float64) error {
	err := m.pool.Ranges(m.Rows, segment/2, func(worker, lo, hi int) {
		copy(residual[lo:hi], y[lo:hi])
		for j, value := range coef {
			if value != 0 {
				kernel.ColAxpy(m.read(j, lo, hi, m.buffer(worker)), residual[lo:hi], m.Mean[j], -value)
			}
		}
		kernel.ColScale(residual[lo:hi], m.Weights[lo:hi], m.weighted[lo:hi], 0, 1)
	})
	if err != nil {
		return err
	}
	clear(gradient)
	return m.segments(m.Cols, func(j, lo, hi int, buffer []float64) {
		gradient[j] += kernel.ColDot(m.read(j, lo, hi, buffer), m.weighted[lo:hi], m.Mean[j])
	})
}

// scaled returns rows lo to hi of column j, centred and multiplied by Root and factor.
func (m *colMajor) scaled(j, lo, hi int, factor float64, dst []float64) []float64 {
	kernel.ColScale(m.read(j, lo, hi, dst), m.Root[lo:hi], dst, m.Mean[j], factor)
	return dst[:hi-lo]
}

func (m *colMajor) columnVectors(columns []int) linalg.Vectors {
	return linalg.Vectors{Count: len(columns), Length: m.Rows, Contiguous: true, Read: func(k, lo, hi int, dst []float64) []float64 {
		return m.scaled(columns[k], lo, hi, m.Scale[columns[k]], dst)
	}}
}

func (m *colMajor) rowVectors(factors []float64) linalg.Vectors {
	return linalg.Vectors{Count: m.Rows, Length: m.Cols, Read: func(j, lo, hi int, dst []float64) []float64 {
		return m.scaled(j, lo, hi, factors[j], dst)
	}}
}

func (m *colMajor) narrow(_ *arena.Arena, columns []int, dst []float32, stride int) error {
	return m.segments(len(columns), func(k, lo, hi int, buffer []float64) {
		kernel.Narrow(m.scaled(columns[k], lo, hi, m.Scale[columns[k]], buffer), dst[k*stride+lo:])
	})
}
