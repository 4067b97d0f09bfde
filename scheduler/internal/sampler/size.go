package sampler

// Size returns how many values a parameter may be given, or 0 if they never run out.
func (s *Sampler) Size(param int) int64 {
	if s.strategy == Independent {
		return 0
	}
	return s.axis(param).Size()
}
