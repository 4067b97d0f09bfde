package study_test

import (
	"errors"
	"syscall"
	"testing"

	"ebbtide/scheduler/study"
)

func TestAStudyThatWasClosedOnAFullDiskRefusesLaterResults(t *testing.T) {
	s := open(t, study.Options{MaxEpochs: 1, Directory: t.TempDir()})
	trial, err := s.Ask()
	must(t, err)

	var usual syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &usual))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Max: usual.Max}))
	closing := s.Close()
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &usual))

	if err := s.Tell(trial.Number, study.Result{Error: "late"}); !errors.Is(closing, syscall.EFBIG) || !errors.Is(err, study.ErrInvalid) {
		t.Errorf("Close gives %v, and then Tell gives %v", closing, err)
	}
}
