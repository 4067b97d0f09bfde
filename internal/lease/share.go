package lease

// Needs are what the configurations that ran out of memory get from then on.
type Needs map[int]need

// Share has several machines' pools, before their first leases, learn from each other's trials.
func (p *Pool) Share(needs Needs) { p.needs = needs }
