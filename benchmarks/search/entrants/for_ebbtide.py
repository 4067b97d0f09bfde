import functools
import hashlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import ebbtide

from ..run import Run
from ..space import draw
from ..spaces import EPOCHS
from .keras_style import declare


def version() -> str:
    """Changes with the library, so that the runs of an earlier build are not reused."""
    library = next(Path(ebbtide.__file__).with_name("_native").glob("libebbtide.so*"))
    return f"build {hashlib.sha256(library.read_bytes()).hexdigest()[:8]}"


def proposals(run: Run, scheduler: str, sampler: str = "auto") -> Iterator[float]:
    """Searches, and yields the CPU seconds that each new configuration took to choose and to journal."""
    with ebbtide.Study(max_epochs=EPOCHS, scheduler=scheduler, sampler=sampler, timeout=1e9, seed=run.seed) as study:
        known: set[int] = set()
        while True:
            started = time.process_time()
            trial = study.ask()
            assert trial is not None
            config = draw(run.task.space, functools.partial(declare, trial.hp))
            if trial.config_id not in known:
                known.add(trial.config_id)
                yield time.process_time() - started
            for loss in run.train(config, trial.start_epoch, trial.end_epoch):
                trial.report(loss)
            trial.save(None)  # or a promotion would start from epoch 0
            study.tell(trial)


def search(run: Run, method: str) -> None:
    for _ in proposals(run, *method.split()):
        pass


def empty_trials(count: int, directory: str) -> list[float]:
    """The clock in each trial."""

    def train(trial: ebbtide.Trial) -> float:
        trial.hp.Float("x", 0, 1)
        return time.monotonic()

    options: dict[str, Any] = {"scheduler": "none", "sampler": "random", "workers": 1, "progress": False}
    study = ebbtide.search(train, max_epochs=1, max_trials=count, directory=directory, **options)
    return [trial.value for trial in study.trials if trial.value is not None]
