package study

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"ebbtide/scheduler/space"
)

// CheckNumber is the number of the trial that AskCheck gives.
const CheckNumber = -1

// ErrChecked is the answer of Declare and Report once a check has seen enough.
var ErrChecked = errors.New("the check is over")

// AskCheck starts a trial that only repeats the declarations of an earlier one.
// A search that has ended runs no trial, so it would otherwise hand back its old
// results for a range that has since been changed. End the trial with Tell as
// soon as Declare or Report gives an error; nothing of it is recorded.
//
// It returns ErrDone if there is nothing to check.
func (s *Study) AskCheck() (Trial, error) {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	var fullest Record
	for _, record := range s.snapshot(true).Trials {
		if record.State == Completed && len(record.Params) > len(fullest.Params) {
			fullest = record
		}
	}
	if len(fullest.Params) == 0 || s.stop != nil || len(s.running) > 0 {
		return Trial{}, ErrDone
	}
	scratch, err := os.MkdirTemp("", "ebbtide-check-")
	if err != nil {
		return Trial{}, err
	}
	trial := Trial{
		Number: CheckNumber, ConfigID: fullest.ConfigID, EndEpoch: 1, Directory: scratch,
		Checkpoint: filepath.Join(scratch, "checkpoint"), Log: filepath.Join(scratch, "log"),
	}
	s.running[CheckNumber] = &attempt{Trial: trial, began: time.Now(), declared: map[string]bool{}}
	return trial, nil
}

// check compares a declaration with the stored one, and writes nothing.
func (s *Study) check(trial *attempt, param space.Param, active bool) (space.Value, error) {
	if id, known := s.space.Find(param); known {
		if err := s.checkSame(id, param); err != nil {
			return space.Value{}, err
		}
	}
	if !active {
		return space.Value{}, nil
	}
	values := s.configs[trial.ConfigID].values
	trial.declared[param.Name] = true
	if value, has := values[param.Name]; has && len(trial.declared) < len(values) {
		return value, nil
	}
	return space.Value{}, ErrChecked
}
