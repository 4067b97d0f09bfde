"""A search's progress bar."""

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator

from ._study import Study

_SECONDS_IN_A_LOG = 5  # between lines, where the bar cannot redraw in place


@contextlib.contextmanager
def progress_bar(study: Study, shown: bool) -> Iterator[Callable[[], None]]:
    """Yields a function to call as often as is convenient."""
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
        if not math.isnan(now.best):
            bar.set_postfix_str(f"best={now.best:.6g}", refresh=False)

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
