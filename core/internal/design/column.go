package design

import "ebbtide/core/internal/kernel"

// A Column is one of a Store's. To Axpy and AxpyDot, nil weights are ones.
type Column struct {
	Values []float32
	rows   []int32 // nil for a dense column
}

// Dot returns the column's product with v.
func (c Column) Dot(v []float32) (sum float32) {
	if c.rows == nil {
		return kernel.Dot32(c.Values, v)
	}
	values := c.Values[:len(c.rows)]
	for k, i := range c.rows {
		sum += values[k] * v[i]
	}
	return sum
}

// Axpy adds a * weights * column to y.
func (c Column) Axpy(weights, y []float32, a float32) {
	switch values := c.Values[:len(c.rows)]; {
	case c.rows == nil && weights == nil:
		kernel.Axpy32(c.Values, y, a)
	case c.rows == nil:
		kernel.WeightedAxpy32(c.Values, weights, y, a)
	case weights == nil:
		for k, i := range c.rows {
			y[i] += a * values[k]
		}
	default:
		weights = weights[:len(y)]
		for k, i := range c.rows {
			y[i] += a * values[k] * weights[i]
		}
	}
}

// AxpyDot is Axpy, and then next.Dot(y): in one pass if both are dense.
func (c Column) AxpyDot(weights, y []float32, a float32, next Column) float32 {
	switch {
	case c.rows != nil || next.rows != nil || len(c.Values) != len(next.Values):
		c.Axpy(weights, y, a)
		return next.Dot(y)
	case weights == nil:
		return kernel.AxpyDot32(c.Values, y, next.Values, a)
	default:
		return kernel.WeightedAxpyDot32(c.Values, weights, y, next.Values, a)
	}
}

// Square returns the sum of weights * column^2.
func (c Column) Square(weights []float32) (sum float32) {
	if c.rows == nil {
		return kernel.WeightedSquare32(c.Values, weights)
	}
	values := c.Values[:len(c.rows)]
	for k, i := range c.rows {
		sum += values[k] * values[k] * weights[i]
	}
	return sum
}
