// Package parallel spreads numbered tasks over threads.
package parallel

import (
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"ebbtide/internal/guard"
)

// A Pool is a number of threads and the context that stops them. It keeps no
// goroutine between calls.
type Pool struct {
	ctx     context.Context
	workers int
}

// New returns a pool of at most the given number of threads; 0 means all cores.
func New(ctx context.Context, threads int) Pool {
	workers := runtime.GOMAXPROCS(0)
	if threads > 0 {
		workers = min(workers, threads)
	}
	return Pool{ctx, workers}
}

// Workers bounds the worker numbers that For passes.
func (p Pool) Workers() int { return p.workers }

// Err is non-nil once the work should stop.
func (p Pool) Err() error { return p.ctx.Err() }

// For runs tasks 0 to n-1, and returns when none is running. Cancellation is
// seen between tasks. No two tasks with one worker number overlap.
func (p Pool) For(n int, task func(worker, index int)) error {
	if n == 1 || p.workers == 1 {
		for index := 0; index < n && p.Err() == nil; index++ {
			task(0, index)
		}
		return p.Err()
	}
	var next atomic.Int64
	var group errgroup.Group
	for worker := range min(p.workers, n) {
		group.Go(func() error {
			return guard.Do(func() error {
				for index := int(next.Add(1)) - 1; index < n && p.Err() == nil; index = int(next.Add(1)) - 1 {
					task(worker, index)
				}
				return p.Err()
			})
		})
	}
	return group.Wait()
}

// Ranges runs task over consecutive ranges of at most step that cover [0, n).
func (p Pool) Ranges(n, step int, task func(worker, lo, hi int)) error {
	return p.For((n+step-1)/step, func(worker, index int) {
		task(worker, index*step, min(n, (index+1)*step))
	})
}
