"""KerasTuner's API, with a process for each trial: `from ebbtide.compat import keras_tuner as kt`."""

from . import errors, oracles, tuners
from ._hypermodel import HyperModel
from ._hyperparameters import HyperParameters
from ._objective import Objective
from ._tuner import Tuner
from .tuners import BayesianOptimization, GridSearch, Hyperband, RandomSearch, SklearnTuner

__all__ = [
    "BayesianOptimization",
    "GridSearch",
    "HyperModel",
    "HyperParameters",
    "Hyperband",
    "Objective",
    "RandomSearch",
    "SklearnTuner",
    "Tuner",
    "errors",
    "oracles",
    "tuners",
]


def __getattr__(name: str) -> object:
    absent = name in ("Oracle", "applications", "engine", "synchronized")
    reason = "; ebbtide does not offer that part of KerasTuner" if absent else ""
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}{reason}")
