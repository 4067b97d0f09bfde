"""Seeded problems for the benchmarks."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Problem:
    X: NDArray[Any]
    y: NDArray[Any]
    alpha: float
    estimator: str = "Lasso"

    def objective(self, model: Any) -> float:
        coef = model.coef_.astype(np.float64)
        residual = self.y - self.X.astype(np.float64) @ coef - model.intercept_
        if self.estimator == "Ridge":
            return float(residual @ residual + self.alpha * coef @ coef)
        return float(np.mean(residual**2) / 2 + self.alpha * np.abs(coef).sum())


def lasso_loop() -> Problem:
    """W1: uniform columns, half the coefficients zero, and no noise. Its optimal objective is 391.66305043."""
    rng = np.random.default_rng(1)
    X = rng.uniform(-100, 100, (2000, 1000))
    return Problem(X, X @ sparse_coefficients(rng, 1000, 500) + rng.standard_normal(), alpha=1.0)


def sparse_coefficients(rng: np.random.Generator, count: int, nonzero: int) -> NDArray[Any]:
    values = rng.standard_normal(nonzero)
    coef = np.zeros(count)
    coef[rng.choice(count, nonzero, replace=False)] = values
    return coef


def correlated(rows: int, columns: int, correlation: float, alpha_share: float) -> Problem:
    """Neighbouring columns correlate, and alpha is a share of the smallest that gives all zeros."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((rows, columns))
    for j in range(1, columns):
        X[:, j] = correlation * X[:, j - 1] + np.sqrt(1 - correlation**2) * X[:, j]
    signal = X @ sparse_coefficients(rng, columns, 50)
    y = signal + rng.normal(1, signal.std() / 3, rows)
    return Problem(X, y, alpha_share * np.abs(X.T @ (y - y.mean())).max() / rows)


def converted(problem: Problem, dtype: type, order: Any) -> Problem:
    return replace(problem, X=problem.X.astype(dtype, order=order), y=problem.y.astype(dtype))


PROBLEMS: dict[str, Callable[[], Problem]] = {
    "W1": lasso_loop,
    "W1, Fortran order": lambda: converted(lasso_loop(), np.float64, "F"),
    "W1, float32": lambda: converted(lasso_loop(), np.float32, "C"),
    "W1, Ridge": lambda: replace(lasso_loop(), estimator="Ridge"),
    "correlated, 2,000 x 1,000": lambda: correlated(2000, 1000, 0.95, 1e-3),
    "wide, 500 x 20,000": lambda: correlated(500, 20_000, 0.6, 0.02),
    "tall, 200,000 x 100": lambda: correlated(200_000, 100, 0.5, 1e-3),
}
