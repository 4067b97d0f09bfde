package arena

import "ebbtide/core/internal/arena"

// An Arena owns the results of the fits that are given it, one fit at a time.
type Arena arena.Arena

// New returns an arena that holds nothing yet.
func New() *Arena { return (*Arena)(arena.New()) }

// Free unmaps all that the arena holds: to touch one of those slices afterwards
// crashes the program. The arena may be used again, or freed again.
func (a *Arena) Free() { (*arena.Arena)(a).Free() }

// Live returns the bytes that this process's running fits and arenas hold now.
func Live() int64 { return arena.Live() }

// Peak returns the most that Live has been.
func Peak() int64 { return arena.Peak() }
