// Command ebbtide-agent supervises trials. The library starts and stops it.
package main

import (
	"fmt"
	"os"

	"ebbtide/scheduler/agent"
)

func main() {
	if err := agent.Main(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "ebbtide-agent:", err)
		os.Exit(1)
	}
}
