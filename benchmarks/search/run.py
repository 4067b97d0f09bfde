"""One search of one task. It keeps the accounts, so that no entrant does."""

import math
from collections.abc import Iterator

import numpy as np

from .space import Config
from .spaces import EPOCHS
from .tasks import Task


class OutOfEpochsError(Exception):
    """Ends a search. No entrant is told its budget, so a shorter run is the start of a longer one."""


class Run:
    def __init__(self, task: Task, seed: int, budget: int) -> None:
        self.task, self.seed = task, seed
        self.spent = 0
        self.improvements: list[tuple[int, float]] = []  # epochs spent, and the regret from then on
        self._budget, self._rng = budget, np.random.default_rng(seed)

    def train(self, config: Config, start: int, stop: int) -> Iterator[float]:
        """The loss after each epoch. Once it has been NaN, the rest cost nothing: nobody would train on."""
        curve = self.task.curve(config, self._rng).tolist()
        for epoch in range(start, stop):
            if self.spent == self._budget:
                raise OutOfEpochsError
            self.spent += epoch == 0 or not math.isnan(curve[epoch - 1])
            if epoch == EPOCHS - 1:
                self._note(curve[epoch] - self.task.optimum)
            yield curve[epoch]

    def tamed(self, loss: float) -> float:
        return loss if loss < self.task.ceiling else self.task.ceiling

    def _note(self, regret: float) -> None:
        if regret < (self.improvements[-1][1] if self.improvements else math.inf):
            self.improvements.append((self.spent, regret))
