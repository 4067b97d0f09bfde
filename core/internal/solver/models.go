package solver

import (
	"math"

	"ebbtide/core/internal/linalg"
	"ebbtide/core/internal/loss"
)

// A curvature is H, the Hessian over the working set, applied to d, the
// distance moved so far in this round.
type curvature interface {
	// describe starts a round. It writes each coordinate's entry of H with itself, and with its class's intercept.
	describe(starts []int, own, coupling []float64)
	// enter must come before product and move are used on a class.
	enter(class int)
	// product returns element k of H*d.
	product(k int) float64
	// products writes all of H*d.
	products(dst []float64)
	// move adds delta to element k of d.
	move(k int, delta float64)
	// try returns step'H*d and step'H*step.
	try(step []float64) (cross, square float64)
	// accept adds the step last tried to d.
	accept()
	// resolution is how far one round can shrink the violation before rounding rules.
	resolution() float64
	// cost is the values that one move reads.
	cost() int
}

const (
	// Up to this many coordinates, a Gram matrix costs less than a float32 copy and a dozen sweeps over it.
	smallGram        = 160
	singleResolution = 1e-6
	// A float32 Hessian's diagonal is raised by this factor, so that rounding cannot make a flat direction fall.
	stiffening = 1 + 4*singleResolution
	// A Hessian serves until the predictors have moved this far.
	mostDrift = 0.05
	// A sample has this many rows for each coordinate, and at least leastSample.
	sampleRatio, leastSample = 100, 8192
)

// models chooses each round's curvature. Its costs ignore the number of
// threads, so that the result does not depend on it.
type models struct {
	*Solver
	resident loss.Resident // or nil
	columns  columnCurvature
	gram     gramCurvature

	whole    bool // every round uses the exact Hessian of all columns
	cramped  bool // there is room neither for that nor for a copy of them
	precise  bool // float32 has proved too coarse
	allRows  bool // a sample has proved too coarse
	visits   int  // to columns: in all, or for a loss that is not quadratic, in the last round
	drift    float64
	onGram   bool
	singular bool // some Hessian could not be factored as it was
}

func newModels(s *Solver) models {
	resident, _ := s.data.(loss.Resident)
	room := s.scratch.Room()
	return models{
		Solver: s, resident: resident, whole: WantsWhole(s.Shape, s.Solves, room), cramped: room/4 < min(linalg.SquareBytes(s.Size()), s.Bytes/2),
		columns: columnCurvature{solver: s, owner: s.scratch.Child(), round: s.scratch.Child()},
		gram:    gramCurvature{pool: s.pool, owner: s.scratch.Child()},
	}
}

// WantsWhole says that so many solutions are best served by the Gram matrix of every column.
func WantsWhole(shape *loss.Shape, solves, room int) bool {
	repays := shape.Quadratic && !shape.Sparse && shape.Cols <= shape.Rows && shape.Cols <= 50*solves
	return shape.Size() <= smallGram || repays && 3*linalg.SquareBytes(shape.Size()) <= min(room, max(64<<20, 2*shape.Bytes))
}

func (m *models) exactAndWhole() bool { return m.gram.exact && m.gram.matrix.N == m.Size() }

// gramFits allows for the matrix and its factor.
func (m *models) gramFits(count int) bool {
	allowed := max(48<<20, m.Bytes/2)
	if m.penalties.none() || m.precise {
		allowed = max(512<<20, 2*m.Bytes)
	}
	bytes := 2 * linalg.SquareBytes(count)
	return bytes <= allowed && bytes-m.gram.bytes() <= m.scratch.Room()/2
}

// copyCost returns the values in the working set's columns, and whether there is room to copy them.
func (m *models) copyCost() (values int, fits bool) {
	if m.resident == nil {
		return 0, false
	}
	for _, columns := range m.set.Columns {
		some, possible := m.resident.CopyCost(columns)
		if !possible {
			return 0, false
		}
		values += some
	}
	bytes := 4 * values
	if m.Sparse {
		bytes *= 2
	}
	return values, min(bytes, m.Bytes)+m.Rows*(20+20*m.Classes) <= m.scratch.Room()/2+m.columns.bytes
}

// gramVisits is how many visits to columns cost as much as a Gram matrix.
func (m *models) gramVisits(count, values int) int {
	c, v, rows := float64(count), float64(values), float64(m.Rows)
	if m.Sparse {
		return int((v*v/rows + 2*c*c + c*c*c/100) / (2.5*v/c + 20))
	}
	return int(c * c / 20 * max(1, c/rows) * float64(min(2, m.Classes)))
}

// sample is the number of rows to estimate a Hessian from, or zero for all.
func (m *models) sample(count int) int {
	if rows := max(leastSample, sampleRatio*count); !m.Quadratic && !m.allRows && 3*rows <= m.Rows {
		return rows
	}
	return 0
}

