package study

import (
	"time"

	"ebbtide/scheduler/internal/driver"
)

// driven is a study as a [driver.Study].
type driven struct{ *Study }

func init() {
	driver.Open = func(study any) any { return driver.Study[Trial](driven{study.(*Study)}) }
}

func (s driven) Deadline() (deadline time.Time, set bool) {
	const century = 100 * 365 * 86400 // longer would overflow a Duration
	return s.opened.Add(time.Duration(min(s.options.Timeout, century) * float64(time.Second))), s.options.Timeout > 0
}
