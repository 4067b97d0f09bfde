package parallel

import (
	"context"

	"golang.org/x/sync/semaphore"
)

// Rotate is Try for a few long tasks of equal length, each of which calls pause
// now and then. Those that would be left over take turns with the first, so
// that five tasks on two threads take as long as two and a half, and not three.
func (p Pool) Rotate(n int, task func(index int, pause func()) error) error {
	first := min(n, p.workers+n%p.workers)
	turns := semaphore.NewWeighted(int64(p.workers))
	// A task that is cancelled soon ends by itself, so waiting for a turn need not.
	wait := func() { _ = turns.Acquire(context.Background(), 1) }
	err := Pool{p.ctx, first}.Try(first, func(index int) error {
		wait()
		defer turns.Release(1)
		return task(index, func() {
			turns.Release(1)
			wait()
		})
	})
	if err != nil || first == n {
		return err
	}
	return p.Try(n-first, func(index int) error { return task(first+index, func() {}) })
}
