"""A y axis on which the good trials can be told apart, however far the others diverged."""

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import canvas

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LARGEST = 1e100  # matplotlib overflows near the end of the floats


class Scale:
    """`sign` is -1 if higher is better. Values in `kept` stay on the scale whatever they are."""

    def __init__(self, values: ArrayLike, sign: int, kept: ArrayLike = ()) -> None:
        self.sign = sign
        losses, kept = np.unique(sign * _finite(values)), sign * _finite(kept)
        best, median = losses[0], losses[(len(losses) - 1) // 2]
        self.log = bool(sign > 0 and best > 1 / _LARGEST and median > 10 * best)
        if len(losses) < 3:
            fence = np.inf
        elif self.log:
            fence = median * min(median / best, 1e6) ** 3
        else:  # a trial is no outlier for being a few times worse than a tight pack
            fence = median + max(20 * (median - best), min(abs(median), 200 * (median - best)))
        worst = max(losses[losses <= fence][-1], kept.max(initial=-np.inf))
        self.log = bool(sign > 0 and best > 1 / _LARGEST and worst > 50 * best)
        self._worst = worst
        low, high = np.log10([best, worst]) if self.log else (best, worst)
        margin = 0.06 * (high - low) if high - low > 1e-12 * abs(high) else 0.1 * abs(high) or 1.0
        limits = np.array([low - margin, high + margin])
        self._limits = sign * (10**limits if self.log else limits)

    @property
    def edge(self) -> float:
        """The limit on the worse side."""
        return float(self._limits[1])

    def apply(self, ax: "Axes") -> None:
        ax.set_yscale("log" if self.log else "linear")
        ax.set_ylim(*sorted(self._limits))

    def is_off(self, values: ArrayLike) -> NDArray[np.bool_]:
        return np.asarray(self.sign * np.clip(values, -_LARGEST, _LARGEST) > self._worst)

    def clip(self, values: ArrayLike) -> Any:
        """Brings what is off the scale to its edge."""
        return np.clip(values, *sorted(self._limits))

    def mark_off(self, ax: "Axes", x: ArrayLike, label: str | None) -> None:
        marker = "^" if self.sign > 0 else "v"
        self.mark_edge(ax, x, marker=marker, color=canvas.FAINT, label=label, linewidths=0)

    def mark_edge(self, ax: "Axes", x: ArrayLike, **style: Any) -> None:
        if count := np.size(x):
            ax.scatter(x, np.full(count, self.edge), **canvas.dots(count) | {"clip_on": False, "zorder": 3} | style)


def _finite(values: ArrayLike) -> NDArray[np.float64]:
    array = np.asarray(values, dtype=float)
    return np.asarray(np.clip(array[np.isfinite(array)], -_LARGEST, _LARGEST))
