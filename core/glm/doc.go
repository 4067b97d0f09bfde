// Package glm fits generalized linear models, and returns all their scratch
// memory to the OS before each call ends.
//
// With d the family's unit deviance, and mu the inverse link of
// intercept + x_i.b + offset_i, a fit minimizes
//
//	sum_i w_i d(y_i, mu_i) / (2 sum_i w_i)
//	    + Alpha * sum_j PenaltyFactor_j * (L1Ratio * |b_j| + (1 - L1Ratio)/2 * b_j^2)
//
// For the Gaussian family that is scikit-learn's elastic net: L1Ratio 1 is the
// Lasso, and 0 is ridge regression. Start from [DefaultOptions], and call [Fit]
// for one penalty, [Path] for many, or [CrossValidate] to choose among them.
// [Predict] and [Deviance] apply a [Model] to new rows, under the same options.
//
// X is one of the types of package [ebbtide/core/matrix]. A call borrows its
// [Problem], and ends early if its context does. Any number may run at once.
// Running out of iterations is no error: see [Model.Converged].
//
// Whatever precision the solver works in, it stops only on a test made in
// float64 from the caller's data. Results do not depend on the number of threads.
package glm
