// Package arena owns scratch memory outside the Go heap, and keeps the ledger
// of it. Memory goes back to the OS in Free, not when a collector runs.
//
//	scratch := arena.New()
//	defer scratch.Free()
//	residual := arena.Make[float64](scratch, rows)
//
// A slice from Make is invalid after Free. An Arena is for one goroutine at a
// time; the slices may be shared.
package arena

import (
	"fmt"
	"math"
	"sync/atomic"
	"unsafe"

	"ebbtide/core/hostmem"
	"ebbtide/internal/units"
)

const (
	alignment = 64 // a cache line, and the widest vector
	smallPage = 128 << 10
	hugePage  = 2 << 20
	// Reading /proc costs more than a small fit, so it waits for this much growth.
	checkEvery = 32 << 20
)

var live, peak atomic.Int64

// Live returns the bytes that all arenas of this process hold now.
func Live() int64 { return live.Load() }

// Peak returns the most that Live has been.
func Peak() int64 { return peak.Load() }

// An Arena hands out zeroed memory and returns all of it at once.
type Arena struct {
	mappings  [][]byte
	spare     []byte
	size      int
	unchecked int
}

// New returns an arena that holds nothing yet.
func New() *Arena { return &Arena{} }

// Make returns n zeroed elements, aligned to 64 bytes. Like the built-in make,
// it panics when it cannot: the value is an error that matches hostmem.ErrOutOfMemory.
// Every entry point of this module recovers it and returns it.
func Make[T ~float32 | ~float64 | ~int | ~bool](a *Arena, n int) []T {
	if n == 0 {
		return nil
	}
	width := int(unsafe.Sizeof(*new(T)))
	if n < 0 || n > math.MaxInt/2/width {
		panic(fmt.Errorf("%w: %d elements of %d bytes do not fit the address space", hostmem.ErrOutOfMemory, n, width))
	}
	block, err := a.take(roundUp(n*width, alignment))
	if err != nil {
		panic(err)
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&block[0])), n)
}

// Free unmaps everything. The arena may be used again, or freed again.
func (a *Arena) Free() {
	for _, mapping := range a.mappings {
		unmap(mapping)
	}
	live.Add(-int64(a.size))
	*a = Arena{mappings: a.mappings[:0]}
}

func (a *Arena) take(size int) ([]byte, error) {
	if size <= len(a.spare) {
		block := a.spare[:size]
		a.spare = a.spare[size:]
		return block, nil
	}
	mapping, err := a.grow(size)
	if err != nil {
		return nil, err
	}
	if rest := mapping[size:]; len(rest) > len(a.spare) {
		a.spare = rest
	}
	return mapping[:size], nil
}

func (a *Arena) grow(size int) ([]byte, error) {
	// One huge page is cheaper to fault in than a hundred small ones.
	if size <= smallPage && a.size == 0 {
		size = smallPage
	} else {
		size = roundUp(size, hugePage)
	}
	if err := a.checkRoom(size); err != nil {
		return nil, err
	}
	mapping, err := mapZeroed(size)
	if err != nil {
		return nil, fmt.Errorf("%w: mapping %s: %w", hostmem.ErrOutOfMemory, units.Bytes(int64(size)), err)
	}
	a.mappings = append(a.mappings, mapping)
	a.size += size
	for now := live.Add(int64(size)); ; {
		if old := peak.Load(); now <= old || peak.CompareAndSwap(old, now) {
			return mapping, nil
		}
	}
}

func (a *Arena) checkRoom(size int) error {
	if a.unchecked+size < checkEvery {
		a.unchecked += size
		return nil
	}
	a.unchecked = 0
	if hostmem.Require(int64(size+a.size)) == nil {
		return nil
	}
	// Pages that were granted but not yet touched still count as available.
	needed := int64(size)
	for _, mapping := range a.mappings {
		needed += untouched(mapping)
	}
	return hostmem.Require(needed)
}

func roundUp(size, unit int) int { return (size + unit - 1) / unit * unit }
