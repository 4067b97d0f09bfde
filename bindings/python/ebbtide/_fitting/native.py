"""The calls that fit and predict. Each lends numpy's arrays, copies the result out and frees the rest."""

import contextlib
import ctypes
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from .. import _abi, _calls
from .arguments import Array, doubles
from .matrix import Matrix
from .reader import Reader

_RESULT = np.dtype(_abi.FitResult)


@dataclass(frozen=True)
class Data:
    X: Matrix
    y: Array | None = None
    """With a column per target, if it has two dimensions."""
    weights: Array | None = None
    offset: Array | None = None


@dataclass(frozen=True)
class Model:
    coef: Array
    """By fit, class and column."""
    intercepts: Array
    """By fit and class."""
    results: Array
    """A record per fit, with the fields of `ebb_fit_result`."""
    extras: dict[int, Array]
    """The other arrays that were asked for, flat, and empty where the model has none."""


def fit(data: Data, options: _abi.FitOptions, *extras: int) -> Model:
    return _solve("fit_start", data, options, (), extras)


def path(data: Data, options: _abi.FitOptions, grid: _abi.Grid) -> Model:
    return _solve("path_start", data, options, (grid,), ())


def cross_validate(data: Data, options: _abi.FitOptions, grid: _abi.Grid) -> tuple[Model, Array, Array]:
    """The best fit, the alphas by l1_ratio, and the scores by l1_ratio, alpha and fold."""
    model = _solve("cv_start", data, options, (grid,), (_abi.CV_ALPHAS, _abi.CV_SCORES))
    alphas = model.extras[_abi.CV_ALPHAS].reshape(grid.l1_ratios_len, -1)
    return model, alphas, model.extras[_abi.CV_SCORES].reshape(*alphas.shape, -1)


def predict(data: Data, options: _abi.FitOptions, coef: Any, intercepts: Any) -> Array:
    """The means, with a column per class if `coef` has a row for each."""
    means = np.empty((data.X.shape[0], *np.shape(coef)[:-1]))
    _evaluate("predict", data, options, coef, intercepts, means.ctypes.data, means.size)
    return means


def deviance(data: Data, options: _abi.FitOptions, coef: Any, intercepts: Any) -> float:
    result = ctypes.c_double()
    _evaluate("deviance", data, options, coef, intercepts, result)
    return result.value


def _solve(start: str, data: Data, options: _abi.FitOptions, more: tuple[Any, ...], extras: tuple[int, ...]) -> Model:
    if options.context is not None:
        options.gpu = options.context._handle()
    with _lent(data) as (problem, _), _calls.handle("model") as model, _calls.handle("job") as job:
        _calls.call(start, problem, options, *more, job)
        _calls.wait(job)
        _calls.call("job_model", job, model)
        results = np.empty(_length(model, _abi.ALPHAS), _RESULT)
        first, size = results.ctypes.data, results.itemsize
        for k in range(len(results)):
            _calls.call("model_result", model, k, first + k * size, size)
        return Model(
            _copy(model, _abi.COEF).reshape(len(results), -1, problem.cols),
            _copy(model, _abi.INTERCEPTS).reshape(len(results), -1),
            results,
            {array: _copy(model, array) for array in extras},
        )


def _evaluate(name: str, data: Data, options: _abi.FitOptions, coef: Any, intercepts: Any, *output: Any) -> None:
    fitted = _abi.Coefficients()
    fitted.borrow("coef", doubles(coef))
    fitted.borrow("intercepts", doubles(intercepts))
    with _lent(data) as (problem, reader):
        if reader is None:
            _calls.call(name, problem, options, fitted, *output)
        else:
            reader.run(lambda: _calls.call(name, problem, options, fitted, *output))


@contextlib.contextmanager
def _lent(data: Data) -> Iterator[tuple[_abi.Problem, Reader | None]]:
    problem = _abi.Problem(ctypes.sizeof(_abi.Problem), targets=1)
    reader = data.X.lend(problem)
    if data.y is not None:
        problem.borrow("y", doubles(data.y.T))
        problem.targets = data.y.shape[1] if data.y.ndim == 2 else 1
    problem.borrow("weights", data.weights)
    problem.borrow("offset", data.offset)
    try:
        yield problem, reader
    except ValueError as error:
        raise ValueError(data.X.name_column(str(error))) from None
    except OSError:
        if reader is not None:
            reader.raise_failure()
        raise


def _length(model: _abi.Handle, array: int) -> int:
    length = ctypes.c_size_t()
    _calls.call("model_len", model, array, length)
    return length.value


def _copy(model: _abi.Handle, array: int) -> Array:
    values = np.empty(_length(model, array))
    if values.size:
        _calls.call("model_copy", model, array, values.ctypes.data, values.size)
    return values
