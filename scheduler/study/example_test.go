package study_test

import (
	"errors"
	"fmt"
	"log"
	"math"

	"ebbtide/scheduler/space"
	"ebbtide/scheduler/study"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	s, err := study.Open(study.Options{MaxEpochs: 9, Scheduler: "asha", MaxTrials: 20, Seed: new(int64(0))})
	check(err)
	for {
		trial, err := s.Ask()
		if errors.Is(err, study.ErrDone) {
			break
		}
		check(err)
		x, err := s.Declare(trial.Number, space.Float("x", 0, 1))
		check(err)
		for epoch := trial.StartEpoch; epoch < trial.EndEpoch; epoch++ {
			check(s.Report(trial.Number, math.Abs(x.Float()-0.3)+1/float64(epoch+1)))
		}
		check(s.Tell(trial.Number, study.Result{}))
	}
	best := s.Snapshot().Best
	fmt.Printf("x is %.1f after %d epochs\n", best.Params["x"].Float(), best.EndEpoch)
	check(s.Close())
	// Output: x is 0.3 after 9 epochs
}

func ExampleStudy_Declare() {
	s, err := study.Open(study.Options{
		MaxEpochs: 9,
		Initial:   []map[string]any{{"optimizer": "sgd", "momentum": 0.9}, {"optimizer": "adam"}},
	})
	check(err)
	for range 2 {
		trial, err := s.Ask()
		check(err)
		optimizer, err := s.Declare(trial.Number, space.Choice("optimizer", "sgd", "adam"))
		check(err)
		momentum, err := s.Declare(trial.Number, space.Float("momentum", 0, 1).When("optimizer", "sgd"))
		check(err)
		fmt.Println(optimizer.Any(), momentum.Any())
	}
	check(s.Close())
	// Output:
	// sgd 0.9
	// adam <nil>
}
