//go:build !cuda

package main

import "errors"

func newDriver() (driver, error) {
	return nil, errors.New("this copy was built without the `cuda` tag; build it with `make lib`, or install the wheel")
}
