package space

import (
	"fmt"
	"slices"

	"ebbtide/internal/invalid"
)

// A Space is the parameters declared so far, numbered in order. A name may
// stand for several parameters, under different conditions. The zero Space is empty.
type Space struct {
	params []Param
	byKey  map[string]int
}

func key(p Param) string { return fmt.Sprintf("%q%v", p.Name, p.Conditions) }

// Len returns the number of parameters.
func (s *Space) Len() int { return len(s.params) }

// Param returns a parameter by its number.
func (s *Space) Param(id int) Param { return s.params[id] }

// Find returns the number of the parameter with p's name and conditions.
func (s *Space) Find(p Param) (id int, found bool) {
	id, found = s.byKey[key(p)]
	return id, found
}

// Add appends a normalized parameter that Find does not know.
func (s *Space) Add(p Param) {
	if s.byKey == nil {
		s.byKey = map[string]int{}
	}
	s.byKey[key(p)] = len(s.params)
	s.params = append(s.params, p)
}

// Active reports whether p's conditions hold, given the values so far by name.
func (s *Space) Active(p Param, values map[string]Value) (bool, error) {
	for _, condition := range p.Conditions {
		value, has := values[condition.Name]
		if !has && !slices.ContainsFunc(s.params, func(q Param) bool { return q.Name == condition.Name }) {
			return false, invalid.Errorf("parameter %q depends on %q, which must be declared first", p.Name, condition.Name)
		}
		if !has || !slices.ContainsFunc(condition.Values, value.Equal) {
			return false, nil
		}
	}
	return true, nil
}
