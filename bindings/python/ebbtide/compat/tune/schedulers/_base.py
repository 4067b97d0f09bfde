"""What the schedulers share."""

from typing import Any

from .._errors import refuse


class FIFOScheduler:
    """Lets every trial run to its end."""

    metric: str | None = None
    mode: str | None = None
    _time_attr: str | None = None
    _stop_last_trials = False

    def _options(self) -> dict[str, Any]:
        return {"scheduler": "none", "max_epochs": 1}

    def _epochs_at(self, time: float) -> float:
        """A value of `time_attr`, in the study's epochs."""
        return time


class _Halving(FIFOScheduler):
    def __init__(
        self, time_attr: str, metric: str | None, mode: str | None, max_t: int, factor: float, stop_last_trials: bool
    ) -> None:
        _check_mode(mode)
        if not (factor >= 2 and float(factor).is_integer()):
            refuse("reduction_factor", factor, "it must be a whole number, at least 2")
        if not (max_t >= 1 and float(max_t).is_integer()):
            refuse("max_t", max_t, "it must be a whole number, at least 1")
        self._time_attr, self.metric, self.mode, self._stop_last_trials = time_attr, metric, mode, stop_last_trials
        self._max_t, self._factor = max_t, factor


def _check_mode(mode: str | None, name: str = "mode") -> None:
    if mode not in (None, "min", "max"):
        raise ValueError(f'{name} is {mode!r}; use "min" or "max"')
