package space_test

import (
	"fmt"
	"log"

	"ebbtide/scheduler/space"
)

func Example() {
	units := space.Int("units", 16, 256)
	units.Sampling, units.Step = space.Log, 2
	units, err := units.Normalize()
	if err != nil {
		log.Fatal(err)
	}
	for index := range units.Size() {
		fmt.Print(units.At(index), " ")
	}
	// Output: 16 32 64 128 256
}

func ExampleParam_Normalize() {
	rate := space.Float("rate", 0, 1)
	rate.Sampling = space.Log
	_, err := rate.Normalize()
	fmt.Println(err)
	// Output: parameter "rate": log sampling needs a minimum above zero, not 0
}
