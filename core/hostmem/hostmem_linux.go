// Package hostmem says how much memory this process holds and how much more
// it may take. It only reads.
package hostmem

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/procfs"

	"ebbtide/internal/units"
)

// ErrOutOfMemory marks a request that the machine cannot honour.
var ErrOutOfMemory = errors.New("not enough memory")

// Require refuses a size that an allocator would grant and the OOM killer would
// take back. Where /proc cannot say, it refuses nothing.
func Require(size int64) error {
	if room, err := Available(); err == nil && size > room {
		return fmt.Errorf("%w: %s more is needed and %s is available", ErrOutOfMemory, units.Bytes(size), units.Bytes(room))
	}
	return nil
}

// Resident returns the bytes of this process that are in RAM.
func Resident() (int64, error) {
	self, err := procfs.Self()
	if err != nil {
		return 0, fmt.Errorf("reading /proc: %w", err)
	}
	pages, err := self.Statm()
	return int64(pages.Resident) * int64(os.Getpagesize()), err
}

// Available returns the bytes that this process can still take without
// swapping: the least of what the machine and each enclosing cgroup allow.
func Available() (int64, error) {
	return available(procfs.DefaultMountPoint, "/sys/fs/cgroup")
}

func available(procRoot, cgroupRoot string) (int64, error) {
	proc, err := procfs.NewFS(procRoot)
	if err != nil {
		return 0, err
	}
	info, err := proc.Meminfo()
	if err != nil {
		return 0, err
	}
	if info.MemAvailableBytes == nil {
		return 0, errors.New("meminfo has no MemAvailable")
	}
	room := int64(*info.MemAvailableBytes)
	for _, group := range ownCgroups(proc) {
		switch {
		case group.HierarchyID == 0:
			room = cgroupV2.narrow(room, cgroupRoot, group.Path)
		case slices.Contains(group.Controllers, "memory"):
			room = cgroupV1.narrow(room, filepath.Join(cgroupRoot, "memory"), group.Path)
		}
	}
	return room, nil
}

// ownCgroups is empty on a kernel without cgroups, where no limit applies.
func ownCgroups(proc procfs.FS) []procfs.Cgroup {
	self, err := proc.Self()
	if err != nil {
		return nil
	}
	groups, _ := self.Cgroups()
	return groups
}

// cgroupFiles names what one version of the memory controller calls things.
type cgroupFiles struct {
	limit, usage string
	cache        []string
}

var (
	cgroupV1 = cgroupFiles{"memory.limit_in_bytes", "memory.usage_in_bytes", []string{"total_active_file", "total_inactive_file"}}
	cgroupV2 = cgroupFiles{"memory.max", "memory.current", []string{"active_file", "inactive_file"}}
)

// narrow lowers room to what the group and its ancestors leave. In a container
// only the mount's root may exist, so missing levels are passed over.
func (f cgroupFiles) narrow(room int64, mount, group string) int64 {
	for group = filepath.Join("/", group); ; group = filepath.Dir(group) {
		dir := filepath.Join(mount, group)
		if limit, limited := readNumber(filepath.Join(dir, f.limit)); limited {
			usage, _ := readNumber(filepath.Join(dir, f.usage))
			if limit-usage < room {
				room = min(room, max(0, limit-usage+f.reclaimable(dir)))
			}
		}
		if group == "/" {
			return room
		}
	}
}

// reclaimable is the page cache, which counts as usage but yields on demand.
func (f cgroupFiles) reclaimable(dir string) (total int64) {
	stat, _ := os.ReadFile(filepath.Join(dir, "memory.stat"))
	for line := range strings.Lines(string(stat)) {
		if key, value, _ := strings.Cut(strings.TrimSpace(line), " "); slices.Contains(f.cache, key) {
			size, _ := strconv.ParseInt(value, 10, 64)
			total += size
		}
	}
	return total
}

func readNumber(path string) (int64, bool) {
	text, err := os.ReadFile(path)
	if err != nil {
		return 0, false
	}
	number, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
	return number, err == nil
}
