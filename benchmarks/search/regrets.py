"""Means over seeds, and what they say about the targets."""

import math
import statistics
from dataclasses import dataclass

from .records import Records

BUDGETS = (714, 1428, 2856)  # two, four and eight runs of Hyperband


@dataclass(frozen=True)
class Regret:
    mean: float
    error: float  # the standard error; NaN with one seed
    seeds: int

    def reaches(self, other: "Regret") -> bool:
        """Whether it is lower, or higher by at most one standard error of the difference."""
        return self.mean - other.mean <= math.hypot(self.error, other.error)


class Regrets:
    def __init__(self, records: Records, entrants: list[str], tasks: list[str], seeds: int) -> None:
        self.entrants, self.tasks, self.seeds = entrants, tasks, seeds
        self._runs = {
            (entrant, task): [run for seed, run in records.read(entrant, task).items() if seed < seeds]
            for entrant in entrants
            for task in tasks
        }

    def at(self, entrant: str, task: str, epochs: int) -> Regret | None:
        """Over the seeds that ran so far."""
        values = [run.regret(epochs) for run in self._runs.get((entrant, task), []) if run.epochs >= epochs]
        if not values:
            return None
        error = statistics.stdev(values) / math.sqrt(len(values)) if len(values) > 1 else math.nan
        return Regret(statistics.fmean(values), error, len(values))

    def version(self, entrant: str) -> str:
        return next((run.version for task in self.tasks for run in self._runs[entrant, task]), "")
