"""Hyperband search and GLM fitting that give their memory back on every iteration."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from . import gpu
    from ._fitting.cross_validated import ElasticNetCV, LassoCV
    from ._fitting.glm import GLM, GLMCV, GLMPath, glm_path
    from ._fitting.least_squares import ElasticNet, Lasso, LinearRegression, Ridge
    from ._fitting.logistic import LogisticRegression
    from ._fitting.paths import enet_path, lasso_path
    from ._hyperparameters import HyperParameters
    from ._isolating.decorator import isolated
    from ._memory import memory
    from ._results import load_study
    from ._search import search
    from ._study import Study
    from ._trial import Trial
    from ._views.fit_plots import plot_path

__all__ = [
    "GLM",
    "GLMCV",
    "ElasticNet",
    "ElasticNetCV",
    "GLMPath",
    "HyperParameters",
    "Lasso",
    "LassoCV",
    "LinearRegression",
    "LogisticRegression",
    "Ridge",
    "Study",
    "Trial",
    "enet_path",
    "glm_path",
    "gpu",
    "isolated",
    "lasso_path",
    "load_study",
    "memory",
    "plot_path",
    "search",
]

# Each is imported on first use, so that a trial never pays for scikit-learn or the library.
_HOMES = {
    "GLM": "_fitting.glm",
    "GLMCV": "_fitting.glm",
    "ElasticNet": "_fitting.least_squares",
    "ElasticNetCV": "_fitting.cross_validated",
    "GLMPath": "_fitting.glm",
    "HyperParameters": "_hyperparameters",
    "Lasso": "_fitting.least_squares",
    "LassoCV": "_fitting.cross_validated",
    "LinearRegression": "_fitting.least_squares",
    "LogisticRegression": "_fitting.logistic",
    "Ridge": "_fitting.least_squares",
    "Study": "_study",
    "Trial": "_trial",
    "enet_path": "_fitting.paths",
    "glm_path": "_fitting.glm",
    "isolated": "_isolating.decorator",
    "lasso_path": "_fitting.paths",
    "load_study": "_results",
    "memory": "_memory",
    "plot_path": "_views.fit_plots",
    "search": "_search",
}


def __getattr__(name: str) -> Any:
    if name == "gpu":
        return importlib.import_module(".gpu", __name__)
    if name not in _HOMES:
        raise AttributeError(f"module 'ebbtide' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    return value


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext ebbtide` adds `%%isolated`."""
    importlib.import_module("._isolating.magic", __name__).register(shell)


def __dir__() -> list[str]:
    return __all__
