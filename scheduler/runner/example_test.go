package runner_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"ebbtide/scheduler/runner"
	"ebbtide/scheduler/study"
)

// Any program can be a trial. This one is a shell script whose loss is least at n = 3.
func ExampleRun() {
	const trial = `read -r assignment <&3
		echo '{"declare": {"name": "n", "type": "int", "min": 1, "max": 5}}' >&3
		read -r reply <&3; n=$(echo "$reply" | tr -cd 0-9)
		echo "{\"report\": $(( (n - 3) * (n - 3) ))}" >&3`

	directory, err := os.MkdirTemp("", "study")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(directory) //nolint:errcheck // it is temporary
	s, err := study.Open(study.Options{MaxEpochs: 1, Scheduler: "none", Sampler: "grid", Directory: directory})
	if err != nil {
		log.Panic(err)
	}
	defer s.Close() //nolint:errcheck // each result is on the disk already

	// Agent can be left out where ebbtide-agent is in PATH, or beside this program.
	options := runner.Options{Command: []string{"sh", "-c", trial}, MemoryLimit: 1 << 30, Agent: agent}
	if err := runner.Run(context.Background(), s, options); err != nil {
		log.Panic(err)
	}
	fmt.Println("the best n is", s.Snapshot().Best.Params["n"])
	// Output: the best n is 3
}
