package space

import (
	"maps"
	"math"
	"slices"
	"testing"
)

// shares returns how often each value comes, over evenly spread draws.
func shares(t *testing.T, p Param) map[float64]float64 {
	t.Helper()
	const draws = 2000
	p.Name = "p"
	p, err := p.Normalize()
	if err != nil {
		t.Fatal(err)
	}
	found := map[float64]float64{}
	for i := range draws {
		value, _ := p.Quantile((float64(i) + 0.5) / draws)
		found[value.Float()] += 1.0 / draws
	}
	return found
}

func TestMultiplesComeAsOftenAsTheirShareOfTheDistribution(t *testing.T) {
	for _, c := range []struct {
		param Param
		want  map[float64]float64
	}{
		{Param{Kind: KindFloat, Min: 0.1, Max: 0.3, MultipleOf: 0.1}, map[float64]float64{0.1: 0.25, 0.2: 0.5, 0.3: 0.25}},
		{Param{Kind: KindFloat, Min: 1, Max: 2, MultipleOf: 1, Sampling: Log}, map[float64]float64{1: math.Log2(1.5), 2: 1 - math.Log2(1.5)}},
		{Param{Kind: KindInt, Min: -7, Max: 7, MultipleOf: 5}, map[float64]float64{-5: 1.0 / 3, 0: 1.0 / 3, 5: 1.0 / 3}},
		{Param{Kind: KindInt, Min: 1, Max: 12, MultipleOf: 4, Sampling: Log}, map[float64]float64{4: 0.5, 8: 0.2925, 12: 0.2075}},
		{Param{Kind: KindNormal, Mean: 8, SD: 2, MultipleOf: 8}, map[float64]float64{0: 0.0228, 8: 0.9545, 16: 0.0228}},
	} {
		if got := shares(t, c.param); !maps.EqualFunc(got, c.want, func(a, b float64) bool { return math.Abs(a-b) < 1e-3 }) {
			t.Errorf("%v: got %v, want %v", c.param, got, c.want)
		}
	}
}

func TestANormalIsFiniteAtItsEnds(t *testing.T) {
	for _, u := range []float64{0, math.Nextafter(1, 0)} {
		if value, _ := (Param{Kind: KindNormal, SD: 1}).Quantile(u); !finite(value.Float()) || math.Abs(value.Float()) < 8 {
			t.Errorf("the quantile at %v is %v", u, value)
		}
	}
}

func TestImpossibleMultiplesAndNormalsAreRefused(t *testing.T) {
	bad := []Param{
		{Kind: KindInt, Min: 1, Max: 3, MultipleOf: 5}, {Kind: KindInt, Max: 3, MultipleOf: 0.5},
		{Kind: KindFloat, Max: 1, MultipleOf: -1}, {Kind: KindFloat, Max: 1, Step: 0.1, MultipleOf: 0.1},
		{Kind: KindFloat, Max: math.Inf(1), MultipleOf: 1}, {Kind: KindNormal}, {Kind: KindNormal, SD: 1, Max: 1},
	}
	if at := slices.IndexFunc(bad, func(p Param) bool {
		p.Name = "p"
		_, err := p.Normalize()
		return err == nil
	}); at >= 0 {
		t.Errorf("%+v was accepted", bad[at])
	}
}
