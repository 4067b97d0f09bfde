package study_test

import (
	"errors"
	"strings"
	"testing"

	"ebbtide/scheduler/study"
)

func TestAResultPastTheLimitsIsRefusedAndTheTrialCanStillEnd(t *testing.T) {
	s := open(t, study.Options{MaxEpochs: 1})
	trial, err := s.Ask()
	must(t, err)
	reports := 0
	for s.Report(trial.Number, 1) == nil && reports < 2_000_000 {
		reports++
	}
	if reports != 1_000_000 {
		t.Errorf("%d reports were taken", reports)
	}
	for _, details := range []string{strings.Repeat("[", 65) + strings.Repeat("]", 65), `"` + strings.Repeat("x", 8<<20) + `"`} {
		if err := s.Tell(trial.Number, study.Result{Details: []byte(details)}); !errors.Is(err, study.ErrInvalid) {
			t.Errorf("details of %d bytes give %v", len(details), err)
		}
	}
	must(t, s.Tell(trial.Number, study.Result{Details: []byte(`"` + strings.Repeat(`\"[`, 99) + `"`)}))
}
