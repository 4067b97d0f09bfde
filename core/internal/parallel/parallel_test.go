package parallel

import (
	"errors"
	"testing"

	"golang.org/x/sys/unix"

	"ebbtide/internal/guard"
)

func TestAWorkersPanicOrFaultIsAnError(t *testing.T) {
	forbidden, err := unix.Mmap(-1, 0, 4096, unix.PROT_NONE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		t.Fatal(err)
	}
	pool := Pool{t.Context(), 2}
	if err := pool.For(8, func(_, i int) { forbidden[i] = 1 }); !errors.Is(err, guard.ErrFault) {
		t.Errorf("a fault gave %v", err)
	}
	if err := pool.For(8, func(_, i int) { forbidden[i+4096] = 1 }); !errors.Is(err, guard.ErrPanic) {
		t.Errorf("a panic gave %v", err)
	}
}
