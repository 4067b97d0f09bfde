package design

import (
	"math"
	"math/rand/v2"
	"testing"
)

func TestALayoutKeepsWithinItsRoomUnlessNoneCan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	upTo := func(most float64) int { return int(math.Pow(most, random.Float64())) }
	streamed := 0
	for range 100000 {
		rows, cols, width, classes, room := upTo(1e9), upTo(1e6), 4<<random.IntN(2), upTo(20), upTo(1e11)
		l := newGPULayout(rows, cols, width, classes, room)
		total := l.slots*l.slotBytes + l.inputBytes + l.resultBytes + l.workBytes
		if total > room && (l.windowRows > 1 || l.slots > 2) || !l.streams && l.slots*l.windowRows < rows || l.streams && l.slots < 2 {
			t.Fatalf("%d x %d x %d with %d classes in %d bytes: %+v", rows, cols, width, classes, room, l)
		}
		if l.streams && total <= room {
			streamed++
		}
	}
	if streamed == 0 {
		t.Error("no case went in blocks")
	}
}
