package linalg

import (
	"ebbtide/core/internal/arena"
	"ebbtide/core/internal/kernel"
	"ebbtide/core/internal/parallel"
)

const (
	// The products of this many vectors stay in one core's L2 cache.
	fewVectors = 200
	fewDepth   = 96
)

// addProductsOfFew cuts the vectors' length into parts, so that each thread
// reads, packs and multiplies on its own.
func addProductsOfFew(pool parallel.Pool, scratch *arena.Arena, dst Square, v Vectors) error {
	affordable := min(4<<20, scratch.Room()/4) / SquareBytes(v.Count)
	parts := parallel.Parts(min(affordable, v.Length*v.Count*v.Count>>22))
	sums := [parallel.MostParts]Square{dst}
	for part := 1; part < parts; part++ {
		sums[part] = NewSquare(scratch, v.Count)
	}
	width, pitch := kernel.PanelWidth(), pitchOf(v.Count)
	rowsATile := 1 + 2*fewDepth/(panels(v.Count)*(panels(v.Count)+1))
	size := (pitch + 1) * fewDepth
	blocks := arena.Make[float64](scratch, min(parts, pool.Workers())*size)
	err := pool.For(parts, func(worker, part int) {
		block, sum, end := blocks[worker*size:][:size], sums[part], (part+1)*v.Length/parts
		for start := part * v.Length / parts; start < end && pool.Err() == nil; start += fewDepth {
			depth := min(fewDepth, end-start)
			packRows(v, start, depth, block, pitch)
			next, last := start+depth, min(end, start+depth+fewDepth)
			for i := 0; i < v.Count; i += width {
				for j := 0; j <= i; j += width {
					// The next rows arrive while these are multiplied.
					for stop := min(last, next+rowsATile); v.Expect != nil && next < stop; next++ {
						v.Expect(next)
					}
					kernel.Tile(block[i:], block[j:], sum.values[i*sum.stride+j:], v.Count-i, depth, pitch, sum.stride)
				}
			}
		}
	})
	for _, sum := range sums[1:parts] {
		for i := range v.Count {
			kernel.Axpy(sum.Row(i)[:i+1], dst.Row(i), 1)
		}
	}
	return err
}

// packRows writes element start+k of every vector to row k of block, whose tail is a buffer.
func packRows(v Vectors, start, depth int, block []float64, pitch int) {
	if v.Contiguous {
		for i := range v.Count {
			for k, value := range v.Read(i, start, start+depth, block[pitch*fewDepth:][:depth]) {
				block[k*pitch+i] = value
			}
		}
		return
	}
	for k := range depth {
		row := block[k*pitch:][:v.Count]
		if values := v.Read(start+k, 0, v.Count, row); &values[0] != &row[0] {
			copy(row, values)
		}
	}
}
