package space

import (
	"encoding/json"
	"math"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// The lists of values in the same file are checked from Python, through a grid search.
func TestContinuousRangesSpreadAsInKerasTuner(t *testing.T) {
	var cases []struct {
		Decl      string
		Ours      any
		Quantiles map[string]any `json:"value_at_prob"`
	}
	text, err := os.ReadFile("../../tests/data/search/hp_grids.json")
	if err != nil || json.Unmarshal(text, &cases) != nil {
		t.Fatalf("cannot read the reference: %v", err)
	}
	declaration := regexp.MustCompile(`^hp\.(\w+)\('x',([^,]+),([^,)]+)(?:,sampling='(\w+)')?\)$`)
	number := func(text string) float64 {
		value, _ := strconv.ParseFloat(text, 64)
		return value
	}
	checked := 0
	for _, c := range cases {
		if c.Quantiles == nil || c.Ours != nil {
			continue
		}
		parts := declaration.FindStringSubmatch(c.Decl)
		p, err := Param{Name: "x", Kind: Kind(parts[1]), Min: number(parts[2]), Max: number(parts[3]), Sampling: Sampling(parts[4])}.Normalize()
		if err != nil {
			t.Fatal(err)
		}
		for u, want := range c.Quantiles {
			if got, _ := p.Quantile(number(u)); !(math.Abs(got.Float()-Of(want).Float()) <= 1e-12*got.Float()) {
				t.Errorf("%s at %s: got %v, want %v", c.Decl, u, got, want)
			}
			checked++
		}
	}
	if checked != 20 {
		t.Errorf("checked %d quantiles, want 20", checked)
	}
}

func TestValuesKeepTheirTypeThroughJSON(t *testing.T) {
	for _, value := range wrap([]any{1, 1.0, 1e21, -1e-7, "1", true, int64(math.MaxInt64), nil}) {
		var back Value
		if err := json.Unmarshal([]byte(value.String()), &back); err != nil || back != value {
			t.Errorf("%#v came back as %#v (%v)", value, back, err)
		}
	}
}

func TestStepsAreDecimalAndEndAtTheMaximum(t *testing.T) {
	for want, p := range map[string]Param{
		"-0.3 -0.2 -0.1 0.0 0.1":                        {Min: -0.3, Max: 0.1, Step: 0.1},
		"0.0 0.3333333333333333 0.6666666666666666 1.0": {Max: 1, Step: 1.0 / 3},
		"1e-7 0.000001 0.00001":                         {Min: 1e-7, Max: 1e-5, Step: 10, Sampling: Log},
	} {
		p.Name, p.Kind = "x", KindFloat
		p, err := p.Normalize()
		var got []string
		for i := range p.Size() {
			got = append(got, p.At(i).String())
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("got %v (%v), want %s", got, err, want)
		}
	}
}
