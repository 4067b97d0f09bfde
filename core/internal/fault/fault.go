// Package fault lets tests fail allocations.
package fault

import "sync/atomic"

var hook atomic.Pointer[func() error]

// OnAllocation has fail consulted before every allocation, until restore is called.
func OnAllocation(fail func() error) (restore func()) {
	hook.Store(&fail)
	return func() { hook.Store(nil) }
}

// Allocation returns the error that a test has ordered, if any.
func Allocation() error {
	if fail := hook.Load(); fail != nil {
		return (*fail)()
	}
	return nil
}
