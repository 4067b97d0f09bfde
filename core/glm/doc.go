// Package glm fits penalized linear models and returns all their scratch memory
// to the OS before each call ends.
//
// A fit minimizes
//
//	sum_i w_i (y_i - intercept - x_i.b)^2 / (2 sum_i w_i)
//	    + Alpha * (L1Ratio * |b|_1 + (1 - L1Ratio)/2 * |b|_2^2)
//
// which is scikit-learn's elastic net. L1Ratio 1 is the Lasso, and 0 is ridge
// regression. Start from [DefaultOptions] and call [Fit].
//
// Whatever precision the solver works in, it stops only on a test made in
// float64 on the caller's data. Results do not depend on the number of threads.
package glm
