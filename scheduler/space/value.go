package space

import (
	"bytes"
	"encoding/json"
	"math"
	"reflect"
	"strconv"

	"ebbtide/internal/invalid"
)

// A Value is a whole number, a real number, text or a boolean, and stays what
// it is through JSON. The zero Value is none: the value of an inactive parameter.
type Value struct{ held any }

// Of wraps any Go integer, float, string or bool. Anything else gives none.
func Of(x any) Value {
	switch v := reflect.ValueOf(x); {
	case v.CanInt():
		return Value{v.Int()}
	case v.CanUint() && v.Uint() <= math.MaxInt64:
		return Value{int64(v.Uint())}
	case v.CanFloat() && finite(v.Float()):
		return Value{v.Float()}
	case v.Kind() == reflect.String:
		return Value{v.String()}
	case v.Kind() == reflect.Bool:
		return Value{v.Bool()}
	}
	return Value{}
}

// Any returns an int64, a float64, a string, a bool or nil.
func (v Value) Any() any { return v.held }

// IsZero reports whether v is none.
func (v Value) IsZero() bool { return v.held == nil }

// Float returns a number of either kind, and NaN for anything else.
func (v Value) Float() float64 {
	switch held := v.held.(type) {
	case int64:
		return float64(held)
	case float64:
		return held
	}
	return math.NaN()
}

// String writes v as JSON.
func (v Value) String() string {
	text, _ := v.MarshalJSON()
	return string(text)
}

// Equal is Python's equality, under which 1 is 1.0 and true.
func (v Value) Equal(other Value) bool { return v == other || v.number() == other.number() }

func (v Value) number() float64 {
	if truth, isBool := v.held.(bool); isBool {
		return map[bool]float64{true: 1}[truth]
	}
	return v.Float()
}

// MarshalJSON gives a real number a point or an exponent.
func (v Value) MarshalJSON() ([]byte, error) {
	text, err := json.Marshal(v.held)
	if _, isReal := v.held.(float64); isReal && !bytes.ContainsAny(text, ".e") {
		text = append(text, ".0"...)
	}
	return text, err
}

// UnmarshalJSON takes a number with no point or exponent as whole.
func (v *Value) UnmarshalJSON(text []byte) error {
	if err := json.Unmarshal(text, &v.held); err != nil {
		return err
	}
	switch v.held.(type) {
	case []any, map[string]any:
		return invalid.Errorf("%s is not a number, text or a boolean", text)
	case float64:
		if !bytes.ContainsAny(text, ".eE") {
			whole, err := strconv.ParseInt(string(text), 10, 64)
			if err != nil {
				return invalid.Errorf("%s does not fit 64 bits", text)
			}
			v.held = whole
		}
	}
	return nil
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
