"""A study's trials as Ray's results. Ray calls a whole configuration a trial."""

import functools
import math
import statistics
from collections.abc import Callable, Iterator
from typing import Any

from ._checkpoint import Checkpoint
from ._errors import TuneError
from ._metrics import Metrics, flattened, number
from ._stored import StoredRun
from ._trial_files import TrialFiles
from .schedulers._base import _check_mode

_BEST: dict[str, Callable[..., Any]] = {"min": min, "max": max}
_AVERAGED = {"last": 1, "last-5-avg": 5, "last-10-avg": 10, "avg": 0}  # how many of the last results; 0 is all


class Result:
    """One configuration's outcome."""

    def __init__(self, _record: dict[str, Any], *, _unpickle: bool) -> None:
        files = self._files = TrialFiles(_record["directory"])
        self.path = str(files.directory)
        self.config = files.unpickle_config() if _unpickle else files.plain_config()
        self._history: list[Metrics] = [result | {"config": self.config} for result in files.results]
        self.metrics: Metrics = self._history[-1] if self._history else {"config": self.config}
        """The last that were reported."""
        self.best_checkpoints = [(saved, result | {"config": self.config}) for saved, result in files.checkpoints()]
        self.checkpoint = self.best_checkpoints[-1][0] if self.best_checkpoints else None
        """The newest."""
        self.error: BaseException | None = None
        """The trial's own exception, whose `__cause__` has its traceback; or else a TuneError with the text."""
        if has_failed(_record):
            self.error = TuneError(_record["error"])
            if _unpickle and (own := files.unpickle_error()):
                own.__cause__, self.error = self.error, own

    @functools.cached_property
    def metrics_dataframe(self) -> Any:
        """A row for each report. It needs pandas."""
        return _frame([flattened(result) for result in self._history])

    def get_best_checkpoint(self, metric: str, mode: str) -> Checkpoint:
        _check_mode(mode)
        scored = [(saved, number(result, metric)) for saved, result in self.best_checkpoints]
        if not (scored := [pair for pair in scored if _is_number(pair[1])]):
            raise RuntimeError(f"none of the {len(self.best_checkpoints)} checkpoints in {self.path} has a {metric!r}")
        best: Checkpoint = _BEST[mode](scored, key=lambda pair: pair[1])[0]
        return best

    def _score(self, metric: str, mode: str, scope: str) -> float | None:
        values = [value for result in self._history if (value := number(result, metric)) is not None]
        if not values:
            return None
        if scope == "all":
            return float(_BEST[mode](filter(_is_number, values), default=math.nan))
        values = values[-_AVERAGED[scope] :]
        return statistics.fmean(values) if all(map(math.isfinite, values)) else sum(values)

    def __repr__(self) -> str:
        error = f"error={self.error!r}, " if self.error else ""
        return f"Result({error}metrics={self.metrics!r}, path={self.path!r}, checkpoint={self.checkpoint!r})"


class ResultGrid:
    """The result of every configuration that has started, in order."""

    def __init__(self, _run: StoredRun, _snapshot: dict[str, Any], *, _unpickle: bool) -> None:
        last = {record["config_id"]: record for record in _snapshot["trials"]}
        self._results = [Result(last[config_id], _unpickle=_unpickle) for config_id in sorted(last)]
        self._metric, self._mode = _run.metric, _run.mode
        self.experiment_path = str(_run.directory.parent)
        self.errors = [result.error for result in self._results if result.error]
        self.num_errors = len(self.errors)
        self.num_terminated = sum(record["state"] != "interrupted" for record in last.values()) - self.num_errors

    def get_best_result(
        self, metric: str | None = None, mode: str | None = None, scope: str = "last", filter_nan_and_inf: bool = True
    ) -> Result:
        """`scope` is "last", "avg", "last-5-avg", "last-10-avg", or "all" for the best that a trial ever reported."""
        if len(self) == 1:
            return self[0]
        metric, mode = metric or self._metric, mode or self._mode
        if not metric or not mode:
            raise ValueError("the best result needs a metric and a mode; pass them here, or to TuneConfig")
        _check_mode(mode)
        if scope != "all" and scope not in _AVERAGED:
            raise ValueError(f"scope is {scope!r}; use one of: all, {', '.join(_AVERAGED)}")
        scored = [(result, score) for result in self if (score := result._score(metric, mode, scope)) is not None]
        if not (scored := [pair for pair in scored if not filter_nan_and_inf or math.isfinite(pair[1])]):
            cause = self.errors[0] if self.errors else None
            raise RuntimeError(f"none of the {len(self)} trials has a finite {metric!r}") from cause
        best: Result = _BEST[mode](scored, key=lambda pair: pair[1])[0]
        return best

    def get_dataframe(self, filter_metric: str | None = None, filter_mode: str | None = None) -> Any:
        """A row for each trial that has reported: its last result, or its best by a metric. It needs pandas."""
        _check_mode(filter_mode, "filter_mode")
        if filter_mode and not filter_metric:
            raise ValueError("filter_mode needs a filter_metric")
        rows = []
        for result in filter(lambda result: result._history, self):
            row = result.metrics
            if filter_metric and filter_mode:
                scored = [each for each in result._history if _is_number(number(each, filter_metric))]
                row = _BEST[filter_mode](scored, key=lambda each: number(each, filter_metric), default=row)
            rows.append(flattened(row) | {"logdir": row["trial_id"]})
        return _frame(rows)

    def __len__(self) -> int:
        return len(self._results)

    def __getitem__(self, i: int) -> Result:
        return self._results[i]

    def __iter__(self) -> Iterator[Result]:
        return iter(self._results)

    def __repr__(self) -> str:
        return "ResultGrid<[\n" + "".join(f"  {result!r},\n" for result in self) + "]>"


def has_failed(record: dict[str, Any]) -> bool:
    return record["state"] not in ("completed", "interrupted") and not record.get("skipped")


def _is_number(value: float | None) -> bool:
    return value is not None and not math.isnan(value)


def _frame(rows: list[Metrics]) -> Any:
    import pandas

    return pandas.DataFrame(rows)
