"""Warns about fits that ended short of their optimum."""

import inspect
import os
import warnings

import numpy as np
from sklearn.exceptions import ConvergenceWarning

from .. import _abi
from .arguments import Array

_PACKAGE = os.path.dirname(_abi.__file__) + os.sep


def check(who: str, results: Array, options: _abi.FitOptions) -> None:
    if results["separable"].max() > 0:
        warn(
            f"{who}: the classes are separable, so no finite coefficients are best and these are arbitrarily "
            "large. Add a penalty, or drop the columns that give the class away.",
            ConvergenceWarning,
        )
    elif not results["converged"].all():
        warn(_shortfall(who, results, options), ConvergenceWarning)
    if (folds := results["unconverged"].max()) > 0:
        warn(
            f"{who} did not converge to tol={options.tol:g} in {folds} of the fits to its folds. "
            "Raise max_iter, tol or the smallest alpha.",
            ConvergenceWarning,
        )


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """Blames the first caller outside this package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def _shortfall(who: str, results: Array, options: _abi.FitOptions) -> str:
    short = results[results["converged"] == 0]
    iterations, gap = short["iterations"].max(), short["gap"].max()
    which = f", in {len(short)} of its {len(results)} fits" if len(results) > 1 else ""
    distance = f"KKT residual is {short['kkt'].max():.3e}" if np.isnan(gap) else f"duality gap is {gap:.3e}"
    advice = "Raise max_iter or tol, or scale the features"
    if iterations < options.max_iter:
        advice = "X is too ill-conditioned; raise the penalty or tol, or scale the features"
    return f"{who} did not converge to tol={options.tol:g} in {iterations} iterations{which}; the {distance}. {advice}."
