package study

import (
	"fmt"
	"strings"
)

// While no trial has completed, the search gives up after this many errors in a
// row with one cause, or ten times as many failures of any kind.
const mostEqualErrors = 10

// failures counts what has gone wrong in this run.
type failures struct {
	total  int
	inARow int // errors since a trial last completed
	equal  int // those at the end that share their cause
	cause  string
	last   int // the number of the latest failure
}

func (f *failures) count(end ended) {
	if end.State == Completed {
		f.inARow, f.equal = 0, 0
		return
	}
	f.total, f.last = f.total+1, end.Number
	if end.State != Failed || end.Skipped {
		return // the configuration is at fault, not the script
	}
	if !end.diverged {
		f.inARow++
	}
	message := strings.TrimSpace(end.Error)
	cause := message[strings.LastIndexByte(message, '\n')+1:] // a traceback ends with its exception
	if cause != f.cause {
		f.cause, f.equal = cause, 0
	}
	f.equal++
}

func (s *Study) tooManyErrors() bool {
	return s.options.MaxErrorsInARow > 0 && s.failures.inARow >= s.options.MaxErrorsInARow
}

func (s *Study) givenUp() bool {
	hopeless := s.options.MaxErrorsInARow == 0 && s.failures.equal >= mostEqualErrors || s.failures.total >= 10*mostEqualErrors
	return s.tooManyErrors() || s.best == nil && hopeless && !s.options.TolerateFailures
}

func (s *Study) allFailed() error {
	last, when := s.records[s.failures.last], ""
	switch {
	case s.best != nil:
		when = fmt.Sprintf(" of the last %d", s.failures.inARow)
	case s.failures.total == 0:
		when = " in an earlier run"
		for _, record := range s.records {
			if record.State != Interrupted && record.Number >= last.Number {
				last = record
			}
		}
	}
	if s.best == nil && !s.gaveUp {
		if err := s.record(event{GaveUp: true}); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w%s. Trial %d ended with:\n%s", ErrAllFailed, when, last.Number, last.Error)
}
