"""Does the runs that one entrant lacks, in that entrant's environment."""

import contextlib
import importlib
import sys
import time
from pathlib import Path

from . import tasks
from .entrants import ENTRANTS
from .records import Record, Records
from .run import OutOfEpochsError, Run


def fill(folder: str, entrant: str, task_names: list[str], seeds: int, epochs: int, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    adapter = importlib.import_module(f".entrants.{ENTRANTS[entrant].module}", __package__)
    records, version = Records(Path(folder)), adapter.version()
    records.keep_only(entrant, version)
    done = {name: records.read(entrant, name) for name in task_names}
    for seed in range(seeds):
        for name in task_names:
            if seed in done[name] and done[name][seed].epochs >= epochs:
                continue
            if time.monotonic() > deadline:
                print(f"{entrant}: out of time at seed {seed}", file=sys.stderr)
                return
            task = tasks.load(name)
            run, started = Run(task, seed, epochs), time.process_time()
            with contextlib.suppress(OutOfEpochsError):
                adapter.search(run, ENTRANTS[entrant].method)
                raise RuntimeError(f"{entrant} ended after {run.spent} of {epochs} epochs on {name}, seed {seed}")
            cost = time.process_time() - started
            records.write(
                entrant, name, seed, Record(version, epochs, run.improvements, task.median - task.optimum, cost)
            )
