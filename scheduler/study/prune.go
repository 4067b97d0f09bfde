package study

import (
	"cmp"
	"maps"
	"os"
	"slices"
)

// prune deletes every checkpoint but those that a promotion may need, the best
// few by rung and then value, and the best few by value alone. What it cannot
// delete only costs space, so it is no error.
func (s *Study) prune() {
	keep := s.options.KeepCheckpoints
	if keep < 0 || len(s.checkpoints) <= keep {
		return
	}
	needed := s.schedule.Parents()
	records := slices.Collect(maps.Values(s.checkpoints))
	byValue := func(a, b *Record) int {
		return cmp.Or(cmp.Compare(s.loss(a), s.loss(b)), cmp.Compare(a.Number, b.Number))
	}
	for _, order := range []func(a, b *Record) int{s.rank, byValue} {
		slices.SortFunc(records, order)
		for _, record := range records[:keep] {
			needed[record.Number] = true
		}
	}
	for _, record := range records {
		if !needed[record.Number] {
			_ = os.RemoveAll(record.Checkpoint)
			delete(s.checkpoints, record.Number)
		}
	}
}
