package space

import (
	"fmt"
	"math"
	"math/big"
)

// normalizeMultiple draws the bounds in to multiples.
func (p *Param) normalizeMultiple() (problem string) {
	switch {
	case !(p.MultipleOf > 0 && finite(p.MultipleOf)) || p.Kind == KindInt && !whole(p.MultipleOf):
		return fmt.Sprintf("multiple_of is %v; it must be above zero, and whole for an Int", p.MultipleOf)
	case p.Step != 0:
		return "it takes step or multiple_of, not both"
	case p.Kind == KindNormal:
		return ""
	}
	low, high := math.Ceil(p.Min/p.MultipleOf-slack), math.Floor(p.Max/p.MultipleOf+slack)
	if !(low <= high && finite(high-low)) {
		return fmt.Sprintf("no multiple of %v lies from %v to %v", p.MultipleOf, p.Min, p.Max)
	}
	p.Min, p.Max = p.multiple(low), p.multiple(high)
	return ""
}

// rounded is x as the nearest multiple, if p asks for one.
func (p Param) rounded(x float64) float64 {
	if p.MultipleOf == 0 || !finite(x/p.MultipleOf) {
		return x
	}
	return p.multiple(math.Round(x / p.MultipleOf))
}

// multiple works in decimal, so that three times 0.1 is 0.3.
func (p Param) multiple(times float64) float64 {
	product, _ := new(big.Rat).Mul(decimal(p.MultipleOf), decimal(times)).Float64()
	return product
}
