"""Hyperband search and Lasso fitting that give their memory back on every iteration."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ._hyperparameters import HyperParameters
    from ._linear import ElasticNet, Lasso, Ridge
    from ._memory import memory
    from ._results import load_study
    from ._search import search
    from ._study import Study
    from ._trial import Trial

__all__ = ["ElasticNet", "HyperParameters", "Lasso", "Ridge", "Study", "Trial", "load_study", "memory", "search"]

# Each is imported on first use, so that a trial never pays for scikit-learn or the library.
_HOMES = {
    "ElasticNet": "_linear",
    "HyperParameters": "_hyperparameters",
    "Lasso": "_linear",
    "Ridge": "_linear",
    "Study": "_study",
    "Trial": "_trial",
    "load_study": "_results",
    "memory": "_memory",
    "search": "_search",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'ebbtide' has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return __all__
