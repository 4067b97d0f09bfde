"""KerasTuner's ready tuners: each is a `Tuner` with one of the oracles."""

from typing import Any

from . import oracles
from ._sklearn import SklearnTuner
from ._trial import Trial
from ._tuner import Tuner

__all__ = ["BayesianOptimization", "GridSearch", "Hyperband", "RandomSearch", "SklearnTuner"]

_SHARED = (
    "seed",
    "hyperparameters",
    "tune_new_entries",
    "allow_new_entries",
    "max_retries_per_trial",
    "max_consecutive_failed_trials",
)


class _ReadyTuner(Tuner):
    _oracle: type[oracles._Oracle]
    _positional: tuple[str, ...] = ("objective", "max_trials", *_SHARED)
    _keyword_only: tuple[str, ...] = ()

    def __init__(self, hypermodel: Any = None, *args: Any, **kwargs: Any) -> None:
        chosen = dict(zip(self._positional, args, strict=False))
        if len(args) > len(chosen) or chosen.keys() & kwargs.keys():
            raise TypeError(f"{type(self).__name__} takes, in order: hypermodel, {', '.join(self._positional)}")
        chosen |= {name: kwargs.pop(name) for name in (*self._positional, *self._keyword_only) if name in kwargs}
        super().__init__(self._oracle(**chosen), hypermodel, **kwargs)


class RandomSearch(_ReadyTuner):
    """`RandomSearch(hypermodel, objective, max_trials=10, seed, hyperparameters, ...)`; the rest goes to `Tuner`."""

    _oracle = oracles.RandomSearchOracle


class GridSearch(_ReadyTuner):
    """`GridSearch(hypermodel, objective, max_trials=None, seed, hyperparameters, ...)`; the rest goes to `Tuner`."""

    _oracle = oracles.GridSearchOracle


class BayesianOptimization(_ReadyTuner):
    """`BayesianOptimization(hypermodel, objective, max_trials=10, ...)`, on ebbtide's model-based sampler."""

    _oracle = oracles.BayesianOptimizationOracle
    _positional = ("objective", "max_trials", "num_initial_points", "alpha", "beta", *_SHARED)


class Hyperband(_ReadyTuner):
    """`Hyperband(hypermodel, objective, max_epochs=100, factor=3, hyperband_iterations=1, seed, ...)`.

    It also takes `min_epochs`, and `sampler="auto"` to learn from the results. The rest goes to `Tuner`.
    """

    _oracle = oracles.HyperbandOracle
    _positional = ("objective", "max_epochs", "factor", "hyperband_iterations", *_SHARED)
    _keyword_only = ("min_epochs", "sampler")

    def run_trial(self, trial: Trial, *args: Any, **kwargs: Any) -> list[Any]:
        values = trial.hyperparameters.values
        kwargs |= {"epochs": values["tuner/epochs"], "initial_epoch": values["tuner/initial_epoch"]}
        return super().run_trial(trial, *args, **kwargs)
