package design

import (
	"slices"

	"ebbtide/core/arena"
	"ebbtide/core/internal/kernel"
	"ebbtide/core/internal/linalg"
)

const (
	mostParts     = 64
	leastPartRows = 64 // keeps the parts' sums far smaller than the data
)

// rowMajor cuts the rows into parts, each with sums of its own per column.
type rowMajor struct {
	*Design
	source
	parts   int
	pitch   int // of sums and buffers: whole cache lines, which threads do not share
	sums    []float64
	buffers []float64
}

func newRowMajor(d *Design, scratch *arena.Arena, x source) *rowMajor {
	parts := max(1, min(mostParts, d.Rows*d.Cols/taskValues, d.Rows/leastPartRows))
	if parts > 4 {
		parts &^= 3 // even shares for two or four threads
	}
	pitch := (d.Cols+15)&^7 + 8
	return &rowMajor{
		d, x, parts, pitch,
		arena.Make[float64](scratch, 2*parts*pitch),
		arena.Make[float64](scratch, min(parts, d.pool.Workers())*pitch),
	}
}

func (m *rowMajor) at(i, j int) float64 { return m.value(i, j) }

// sumRows calls visit on every row, and totals what it adds to the two sums.
func (m *rowMajor) sumRows(first, second []float64, visit func(i int, row, first, second []float64)) error {
	checkEvery := max(1, 8*taskValues/m.Cols)
	err := m.pool.For(m.parts, func(worker, part int) {
		sums := m.sums[2*part*m.pitch:]
		partFirst, partSecond := sums[:len(first)], sums[m.pitch:][:len(second)]
		clear(partFirst)
		clear(partSecond)
		buffer, end := m.buffers[worker*m.pitch:], (part+1)*m.Rows/m.parts
		for start := part * m.Rows / m.parts; start < end && m.pool.Err() == nil; start += checkEvery {
			for i := start; i < min(end, start+checkEvery); i++ {
				visit(i, m.read(i, 0, m.Cols, buffer), partFirst, partSecond)
			}
		}
	})
	clear(first)
	clear(second)
	for part := range m.parts {
		sums := m.sums[2*part*m.pitch:]
		kernel.Axpy(sums[:len(first)], first, 1)
		kernel.Axpy(sums[m.pitch:][:len(second)], second, 1)
	}
	if err != nil {
		return err
	}
	return m.pool.Err()
}

func (m *rowMajor) moments(sum, squares []float64) error {
	return m.sumRows(sum, squares, func(i int, row, sum, squares []float64) {
		kernel.RowMoments(row, m.Mean, sum, squares, m.Weights[i])
	})
}

func (m *rowMajor) Gradient(coef, y, residual, gradient []float64) error {
	nonzero := slices.ContainsFunc(coef, func(value float64) bool { return value != 0 })
	return m.sumRows(gradient, nil, func(i int, row, gradient, _ []float64) {
		r := y[i]
		if nonzero {
			r -= kernel.RowDot(row, m.Mean, coef)
		}
		residual[i] = r
		kernel.RowAxpy(row, m.Mean, gradient, m.Weights[i]*r)
	})
}

// standardize writes row i of the columns listed to dst.
func (m *rowMajor) standardize(i int, columns []int, dst []float64) {
	if lo, hi := columns[0], columns[len(columns)-1]+1; hi-lo == len(columns) {
		kernel.RowScale(m.read(i, lo, hi, dst), m.Mean[lo:hi], m.Scale[lo:hi], dst, m.Root[i])
		return
	}
	m.gather(i, columns, dst)
	mean, scale, root := m.Mean, m.Scale, m.Root[i]
	for k, j := range columns {
		dst[k] = (dst[k] - mean[j]) * scale[j] * root
	}
}

func (m *rowMajor) columnVectors(columns []int) linalg.Vectors {
	return linalg.Vectors{Count: len(columns), Length: m.Rows, Read: func(i, lo, hi int, dst []float64) []float64 {
		m.standardize(i, columns[lo:hi], dst)
		return dst
	}}
}

func (m *rowMajor) rowVectors(factors []float64) linalg.Vectors {
	return linalg.Vectors{Count: m.Rows, Length: m.Cols, Contiguous: true, Read: func(i, lo, hi int, dst []float64) []float64 {
		kernel.RowScale(m.read(i, lo, hi, dst), m.Mean[lo:hi], factors[lo:hi], dst, m.Root[i])
		return dst
	}}
}

// narrow gives each task a band of columns, so that the threads fault in
// different pages of dst.
func (m *rowMajor) narrow(scratch *arena.Arena, columns []int, dst []float32, stride int) error {
	const (
		height   = kernel.TransposeRows
		band     = 256
		pitch    = band + 8
		taskRows = 128 * height
	)
	blocks := arena.Make[float64](scratch, m.pool.Workers()*height*pitch)
	bands := (len(columns) + band - 1) / band
	return m.pool.For(bands*((m.Rows+taskRows-1)/taskRows), func(worker, task int) {
		block, lo, first := blocks[worker*height*pitch:], task%bands*band, task/bands*taskRows
		chosen := columns[lo:min(len(columns), lo+band)]
		for top := first; top < min(m.Rows, first+taskRows); top += height {
			for i := range height {
				if row := block[i*pitch:][:len(chosen)]; top+i < m.Rows {
					m.standardize(top+i, chosen, row)
				} else {
					clear(row)
				}
			}
			kernel.TransposeNarrow(block, dst[lo*stride+top:], pitch, stride, len(chosen))
		}
	})
}
