package main

import "golang.org/x/sys/unix"

// mapped reports whether a range has no holes. An asynchronous msync does
// nothing on Linux but check that.
func mapped(start, size uintptr) bool {
	offset := start % uintptr(unix.Getpagesize())
	_, _, errno := unix.Syscall(unix.SYS_MSYNC, start-offset, size+offset, unix.MS_ASYNC)
	return size == 0 || errno != unix.ENOMEM
}
