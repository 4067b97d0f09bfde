// Package linalg builds and factors symmetric matrices on the tile kernel.
// gonum would do the same at a sixth of the speed, with scratch on the Go heap.
package linalg

import (
	"ebbtide/core/internal/arena"
	"ebbtide/core/internal/kernel"
	"ebbtide/core/internal/parallel"
)

// A Square is an n by n matrix, padded so that whole tiles fit.
type Square struct {
	N, stride int
	values    []float64
}

// NewSquare returns zeros.
func NewSquare(scratch *arena.Arena, n int) Square {
	return Square{n, pitchOf(n), arena.Make[float64](scratch, SquareBytes(n)/8)}
}

// SquareBytes is the memory that NewSquare takes.
func SquareBytes(n int) int {
	n = min(n, 1<<28) // beyond any memory, and short of overflow
	return 8 * panels(n) * kernel.PanelWidth() * pitchOf(n)
}

// pitchOf is an odd number of cache lines: a power of two would put every row in one cache set.
func pitchOf(n int) int { return (panels(n)*kernel.PanelWidth()+7)&^7 | 8 }

func panels(n int) int { return (n + kernel.PanelWidth() - 1) / kernel.PanelWidth() }

// Row returns row i, which aliases the matrix.
func (s Square) Row(i int) []float64 { return s.values[i*s.stride:][:s.N] }

// Corner is the first n rows and columns, which alias the matrix.
func (s Square) Corner(n int) Square { return Square{n, s.stride, s.values} }

// Mirror copies the lower triangle onto the upper, from row first on.
func (s Square) Mirror(pool parallel.Pool, first int) error {
	return pool.Ranges(s.N, max(64, (1<<14)/max(1, s.N-first)), func(_, lo, hi int) {
		for i := max(first, lo+1); i < s.N; i++ {
			for j, value := range s.Row(i)[lo:min(hi, i)] {
				s.values[(lo+j)*s.stride+i] = value
			}
		}
	})
}

// from is the corner below and right of (at, at), which must start a tile.
func (s Square) from(at int) Square { return Square{s.N - at, s.stride, s.values[at*s.stride+at:]} }
