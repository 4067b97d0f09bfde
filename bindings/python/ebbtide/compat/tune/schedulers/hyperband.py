"""Hyperband."""

from typing import Any

from ._base import _Halving

__all__ = ["HyperBandScheduler"]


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
