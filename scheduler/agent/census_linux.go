package agent

import (
	"bytes"
	"os"
	"strconv"

	"github.com/prometheus/procfs"
)

// A census knows each process's parent as it was first seen. An orphan passes to
// its own trial, so that is enough to tell whose it is.
type census struct {
	parents map[int]int
	lastPID string
}

// refresh lists /proc only if a process or thread has been made since last time.
func (c *census) refresh() (changed bool) {
	load, _ := os.ReadFile("/proc/loadavg")
	last := string(load[bytes.LastIndexByte(load, ' ')+1:])
	if last == c.lastPID && last != "" {
		return false
	}
	parents := make(map[int]int, len(c.parents))
	for _, pid := range allProcesses() {
		parent, known := c.parents[pid]
		if !known {
			parent = parentOf(pid)
		}
		parents[pid] = parent
	}
	// A parent that has gone no longer links its orphans to their trial.
	for pid, parent := range parents {
		if _, alive := parents[parent]; !alive && parent != 0 {
			parents[pid] = parentOf(pid)
		}
	}
	c.parents, c.lastPID = parents, last
	return true
}

// descendants returns the processes below root, which must be known.
func (c *census) descendants(root int) (pids []int) {
	for pid, parent := range c.parents {
		for depth := 0; parent != 0 && depth < len(c.parents); depth++ {
			if parent == root {
				pids = append(pids, pid)
				break
			}
			parent = c.parents[parent]
		}
	}
	return pids
}

func allProcesses() (pids []int) {
	proc, err := os.Open("/proc")
	if err != nil {
		return nil
	}
	defer proc.Close()
	names, _ := proc.Readdirnames(0)
	for _, name := range names {
		if pid, err := strconv.Atoi(name); err == nil {
			pids = append(pids, pid)
		}
	}
	return pids
}

// inspect reads one of a process's files, and gives zeros once it has gone.
func inspect[T any](pid int, read func(procfs.Proc) (T, error)) (value T) {
	if proc, err := procfs.NewProc(pid); err == nil {
		value, _ = read(proc)
	}
	return value
}

func parentOf(pid int) int { return inspect(pid, procfs.Proc.Stat).PPID }

// resident returns a process's bytes in RAM: its own, and those of files and
// shared memory.
func resident(pid int) (private, shared int64) {
	pages, size := inspect(pid, procfs.Proc.Statm), int64(os.Getpagesize())
	return int64(pages.Resident-pages.Shared) * size, int64(pages.Shared) * size
}

// proportional is a process's private bytes, with pages that forks still share
// divided among them. It walks the page tables, so it is slow.
func proportional(pid int) int64 {
	rollup, _ := os.ReadFile("/proc/" + strconv.Itoa(pid) + "/smaps_rollup")
	for _, key := range []string{"\nPss_Anon:", "\nPss:"} { // older kernels have only the second
		if _, rest, found := bytes.Cut(rollup, []byte(key)); found {
			kib, _ := strconv.ParseInt(string(bytes.Fields(rest)[0]), 10, 64)
			return kib << 10
		}
	}
	private, _ := resident(pid)
	return private
}
