"""What a search shows while it runs, and when it ends."""

import contextlib
import logging
import math
import sys
import time
from collections.abc import Callable, Iterator

from ._study import Study

_SECONDS_IN_A_LOG = 5  # between lines, where the bar cannot redraw in place


_log = logging.getLogger("ebbtide")


@contextlib.contextmanager
def progress_bar(study: Study, shown: bool) -> Iterator[Callable[[], None]]:
    """Yields a function to call as often as is convenient. Warns of what the best trial alone would hide."""
    before = study._progress()
    with plain_bar(study, shown) as update:
        yield update
    after = study._progress()
    if 0 < before.finished == after.finished:
        _log.warning("the study in %s had already ended; pass overwrite=True to start again", study.directory)
    elif after.failed > before.failed:
        last = next(trial for trial in reversed(study.trials) if trial.error)
        cause = (last.error or "").strip().rpartition("\n")[2]
        _log.warning("%d of %d trials did not complete; trial %d: %s", after.failed, after.finished, last.number, cause)


@contextlib.contextmanager
def plain_bar(study: Study, shown: bool, *, best: bool = True) -> Iterator[Callable[[], None]]:
    """The bar alone, with the best value unless `best` is off."""
    if not shown or sys.stderr is None:
        yield lambda: None
        return
    from tqdm import tqdm

    class Bar(tqdm):  # type: ignore[type-arg]
        monitor_interval = 0  # no thread that outlives the search

    pause = 0.1 if sys.stderr.isatty() or "ipykernel" in sys.modules else _SECONDS_IN_A_LOG
    start = study._progress()
    drawn = time.monotonic()

    def read() -> None:
        now = study._progress()
        bar.n = now.finished
        notes = [f"best={now.best:.6g}"] if best and not math.isnan(now.best) else []
        bar.set_postfix_str(", ".join(notes + [f"failed={now.failed}"] * (now.failed > 0)), refresh=False)

    def update() -> None:
        nonlocal drawn
        if time.monotonic() - drawn >= pause:
            read()
            bar.refresh()
            drawn = time.monotonic()

    with Bar(total=start.planned or None, initial=start.finished, unit="trial", desc="search") as bar:
        try:
            yield update
        finally:
            read()
        bar.total = bar.n  # failures and a small space end a search below its plan
