"""What is searched: functions from a configuration to its learning curve. Lower is better."""

import functools
import math
from typing import Protocol

import numpy as np

from . import storage
from .space import Config, Param, Space, draw, grid
from .spaces import EPOCHS, SPACES


class Task(Protocol):
    space: Space
    optimum: float  # the least loss at the last epoch
    median: float  # of the losses at the last epoch, with divergence as the worst
    ceiling: float  # a clearly bad loss, for entrants that cannot take NaN or outliers

    def curve(self, config: Config, rng: np.random.Generator) -> storage.Curves: ...


class Hartmann:
    """The multi-fidelity function of mf-prior-bench: early epochs are biased and noisy, and the last is exact."""

    def __init__(self, optimum: float, widths: list[list[float]], centres: list[list[int]]) -> None:
        self._widths, self._centres = np.array(widths), np.array(centres) / 1e4
        self._heights = np.array([1, 1.2, 3, 3.2])
        self._error = 1 - np.log(np.arange(1, EPOCHS + 1)) / math.log(EPOCHS)
        self.space: Space = [Param(f"x{i}", "float", [0.0, 1.0]) for i in range(len(widths[0]))]
        self.optimum, self.ceiling = optimum, math.inf
        sample = np.random.default_rng(0).random((10_000, 1, len(self.space)))
        self.median = float(np.median(-self._bumps(sample) @ self._heights))

    def curve(self, config: Config, rng: np.random.Generator) -> storage.Curves:
        bumps = self._bumps(np.array([config[param.name] for param in self.space]))
        noise = 0.1 * np.abs(rng.standard_normal(EPOCHS))
        return np.asarray(-bumps @ self._heights + self._error * (0.5 * bumps.sum() + noise))

    def _bumps(self, x: storage.Curves) -> storage.Curves:
        return np.asarray(np.exp(-(self._widths * (x - self._centres) ** 2).sum(axis=-1)))


class Table:
    """Real curves. A configuration gets that of the nearest point of the grid."""

    def __init__(self, name: str) -> None:
        self.space, self.curves = SPACES[name], storage.load(name)
        self._rows = {tuple(config.items()): row for config, row in zip(grid(self.space), self.curves, strict=True)}
        final = np.nan_to_num(self.curves[:, -1], nan=math.inf)
        self.optimum, self.median = float(final.min()), float(np.median(final))
        self.ceiling = 2 * float(np.nanmedian(self.curves[:, 0]))

    def curve(self, config: Config, rng: np.random.Generator) -> storage.Curves:
        nearest = draw(self.space, lambda param: param.nearest_level(config[param.name]))
        return np.asarray(self._rows[tuple(nearest.items())])


HARTMANN: dict[str, tuple[float, list[list[float]], list[list[int]]]] = {
    "hartmann3": (
        -3.86278,
        [[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]],
        [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]],
    ),
    "hartmann6": (
        -3.32237,
        [[10, 3, 17, 3.5, 1.7, 8], [0.05, 10, 17, 0.1, 8, 14], [3, 3.5, 1.7, 10, 17, 8], [17, 8, 0.05, 10, 0.1, 14]],
        [
            [1312, 1696, 5569, 124, 8283, 5886],
            [2329, 4135, 8307, 3736, 1004, 9991],
            [2348, 1451, 3522, 2883, 3047, 6650],
            [4047, 8828, 8732, 5743, 1091, 381],
        ],
    ),
}

TASKS = [*HARTMANN, *SPACES]


@functools.cache
def load(name: str) -> Task:
    return Hartmann(*HARTMANN[name]) if name in HARTMANN else Table(name)
