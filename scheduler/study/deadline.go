package study

import "time"

// Deadline is when Options.Timeout ends the asking, if it is set.
func (s *Study) Deadline() (deadline time.Time, set bool) {
	const century = 100 * 365 * 86400 // longer would overflow a Duration
	return s.opened.Add(time.Duration(min(s.options.Timeout, century) * float64(time.Second))), s.options.Timeout > 0
}
