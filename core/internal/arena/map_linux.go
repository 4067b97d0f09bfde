package arena

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

func mapZeroed(size int) ([]byte, error) {
	slack := 0
	if size >= hugePage {
		slack = hugePage // older kernels do not align anonymous mappings
	}
	base, err := unix.MmapPtr(-1, 0, nil, uintptr(size+slack), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil, err
	}
	mapping := unsafe.Slice((*byte)(base), size+slack)
	if slack > 0 {
		head := int(-uintptr(base) % hugePage)
		unmap(mapping[:head])
		unmap(mapping[head+size:])
		mapping = mapping[head : head+size]
		_ = unix.Madvise(mapping, unix.MADV_HUGEPAGE) // advice only: small pages work too
	}
	// A child forked during a fit could never free its copy.
	_ = unix.Madvise(mapping, unix.MADV_DONTFORK)
	return mapping, nil
}

func unmap(mapping []byte) {
	if len(mapping) > 0 {
		// munmap fails only for a range that is not ours.
		_ = unix.MunmapPtr(unsafe.Pointer(&mapping[0]), uintptr(len(mapping)))
	}
}

// untouched counts the bytes of a mapping that have no page behind them yet.
func untouched(mapping []byte) (size int64) {
	page := unix.Getpagesize()
	var resident [4096]byte
	for len(mapping) > 0 {
		span := min(len(mapping), len(resident)*page)
		_, _, errno := unix.Syscall(unix.SYS_MINCORE,
			uintptr(unsafe.Pointer(&mapping[0])), uintptr(span), uintptr(unsafe.Pointer(&resident[0])))
		for _, state := range resident[:span/page] {
			if errno == 0 && state&1 == 0 {
				size += int64(page)
			}
		}
		mapping = mapping[span:]
	}
	return size
}
