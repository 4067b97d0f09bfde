// Package halving schedules Hyperband (Li et al., JMLR 2018) and ASHA. It is events
// in, actions out: it has no clock, does no I/O and knows nothing of parameters.
package halving

import (
	"math"
	"math/big"
)

// A Rung trains some configurations up to an epoch.
type Rung struct{ Trials, Epochs int }

// A Bracket is one run of successive halving: each rung takes the best of the last.
type Bracket []Rung

// Algorithm1 returns the paper's brackets, the most aggressive first, with
// fractional epochs rounded up. It counts in integers, as logarithms lose a
// bracket at exact powers. factor must be at least 2.
func Algorithm1(minEpochs, maxEpochs, factor int) []Bracket {
	powers := []int{1}
	for power := 1; power <= maxEpochs/minEpochs/factor; {
		power *= factor
		powers = append(powers, power)
	}
	var plan []Bracket
	for s := len(powers) - 1; s >= 0; s-- {
		size := ceilDiv(len(powers)*powers[s], s+1)
		bracket := make(Bracket, s+1)
		for i := range bracket {
			bracket[i] = Rung{size / powers[i], ceilDiv(maxEpochs, powers[s-i])}
		}
		plan = append(plan, bracket)
	}
	return plan
}

// KerasTuner returns the brackets of KerasTuner 1.4, whose rungs are larger than
// the paper's. It follows that library's floating-point arithmetic, which decides
// the sizes at exact powers.
func KerasTuner(minEpochs, maxEpochs, factor int) []Bracket {
	brackets := 0
	for epochs := float64(maxEpochs); epochs >= float64(minEpochs); epochs /= float64(factor) {
		brackets++
	}
	lastSize := math.Ceil(1 + roundedLog(float64(maxEpochs)/float64(minEpochs))/roundedLog(float64(factor)))
	var plan []Bracket
	for s := brackets - 1; s >= 0; s-- {
		bracket := make(Bracket, s+1)
		for i, power := s, 1; i >= 0; i, power = i-1, power*factor {
			bracket[i] = Rung{int(math.Ceil(lastSize / float64(s+1) * float64(power))), ceilDiv(maxEpochs, power)}
		}
		plan = append(plan, bracket)
	}
	return plan
}

// Epochs is what one run of a plan costs, if each rung continues from the last.
func Epochs(plan []Bracket) (total float64) {
	for _, bracket := range plan {
		from := 0
		for _, rung := range bracket {
			total, from = total+float64(rung.Trials)*float64(rung.Epochs-from), rung.Epochs
		}
	}
	return total
}

// roundedLog is correctly rounded, as Python's logarithm is and Go's, at 3, is
// not. It takes one Newton step from Go's, with exp summed in high precision.
func roundedLog(x float64) float64 {
	precise := func(value float64) *big.Float { return big.NewFloat(value).SetPrec(200) }
	guess, exp, term := precise(math.Log(x)), precise(1), precise(1)
	for k := 1.0; k < 200; k++ {
		exp.Add(exp, term.Quo(term.Mul(term, guess), precise(k)))
	}
	step := exp.Quo(precise(x), exp)
	log, _ := guess.Add(guess, step.Sub(step, precise(1))).Float64()
	return log
}

// shrunk is b begun with fewer configurations. One still reaches the last rung.
func (b Bracket) shrunk(size int) Bracket {
	smaller := make(Bracket, len(b))
	for i, rung := range b {
		share := float64(rung.Trials) * float64(size) / float64(b[0].Trials)
		smaller[i] = Rung{max(1, int(share+1e-9)), rung.Epochs}
	}
	return smaller
}

func (b Bracket) trials() (total int) {
	for _, rung := range b {
		total += rung.Trials
	}
	return total
}

func ceilDiv(a, b int) int { return (a + b - 1) / b }
