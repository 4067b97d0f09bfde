"""ebbtide, with no option but the tolerance."""

from typing import Any

import ebbtide
from adapters import MANY, Method, of_cv_model, of_model
from problem import Answer, Problem

library: Any = ebbtide


def solve(problem: Problem, tol: float) -> Answer:
    X, y, alpha = problem.X, problem.y, float(problem.alphas[0])
    common = {"fit_intercept": problem.fit_intercept, "tol": tol}
    if problem.folds:
        return of_cv_model(library.LassoCV(alphas=problem.alphas, cv=problem.folds, **common).fit(X, y))
    if problem.is_path:
        path = library.glm_path(X, y, family=problem.family, alphas=problem.alphas, l1_ratio=problem.l1_ratio, **common)
        return Answer(path.coefs, path.intercepts)
    if problem.family == "gaussian" and problem.l1_ratio == 1:
        model = library.Lasso(alpha, max_iter=MANY, **common)
    elif problem.family == "gaussian" and problem.l1_ratio == 0:
        model = library.Ridge(alpha * len(y), **common)
    else:
        model = library.GLM(family=problem.family, alpha=alpha, l1_ratio=problem.l1_ratio, max_iter=MANY, **common)
    return of_model(model.fit(X, y))


def methods(problem: Problem) -> dict[str, Method]:
    return {"default": solve}
