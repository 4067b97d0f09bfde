"""KerasTuner's API, with a process for each trial: `from ebbtide.compat import keras_tuner as kt`."""

from .._names import absent as _absent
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
    known = name in ("Oracle", "applications", "engine", "synchronized")
    raise _absent(__name__, name, "ebbtide does not offer that part of KerasTuner" if known else None)
