"""scikit-learn's penalized least-squares estimators, solved by the library."""

import numbers
import re
import warnings
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from . import _fit
from ._fit import Array

_Self = TypeVar("_Self", bound="_LinearModel")

_FLOATS = [np.float64, np.float32]
_BOOLEAN = ((bool, np.bool_), "True or False")
_NUMBER = (numbers.Real, "a number")
_WHOLE = (numbers.Integral, "a whole number")


class _LinearModel(MultiOutputMixin, RegressorMixin, BaseEstimator):
    fit_intercept: bool
    positive: bool
    tol: float
    n_jobs: int | None

    def predict(self, X: ArrayLike) -> Array:
        """Returns `X @ coef_.T + intercept_`."""
        check_is_fitted(self)
        data = validate_data(self, X, accept_sparse=["csr", "csc", "coo"], reset=False)
        prediction: Array = data @ self.coef_.T + self.intercept_
        return prediction

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _check(self, **expected: tuple[Any, str]) -> None:
        """Checks types only: the library checks the values."""
        for name, (kind, description) in {
            "fit_intercept": _BOOLEAN,
            "positive": _BOOLEAN,
            "tol": _NUMBER,
            **expected,
        }.items():
            if not isinstance(getattr(self, name), kind):
                raise ValueError(f"{name} is {getattr(self, name)!r}; it must be {description}")

    def _check_word(self, name: str, *words: str) -> None:
        if str(getattr(self, name)).lower() not in words:
            raise ValueError(f"{name} is {getattr(self, name)!r}; use one of: {', '.join(words)}")

    def _convert(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Array, Array, Array | None]:
        """Returns X, a row per target, and the weights. The library finds NaN in a pass that it makes anyway."""
        if y is None:
            raise ValueError(f"{type(self).__name__} requires y to be passed, but the target y is None")
        data = _floats(X, input_name="X", estimator=self, ensure_2d=True)
        targets = _floats(y, input_name="y", estimator=self, ensure_2d=False)
        weights = None if sample_weight is None else np.asarray(sample_weight, dtype=np.float64)
        if weights is not None and weights.ndim > 1:
            raise ValueError(f"sample_weight has shape {weights.shape}; it must have one value per row")
        if weights is not None and weights.ndim == 0:
            weights = np.full(len(data), weights)
        return data, np.atleast_2d(targets.T), weights

    def _solve(self, X: Any, data: Array, targets: Array, weights: Array | None, **options: Any) -> _fit.Solution:
        options = {name: getattr(self, name) for name in ("tol", "fit_intercept", "positive", "n_jobs")} | options
        try:
            solution = _fit.fit(data, targets, weights, **options)
        except ValueError as error:
            raise ValueError(_name_column(str(error), X)) from None
        if not solution.converged.all():
            advice = "Raise max_iter or tol, or scale the features"
            if solution.iterations.max() < options["max_iter"]:
                advice = "X is too ill-conditioned; raise alpha, or scale the features"
            warnings.warn(
                f"{type(self).__name__} did not converge to tol={self.tol:g} in {solution.iterations.max()} "
                f"iterations; the duality gap is {solution.gap.max():.3e}. {advice}.",
                ConvergenceWarning,
                stacklevel=3,
            )
        return solution

    def _keep(self: _Self, X: Any, y: Any, data: Array, coef: Array, intercept: Array) -> _Self:
        """Runs last, so that a fit that fails leaves the estimator as it was."""
        validate_data(self, X, skip_check_array=True)
        coef, intercept = coef.astype(data.dtype, copy=False), intercept.astype(data.dtype, copy=False)
        self.coef_ = coef[0] if len(coef) == 1 else coef
        self.intercept_ = (intercept if np.asarray(y).ndim == 2 else intercept[0]) if self.fit_intercept else 0.0
        return self


def _floats(values: Any, *, ensure_2d: bool, **context: Any) -> Array:
    # scikit-learn's check takes longer than a small fit, so an array that needs nothing skips it.
    ready = type(values) is np.ndarray and values.dtype in _FLOATS and values.size > 0
    if not (ready and values.ndim in (2, 2 if ensure_2d else 1)):
        values = check_array(values, dtype=_FLOATS, ensure_2d=ensure_2d, ensure_all_finite=False, **context)
    return np.asarray(values)


def _name_column(message: str, X: Any) -> str:
    place = re.match(r"X\[\d+, (\d+)\] is \w+", message)
    if not place or not hasattr(X, "columns"):
        return message
    return f'{place[0]} (column "{X.columns[int(place[1])]}"){message[place.end() :]}'