// prepare returns the round's curvature, and the sweeps that it is good for.
// Sweeps go over columns until they have cost what a Gram matrix would, which
// then makes them nearly free and allows exact Newton steps.
func (m *models) prepare() (model curvature, budget int, err error) {
	model, budget, err = m.choose()
	count := m.gram.matrix.N
	if err != nil || !m.onGram || m.precise || count < leastTriangle || 4*m.set.support < count || m.scratch.Room() < m.gram.bytes() {
		return model, budget, err
	}
	return &m.gram.triangle, budget, m.gram.triangle.update(m.Solver, &m.gram)
}

func (m *models) choose() (model curvature, budget int, err error) {
	count := m.set.Count()
	if m.whole {
		return m.exactGram(count)
	}
	values, copyFits := m.copyCost()
	gramFits := m.gramFits(count)
	price := m.gramVisits(count, values)
	if m.penalties.smooth() && count > 2*m.Rows*m.Classes {
		gramFits = gramFits && m.precise // conjugate gradients need about a step a row
	}
	left := price - m.visits
	switch {
	case m.Quadratic && (m.onGram || m.iterations > m.MaxIter/4):
		left = 0
	case !m.Quadratic && left > 0: // a Hessian serves one round, and so does what was spent instead
		left = price
	}
	switch {
	case !copyFits || gramFits && (m.precise || m.exactAndWhole() && m.Quadratic || m.sample(count) > 0 && !m.Sparse):
		return m.exactGram(count)
	case gramFits && left < 3*count && (m.Sparse || m.Classes > 1):
		return m.exactGram(count)
	case gramFits && left < 3*count:
		return m.copiedGram(count)
	case gramFits:
		budget = min(mostRoundSweeps, left/count+1)
	default:
		budget = mostRoundSweeps
	}
	m.gram.release()
	m.onGram, m.drift = false, 0
	return &m.columns, budget, m.columns.copy(true)
}

func (m *models) stale() bool { return !m.Quadratic && !(m.drift <= mostDrift) }

func (m *models) exactGram(count int) (curvature, int, error) {
	m.onGram = true
	if m.gram.exact && m.gram.matrix.N == count && !m.stale() {
		return &m.gram, mostRoundSweeps, nil
	}
	m.columns.release()
	request := m.set.Request
	if m.drift = 0; m.sample(count) > 0 {
		request.Spacing = m.totals.Curvature / float64(m.sample(count))
	}
	err := m.gram.compute(m.data, m.point, request)
	if err == nil && request.Spacing > 0 && m.sampleMissesAColumn() {
		m.allRows, request.Spacing = true, 0
		err = m.gram.compute(m.data, m.point, request)
	}
	return &m.gram, mostRoundSweeps, err
}

// sampleMissesAColumn looks for one, such as a rare level's, whose spread lies in rows that were left out.
func (m *models) sampleMissesAColumn() bool {
	first := 0
	for _, columns := range m.set.Columns {
		intercept := m.gram.matrix.Row(first)[first:]
		for k, j := range columns {
			spread := m.gram.matrix.Row(first + 1 + k)[first+1+k]
			if intercept[0] > 0 {
				spread -= intercept[1+k] * intercept[1+k] / intercept[0]
			}
			if m.Scale[j] != 0 && spread < 0.02*max(intercept[0], m.totals.Curvature/float64(10*m.Classes)) {
				return true
			}
		}
		first += 1 + len(columns)
	}
	return false
}

func (m *models) copiedGram(count int) (curvature, int, error) {
	renew := m.gram.exact || m.stale() || !m.onGram
	if m.onGram = true; renew {
		m.gram.forget()
		m.drift = 0
	}
	if err := m.columns.copy(renew); err != nil {
		return nil, 0, err
	}
	return &m.gram, mostRoundSweeps, m.gram.extend(&m.columns, count, m.Size())
}

// learn takes note of a round. misled says that it solved its quadratic, to little avail.
func (m *models) learn(model curvature, e effort, step stride, misled bool) {
	wasFresh, single := m.drift == 0 || m.Quadratic, model.resolution() == singleResolution
	if m.drift += step.drift; !m.Quadratic {
		m.visits = 0
	}
	if m.visits += e.visits; e.newton || !e.settled && (m.onGram || !m.Quadratic) {
		m.visits = math.MaxInt / 2
	}
	// Far from the solution, even the true Hessian may mislead.
	local := m.Quadratic || step.drift < 4*mostDrift
	switch {
	case single && (step.length == 0 || m.onGram && !e.settled && e.sweeps >= mostRoundSweeps):
		m.precise = true
	case !local || !misled && step.length == 1:
	case !wasFresh:
		m.drift = math.Inf(1)
	case m.gram.exact && m.sample(m.gram.matrix.N) > 0:
		m.allRows, m.drift = true, math.Inf(1)
	case single && (m.onGram || m.Quadratic):
		m.precise = true
	}
}
