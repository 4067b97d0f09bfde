package agent

import (
	"os/exec"
	"slices"
	"testing"
	"time"
)

func TestAProcessStartedAfterAMarkIsAmongTheNewIds(t *testing.T) {
	counter := openPIDCounter()
	for range 200 { // a busy machine may be too slow for an answer
		before := counter.mark()
		if before.last == 0 {
			t.Skip("this kernel does not tell its last process id")
		}
		child := exec.Command("true")
		if err := child.Run(); err != nil {
			t.Fatal(err)
		}
		if _, known := counter.since(pidMark{before.last, before.at.Add(-time.Second)}); known {
			t.Fatal("an old mark was trusted")
		}
		if pids, known := counter.since(pidMark{before.last, time.Now()}); known {
			if !slices.Contains(pids, child.Process.Pid) {
				t.Errorf("%d is not among %v", child.Process.Pid, pids)
			}
			return
		}
	}
	t.Error("the counter never knew")
}
