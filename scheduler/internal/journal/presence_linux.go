package journal

import (
	"os"

	"golang.org/x/sys/unix"
)

// An flock can be tested only by taking it, which would turn away a writer that starts just then. So a writer also
// holds a record lock, which can be looked at. It is a hint, and its errors do not matter.
func setPresence(file *os.File, kind int16) {
	_ = unix.FcntlFlock(file.Fd(), unix.F_OFD_SETLK, &unix.Flock_t{Type: kind, Len: 1})
}

// InUse reports whether a writer has the journal open. It takes no lock.
func InUse(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	holder := unix.Flock_t{Type: unix.F_WRLCK, Len: 1}
	return unix.FcntlFlock(file.Fd(), unix.F_OFD_GETLK, &holder) == nil && holder.Type != unix.F_UNLCK
}
