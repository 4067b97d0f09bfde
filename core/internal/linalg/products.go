package linalg

import (
	"ebbtide/core/internal/arena"
	"ebbtide/core/internal/kernel"
	"ebbtide/core/internal/parallel"
)

const (
	tileDepth  = 128     // two panels this deep stay in the L1 cache
	slabValues = 1 << 18 // packed at a time: enough to pay for waking the threads
	// ReadLength bounds the range that Vectors.Read is asked for.
	ReadLength = 2016 // a multiple of every panel width
)

// Vectors are Count vectors of one Length, wherever they are stored.
type Vectors struct {
	Count, Length int
	// Contiguous says that Read returns elements lo to hi of vector index.
	// Otherwise it returns element index of vectors lo to hi.
	Contiguous bool
	// Read may use buffer, which has hi-lo values, for its result.
	Read func(index, lo, hi int, buffer []float64) []float64
	// Expect, unless it is nil, is told of an element that Read will soon be asked for.
	Expect func(index int)
}

// AddProducts adds the inner products of all pairs to dst's lower triangle.
func AddProducts(pool parallel.Pool, parent *arena.Arena, dst Square, v Vectors) error {
	if v.Length == 0 {
		return nil
	}
	scratch := parent.Child()
	defer scratch.Free()
	if v.Count <= fewVectors {
		return addProductsOfFew(pool, scratch, dst, v)
	}
	return newSlab(pool, scratch, v.Count, v.Length).addProducts(dst, v)
}

// A slab holds a stretch of every vector, interleaved in panels for the kernel.
type slab struct {
	pool               parallel.Pool
	depth, panelStride int
	values, buffers    []float64
}

func newSlab(pool parallel.Pool, scratch *arena.Arena, count, length int) slab {
	width := kernel.PanelWidth()
	depth := min(length, tileDepth*max(1, min(slabValues, scratch.Room()/32)/(tileDepth*width*panels(count))))
	panelStride := depth*width + 8
	return slab{
		pool, depth, panelStride,
		arena.Make[float64](scratch, panels(count)*panelStride),
		arena.Make[float64](scratch, pool.Workers()*ReadLength),
	}
}

// addProducts leaves arbitrary finite values in dst's padding and upper triangle.
func (s slab) addProducts(dst Square, v Vectors) error {
	width, count := kernel.PanelWidth(), panels(v.Count)
	for start := 0; start < v.Length; start += s.depth {
		depth := min(s.depth, v.Length-start)
		if err := s.pack(v, start, depth); err != nil {
			return err
		}
		err := s.pool.For(count, func(_, task int) {
			i := count - 1 - task // the longest rows first
			for at := 0; at < depth; at += tileDepth {
				left := s.values[i*s.panelStride+at*width:]
				for j := range i + 1 {
					kernel.Tile(left, s.values[j*s.panelStride+at*width:],
						dst.values[(i*dst.stride+j)*width:], v.Count-i*width, min(tileDepth, depth-at), width, dst.stride)
				}
			}
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (s slab) pack(v Vectors, start, depth int) error {
	width := kernel.PanelWidth()
	if v.Contiguous {
		const step = 256 // a panel this deep stays in cache while it is interleaved
		return s.pool.For(panels(v.Count), func(worker, panel int) {
			buffer := s.buffers[worker*ReadLength:]
			for lo := 0; lo < depth; lo += step {
				hi := min(depth, lo+step)
				for lane := range min(width, v.Count-panel*width) {
					dst := s.values[panel*s.panelStride+lo*width+lane:]
					for k, value := range v.Read(panel*width+lane, start+lo, start+hi, buffer[:hi-lo]) {
						dst[k*width] = value
					}
				}
			}
		})
	}
	return s.pool.Ranges(depth, max(16, (1<<15)/v.Count), func(worker, first, last int) {
		buffer := s.buffers[worker*ReadLength:]
		for k := first; k < last; k++ {
			for lo := 0; lo < v.Count; lo += ReadLength {
				hi := min(v.Count, lo+ReadLength)
				values := v.Read(start+k, lo, hi, buffer[:hi-lo])[:hi-lo]
				for at := lo/width*s.panelStride + k*width; len(values) > 0; at += s.panelStride {
					values = values[copy(s.values[at:at+width], values):]
				}
			}
		}
	})
}
