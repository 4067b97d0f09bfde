"""ASHA."""

import bisect
from typing import Any

from .._errors import refuse
from ._base import _Halving

__all__ = ["ASHAScheduler", "AsyncHyperBandScheduler"]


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
        self._milestones = [grace_period]  # the rungs, and then max_t
        while self._milestones[-1] < max_t:
            self._milestones.append(min(self._milestones[-1] * int(reduction_factor), max_t))

    def _options(self) -> dict[str, Any]:
        rungs = {"min_epochs": self._grace_period, "max_epochs": self._max_t}
        if self._time_attr != "training_iteration":  # it may run to millions, and each epoch costs a report
            rungs = {"max_epochs": len(self._milestones), "rung_every_epoch": True}
        return {"scheduler": "asha_stopping", "factor": self._factor, **rungs}

    def _epochs_at(self, time: float) -> float:
        return time if self._time_attr == "training_iteration" else bisect.bisect_right(self._milestones, time)


ASHAScheduler = AsyncHyperBandScheduler
