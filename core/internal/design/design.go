// Package design computes the products that a solver asks of a matrix. It
// centres and weights the values as it reads them, so it never changes the
// caller's data and needs no float64 copy of it.
//
// Work is cut by the data's size alone, so results do not depend on the number
// of threads.
package design

import (
	"math"

	"ebbtide/core/arena"
	"ebbtide/core/internal/linalg"
	"ebbtide/core/internal/parallel"
	"ebbtide/core/matrix"
	"ebbtide/internal/invalid"
)

const (
	segment    = linalg.ReadLength // values of one line that are handled at a time
	taskValues = 1 << 17           // a task this large pays for handing it to a thread
)

// A Design is the matrix X - Mean with row i weighted by Weights[i]. Its
// "standardized" columns are also multiplied by Root and Scale.
type Design struct {
	Rows, Cols int
	Weights    []float64 // sum to one
	Root       []float64 // of each weight
	Mean       []float64 // of each column; zeros without centring
	Scale      []float64 // one over each column's weighted norm; zero for a zero column

	layout
	pool parallel.Pool
}

// layout is what differs between row-major and column-major data.
type layout interface {
	at(i, j int) float64
	// moments adds up w*d and w*d*d per column, where d = x - Mean.
	moments(sum, squares []float64) error
	// Gradient sets residual to y - (X - Mean)*coef, and gradient to
	// (X - Mean)' * Weights * residual, in float64 from the original values.
	Gradient(coef, y, residual, gradient []float64) error
	// columnVectors are the standardized columns listed.
	columnVectors(columns []int) linalg.Vectors
	// rowVectors are the centred rows, multiplied by Root and by factors.
	rowVectors(factors []float64) linalg.Vectors
	// narrow writes the standardized columns listed to dst, stride apart.
	narrow(scratch *arena.Arena, columns []int, dst []float32, stride int) error
}

// New reads X once, to measure its columns and to refuse values that are not
// finite. weights may be nil, and need not sum to one.
func New(pool parallel.Pool, scratch *arena.Arena, x matrix.Matrix, weights []float64, centre bool) (*Design, error) {
	rows, cols := x.Dims()
	d := &Design{
		Rows: rows, Cols: cols, pool: pool,
		Weights: arena.Make[float64](scratch, rows), Root: arena.Make[float64](scratch, rows),
		Mean: arena.Make[float64](scratch, cols), Scale: arena.Make[float64](scratch, cols),
	}
	source, order, err := newSource(x)
	if err != nil {
		return nil, err
	}
	if order == matrix.RowMajor {
		d.layout = newRowMajor(d, scratch, source)
	} else {
		d.layout = newColMajor(d, scratch, source)
	}
	heaviest := d.setWeights(weights)
	if centre {
		// Sums about a real row lose nothing to a large offset, and are exactly
		// zero for a constant column.
		for j := range d.Mean {
			d.Mean[j] = d.at(heaviest, j)
		}
	}
	return d, d.measure(arena.Make[float64](scratch, cols), centre)
}

func (d *Design) setWeights(weights []float64) (heaviest int) {
	if weights == nil {
		weight := 1 / float64(d.Rows)
		root := math.Sqrt(weight)
		for i := range d.Weights {
			d.Weights[i], d.Root[i] = weight, root
		}
		return 0
	}
	for i, weight := range weights {
		if weight > weights[heaviest] {
			heaviest = i
		}
	}
	var total float64
	for _, weight := range weights {
		total += weight / weights[heaviest]
	}
	for i, weight := range weights {
		d.Weights[i] = weight / weights[heaviest] / total
		d.Root[i] = math.Sqrt(d.Weights[i])
	}
	return heaviest
}

func (d *Design) measure(sum []float64, centre bool) error {
	squares := d.Scale
	if err := d.moments(sum, squares); err != nil {
		return err
	}
	for j, variance := range squares {
		if math.IsNaN(variance) || math.IsInf(variance, 0) {
			return d.badColumn(j)
		}
		if centre {
			d.Mean[j] += sum[j]
			variance -= sum[j] * sum[j]
		}
		d.Scale[j] = 0
		if variance > 1e-300 { // below that, the square of Scale overflows
			d.Scale[j] = 1 / math.Sqrt(variance)
		}
	}
	return nil
}

func (d *Design) badColumn(j int) error {
	for i := range d.Rows {
		if value := d.at(i, j); math.IsNaN(value) || math.IsInf(value, 0) {
			return invalid.Errorf("X[%d, %d] is %s; drop or impute it before fitting", i, j, Spell(value))
		}
	}
	return invalid.Errorf("column %d of X has values too large to square; rescale it before fitting", j)
}

// Spell names a value that is not finite.
func Spell(value float64) string {
	if math.IsNaN(value) {
		return "NaN"
	}
	return "infinite"
}

// Gram returns the products of the standardized columns listed, which must
// ascend, in the lower triangle.
func (d *Design) Gram(owner *arena.Arena, columns []int) (linalg.Square, error) {
	return linalg.Products(d.pool, owner, d.columnVectors(columns))
}

// RowGram returns the products of the centred rows, each multiplied by Root and
// by a factor per column, in the lower triangle.
func (d *Design) RowGram(owner *arena.Arena, factors []float64) (linalg.Square, error) {
	return linalg.Products(d.pool, owner, d.rowVectors(factors))
}

// Stride is the length of a float32 column: the rows, padded with zeros.
func (d *Design) Stride() int {
	// An odd number of cache lines spreads a transposed block over all cache sets.
	return ((d.Rows+15)/16 | 1) * 16
}

// Float32Columns returns the standardized columns listed, which must ascend,
// one after another and Stride apart.
func (d *Design) Float32Columns(owner *arena.Arena, columns []int) ([]float32, error) {
	dst := arena.Make[float32](owner, len(columns)*d.Stride())
	return dst, d.narrow(owner, columns, dst, d.Stride())
}
