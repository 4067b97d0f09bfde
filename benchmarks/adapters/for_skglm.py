"""skglm, through its solvers, which skips the estimators' validation. It has no multinomial loss.

GramCD, and AndersonCD for the logistic loss, are left out: they take long to compile, and were slower on W1 and W5.
"""

from functools import partial

import numpy as np
from skglm import datafits, penalties, solvers

from adapters import THREADS, Method, by_column, cross_validated
from problem import Answer, Problem

DATAFITS = {"gaussian": "Quadratic", "binomial": "Logistic", "poisson": "Poisson", "gamma": "Gamma"}
ROUNDS = 1000  # of working sets


def path(problem: Problem, tol: float, solver: str) -> Answer:
    X, (rows, columns) = by_column(problem), problem.X.shape
    y = 2 * problem.y - 1 if problem.family == "binomial" else problem.y
    engine = getattr(solvers, solver)(tol=tol, max_iter=ROUNDS, fit_intercept=problem.fit_intercept)
    weights, eta = np.zeros(columns + problem.fit_intercept, X.dtype), np.zeros(rows, X.dtype)
    fits = np.zeros((len(problem.alphas), columns + 1))
    for fit, alpha in zip(fits, problem.alphas, strict=True):
        datafit = getattr(datafits, DATAFITS[problem.family])()
        penalty = penalties.L1(alpha) if problem.l1_ratio == 1 else penalties.L1_plus_L2(alpha, problem.l1_ratio)
        weights = engine.solve(X, y, datafit, penalty, weights, eta)[0]  # it updates eta in place
        fit[: len(weights)] = weights
    return Answer(fits[:, :-1], fits[:, -1])


def methods(problem: Problem) -> dict[str, Method]:
    if problem.family not in DATAFITS:
        return {}
    if problem.family != "gaussian":
        return {"ProxNewton": partial(path, solver="ProxNewton")}

    descent = partial(path, solver="AndersonCD")
    return {"AndersonCD, 2 jobs": cross_validated(descent, THREADS)} if problem.folds else {"AndersonCD": descent}
