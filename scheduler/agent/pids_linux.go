package agent

import (
	"bytes"
	"os"
	"strconv"
	"time"
)

const (
	// No machine goes through all its process ids in this time.
	noWrapWithin = 50 * time.Millisecond
	mostNewPIDs  = 256
)

// A pidCounter tells which process ids were given out during a short trial. Only
// those can be its descendants, which spares a look at every process on the machine.
type pidCounter struct{ file *os.File }

type pidMark struct {
	last int // zero if the kernel does not tell
	at   time.Time
}

func openPIDCounter() pidCounter {
	file, _ := os.Open("/proc/sys/kernel/ns_last_pid") // reading a nil file only fails
	return pidCounter{file}
}

func (c pidCounter) mark() pidMark {
	at, text := time.Now(), make([]byte, 16)
	size, _ := c.file.ReadAt(text, 0)
	last, _ := strconv.Atoi(string(bytes.TrimSpace(text[:size])))
	return pidMark{last, at}
}

func (c pidCounter) since(before pidMark) (pids []int, known bool) {
	now := c.mark()
	if count := now.last - before.last; before.last == 0 || count < 0 || count > mostNewPIDs || time.Since(before.at) > noWrapWithin {
		return nil, false
	}
	for pid := before.last + 1; pid <= now.last; pid++ {
		pids = append(pids, pid)
	}
	return pids, true
}
