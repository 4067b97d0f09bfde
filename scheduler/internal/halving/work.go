package halving

import "math"

// Work is an amount of training. As an estimate it may be fractional, or infinite.
type Work struct{ Trials, Epochs float64 }

// A Forecast holds what decides a search's work, beside its plan.
type Forecast struct {
	Limits
	// Space is how many configurations there are; it is infinite if they never run out.
	Space float64
	// Saves says that a promoted job continues from its parent's last epoch.
	Saves bool
}

// Hyperband returns the work of a whole search in which no job fails.
func (f Forecast) Hyperband(plan []Bracket) Work {
	var cycle Work
	var configs float64
	for _, b := range plan {
		cycle, configs = f.add(cycle, b, b[0].Trials, math.Inf(1)), configs+float64(b[0].Trials)
	}
	cycles := math.Floor(min(limit(f.Iterations), min(limit(f.Configs), f.Space)/configs, limit(f.Epochs)/cycle.Epochs))
	total := Work{cycles * cycle.Trials, cycles * cycle.Epochs}
	if cycles == limit(f.Iterations) || math.IsInf(cycles, 1) {
		return total
	}
	drawn := cycles * configs
	for _, b := range plan {
		size := min(float64(b[0].Trials), limit(f.Configs)-drawn)
		found := min(size, math.Round(f.Space-drawn))
		if found < 1 {
			break
		}
		total, drawn = f.add(total, b.shrunk(int(size)), int(found), limit(f.Epochs)), drawn+found
	}
	return total
}

// ASHA returns the work of a search over a bracket's rungs that has started so much already. Its promotions depend
// on the results, so the work to come is put at one job in ratio.
func (f Forecast) ASHA(b Bracket, ratio float64, drawn int, done Work) Work {
	var each, climb Work // a configuration's mean, and the best one's way to the last rung
	share := 1.0
	for rung := range b {
		each = Work{each.Trials + share, each.Epochs + share*f.epochs(b, rung)}
		climb = Work{climb.Trials + 1, climb.Epochs + f.epochs(b, rung)}
		share /= ratio
	}
	left := max(0, min(min(limit(f.Configs), f.Space)-float64(drawn), (limit(f.Epochs)-done.Epochs)/each.Epochs))
	if math.IsInf(left, 1) {
		return Work{left, left}
	}
	return Work{max(climb.Trials, done.Trials+left*each.Trials), max(climb.Epochs, done.Epochs+left*each.Epochs)}
}

// add counts a bracket that has so many configurations, as far as the budget of epochs lasts.
func (f Forecast) add(total Work, b Bracket, configs int, budget float64) Work {
	for rung := range b {
		epochs := f.epochs(b, rung)
		trials := min(float64(min(b[rung].Trials, configs)), math.Floor((budget-total.Epochs)/epochs))
		total = Work{total.Trials + trials, total.Epochs + trials*epochs}
	}
	return total
}

func (f Forecast) epochs(b Bracket, rung int) float64 {
	if rung > 0 && f.Saves {
		return float64(max(1, b[rung].Epochs-b[rung-1].Epochs))
	}
	return float64(b[rung].Epochs)
}

func limit(count int) float64 {
	if count == 0 {
		return math.Inf(1)
	}
	return float64(count)
}
