package design

import (
	"ebbtide/core/internal/kernel"
	"ebbtide/core/matrix"
	"ebbtide/internal/invalid"
)

// A source reads the contiguous lines of a dense matrix as float64.
type source interface {
	value(line, index int) float64
	// read returns values lo to hi of a line: in place, or else in buffer.
	read(line, lo, hi int, buffer []float64) []float64
	// gather writes the values of a line at the indices to dst.
	gather(line int, indices []int, dst []float64)
}

func newSource(x matrix.Matrix) (source, matrix.Order, error) {
	switch x := x.(type) {
	case matrix.Dense[float64]:
		return &doubles{newLines(x)}, x.Order, nil
	case matrix.Dense[float32]:
		return &singles{newLines(x)}, x.Order, nil
	default:
		return nil, 0, invalid.Errorf("X is a %T; pass a matrix.Dense by value", x)
	}
}

type lines[T float32 | float64] struct {
	values []T
	stride int
}

func newLines[T float32 | float64](x matrix.Dense[T]) lines[T] {
	return lines[T]{x.Values, max(x.Stride, len(x.Line(0)))}
}

func (l *lines[T]) value(line, index int) float64 { return float64(l.values[line*l.stride+index]) }

func (l *lines[T]) gather(line int, indices []int, dst []float64) {
	values := l.values[line*l.stride:]
	for k, index := range indices {
		dst[k] = float64(values[index])
	}
}

type doubles struct{ lines[float64] }

func (d *doubles) read(line, lo, hi int, _ []float64) []float64 {
	return d.values[line*d.stride+lo : line*d.stride+hi]
}

type singles struct{ lines[float32] }

func (s *singles) read(line, lo, hi int, buffer []float64) []float64 {
	kernel.Widen(s.values[line*s.stride+lo:line*s.stride+hi], buffer)
	return buffer[:hi-lo]
}