class ElasticNet(_LinearModel):
    """Least squares with L1 and L2 penalties, as in scikit-learn.

    Minimizes `|y - Xw|^2 / (2n) + alpha * l1_ratio * |w|_1 + alpha * (1 - l1_ratio) / 2 * |w|^2`.

    `n_jobs` bounds the threads; None follows `OMP_NUM_THREADS`, or uses every core. `precompute`, `copy_X`,
    `selection` and `random_state` are accepted and change nothing: the solver chooses its own method, and never
    writes to X.

    A fit sets `coef_`, `intercept_`, `n_iter_` and `dual_gap_`, and holds no other memory.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: Any = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection
        self.n_jobs = n_jobs

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, check_input: bool = True
    ) -> "ElasticNet":
        """Fits dense X to y, which may have a column per target. Input is checked whatever `check_input` says."""
        self._check(alpha=_NUMBER, l1_ratio=_NUMBER, max_iter=_WHOLE, warm_start=_BOOLEAN)
        self._check_word("selection", "cyclic", "random")
        data, targets, weights = self._convert(X, y, sample_weight)
        start = getattr(self, "coef_", None) if self.warm_start else None
        solution = self._solve(
            X, data, targets, weights, alpha=self.alpha, l1_ratio=self.l1_ratio, max_iter=self.max_iter, start=start
        )
        self._keep(X, y, data, solution.coef, solution.intercept)
        single = len(targets) == 1
        self.n_iter_ = int(solution.iterations[0]) if single else solution.iterations.tolist()
        self.dual_gap_ = solution.gap[0] if single else solution.gap
        return self

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` as a sparse matrix with a row per target."""
        from scipy.sparse import csr_matrix

        return csr_matrix(np.atleast_2d(self.coef_))


class Lasso(ElasticNet):
    """Least squares with an L1 penalty, as in scikit-learn.

    Minimizes `|y - Xw|^2 / (2n) + alpha * |w|_1`. Its zeros are exact. See `ElasticNet` for the arguments.
    """

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        precompute: Any = False,
        copy_X: bool = True,
        max_iter: int = 1000,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(
            alpha,
            l1_ratio=1.0,
            fit_intercept=fit_intercept,
            precompute=precompute,
            max_iter=max_iter,
            copy_X=copy_X,
            tol=tol,
            warm_start=warm_start,
            positive=positive,
            random_state=random_state,
            selection=selection,
            n_jobs=n_jobs,
        )


class Ridge(_LinearModel):
    """Least squares with an L2 penalty, as in scikit-learn.

    Minimizes `|y - Xw|^2 + alpha * |w|^2`, where `alpha` may have a value per target. The solution is direct,
    unless `positive` is set. `solver`, `copy_X` and `random_state` are accepted and change nothing. See
    `ElasticNet` for `n_jobs`.
    """

    def __init__(
        self,
        alpha: ArrayLike = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> "Ridge":
        """Fits dense X to y, which may have a column per target."""
        self._check(max_iter=((numbers.Integral, type(None)), "a whole number or None"))
        self._check_word("solver", "auto", "svd", "cholesky", "lsqr", "sparse_cg", "sag", "saga", "lbfgs")
        data, targets, weights = self._convert(X, y, sample_weight)
        alphas = self._alphas(len(targets))
        # The library's loss is a mean, and this one a sum. Bad weights are left for the library to name.
        total = len(data) if weights is None else weights.sum()
        divisor = total if total > 0 else 1
        max_iter = 15000 if self.max_iter is None else self.max_iter

        # scikit-learn's tol bounds a gradient here, and the gap goes with that gradient's square.
        options = {"l1_ratio": 0, "max_iter": max_iter, "tol": self.tol * abs(self.tol) if self.positive else self.tol}

        coef, intercept = np.empty((len(targets), data.shape[1])), np.empty(len(targets))
        iterations = np.empty(len(targets), dtype=int)
        for alpha in np.unique(alphas):
            same = alphas == alpha
            part = self._solve(X, data, targets[same], weights, alpha=alpha / divisor, **options)
            coef[same], intercept[same], iterations[same] = part.coef, part.intercept, part.iterations
        self._keep(X, y, data, coef, intercept)
        self.n_iter_ = iterations
        self.solver_ = "coordinate_descent" if self.positive else "cholesky"
        return self

    def _alphas(self, targets: int) -> Array:
        alphas = np.ravel(self.alpha)
        if alphas.dtype.kind not in "iuf" or not np.all(np.isfinite(alphas) & (alphas >= 0)):
            raise ValueError(f"alpha is {self.alpha!r}; it must be finite and not negative")
        if len(alphas) not in (1, targets):
            raise ValueError(f"alpha has {len(alphas)} values but y has {targets} targets")
        return np.broadcast_to(alphas.astype(np.float64), targets)


# Pickles name the public path, so that they outlast a change of this module's name.
for _estimator in (ElasticNet, Lasso, Ridge):
    _estimator.__module__ = "ebbtide"
