package gp

import "math"

// The settings of a kernel, all logarithms. One for each axis follows them.
const (
	signal      = iota // deviation of the smooth part, at the top level
	signalSlope        // how it changes towards the lowest
	drift              // how fast the smooth part changes from level to level
	driftBend          // how much faster it does at low levels
	luck               // the same three for what belongs to one point alone
	luckSlope
	luckDrift
	headStart // deviation of a point's own lead at the lowest level, which is gone by the top
	firstAxis // the axes' settings are their inverse length scales
)

// levelVariance leaves the mean of each level all but free.
const levelVariance = 4

// Settings are a kernel's hyperparameters. Those that it lacks have their prior means.
type Settings []float64

// prior returns the mean and the deviation of a setting.
func prior(setting, axes int) (mean, deviation float64) {
	if setting >= firstAxis {
		return -math.Log(0.35 * math.Sqrt(float64(axes))), 0.8
	}
	p := [...][2]float64{
		signal: {0, 1}, signalSlope: {0, 0.7}, drift: {-1.5, 1}, driftBend: {0, 0.7},
		luck: {-1.3, 0.7}, luckSlope: {0, 1.5}, luckDrift: {-1.5, 0.7}, headStart: {-1.5, 1},
	}[setting]
	return p[0], p[1]
}

func (s Settings) completed(axes int) Settings {
	whole := append(make(Settings, 0, firstAxis+axes), s...)
	for len(whole) < firstAxis+axes {
		mean, _ := prior(len(whole), axes)
		whole = append(whole, mean)
	}
	return whole
}

// between returns the covariances of two levels: the smooth part's, and the luck's.
func (s Settings) between(a, b float64) (smooth, own float64) {
	depths := 2 - a - b
	power := math.Exp(s[driftBend])
	smooth = 2*s[signal] + s[signalSlope]*depths - math.Exp(s[drift])*math.Abs(math.Pow(1-a, power)-math.Pow(1-b, power))
	own = 2*s[luck] + s[luckSlope]*depths - math.Exp(s[luckDrift])*math.Abs(a-b)
	return math.Exp(smooth), math.Exp(own) + math.Exp(2*s[headStart])*math.Sqrt((1-a)*(1-b))
}

// apart is the squared distance along one axis. Categories are all equally far apart.
func apart(a, b float64) float64 {
	if square := (a - b) * (a - b); square < 1 {
		return square
	}
	return 1
}

// matern returns the Matérn 3/2 correlation of two points, and its derivative by
// their weighted squared distance.
func matern(a, b, weights []float64) (correlation, slope float64) {
	var square float64
	a, b = a[:len(weights)], b[:len(weights)]
	for axis, weight := range weights {
		square += weight * apart(a[axis], b[axis])
	}
	r := math.Sqrt(3 * square)
	decay := math.Exp(-r)
	return (1 + r) * decay, -1.5 * decay
}
