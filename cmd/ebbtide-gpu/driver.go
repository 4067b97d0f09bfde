package main

import "errors"

//go:generate go tool mockgen -source=driver.go -destination=driver_mock_test.go -package=main -mock_names=driver=MockDriver

// errCardFull is the one failure that leaves a context fit for use.
var errCardFull = errors.New("the GPU has too little memory free")

// A driver is the part of CUDA's that a context needs.
type driver interface {
	// Open makes a context on a device, and loads the kernels.
	Open(device int) error
	Close() error
	Room() (bytes int, err error)
	Allocate(bytes int) (address int, err error)
	Free(address int) error
	Upload(address int, src []byte) error
	// Download waits for the kernels launched before it.
	Download(dst []byte, address int) error
	Launch(kernel int, grid [3]int, parameters []int) error
}
