package hostmem

import (
	"os"
	"strconv"
	"strings"
)

// readCounters reads the files that procfs has no parser for, whose lines start with
// a name and end with a number. It sums a name that repeats. What is missing is zero.
func readCounters(path string) map[string]int64 {
	text, _ := os.ReadFile(path)
	counters := map[string]int64{}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) > 1 {
			if number, err := strconv.ParseInt(fields[len(fields)-1], 10, 64); err == nil {
				counters[fields[0]] += number
			}
		}
	}
	return counters
}

func readNumber(path string) (int64, bool) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, false
	}
	number, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	return number, err == nil
}
