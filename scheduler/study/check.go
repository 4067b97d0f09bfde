package study

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"ebbtide/scheduler/internal/driver"
	"ebbtide/scheduler/space"
)

// errChecked is the answer of Declare and Report once a check has seen enough.
var errChecked = errors.New("the check is over")

func (s driven) AskCheck() (Trial, error) {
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
		Number: driver.CheckNumber, ConfigID: fullest.ConfigID, EndEpoch: 1, Directory: scratch,
		Checkpoint: filepath.Join(scratch, "checkpoint"), Log: filepath.Join(scratch, "log"),
	}
	s.running[driver.CheckNumber] = &attempt{Trial: trial, began: time.Now(), declared: map[string]bool{}}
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
	return space.Value{}, errChecked
}
