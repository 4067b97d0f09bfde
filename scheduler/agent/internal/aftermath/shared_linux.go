package aftermath

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"ebbtide/internal/units"
	"ebbtide/scheduler/agent/internal/holders"
	"ebbtide/scheduler/agent/internal/plain"
)

const (
	sharedDirectory = "/dev/shm"
	// Any file in sharedDirectory counts. In another tmpfs, such as /tmp, small ones are ordinary.
	leastElsewhere = 1 << 20
	// A new directory with more files is named in their place.
	mostOfDirectory = 3
)

// shared is this user's shared memory as it was before the command.
type shared struct {
	machine     holders.Machine
	sizes       map[holders.ID]int64
	directories map[string]bool
}

func sharedBefore(machine holders.Machine) *shared {
	s := &shared{machine: machine, sizes: map[holders.ID]int64{}, directories: map[string]bool{".": true, "/": true, sharedDirectory: true}}
	for _, mount := range machine.Mounts() {
		s.directories[mount.Path] = true
	}
	for _, piece := range s.list() {
		s.sizes[piece.ID] = piece.Bytes
		for directory := filepath.Dir(piece.Name); !s.directories[directory]; directory = filepath.Dir(directory) {
			s.directories[directory] = true
		}
	}
	return s
}

func (s *shared) list() []holders.Shared {
	pieces := append(s.machine.Segments(), s.machine.Files(sharedDirectory)...)
	for _, mount := range s.machine.Mounts() {
		if mount.Used < leastElsewhere || mount.Path == sharedDirectory || unix.Access(mount.Path, unix.W_OK) != nil {
			continue
		}
		for _, file := range s.machine.Files(mount.Path) {
			if file.Bytes >= leastElsewhere {
				pieces = append(pieces, file)
			}
		}
	}
	return slices.DeleteFunc(pieces, func(piece holders.Shared) bool { return int(piece.UID) != os.Geteuid() })
}

// An entry is a line of the report.
type entry struct {
	bytes int64
	name  string
}

// left is what is new or larger. The kernel keeps no record of who made a file. But
// the command's processes have gone, so what a living one uses is another program's.
func (s *shared) left() (entries []entry, growth int64) {
	for path, pieces := range s.changes() {
		if slices.ContainsFunc(pieces, s.isAnothers) {
			continue
		}
		var each []entry
		var total int64
		for _, piece := range pieces {
			e := entry{piece.Bytes, piece.String()}
			if size, old := s.sizes[piece.ID]; old {
				e.name += fmt.Sprintf(" (was %s)", units.Bytes(size))
			}
			each, total, growth = append(each, e), total+piece.Bytes, growth+piece.Bytes-s.sizes[piece.ID]
		}
		if len(each) > mostOfDirectory {
			each = []entry{{total, fmt.Sprintf("%s (%d files)", plain.Text(path), len(each))}}
		}
		entries = append(entries, each...)
	}
	slices.SortFunc(entries, func(a, b entry) int { return cmp.Or(cmp.Compare(b.bytes, a.bytes), cmp.Compare(a.name, b.name)) })
	return entries, growth
}

// changes groups the pieces by their outermost new directory, which has one maker, or else by their names.
func (s *shared) changes() map[string][]holders.Shared {
	pieces := slices.DeleteFunc(s.list(), func(piece holders.Shared) bool {
		size, old := s.sizes[piece.ID]
		return old && piece.Bytes <= size
	})
	if len(pieces) == 0 {
		return nil
	}
	pieces, _ = s.machine.FindUsers(pieces)
	groups := map[string][]holders.Shared{}
	for _, piece := range pieces {
		if piece.Kind != holders.File && piece.Kind != holders.Segment {
			continue
		}
		path := piece.Name
		for !s.directories[filepath.Dir(path)] {
			path = filepath.Dir(path)
		}
		groups[path] = append(groups[path], piece)
	}
	return groups
}

func (s *shared) isAnothers(piece holders.Shared) bool {
	_, creatorLives := s.machine.Process(piece.Creator)
	return piece.InUse || creatorLives
}
