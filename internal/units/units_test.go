package units

import (
	"encoding/json"
	"testing"
)

func TestSizesAsPeopleTypeThem(t *testing.T) {
	for text, want := range map[string]Size{
		`"2GB"`: 2e9, `"1.5 GiB"`: 3 << 29, `"512m"`: 512 << 20, `" 4Gi "`: 4 << 30, `"10 kb"`: 1e4, `"7B"`: 7, `2e9`: 2e9, `1000`: 1000,
		`0`: 0, `-1`: 0, `"1,5GB"`: 0, `"GB"`: 0, `"2 gigs"`: 0, `"1.2.3m"`: 0, `true`: 0, `1e30`: 0,
	} {
		var got Size
		if err := json.Unmarshal([]byte(text), &got); got != want || (err == nil) != (want > 0) {
			t.Errorf("%s: got %d (%v), want %d", text, got, err, want)
		}
	}
}
