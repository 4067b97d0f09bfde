package loss

import (
	"ebbtide/core/internal/design"
	"ebbtide/core/internal/linalg"
)

func (l *Local) products() design.Products {
	if l.gpu != nil {
		return l.gpu
	}
	return l.block
}

// LeaveGPU has the CPU make every product, until back is called.
func (l *Local) LeaveGPU() (back func()) {
	gpu := l.gpu
	l.gpu = nil
	l.forget()
	return func() { l.gpu = gpu }
}

// gramOnGPU says that the card should make a Gram matrix of so many columns. One
// that would dwarf X is better replaced by sweeps over copies of them on the CPU.
func (l *Local) gramOnGPU(columns int) bool {
	return l.gpu != nil && linalg.SquareBytes(l.shape.Classes*(columns+1)) <= max(128<<20, l.shape.Bytes)
}
