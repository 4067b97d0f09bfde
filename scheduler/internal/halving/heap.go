package halving

import (
	"cmp"
	"container/heap"
)

// byLoss puts the best first.
func byLoss(x, y finished) int {
	return cmp.Or(cmp.Compare(x.Loss, y.Loss), cmp.Compare(x.Number, y.Number))
}

// A pile is a heap of finished jobs, with the best or the worst on top.
type pile struct {
	jobs       []finished
	worstOnTop bool
}

func (p *pile) top() finished      { return p.jobs[0] }
func (p *pile) put(job finished)   { heap.Push(p, job) }
func (p *pile) take() finished     { return heap.Pop(p).(finished) }
func (p *pile) Len() int           { return len(p.jobs) }
func (p *pile) Less(i, j int) bool { return (byLoss(p.jobs[i], p.jobs[j]) < 0) != p.worstOnTop }
func (p *pile) Swap(i, j int)      { p.jobs[i], p.jobs[j] = p.jobs[j], p.jobs[i] }
func (p *pile) Push(job any)       { p.jobs = append(p.jobs, job.(finished)) }

func (p *pile) Pop() any {
	last := p.jobs[len(p.jobs)-1]
	p.jobs = p.jobs[:len(p.jobs)-1]
	return last
}
