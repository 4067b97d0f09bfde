"""Conditions for `RunConfig(stop=...)`."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

from .._names import absent as _absent
from ._metrics import flattened

__all__ = ["CombinedStopper", "MaximumIterationStopper", "Stopper"]


class Stopper:
    """Each trial asks a copy of its own whether to stop.

    The original sees a trial's results once that trial has ended, and its `stop_all` ends the search.
    """

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        raise NotImplementedError(f"{type(self).__name__} must define __call__")

    def stop_all(self) -> bool:
        return False


class MaximumIterationStopper(Stopper):
    """Stops a trial at its `max_iter`th result."""

    def __init__(self, max_iter: int) -> None:
        self._max_iter = max_iter
        self._results: Counter[str] = Counter()

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        self._results[trial_id] += 1
        return self._results[trial_id] >= self._max_iter


class CombinedStopper(Stopper):
    """Stops when any of several would."""

    def __init__(self, *stoppers: Stopper) -> None:
        self._stoppers = stoppers

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return any(stopper(trial_id, result) for stopper in self._stoppers)

    def stop_all(self) -> bool:
        return any(stopper.stop_all() for stopper in self._stoppers)


class _Thresholds(Stopper):
    def __init__(self, thresholds: Mapping[str, Any]) -> None:
        if any(isinstance(value, Mapping) for value in thresholds.values()):
            raise ValueError(f'stop is {thresholds!r}; name a nested metric as "outer/inner"')
        self._thresholds = dict(thresholds)

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        metrics = flattened(result)
        return any(metrics.get(name) is not None and metrics[name] >= at for name, at in self._thresholds.items())


class _Predicate(Stopper):
    def __init__(self, function: Callable[[str, dict[str, Any]], bool]) -> None:
        self._function = function

    def __call__(self, trial_id: str, result: dict[str, Any]) -> bool:
        return self._function(trial_id, result)


def _as_stopper(stop: Any) -> Stopper:
    if isinstance(stop, Stopper):
        return stop
    if stop is None or isinstance(stop, Mapping):
        return _Thresholds(stop or {})
    if not callable(stop):
        raise ValueError(f"stop is {stop!r}; use a dict, a Stopper, or a function of (trial_id, result)")
    return _Predicate(stop)


def __getattr__(name: str) -> object:
    raise _absent(__name__, name, f"ebbtide's stoppers are {', '.join(__all__)}")
