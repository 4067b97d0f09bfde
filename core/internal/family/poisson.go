package family

// poisson is Tweedie's power 1 with the log link, in fewer operations.
type poisson struct{ tweedie }

func (poisson) Terms(y, eta float64) (loss, score, curvature float64) {
	mean := exp(eta)
	return xLogX(y) - y*eta - (y - mean), y - mean, mean
}
