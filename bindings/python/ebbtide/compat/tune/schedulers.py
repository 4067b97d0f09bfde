"""Ray's trial schedulers, as options of a study."""

from typing import Any

from ._errors import refuse

__all__ = ["ASHAScheduler", "AsyncHyperBandScheduler", "FIFOScheduler", "HyperBandScheduler"]

_MOST_UNITS = 100_000  # of another time_attr, as the study gets a report for each


class FIFOScheduler:
    """Lets every trial run to its end."""

    metric: str | None = None
    mode: str | None = None
    _time_attr: str | None = None
    _stop_last_trials = False

    def _options(self) -> dict[str, Any]:
        return {"scheduler": "none", "max_epochs": 1}


class _Halving(FIFOScheduler):
    def __init__(
        self, time_attr: str, metric: str | None, mode: str | None, max_t: int, factor: float, stop_last_trials: bool
    ) -> None:
        _check_mode(mode)
        if not (factor >= 2 and float(factor).is_integer()):
            refuse("reduction_factor", factor, "it must be a whole number, at least 2")
        if not (max_t >= 1 and float(max_t).is_integer()):
            refuse("max_t", max_t, "it must be a whole number, at least 1")
        if time_attr != "training_iteration" and max_t > _MOST_UNITS:
            refuse("max_t", max_t, f"count {time_attr} in larger units, so that max_t is at most {_MOST_UNITS}")
        self._time_attr, self.metric, self.mode, self._stop_last_trials = time_attr, metric, mode, stop_last_trials
        self._max_t, self._factor = max_t, factor


class AsyncHyperBandScheduler(_Halving):
    """Stops a trial that has fallen behind at a rung. No trial pauses, so none needs a checkpoint."""

    def __init__(
        self,
        time_attr: str = "training_iteration",
        metric: str | None = None,
        mode: str | None = None,
        max_t: int = 100,
        grace_period: int = 1,
        reduction_factor: float = 4,
        brackets: int = 1,
        stop_last_trials: bool = True,
    ) -> None:
        super().__init__(time_attr, metric, mode, max_t, reduction_factor, stop_last_trials)
        if brackets != 1:
            refuse("brackets", brackets, "ASHA has one; HyperBandScheduler has several")
        if not (1 <= grace_period <= max_t and float(grace_period).is_integer()):
            raise ValueError(f"grace_period is {grace_period!r}; it must be a whole number from 1 to max_t, {max_t}")
        self._grace_period = grace_period

    def _options(self) -> dict[str, Any]:
        rungs = {"min_epochs": self._grace_period, "max_epochs": self._max_t, "factor": self._factor}
        return {"scheduler": "asha_stopping", **rungs}


ASHAScheduler = AsyncHyperBandScheduler


class HyperBandScheduler(_Halving):
    """Pauses trials at each rung, and continues the best from their last checkpoints, or else from the start."""

    def __init__(
        self,
        time_attr: str = "training_iteration",
        metric: str | None = None,
        mode: str | None = None,
        max_t: int = 81,
        reduction_factor: float = 3,
        stop_last_trials: bool = True,
    ) -> None:
        super().__init__(time_attr, metric, mode, max_t, reduction_factor, stop_last_trials)

    def _options(self) -> dict[str, Any]:
        return {"scheduler": "hyperband", "max_epochs": self._max_t, "factor": self._factor}


def _check_mode(mode: str | None, name: str = "mode") -> None:
    if mode not in (None, "min", "max"):
        raise ValueError(f'{name} is {mode!r}; use "min" or "max"')


def __getattr__(name: str) -> object:
    reason = "" if name.startswith("_") else f"; ebbtide's schedulers are {', '.join(__all__)}"
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}{reason}")
