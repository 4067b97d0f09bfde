// Package driver gives package runner the methods of a study that users do not need.
package driver

import "time"

// CheckNumber is the number of the trial that AskCheck gives.
const CheckNumber = -1

// Study is those methods. Its parameter is study.Trial, which cannot be imported here.
type Study[Trial any] interface {
	// AskCheck starts a trial that only repeats the declarations of an earlier one.
	// A search that has ended runs no trial, so it would otherwise hand back its old
	// results for a range that has since been changed. End the trial with Tell as
	// soon as Declare or Report gives an error; nothing of it is recorded.
	//
	// It returns study.ErrDone if there is nothing to check.
	AskCheck() (Trial, error)
	// Deadline is when the study's timeout ends the asking, if it has one.
	Deadline() (deadline time.Time, set bool)
}

// Open turns a *study.Study into a Study. Package study sets it.
var Open func(study any) any

// Of returns the hidden methods of a *study.Study.
func Of[Trial any](study any) Study[Trial] { return Open(study).(Study[Trial]) }
