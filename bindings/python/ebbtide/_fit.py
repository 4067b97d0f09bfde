"""One fit: lends numpy's arrays to the library, and copies the result out."""

import ctypes
import numbers
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import _abi, _calls

Array = NDArray[Any]

_LARGEST = 2**63 - 1  # ctypes would wrap a larger integer in silence


@dataclass(frozen=True)
class Solution:
    """Each field has one entry, or row, per target."""

    coef: Array
    intercept: Array
    gap: Array
    iterations: Array
    converged: Array


def fit(
    X: Array,
    targets: Array,
    weights: Array | None,
    *,
    alpha: float,
    l1_ratio: float,
    tol: float,
    max_iter: int,
    fit_intercept: bool,
    positive: bool,
    n_jobs: int | None,
    start: Array | None = None,
) -> Solution:
    """`targets` and `start` have a row per target."""
    X, order, stride = _lines(X)
    targets = _doubles(targets)
    problem = _abi.Problem(ctypes.sizeof(_abi.Problem), x=X.ctypes.data, x_order=order, stride=stride)
    problem.rows, problem.cols = X.shape
    problem.x_len = (X.shape[order] - 1) * stride + X.shape[1 - order]
    problem.x_type = _abi.FLOAT32 if X.dtype == np.float32 else _abi.FLOAT64
    problem.y, problem.y_len, problem.targets = targets.ctypes.data, targets.size, len(targets)
    if weights is not None:
        weights = _doubles(weights)
        problem.weights, problem.weights_len = weights.ctypes.data, weights.size

    options = _abi.FitOptions(ctypes.sizeof(_abi.FitOptions), alpha, l1_ratio, tol)
    options.max_iter, options.threads = max(-_LARGEST, min(max_iter, _LARGEST)), _threads(n_jobs)
    options.fit_intercept, options.positive = bool(fit_intercept), bool(positive)
    if start is not None:
        start = _doubles(start)
        options.start, options.start_len = start.ctypes.data, start.size

    with _calls.handle("model") as model, _calls.handle("job") as job:
        _calls.call("fit_start", problem, options, job)
        _calls.wait(job)
        _calls.call("job_model", job, model)
        coef = np.empty((len(targets), X.shape[1]))
        _calls.call("model_coef", model, coef.ctypes.data, coef.size)
        results = [_calls.read_struct("model_result", _abi.FitResult, model, k) for k in range(len(targets))]
    names = ("intercept", "gap", "iterations", "converged")
    return Solution(coef, *(np.array([getattr(result, name) for result in results]) for name in names))


def _doubles(values: Array) -> Array:
    return np.require(values, np.float64, ["C", "A"])


def _lines(X: Array) -> tuple[Array, int, int]:
    """X, its order and its stride. It is copied only if neither its rows nor its columns are contiguous."""
    for order in (_abi.ROW_MAJOR, _abi.COL_MAJOR)[:: -1 if X.shape[1] == 1 else 1]:
        length = X.shape[1 - order]
        stride = X.strides[order] // X.itemsize if X.shape[order] > 1 else length
        if X.flags.aligned and X.strides[1 - order] == X.itemsize and stride >= length:
            return X, order, stride
    return np.array(X, order="C"), _abi.ROW_MAJOR, X.shape[1]


def _threads(n_jobs: int | None) -> int:
    """0 is every core."""
    if n_jobs is None:
        limit = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
        return min(int(limit), _LARGEST) if limit.isdecimal() else 0
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise ValueError(f"n_jobs is {n_jobs!r}; use a number of threads, -1 for every core, or None")
    return min(int(n_jobs), _LARGEST) if n_jobs > 0 else max(1, len(os.sched_getaffinity(0)) + 1 + int(n_jobs))
