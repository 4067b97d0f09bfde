package journal

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

func lock(file *os.File) error {
	switch err := unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB); {
	case errors.Is(err, unix.EWOULDBLOCK):
		return fmt.Errorf("%w: %s; wait for it, or choose another directory", ErrLocked, filepath.Dir(file.Name()))
	case errors.Is(err, unix.ENOSYS), errors.Is(err, unix.ENOLCK), errors.Is(err, unix.EOPNOTSUPP):
		return nil // some cluster filesystems have no locks, and searches must still run there
	case err == nil:
		setPresence(file, unix.F_RDLCK)
		return nil
	default:
		return err
	}
}

// unlock is explicit because closing would leave the lock with any forked child.
func unlock(file *os.File) {
	setPresence(file, unix.F_UNLCK)
	_ = unix.Flock(int(file.Fd()), unix.LOCK_UN)
}

func syncData(file *os.File) error { return unix.Fdatasync(int(file.Fd())) }
