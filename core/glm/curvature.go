package glm

import (
	"ebbtide/core/arena"
	"ebbtide/core/internal/design"
	"ebbtide/core/internal/kernel"
	"ebbtide/core/internal/linalg"
	"ebbtide/core/internal/parallel"
)

// A curvature is H, the Gram matrix of the working set's standardized columns,
// applied to d, the distance moved so far in this round.
type curvature interface {
	// product returns element k of H*d.
	product(k int) float64
	// move adds delta to element k of d.
	move(k int, delta float64)
	// try returns how much d'Hd/2 would grow if step were added to d.
	try(step []float64) float64
	// accept adds the step last tried to d.
	accept()
	// resolution is how far one round can shrink the updates before rounding rules.
	resolution() float64
	// cost is the values that one move reads.
	cost() int
}

// columnCurvature keeps float32 columns, and their combination X*d. Half the
// bytes make a sweep twice as fast.
type columnCurvature struct {
	x       *design.Design
	owner   *arena.Arena
	columns []int
	copies  [][]float32 // one for each time that the working set grew
	// Column j is in copies[copyOf[j]-1], at offset[j].
	copyOf, offset []int
	missing        []int

	unit         float64 // of fitted and trial, to keep them in float32's range
	fitted       []float32
	trial        []float32
	pending      []float32 // a move is applied in the same pass as the next product
	pendingDelta float32
}

func newColumnCurvature(x *design.Design, scratch *arena.Arena) columnCurvature {
	return columnCurvature{
		x: x, owner: arena.New(), copyOf: arena.Make[int](scratch, x.Cols),
		offset: arena.Make[int](scratch, x.Cols), missing: arena.Make[int](scratch, x.Cols),
	}
}

// cover starts a round over the columns, copying those that are new.
func (c *columnCurvature) cover(columns []int, unit float64) error {
	missing := c.missing[:0]
	for _, j := range columns {
		if c.copyOf[j] == 0 {
			c.copyOf[j], c.offset[j] = len(c.copies)+1, len(missing)*c.x.Stride()
			missing = append(missing, j)
		}
	}
	if len(missing) > 0 {
		values, err := c.x.Float32Columns(c.owner, missing)
		if err != nil {
			return err
		}
		c.copies = append(c.copies, values)
	}
	if c.fitted == nil {
		c.fitted, c.trial = arena.Make[float32](c.owner, c.x.Stride()), arena.Make[float32](c.owner, c.x.Stride())
	}
	clear(c.fitted)
	c.columns, c.unit, c.pending = columns, unit, nil
	return nil
}

func (c *columnCurvature) release() {
	if c.fitted != nil {
		c.owner.Free()
		clear(c.copyOf)
		c.copies, c.fitted, c.trial, c.pending = nil, nil, nil, nil
	}
}

func (c *columnCurvature) column(k int) []float32 {
	j := c.columns[k]
	return c.copies[c.copyOf[j]-1][c.offset[j]:][:len(c.fitted)]
}

// dot applies the pending move, and returns fitted . v.
func (c *columnCurvature) dot(v []float32) float64 {
	moved, delta := c.pending, c.pendingDelta
	if c.pending = nil; moved == nil {
		return float64(kernel.Dot32(c.fitted, v))
	}
	return float64(kernel.AxpyDot32(moved, c.fitted, v, delta))
}

func (c *columnCurvature) product(k int) float64 { return c.dot(c.column(k)) * c.unit }

func (c *columnCurvature) move(k int, delta float64) {
	c.pending, c.pendingDelta = c.column(k), float32(delta/c.unit)
}

func (c *columnCurvature) try(step []float64) float64 {
	clear(c.trial)
	for k, delta := range step {
		if delta != 0 {
			kernel.Axpy32(c.column(k), c.trial, float32(delta/c.unit))
		}
	}
	return (c.dot(c.trial) + float64(kernel.Dot32(c.trial, c.trial))/2) * c.unit * c.unit
}

func (c *columnCurvature) accept()             { c.pending, c.pendingDelta = c.trial, 1 }
func (c *columnCurvature) resolution() float64 { return 1e-6 }
func (c *columnCurvature) cost() int           { return len(c.fitted) }

// gramCurvature keeps H itself in float64, so a move costs nothing per row.
type gramCurvature struct {
	x              *design.Design
	pool           parallel.Pool
	owner          *arena.Arena
	matrix         linalg.Square
	applied, trial []float64 // H*d and H*step
}

func (g *gramCurvature) covers(count int) bool { return g.matrix.N == count }

// cover starts a round over the columns.
func (g *gramCurvature) cover(columns []int) (err error) {
	if g.covers(len(columns)) {
		clear(g.applied)
		return nil
	}
	g.owner.Free()
	g.applied, g.trial = arena.Make[float64](g.owner, len(columns)), arena.Make[float64](g.owner, len(columns))
	if g.matrix, err = g.x.Gram(g.owner, columns); err != nil {
		return err
	}
	return g.matrix.Mirror(g.pool)
}

func (g *gramCurvature) product(k int) float64     { return g.applied[k] }
func (g *gramCurvature) move(k int, delta float64) { kernel.Axpy(g.matrix.Row(k), g.applied, delta) }

func (g *gramCurvature) try(step []float64) float64 {
	clear(g.trial)
	for k, delta := range step {
		if delta != 0 {
			kernel.Axpy(g.matrix.Row(k), g.trial, delta)
		}
	}
	return kernel.Dot(step, g.applied) + kernel.Dot(step, g.trial)/2
}

func (g *gramCurvature) accept()             { kernel.Axpy(g.trial, g.applied, 1) }
func (g *gramCurvature) resolution() float64 { return 1e-10 }
func (g *gramCurvature) cost() int           { return g.matrix.N }
