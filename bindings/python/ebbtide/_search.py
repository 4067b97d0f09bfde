"""`search`: a whole study, with a process for each trial."""

import json
import numbers
import os
import sys
from collections.abc import Callable
from typing import Any

from . import _calls, _json, _payload, _trial
from ._loader import NATIVE
from ._packing import pack
from ._progress import progress_bar
from ._results import Results
from ._study import Study
from ._trial import Trial


def search(
    train: Callable[[Trial], Any],
    *,
    max_epochs: int,
    min_epochs: int = 1,
    factor: int = 3,
    direction: str = "min",
    scheduler: str = "hyperband",
    sampler: str = "auto",
    iterations: int | None = None,
    max_trials: int | None = None,
    epoch_budget: int | None = None,
    timeout: float | None = None,
    workers: int | str = "auto",
    directory: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    seed: int | None = None,
    isolate: bool = True,
    progress: bool = True,
) -> Results:
    """Tunes `train(trial)`, running each trial in a process of its own, and returns the study.

    Args:
        train: Declares parameters on `trial.hp`, trains over `trial.epochs()`, and reports or returns a value.
        max_epochs: Epochs of the last rung.
        min_epochs: No rung is shorter.
        factor: Each rung keeps one in `factor` configurations, and trains `factor` times as long.
        direction: "min" or "max".
        scheduler: "hyperband", or "none" to train every configuration for `max_epochs`.
        sampler: "auto", "random" or "grid".
        iterations: Runs of Hyperband. With no limit given it runs once, and "none" exhausts a finite space.
        max_trials: Configurations to try. Their promotions finish.
        epoch_budget: No trial starts that would take the total of epochs past this.
        timeout: Seconds after which no trial starts. Running ones finish.
        workers: Trials at a time; "auto" is one per usable core.
        directory: Where the study is kept. The same call resumes it. By default it is temporary.
        overwrite: Delete the study in `directory` instead of resuming it.
        seed: Fixes the configurations and each trial's random numbers, whatever `workers` is.
        isolate: False runs the trials here, one at a time, for a debugger. Their leaks then stay.
        progress: Show a progress bar.

    If the search ends in an exception, Ctrl-C included, the exception's `study` has the trials so far.
    """
    if not callable(train):
        raise TypeError(f"train is {train!r}; pass the function itself, which takes a trial")
    _payload.refuse_while_loading()
    count = _worker_count(workers)
    # Packing comes first, so that a function that cannot travel overwrites nothing.
    with (
        pack(train if isolate else None) as payload,
        Study(
            max_epochs=max_epochs,
            min_epochs=min_epochs,
            factor=factor,
            direction=direction,
            scheduler=scheduler,
            sampler=sampler,
            iterations=iterations,
            max_trials=max_trials,
            epoch_budget=epoch_budget,
            timeout=timeout,
            directory=directory,
            overwrite=overwrite,
            seed=seed,
        ) as study,
    ):
        try:
            with progress_bar(study, progress) as update:
                if isolate:
                    _run_isolated(study, payload, count, update)
                else:
                    _run_here(study, train, update)
        except BaseException as error:
            error.study = study  # type: ignore[attr-defined]
            raise
    return study


def _worker_count(workers: Any) -> int:
    """0 leaves it to the library."""
    if isinstance(workers, str) and workers.lower() == "auto":
        return 0
    if not isinstance(workers, numbers.Integral) or not 1 <= int(workers) <= 4096:
        raise ValueError(f'workers is {workers!r}; use "auto", or a number from 1 to 4096')
    return int(workers)


def _run_isolated(study: Study, payload: int, workers: int, update: Callable[[], None]) -> None:
    agent = os.path.join(os.environ.get("EBBTIDE_BIN") or NATIVE, "ebbtide-agent")
    options = _json.encode({"command": _python("_worker"), "workers": workers, "agent": agent})
    study._stale = True
    with _calls.handle("job") as job:
        zygote = json.dumps(_python("_zygote"))
        _calls.call("private_run_start", study._handle(), options.encode(), zygote.encode(), payload, job)
        _calls.wait(job, update)


def _python(module: str) -> list[str]:
    """Runs one of our modules with this process's `sys.path`. The user's script is never run again."""
    path = [*(entry for entry in sys.path if isinstance(entry, str)), str(NATIVE.parent.parent)]
    code = f"import sys; sys.path[:] = sys.argv[1:]; from ebbtide.{module} import main; main()"
    return [sys.executable, "-u", "-c", code, *path]


def _run_here(study: Study, train: Callable[[Trial], Any], update: Callable[[], None]) -> None:
    while (trial := study._next()) is not None:
        try:
            value = _trial.run(train, trial)
        except Exception as error:
            if type(error).__name__ == "BdbQuit":  # leaving the debugger ends the search
                raise
            study.tell(trial, error=error)
        else:
            study.tell(trial, value)
        update()
