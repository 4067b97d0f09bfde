package hostmem_test

import (
	"errors"
	"fmt"
	"log"

	"ebbtide/core/hostmem"
)

func ExampleAccount() {
	// A made-up machine whose driver leaks. This one is "/".
	usage, err := hostmem.Account("testdata/leaking")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Printf("of %d GiB, processes hold %d, the page cache %d, and no one accounts for %d\n",
		usage.Total>>30, usage.Parts.Processes>>30, usage.Parts.PageCache>>30, usage.Parts.Unaccounted>>30)
	// Output: of 64 GiB, processes hold 2, the page cache 9, and no one accounts for 40
}

func ExampleRequire() {
	err := hostmem.Require(1 << 60)
	fmt.Println(errors.Is(err, hostmem.ErrOutOfMemory))
	// Output: true
}
